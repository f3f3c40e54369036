"""A discrete Fourier transform of any length, across ``WIDTH`` signals at once.

It works in place and leaves out all reordering: the cascade moves every sample anyway, and
looks up in the plan where each belongs. Coprime factors of the length need no twiddle factors
between them (Good and Thomas), and each prime power is split by decimation in frequency.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ._lanes import N_SUMS, SIZE, WIDTH, ZERO, Lanes, load, store, variable, weighted_sums
from ._tables import Floats, Integer, Integers, Table
from ._tracing import Value, loop, subroutine, when

# The butterflies that are written out in full, as (radix, with twiddle factors). Any other radix
# is a prime, and takes loops.
_UNROLLED = [(radix, False) for radix in (2, 3, 4, 5, 7, 8, 9, 16)]
_UNROLLED += [(radix, True) for radix in (3, 4, 8)]
_CACHED = 2**13  # The floats of a signal that stay in the first cache.


@dataclass
class Plan(Table):
    """The transform of one length. Places are offsets in floats from the start of the signal."""

    length: Integer
    n_passes: Integer
    passes: Integers  # The fields of each _Pass.
    butterflies: Integers  # For each, the place of its first sample and of its twiddle factors.
    factors: Floats  # Twiddle factors, and the weights of the radices that take loops.
    inputs: Integers  # Where to put each sample. Up to a whole Lanes more go to one spare place.
    outputs: Integers  # Where to find each frequency.


class _Pass(NamedTuple):
    """A run of butterflies of one kind."""

    kind: Integer  # Its place in _UNROLLED, or -1.
    radix: Integer
    step: Integer  # Floats between the samples of a butterfly.
    weights: Integer
    twiddles: Integer  # Those of the stage, or -1.
    first: Integer = 0
    stop: Integer = 0


def _radices(length: int) -> list[list[int]]:
    """The radices of each prime power in ``length``. The last of each needs no twiddle factors."""
    groups = []
    for prime in range(2, length + 1):
        power = 0
        while length % prime == 0:
            length, power = length // prime, power + 1
        if prime == 2 and power:
            last = power if power <= 4 else 3 if power in (5, 6) else 4
            n_before = -((last - power) // 3)
            before = [2 ** ((power - last + stage) // n_before) for stage in range(n_before)]
            groups.append([*before, 2**last])
        elif power:
            groups.append([3] * (power - 2) + [9] if prime == 3 and power > 1 else [prime] * power)
    return groups


def _weights(radix: int) -> np.ndarray:
    """For each block of ``N_SUMS`` frequencies, the cosines and then the sines of each sample."""
    half = radix // 2
    frequencies = np.arange(1, 1 + half + -half % N_SUMS).reshape(-1, 1, N_SUMS)
    angles = 2 * np.pi / radix * frequencies * np.arange(1, half + 1)[:, None]
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _schedule(stages: list[_Pass], start: int, stop: int) -> Iterator[tuple[_Pass, int, int]]:
    """Each stage with a part of the signal. A long signal's parts are finished one by one."""
    if stages:
        yield stages[0], start, stop
        step = stages[0].step if stop - start > _CACHED else stop - start
        for part in range(start, stop, step):
            yield from _schedule(stages[1:], part, part + step)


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
            kind = _UNROLLED.index((radix, left > 1)) if (radix, left > 1) in _UNROLLED else -1
            twiddles, weights = -1, len(factors)
            if kind < 0:
                factors = np.append(factors, _weights(radix))
            if left > 1:
                turns = np.arange(stride) // (stride // left) / (left * radix)
                angles = 2 * np.pi * np.outer(turns, np.arange(radix))
                twiddles = len(factors)
                factors = np.append(factors, np.stack([np.cos(angles), np.sin(angles)], -1))
            stages.append(_Pass(kind, radix, stride * SIZE, weights, twiddles))
    passes: list[_Pass] = []
    butterflies: list[int] = []
    for stage, start, stop in _schedule(stages, 0, length * SIZE):
        first = len(butterflies)
        for part in range(start, stop, stage.step * stage.radix):
            for item in range(stage.step // SIZE):
                butterflies += part + item * SIZE, stage.twiddles + 2 * stage.radix * item
        passes.append(stage._replace(first=first, stop=len(butterflies)))
    inputs = np.pad(inputs, (0, -length % WIDTH), constant_values=length)
    outputs = np.argsort(frequencies % length)
    return Plan(length, len(passes), passes, butterflies, factors, inputs * SIZE, outputs * SIZE)


def _even_butterfly(places: list[Value]) -> Iterator[tuple[int, Lanes]]:
    """The transform of a power of two, from those of its even and its odd samples."""
    radix = len(places)
    if radix == 1:
        yield 0, load(places[0])
        return
    evens, odds = dict(_even_butterfly(places[::2])), dict(_even_butterfly(places[1::2]))
    for k, even in evens.items():
        odd = odds[k].turned() if 4 * k >= radix else odds[k]
        angle = 2 * math.pi * (4 * k % radix) / (4 * radix)
        if angle:  # With the cosine taken out, each product joins a sum.
            odd = odd.plus(odd.turned(), math.tan(angle))
        yield k, even.plus(odd, math.cos(angle)) if angle else even + odd
        yield k + radix // 2, even.plus(odd, -math.cos(angle)) if angle else even - odd


def _odd_butterfly(places: list[Value]) -> Iterator[tuple[int, Lanes]]:
    """The plain sums, at a quarter of their cost: opposite samples and frequencies pair up."""
    radix, first = len(places), load(places[0])
    half = range(1, radix // 2 + 1)
    sums, differences = {}, {}
    for at in half:
        a, b = load(places[at]), load(places[-at])
        sums[at], differences[at] = a + b, a - b
    yield 0, reduce(Lanes.__add__, sums.values(), first)
    for k in half:
        angle = 2 * math.pi * k / radix
        even, odd = first, differences[1]
        for at in half:
            even = even.plus(sums[at], math.cos(angle * at))
        for at in half[1:]:  # With the first sine taken out, each product joins a sum.
            odd = odd.plus(differences[at], math.sin(angle * at) / math.sin(angle))
        yield k, even.plus(odd.turned(), math.sin(angle))
        yield radix - k, even.plus(odd.turned(), -math.sin(angle))


def _twiddled(z: Lanes, twiddle: Value) -> Lanes:
    return (z * twiddle[0]).plus(z.turned(), twiddle[1])


def _unrolled_butterfly(radix: int, at: Value, step: Value, twiddles: Value | None) -> None:
    places = [at + step * k for k in range(radix)]
    for k, z in (_odd_butterfly if radix % 2 else _even_butterfly)(places):
        store(places[k], z if twiddles is None or k == 0 else _twiddled(z, twiddles + 2 * k))


def _looped_butterfly(radix: Value, at: Value, step: Value, weights: Value, scratch: Value) -> None:
    """The sums of ``_odd_butterfly`` for a radix that is known only when the kernel runs."""
    half, first = radix // 2, load(at)
    total, sums, differences = variable(first), scratch, scratch + half * SIZE
    for item in loop(0, half):
        a, b = load(at + (item + 1) * step), load(at + (radix - item - 1) * step)
        store(sums + item * SIZE, a + b)
        store(differences + item * SIZE, a - b)
        store(total, load(total) + (a + b))
    store(at, load(total))
    for block in loop(0, half, N_SUMS):
        cosines = weights + block * half * 2
        sines = cosines + half * N_SUMS
        evens = weighted_sums(first, lambda item: sums + item * SIZE, half, cosines)
        odds = weighted_sums(ZERO, lambda item: differences + item * SIZE, half, sines)
        for offset, (even, odd) in enumerate(zip(evens, odds, strict=True)):
            with when(block + offset < half):
                k = block + offset + 1
                store(at + k * step, even + odd.turned())
                store(at + (radix - k) * step, even - odd.turned())


@subroutine
def transform(data: Value, plan: Plan, scratch: Value) -> None:
    """Transform the signals at ``data`` in place. ``scratch`` is as long as they are."""
    n_fields = len(_Pass._fields)
    for row in loop(0, plan.n_passes * n_fields, n_fields):
        run = _Pass(*(plan.passes[row + field] for field in range(n_fields)))
        for kind, (radix, twiddled) in enumerate(_UNROLLED):
            with when(run.kind.equals(kind)):
                for item in loop(run.first, run.stop, 2):
                    twiddles = plan.factors + plan.butterflies[item + 1] if twiddled else None
                    _unrolled_butterfly(radix, data + plan.butterflies[item], run.step, twiddles)
        with when(run.kind < 0):
            for item in loop(run.first, run.stop, 2):
                at = data + plan.butterflies[item]
                _looped_butterfly(run.radix, at, run.step, plan.factors + run.weights, scratch)
                with when(run.twiddles >= 0):
                    for k in loop(1, run.radix):
                        twiddle = plan.factors + plan.butterflies[item + 1] + k * 2
                        store(at + k * run.step, _twiddled(load(at + k * run.step), twiddle))
