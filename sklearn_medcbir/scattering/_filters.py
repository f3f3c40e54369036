"""The Morlet wavelets and the Gaussian average, with kymatio's conventions.

A filter is sampled only where it is not negligible, so its spectrum is two small matrix products.
A grid of level ``j`` holds every ``2**j``-th pixel of the padded image, and a filter on it is the
low-frequency part of the filter on the full grid.
"""

import numpy as np

_REACH = 5.5  # Standard deviations, past which a Gaussian is below float32's precision.
_PI = 3.1415  # kymatio scales its filters by this.


def _width(scale: int) -> float:
    return 0.8 * 2**scale


def _positions(deviation: float, length: int) -> np.ndarray:
    """Where a filter is sampled. kymatio wraps five periods of it round the grid."""
    reach = int(np.ceil(_REACH * deviation))
    return np.arange(max(-reach, -2 * length), min(reach + 1, 3 * length))


def _fourier_matrix(positions: np.ndarray, length: int, level: int) -> np.ndarray:
    size = length >> level
    frequencies = np.fft.ifftshift(np.arange(size) - size // 2)
    roots = np.exp(-2j * np.pi * np.arange(length) / length)
    return roots[np.outer(frequencies, positions) % length]


def wavelet_spectra(
    shape: tuple[int, int], level: int, scale: int, n_orientations: int
) -> list[np.ndarray]:
    """The real spectrum of each orientation's wavelet, for a padded image of this shape."""
    sigma, frequency, slant = _width(scale), 0.75 * np.pi / 2**scale, 4 / n_orientations
    rows, cols = (_positions(sigma * max(1, 1 / slant), length) for length in shape)
    down = _fourier_matrix(rows, shape[0], level)
    down = np.hstack([down.real, -down.imag]).astype(np.float32)
    across = _fourier_matrix(cols, shape[1], level).T.astype(np.complex64)
    spectra = []
    for orientation in range(n_orientations):
        angle = (int(n_orientations / 2 - 1) - orientation) * np.pi / n_orientations
        along = np.add.outer(rows * np.cos(angle), cols * np.sin(angle))
        beside = np.add.outer(-rows * np.sin(angle), cols * np.cos(angle))
        envelope = np.exp(-(along**2 + (slant * beside) ** 2) / (2 * sigma**2))
        envelope[envelope < 1e-12] = 0  # Subnormal floats would slow the products down.
        wave = np.exp(1j * frequency * along)
        taps = envelope * (wave - np.average(wave, weights=envelope))
        half = (taps * slant / (2 * _PI * sigma**2)).astype(np.complex64) @ across
        spectra.append(down @ np.vstack([half.real, half.imag]))
    return spectra


def averaging_spectrum(length: int, level: int, n_scales: int) -> np.ndarray:
    """The real spectrum of the Gaussian average along one axis of a grid."""
    sigma = _width(n_scales - 1)
    positions = _positions(sigma, length)
    taps = np.exp(-(positions**2) / (2 * sigma**2)) / np.sqrt(2 * _PI * sigma**2)
    return (_fourier_matrix(positions, length, level) @ taps).real
