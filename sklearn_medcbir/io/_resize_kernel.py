"""The compiled loop of resizing."""

import numpy as np

from ..utils.jit import kernel


@kernel(fastmath=True)
def resample_rows(
    image: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    low: np.float32,
    high: np.float32,
    out: np.ndarray,
) -> None:
    """Start each row of ``out`` with a weighted mean of clipped rows of ``image``."""
    for row in range(out.shape[0]):
        total, base = out[row], image[starts[row]]
        total[:] = 0
        # Summing differences from one row keeps a flat region exactly flat.
        for tap in range(1, weights.shape[1]):
            weight, line = weights[row, tap], image[starts[row] + tap]
            for col in range(image.shape[1]):
                value = min(max(np.float32(line[col]), low), high)
                total[col] += weight * (value - min(max(np.float32(base[col]), low), high))
        for col in range(image.shape[1]):
            total[col] += min(max(np.float32(base[col]), low), high)
