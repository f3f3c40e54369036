"""Siemens mosaics, in which one picture holds the slices of a volume side by side."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._types import FrameDetails
from .dicom_header import Tags

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # nibabel calls its DICOM package experimental.
    from nibabel.nicom import csareader

_NUMBER_OF_IMAGES = 0x0019100A


class Mosaic(NamedTuple):
    n_slices: int
    step: float  # The change of position from one slice to the next.

    @property
    def across(self) -> int:
        return math.ceil(math.sqrt(self.n_slices))

    def details(self, whole: FrameDetails, index: int) -> FrameDetails:
        shape = whole.shape[0] // self.across, whole.shape[1] // self.across
        position = None if whole.position is None else whole.position + index * self.step
        return replace(whole, shape=shape, position=position if self.step else None)

    def cut(self, pixels: np.ndarray, index: int) -> np.ndarray:
        rows, cols = (side // self.across for side in pixels.shape[:2])
        row, col = divmod(index, self.across)
        return pixels[row * rows :, col * cols :][:rows, :cols].copy()


def read_mosaic(tags: Tags, normal: tuple[float, ...]) -> Mosaic | None:
    """The layout, or None if an anonymiser has removed the private tags that hold it."""
    dataset = tags.dataset()
    csa = csareader.get_csa_header(dataset)
    count = csa and csareader.get_n_mosaic(csa)
    if not count and _NUMBER_OF_IMAGES in dataset:
        count = dataset[_NUMBER_OF_IMAGES].value
        count = int.from_bytes(count, "little") if isinstance(count, bytes) else count
    if not count or not 0 < count <= (tags.integer("Rows") or 0):
        return None
    direction = csareader.get_slice_normal(csa) if csa else None
    [gap] = tags.numbers("SpacingBetweenSlices") or tags.numbers("SliceThickness") or [0]
    return Mosaic(count, -gap if direction is not None and direction @ normal < 0 else gap)
