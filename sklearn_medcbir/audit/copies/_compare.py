"""Measuring how well two aligned pictures agree."""

from typing import NamedTuple

import numpy as np

from ._align import refine, warp
from ._grey import from_pixels, resized, shape_within, to_pixels
from ._kernels import blur

FULL_SIDE = 512
_SIDE = 256
_MOST_STRETCH = 5
_LEAST_OVERLAP = 0.55
_TILE = 8
_FEWEST_TILES = 8
# The two blurs whose difference is a band of detail, in pixels.
_FINE, _COARSE = (0.7, 1.6), (1.2, 3.0)
# These are shares of the grey scale.
_FAINT = 0.005
_NOISE = 0.02
_WRITING = 0.2

LEAST_LIKENESS = 0.6
SAME_GRAIN = 0.9


class Agreement(NamedTuple):
    """How two pictures agree where they overlap.

    ``likeness`` is the correlation of their fine detail in the median tile. Unrelated pictures
    stay under 0.5, but neighbouring slices can pass 0.9. ``mismatch`` tells those from copies. It
    is the share of the coarser detail that neither noise, a change of tones nor writing explains,
    in the worst tenth of the tiles. ``same_frame`` says that the corners of the pictures meet.
    """

    likeness: float
    mismatch: float
    same_frame: bool
    evidence: float


def compare(first: np.ndarray, second: np.ndarray, guess: np.ndarray) -> Agreement | None:
    """Compare grey pictures from a rough map between them. Gives None unless they look alike."""
    stretches = np.linalg.svdvals(guess[:2, :2])
    if not 1 / _MOST_STRETCH < stretches[1] <= stretches[0] < _MOST_STRETCH:
        return None
    if np.prod(stretches) * second.size < first.size:  # Work in the pixels of the coarser one.
        first, second, guess = second, first, np.linalg.inv(guess)
    fixed = resized(first, shape_within(first.shape, _SIDE))
    pixel_map = to_pixels(second.shape) @ guess @ from_pixels(fixed.shape)
    finer_by = np.linalg.norm(pixel_map[:2, :2], axis=1)
    moving = resized(second, second.shape / np.where(finer_by > 1.25, finer_by, 1))
    found = refine(fixed, moving, guess)
    if found is None:
        return None
    moved, inside = warp(moving, found, fixed.shape)
    if inside.mean() * max(1, abs(np.linalg.det(found))) < _LEAST_OVERLAP:
        return None

    rich, poor = _by_range_of_tones(fixed, moved, inside)
    retoned = _retoned(rich, poor, inside)
    likeness, evidence = _correlation(retoned, poor, inside, _FINE, share=0.5)
    if likeness < LEAST_LIKENESS:
        return None
    clear = inside & (blur(np.abs(retoned - poor) > _WRITING, 1.0) < 0.02)
    if clear.sum() < inside.sum() / 2:
        return None
    erased = np.where(clear, _retoned(rich, poor, clear), poor)
    mismatch = 1 - _correlation(erased, poor, clear, _COARSE, share=0.1, noise=_NOISE)[0]
    same_frame = bool(np.abs(found - np.eye(3)).max() < 0.02)
    if same_frame and first.shape == second.shape and mismatch > 0.01:
        mismatch = min(mismatch, _grain_mismatch(first, second))
    return Agreement(likeness, max(mismatch, 0), same_frame, evidence)


def _grain_mismatch(first: np.ndarray, second: np.ndarray) -> float:
    """0 if the pictures share the noise in their middle pixel for pixel, and otherwise 1.

    A narrow window does not commute with shrinking, so it leaves a mismatch at every edge. But it
    keeps the noise, which no other slice has.
    """
    middle = tuple(slice(max(side - _SIDE, 0) // 2, (side + _SIDE) // 2) for side in first.shape)
    inside = np.ones(first[middle].shape, bool)
    rich, poor = _by_range_of_tones(first[middle], second[middle], inside)
    grain, _ = _correlation(_retoned(rich, poor, inside), poor, inside, (0.1, 0.7), share=0.3)
    return float(grain < SAME_GRAIN)


def _by_range_of_tones(
    first: np.ndarray, second: np.ndarray, where: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The picture whose shades better foretell the other's, and then the other."""
    one, other, where = (array[::2, ::2] for array in (first, second, where))
    forward, backward = (
        np.square(_retoned(source, target, where) - target)[where].mean()
        / (target[where].var() + 1e-9)
        for source, target in ((one, other), (other, one))
    )
    return (first, second) if forward <= backward else (second, first)


def _retoned(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The source with each shade replaced by the mean of what the target shows in its place."""
    shades = (source * np.float32(4095)).astype(np.intp)
    known = shades[where]
    bins = known >> 5
    counts = np.bincount(bins)
    used = counts > 0
    knots = (np.bincount(bins, values)[used] / counts[used] for values in (known, target[where]))
    return np.interp(np.arange(4096), *knots).astype(np.float32)[shades]


def _correlation(
    first: np.ndarray,
    second: np.ndarray,
    where: np.ndarray,
    band: tuple[float, float],
    *,
    share: float,
    noise: float = 0.0,
) -> tuple[float, float]:
    """The correlation in a band that ``share`` of the tiles with detail in both fall short of.

    Differences that are small beside ``noise`` do not lower it.
    """
    one, other = (where * (blur(image, band[0]) - blur(image, band[1])) for image in (first, second))
    energy, other_energy, shared = (_tile_means(p) for p in (one * one, other * other, one * other))
    correlations = (shared + noise**2) / (np.sqrt(energy * other_energy) + noise**2 + 1e-12)
    weaker = np.minimum(energy, other_energy)
    weights = np.square(weaker / (weaker + _FAINT**2))
    if weights.sum() < _FEWEST_TILES:
        return 0.0, 0.0
    return float(np.quantile(correlations, share, weights=weights, method="inverted_cdf")), float(weights.sum())


def _tile_means(image: np.ndarray) -> np.ndarray:
    """The means in squares of twice ``_TILE`` pixels, which overlap by half, as one row."""
    for _ in range(2):
        halves = image[: len(image) // _TILE * _TILE].reshape(-1, _TILE, image.shape[1]).sum(axis=1)
        image = (halves[1:] + halves[:-1]).T / (2 * _TILE)
    return image.ravel()
