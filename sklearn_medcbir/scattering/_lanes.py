"""A Numba type for ``WIDTH`` complex numbers that are computed on together.

Numba does not vectorise loops with as many streams as a Fourier butterfly has, so the kernels
say what a vector is. These are LLVM's portable vectors, which it maps to any processor.

In memory a ``Lanes`` is ``WIDTH`` real parts and then ``WIDTH`` imaginary parts, as float32. It is
reached by a pointer and an offset in floats, and no offset is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ..utils.simd import INT32, call, fetch_early, pick, register_lanes, repeat

WIDTH = max(8, register_lanes())
SIZE = 2 * WIDTH

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_PAIR = ir.ArrayType(_VECTOR, 2)
_FUSE = ("contract",)


class Lanes(types.Type):
    """``WIDTH`` complex numbers. ``+``, ``-`` and ``*`` treat the two parts separately."""


_LANES = Lanes("Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _PAIR)


def _pointers(typing_context: Any, kind: Any) -> Any:
    """Replace each contiguous array in nested named tuples by a pointer to its first item.

    Counting references to arrays would take ten times as long as the butterflies do.
    """

    def retype(kind: Any) -> Any:
        if hasattr(kind, "fields"):
            return types.BaseTuple.from_types([*map(retype, kind)], kind.instance_class)
        return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(kind: Any, value: Any) -> Any:
            if hasattr(kind, "fields"):
                items = [convert(k, builder.extract_value(value, at)) for at, k in enumerate(kind)]
                return context.make_tuple(builder, retype(kind), items)
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return value

        return convert(kind, values[0])

    return retype(kind)(kind), generate


pointers: Any = intrinsic(_pointers)


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make ``emit(builder, *values)`` callable from kernels.

    It gets a ``Lanes`` as ``(real, imaginary)``.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for at, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], at)
                if isinstance(kind, Lanes):
                    value = [builder.extract_value(value, part) for part in range(2)]
                elif isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int64)
                values.append(value)
            parts = emit(builder, *values)
            if returns is types.none:
                return context.get_dummy_value()
            pair = builder.insert_value(_PAIR(ir.Undefined), parts[0], 0)
            return builder.insert_value(pair, parts[1], 1)

        def signature(typing_context: Any, *kinds: Any) -> Any:
            return returns(types.StarArgTuple.from_types(kinds)), generate

        signature.__name__, signature.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(signature)

    return decorate


def _address(builder: Any, data: Any, *offsets: Any) -> Any:
    for offset in offsets:
        data = builder.gep(data, [offset])
    return builder.bitcast(data, _VECTOR.as_pointer())


def _read(builder: Any, data: Any, *offsets: Any) -> Any:
    return builder.load(_address(builder, data, *offsets), align=4, typ=_VECTOR)


def _write(builder: Any, vector: Any, data: Any, *offsets: Any) -> None:
    builder.store(vector, _address(builder, data, *offsets), align=4)


@_operation(_LANES)
def load(builder: Any, data: Any, at: Any) -> Any:
    """The ``Lanes`` at ``data[at]``."""
    return _read(builder, data, at), _read(builder, data, at, INT32(WIDTH))


@_operation(_LANES)
def load_parts(builder: Any, data: Any, real_at: Any, imaginary_at: Any) -> Any:
    """A ``Lanes`` whose two parts lie apart."""
    return _read(builder, data, real_at), _read(builder, data, imaginary_at)


@_operation(types.none)
def store(builder: Any, data: Any, at: Any, z: Any) -> None:
    """Write ``z`` to ``data[at]``."""
    _write(builder, z[0], data, at)
    _write(builder, z[1], data, at, INT32(WIDTH))


@_operation(types.none)
def store_parts(builder: Any, data: Any, real_at: Any, imaginary_at: Any, z: Any) -> None:
    """Write the two parts of ``z`` apart."""
    _write(builder, z[0], data, real_at)
    _write(builder, z[1], data, imaginary_at)


@_operation(types.none)
def store_modulus(builder: Any, data: Any, at: Any, z: Any) -> None:
    """Write the ``WIDTH`` absolute values of ``z``."""
    squares = [builder.fmul(part, part, flags=_FUSE) for part in z]
    power = builder.fadd(*squares, flags=_FUSE)
    _write(builder, call(builder, f"llvm.sqrt.v{WIDTH}f32", _VECTOR, power), data, at)


@_operation(_LANES)
def zero(builder: Any) -> Any:
    """Zero in every lane."""
    return _VECTOR(None), _VECTOR(None)


@_operation(_LANES)
def turn(builder: Any, z: Any) -> Any:
    """``z`` times minus the imaginary unit."""
    return z[1], builder.fneg(z[0])


@_operation(_LANES)
def conjugate(builder: Any, z: Any) -> Any:
    """The complex conjugate of ``z``."""
    return z[0], builder.fneg(z[1])


@_operation(_LANES)
def reverse(builder: Any, z: Any) -> Any:
    """``z`` with its lanes in the opposite order."""
    return [pick(builder, part, part, reversed(range(WIDTH))) for part in z]


@_operation(types.none)
def prefetch(builder: Any, data: Any, at: Any) -> None:
    """Start to bring ``data[at]`` into the cache."""
    fetch_early(builder, data, at)


@_operation(types.none)
def transpose(
    builder: Any,
    source: Any,
    source_at: Any,
    source_rows: Any,
    source_row: Any,
    target: Any,
    target_at: Any,
    target_rows: Any,
    target_row: Any,
) -> None:
    """Transpose a square of ``WIDTH`` floats a side.

    Its row ``i`` is read at ``source_at + source_rows[source_row + i]``, and its column ``i``
    is written to ``target_at + target_rows[target_row + i]``.
    """

    def offset(rows: Any, first: Any, row: int) -> Any:
        return builder.load(builder.gep(builder.gep(rows, [first]), [INT32(row)]))

    rows = [
        _read(builder, source, source_at, offset(source_rows, source_row, row))
        for row in range(WIDTH)
    ]
    # Each round swaps one bit of the row number with the same bit of the lane number.
    for bit in (1 << power for power in range(WIDTH.bit_length() - 1)):
        low = [WIDTH + lane - bit if lane & bit else lane for lane in range(WIDTH)]
        high = [pick + bit for pick in low]
        rows = [
            pick(builder, rows[row & ~bit], rows[row | bit], high if row & bit else low)
            for row in range(WIDTH)
        ]
    for row, vector in enumerate(rows):
        _write(builder, vector, target, target_at, offset(target_rows, target_row, row))


def _define(symbol: Any, instruction: str) -> None:
    @_operation(_LANES)
    def apply(builder: Any, z: Any, other: Any) -> Any:
        other = other if isinstance(other, list) else [repeat(builder, other, WIDTH)] * 2
        emit = getattr(builder, instruction)
        return [emit(*parts, flags=_FUSE) for parts in zip(z, other, strict=True)]

    @overload(symbol, jit_options={"forceinline": True})
    def _(z: Any, other: Any) -> Any:
        def implementation(z: Any, other: Any) -> Any:
            return apply(z, other)

        return implementation if z == _LANES and other in (_LANES, types.float32) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
