"""``WIDTH`` numbers that a traced kernel computes on together.

These are LLVM's portable vectors, which it maps to any processor. A ``Lanes`` holds ``WIDTH``
complex numbers. In memory it is ``WIDTH`` real parts and then ``WIDTH`` imaginary parts, as
float32, so it takes ``SIZE`` floats.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from ..utils.simd import call, fetch_early, pick, register_lanes, repeat
from ._tracing import Value, builder, loop

WIDTH = max(8, register_lanes())
SIZE = 2 * WIDTH
N_SUMS = 4  # What `weighted_sums` forms in one pass over its input.

Vector = Any  # LLVM's value for WIDTH floats.

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_TINY = 1e-36  # Keeps the reciprocal of a root finite.


def _vector(factor: Vector | Value | float) -> Vector:
    """A vector as it is, or a number in every lane."""
    if isinstance(factor, Value):
        return repeat(builder(), factor.code, WIDTH)
    return _VECTOR(float(np.float32(factor))) if isinstance(factor, float) else factor


def _multiply_add(first: Vector, second: Vector, third: Vector) -> Vector:
    return call(builder(), f"llvm.fmuladd.v{WIDTH}f32", _VECTOR, first, second, third)


def read(at: Value) -> Vector:
    """The ``WIDTH`` floats from a pointer on."""
    return builder().load(builder().bitcast(at.code, _VECTOR.as_pointer()), align=4, typ=_VECTOR)


def write(at: Value, vector: Vector) -> None:
    """Put ``WIDTH`` floats at a pointer."""
    builder().store(vector, builder().bitcast(at.code, _VECTOR.as_pointer()), align=4)


def prefetch(at: Value) -> None:
    """Start to bring a float into the cache. It may lie outside its array."""
    fetch_early(builder(), at.code, ir.IntType(64)(0))


@dataclass(frozen=True)
class Lanes:
    """``WIDTH`` complex numbers. They are multiplied only by real ones."""

    real: Vector
    imaginary: Vector

    def __add__(self, other: "Lanes") -> "Lanes":
        add = builder().fadd
        return Lanes(add(self.real, other.real), add(self.imaginary, other.imaginary))

    def __sub__(self, other: "Lanes") -> "Lanes":
        subtract = builder().fsub
        return Lanes(subtract(self.real, other.real), subtract(self.imaginary, other.imaginary))

    def __mul__(self, factor: Vector | Value | float) -> "Lanes":
        vector = _vector(factor)
        return Lanes(builder().fmul(self.real, vector), builder().fmul(self.imaginary, vector))

    def plus(self, other: "Lanes", factor: Vector | Value | float) -> "Lanes":
        """``self + other * factor``, in one instruction where the processor has it."""
        vector = _vector(factor)
        return Lanes(
            _multiply_add(other.real, vector, self.real),
            _multiply_add(other.imaginary, vector, self.imaginary),
        )

    def turned(self) -> "Lanes":
        """These numbers times minus the imaginary unit."""
        return Lanes(self.imaginary, builder().fneg(self.real))

    def conjugated(self) -> "Lanes":
        """The complex conjugates."""
        return Lanes(self.real, builder().fneg(self.imaginary))

    def reversed(self) -> "Lanes":
        """These numbers in the opposite order."""
        order = range(WIDTH - 1, -1, -1)
        return Lanes(*(pick(builder(), part, part, order) for part in (self.real, self.imaginary)))

    def modulus(self) -> Vector:
        """The absolute values. A refined estimate of 1 / root takes a third of a root's time."""
        emit = builder()
        power = _multiply_add(self.real, self.real, emit.fmul(self.imaginary, self.imaginary))
        root = call(emit, f"llvm.sqrt.v{WIDTH}f32", _VECTOR, emit.fadd(power, _vector(_TINY)))
        estimate = ("afn", "arcp", "contract", "ninf")
        root.fastmath.update(estimate)
        return emit.fmul(power, emit.fdiv(_vector(1.0), root, flags=estimate))


ZERO = Lanes(_VECTOR(None), _VECTOR(None))


def load(at: Value, gap: Value | int = WIDTH) -> Lanes:
    """The ``Lanes`` at a pointer, whose imaginary parts start ``gap`` floats after the real."""
    return Lanes(read(at), read(at + gap))


def store(at: Value, z: Lanes, gap: Value | int = WIDTH) -> None:
    """Put ``z`` where ``load`` finds it."""
    write(at, z.real)
    write(at + gap, z.imaginary)


def clear(at: Value, count: Value) -> None:
    """Put ``count`` items of zero at a pointer."""
    for item in loop(0, count):
        store(at + item * SIZE, ZERO)


def variable(z: Lanes) -> Value:
    """A pointer to a copy of ``z`` that a loop may change. It ends up in registers."""
    with builder().goto_entry_block():
        at = Value(builder().alloca(ir.ArrayType(_VECTOR, 2)))
    at = Value(builder().bitcast(at.code, ir.FloatType().as_pointer()))
    store(at, z)
    return at


def weighted_sums(
    first: Lanes, place: Callable[[Value], Value], count: Value, weights: Value
) -> list[Lanes]:
    """Add ``count`` items to ``N_SUMS`` copies of ``first``. Each item has that many weights."""
    sums = [variable(first) for _ in range(N_SUMS)]
    for item in loop(0, count):
        z = load(place(item))
        for k, total in enumerate(sums):
            store(total, load(total).plus(z, weights[item * N_SUMS + k]))
    return [*map(load, sums)]


def transposed(rows: list[Vector]) -> list[Vector]:
    """The columns of a square of ``WIDTH`` floats a side."""

    def combine(bit: int, low: list[int], shift: int) -> list[Vector]:
        high = [lane + shift for lane in low]
        return [
            pick(builder(), rows[row & ~bit], rows[row | bit], high if row & bit else low)
            for row in range(WIDTH)
        ]

    # Swapping a bit of the row number with that bit of the lane number moves whole squares of 4.
    for bit in (1 << power for power in range(WIDTH.bit_length() - 2, 1, -1)):
        rows = combine(bit, [at + (WIDTH - bit) * bool(at & bit) for at in range(WIDTH)], bit)
    # Interleaving twice turns each of those squares over.
    for bit in (2, 1):
        rows = combine(bit, [at - at % 4 + at % 4 // 2 + at % 2 * WIDTH for at in range(WIDTH)], 2)
    return rows
