"""NIfTI, cut into axial slices."""

import math
from typing import BinaryIO

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.orientations import io_orientation

from ._cache import RecentlyUsed
from ._inflate import Inflater
from ._source import CUT_SHORT, Source, check_limits, file_size, read_exactly
from ._types import FrameDetails, Picture
from ._values import picture_without_unit, rescale

# A slab is a run of axial slices, read in one go. Where the slices lie across the stored
# planes, each slab costs a pass through the whole volume, so those are large.
_SLAB_BYTES = 1 << 20
_CROSSWISE_SLAB_BYTES = 96 << 20
_slabs: RecentlyUsed[np.ndarray] = RecentlyUsed(2 * _CROSSWISE_SLAB_BYTES)

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # By the code for metres and for microns.


class NiftiSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        self._inflater = Inflater(0, gzip=True) if file.read(2) == b"\x1f\x8b" else None
        self._read = self._inflater.read_exactly if self._inflater else read_exactly
        self._identity = object()
        kind = Nifti2Header if bytes(self._read(file, 4, 3)) == b"n+2" else Nifti1Header
        header = kind(bytes(self._read(file, 0, kind.sizeof_hdr)), check=False)
        shape = (*map(int, header.get_data_shape()), 1, 1)
        self._shape = shape[:3]
        self._dtype = header.get_data_dtype()
        if self._dtype.kind == "c":
            raise ValueError("it holds complex numbers. Save their magnitude.")
        self._offset = max(header.get_data_offset(), kind.single_vox_offset)
        slope, intercept = header.get_slope_inter()
        self._rescale = (1.0, 0.0) if slope is None else (slope, intercept)
        self._orient(header)
        cut, rows, cols = (self._shape[axis] for axis in self._axes)
        self.n_frames = cut * math.prod(shape[3:])
        check_limits(rows, cols, self.n_frames)
        self._frame_bytes = rows * cols * self._dtype.itemsize
        self._check_length(file, self._offset + self.n_frames * self._frame_bytes)

    def _orient(self, header: Nifti1Header) -> None:
        """Find the stored axes that run to the head, the back and the patient's left."""
        if header["pixdim"][0] == 0:  # Many writers leave the handedness unset.
            header["pixdim"][0] = 1
        affine = header.get_best_affine()
        directions = io_orientation(affine)
        if np.isnan(directions).any():
            affine, directions = np.eye(4), io_orientation(np.eye(4))
        axes = [int(axis) for axis in np.argsort(directions[:, 0])[::-1]]
        steps = [
            int(directions[axis, 1]) * sign for axis, sign in zip(axes, (1, -1, -1), strict=True)
        ]
        # A single coronal or sagittal slice is one picture, not a stack of lines.
        if self._shape.count(1) == 1 and (flat := axes.index(self._shape.index(1))):
            steps[0] = -steps[0]
            axes.insert(0, axes.pop(flat))
            steps.insert(0, steps.pop(flat))
        self._axes, self._steps = axes, steps
        affine = affine[:3] * _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
        pitch, row, col = (float(np.linalg.norm(affine[:, axis])) for axis in axes)
        self._spacing = row, col
        self._pitch = pitch * steps[0]
        self._origin = float(affine[:, 3] @ affine[:, axes[0]]) / self._pitch

    def _check_length(self, file: BinaryIO, length: int) -> None:
        if self._inflater is None:
            if length > file_size(file):
                raise ValueError(CUT_SHORT)
        # gzip ends with the length of its content, which saves inflating a sound file.
        elif read_exactly(file, file_size(file) - 4, 4).view("<u4")[0] != length % 2**32:
            self._read(file, length - 1, 1)

    def _locate(self, index: int) -> tuple[int, int]:
        """The volume that a frame is in, and its place along the stored axis."""
        count = self._shape[self._axes[0]]
        volume, place = divmod(index, count)
        return volume, place if self._steps[0] > 0 else count - 1 - place

    def details(self, index: int) -> FrameDetails:
        return FrameDetails(
            shape=(self._shape[self._axes[1]], self._shape[self._axes[2]]),
            position=self._origin + self._pitch * self._locate(index)[1],
            spacing=self._spacing,
            stack=f"volume {volume}" if (volume := self._locate(index)[0]) else None,
        )

    def picture(self, file: BinaryIO, index: int) -> Picture:
        volume, place = self._locate(index)
        budget = _SLAB_BYTES if self._axes[0] == 2 else _CROSSWISE_SLAB_BYTES
        if self._inflater:  # Going backwards, a thinner slab is mostly the way to it from a mark.
            spacing = self.n_frames * self._frame_bytes // 32
            budget = min(max(budget, spacing), _CROSSWISE_SLAB_BYTES)
        thickness = max(1, budget // self._frame_bytes)
        start = place - place % thickness
        key = self._identity, volume, start
        if (slab := _slabs.get(key)) is None:
            slab = self._read_slab(file, volume, start, thickness)
            if self.n_frames > 1:
                _slabs.put(key, slab, max(slab.nbytes, _SLAB_BYTES))
        stored = slab[place - start, :: self._steps[1], :: self._steps[2]]
        if self._dtype.names:
            pixels = np.dstack([stored[channel] for channel in "RGB"])
        else:
            pixels = rescale(stored.astype(stored.dtype.newbyteorder("="), "C"), *self._rescale)
        return picture_without_unit(pixels, self.details(index))

    def _read_slab(self, file: BinaryIO, volume: int, start: int, thickness: int) -> np.ndarray:
        """Slices from ``start`` along the axis of the cut, as (slice, row, column)."""
        width, height, depth = self._shape
        plane_bytes = width * height * self._dtype.itemsize

        def planes(first: int, count: int) -> np.ndarray:
            offset = self._offset + (volume * depth + first) * plane_bytes
            data = self._read(file, offset, min(count, depth - first) * plane_bytes)
            return data.view(self._dtype).reshape(-1, height, width)

        order = [2 - axis for axis in self._axes]
        if self._axes[0] == 2:
            return planes(start, thickness).transpose(order)
        shape = [self._shape[axis] for axis in self._axes]
        slab = np.empty((min(thickness, shape[0] - start), *shape[1:]), self._dtype)
        as_stored = slab.transpose(np.argsort(order))
        wanted = (slice(None),) * order[0] + (slice(start, start + thickness),)
        step = max(1, 4 * _SLAB_BYTES // plane_bytes)
        for first in range(0, depth, step):
            as_stored[first : first + step] = planes(first, step)[wanted]
        return slab
