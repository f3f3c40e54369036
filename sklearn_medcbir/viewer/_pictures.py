"""Pixels for the page: real values for a pane to window, and small JPEGs for cards."""

import os
from base64 import b64encode
from dataclasses import replace
from io import BytesIO

import numpy as np
from PIL import Image

from ..index import ImageIndex, Item
from ..io import Box, Frame, Picture, Region, apply_window, display_window, read_pictures
from ..utils.recent import RecentlyUsed
from . import _schema as schema
from ._archive import find_items, missing
from ._problems import Problem, as_problem

MOST_PIXELS = 2048 * 2048  # In one answer.
_THUMBNAIL_SIDE = 256
_ENTRY_BYTES = 500  # What remembering a thumbnail takes besides its JPEG.
_SENT_AS_THEY_ARE = ("uint8", "int16", "uint16")


def frame_of(index: ImageIndex, item: Item, is_current: bool) -> tuple[Frame, Box]:
    """An item's frame and the box of all of it, if the file is still the one that was indexed."""
    if item.path is None or item.shape is None:
        raise Problem("no_pixels", "This image was indexed as an array or a vector, with no file.")
    if not is_current:
        name = item.path.name
        if any(item.path.is_relative_to(folder) for folder in index.offline()):
            raise Problem("offline", f"The folder of {name} is out of reach.")
        if not os.path.exists(item.path):  # noqa: PTH110
            raise Problem("unreadable", f"{name} is no longer in its place, or is out of reach.")
        raise Problem("changed", f"{name} is not the file that was indexed. Update the index.")
    return Frame(item.path, item.frame), (0, 0, *item.shape)


def read_pixels(index: ImageIndex, item: Item, box: Box | None, shrink: int) -> schema.Pixels:
    frame, whole = frame_of(index, item, *index.are_current([item]))
    region = Region(frame, box or whole, shrink=shrink)
    if region.shape[0] * region.shape[1] > MOST_PIXELS:
        reason = f"An answer holds up to {MOST_PIXELS:,} pixels. Give a box, or a larger shrink."
        raise Problem("invalid", reason)
    return encode_pixels(_read(item, region))


class Thumbnails:
    """Makes the JPEGs of an index's items, and keeps the recent ones in memory."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._recent: RecentlyUsed[bytes] = RecentlyUsed(16 * 2**20)

    def get(self, asked: list[schema.ThumbnailOf]) -> list[bytes | Problem]:
        """The JPEG of each, or why it has none."""
        found = find_items(self._index, [each.item for each in asked])
        is_current = dict(zip(found, self._index.are_current([*found.values()]), strict=True))

        def attempt(each: schema.ThumbnailOf) -> bytes | Problem:
            if each.item not in found:
                return missing(each.item)
            try:
                return self._jpeg(found[each.item], is_current[each.item], each)
            except (Problem, ValueError, OSError) as error:
                return as_problem(error, [self._index.path.parent])

        return list(map(attempt, asked))

    def _jpeg(self, item: Item, is_current: bool, asked: schema.ThumbnailOf) -> bytes:
        frame, whole = frame_of(self._index, item, is_current)
        box, window = asked.box, asked.width and (asked.level, asked.width)
        key = item.id, item.pixel_hash, box, window
        if (jpeg := self._recent.get(key)) is None:
            picture = _read(item, shrunk_to(_THUMBNAIL_SIDE, frame, box or whole))
            jpeg = _as_jpeg(picture, *window or display_window(picture))
            self._recent.put(key, jpeg, len(jpeg) + _ENTRY_BYTES)
        return jpeg


def _read(item: Item, region: Region) -> Picture:
    """The index knows the unit of what it has read, which spares a pass through a whole volume."""
    if item.pixel_hash is None:
        return next(read_pictures([region]))
    [picture] = read_pictures([region], unit="relative")
    return Picture(picture.pixels, replace(picture.details, unit=item.unit))


def shrunk_to(side: int, frame: Frame, box: Box) -> Region:
    """A box of a frame, read so that it is at most `side` pixels high and wide."""
    return Region(frame, box, shrink=max(1, (box[2] - box[0]) / side, (box[3] - box[1]) / side))


def encode_pixels(picture: Picture) -> schema.Pixels:
    pixels = picture.pixels
    dtype = np.dtype(pixels.dtype.name if pixels.dtype.name in _SENT_AS_THEY_ARE else "float32")
    level, width = display_window(picture)
    return schema.Pixels.model_validate(
        {
            "rows": pixels.shape[0],
            "columns": pixels.shape[1],
            "channels": 3 if pixels.ndim == 3 else 1,
            "dtype": dtype.name,
            "data": b64encode(pixels.astype(dtype.newbyteorder("<")).tobytes()),
            "window": {"level": level, "width": width},
        }
    )


def _as_jpeg(picture: Picture, level: float, width: float) -> bytes:
    image = Image.fromarray(apply_window(picture.pixels, level, width))
    spacing = picture.details.spacing
    if spacing and min(spacing) > 0 and spacing[0] != spacing[1]:
        sides = np.multiply(image.size, spacing[::-1])
        columns, rows = np.ceil(sides * _THUMBNAIL_SIDE / sides.max()).astype(int).tolist()
        image = image.resize((columns, rows))
    image.save(file := BytesIO(), "JPEG", quality=88)
    return file.getvalue()
