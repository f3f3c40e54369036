"""The comparison of two pictures that may be copies."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._align import refine, warp
from ._detail import Measure, Overlay
from ._grey import from_pixels, resized, shape_within, to_pixels

FULL_SIDE = 512
_SIDE = 256
_MOST_STRETCH = 5
_LEAST_OVERLAP = 0.55
_SAME_FRAME, _MOST_DRIFT = 0.03, 0.06
_NO_MISMATCH = 0.0005

# Unrelated pictures stay under 0.5, but neighbouring slices can pass 0.9.
_LIKENESS = Measure(blurs=(0.7, 1.6), tile=16, faint=0.005, share=0.5)
_LEAST_LIKENESS = 0.6
_AMPLE_EVIDENCE = 1800  # Tiles with detail, times patches that follow the map.
# Simple shapes can agree by chance, but then the faint texture between them does not.
_TEXTURE = Measure(blurs=(0.7, 1.6), tile=8, faint=0.0005, share=0.15)
_LEAST_TEXTURE, _FEW_TILES = 0.5, 80
# From one slice to the next, some vessels and edges move by more than compression could explain.
_STRUCTURE = Measure(blurs=(1.2, 3.0), tile=16, faint=0.005, share=0.1, noise=0.02)
# The noise of single pixels: about 1 under any window, 0.5 after harsh JPEG, 0.2 in the next slice.
_GRAIN = Measure(blurs=(0.1, 0.7), tile=8, faint=0.003, share=0.3)


class Agreement(NamedTuple):
    """How two pictures that look alike agree where they overlap.

    ``likeness`` is the correlation of their fine detail. ``mismatch`` is the share of their
    structure that neither noise, a change of tones nor writing explains. ``same_frame`` says that
    their corners meet.
    """

    likeness: float
    mismatch: float
    same_frame: bool


def compare(
    first: np.ndarray, second: np.ndarray, guess: np.ndarray, support: float
) -> Agreement | None:
    """Compare grey pictures from a rough map between them, which ``support`` patches follow.

    Gives None unless they look alike.
    """
    tries = [
        (one.correlation(_LIKENESS), one, found) for one, found in _align(first, second, guess)
    ]
    if not tries:
        return None
    (likeness, n_tiles), overlay, found = max(tries, key=lambda each: each[0][0])
    # The less detail and the fewer patches there are, the better the detail must agree.
    evidence = min(1, n_tiles * support / _AMPLE_EVIDENCE) ** 2
    if likeness < 1 - (1 - _LEAST_LIKENESS) * evidence:
        return None
    overlap = overlay.where.sum()
    overlay.leave_out_writing()
    if overlay.correlation(_TEXTURE)[0] < _LEAST_TEXTURE * min(1, _FEW_TILES / n_tiles):
        return None
    # Low contrast hides a change of structure under the noise, and a harsh window as writing.
    can_tell = likeness > 0.78 and overlay.where.sum() > 0.7 * overlap
    mismatch = 1 - overlay.correlation(_STRUCTURE)[0] if can_tell else 1.0
    offset = np.abs(found - np.eye(3)).max()
    if mismatch > _NO_MISMATCH and first.shape == second.shape and offset < _SAME_FRAME:
        grain = _grain(first, second)
        if grain > 0.9:  # A narrow window leaves a mismatch at every edge of a shrunken picture.
            mismatch = 0.0
        elif grain < 0.2 and offset * max(first.shape) < 0.5:  # A shift would part the grain too.
            mismatch = 1.0
    return Agreement(likeness, mismatch, bool(offset < _SAME_FRAME))


def _align(
    first: np.ndarray, second: np.ndarray, guess: np.ndarray
) -> Iterator[tuple[Overlay, np.ndarray]]:
    """Overlays in the pixels of the coarser picture, each with the map from that to the other."""
    stretches = np.linalg.svdvals(guess[:2, :2])
    if not 1 / _MOST_STRETCH < stretches[1] <= stretches[0] < _MOST_STRETCH:
        return
    if np.prod(stretches) * second.size < first.size:
        first, second, guess = second, first, np.linalg.inv(guess)
    fixed = resized(first, shape_within(first.shape, _SIDE))
    pixel_map = to_pixels(second.shape) @ guess @ from_pixels(fixed.shape)
    finer_by = np.linalg.norm(pixel_map[:2, :2], axis=1)
    moving = resized(second, second.shape / np.where(finer_by > 1.25, finer_by, 1))
    found = refine(fixed, moving, guess)
    if found is None:
        return
    # Another window moves soft edges, and the map with them. But most copies keep their corners,
    # also when they are mirrored or turned, and such a map has whole numbers.
    corners_kept = np.rint(found)
    is_close = 0.5 / _SIDE < np.abs(found - corners_kept).max() < _MOST_DRIFT
    for one in (found, corners_kept) if is_close else (found,):
        moved, inside = warp(moving, one, fixed.shape)
        if inside.mean() * max(1, abs(np.linalg.det(one))) >= _LEAST_OVERLAP:
            yield Overlay(fixed, moved, inside), one


def _grain(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of the noise in the middle of two pictures, pixel for pixel."""
    middle = tuple(slice(max(side - _SIDE, 0) // 2, (side + _SIDE) // 2) for side in first.shape)
    everywhere = np.ones(first[middle].shape, bool)
    return Overlay(first[middle], second[middle], everywhere).correlation(_GRAIN)[0]
