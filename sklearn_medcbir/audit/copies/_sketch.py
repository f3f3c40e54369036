"""What is kept of each image while copies are sought: about 5 KB."""

import hashlib
from typing import NamedTuple

import numpy as np

from ...io import Picture
from ._grey import grey_picture
from ._keypoints import N_FEATURES, describe_keypoints

N_KEYPOINTS = 96
_N_FOR_SECOND_VIEW = 32
_SIDE = 256
_SOFT_TISSUE = (40, 400)


class Sketch(NamedTuple):
    """One image's patches, and a digest of its pixels unless it is blank."""

    features: np.ndarray
    frames: np.ndarray
    digest: bytes | None


def sketch(picture: Picture) -> Sketch:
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
    return Sketch(features, frames, digest)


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

    ``originals`` gives one and the same row for all images with the same pixels.
    """

    def __init__(self, n_images: int) -> None:
        self.features = np.zeros((n_images, N_KEYPOINTS, N_FEATURES), np.int8)
        self.frames = np.zeros((n_images, N_KEYPOINTS, 2, 3), np.float16)
        self.originals = np.arange(n_images)
        self._first_rows: dict[bytes, int] = {}

    def put(self, row: int, one: Sketch) -> None:
        """Keep the sketch of the image in ``row``."""
        self.features[row], self.frames[row] = one.features, one.frames
        if one.digest is not None:
            self.originals[row] = self._first_rows.setdefault(one.digest, row)
