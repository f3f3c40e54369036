"""Cutting slides and other large images into the tiles that hold tissue."""

import math
from typing import Any

import numpy as np

from ..utils.validation import check_integer, check_number
from ._intensity import own_range
from ._items import path_of
from ._read import details_of, read_pictures
from ._region import Region
from ._types import FrameDetails, ImageReadError

_SAMPLES_A_TILE = 8  # Along each side, in the overview.
_MOST_OVERVIEW_PIXELS = 1 << 23
_LEAST_TISSUE = 0.2
_SAME_SCALE = 0.05  # Scanners' pixels differ by this much at one nominal magnification.


def tissue_tiles(image: Any, size: int, mpp: float | None = None) -> list[Region]:
    """Cut an image into square tiles, and keep those of which a fifth or more is tissue.

    The background may be glass, or the dark or light surround of a grey image. Only a small
    overview is held in memory.

    Parameters
    ----------
    image : path, Frame, Picture or array
        A slide, a mammogram or any other image.
    size : int
        The side of a tile as it is read, in pixels.
    mpp : float, default=None
        The microns per pixel at which to read the tiles. None reads them at full resolution.

    Returns
    -------
    list of Region
        The tiles, row by row. Their boxes are in pixels of the full resolution.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.io import tissue_tiles
    >>> slide = np.full((64, 96, 3), 245, np.uint8)
    >>> slide[32:, :64] = 200, 120, 170
    >>> [tile.box for tile in tissue_tiles(slide, 32)]
    [(32, 0, 64, 32), (32, 32, 64, 64)]
    """
    check_integer("size", size)
    if isinstance(image, Region):
        raise ValueError("Got a region to cut into tiles. Pass its whole frame.")
    [details] = details_of([image])
    rows, cols = details.shape
    side = size if mpp is None else round(size * _shrink_for(mpp, details, path_of(image)))
    coarse = max(1, side / _SAMPLES_A_TILE, math.sqrt(rows * cols / _MOST_OVERVIEW_PIXELS))
    [overview] = read_pictures([Region(image, (0, 0, rows, cols), shrink=coarse)])
    tissue = ~_background(overview.pixels)
    tiles = []
    for top, bottom, band in _spans(rows, side, tissue.shape[0]):
        shares = tissue[band].mean(axis=0)
        tiles += [
            Region(image, (top, left, bottom, right), shrink=side / size)
            for left, right, part in _spans(cols, side, tissue.shape[1])
            if shares[part].mean() >= _LEAST_TISSUE
        ]
    return tiles


def _shrink_for(mpp: float, details: FrameDetails, path: str | None) -> float:
    check_number("mpp", mpp, strict=True)
    if details.spacing is None:
        reason = "it does not record the size of its pixels. Cut it into tiles without mpp."
    else:
        own = 1000 * details.spacing[1]
        shrink = mpp / own
        if abs(shrink - round(shrink)) <= _SAME_SCALE * shrink:
            return round(shrink)
        if shrink > 1:
            return shrink
        reason = f"it has {own:.3g} microns per pixel. Set mpp to that or more, not to {mpp:g}."
    raise ImageReadError(path, reason) if path else ValueError(f"The image is no slide: {reason}")


def _spans(length: int, side: int, samples: int) -> list[tuple[int, int, slice]]:
    """Where each tile starts and stops along an axis, and which ``samples`` it covers.

    The last tile moves back to keep its size. A rest of under a quarter of a tile gets none.
    """
    side = min(side, length)
    starts = [min(start, length - side) for start in range(0, length - side // 4, side)]
    firsts = [start * samples // length for start in starts]
    count = max(1, round(side * samples / length))
    return [(at, at + side, slice(i, i + count)) for at, i in zip(starts, firsts, strict=True)]


def _background(overview: np.ndarray) -> np.ndarray:
    if overview.ndim == 3 and np.ptp(overview, axis=2).any():
        return _glass_or_black(overview)
    grey = overview if overview.ndim == 2 else overview[..., 0]
    low, high = own_range(grey)
    dark, light = grey <= low + 0.06 * (high - low), grey >= high - 0.06 * (high - low)
    return max(dark, light, key=lambda end: end[[0, -1]].sum() + end[:, [0, -1]].sum())


def _glass_or_black(overview: np.ndarray) -> np.ndarray:
    """Glass is pale and has no stain. What a scanner leaves out is white or black."""
    white = 255 if overview.dtype == np.uint8 else float(overview.max())
    lowest, highest = overview.min(axis=2), overview.max(axis=2)
    stain = highest - lowest
    background = (highest < 0.06 * white) | ((lowest > 0.82 * white) & (stain < 0.05 * white))
    # Under a dim or tinted lamp, the glass is the brightest part of the picture.
    lamp = np.median(overview[lowest >= np.quantile(lowest, 0.98)], axis=0).astype(np.float32)
    if lamp.min() > 0.6 * white and np.ptp(lamp) < 0.12 * white:
        background |= (np.abs(overview - lamp) < 0.05 * white).all(axis=2)
    return background
