"""PNG."""

import struct
from typing import BinaryIO

import imagecodecs

from .._reader import CUT_SHORT, Reader, check_limits
from .._types import FrameDetails, Picture
from .exif import exif_orientation, turn_upright, upright_shape

_SIGNATURE_SIZE = 8


class PngReader(Reader):
    """Pillow cuts 16-bit colour to 8 bits, and imagecodecs reads no header by itself."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(_SIGNATURE_SIZE)
        kind, notes = b"", {}
        while kind != b"IEND":
            if len(start := file.read(8)) < 8:
                raise ValueError(CUT_SHORT)
            length, kind = struct.unpack(">I4s", start)
            end = file.tell() + length + 4
            if kind in (b"IHDR", b"eXIf"):
                notes[kind] = file.read(min(length, 1 << 16))
            file.seek(end)
        cols, rows = struct.unpack_from(">II", notes[b"IHDR"])
        check_limits(rows, cols)
        self._orientation = exif_orientation(notes.get(b"eXIf"))
        self._details = FrameDetails(shape=upright_shape(rows, cols, self._orientation))

    def details(self, index: int) -> FrameDetails:
        return self._details

    def picture(self, file: BinaryIO, index: int) -> Picture:
        file.seek(0)
        pixels = imagecodecs.png_decode(file.read())
        if pixels.ndim == 3:
            pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
        return Picture(turn_upright(pixels, self._orientation), self._details)
