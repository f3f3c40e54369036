"""Antialiased resizing."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ._region import Region
from ._types import FrameDetails, Picture

_COMPILED_FOR = tuple(map(np.dtype, (np.uint8, np.int16, np.uint16, np.float32)))
_LONG_ROW = 1 << 15
# Rows that lie a power of two apart share a set of the cache, and take four times as long to turn.
_SPARE_COLUMNS = 16
_LARGEST = float(np.finfo(np.float32).max)


@lru_cache(maxsize=256)
def _taps(length: int, new_length: int) -> tuple[np.ndarray, np.ndarray]:
    """The first sample and the weights of a triangle filter, for each new sample."""
    scale = length / new_length
    reach = max(scale, 1.0)
    width = 1 if length == new_length else min(length, math.ceil(2 * reach))
    centres = (np.arange(new_length) + 0.5) * scale - 0.5
    starts = np.clip(np.floor(centres - reach).astype(np.int64) + 1, 0, length - width)
    distances = np.abs(starts[:, None] + np.arange(width) - centres[:, None])
    weights = np.maximum(0, 1 - distances / reach)
    return starts, (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def resize(
    pixels: np.ndarray,
    shape: tuple[int, int],
    bounds: tuple[float, float] | None = None,
    *,
    copy: bool = True,
) -> np.ndarray:
    """A float32 frame of ``shape``, from the values clipped to ``bounds``.

    Without ``copy``, it may be ``pixels`` itself, changed in place.
    """
    low, high = map(np.float32, bounds or (-_LARGEST, _LARGEST))
    if pixels.shape[:2] == shape:
        values = pixels.astype(np.float32, order="C", copy=copy)
        return np.clip(values, low, high, out=values) if bounds else values
    from ._resize_kernel import resample_rows

    if shape[0] > len(pixels) and pixels.shape[1] > max(shape[1], _LONG_ROW):  # Shrink first.
        return resize(pixels.swapaxes(0, 1), shape[::-1], bounds).swapaxes(0, 1)
    for length in shape:  # The columns take their turn as rows, so that both passes vectorise.
        dtype = pixels.dtype if pixels.dtype in _COMPILED_FOR else np.float32
        rows = np.ascontiguousarray(pixels, dtype).reshape(len(pixels), -1)
        rows.flags.writeable = False  # Numba would compile again for input that is read-only.
        out = np.empty((length, rows.shape[1] + _SPARE_COLUMNS), np.float32)
        resample_rows(rows, *_taps(len(rows), length), low, high, out)
        pixels = out[:, :-_SPARE_COLUMNS].reshape(length, *pixels.shape[1:]).swapaxes(0, 1)
    return pixels


def resize_keeping_type(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A frame of ``shape`` that keeps whole numbers whole. It is ``pixels`` if that fits."""
    if shape == pixels.shape[:2]:
        return pixels
    values = resize(pixels, shape)
    if pixels.dtype.kind in "bf":
        return np.ascontiguousarray(values)
    return np.rint(values).astype(pixels.dtype, order="C")


def region_details(whole: FrameDetails, region: Region) -> FrameDetails:
    spacing = whole.spacing and (whole.spacing[0] * region.shrink, whole.spacing[1] * region.shrink)
    return replace(whole, shape=region.shape, spacing=spacing)


def cut(picture: Picture, region: Region) -> Picture:
    """The picture of a region, from that of its whole frame."""
    top, left, bottom, right = region.box
    pixels = resize_keeping_type(picture.pixels[top:bottom, left:right], region.shape)
    return Picture(pixels.copy(), region_details(picture.details, region))
