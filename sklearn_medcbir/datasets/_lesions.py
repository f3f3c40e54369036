"""Synthetic lesions, drawn into phantoms at random places in their soft tissue."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter

from ..io import Box
from ._anatomy import BLOOD, BONE, FAT, FLUID, KIDNEY, Part, paint

# The ellipses of each kind, in a lesion that spans -1 to 1.
_KINDS = {
    "abscess": [Part(BLOOD, 0, 0, 1, 1), Part(FLUID - 20, 0, 0, 0.65, 0.65)],
    "calcified mass": [Part(KIDNEY, 0, 0, 1, 1), Part(BONE, 0, 0, 0.4, 0.3)],
    "lipoma": [Part(KIDNEY, 0, 0, 1, 1), Part(FAT - 25, 0, 0, 0.85, 0.85)],
}
_RADII = (0.07, 0.12)  # In a frame from -1 to 1.
_NOISE = 12


class Lesion(NamedTuple):
    """The number of a slice, the box of the lesion in it, and its kind."""

    image: int
    box: Box
    label: str


def add_lesions(images: np.ndarray, random: np.random.Generator) -> list[Lesion]:
    """Draw one lesion into every second slice, in place. The kinds take turns."""
    lesions, size = [], images.shape[-1]
    for turn, at in enumerate(range(0, len(images), 2)):
        label = list(_KINDS)[turn % len(_KINDS)]
        radii = random.uniform(*_RADII) * random.uniform(0.9, 1.1, 2)
        soft = (images[at] > 2 * FAT) & (images[at] < BONE / 2)
        room = minimum_filter(soft, round(radii.max() * size), mode="constant")
        y, x = (random.choice(np.argwhere(room if room.any() else soft)) + 0.5) * 2 / size - 1
        canvas, (down, across) = images[at].astype(np.float32), radii
        for hu, dx, dy, width, height, _ in _KINDS[label]:
            paint(canvas, Part(hu, x + dx * across, y + dy * down, width * across, height * down))
        canvas += (canvas != images[at]) * random.normal(0, _NOISE, canvas.shape)
        images[at] = np.rint(canvas)
        top, left = np.floor((np.array([y, x]) - radii + 1) * size / 2).clip(0).astype(int).tolist()
        bottom, right = np.ceil((np.array([y, x]) + radii + 1) * size / 2).astype(int).tolist()
        lesions.append(Lesion(at, (top, left, min(bottom, size), min(right, size)), label))
    return lesions
