"""Correlating filters with maps through their spectra.

The transforms are matrix products. On a grid this small that is quicker than ``scipy.fft``, and it
spends nothing on the margin.
"""

import numpy as np

from ._maps import MAP_SIDE

# The transform wraps around. With this margin, only the faint rim of a filter is affected.
_PERIOD = MAP_SIDE + 8
_HALF = _PERIOD // 2 + 1  # A real map needs no more frequencies across.


def _waves(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transform down, as complex numbers, and across, as pairs of real ones."""
    waves = np.exp(-2j * np.pi * np.outer(steps, np.arange(_PERIOD)) / _PERIOD).astype(np.complex64)
    return waves, np.ascontiguousarray(waves[:, :_HALF]).view(np.float32)


_DOWN, _ACROSS = _waves(np.arange(MAP_SIDE))
# All frequencies across but the first and the last also stand for their mirror images.
_BACK = (_ACROSS * np.repeat([1, *[2] * (_HALF - 2), 1], 2) / _PERIOD**2).T.astype(np.float32)


def filter_spectra(filters: np.ndarray) -> np.ndarray:
    """Prepare filters of shape (n_filters, channels, window, window), with an odd window."""
    window = filters.shape[-1]
    spectra = _spectra(filters, *_waves(np.arange(window) - window // 2))
    return np.ascontiguousarray(spectra.conj().swapaxes(-1, -2))


def correlate(spectra: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The product of each filter with each map, at each cell: (n_maps, n_filters, side, side)."""
    n_maps, n_filters = len(features), spectra.shape[1]
    products = spectra @ _spectra(features, _DOWN, _ACROSS)
    rows = (_DOWN.conj() @ products.reshape(_PERIOD, -1)).reshape(-1, n_filters, n_maps)
    planes = np.ascontiguousarray(rows.T).view(np.float32).reshape(-1, 2 * _HALF) @ _BACK
    return planes.reshape(n_maps, n_filters, MAP_SIDE, MAP_SIDE)


def _spectra(planes: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """From (n, channels, side, side) to (frequencies, channels, n)."""
    n, channels, side, _ = planes.shape
    rows = (planes.reshape(-1, side) @ across).view(np.complex64).reshape(n, channels, -1)
    return (down.T @ rows.T.reshape(side, -1)).reshape(-1, channels, n)
