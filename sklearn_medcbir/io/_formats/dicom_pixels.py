"""The stored values of a DICOM frame. imagecodecs decompresses them, and pydicom lays them out."""

import threading
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import generate_fragments, get_frame, parse_basic_offsets, parse_fragments
from pydicom.pixels import get_decoder

from .._reader import CUT_SHORT, check_limits, file_size, read_exactly
from .dicom_header import UNDEFINED_LENGTH, DicomHeader, PixelElement
from .jpeg import decode_jpeg, read_jpeg_2000_header, read_jpeg_header

_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
_COMPRESSED = {
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}


class StoredPixels:
    """Decodes one frame at a time to stored grey values or RGB."""

    def __init__(self, file: BinaryIO, header: DicomHeader, element: PixelElement) -> None:
        tags = header.tags
        self._header, self._element, self._lock = header, element, threading.Lock()
        self.shape = tags.integer("Rows") or 0, tags.integer("Columns") or 0
        self.n_frames = int((tags.numbers("NumberOfFrames") or [1])[0]) or 1
        check_limits(*self.shape, 1 if tags.raw("TotalPixelMatrixRows") else self.n_frames)
        self.photometric = tags.text("PhotometricInterpretation")
        self.channels = tags.integer("SamplesPerPixel") or 1
        self.signed = bool(tags.integer("PixelRepresentation"))
        self.is_float = element.keyword != "PixelData"
        allocated = tags.integer("BitsAllocated") or 0
        self.bits = min(tags.integer("BitsStored") or allocated, allocated)
        if self.channels not in (1, 3) or allocated not in (1, 8, 16, 32, 64):
            raise ValueError(
                f"its header claims {self.channels} samples of {allocated} bits a pixel. "
                "Export it again as grey or RGB."
            )
        self._ybr = self.channels == 3 and self.photometric.startswith("YBR_FULL")
        self._options: dict[str, Any] = {
            "rows": self.shape[0],
            "columns": self.shape[1],
            "number_of_frames": 1,
            "samples_per_pixel": self.channels,
            "planar_configuration": int(bool(tags.integer("PlanarConfiguration"))),
            "photometric_interpretation": "YBR_FULL" if self._ybr else "RGB",
            "bits_allocated": allocated,
            "bits_stored": self.bits,
            "pixel_representation": int(self.signed),
            "pixel_keyword": element.keyword,
        }
        if element.length == UNDEFINED_LENGTH:
            self._find_fragments(file)
        else:
            self._check_length(file)

    def _check_length(self, file: BinaryIO) -> None:
        samples = self.shape[0] * self.shape[1] * self.channels
        if self.photometric == "YBR_FULL_422" and self._element.length < self.n_frames * samples:
            self._options["photometric_interpretation"] = self.photometric
            samples = samples * 2 // 3
        self._frame_bits = samples * self._options["bits_allocated"]
        self._length = -(-self.n_frames * self._frame_bits // 8)
        if self._element.length < self._length:
            raise ValueError(
                f"its header describes {self._length:,} bytes of pixels, but it holds "
                f"{self._element.length:,}. Export it again."
            )
        if not self._header.inflated and self._element.offset + self._length > file_size(file):
            raise ValueError(CUT_SHORT)

    def _find_fragments(self, file: BinaryIO) -> None:
        if self._header.syntax not in _COMPRESSED:
            raise ValueError(
                f"its compression, {uid.UID(self._header.syntax).name}, is not supported. "
                "Export it uncompressed, or as JPEG, JPEG-LS, JPEG 2000 or RLE."
            )
        file.seek(self._element.offset)
        parse_basic_offsets(file)
        count, self._fragments = parse_fragments(file)
        if count:
            last = self._fragments[-1]
            file.seek(last + 8 + int(read_exactly(file, last + 4, 4).view("<u4")[0]))
        if file.read(4) != _END_OF_FRAGMENTS:
            raise ValueError(CUT_SHORT)
        if count < self.n_frames:
            raise ValueError(f"its header claims {self.n_frames} frames, but it holds {count}.")

    def check_complete(self) -> None:
        if self._header.inflated:
            with self._lock:
                read_exactly(self._header.inflated, self._element.offset + self._length - 1, 1)

    def frame(self, file: BinaryIO, index: int) -> np.ndarray:
        if self._element.length == UNDEFINED_LENGTH:
            return self._decompress(self._compressed(file, index))
        if self._header.inflated is None:
            return self._uncompressed(file, index)
        with self._lock:
            return self._uncompressed(self._header.inflated, index)

    def _uncompressed(self, file: BinaryIO, index: int) -> np.ndarray:
        # pydicom would copy what it reads itself, and cuts frames short that split a byte.
        little, bits = self._header.tags.little_endian, self._frame_bits
        grain = 8 if little else 16  # Big-endian files may store even bytes as swapped words.
        first, lead = divmod(index * bits, grain)
        size = -(-(lead + bits) // grain) * grain // 8
        data = read_exactly(file, self._element.offset + first * grain // 8, size)
        if not little and self._options["bits_allocated"] <= 8 and self._element.vr == "OW":
            data.view(np.uint16).byteswap(inplace=True)
        if self._options["bits_allocated"] == 1:
            return np.unpackbits(data, bitorder="little")[lead : lead + bits].reshape(self.shape)
        syntax = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        return self._lay_out(data[lead // 8 :], syntax)

    def _lay_out(self, data: np.ndarray, syntax: uid.UID, **options: Any) -> np.ndarray:
        """Have pydicom apply the type, the unused bits, the planes and the colour space."""
        options = self._options | options
        pixels, _ = get_decoder(syntax).as_array(data.data, validate=False, **options)
        return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))

    def _compressed(self, file: BinaryIO, index: int) -> bytes:
        if len(self._fragments) == self.n_frames:  # Spares a slide the search at every tile.
            file.seek(self._fragments[index])
            return next(generate_fragments(file))
        file.seek(self._element.offset)
        return get_frame(file, index, number_of_frames=self.n_frames)

    def _decompress(self, data: bytes) -> np.ndarray:
        bits, ybr, planar = self.bits, self._ybr, False
        if self._header.syntax == uid.RLELossless:
            dtype = np.dtype(f"u{max(1, self._options['bits_allocated'] // 8)}")
            out = bytearray(self.shape[0] * self.shape[1] * self.channels * dtype.itemsize)
            if len(imagecodecs.dicomrle_decode(data, dtype, out=out)) != len(out):
                raise ValueError(CUT_SHORT)
            samples, planar = np.frombuffer(out, dtype), True
        elif not data.startswith(b"\xff\xd8"):
            stream = read_jpeg_2000_header(data)
            self._check_size(stream)
            samples, bits = imagecodecs.jpeg2k_decode(data), stream.precision
            ybr &= not stream.states_colors
        else:
            stream = read_jpeg_header(data)
            self._check_size(stream)
            if self._header.syntax in uid.JPEGLSTransferSyntaxes:
                samples, bits = imagecodecs.jpegls_decode(data), min(stream.precision, bits)
                planar = samples.shape[1:] == self.shape != samples.shape[:2]
            elif self._header.syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):
                samples = decode_jpeg(data, stream, as_stored=True)
            else:  # Where the stream and the DICOM header disagree on colour, the stream is right.
                samples = decode_jpeg(data, stream, as_stored=not (stream.states_colors or ybr))
                # Lossy coding overshoots, and masking the overshoot would turn white into black.
                bits, ybr = max(bits, stream.precision), False
        return self._lay_out(
            samples.reshape(-1).view(np.uint8),
            uid.ExplicitVRLittleEndian,
            planar_configuration=int(planar),
            photometric_interpretation="YBR_FULL" if ybr else "RGB",
            bits_allocated=8 * samples.itemsize,
            bits_stored=bits,
        )

    def _check_size(self, stream: Any) -> None:
        if stream[:3] != (*self.shape, self.channels):
            raise ValueError(
                f"its header claims frames of {(*self.shape, self.channels)}, but they hold "
                f"{stream[:3]}. Export it again."
            )
