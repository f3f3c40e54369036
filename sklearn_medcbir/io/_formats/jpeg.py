"""JPEG, as a file and as the frames of DICOM."""

import re
import struct
from io import BytesIO
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np
import simplejpeg

from .._reader import CUT_SHORT, Reader, check_limits
from .._types import FrameDetails, Picture
from .exif import exif_orientation, turn_upright, upright_shape

_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN, _APP0, _APP1, _APP14 = 0xDA, 0xE0, 0xE1, 0xEE
_J2K_START, _JP2_SAYS_YCC = b"\xff\x4f\xff\x51", b"colr\x01\0\0\0\0\0\x12"
# What libjpeg says when data was lost or changed. It then fills in the picture and carries on.
_DAMAGE = re.compile(r"premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd")
_HARMLESS_BYTES = 16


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


def read_jpeg_2000_header(data: bytes) -> JpegHeader:
    """Read the header of JPEG 2000. Where it states its colours, the codec gives RGB."""
    start = data.index(_J2K_START)
    right, bottom, left, top, channels, depth = struct.unpack_from(">4I16xHB", data, start + 8)
    subsampled = channels == 3 and data[start + 46 : start + 48] != b"\1\1"
    states_colors = subsampled or _JP2_SAYS_YCC in data[:start]
    return JpegHeader(bottom - top, right - left, channels, (depth & 0x7F) + 1, None, states_colors)


def decode_jpeg(data: bytes, header: JpegHeader, *, as_stored: bool = False) -> np.ndarray:
    """Decode to grey or RGB. ``as_stored`` says that the channels need no conversion."""
    grey, checked = header.channels == 1, None
    try:  # Of our decoders only this one passes on libjpeg's warnings. It reads only 8 bits.
        if header.precision == 8:
            checked = simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB", strict=True)
    except ValueError as warning:
        if _shows_damage(str(warning), data):
            raise ValueError(f"it is damaged ({warning}). Copy or export it again.") from None
    if header.channels == 4:  # Pillow knows the conventions of CMYK.
        from PIL.JpegImagePlugin import JpegImageFile

        return np.array(JpegImageFile(BytesIO(data)).convert("RGB"))
    if as_stored and not grey:
        return imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB")
    if checked is None:
        return imagecodecs.jpeg8_decode(data)
    return checked[..., 0] if grey else checked


def _shows_damage(warning: str, data: bytes) -> bool:
    """Some encoders leave a few bytes or zeros after the picture, but not picture data."""
    if left_over := _LEFT_OVER.search(warning):
        end = data.rfind(b"\xff\xd9")
        return int(left_over[1]) > _HARMLESS_BYTES and any(data[end - _HARMLESS_BYTES : end])
    return bool(_DAMAGE.search(warning))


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
