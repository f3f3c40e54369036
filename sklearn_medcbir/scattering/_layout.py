"""The tables that steer the kernels: all that depends on the size, worked out once.

A map is held in strips of ``WIDTH`` columns, so that a transform down its rows runs across a whole
strip. The spectrum of a real map is held as rows of the left half only, real parts before
imaginary parts; the right half is that half mirrored and conjugated.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ..utils.aligned import aligned
from ._filters import averaging_matrix, wavelet_spectra
from ._fourier import OUTPUTS, Plan, blocked, make_plan
from ._lanes import SIZE, WIDTH

# Filter values below these shares of the peak are left out.
_NEGLIGIBLE_WAVELET = 1e-5
_NEGLIGIBLE_AVERAGE = 2e-6

AHEAD = 32  # Products between asking for a part of the spectrum and using it.


class Axis(NamedTuple):
    """The transform and the average along one axis of a grid."""

    plan: Plan
    inputs: np.ndarray  # The plan's, filled up to whole strips with one place past the end.
    backwards: np.ndarray  # Where to find each sample of an inverse transform.
    n_outputs: int
    n_taps: int
    first_taps: np.ndarray  # For each block of outputs, the first sample that it weighs.
    taps: np.ndarray


class Grid(NamedTuple):
    """The maps of one level."""

    rows: Axis
    cols: Axis
    width: int  # Columns of a spectrum that are held.
    spectrum_size: int


class Bank(NamedTuple):
    """The wavelets of one scale, as a list of products that fold a spectrum to a coarser grid.

    Each strip of each wavelet has a run of plain products, then a run of mirrored ones.
    """

    runs: np.ndarray
    places: np.ndarray  # For each product, its offset in the spectrum and in the strip.
    weights: np.ndarray
    width: int  # That of the spectrum.


def round_up(length: int, multiple: int) -> int:
    """The smallest multiple that is at least ``length``."""
    return length + -length % multiple


def _make_axis(length: int, level: int, n_scales: int, oversampling: int) -> Axis:
    size = length >> level
    plan = make_plan(size)
    filler = (0, -size % SIZE)
    matrix = averaging_matrix(length, level, n_scales, oversampling)
    blocks = blocked(matrix)
    peaks = np.abs(blocks).max(axis=2)
    centres = np.argmax(matrix[::OUTPUTS], axis=1)[:, None]
    offsets = (np.arange(size) - centres + size // 2) % size - size // 2
    needed = offsets[peaks > _NEGLIGIBLE_AVERAGE * peaks.max()]
    window = (centres + np.arange(needed.min(), needed.max() + 1)) % size
    return Axis(
        plan,
        np.pad(plan.inputs, filler, constant_values=size * SIZE),
        np.pad(plan.outputs[-np.arange(size)], filler),
        len(matrix),
        window.shape[1],
        window[:, 0].astype(np.int32),
        np.take_along_axis(blocks, window[..., None], axis=1).astype(np.float32).ravel(),
    )


def make_grid(shape: tuple[int, int], level: int, n_scales: int, oversampling: int) -> Grid:
    """The grid of one level, for a padded image of this shape."""
    rows, cols = (_make_axis(length, level, n_scales, oversampling) for length in shape)
    # Wide enough that any WIDTH adjacent columns are all held, or all mirror images of held ones.
    width = round_up(cols.plan.length + WIDTH, SIZE) // 2
    # A mirrored read may start before its row, so one Lanes of zeros comes first.
    return Grid(rows, cols, width, SIZE + 2 * width * rows.plan.length)


def make_bank(
    shape: tuple[int, int], grids: list[Grid], level: int, scale: int, n_orientations: int
) -> Bank:
    """The wavelets that lead from the grid of ``level`` to that of ``scale``."""
    fine, coarse = grids[level], grids[scale]
    n_rows, n_cols = fine.rows.plan.length, fine.cols.plan.length
    coarse_rows, coarse_cols = coarse.rows.plan.length, coarse.cols.plan.length
    n_strips = round_up(coarse_cols, WIDTH) // WIDTH
    counts, places, weights = [[0]], [], []
    for spectrum in wavelet_spectra(shape, level, scale, n_orientations):
        folds = spectrum.reshape(n_rows, -1, coarse_cols)
        folds = np.pad(folds, ((0, 0), (0, 0), (0, -coarse_cols % WIDTH)))
        large = np.abs(folds) > _NEGLIGIBLE_WAVELET * spectrum.max()
        # Reading the flags of a vector as integers is several times faster than any().
        large = large.view(np.uint64).reshape(n_rows, -1, n_strips, WIDTH // 8)
        strip, fold, row = np.nonzero(reduce(np.bitwise_or, large.T))
        col = fold * coarse_cols + strip * WIDTH
        mirrored = col + WIDTH > fine.width
        source = np.where(
            mirrored,
            -row % n_rows * 2 * fine.width + n_cols - col - (WIDTH - 1),
            row * 2 * fine.width + col,
        )
        order = np.argsort(2 * strip + mirrored, kind="stable")
        counts.append(np.bincount(2 * strip + mirrored, minlength=2 * n_strips).tolist())
        places.append(np.c_[SIZE + source, coarse.rows.inputs[row % coarse_rows]][order])
        vectors = folds.reshape(n_rows, -1, n_strips, WIDTH)
        weights.append(vectors[row[order], fold[order], strip[order]].ravel())
    packed = np.concatenate(weights, out=aligned(sum(map(len, weights))))
    packed /= 2 * n_rows * n_cols  # The kernels' spectra are doubled, and their inverse unscaled.
    runs = np.cumsum(np.concatenate(counts))
    offsets = np.concatenate([*places, np.zeros((AHEAD, 2), int)], dtype=np.int32)
    return Bank(runs, offsets.ravel(), packed, fine.width)


class Workspace(NamedTuple):
    """One thread's buffers, large enough for every level."""

    strips: np.ndarray  # A map between the two passes of its inverse transform.
    halves: np.ndarray  # A map between the two passes of its forward transform.
    averages: np.ndarray  # A map between the two passes of its average.
    line: np.ndarray  # A strip of rows, transposed.
    pair: np.ndarray  # Two real strips of rows, transposed, as one complex strip.
    scratch: np.ndarray
    in_order: np.ndarray  # The offset of each item of a strip.


def make_workspace(grid: Grid) -> Workspace:
    """Buffers for this grid and all coarser ones."""
    rows, cols = (round_up(axis.plan.length + 1, SIZE) for axis in (grid.rows, grid.cols))
    longest = max(rows, cols)
    return Workspace(
        aligned(2 * rows * cols),
        aligned(2 * rows * grid.width),
        aligned(rows * round_up(grid.cols.n_outputs, SIZE)),
        aligned(longest * SIZE),
        aligned(longest * SIZE),
        aligned(longest * SIZE),
        np.arange(longest, dtype=np.int32) * SIZE,
    )
