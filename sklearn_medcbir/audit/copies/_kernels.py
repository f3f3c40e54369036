"""The three loops over pixels that finding copies needs."""

from functools import cache

import numpy as np

from ...utils.jit import kernel


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 image smoothed by a Gaussian, with its edge pixels repeated beyond it."""
    return _convolve(np.ascontiguousarray(image, np.float32), _gaussian(sigma))


@cache
def _gaussian(sigma: float) -> np.ndarray:
    reach = int(3 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


@kernel(fastmath=True)
def _convolve(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, cols = image.shape
    reach = len(weights) // 2
    out = np.zeros((rows, cols), np.float32)
    line = np.empty(cols + 2 * reach, np.float32)
    middle = line[reach:]
    for row in range(rows):
        for col in range(cols):
            middle[col] = 0
        for tap in range(len(weights)):
            source, weight = image[min(max(row + tap - reach, 0), rows - 1)], weights[tap]
            for col in range(cols):
                middle[col] += weight * source[col]
        for col in range(reach):
            line[col], middle[cols + col] = middle[0], middle[cols - 1]
        target = out[row]
        for tap in range(len(weights)):
            source, weight = line[tap:], weights[tap]
            for col in range(cols):
                target[col] += weight * source[col]
    return out


@kernel(fastmath=True)
def sample(
    images: np.ndarray, which: np.ndarray, maps: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """For each affine map, the values of one of ``images`` at the mapped points.

    ``points`` has a line of rows and a line of columns. Values are interpolated linearly, and
    edge pixels are repeated beyond the image.
    """
    _, rows, cols = images.shape
    out = np.empty((len(maps), points.shape[1]), np.float32)
    for at in range(len(maps)):
        image, m = images[which[at]], maps[at]
        for point in range(points.shape[1]):
            down, across = points[0, point], points[1, point]
            y = min(max(m[0, 0] * down + m[0, 1] * across + m[0, 2], 0.0), rows - 1.001)
            x = min(max(m[1, 0] * down + m[1, 1] * across + m[1, 2], 0.0), cols - 1.001)
            top, left, one = np.uint32(y), np.uint32(x), np.uint32(1)
            y, x = y - top, x - left
            upper = (1 - x) * image[top, left] + x * image[top, left + one]
            lower = (1 - x) * image[top + one, left] + x * image[top + one, left + one]
            out[at, point] = (1 - y) * upper + y * lower
    return out


@kernel(fastmath=True)
def find_peaks(levels: np.ndarray, sigmas: np.ndarray, least: float) -> np.ndarray:
    """Blobs and saddles in a stack of ever smoother images, as (level, row, column, strength).

    They are the peaks, over place and scale, of the size of the Hessian's determinant.
    """
    n_levels, rows, cols = levels.shape
    size = np.zeros((n_levels, rows, cols), np.float32)
    for level in range(n_levels):
        gain = np.float32(sigmas[level] ** 4)
        for row in range(1, rows - 1):
            above, here, below = levels[level, row - 1], levels[level, row], levels[level, row + 1]
            out = size[level, row]
            for col in range(cols - 2):
                twice = here[col + 1] + here[col + 1]
                down, across = above[col + 1] + below[col + 1], here[col] + here[col + 2]
                twist = (above[col] + below[col + 2] - above[col + 2] - below[col]) * np.float32(
                    0.25
                )
                out[col + 1] = gain * abs((down - twice) * (across - twice) - twist * twist)
    peaks = np.empty((n_levels * rows * cols // 8, 4), np.float32)
    n_peaks = 0
    for level in range(1, n_levels - 1):
        for row in range(2, rows - 2):
            above, here, below = size[level, row - 1], size[level, row], size[level, row + 1]
            for col in range(2, cols - 2):
                value = here[col]
                if value <= max(least, here[col - 1], here[col + 1], above[col], below[col]):
                    continue
                n_as_high = 0
                for near in range(27):
                    other = size[level + near // 9 - 1, row + near // 3 % 3 - 1, col + near % 3 - 1]
                    n_as_high += other >= value
                if n_as_high == 1:
                    finer, coarser = size[level - 1, row, col], size[level + 1, row, col]
                    peaks[n_peaks, 0] = level + _vertex(finer, value, coarser)
                    peaks[n_peaks, 1] = row + _vertex(above[col], value, below[col])
                    peaks[n_peaks, 2] = col + _vertex(here[col - 1], value, here[col + 1])
                    peaks[n_peaks, 3] = np.sqrt(value)
                    n_peaks += 1
    return peaks[:n_peaks]


@kernel(inline=True)
def _vertex(before: float, value: float, after: float) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    return 0.5 * (after - before) / (2 * value - before - after)
