"""Cutting images to a mask."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._items import locate, path_of
from ._mask_values import marked_in
from ._open import open_reader
from ._read import count_frames, details_of, read_details, read_pictures
from ._region import Region
from ._types import Frame, FrameDetails


def cut_to_mask(images: Sequence[Any], mask: Any) -> list[Region]:
    """Cut slices to one box around a mask, and leave out those where the mask is empty.

    Parameters
    ----------
    images : sequence of paths, Frame, Picture or arrays
        The slices, all of one shape.
    mask : path, Frame or array
        A mask that is not zero inside. It has a slice for each image, in the same order. If the
        images are frames of one file, it may instead have a slice for each frame of that file.

    Returns
    -------
    list of Region
        A region for each image in which the mask marks something.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.io import cut_to_mask
    >>> mask = np.zeros((3, 8, 8))
    >>> mask[0, 2, 3] = mask[1, 5, 6] = 1
    >>> [region.box for region in cut_to_mask(np.ones((3, 8, 8)), mask)]
    [(2, 3, 6, 7), (2, 3, 6, 7)]
    """
    return list(cut_to_slices(images, mask_slices(images, mask)).values())


def cut_to_slices(images: Sequence[Any], slices: list[Any]) -> dict[int, Region]:
    """As ``cut_to_mask``, with a slice of the mask for each image, by the images' places."""
    shapes, name = _shapes(images), _name(slices)
    kept, rows, cols = [], np.zeros(shapes[0][0], bool), np.zeros(shapes[0][1], bool)
    for at, (shape, marked) in enumerate(zip(shapes, _read_marks(slices, images[0]), strict=True)):
        if not marked.shape == shape == shapes[0]:
            raise ValueError(
                f"{name} has {marked.shape[0]} rows and {marked.shape[1]} columns, but its image "
                f"has {shape[0]} and {shape[1]}. Give a mask that was drawn on this image, or "
                "resample it to the image's size."
            )
        if marked.any():
            kept.append(at)
            rows |= marked.any(axis=1)
            cols |= marked.any(axis=0)
    if not kept:
        where = "this image" if len(images) == 1 else "these slices"
        raise ValueError(f"{name} is empty in {where}. Give one that is not zero on the finding.")
    (top, bottom), (left, right) = (np.flatnonzero(marks)[[0, -1]] for marks in (rows, cols))
    return {at: Region(images[at], (top, left, bottom + 1, right + 1)) for at in kept}


def _shapes(images: Sequence[Any]) -> list[tuple[int, int]]:
    pairs = zip(images, details_of(images), strict=True)
    return [image.shape if isinstance(image, Region) else frame.shape for image, frame in pairs]


def _slices_of(mask: Any, shape: tuple[int, int]) -> list[Any]:
    if isinstance(mask, Frame):
        return [mask]
    if isinstance(mask, str | os.PathLike):
        return [Frame(mask, frame) for frame in range(count_frames(mask))]
    mask = np.asarray(mask)
    if mask.ndim not in (2, 3) or mask.dtype.kind not in "biuf":
        raise ValueError(
            f"Got a mask of shape {mask.shape} with {mask.dtype} values. Give a path, or numbers "
            "of shape (rows, cols) or (slices, rows, cols)."
        )
    in_colour = mask.shape == (*shape, 3)
    return [mask] if mask.ndim == 2 or in_colour else list(mask)


def _name(slices: list[Any]) -> str:
    return f"The mask {path_of(slices[0]) or ''}".strip()


def mask_slices(images: Sequence[Any], mask: Any) -> list[Any]:
    """The slice of the mask that belongs to each image."""
    slices = _slices_of(mask, _shapes(images[:1])[0])
    paths, frames, _ = zip(*map(locate, images), strict=True)
    if len(set(paths)) == 1 and paths[0] and len(slices) == count_frames(paths[0]):
        slices = _in_the_order_of(read_details(paths[0]), slices)
        return [slices[frame] for frame in frames]
    if len(slices) != len(images):
        raise ValueError(
            f"{_name(slices)} has {len(slices)} slices, but its image has {len(images)}. Give one "
            "with a slice for each slice of the image. An array must be (slices, rows, cols)."
        )
    return _in_the_order_of(details_of(images), slices)


def _in_the_order_of(details: list[FrameDetails], slices: list[Any]) -> list[Any]:
    """Match the slices of a mask file to an image's by position, since DICOM keeps any order."""
    if path_of(slices[0]) is None:
        return slices
    image, mask = ([frame.position for frame in frames] for frames in (details, details_of(slices)))
    if any(None in places or len(set(places)) < len(places) for places in (image, mask)):
        return slices
    ranks = np.argsort(np.argsort(np.array(image)))
    return [slices[at] for at in np.argsort(np.array(mask))[ranks]]


def _read_marks(slices: list[Any], image: Any) -> Iterator[np.ndarray]:
    """What each slice marks, turned as ``image`` is: volumes are read upright, DICOM as stored."""
    wanted, own = _directions(image), _directions(slices[0])
    turn = np.eye(2) if wanted is None or own is None else wanted @ own.T
    if abs(np.linalg.det(turn)) < 0.5:
        raise ValueError(
            f"{_name(slices)} is cut in another plane than its image. Convert the image to the "
            "mask's format, so that both are cut alike."
        )
    transposed = abs(turn[0, 1]) > abs(turn[0, 0])
    down, across = np.sign(np.diag(turn[:, ::-1] if transposed else turn)).astype(int)
    for picture in read_pictures(slices):
        marked = marked_in(picture.pixels)
        yield (marked.T if transposed else marked)[::down, ::across]


def _directions(image: Any) -> np.ndarray | None:
    path, frame, _ = locate(image)
    if path is None:
        return None
    with open_reader(path) as (reader, _):
        return reader.directions(frame)
