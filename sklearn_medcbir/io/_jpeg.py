"""JPEG, as a file and as the frames of DICOM."""

import struct
from io import BytesIO
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from ._exif import exif_orientation, turn_upright, upright_shape
from ._source import CUT_SHORT, Source, check_limits
from ._types import FrameDetails, Picture

_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _APP0, _APP1, _APP14 = 0xDA, 0xE0, 0xE1, 0xEE


class JpegHeader(NamedTuple):
    rows: int
    cols: int
    channels: int
    precision: int
    exif: bytes | None
    states_colors: bool


def read_jpeg_header(data: bytes) -> JpegHeader:
    """Read the header of JPEG or JPEG-LS, and refuse a stream that is cut short.

    Pillow refuses more than 8 bits, and libjpeg fills a cut picture with grey in silence.
    """
    segments: dict[int, bytes] = {}
    at, marker = 2, 0
    while marker != _START_OF_SCAN:
        at = data.find(b"\xff", at)
        if not 0 <= at <= len(data) - 4:
            raise ValueError(CUT_SHORT)
        marker, length = struct.unpack_from(">BH", data, at + 1)
        if marker in (0, 0xFF):  # Fill bytes.
            at += 1
            continue
        if marker != _APP1 or data.startswith(b"Exif", at + 4):
            segments.setdefault(marker, data[at + 4 : at + 2 + length])
        at += 2 + length
    if data.rfind(b"\xff\xd9", at) < 0:
        raise ValueError(CUT_SHORT)
    frame = next((segments[marker] for marker in segments if marker in _START_OF_FRAME), None)
    if frame is None:
        raise ValueError("its JPEG data does not state a size. Copy or export it again.")
    precision, rows, cols, channels = struct.unpack_from(">BHHB", frame)
    check_limits(rows, cols)
    states_colors = (
        segments.get(_APP0, b"").startswith(b"JFIF")
        or len(segments.get(_APP14, b"")) >= 12  # Adobe's marker, whose last byte says it.
        or frame[6::3] == b"RGB"
    )
    return JpegHeader(rows, cols, channels, precision, segments.get(_APP1), states_colors)


class JpegSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        self._data = file.read()
        self._header = read_jpeg_header(self._data)
        self._orientation = exif_orientation(self._header.exif)

    def details(self, index: int) -> FrameDetails:
        rows, cols = self._header.rows, self._header.cols
        return FrameDetails(shape=upright_shape(rows, cols, self._orientation))

    def picture(self, file: BinaryIO, index: int) -> Picture:
        if self._header.channels == 4:  # Pillow knows the conventions of CMYK.
            from PIL.JpegImagePlugin import JpegImageFile

            pixels = np.array(JpegImageFile(BytesIO(self._data)).convert("RGB"))
        else:
            pixels = imagecodecs.jpeg8_decode(self._data)
        return Picture(turn_upright(pixels, self._orientation), self.details(index))
