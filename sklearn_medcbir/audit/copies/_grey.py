"""The grey pictures in which copies are sought, and their coordinates.

Maps between pictures are 3x3 affine matrices on (row, column, 1). They use unit coordinates, which
run from 0 to 1 along each side, so a map holds for a picture at any size.
"""

from typing import Any

import numpy as np

from ...io import ImageLoader, Picture

_LEAST_SIDE = 16
_LONGEST_SIDE = 2048


def grey_picture(
    picture: Picture, side: int, window: tuple[float, float] | None = None
) -> np.ndarray:
    """The picture from 0 to 1, shrunk to the area of a square of ``side`` if it is larger."""
    size = _whole(shape_within(picture.pixels.shape[:2], side))
    return ImageLoader(size=size, intensity="relative", window=window).transform([picture])[0]


def shape_within(shape: Any, side: int) -> np.ndarray:
    """The shape, scaled down to the area of a square of ``side`` if it is larger."""
    return np.multiply(shape, min(1, side / np.sqrt(shape[0] * shape[1])))


def resized(image: np.ndarray, shape: Any) -> np.ndarray:
    """The image at about ``shape``, with antialiasing."""
    size = _whole(shape)
    return image if size == image.shape else ImageLoader(size=size).transform([image])[0]


def _whole(shape: Any) -> tuple[int, int]:
    rows, cols = (min(max(round(side), _LEAST_SIDE), _LONGEST_SIDE) for side in shape)
    return rows, cols


def to_pixels(shape: tuple[int, ...]) -> np.ndarray:
    """The map from unit coordinates to the pixels of a picture of this shape."""
    return np.array([[shape[0], 0, -0.5], [0, shape[1], -0.5], [0, 0, 1]])


def from_pixels(shape: tuple[int, ...]) -> np.ndarray:
    """The map from the pixels of a picture of this shape to unit coordinates."""
    return np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) / [[shape[0]], [shape[1]], [1]]
