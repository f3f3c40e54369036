"""Several slices that are searched as one."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.messages import count
from ..utils.natural import natural_key
from ..utils.pickling import public
from ..utils.validation import check_integer
from ._items import as_list, locate, path_of
from ._masks import cut_to_slices, mask_slices
from ._read import count_frames, details_of, read_details, read_pictures
from ._region import Region
from ._stacks import split_stacks
from ._types import Frame, FrameDetails, NotAnImageError
from ._units import unit_of

_MOST_LISTED = 12


@public
class Scan:
    """A query of several slices. Making it reads headers, and the mask if there is one.

    Scout views take no part. A series with several echoes, phases or time points has a stack of
    slices for each, and the scan is one of those stacks.

    Parameters
    ----------
    images : path, or sequence of paths, Frame, Region or arrays
        A volume, a folder of one series, or the slices. Slices with no position or instance
        number stay in the order given. Several regions of one frame, such as the tiles of a
        slide, make a scan without order.
    mask : path or array, default=None
        Cuts all slices to one box around the mask, and leaves out those where it is empty. An
        array is (slices, rows, cols). It follows the frames of a volume, the anatomical order of
        a folder, or the order of a sequence.
    frames : (int, int), default=None
        The first and the last slice to keep, from 0. They are frame numbers if the scan is one
        file, and otherwise places in anatomical order.
    stack : int, default=None
        The stack to take, from 0. By default it is the first of those with the most slices.

    Attributes
    ----------
    items : list of Frame, Region or Picture
        The slices, in anatomical order.
    details : list of FrameDetails
        What the headers say of each slice.
    positions : ndarray of shape (len(items),) or None
        Each slice's place in millimetres, if all have a place of their own.
    ordered : bool
        Whether the order of the items has a meaning. It has none for tiles.
    stack, n_stacks : int
        The stack that was taken, and how many the series has.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import Scan
    >>> [item.frame for item in Scan(get_path("ybr_color"), frames=(4, 6)).items]
    [4, 5, 6]
    """

    def __init__(
        self,
        images: Any,
        mask: Any = None,
        *,
        frames: tuple[int, int] | None = None,
        stack: int | None = None,
    ) -> None:
        is_path = isinstance(images, str | os.PathLike)
        items, details = _read_path(Path(images), mask) if is_path else _read_sequence(images)
        _check_one_series(items, details, str(images) if is_path else "The scan")
        self.ordered = not _share_a_frame(items)
        stacks = split_stacks(details) if self.ordered else [list(range(len(items)))]
        parts = stacks if frames is None else _between(frames, stacks, items)
        if stack is None:
            stack = int(np.argmax([len(part) for part in parts]))
        check_integer("stack", stack, 0, len(stacks) - 1)
        if not (kept := parts[stack]):
            raise ValueError(f"Stack {stack} has none of the frames {frames}. Leave out the stack.")
        self.stack, self.n_stacks = stack, len(stacks)
        chosen = {at: items[at] for at in kept}
        if mask is not None:
            covered = stacks[stack] if is_path else range(len(items))
            marks = dict(
                zip(covered, mask_slices([items[at] for at in covered], mask), strict=True)
            )
            regions = cut_to_slices(list(chosen.values()), [marks[at] for at in kept])
            chosen = {kept[place]: region for place, region in regions.items()}
        self.items, self.details = list(chosen.values()), [details[at] for at in chosen]
        positions = [frame.position for frame in self.details]
        placed = self.ordered and None not in positions and len(set(positions)) == len(positions)
        self.positions = np.array(positions, float) if placed else None

    def __repr__(self) -> str:
        what = "slices" if self.ordered else "tiles"
        return f"<Scan of {len(self.items)} {what} from {path_of(self.items[0]) or 'memory'}>"


def _read_path(path: Path, mask: Any) -> tuple[list[Any], list[FrameDetails]]:
    """The frames of a file, or of all images in a folder but the mask, and their details."""
    found = {} if path.is_dir() else {path: read_details(path)}
    left_out = os.path.realpath(path_of(mask) or "")
    for file in sorted(path.rglob("*"), key=lambda file: natural_key(str(file))):
        hidden = any(part.startswith(".") for part in file.relative_to(path).parts[:-1])
        if file.is_file() and not hidden and os.path.realpath(file) != left_out:
            with suppress(NotAnImageError):
                found[file] = read_details(file)
    frames = [Frame(file, at) for file, details in found.items() for at in range(len(details))]
    return frames, [frame for details in found.values() for frame in details]


def _read_sequence(images: Any) -> tuple[list[Any], list[FrameDetails]]:
    """The slices of a sequence, and their details. Arrays share a unit, as a volume's slices do."""
    items: list[Any] = []
    for image in as_list(images):
        is_path = isinstance(image, str | os.PathLike)
        items += [Frame(image, at) for at in range(count_frames(image))] if is_path else [image]
    if all(isinstance(item, np.ndarray) for item in items):
        items = list(read_pictures(items))
        unit = unit_of(item.pixels for item in items)
        items = [replace(item, details=replace(item.details, unit=unit)) for item in items]
    return items, details_of(items)


def _check_one_series(items: list[Any], details: list[FrameDetails], name: str) -> None:
    series, n_frames = defaultdict(list), cache(count_frames)
    for item, frame in zip(items, details, strict=True):
        path = path_of(item)
        if not frame.localizer:
            in_volume = not frame.series and path is not None and n_frames(path) > 1
            series[frame.series or (path if in_volume else None)].append((path, frame))
    if not series:
        found = "only scout views" if items else "no images"
        raise ValueError(f"{name} holds {found}. Give a volume, or the slices of one series.")
    if len(series) > 1:
        lines = [_describe_series(frames) for frames in series.values()]
        more = [f"and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
        raise ValueError(
            f"{name} holds {len(series)} series, and a scan is one. Give the volume, the folder "
            "or the files of one of them:\n  " + "\n  ".join(lines[:_MOST_LISTED] + more)
        )


def _describe_series(frames: list[tuple[str | None, FrameDetails]]) -> str:
    path, first = frames[0]
    slices = count(len(frames), f"{first.modality or 'image'} slice")
    series = f", series {first.series}" if first.series else ""
    return f"{slices} from {path or 'memory'}{series}"


def _share_a_frame(items: list[Any]) -> bool:
    """Whether several regions lie in one frame, as tiles do."""
    regions = [item for item in items if isinstance(item, Region)]
    frames = {locate(item)[:2] if path_of(item) else id(item.image) for item in regions}
    return len(frames) < len(regions)


def _between(frames: Any, stacks: list[list[int]], items: list[Any]) -> list[list[int]]:
    """The part of each stack from a first to a last frame."""
    if np.shape(frames) != (2,):
        raise ValueError(f"Got frames={frames!r}. Set frames to (first, last).")
    first, last = frames
    check_integer("the first frame", first, minimum=0)
    check_integer("the last frame", last, minimum=first)
    paths, in_file, _ = zip(*map(locate, items), strict=True)
    in_one_file = paths[0] is not None and len(set(paths)) == 1
    numbers = {
        at: in_file[at] if in_one_file else place
        for stack in stacks
        for place, at in enumerate(stack)
    }
    lowest, highest = min(numbers.values()), max(numbers.values())
    if not lowest <= last <= highest:
        raise ValueError(
            f"Got frames {first} to {last}, but the scan has frames {lowest} to {highest}."
        )
    return [[at for at in stack if first <= numbers[at] <= last] for stack in stacks]
