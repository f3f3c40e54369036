"""The regions that the boxes and masks of a table mark."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..io import Frame, FrameDetails, Region, cut_to_mask, read_image
from ._table import Row

Slice = tuple[Frame, FrameDetails]


def regions_of(row: Row, slices: Sequence[Slice], mask: Path | None) -> list[Region]:
    """A row's box in each slice, or else one box around its mask in the slices that it marks."""
    if row.box is not None:
        return [_box_in(row, frame, details.shape) for frame, details in slices]
    if row.mask is None:
        return []
    if mask is None:
        raise ValueError(
            f"{row.place} names the mask {row.mask!r}, which is not there. Give its path from the "
            "folder or from the table."
        )
    try:
        marks = read_image(mask)
        if row.mask_value is not None:
            marks = marks == row.mask_value
        if not marks.any():
            return []
        if row.frame is not None and len(marks) > max(1, row.frame) and not marks[row.frame].any():
            return []
        return cut_to_mask(
            [frame for frame, _ in slices], mask if row.mask_value is None else marks
        )
    except ValueError as error:
        raise ValueError(f"{row.place}: {error}") from error


def _box_in(row: Row, frame: Frame, shape: tuple[int, int]) -> Region:
    """The whole pixels that a box touches. People draw a little past the edge, so it is clipped."""
    assert row.box is not None
    top, left, bottom, right = row.box
    box = (
        max(0, math.floor(top)),
        max(0, math.floor(left)),
        min(shape[0], math.ceil(bottom)),
        min(shape[1], math.ceil(right)),
    )
    spelt = f"top {top:g}, left {left:g}, bottom {bottom:g} and right {right:g}"
    if bottom <= top or right <= left:
        raise ValueError(
            f"{row.place} has an empty box, with {spelt}. Correct it, or clear its four cells."
        )
    inside = max(0, box[2] - box[0]) * max(0, box[3] - box[1])
    if inside < (bottom - top) * (right - left) / 2:
        raise ValueError(
            f"{row.place} has a box with {spelt}, which lies mostly outside {frame.path}. That "
            f"image has {shape[0]} rows and {shape[1]} columns. Give boxes in its own pixels."
        )
    return Region(frame, box)
