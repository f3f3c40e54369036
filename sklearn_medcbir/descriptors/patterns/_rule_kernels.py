"""The loops of the binary and ternary rules."""

from typing import Any

import numpy as np

from ...utils.jit import kernel


@kernel()
def blend_reaches(
    corners: tuple[np.ndarray, ...], down: float, right: float, centre: np.ndarray
) -> np.ndarray:
    """Whether the bilinear blend of four ``corners``, in reading order, is at least ``centre``."""
    upper_left, upper_right, lower_left, lower_right = corners
    out = np.empty(len(centre), np.bool_)
    for at in range(len(centre)):
        a, b = upper_left[at] - centre[at], upper_right[at] - centre[at]
        c, d = lower_left[at] - centre[at], lower_right[at] - centre[at]
        upper, lower = a + right * (b - a), c + right * (d - c)
        # Differences that cancel exactly leave a rounding error of either sign. That is a tie.
        rounding = 1e-13 * (abs(a) + abs(b) + abs(c) + abs(d))
        out[at] = upper + down * (lower - upper) >= -rounding
    return out


@kernel()
def ternary_codes(
    starts: tuple[np.ndarray, ...],
    ends: tuple[np.ndarray, ...],
    threshold: Any,
    rises: np.ndarray,
    falls: np.ndarray,
) -> None:
    """Set bit ``k`` where the step from ``starts[k]`` to ``ends[k]`` reaches the threshold."""
    same = starts[0].dtype.type
    for at in range(len(rises)):
        up = down = 0
        for k in range(8):
            step = same(ends[k][at] - starts[k][at])
            up |= (step >= threshold) << k
            down |= (step <= same(-threshold)) << k
        rises[at], falls[at] = up, down


@kernel()
def convolve(values: np.ndarray, taps: np.ndarray, step: int) -> np.ndarray:
    """Apply an odd number of symmetric taps, ``step`` apart, wherever all of them fit."""
    reach = len(taps) // 2
    out = np.empty(len(values) - 2 * reach * step)
    for start in range(0, len(out), 1024):
        block = out[start : start + 1024]
        middle = values[start + reach * step :]
        for at in range(len(block)):
            block[at] = taps[reach] * middle[at]
        for tap in range(reach):
            weight = taps[tap]
            before, after = values[start + tap * step :], values[start + (2 * reach - tap) * step :]
            for at in range(len(block)):
                block[at] += weight * (before[at] + after[at])
    return out
