"""Reading a box of a frame that is stored in tiles, from the best level of its pyramid."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import BinaryIO

import numpy as np

from ...utils.recent import RecentlyUsed
from .._reader import check_limits
from .._region import Region
from .._resize import resize_keeping_type
from .._types import Box

_BAND_PIXELS = 1 << 24  # The most that is put together before it is shrunk.
_NEAR_ENOUGH = 1.02  # Rounding makes a level a little coarser than its nominal factor.
# Neighbouring boxes share stored tiles. This holds a row of them across a large slide.
_tiles: RecentlyUsed[np.ndarray] = RecentlyUsed(96 << 20)


@dataclass(frozen=True, eq=False, slots=True)
class Level:
    """One resolution of a frame. ``decode`` gives the tile at a row and column of the grid."""

    shape: tuple[int, int]
    tile_shape: tuple[int, int]
    decode: Callable[[BinaryIO, int, int], np.ndarray]


def read_region(levels: Sequence[Level], file: BinaryIO, region: Region) -> np.ndarray:
    """The pixels of a region. The first of ``levels`` has the full resolution."""
    rows, cols = region.shape
    check_limits(rows, cols)
    full = levels[0].shape
    fine_enough = [it for it in levels if max(full) <= _NEAR_ENOUGH * region.shrink * max(it.shape)]
    level = min(fine_enough, key=lambda it: it.shape)
    top, bottom = _scale_span(region.box[0], region.box[2], full[0], level.shape[0])
    left, right = _scale_span(region.box[1], region.box[3], full[1], level.shape[1])
    n_bands = min(rows, math.ceil((bottom - top) * (right - left) / _BAND_PIXELS))
    bands = []
    for start, stop in pairwise(rows * band // n_bands for band in range(n_bands + 1)):
        first, last = _scale_span(start, stop, rows, bottom - top)
        pixels = assemble(level, file, (top + first, left, top + last, right))
        bands.append(resize_keeping_type(pixels, (stop - start, cols)))
    return bands[0] if n_bands == 1 else np.concatenate(bands)


def _scale_span(start: int, stop: int, length: int, new_length: int) -> tuple[int, int]:
    """A span of an axis on the same axis at another length. It keeps at least one pixel."""
    first = min(round(start * new_length / length), new_length - 1)
    return first, max(first + 1, round(stop * new_length / length))


def assemble(level: Level, file: BinaryIO, box: Box | None = None) -> np.ndarray:
    """Put a level together, or a box from the tiles that it touches. Those are kept a while."""
    (top, left, bottom, right), keep = box or (0, 0, *level.shape), box is not None
    height, width = level.tile_shape
    check_limits(bottom - top, right - left)
    pixels = np.empty(0)
    grid = range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
    for row, col in product(*grid):
        if not keep or (tile := _tiles.get((level, row, col))) is None:
            tile = level.decode(file, row, col)
            if keep:
                _tiles.put((level, row, col), tile, max(tile.nbytes, 4096))
        if not keep and tile.shape[:2] == level.shape:
            return tile
        if not pixels.size:
            pixels = np.empty((bottom - top, right - left, *tile.shape[2:]), tile.dtype)
        y, x = row * height - top, col * width - left
        target = pixels[max(y, 0) : y + height, max(x, 0) : x + width]
        target[:] = tile[max(-y, 0) :, max(-x, 0) :][: target.shape[0], : target.shape[1]]
    return pixels
