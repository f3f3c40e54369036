"""PNG."""

import logging
import struct
from typing import BinaryIO

import imagecodecs

from ._exif import exif_orientation, turn_upright, upright_shape
from ._source import CUT_SHORT, Source, check_limits
from ._types import FrameDetails, Picture

_SIGNATURE_SIZE = 8

# libpng says this of every interlaced file, and then reads it correctly.
logging.getLogger("imagecodecs").addFilter(lambda log: "Interlace handling" not in log.getMessage())


class PngSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        data = memoryview(file.read())
        # Only what makes up the pixels is kept: libpng complains of common colour profiles.
        self._chunks = [data[:_SIGNATURE_SIZE]]
        at, kind, exif = _SIGNATURE_SIZE, b"", None
        while kind != b"IEND":
            if at + 12 > len(data):
                raise ValueError(CUT_SHORT)
            length, kind = struct.unpack_from(">I4s", data, at)
            chunk = data[at : at + length + 12]
            if kind in (b"IHDR", b"PLTE", b"IDAT", b"IEND"):
                self._chunks.append(chunk)
            elif kind == b"eXIf":
                exif = bytes(chunk[8:-4])
            at += length + 12
        cols, rows = struct.unpack_from(">II", self._chunks[1], 8)
        check_limits(rows, cols)
        self._orientation = exif_orientation(exif)
        self._details = FrameDetails(shape=upright_shape(rows, cols, self._orientation))

    def details(self, index: int) -> FrameDetails:
        return self._details

    def picture(self, file: BinaryIO, index: int) -> Picture:
        pixels = imagecodecs.png_decode(b"".join(self._chunks))
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        return Picture(turn_upright(pixels, self._orientation), self._details)
