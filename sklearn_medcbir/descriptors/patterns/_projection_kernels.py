"""The loops of encoded local projections, before and after its matrix products.

Turning a window by half a circle reverses each projection. So a window is split into a part
that the turn keeps (even) and a part that it negates (odd), and only the first half of each
projection is computed from each: their sum is that half, their difference the other.
"""

import numpy as np

from ...utils.jit import kernel

N_ANGLES = 180


@kernel()
def split_windows(
    band: np.ndarray, stride: int, min_contrast: float, even: np.ndarray, odd: np.ndarray
) -> int:
    """Put each window of ``band`` that has enough contrast in the next row; say how many."""
    side = len(band)
    window = np.empty(side * side)
    kept = 0
    for left in range(0, band.shape[1] - side + 1, stride):
        varies = False
        for row in range(side):
            for col in range(side):
                window[row * side + col] = band[row, left + col]
                varies |= band[row, left + col] != window[0]
        if varies and (min_contrast == 0 or _contrast(window) > min_contrast):
            for at in range(even.shape[1]):
                opposite = window[len(window) - 1 - at]
                even[kept, at], odd[kept, at] = window[at] + opposite, window[at] - opposite
            kept += 1
    return kept


@kernel()
def _contrast(window: np.ndarray) -> float:
    """The distance from the window to its median."""
    below = above = window[0]
    for value in window:
        less = equal = 0
        for at in range(len(window)):
            less += window[at] < value
            equal += window[at] == value
        if less <= (len(window) - 1) // 2 < less + equal:
            below = value
        if less <= len(window) // 2 < less + equal:
            above = value
    total = 0.0
    for value in window:
        total += (value - (below + above) / 2) ** 2
    return np.sqrt(total)


@kernel()
def encode_projections(even: np.ndarray, odd: np.ndarray, side: int, codes: np.ndarray) -> None:
    """Fill ``codes[window, 4]`` from half projections of shape ``(windows, half, angles)``."""
    half = even.shape[1]
    peaks = np.empty(N_ANGLES)
    samples = np.empty(side)
    for window in range(len(even)):
        peaks[:] = -np.inf
        for sample in range(half):
            kept, negated = even[window, sample], odd[window, sample]
            for angle in range(N_ANGLES):
                peaks[angle] = max(peaks[angle], kept[angle] + abs(negated[angle]))
        anchor, highest = 0, peaks[0]
        for angle in range(N_ANGLES):
            if peaks[angle] > highest:
                anchor, highest = angle, peaks[angle]
        for turn in range(4):
            angle = anchor + 45 * turn
            sign = 1 if angle < N_ANGLES else -1
            for sample in range(half):
                mean = even[window, sample, angle % N_ANGLES]
                offset = sign * odd[window, sample, angle % N_ANGLES]
                samples[sample], samples[side - 1 - sample] = mean + offset, mean - offset
            if side == 10:
                for sample in range(9):
                    samples[sample] = samples[sample + 1] - samples[sample]
            code = 0
            for bit in range(8):
                code |= (samples[bit + 1] > samples[bit]) << bit
            codes[window, turn] = code
