"""Reading a map between its samples."""

import numpy as np


def linear_weights(positions: np.ndarray, length: int) -> np.ndarray:
    """Linear weights of an axis's samples, for positions from -1 to 1 between its two ends."""
    offsets = (positions[..., None] + 1) * (length - 1) / 2 - np.arange(length)
    return np.maximum(0, 1 - np.abs(offsets))
