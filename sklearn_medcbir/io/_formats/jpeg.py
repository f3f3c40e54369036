"""JPEG, as a file and as the frames of DICOM."""

import struct
from functools import partial
from io import BytesIO
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from .._reader import CUT_SHORT, Reader, check_limits
from .._types import FrameDetails, Picture
from .exif import exif_orientation, turn_upright, upright_shape
from .jpeg_damage import START_OF_SCAN, decode_or_refuse

_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _FIRST_ARITHMETIC = (0xC0, 0xC1, 0xC3), 0xC9
_RESTART_INTERVAL, _APP0, _APP1, _APP14 = 0xDD, 0xE0, 0xE1, 0xEE
_J2K_START, _JP2_SAYS_YCC = b"\xff\x4f\xff\x51", b"colr\x01\0\0\0\0\0\x12"


class JpegHeader(NamedTuple):
    rows: int
    cols: int
    channels: int
    precision: int
    exif: bytes | None
    states_colors: bool
    in_one_run: bool = False  # Whether one scan with no restart markers codes the whole picture.
    arithmetic: bool = False


def read_jpeg_header(data: bytes) -> JpegHeader:
    """Read the header of JPEG or JPEG-LS, and refuse a stream that is cut short.

    Pillow refuses more than 8 bits, and libjpeg fills a cut picture with grey in silence.
    """
    segments: dict[int, bytes] = {}
    at, marker = 2, 0
    while marker != START_OF_SCAN:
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
    coding = next((marker for marker in segments if marker in _START_OF_FRAME), None)
    if coding is None:
        raise ValueError("its JPEG data does not state a size. Copy or export it again.")
    frame = segments[coding]
    precision, rows, cols, channels = struct.unpack_from(">BHHB", frame)
    check_limits(rows, cols)
    states_colors = (
        segments.get(_APP0, b"").startswith(b"JFIF")
        or len(segments.get(_APP14, b"")) >= 12  # Adobe's marker, whose last byte says it.
        or frame[6::3] == b"RGB"
    )
    in_one_run = (
        coding in _SEQUENTIAL
        and segments[START_OF_SCAN][0] == channels < 4
        and not any(segments.get(_RESTART_INTERVAL, b""))
    )
    exif, arithmetic = segments.get(_APP1), coding >= _FIRST_ARITHMETIC
    return JpegHeader(rows, cols, channels, precision, exif, states_colors, in_one_run, arithmetic)


def read_jpeg_2000_header(data: bytes) -> JpegHeader:
    """Read the header of JPEG 2000. Where it states its colours, the codec gives RGB."""
    start = data.index(_J2K_START)
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, start + 8)
    subsampled = channels == 3 and data[start + 46 : start + 48] != b"\1\1"
    states_colors = subsampled or _JP2_SAYS_YCC in data[:start]
    return JpegHeader(bottom - top, right - left, channels, (depth & 0x7F) + 1, None, states_colors)


def decode_jpeg(data: bytes, header: JpegHeader, *, as_stored: bool = False) -> np.ndarray:
    """Decode to grey or RGB. ``as_stored`` says that the channels need no conversion."""
    space = "RGB" if as_stored and header.channels == 3 else None
    decode = partial(imagecodecs.jpeg8_decode, colorspace=space, outcolorspace=space)
    if header.arithmetic:  # This coding may leave out its last bytes, so a loss does not show.
        pixels = decode(data)
    else:
        pixels = decode_or_refuse(data, decode, header.precision, in_one_run=header.in_one_run)
    if header.channels == 4:  # Pillow knows the conventions of CMYK.
        from PIL.JpegImagePlugin import JpegImageFile

        return np.array(JpegImageFile(BytesIO(data)).convert("RGB"))
    return pixels


class JpegReader(Reader):
    def __init__(self, file: BinaryIO) -> None:
        self._header = header = read_jpeg_header(file.read())
        self._orientation = exif_orientation(header.exif)
        self._shape = upright_shape(header.rows, header.cols, self._orientation)

    def details(self, index: int) -> FrameDetails:
        return FrameDetails(shape=self._shape)

    def picture(self, file: BinaryIO, index: int) -> Picture:
        file.seek(0)
        pixels = decode_jpeg(file.read(), self._header)
        return Picture(turn_upright(pixels, self._orientation), self.details(index))
