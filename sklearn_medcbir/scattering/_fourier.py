"""A discrete Fourier transform of any length, across ``WIDTH`` signals at once.

It works in place and leaves out all reordering: the cascade moves every sample anyway, and
looks up in the plan where each belongs. Coprime factors of the length need no twiddle factors
between them (Good and Thomas), and each prime power is split by decimation in frequency.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..utils.jit import kernel
from ._lanes import SIZE, load, store, turn, zero

_HALF_ROOT = np.float32(math.sqrt(0.5))
OUTPUTS = 4  # Sums that `weigh` forms in one pass over its input.


class Plan(NamedTuple):
    """The transform of one length. Positions are offsets from the start of the signal."""

    length: int
    n_stages: int
    stages: np.ndarray  # For each: radix, stride, first twiddle or -1, first weight.
    factors: np.ndarray  # Twiddle factors, and the weights of odd radices.
    inputs: np.ndarray  # Where to put each sample.
    outputs: np.ndarray  # Where to find each frequency.


def _radices(length: int) -> list[list[int]]:
    """The radices of each prime power in ``length``."""
    groups = []
    for prime in range(2, length + 1):
        power = 0
        while length % prime == 0:
            length, power = length // prime, power + 1
        if power:
            n_stages = -(-power // {2: 3, 3: 2}.get(prime, 1))
            groups.append([prime ** ((power + stage) // n_stages) for stage in range(n_stages)])
    return groups


def blocked(matrix: np.ndarray) -> np.ndarray:
    """Lay out a matrix for ``weigh``: ``(blocks of rows, columns, OUTPUTS)``."""
    padded = np.pad(matrix, ((0, -len(matrix) % OUTPUTS), (0, 0)))
    return padded.reshape(-1, OUTPUTS, matrix.shape[1]).transpose(0, 2, 1)


def make_plan(length: int) -> Plan:
    """Plan the forward transform of ``length`` samples."""
    stages, factors = [], np.empty(0)
    inputs, frequencies = np.zeros(length, int), np.zeros(1, int)
    stride = length
    for radices in _radices(length):
        left = size = math.prod(radices)
        inputs += np.arange(length) % size * (stride // size)
        for radix in radices:
            frequencies = np.add.outer(frequencies, np.arange(radix) * (length // left)).ravel()
            stride, left = stride // radix, left // radix
            twiddles, weights = -1, len(factors)
            if radix % 2:
                half = np.arange(1, radix // 2 + 1)
                angles = 2 * np.pi / radix * np.outer(half, half)
                factors = np.append(
                    factors, np.stack([blocked(np.cos(angles)), blocked(np.sin(angles))], 1)
                )
            if left > 1:
                turns = np.arange(stride) // (stride // left) / (left * radix)
                angles = 2 * np.pi * np.outer(turns, np.arange(radix))
                twiddles = len(factors)
                factors = np.append(factors, np.stack([np.cos(angles), np.sin(angles)], -1))
            stages.append((radix, stride, twiddles, weights))
    return Plan(
        length,
        len(stages),
        np.array(stages, np.int64).ravel(),
        factors.astype(np.float32),
        (inputs * SIZE).astype(np.int32),
        (np.argsort(frequencies % length) * SIZE).astype(np.int32),
    )


@kernel(inline=True)
def zeros() -> Any:
    """Four empty sums for ``weigh``."""
    return zero(), zero(), zero(), zero()


@kernel(inline=True)
def weigh(data: Any, at: int, count: int, weights: Any, first: int, sums: Any) -> Any:
    """Add to four ``sums`` the ``count`` items from ``data[at]`` on, each with its own weights."""
    a, b, c, d = sums
    for item in range(count):
        z = load(data, at + item * SIZE)
        w = first + item * OUTPUTS
        a = a + z * weights[w]
        b = b + z * weights[w + 1]
        c = c + z * weights[w + 2]
        d = d + z * weights[w + 3]
    return a, b, c, d


@kernel(inline=True)
def _put(data: Any, at: int, step: int, factors: Any, twiddles: int, k: int, z: Any) -> None:
    """Store output ``k`` of a butterfly, times its twiddle factor if the stage has them."""
    if twiddles >= 0:
        z = z * factors[twiddles + 2 * k] + turn(z) * factors[twiddles + 2 * k + 1]
    store(data, at + k * step, z)


@kernel(inline=True)
def _four(data: Any, at: int, step: int) -> Any:
    a, b = load(data, at), load(data, at + step)
    c, d = load(data, at + 2 * step), load(data, at + 3 * step)
    even, odd, plus, minus = a + c, b + d, a - c, turn(b - d)
    return even + odd, plus + minus, even - odd, plus - minus


@kernel(inline=True)
def _radix_2(data: Any, at: int, step: int, factors: Any, twiddles: int) -> None:
    a, b = load(data, at), load(data, at + step)
    store(data, at, a + b)
    _put(data, at, step, factors, twiddles, 1, a - b)


@kernel(inline=True)
def _radix_4(data: Any, at: int, step: int, factors: Any, twiddles: int) -> None:
    a, b, c, d = _four(data, at, step)
    store(data, at, a)
    _put(data, at, step, factors, twiddles, 1, b)
    _put(data, at, step, factors, twiddles, 2, c)
    _put(data, at, step, factors, twiddles, 3, d)


@kernel(inline=True)
def _radix_8(data: Any, at: int, step: int, factors: Any, twiddles: int) -> None:
    a, b, c, d = _four(data, at, 2 * step)
    e, f, g, h = _four(data, at + step, 2 * step)
    f, g, h = (f + turn(f)) * _HALF_ROOT, turn(g), (turn(h) - h) * _HALF_ROOT
    store(data, at, a + e)
    _put(data, at, step, factors, twiddles, 1, b + f)
    _put(data, at, step, factors, twiddles, 2, c + g)
    _put(data, at, step, factors, twiddles, 3, d + h)
    _put(data, at, step, factors, twiddles, 4, a - e)
    _put(data, at, step, factors, twiddles, 5, b - f)
    _put(data, at, step, factors, twiddles, 6, c - g)
    _put(data, at, step, factors, twiddles, 7, d - h)


@kernel(inline=True)
def _put_pair(
    data: Any,
    at: int,
    step: int,
    factors: Any,
    twiddles: int,
    radix: int,
    k: int,
    even: Any,
    odd: Any,
) -> None:
    if 2 * k < radix:
        _put(data, at, step, factors, twiddles, k, even + odd)
        _put(data, at, step, factors, twiddles, radix - k, even - odd)


@kernel(inline=True)
def _radix_odd(
    data: Any,
    at: int,
    step: int,
    factors: Any,
    twiddles: int,
    radix: int,
    weights: int,
    scratch: Any,
) -> None:
    """The plain sums, at a quarter of their cost: opposite samples and frequencies pair up."""
    half = radix // 2
    first = total = load(data, at)
    for item in range(half):
        a, b = load(data, at + (item + 1) * step), load(data, at + (radix - 1 - item) * step)
        store(scratch, item * SIZE, a + b)
        store(scratch, (half + item) * SIZE, turn(a - b))
        total = total + (a + b)
    store(data, at, total)
    for k in range(1, half + 1, OUTPUTS):
        even = weigh(scratch, 0, half, factors, weights, (first, first, first, first))
        odd = weigh(scratch, half * SIZE, half, factors, weights + half * OUTPUTS, zeros())
        weights += 2 * half * OUTPUTS
        _put_pair(data, at, step, factors, twiddles, radix, k, even[0], odd[0])
        _put_pair(data, at, step, factors, twiddles, radix, k + 1, even[1], odd[1])
        _put_pair(data, at, step, factors, twiddles, radix, k + 2, even[2], odd[2])
        _put_pair(data, at, step, factors, twiddles, radix, k + 3, even[3], odd[3])


@kernel()
def transform(data: Any, start: int, plan: Plan, scratch: Any) -> None:
    """Transform the signals at ``data[start]`` in place. ``scratch`` is as long as they are.

    Arrays, also those of the plan, come as pointers.
    """
    factors, end = plan.factors, start + plan.length * SIZE
    for row in range(0, 4 * plan.n_stages, 4):
        radix, stride = plan.stages[row], plan.stages[row + 1]
        twiddles, weights = plan.stages[row + 2], plan.stages[row + 3]
        step = stride * SIZE
        for item in range(stride):
            at = start + item * SIZE
            while at < end:
                if radix == 4:
                    _radix_4(data, at, step, factors, twiddles)
                elif radix == 8:
                    _radix_8(data, at, step, factors, twiddles)
                elif radix == 2:
                    _radix_2(data, at, step, factors, twiddles)
                else:
                    _radix_odd(data, at, step, factors, twiddles, radix, weights, scratch)
                at += radix * step
            if twiddles >= 0:
                twiddles += 2 * radix
