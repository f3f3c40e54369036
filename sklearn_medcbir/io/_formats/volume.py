"""Cutting a grid of voxels into upright slices, for NIfTI, NRRD and MetaImage."""

import math
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from gzip import GzipFile
from pathlib import Path
from typing import BinaryIO

import numpy as np
from nibabel.orientations import io_orientation

from ...utils.recent import RecentlyUsed
from .._reader import COMPLEX, CUT_SHORT, NoPicture, Reader, check_limits, slice_normal
from .._types import FrameDetails, Picture
from .._units import UnitTally
from .._values import finish_values, rescale

# A slab is a run of slices that are read in one go. Where a slab costs a pass through the whole
# file, it is large.
SLAB_BYTES = 1 << 20
PASS_SLAB_BYTES = 160 << 20
_slices: RecentlyUsed[np.ndarray] = RecentlyUsed(192 << 20)

_THICK = 1.6  # Voxels this much longer along one axis were acquired as slices across it.
_LEFT, _BACK, _HEAD = range(3)
# For slices across each axis of the body: the axes of the cut, the rows and the columns, and
# whether each runs with that axis or against it.
_VIEWS = {
    _HEAD: ((_HEAD, 1), (_BACK, 1), (_LEFT, 1)),
    _BACK: ((_BACK, 1), (_HEAD, -1), (_LEFT, 1)),
    _LEFT: ((_LEFT, 1), (_HEAD, -1), (_BACK, 1)),
}
NO_PICTURE = "it is a table, a warp or a field of vectors, not a picture."
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


class VolumeReader(Reader):
    """A subclass calls ``_lay_out`` and gives the stored planes. One volume follows another."""

    _slope, _intercept = 1.0, 0.0
    _label_map = False
    _compressed = False  # The checksum then needs one pass through the whole file.
    _seekable = False  # Whether some planes can be read without the rest.
    _slab_bytes = SLAB_BYTES

    @abstractmethod
    def _planes(self, file: BinaryIO, first: int, stop: int) -> Iterable[np.ndarray]:
        """Stored planes, counted through all volumes, in chunks of shape (n, y, x[, 3])."""

    def _lay_out(self, shape: Sequence[int], affine: np.ndarray, voxel: np.dtype) -> None:
        """Choose the cut. ``shape`` has the fastest axis first, and ``affine`` is DICOM's way."""
        if voxel.base.kind == "c":
            raise ValueError(COMPLEX)
        self._shape = tuple(int(length) for length in (*shape, 1, 1)[:3])
        self._voxel = voxel
        if not np.isfinite(affine).all() or np.isnan(directions := io_orientation(affine)).any():
            affine, directions = RAS_TO_LPS, io_orientation(RAS_TO_LPS)
        sizes = np.linalg.norm(affine[:3, :3], axis=0)
        stored_axis = np.argsort(directions[:, 0])
        view = _VIEWS[int(directions[self._cut_axis(sizes, stored_axis[_HEAD]), 0])]
        self._axes = [int(stored_axis[axis]) for axis, _ in view]
        self._steps = [int(directions[stored_axis[axis], 1]) * sign for axis, sign in view]
        self._depth, *self._frame_shape = (self._shape[axis] for axis in self._axes)
        n_volumes = math.prod(map(int, shape[3:]))
        self.n_frames, self._n_planes = self._depth * n_volumes, self._shape[2] * n_volumes
        check_limits(self._frame_shape[0], self._frame_shape[1], self.n_frames)
        self._frame_bytes = math.prod(self._frame_shape) * voxel.itemsize
        self._n_bytes = self.n_frames * self._frame_bytes

        cut, down, across = (affine[:3, axis] for axis in self._axes)
        normal = np.array(slice_normal(across.tolist(), down.tolist()))
        normal /= np.linalg.norm(normal)
        self._origin, self._pitch = float(affine[:3, 3] @ normal), float(cut @ normal)
        self._spacing = float(sizes[self._axes[1]]), float(sizes[self._axes[2]])
        self._directions = np.eye(3)[[axis for axis, _ in view[1:]]] * [[view[1][1]], [1]]
        self._identity = object()
        self._unit, self._passed = "relative", False

    def _cut_axis(self, sizes: np.ndarray, axial: int) -> int:
        """The stored axis to cut across: that of the acquired slices if it shows, else axial."""
        if self._shape.count(1) == 1:
            return self._shape.index(1)
        _, middle, longest = np.argsort(sizes)
        return longest if sizes[longest] >= _THICK * sizes[middle] else axial

    def details(self, index: int) -> FrameDetails:
        volume, place = divmod(index, self._depth)
        stored_place = place if self._steps[0] > 0 else self._depth - 1 - place
        return FrameDetails(
            shape=(self._frame_shape[0], self._frame_shape[1]),
            position=self._origin + self._pitch * stored_place,
            spacing=self._spacing,
            stack=f"volume {volume}" if volume else None,
            label_map=self._label_map,
        )

    def directions(self, index: int) -> np.ndarray:
        return self._directions

    def picture(self, file: BinaryIO, index: int) -> Picture:
        return self._picture(file, index, needs_pass=self._compressed or self._may_be_ct)

    def picture_without_unit(self, file: BinaryIO, index: int) -> Picture:
        return self._picture(file, index, needs_pass=self._compressed)

    @property
    def _may_be_ct(self) -> bool:
        signed = self._voxel.base.kind != "u" or min(self._slope, self._intercept) < 0
        return signed and not self._voxel.shape

    def _picture(self, file: BinaryIO, index: int, *, needs_pass: bool) -> Picture:
        first_pass = needs_pass and not self._passed
        if first_pass or (stored := _slices.get((self._identity, index))) is None:
            stored = self._read_ahead(file, index, first_pass)
        return Picture(self._values(stored), replace(self.details(index), unit=self._unit))

    def _values(self, stored: np.ndarray) -> np.ndarray:
        values = stored.astype(stored.dtype.newbyteorder("="), order="C")
        if not self._voxel.shape:
            values = rescale(values, self._slope, self._intercept)
        return finish_values(values)

    def _read_ahead(self, file: BinaryIO, index: int, first_pass: bool) -> np.ndarray:
        """Read a slice, and keep those around it. The first pass also finds the unit."""
        tally = UnitTally() if first_pass and self._may_be_ct else None
        start, stop, planes = self._slab_around(index, first_pass)
        slab = np.empty((stop - start, *self._frame_shape, *self._voxel.shape), self._voxel.base)
        at = planes.start
        for chunk in self._planes(file, planes.start, planes.stop):
            if tally:
                for plane in chunk:
                    tally.add(self._values(plane))
            for volume, depth, part in self._by_volume(chunk, at):
                self._paste(part, volume, depth, slab, start)
            at += len(chunk)
        if tally:
            self._unit = tally.unit
        self._passed |= first_pass
        if self.n_frames > 1:
            for number, stored in enumerate(slab, start):
                _slices.put((self._identity, number), stored, max(stored.nbytes, 4096))
        return slab[index - start]

    def _slab_around(self, index: int, first_pass: bool) -> tuple[int, int, range]:
        """The first frame of a slab, the frame after its last, and the planes that hold it."""
        thickness = max(1, PASS_SLAB_BYTES // max(self._frame_bytes, 4096))
        if first_pass or not self._seekable:
            start = index if first_pass else index - index % thickness
            return start, min(start + thickness, self.n_frames), range(self._n_planes)
        volume, place = divmod(index, self._depth)
        if self._axes[0] == 2:
            thickness = max(1, self._slab_bytes // self._frame_bytes)
        start = place - place % thickness
        stop = min(start + thickness, self._depth)
        planes = range(volume * self._shape[2], (volume + 1) * self._shape[2])
        if self._axes[0] == 2:
            planes = planes[:: self._steps[0]][start:stop][:: self._steps[0]]
        return volume * self._depth + start, volume * self._depth + stop, planes

    def _by_volume(self, chunk: np.ndarray, at: int) -> Iterator[tuple[int, int, np.ndarray]]:
        """Split planes where a volume ends. Each part has its volume and its depth in that."""
        while len(chunk):
            volume, depth = divmod(at, self._shape[2])
            part, chunk = np.split(chunk, [self._shape[2] - depth])
            yield volume, depth, part
            at += len(part)

    def _paste(
        self, planes: np.ndarray, volume: int, depth: int, slab: np.ndarray, start: int
    ) -> None:
        """Copy what some planes of one volume hold of the frames from ``start`` into ``slab``."""
        order = [2 - axis for axis in self._axes] + [3] * (planes.ndim - 3)
        upright = planes.transpose(order)[tuple(slice(None, None, step) for step in self._steps)]
        corner, along = [0, 0, 0], self._axes.index(2)
        corner[along] = depth if self._steps[along] > 0 else self._shape[2] - depth - len(planes)
        frame, row, col = corner[0] + volume * self._depth - start, corner[1], corner[2]
        upright = upright[max(0, -frame) : max(0, len(slab) - frame)]
        count, rows, cols = upright.shape[:3]
        slab[max(0, frame) :][:count, row : row + rows, col : col + cols] = upright


def is_colour(n_components: int, dtype: np.dtype) -> bool:
    """Whether a voxel that is a vector is a colour. If not, each component is a volume."""
    if n_components in (2, 3) and dtype.kind == "f":
        raise NoPicture(NO_PICTURE)
    return n_components in (3, 4) and dtype == np.uint8


def affine_of(directions: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """An affine from the step along each of up to three axes, one a row, and the first voxel."""
    affine, directions, origin = np.eye(4), directions[:3, :3], origin[:3]
    affine[: directions.shape[1], : len(directions)] = directions.T
    affine[: len(origin), 3] = origin
    if len(directions) == 2:
        affine[:3, 2] = np.cross(affine[:3, 0], affine[:3, 1])
    return affine


def data_file(header: BinaryIO, name: str) -> Path:
    """The file that a header names for its pixels. It may not reach for files elsewhere."""
    if Path(name).is_absolute() or os.pardir in Path(name).parts:
        raise ValueError(
            f"its pixels are in {name!r}, outside its folder. Put that file beside it, and give "
            "only the file's name in the header."
        )
    path = Path(header.name).parent / name
    if not path.is_file():
        raise ValueError(f"its pixels are in {name!r}, which is missing. Copy that file too.")
    return path


def check_length(path: Path, start: int, length: int, *, gzip: bool = False) -> None:
    """Refuse a file that does not hold ``length`` bytes from ``start``, without reading them."""
    size = path.stat().st_size
    if not gzip:
        if start + length > size:
            raise ValueError(CUT_SHORT)
        return
    with path.open("rb") as file:
        file.seek(max(0, size - 4))
        # gzip ends with the length of its content, which saves inflating a sound file.
        if int.from_bytes(file.read(), "little") != length % 2**32:
            file.seek(start)
            if GzipFile(fileobj=file).seek(length) < length:
                raise ValueError(CUT_SHORT)
