"""Which images are known to be slices of one scan."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...io import FrameDetails, locate


class Stacks:
    """For each image, its stack and its slot in that stack.

    A stack is a series of slices, or else a file. Two images in different slots of one stack are
    different images, however alike they look. ``codes`` and ``slots`` name each stack and each
    slot by the row of one of its images.
    """

    def __init__(self, n_images: int) -> None:
        self.codes, self.slots = np.arange(n_images), np.arange(n_images)
        self._has_position = np.zeros(n_images, bool)
        self._first_rows: dict[Hashable, int] = {}

    def put(self, row: int, image: Any, details: FrameDetails) -> None:
        """Note where the image in ``row`` lies."""
        path, frame, box = locate(image)
        self._has_position[row] = has_position = details.position is not None
        # Stills of one ultrasound series have no position, and may well be one frame saved twice.
        stack = (details.patient, details.series) if details.series and has_position else path
        if stack is not None:
            self.codes[row] = code = self._first_rows.setdefault(stack, row)
            slot = code, details.position, details.number, details.stack, frame, box
            self.slots[row] = self._first_rows.setdefault(slot, row)

    def are_slices(self) -> np.ndarray:
        """Whether each image is known to be one of a run of similar ones."""
        n_slots = np.bincount(self.codes[np.unique(self.slots)], minlength=len(self.codes))
        return self._has_position | (n_slots[self.codes] > 1)
