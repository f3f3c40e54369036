"""The Gaussian average along one axis of a map, with the table that steers it.

Where the Gaussian is short, each output is a weighted sum of samples. On the coarsest grid its
spectrum is cut off, which gives it long tails. There it is quicker to multiply the spectrum, fold
that to the output's grid, and transform it back.
"""

from dataclasses import dataclass

import numpy as np

from ._filters import averaging_spectrum
from ._fourier import Plan, make_plan, transform
from ._lanes import N_SUMS, SIZE, WIDTH, ZERO, clear, load, store, weighted_sums
from ._tables import Floats, Integer, Integers, Table
from ._tracing import Value, loop, subroutine

_NEGLIGIBLE = 2e-6  # Weights below this share of the largest are left out.
_MOST_TAPS = 64  # For each sample, beyond which the way through the spectrum is quicker.


@dataclass
class Average(Table):
    """The weights of an average, on the samples of a strip or on its spectrum."""

    on_spectrum: Integer
    n_products: Integer  # On samples, those for each block of N_SUMS outputs.
    places: Integers  # Of each product's sample, or of its frequency before and after the fold.
    weights: Floats
    plan: Plan  # The transform of the output's grid.
    n_outputs: Integer
    outputs: Integers  # Where to find each output, filled up to whole vectors.


def make_average(
    source: Plan, sample_places: np.ndarray, level: int, n_scales: int, oversampling: int
) -> Average:
    """The average of a strip on this level, at the output samples that lie inside the image."""
    size, border = source.length, 2**oversampling
    length, stride = size << level, 2**n_scales >> oversampling
    plan = make_plan(length // stride)
    n_outputs = plan.length - 2 * border
    filled = np.minimum(np.arange(n_outputs + -n_outputs % WIDTH), n_outputs - 1)
    frequencies = np.arange(-(size // 2), size // 2 + 1)
    spectrum = averaging_spectrum(length, level, n_scales)[frequencies] / size
    spectrum[[0, -1]] /= 2  # These two are one frequency of the grid.

    # Interpolating to the full grid serves every output stride, also one finer than the level's.
    response = np.fft.fft(np.bincount(frequencies % length, spectrum, length)).real
    pixels = (border + filled[: n_outputs + -n_outputs % N_SUMS]).reshape(-1, 1, N_SUMS) * stride
    reach = np.flatnonzero(abs(response[: length // 2 + 1]) > _NEGLIGIBLE * response.max())[-1]
    n_taps = min(size, (2 * reach + (N_SUMS - 1) * stride >> level) + 1)
    if n_taps * n_outputs <= _MOST_TAPS * size:
        samples = -(reach - pixels[:, :, :1] >> level) + np.arange(n_taps)[:, None]
        taps = response[(pixels - (samples << level)) % length]
        return Average(
            False, n_taps, sample_places[samples % size], taps, plan, n_outputs, filled * SIZE
        )
    # A forward transform of the opposite frequencies is the inverse transform.
    places = np.c_[source.outputs[frequencies], plan.inputs[-frequencies % plan.length]]
    outputs = plan.outputs[border + filled]
    return Average(True, len(places), places, spectrum, plan, n_outputs, outputs)


@subroutine
def average_samples(strip: Value, average: Average, out: Value) -> None:
    """Average a strip along its length."""
    for first in loop(0, average.n_outputs, N_SUMS):
        places = average.places + first // N_SUMS * average.n_products
        weights = average.weights + first * average.n_products
        sums = weighted_sums(ZERO, lambda tap: strip + places[tap], average.n_products, weights)  # noqa: B023
        for k, total in enumerate(sums):
            store(out + (first + k) * SIZE, total)


@subroutine
def average_spectrum(spectrum: Value, average: Average, out: Value, scratch: Value) -> None:
    """Average a strip along its length, given its transform."""
    clear(out, average.plan.length)
    for item in loop(0, average.n_products):
        z, to = load(spectrum + average.places[item * 2]), out + average.places[item * 2 + 1]
        store(to, load(to).plus(z, average.weights[item]))
    transform(out, average.plan, scratch)
