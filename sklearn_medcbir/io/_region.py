"""A box in a frame, which goes wherever an image goes."""

import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..utils.pickling import public
from ..utils.validation import check_number
from ._types import Box, Frame, Picture


@public
@dataclass(frozen=True, init=False, eq=False, slots=True)
class Region:
    """A box in an image. It is read as the pixels inside, with its frame's unit and patient.

    Regions of a file are equal if they name the same frame, box and ``shrink``. Regions of an
    array are equal only if they also share that very array.

    Parameters
    ----------
    image : path, Frame, Picture, array or Region
        The image. A path must hold a single frame. A box in a region becomes a box in its frame.
    box : (int, int, int, int)
        The top, left, bottom and right, in pixels of the frame from 0. The bottom and the right
        are excluded.
    shrink : float, default=1
        Read the box this many times smaller. A slide is read from its nearest pyramid level.

    Examples
    --------
    >>> from pydicom.examples import get_path
    >>> from sklearn_medcbir.io import Region, read_pictures
    >>> [picture] = read_pictures([Region(get_path("ct"), (40, 50, 60, 80))])
    >>> picture.pixels.shape, picture.details.unit
    ((20, 30), 'hu')
    """

    image: Any
    box: Box
    shrink: float

    def __init__(self, image: Any, box: Any, *, shrink: float = 1) -> None:
        check_number("shrink", shrink, minimum=1)
        box = _as_box(box)
        if isinstance(image, Region):
            check_inside(box, image.shape)
            corner = np.tile(image.box[:2], 2)
            inner = np.minimum(corner + np.rint(np.multiply(box, image.shrink)), image.box[2:] * 2)
            image, box, shrink = image.image, _as_box(inner), shrink * image.shrink
        elif isinstance(image, str | os.PathLike):
            image = Path(image)
        elif isinstance(image, Picture):
            check_inside(box, image.pixels.shape[:2])
        elif not isinstance(image, Frame):
            if np.ndim(image) not in (2, 3):
                raise ValueError(
                    f"Got image={image!r:.80}. Set image to a path, an io.Frame, or an array of "
                    "shape (rows, cols) or (rows, cols, 3)."
                )
            image = np.asanyarray(image)
            check_inside(box, image.shape[:2])
        object.__setattr__(self, "image", image)
        object.__setattr__(self, "box", box)
        object.__setattr__(self, "shrink", int(shrink) if shrink % 1 == 0 else float(shrink))

    @classmethod
    def from_mask(cls, image: Any, mask: Any) -> "Region":
        """The smallest box around all that a mask marks.

        Parameters
        ----------
        image : path, Frame, Picture or array
            The image.
        mask : path, Frame or array
            A mask of the image's shape, which is not zero inside. For a frame of a volume it may
            be the mask of the whole volume.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_medcbir.io import Region
        >>> mask = np.zeros((8, 8))
        >>> mask[2:4, 3:7] = 1
        >>> Region.from_mask(np.ones((8, 8)), mask).box
        (2, 3, 4, 7)
        """
        from ._masks import cut_to_mask  # That module makes regions, so it imports this one.

        return cut_to_mask([image], mask)[0]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns that reading gives."""
        top, left, bottom, right = self.box
        rows, cols = (max(1, round(side / self.shrink)) for side in (bottom - top, right - left))
        return rows, cols

    def _key(self) -> tuple[object, Box, float]:
        in_file = isinstance(self.image, Path | Frame)
        return self.image if in_file else id(self.image), self.box, self.shrink

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        image = repr(self.image) if isinstance(self.image, Path | Frame) else "<pixels>"
        return f"Region({image}, {self.box}{f', shrink={self.shrink}' * (self.shrink != 1)})"


def _as_box(box: Any) -> Box:
    sides = list(box) if np.iterable(box) else []
    if len(sides) != 4 or not all(isinstance(side, Real) and side % 1 == 0 for side in sides):
        raise ValueError(
            f"Got the box {box!r:.80}. Give four whole numbers of pixels: top, left, bottom, right."
        )
    top, left, bottom, right = map(int, sides)
    if bottom <= top or right <= left:
        raise ValueError(
            f"The box {top, left, bottom, right} is empty. Give its top, left, bottom and right, "
            "with the bottom greater than the top and the right greater than the left."
        )
    if min(top, left) < 0:
        raise ValueError(
            f"The box {top, left, bottom, right} begins outside its frame. Count pixels from 0, "
            "at the top left corner."
        )
    return top, left, bottom, right


def check_inside(box: Box, shape: tuple[int, ...]) -> None:
    """Refuse a box that reaches outside a frame of ``shape``."""
    rows, cols = shape
    if box[2] > rows or box[3] > cols:
        raise ValueError(
            f"The box {box} reaches outside its frame of {rows} rows and {cols} columns. Give its "
            f"top, left, bottom and right, with a bottom of at most {rows} and a right of at most "
            f"{cols}."
        )
