"""Cross-sections of a body, drawn from ellipses."""

from typing import NamedTuple

import numpy as np

AIR, LUNG, FAT, FLUID, MUSCLE, ORGAN, KIDNEY, BLOOD, BONE = (
    -1000,
    -830,
    -95,
    10,
    45,
    95,
    160,
    210,
    650,
)


class Part(NamedTuple):
    """An ellipse in a frame from -1 to 1, with x to the patient's left and y to the back."""

    hu: float
    x: float
    y: float
    half_width: float
    half_height: float
    tilt: float = 0.0


def _both(
    hu: float, x: float, y: float, width: float, height: float, tilt: float = 0
) -> list[Part]:
    return [Part(hu, side * x, y, width, height, side * tilt) for side in (-1, 1)]


def _spine(y: float) -> list[Part]:
    return [
        Part(BONE, 0, y + 0.11, 0.06, 0.08),
        Part(BONE, 0, y, 0.09, 0.08),
        Part(260, 0, y, 0.07, 0.06),
        Part(FLUID, 0, y + 0.11, 0.035, 0.03),
    ]


def _ribs(width: float, height: float) -> list[Part]:
    return [
        rib
        for angle in (-0.8, -0.25, 0.35, 0.9)
        for rib in _both(BONE, width * np.cos(angle), height * np.sin(angle), 0.02, 0.06, angle)
    ]


# From the head down: the half width and half height of the muscle, and what lies in it.
LEVELS: dict[str, tuple[float, float, list[Part]]] = {
    "neck": (
        0.34,
        0.36,
        [
            Part(ORGAN, 0, -0.17, 0.14, 0.08),
            Part(AIR, 0, -0.19, 0.055, 0.06),
            *_both(BLOOD, 0.18, -0.08, 0.04, 0.04),
            *_spine(0.04),
        ],
    ),
    "shoulders": (
        0.80,
        0.40,
        [
            *_both(LUNG, 0.25, 0.06, 0.14, 0.17),
            *_both(BONE, 0.66, 0.0, 0.08, 0.08),
            *_both(BONE, 0.26, -0.26, 0.17, 0.03, 0.3),
            *_both(BONE, 0.5, 0.23, 0.14, 0.02, -0.6),
            Part(AIR, 0, -0.08, 0.05, 0.05),
            *_spine(0.15),
        ],
    ),
    "lungs": (
        0.72,
        0.50,
        [
            *_both(LUNG, 0.33, 0.02, 0.25, 0.36, -0.2),
            Part(BLOOD, 0.03, -0.12, 0.08, 0.18, -0.5),
            Part(AIR, -0.04, 0.05, 0.05, 0.04),
            Part(BONE, 0, -0.42, 0.08, 0.03),
            *_ribs(0.65, 0.46),
            *_spine(0.27),
        ],
    ),
    "heart": (
        0.72,
        0.52,
        [
            *_both(LUNG, 0.34, 0.04, 0.26, 0.37, -0.15),
            Part(MUSCLE, 0.09, -0.13, 0.31, 0.24, -0.5),
            Part(BLOOD, 0.18, -0.13, 0.14, 0.1, -0.6),
            Part(BLOOD, -0.06, -0.12, 0.09, 0.13),
            Part(BLOOD, 0.11, 0.2, 0.055, 0.055),
            *_ribs(0.66, 0.48),
            *_spine(0.29),
        ],
    ),
    "liver": (
        0.70,
        0.52,
        [
            Part(FAT, 0, -0.01, 0.6, 0.42),
            Part(ORGAN, -0.25, -0.04, 0.33, 0.33, 0.4),
            Part(ORGAN, 0.42, 0.18, 0.1, 0.19, 0.5),
            Part(FLUID, 0.28, -0.15, 0.17, 0.15),
            Part(AIR, 0.27, -0.23, 0.11, 0.055),
            Part(BLOOD, 0.06, 0.15, 0.05, 0.05),
            *_ribs(0.65, 0.48),
            *_spine(0.29),
        ],
    ),
    "kidneys": (
        0.67,
        0.49,
        [
            Part(FAT, 0, -0.04, 0.59, 0.38),
            *_both(KIDNEY, 0.32, 0.16, 0.1, 0.13, 0.5),
            *_both(MUSCLE, 0.14, 0.22, 0.06, 0.07),
            *_both(MUSCLE, 0.36, -0.14, 0.11, 0.09),
            Part(MUSCLE, 0.02, -0.24, 0.17, 0.08),
            Part(AIR, 0.38, -0.17, 0.05, 0.04),
            Part(AIR, -0.04, -0.26, 0.06, 0.03),
            Part(BLOOD, 0.03, 0.06, 0.045, 0.045),
            *_spine(0.21),
        ],
    ),
    "pelvis": (
        0.74,
        0.48,
        [
            Part(FAT, 0, -0.02, 0.3, 0.36),
            *_both(BONE, 0.44, 0.0, 0.13, 0.17),
            *_both(260, 0.45, 0.0, 0.09, 0.1),
            Part(FLUID, 0, -0.14, 0.18, 0.15),
            Part(AIR, 0, 0.17, 0.045, 0.04),
            Part(BONE, 0, 0.36, 0.12, 0.035),
        ],
    ),
}


def paint(canvas: np.ndarray, part: Part) -> None:
    """Draw an ellipse with an edge one pixel soft, touching only the pixels near it."""
    size = len(canvas)
    axis = (np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1
    reach = max(part.half_width, part.half_height) + 2 / size
    rows = slice(*np.searchsorted(axis, (part.y - reach, part.y + reach)))
    cols = slice(*np.searchsorted(axis, (part.x - reach, part.x + reach)))
    x, y = axis[cols] - part.x, axis[rows, None] - part.y
    cos, sin = float(np.cos(part.tilt)), float(np.sin(part.tilt))
    across, down = (x * cos + y * sin) / part.half_width, (y * cos - x * sin) / part.half_height
    depth = 1 - np.sqrt(across * across + down * down)
    cover = (depth * (min(part.half_width, part.half_height) * size / 2) + 0.5).clip(0, 1)
    canvas[rows, cols] += cover * (part.hu - canvas[rows, cols])
