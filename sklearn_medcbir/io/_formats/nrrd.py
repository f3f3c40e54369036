"""NRRD, as one file or as a .nhdr and its data."""

from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from .._reader import MILLIMETRES
from .volume import VolumeReader, affine_of, check_length, data_file, is_colour

_SPATIAL = ("domain", "space")
_SIGNS = {"right-anterior": (-1, -1, 1), "ras": (-1, -1, 1), "left-anterior": (1, -1, 1)}
_SIGNS["las"] = _SIGNS["left-anterior"]


class NrrdReader(VolumeReader):
    def __init__(self, file: BinaryIO) -> None:
        self._header = header = nrrd.read_header(file)
        self._start = file.tell()
        self._label_map = any(field.startswith("Segment0_") for field in header)
        self._path = Path(file.name)
        if name := header.get("data file", header.get("datafile")):
            self._path, self._start = data_file(file, name), 0
            self.other_files = [self._path]
        sizes = [int(size) for size in header["sizes"]]
        directions = self._steps_of(len(sizes))
        space = np.flatnonzero(~np.isnan(directions).any(axis=1))[:3].tolist()
        others = [axis for axis in range(len(sizes)) if axis not in space]
        voxel = _type_of(header)
        self._colour: list[int] = []
        kind = header["kinds"][others[0]].lower() if others and "kinds" in header else ""
        if "rgb" in kind or ("vector" in kind and is_colour(sizes[others[0]], voxel)):
            self._colour, voxel = [others.pop(0)], np.dtype((voxel, 3))
        self._order = [*space, *others][::-1] + self._colour
        affine = affine_of(directions[space], header.get("space origin", np.zeros(3)))
        name = header.get("space", "").lower()
        signs = next((_SIGNS[start] for start in _SIGNS if name.startswith(start)), (1, 1, 1))
        units = header.get("space units") or header.get("units") or [""]
        affine[:3] *= np.array(signs)[:, None] * MILLIMETRES.get(units[-1], 1)
        shape = [*(sizes[axis] for axis in space), 1][:3] + [sizes[axis] for axis in others]
        self._lay_out(shape, affine, voxel)
        if header["encoding"] in ("raw", "gz", "gzip"):
            length = int(np.prod(sizes)) * voxel.base.itemsize
            check_length(self._path, self._start, length, gzip=header["encoding"] != "raw")

    def _steps_of(self, n_axes: int) -> np.ndarray:
        """The step along each axis, one a row. It is NaN for an axis that is not in space."""
        if "space directions" in self._header:
            return np.array(self._header["space directions"], float)
        kinds = self._header.get("kinds", _SPATIAL[:1] * n_axes)
        space = [axis for axis, kind in enumerate(kinds) if kind.lower() in (*_SPATIAL, "???")][:3]
        spacings = np.nan_to_num(self._header.get("spacings", np.ones(n_axes)), nan=1)
        directions = np.full((n_axes, len(space)), np.nan)
        directions[space] = np.diag(spacings[space])
        return directions

    def _planes(self, file: BinaryIO, first: int, stop: int) -> list[np.ndarray]:
        file.seek(self._start)
        voxels = nrrd.read_data(self._header, file, file.name).transpose(self._order)
        if self._colour:
            voxels = voxels[..., :3]
        return [voxels.reshape(-1, self._shape[1], self._shape[0], *self._voxel.shape)]


def _type_of(header: dict[str, Any]) -> np.dtype:
    """The type of the values, which pynrrd tells only by reading some."""
    one_value = {"encoding": "raw", "endian": "little", "dimension": 1, "sizes": np.array([1])}
    return nrrd.read_data(one_value | {"type": header["type"]}, BytesIO(bytes(8))).dtype
