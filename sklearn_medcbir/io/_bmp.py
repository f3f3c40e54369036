"""BMP."""

from typing import BinaryIO

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile

from ._source import Source, check_limits
from ._types import FrameDetails, Picture


class BmpSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        # Not Image.open, which has a size limit of its own and warns below ours.
        self._image = BmpImageFile(file)
        check_limits(self._image.height, self._image.width)

    def check_complete(self, file: BinaryIO) -> None:
        self._image.load()

    def details(self, index: int) -> FrameDetails:
        return FrameDetails(shape=(self._image.height, self._image.width))

    def picture(self, file: BinaryIO, index: int) -> Picture:
        mode = "L" if self._image.mode in ("1", "L") else "RGB"
        return Picture(np.array(self._image.convert(mode)), self.details(index))
