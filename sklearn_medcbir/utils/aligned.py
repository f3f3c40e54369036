"""Arrays that start on a cache line, since a load across two lines costs double."""

import numpy as np


def aligned(size: int) -> np.ndarray:
    """A flat float32 array of zeros."""
    space = np.zeros(size + 16, np.float32)
    start = -space.ctypes.data % 64 // 4
    return space[start : start + size]
