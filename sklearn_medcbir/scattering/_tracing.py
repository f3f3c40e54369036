"""Kernels that are traced: their Python runs once, and each operation writes LLVM code.

Numba does not vectorise loops with as many streams as a Fourier butterfly has, and it compiles a
helper again for every function above it. A traced kernel says what its vectors are, and reaches
Numba as one finished piece. Numba still passes its arguments, compiles it and caches it.

Inside a traced function:

- An array is a ``Value`` that points at its first item. No offset is bounds-checked.
- ``for at in loop(...)`` and ``with when(...)`` take effect when the kernel runs.
- Python's own ``for``, ``if`` and calls take effect while it is traced, so they unroll and inline.
"""

from collections.abc import Callable, Iterator
from functools import partialmethod, wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_INTEGER = ir.IntType(64)
# The innermost function that is being written comes last. Numba compiles under one lock.
_builders: list[ir.IRBuilder] = []


def builder() -> Any:
    """What writes the instructions of the function that is being traced."""
    return _builders[-1]


class Value:
    """An integer, a float or a pointer that is known only when the kernel runs."""

    def __init__(self, code: Any) -> None:
        self.code = code

    def held_in(self, code: Any) -> "Value":
        """The same kind of value, such as a subroutine gets for this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), code=code)
        return twin

    def _calculate(self, instruction: str, other: Any) -> "Value":
        if isinstance(self.code.type, ir.PointerType) and instruction == "add":
            return Value(builder().gep(self.code, [_code(other)]))
        return Value(getattr(builder(), instruction)(self.code, _code(other)))

    def _compare(self, sign: str, other: Any) -> "Value":
        return Value(builder().icmp_signed(sign, self.code, _code(other)))

    __add__ = __radd__ = partialmethod(_calculate, "add")
    __sub__ = partialmethod(_calculate, "sub")
    __mul__ = __rmul__ = partialmethod(_calculate, "mul")
    __floordiv__ = partialmethod(_calculate, "sdiv")
    __mod__ = partialmethod(_calculate, "srem")
    __and__ = partialmethod(_calculate, "and_")
    __or__ = partialmethod(_calculate, "or_")
    __lt__ = partialmethod(_compare, "<")
    __ge__ = partialmethod(_compare, ">=")
    equals = partialmethod(_compare, "==")

    def __invert__(self) -> "Value":
        return Value(builder().not_(self.code))

    def __getitem__(self, at: Any) -> "Value":
        item = builder().load((self + at).code)
        return Value(builder().sext(item, _INTEGER) if item.type == ir.IntType(32) else item)

    def __setitem__(self, at: Any, item: "Value") -> None:
        builder().store(item.code, (self + at).code)

    def __bool__(self) -> bool:
        raise TypeError("This value is known only when the kernel runs. Use `with when(...)`.")


def _code(value: Value | int) -> Any:
    return value.code if isinstance(value, Value) else _INTEGER(value)


def choose(condition: Value, first: Value, second: Value | int) -> Value:
    """``first`` if the condition holds, else ``second``."""
    return Value(builder().select(condition.code, first.code, _code(second)))


def smaller(first: Value, second: Value | int) -> Value:
    """The smaller of two integers."""
    return choose(first < second, first, second)


def when(condition: Value) -> Any:
    """A context whose body runs only if the condition holds."""
    return builder().if_then(condition.code)


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """The counter of a loop over ``range(start, stop, step)``. The body is traced once."""
    write = builder()
    before = write.block
    head, body, after = (write.append_basic_block() for _ in range(3))
    write.branch(head)
    write.position_at_end(head)
    counter = Value(write.phi(_INTEGER))
    counter.code.add_incoming(_code(start), before)
    write.cbranch((counter < stop).code, body, after)
    write.position_at_end(body)
    yield counter
    counter.code.add_incoming((counter + step).code, write.block)
    # What is worth unrolling is unrolled in Python. More would only take longer to compile.
    hint = write.module.add_metadata([ir.MetaDataString(write.module, "llvm.loop.unroll.disable")])
    options = ir.MDValue(write.module, [hint], name=str(len(write.module.metadata)))
    options.operands = (options, hint)
    write.branch(head).set_metadata("llvm.loop", options)
    write.position_at_end(after)


def _trace(function: Callable[..., None], write: ir.IRBuilder, arguments: list[Value]) -> None:
    _builders.append(write)
    try:
        function(*arguments)
    finally:
        _builders.pop()


def subroutine(function: Callable[..., None]) -> Callable[..., None]:
    """Trace a function once and call it, where a plain one is traced again at every call.

    Its loops also get the registers to themselves.
    """

    @wraps(function)
    def call(*arguments: Value) -> None:
        module, codes = builder().module, [*map(_code, arguments)]
        if (callee := module.globals.get(function.__name__)) is None:
            signature = ir.FunctionType(ir.VoidType(), [code.type for code in codes])
            callee = ir.Function(module, signature, function.__name__)
            callee.linkage = "internal"
            callee.attributes.add("noinline")
            callee.attributes.alignstack = 64  # A spilt register must not straddle two cache lines.
            write = ir.IRBuilder(callee.append_basic_block())
            _trace(function, write, [*map(Value.held_in, arguments, callee.args)])
            write.ret_void()
        builder().call(callee, codes)

    return call


def traced(function: Callable[[Value], None]) -> Any:
    """Let a Numba kernel call a traced function of one integer."""

    def generate(context: Any, write: Any, signature: Any, codes: Any) -> Any:
        _trace(function, write, [Value(codes[0])])
        return context.get_dummy_value()

    def declare(typing_context: Any, number: Any) -> Any:
        return types.none(types.int64), generate

    return intrinsic(declare)
