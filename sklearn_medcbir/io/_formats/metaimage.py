"""MetaImage, as one .mha or as a .mhd and its data."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import metaimageio
import numpy as np

from .._reader import UnreadFormat
from .volume import VolumeReader, affine_of, check_length, data_file, is_colour

_STORAGE = (
    *("DimSize", "ElementType", "ElementNumberOfChannels", "CompressedData"),
    *("BinaryDataByteOrderMSB", "ElementByteOrderMSB"),
)


class MetaImageReader(VolumeReader):
    def __init__(self, file: BinaryIO) -> None:
        fields: dict[str, str] = {}
        self._fields = fields
        while "ElementDataFile" not in fields:
            if not (line := file.readline(4096)):
                raise EOFError
            key, _, value = line.decode(errors="surrogateescape").partition("=")
            fields[key.strip()] = value.strip()
        name, self._path, self._start = fields["ElementDataFile"], Path(file.name), file.tell()
        if name.upper().startswith("LIST") or "%" in name:
            raise UnreadFormat("its format (MetaImage in many files) is not read. Save it as .mha.")
        if name.upper() != "LOCAL":
            self._path, self._start = data_file(file, name), 0
            self.other_files = [self._path]
        shape = [int(length) for length in fields["DimSize"].split()]
        stored, channels = self._stored_type(), int(fields.get("ElementNumberOfChannels", 1))
        n = len(shape)
        axes = self._numbers(("TransformMatrix", "Rotation", "Orientation"), np.eye(n))
        spacing = self._numbers(("ElementSpacing", "ElementSize"), np.ones(n))
        origin = self._numbers(("Offset", "Position", "Origin"), np.zeros(n))
        affine, self._channels = affine_of(axes * spacing[:, None], origin), channels
        if is_colour(channels, stored):
            self._lay_out(shape, affine, np.dtype((stored, 3)))
        else:
            self._lay_out([*shape, *[1] * (3 - n), channels], affine, stored)

        length, skip = math.prod(shape) * channels * stored.itemsize, fields.get("HeaderSize", 0)
        if fields.get("CompressedData", "").lower() == "true":
            length = int(fields.get("CompressedDataSize", 1))
        # A header size of -1 puts the pixels at the end of their file.
        self._start += int(skip) if skip != "-1" else max(0, self._size() - length - self._start)
        check_length(self._path, self._start, length)

    def _size(self) -> int:
        return self._path.stat().st_size

    def _stored_type(self) -> np.dtype:
        name = self._fields["ElementType"].upper()
        if name not in metaimageio.reader.TYPES:
            raise ValueError(f"its values are {name!r}. Save them as MET_SHORT or MET_FLOAT.")
        return np.dtype(metaimageio.reader.TYPES[name])

    def _numbers(self, synonyms: tuple[str, ...], default: np.ndarray) -> np.ndarray:
        given = [self._fields[name].split() for name in synonyms if name in self._fields]
        return np.array(given[0], float).reshape(default.shape) if given else default

    def _planes(self, file: BinaryIO, first: int, stop: int) -> list[np.ndarray]:
        # metaimageio fails on the geometry of 2 or 4 dimensions, so it gets a header without any.
        fields = {name: self._fields[name] for name in _STORAGE if name in self._fields}
        fields |= {"HeaderSize": str(self._start), "CompressedDataSize": str(self._size())}
        lines = [f"{name} = {value}" for name, value in fields.items()]
        lines += ["ElementDataFile = LIST", str(self._path.absolute())]
        with TemporaryDirectory() as folder:
            (header := Path(folder, "header.mhd")).write_text("\n".join(lines), "utf-8")
            voxels, _ = metaimageio.read(header)
        if self._voxel.shape:
            voxels = voxels[..., :3]
        elif self._channels > 1:
            voxels = np.moveaxis(voxels, -1, 0)
        return [voxels.reshape(-1, self._shape[1], self._shape[0], *self._voxel.shape)]
