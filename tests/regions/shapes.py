"""Pictures with shapes at known places."""

import numpy as np

from sklearn_medcbir.io import Region


def scene(*shapes, size=(160, 160), seed=0):
    """Faint noise with shapes, each as (kind, row, col, radius)."""
    image = np.random.default_rng(seed).normal(0.3, 0.02, size)
    rows, cols = np.indices(size) + 0.5
    for kind, row, col, radius in shapes:
        down, across = np.abs(rows - row) / radius, np.abs(cols - col) / radius
        apart = np.hypot(down, across)
        inside = {
            "disc": apart < 1,
            "ring": (apart < 1) & (apart > 0.55),
            "cross": (np.minimum(down, across) < 0.3) & (np.maximum(down, across) < 1),
        }
        image[inside[kind]] = 1
    return image


def box_of(shape):
    _, row, col, radius = shape
    return row - radius, col - radius, row + radius, col + radius


def region(shape, **options):
    return Region(scene(shape, **options), box_of(shape))


def scattered(kinds, seed=0):
    """A region for each kind, at a place of its own."""
    places = np.random.default_rng(seed).integers(20, 140, (len(kinds), 2)).tolist()
    return [
        region((kind, *place, 12), seed=at)
        for at, (kind, place) in enumerate(zip(kinds, places, strict=True))
    ]
