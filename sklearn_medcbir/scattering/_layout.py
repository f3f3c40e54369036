"""The tables that steer the kernel: all that depends on the size, worked out once.

``docs/scattering.md`` has drawings of the strips and spectra that they describe.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..utils.aligned import aligned
from ._average import Average, make_average
from ._filters import wavelet_spectra
from ._fourier import Plan, make_plan
from ._lanes import N_SUMS, SIZE, WIDTH
from ._tables import Floats, Integer, Integers, Table

_NEGLIGIBLE = 1e-5  # A wavelet's values below this share of its peak are left out.

AHEAD = 32  # Products between asking for a part of the spectrum and using it.
# The kinds of product, as (adds to its row, reads the mirror image), in the order of their runs.
PRODUCTS = (False, False), (False, True), (True, False), (True, True)


@dataclass
class Axis(Table):
    """The transform and the average along one axis of a grid."""

    plan: Plan
    samples: Integers  # Which sample each item is, after an inverse transform.
    onward: Integers  # Where to put that item for the forward transform that follows.
    mirrors: Integers  # Where to find the opposite of each frequency.
    average: Average


@dataclass
class Grid(Table):
    """The maps of one level."""

    rows: Axis
    cols: Axis
    n_strips: Integer
    pitch: Integer  # Floats from one strip to the next.
    width: Integer  # Columns of a spectrum that are held.
    spectrum_size: Integer


@dataclass
class Bank(Table):
    """The wavelets of one scale, as a list of products that fold a spectrum to a coarser grid.

    Each strip of each wavelet has one run of each kind of product. Every row of the strip is set
    by exactly one product, to which others may add.
    """

    runs: Integers
    places: Integers  # For each product, its place in the spectrum and in the strip.
    weights: Floats
    width: Integer  # That of the spectrum.


NO_WAVELETS = Bank([], [], [], 0)


def round_up(length: int, multiple: int) -> int:
    """The smallest multiple that is at least ``length``."""
    return length + -length % multiple


def _make_axis(length: int, level: int, n_scales: int, oversampling: int, *, down: bool) -> Axis:
    plan = make_plan(length >> level)
    mirrors = plan.outputs[-np.arange(plan.length)]
    samples = np.argsort(mirrors)
    # Rows are averaged where an inverse transform leaves them, and columns after the modulus.
    places = mirrors if down else plan.inputs
    average = make_average(plan, places, level, n_scales, oversampling)
    return Axis(plan, samples, plan.inputs[samples], mirrors, average)


def make_grid(shape: tuple[int, int], level: int, n_scales: int, oversampling: int) -> Grid:
    """The grid of one level, for a padded image of this shape."""
    rows = _make_axis(shape[0], level, n_scales, oversampling, down=True)
    cols = _make_axis(shape[1], level, n_scales, oversampling, down=False)
    n_rows, n_cols = rows.plan.length, cols.plan.length
    # The spare item keeps the strips from all falling on the same sets of the cache.
    pitch = (round_up(n_rows, WIDTH) + 1) * SIZE
    # Wide enough that any WIDTH adjacent columns are all held, or all mirror images of held ones.
    width = round_up(n_cols + WIDTH, SIZE) // 2
    # A mirrored read may start before its row, so one Lanes of zeros comes first.
    return Grid(rows, cols, -(-n_cols // WIDTH), pitch, width, SIZE + 2 * width * n_rows)


def make_bank(
    shape: tuple[int, int], grids: list[Grid], level: int, scale: int, n_orientations: int
) -> Bank:
    """The wavelets that lead from the grid of ``level`` to that of ``scale``."""
    fine, coarse = grids[level], grids[scale]
    n_rows, n_cols = fine.rows.plan.length, fine.cols.plan.length
    coarse_rows, coarse_cols = coarse.rows.plan.length, coarse.cols.plan.length
    counts, places, weights = [[0]], [], []
    for spectrum in wavelet_spectra(shape, level, scale, n_orientations):
        # The axes are the fold and the row that a vector goes to, then its fold, strip and lane.
        folds = spectrum.reshape(-1, coarse_rows, n_cols // coarse_cols, coarse_cols)
        folds = np.pad(folds, [(0, 0)] * 3 + [(0, -coarse_cols % WIDTH)])
        vectors = folds.reshape(*folds.shape[:3], coarse.n_strips, WIDTH)
        large = np.abs(vectors) > _NEGLIGIBLE * spectrum.max()
        # Reading the flags of a vector as integers is several times faster than any().
        needed = reduce(np.bitwise_or, large.view(np.uint64).T) > 0
        needed[:, 0, :, 0] |= ~needed.any(axis=(1, 3))
        strip, across, to, down = np.nonzero(needed)
        row, col = down * coarse_rows + to, across * coarse_cols + strip * WIDTH
        mirrored = col + WIDTH > fine.width
        source = np.where(
            mirrored,
            -row % n_rows * 2 * fine.width + n_cols - col - (WIDTH - 1),
            row * 2 * fine.width + col,
        )
        adds = np.ones(len(row), bool)
        adds[np.unique(strip * coarse_rows + to, return_index=True)[1]] = False
        run = len(PRODUCTS) * strip + 2 * adds + mirrored
        order = np.argsort(run, kind="stable")
        counts.append(np.bincount(run, minlength=len(PRODUCTS) * coarse.n_strips).tolist())
        places.append(np.c_[SIZE + source, coarse.rows.plan.inputs[to]][order])
        weights.append(vectors[down[order], to[order], across[order], strip[order]].ravel())
    packed = np.concatenate(weights, out=aligned(sum(map(len, weights))))
    packed /= 2 * n_rows * n_cols  # The kernels' spectra are doubled, and their inverse unscaled.
    offsets = np.concatenate([*places, np.zeros((AHEAD, 2), int)], dtype=np.int32)
    return Bank(np.cumsum(np.concatenate(counts)), offsets, packed, fine.width)


@dataclass
class Workspace(Table):
    """One thread's buffers, large enough for every level."""

    image_spectrum: Floats
    map_spectrum: Floats  # That of the last first-order map.
    strips: Floats  # A map between the two passes of a transform.
    averages: Floats  # A map between the two passes of its average.
    line: Floats  # One strip, while it is transformed.
    pair: Floats  # Two real strips of rows, as one complex strip.
    means: Floats  # The average of a strip along its length.
    scratch: Floats
    in_order: Integers  # The places of the first items of a strip.


def make_workspace(grid: Grid) -> Workspace:
    """Buffers for this grid and all coarser ones."""
    longest = max(grid.rows.plan.length + N_SUMS, grid.cols.plan.length + N_SUMS, SIZE) * SIZE
    return Workspace(
        aligned(grid.spectrum_size),
        aligned(grid.spectrum_size),
        aligned(max(grid.n_strips, grid.width // WIDTH) * grid.pitch),
        aligned(-(-grid.cols.average.n_outputs // SIZE) * grid.pitch),
        aligned(longest),
        aligned(longest),
        aligned(longest),
        aligned(longest),
        np.arange(WIDTH) * SIZE,
    )
