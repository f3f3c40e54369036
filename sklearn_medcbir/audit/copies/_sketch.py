"""What is kept of each image while copies are sought: about 5 KB."""

import hashlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ...io import Picture, locate
from ._grey import grey_picture
from ._keypoints import N_FEATURES, describe_keypoints

N_KEYPOINTS = 96
_N_FOR_SECOND_VIEW = 32
_SIDE = 256
_SOFT_TISSUE = (40, 400)


class Sketch(NamedTuple):
    """One image's patches, a digest of its pixels unless it is blank, and its place in a stack."""

    features: np.ndarray
    frames: np.ndarray
    digest: bytes | None
    stack: Hashable | None
    slot: Hashable
    has_position: bool


def sketch(image: Any, picture: Picture) -> Sketch:
    """Sketch an image from its decoded picture."""
    features = np.zeros((N_KEYPOINTS, N_FEATURES), np.int8)
    frames = np.zeros((N_KEYPOINTS, 2, 3), np.float16)
    grey, digest, start = grey_picture(picture, _SIDE), None, 0
    if not _is_blank(grey):
        digest = hashlib.sha256(np.ascontiguousarray(grey).data).digest()
        for view in _views(picture, grey):
            found, places = describe_keypoints(*view)
            stop = start + len(found)
            features[start:stop], frames[start:stop], start = found, places, stop
    path, frame, box = locate(image)
    details = picture.details
    has_position = details.position is not None
    # Stills of one ultrasound series have no position, and may well be one frame saved twice.
    stack = (details.patient, details.series) if details.series and has_position else path
    slot = details.position, details.number, details.stack, frame, box
    return Sketch(features, frames, digest, stack, slot, has_position)


def _is_blank(image: np.ndarray) -> bool:
    """Whether 99% of the image has one shade."""
    background = np.median(image[::8, ::8])
    return bool(np.count_nonzero(np.abs(image - background) > 1e-3) < 0.01 * image.size)


def _views(picture: Picture, grey: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, int]]:
    """The picture as it is and, where that would change its patches, as it is often exported."""
    is_oblong = max(grey.shape) > 1.1 * min(grey.shape)
    is_ct = picture.details.unit == "hu"
    if not (is_oblong or is_ct):
        return [(grey, np.ones(2), N_KEYPOINTS)]
    exported = grey_picture(picture, _SIDE, _SOFT_TISSUE) if is_ct else grey
    proportions = np.ones(2) if is_ct else 1 / np.array(grey.shape)  # Squeezed to a square.
    return [
        (grey, np.ones(2), N_KEYPOINTS - _N_FOR_SECOND_VIEW),
        (exported, proportions, _N_FOR_SECOND_VIEW),
    ]


class Sketches:
    """The sketches of a set of images, as arrays with a row for each.

    A stack is a series of slices or a file. ``stacks`` and ``slots`` are codes, and two images of
    one stack in different slots are different images. ``originals`` gives one and the same row for
    all images with the same pixels.
    """

    def __init__(self, n_images: int) -> None:
        self.features = np.zeros((n_images, N_KEYPOINTS, N_FEATURES), np.int8)
        self.frames = np.zeros((n_images, N_KEYPOINTS, 2, 3), np.float16)
        self.originals, self.stacks, self.slots = np.tile(np.arange(n_images), (3, 1))
        self.has_position = np.zeros(n_images, bool)
        self._first_rows: dict[Hashable, int] = {}

    def put(self, row: int, one: Sketch) -> None:
        """Keep the sketch of the image in ``row``."""
        self.features[row], self.frames[row] = one.features, one.frames
        self.has_position[row] = one.has_position
        if one.digest is not None:
            self.originals[row] = self._first_rows.setdefault(one.digest, row)
        if one.stack is not None:
            self.stacks[row] = stack = self._first_rows.setdefault(one.stack, row)
            self.slots[row] = self._first_rows.setdefault((stack, one.slot), row)

    def are_slices(self) -> np.ndarray:
        """Whether each image is known to be one of a run of similar ones."""
        n_slots = np.bincount(self.stacks[np.unique(self.slots)], minlength=len(self.stacks))
        return self.has_position | (n_slots[self.stacks] > 1)
