"""PNG and BMP."""

from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PngImagePlugin import PngImageFile

from ._exif import exif_orientation, turn_upright, upright_shape
from ._source import CUT_SHORT, Source, check_limits
from ._types import FrameDetails, Picture

_PNG_BIT_DEPTH = 24


class BitmapSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        self._data = data = file.read()
        self._png = not data.startswith(b"BM")
        # Not Image.open, which has a size limit of its own and warns below ours.
        self._image = (PngImageFile if self._png else BmpImageFile)(BytesIO(data))
        check_limits(self._image.height, self._image.width)
        if self._png and data.rfind(b"IEND") < 0:
            raise ValueError(CUT_SHORT)
        self._orientation = exif_orientation(self._image.info.get("exif"))

    def details(self, index: int) -> FrameDetails:
        rows, cols = self._image.height, self._image.width
        return FrameDetails(shape=upright_shape(rows, cols, self._orientation))

    def picture(self, file: BinaryIO, index: int) -> Picture:
        image = self._image
        if self._png and self._data[_PNG_BIT_DEPTH] == 16 and image.mode != "I;16":
            pixels = imagecodecs.png_decode(self._data)  # Pillow would cut these to 8 bits.
        elif image.mode in ("1", "P"):
            pixels = np.array(image.convert("L" if image.mode == "1" else "RGBA"))
        else:
            pixels = np.array(image)
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        return Picture(turn_upright(pixels, self._orientation), self.details(index))
