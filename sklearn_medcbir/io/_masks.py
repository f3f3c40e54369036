"""Masks: telling them from scans, and cutting images to them."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._items import locate, path_of
from ._read import count_frames, details_of, read_details, read_pictures
from ._region import Region
from ._types import Frame, PathLike

_FRAMES_SAMPLED = 9
_LARGEST_SAMPLE = 2048  # Rows and columns.
_FEW_VALUES, _MOST_LABELS = 4, 64
_RINGING = 40  # The grey levels by which JPEG blurs the edge between black and white.


def looks_like_mask(path: PathLike) -> bool:
    """Tell whether a file's header or values show it to be a mask or a label volume.

    A mask has a few values, which fill whole areas. A blank file passes for an empty mask. The
    file's name does not count. At most nine frames are decoded, and only one of most scans.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import looks_like_mask
    >>> looks_like_mask(get_path("ct"))
    False
    """
    details = read_details(path)
    if details[0].label_map:
        return True
    spread = np.linspace(0, len(details) - 1, _FRAMES_SAMPLED + 2)[1:-1].round().astype(int)
    middle_first = sorted(set(spread), key=lambda frame: abs(2 * frame - len(details)))
    samples = [_middle(Frame(path, frame), details[frame].shape) for frame in middle_first]
    return all(_has_mask_values(picture.pixels) for picture in read_pictures(samples))


def _middle(frame: Frame, shape: tuple[int, int]) -> Frame | Region:
    if max(shape) <= _LARGEST_SAMPLE:
        return frame
    margins = np.maximum(0, np.subtract(shape, _LARGEST_SAMPLE) // 2)
    return Region(frame, [*margins, *(shape - margins)])


def _has_mask_values(pixels: np.ndarray) -> bool:
    if _is_blurred_mask(pixels):
        return True
    labels = pixels if pixels.ndim == 2 else pixels @ np.array([1 << 32, 1 << 16, 1])
    values, counts = np.unique(labels, return_counts=True)
    if not _FEW_VALUES < len(values) <= _MOST_LABELS:
        return len(values) <= _FEW_VALUES
    marked = labels[:, 1:] != values[counts.argmax()]
    repeated = marked & (labels[:, 1:] == labels[:, :-1])
    return bool(repeated.sum() > 0.7 * marked.sum())


def _is_blurred_mask(pixels: np.ndarray) -> bool:
    """Whether a picture is black and white but for its edges, as a mask saved as JPEG is."""
    if pixels.dtype != np.uint8:
        return False
    white, grey = pixels >= 255 - _RINGING, (pixels > _RINGING) & (pixels < 255 - _RINGING)
    return bool(grey.sum() < 0.1 * white.sum() and grey.mean() < 0.02)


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
    return cut_to_slices(images, mask_slices(images, mask))


def cut_to_slices(images: Sequence[Any], slices: list[Any]) -> list[Region]:
    """As ``cut_to_mask``, with a slice of the mask for each image."""
    shapes, name = [frame.shape for frame in details_of(images)], _name(slices)
    kept, rows, cols = [], np.zeros(shapes[0][0], bool), np.zeros(shapes[0][1], bool)
    for image, shape, marked in zip(images, shapes, _read_marks(slices), strict=True):
        if not marked.shape == shape == shapes[0]:
            raise ValueError(
                f"{name} has {marked.shape[0]} rows and {marked.shape[1]} columns, but its image "
                f"has {shape[0]} and {shape[1]}. Give a mask that was drawn on this image, or "
                "resample it to the image's size."
            )
        if marked.any():
            kept.append(image)
            rows |= marked.any(axis=1)
            cols |= marked.any(axis=0)
    if not kept:
        where = "this image" if len(images) == 1 else "these slices"
        raise ValueError(f"{name} is empty in {where}. Give one that is not zero on the finding.")
    (top, bottom), (left, right) = (np.flatnonzero(marks)[[0, -1]] for marks in (rows, cols))
    return [Region(image, (top, left, bottom + 1, right + 1)) for image in kept]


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
    slices = _slices_of(mask, details_of(images[:1])[0].shape)
    paths, frames, _ = zip(*map(locate, images), strict=True)
    if len(set(paths)) == 1 and paths[0] and len(slices) == count_frames(paths[0]):
        return [slices[frame] for frame in frames]
    if len(slices) != len(images):
        raise ValueError(
            f"{_name(slices)} has {len(slices)} slices, but its image has {len(images)}. Give one "
            "with a slice for each slice of the image. An array must be (slices, rows, cols)."
        )
    return slices


def _read_marks(slices: list[Any]) -> Iterator[np.ndarray]:
    for picture in read_pictures(slices):
        pixels = picture.pixels
        marked = pixels > 127 if _is_blurred_mask(pixels) and _is_noisy(pixels) else pixels != 0
        yield marked if marked.ndim == 2 else marked.any(axis=2)


def _is_noisy(pixels: np.ndarray) -> bool:
    """Whether white comes in several shades, which it never does in a mask of labels."""
    return len(np.unique(pixels[pixels >= 255 - _RINGING])) > _FEW_VALUES
