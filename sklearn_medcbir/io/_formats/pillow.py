"""BMP, GIF, WebP, Netpbm, JPEG 2000 and the other formats that Pillow reads."""

from functools import cache
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from .._reader import MAX_PIXELS, Reader, check_limits
from .._types import FrameDetails, Picture
from .._units import unit_of
from .._values import finish_values
from .exif import ORIENTATION_TAG, UPRIGHT, turn_upright, upright_shape

# Icons are no images of patients, EPS is a program, and Pillow only recognises the rest.
_LEFT_OUT = {"ICO", "ICNS", "CUR", "EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _LEFT_OUT]


def is_for_pillow(name: str) -> bool:
    """Whether a file is named as one of Pillow's formats and begins as such.

    Both must hold, because several of the formats have no signature, and would claim any file.
    """
    kind = Image.registered_extensions().get("." + name.rpartition(".")[2].lower())
    if kind not in _formats():
        return False
    try:
        Image.open(name, formats=[kind]).close()
    except Image.UnidentifiedImageError:
        return False
    return True


class PillowReader(Reader):
    def __init__(self, file: BinaryIO) -> None:
        self._opened: tuple[BinaryIO, Image.Image] | None = None
        image = self._open(file)
        self.n_frames = getattr(image, "n_frames", 1)
        check_limits(image.height, image.width, self.n_frames)
        self._orientation = image.getexif().get(ORIENTATION_TAG, UPRIGHT)
        self._shape = upright_shape(image.height, image.width, self._orientation)

    def _open(self, file: BinaryIO) -> Any:
        """An image on the caller's file. It serves a run of frames, as each builds on the last."""
        opened = self._opened
        if opened is None or opened[0] is not file:
            try:
                self._opened = opened = file, Image.open(file, formats=_formats())
            except Image.DecompressionBombError:
                raise ValueError(
                    "its header claims more pixels than the limit of its format. Save it as PNG "
                    f"or TIFF, which may have {MAX_PIXELS:,}."
                ) from None
        return opened[1]

    def check_complete(self, file: BinaryIO) -> None:
        self.picture(file, self.n_frames - 1)

    def details(self, index: int) -> FrameDetails:
        return FrameDetails(shape=self._shape)

    def picture(self, file: BinaryIO, index: int) -> Picture:
        image = self._open(file)
        image.seek(index)
        if not image.mode.startswith(("I", "F")):
            image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
        pixels = finish_values(turn_upright(np.array(image), self._orientation))
        return Picture(pixels, FrameDetails(shape=self._shape, unit=unit_of([pixels])))
