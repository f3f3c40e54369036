"""The stored values of a DICOM frame, in every common transfer syntax."""

import struct
from itertools import pairwise
from typing import BinaryIO

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import parse_basic_offsets
from pydicom.pixels import convert_color_space

from ._dicom_header import FLOAT_PIXEL_TAGS, UNDEFINED_LENGTH, Header, PixelElement
from ._jpeg import read_jpeg_header
from ._source import CUT_SHORT, check_limits, file_size, read_exactly

_ITEM = b"\xfe\xff\x00\xe0"
_J2K_START = b"\xff\x4f\xff\x51"
_FRAME_STARTS = (b"\xff\xd8\xff", _J2K_START, b"\0\0\0\x0cjP")
_COMPRESSED = {
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}


class StoredPixels:
    """Finds each frame in the file, and decodes it alone to stored grey values or RGB."""

    def __init__(self, file: BinaryIO, header: Header, element: PixelElement) -> None:
        tags = header.tags
        self._syntax, self._element = header.syntax, element
        self._read = header.inflater.read_exactly if header.inflater else read_exactly
        self.shape = tags.short("Rows") or 0, tags.short("Columns") or 0
        self.n_frames = int((tags.numbers("NumberOfFrames") or [1])[0]) or 1
        check_limits(*self.shape, self.n_frames)
        self.photometric = tags.text("PhotometricInterpretation")
        self.channels = tags.short("SamplesPerPixel") or 1
        self.signed = bool(tags.short("PixelRepresentation"))
        self._allocated = tags.short("BitsAllocated") or 0
        self.bits = min(tags.short("BitsStored") or self._allocated, self._allocated)
        self._planar = bool(tags.short("PlanarConfiguration"))
        if self.channels not in (1, 3) or self._allocated not in (1, 8, 16, 32, 64):
            raise ValueError(
                f"its header claims {self.channels} samples of {self._allocated} bits a pixel. "
                "Export it again as grey or RGB."
            )
        kind = "f" if element.tag in FLOAT_PIXEL_TAGS else "i" if self.signed else "u"
        self._dtype = np.dtype(f"{kind}{max(1, self._allocated // 8)}")
        self._little_endian = tags.little_endian
        self._n_samples = self.shape[0] * self.shape[1] * self.channels
        self._fragments = None
        if element.length == UNDEFINED_LENGTH:
            if self._syntax not in _COMPRESSED:
                raise ValueError(
                    f"its compression, {uid.UID(self._syntax).name}, is not supported. "
                    "Export it uncompressed, or as JPEG, JPEG-LS, JPEG 2000 or RLE."
                )
            self._fragments = _find_frames(file, element.offset, self.n_frames)
            return
        self._subsampled = (
            self.photometric == "YBR_FULL_422" and element.length < self.n_frames * self._n_samples
        )
        if self._subsampled:
            self._n_samples = self._n_samples * 2 // 3
        self._length = -(-self.n_frames * self._n_samples * self._allocated // 8)
        if element.length < self._length:
            raise ValueError(
                f"its header describes {self._length:,} bytes of pixels, but it holds "
                f"{element.length:,}. Export it again."
            )
        if not header.inflater and element.offset + self._length > file_size(file):
            raise ValueError(CUT_SHORT)

    def check_complete(self, file: BinaryIO) -> None:
        if self._fragments is None:
            self._read(file, self._element.offset + self._length - 1, 1)

    def frame(self, file: BinaryIO, index: int) -> np.ndarray:
        if self._fragments is None:
            return self._finish(self._uncompressed(file, index), self.bits, self._ybr)
        data = b"".join(read_exactly(file, *part).data for part in self._fragments[index])
        if self._syntax == uid.RLELossless:
            out = bytearray(self._n_samples * self._dtype.itemsize)
            if len(imagecodecs.dicomrle_decode(data, self._dtype, out=out)) != len(out):
                raise ValueError(CUT_SHORT)
            samples = self._arrange(np.frombuffer(out, self._dtype), planar=True)
            return self._finish(samples, self.bits, self._ybr)
        return self._jpeg(data) if data.startswith(b"\xff\xd8") else self._jpeg_2000(data)

    @property
    def _ybr(self) -> bool:
        return self.photometric.startswith("YBR_FULL")

    def _uncompressed(self, file: BinaryIO, index: int) -> np.ndarray:
        count = self._n_samples
        # Bytes that big-endian files store as words are swapped in pairs.
        swapped = not self._little_endian and self._allocated <= 8 and self._element.vr == "OW"
        grain = 16 if swapped else 8
        start, lead = divmod(index * count * self._allocated, grain)
        size = -(-(lead + count * self._allocated) // grain)
        data = self._read(file, self._element.offset + start * grain // 8, size * grain // 8)
        if swapped:
            data.view(np.uint16).byteswap(inplace=True)
        if self._allocated == 1:
            samples = np.unpackbits(data, bitorder="little")[lead : lead + count]
        else:
            samples = data[lead // 8 :].view(self._dtype)[:count]
        if not self._little_endian:
            samples.byteswap(inplace=True)
        if self._subsampled:  # Two lumas, then the two chromas that they share.
            samples = samples.reshape(-1, 4)[:, [0, 2, 3, 1, 2, 3]]
        return self._arrange(samples, self._planar)

    def _arrange(self, samples: np.ndarray, planar: bool) -> np.ndarray:
        if self.channels == 1:
            return samples.reshape(self.shape)
        if planar:
            return np.dstack(list(samples.reshape(3, *self.shape)))
        return samples.reshape(*self.shape, 3)

    def _jpeg(self, data: bytes) -> np.ndarray:
        header = read_jpeg_header(data)
        self._check_size(header.rows, header.cols, header.channels)
        if self._syntax in uid.JPEGLSTransferSyntaxes:
            samples = imagecodecs.jpegls_decode(data)
            if samples.shape[1:] == self.shape and samples.shape[:2] != self.shape:
                samples = self._arrange(samples, planar=True)
            return self._finish(samples, min(header.precision, self.bits), self._ybr)
        lossless = self._syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1)
        if self.channels == 1:
            samples = imagecodecs.jpeg8_decode(data)
        elif lossless:
            samples = imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB")
        else:  # Where the stream and the DICOM header disagree on colour, the stream is right.
            space = None if header.states_colors else "YCbCr" if self._ybr else "RGB"
            samples = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace="RGB")
        # Lossy coding overshoots, and masking the overshoot would turn white into black.
        bits = self.bits if lossless else max(self.bits, header.precision)
        return self._finish(samples, bits, lossless and self._ybr)

    def _jpeg_2000(self, data: bytes) -> np.ndarray:
        size = struct.unpack_from(">4I16xHB", data, data.index(_J2K_START) + 8)
        right, bottom, left, top, channels, depth = size
        self._check_size(bottom - top, right - left, channels)
        samples = imagecodecs.jpeg2k_decode(data)
        return self._finish(samples, (depth & 0x7F) + 1, self._ybr)

    def _check_size(self, rows: int, cols: int, channels: int) -> None:
        if (rows, cols, channels) != (*self.shape, self.channels):
            raise ValueError(
                f"its header claims frames of {(*self.shape, self.channels)}, but they hold "
                f"{(rows, cols, channels)}. Export it again."
            )

    def _finish(self, samples: np.ndarray, bits: int, ybr: bool) -> np.ndarray:
        """Apply the header's sign, clear the bits that hold no value, and turn YBR to RGB."""
        if samples.dtype.kind != "f":
            samples = samples.view(f"{'i' if self.signed else 'u'}{samples.itemsize}")
            unused = 8 * samples.itemsize - bits
            if unused > 0 and self.signed:
                samples <<= unused
                samples >>= unused
            elif unused > 0:
                samples &= 2**bits - 1
        if ybr and self.channels == 3:
            return convert_color_space(samples, "YBR_FULL", "RGB")
        return samples


def _find_frames(file: BinaryIO, offset: int, n_frames: int) -> list[list[tuple[int, int]]]:
    """The offset and length of each fragment of each compressed frame."""
    file.seek(offset)
    table = set(parse_basic_offsets(file))
    fragments: list[tuple[int, int]] = []
    starts, first, end = [], file.tell(), file_size(file)
    at = first
    while (item := file.read(16)).startswith(_ITEM):
        length = int.from_bytes(item[4:8], "little")
        if at + 8 + length > end:
            raise ValueError(CUT_SHORT)
        if at - first in table if len(table) == n_frames else item.startswith(_FRAME_STARTS, 8):
            starts.append(len(fragments))
        fragments.append((at + 8, length))
        at = file.seek(at + 8 + length)
    if not item.startswith(b"\xfe\xff\xdd\xe0"):
        raise ValueError(CUT_SHORT)
    if len(fragments) == n_frames:
        return [[fragment] for fragment in fragments]
    if len(starts) < n_frames:
        raise ValueError(f"its header claims {n_frames} frames, but it holds {len(starts)}.")
    return [fragments[start:stop] for start, stop in pairwise([*starts, len(fragments)])]
