"""NIfTI 1 and 2, as one file or as a .hdr and an .img, and Analyze."""

import gzip
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from indexed_gzip import IndexedGzipFile
from nibabel.nifti1 import Nifti1Header, Nifti1PairHeader
from nibabel.nifti2 import Nifti2Header, Nifti2PairHeader
from nibabel.spm2analyze import Spm2AnalyzeHeader

from .._reader import NoPicture, read_exactly
from .volume import (
    NO_PICTURE,
    RAS_TO_LPS,
    SLAB_BYTES,
    VolumeReader,
    check_length,
    data_file,
    is_colour,
)

_LEAST_SPACING = 1 << 16  # Entry points into gzip must lie further apart than its window.
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code for metres and for microns.
# The intent codes of nifti1.h, FSL and CIFTI.
_LABELS = (1002, 1003)
_COLOURS = (2003, 2004)
_VECTORS = (0, 1007)
_NO_PICTURES = {1004, 1005, 1006, 1008, 1009, 1010, 2002, *range(2005, 2020), *range(3000, 3100)}


class NiftiReader(VolumeReader):
    _seekable = True

    def __init__(self, file: BinaryIO) -> None:
        header = _read_header(file)
        shape, voxel = self._interpret(header)
        slope, intercept = header.get_slope_inter()
        if slope is not None:
            self._slope, self._intercept = slope, intercept or 0.0
        affine = RAS_TO_LPS @ header.get_best_affine()
        if "xyzt_units" in header:
            affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
        self._lay_out(shape, affine, voxel)

        self._path, self._offset = Path(file.name), header.get_data_offset()
        if getattr(header, "is_single", False):
            self._offset = max(self._offset, header.single_vox_offset)
        else:
            self._path = _pixels_beside(file)
            self.other_files = [self._path]
        with self._path.open("rb") as data:
            self._compressed = _is_gzip(data) and (not self.other_files or ".gz" in data.name[-3:])
        check_length(self._path, 0, self._offset + self._n_bytes, gzip=self._compressed)
        self._random_access: IndexedGzipFile | None = None
        self._lock = threading.Lock()
        if self._compressed:  # Each read starts from one of at most 32 entry points.
            self._slab_bytes = max(SLAB_BYTES, self._n_bytes // 32)

    def _interpret(self, header: Any) -> tuple[tuple[int, ...], np.dtype]:
        """The shape and the type of a voxel. Colour is a type of its own, or a fifth axis."""
        shape, self._stored = header.get_data_shape(), header.get_data_dtype()
        intent = int(header["intent_code"]) if "intent_code" in header else 0
        components = shape[4] if len(shape) == 5 else 1
        if intent in _NO_PICTURES:
            raise NoPicture(NO_PICTURE)
        self._label_map = intent in _LABELS
        says_colour = components in (3, 4) and intent in _COLOURS
        self._planar = says_colour or (intent in _VECTORS and is_colour(components, self._stored))
        if self._planar:
            return shape[:4], np.dtype((self._stored, 3))
        return shape, np.dtype((np.uint8, 3)) if self._stored.names else self._stored

    def _planes(self, file: BinaryIO, first: int, stop: int) -> Iterator[np.ndarray]:
        width, height, _ = self._shape
        size = width * height * self._stored.itemsize
        step = max(1, self._slab_bytes // size)
        whole = self._compressed and stop - first == self._n_planes
        with ExitStack() as opened:
            # Each channel of planar colour is a volume of its own.
            starts = [0, self._n_planes, 2 * self._n_planes] if self._planar else [0]
            streams = [opened.enter_context(self._stream(file, whole)) for _ in starts]
            for at in range(first, stop, step):
                count = min(step, stop - at)
                with nullcontext() if whole else self._lock:
                    channels = [
                        read_exactly(stream, self._offset + (start + at) * size, count * size)
                        for stream, start in zip(streams, starts, strict=True)
                    ]
                channels = [data.view(self._stored).reshape(-1, height, width) for data in channels]
                if self._stored.names:
                    channels = [channels[0][name] for name in "RGB"]
                yield channels[0] if len(channels) == 1 else np.stack(channels, axis=-1)
            while whole and streams[-1].read(SLAB_BYTES):  # gzip compares its checksum at the end.
                pass

    def _stream(self, file: BinaryIO, whole: bool) -> AbstractContextManager[Any]:
        if not self._compressed:
            return self._path.open("rb") if self.other_files else nullcontext(file)
        if whole:
            return gzip.open(self._path)
        if self._random_access is None:
            spacing = max(self._slab_bytes, _LEAST_SPACING)
            self._random_access = IndexedGzipFile(
                str(self._path), spacing=spacing, buffer_size=4096
            )
        return nullcontext(self._random_access)


def _is_gzip(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(2)
    file.seek(0)
    return start == b"\x1f\x8b"


def _read_header(file: BinaryIO) -> Any:
    """The header, mended as ``nibabel.load`` mends it. That function goes by a file's name."""
    stream: Any = gzip.GzipFile(fileobj=file) if _is_gzip(file) else file
    start = bytes(read_exactly(stream, 0, 348))
    kinds = {b"n+2": Nifti2Header, b"ni2": Nifti2PairHeader, b"n+1": Nifti1Header}
    kinds[b"ni1"] = Nifti1PairHeader
    kind: Any = kinds.get(start[4:7]) or kinds.get(start[344:347]) or Spm2AnalyzeHeader
    if kind is Spm2AnalyzeHeader and ".hdr" not in Path(file.name).name.lower():
        raise NoPicture("it is no image file.")  # Analyze has no signature but its length.
    header = kind(bytes(read_exactly(stream, 0, kind.sizeof_hdr)), check=False)
    header.check_fix(error_level=100)
    return header


def _pixels_beside(header: BinaryIO) -> Path:
    path = Path(header.name.removesuffix(".gz"))
    names = [path.stem + ending for ending in (".img", ".img.gz", ".IMG")]
    return data_file(header, next((n for n in names if path.with_name(n).exists()), names[0]))
