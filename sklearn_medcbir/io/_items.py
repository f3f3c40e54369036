"""What counts as an image, and where it lies."""

import os
from typing import Any

import numpy as np

from ..utils.validation import is_one_color_image
from ._region import Region
from ._types import Box, Frame


def as_list(images: Any) -> list[Any]:
    """List the images in a collection, such as an array or one column of a table.

    Raises
    ------
    ValueError
        If ``images`` is a single image, whose rows would otherwise pass for images.

    Examples
    --------
    >>> from sklearn_medcbir.io import as_list
    >>> as_list(("a.png", "b.png"))
    ['a.png', 'b.png']
    """
    if hasattr(images, "__array__"):
        images = np.asanyarray(images)
        if images.ndim == 2 and images.shape[1] == 1 and images.dtype.kind in "OU":
            images = images[:, 0]
    one_array = isinstance(images, np.ndarray) and _is_one_image(images)
    if one_array or isinstance(images, str | bytes) or not np.iterable(images):
        came = f"an array of shape {images.shape}" if one_array else f"{images!r:.80}"
        raise ValueError(
            f"Got {came}, but expected a collection of images. To pass one image, wrap it in a "
            "list: [image]. For a folder, use datasets.load_folder."
        )
    return list(images)


def _is_one_image(array: np.ndarray) -> bool:
    return (array.dtype.kind in "biuf" and array.ndim == 2) or is_one_color_image(array)


def path_of(image: Any) -> str | None:
    """Give the file that an image is in, or None if the image is in memory.

    Examples
    --------
    >>> from sklearn_medcbir.io import Frame, path_of
    >>> path_of(Frame("chest.nii.gz", 40))
    'chest.nii.gz'
    """
    if isinstance(image, Region):
        image = image.image
    if isinstance(image, Frame):
        image = image.path
    return str(os.fspath(image)) if isinstance(image, str | os.PathLike) else None


def locate(image: Any) -> tuple[str | None, int, Box | None]:
    """Say where an image lies.

    Returns
    -------
    path : str or None
        The file, or None for an image in memory.
    frame : int
        The frame's number. It is 0 for a bare path and for an image in memory.
    box : (int, int, int, int) or None
        The box of a region, or None for a whole frame.

    Examples
    --------
    >>> from sklearn_medcbir.io import Frame, Region, locate
    >>> locate(Region(Frame("chest.nii.gz", 40), (8, 8, 32, 48)))
    ('chest.nii.gz', 40, (8, 8, 32, 48))
    """
    whole, box = (image.image, image.box) if isinstance(image, Region) else (image, None)
    return path_of(whole), whole.frame if isinstance(whole, Frame) else 0, box
