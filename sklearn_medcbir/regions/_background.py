"""What an archive's cells usually hold, so that a search can weigh what is unusual."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ._maps import KINDS, N_CHANNELS, OUTSIDE, gaussian_weights

_WEIGHTS = {"brightness": 0.7, "tones": 0.5, "color": 1.0, "edges": 1.0}
# In bytes. A kind that varies less, as colour does among grey images, is noise.
_LEAST_DEVIATION = 4
_WHITENING = 0.6  # 1 would give all directions the same variance, and 0 would leave them.
# Of a cell's usual squared length. Cells that are closer to the mean are not scaled up in full.
_FLOOR = 0.1
# This share of the mean around a cell is taken off, with the light and the dose that it carries.
_LOCAL_SHARE, _LOCAL_REACH = 0.5, 0.05


@dataclass(frozen=True)
class Background:
    """The mean of the archive's cells, and a matrix that partly whitens them."""

    mean: np.ndarray  # (channels,)
    matrix: np.ndarray  # (channels, channels)
    local_share: float
    floor: float = _FLOOR

    @classmethod
    def of(cls, cells: np.ndarray, *, local: bool) -> Self:
        """Measure bytes of shape (n, channels, side, side). ``local`` evens out the lighting."""
        inside = cells[:, 0] != OUTSIDE
        values = np.moveaxis(cells, 1, -1)[inside].astype(np.float32)
        mean = values.mean(axis=0, dtype=np.float64).astype(np.float32)
        variances = np.square(values - mean).mean(axis=0, dtype=np.float64)
        scales = np.empty(N_CHANNELS)
        for kind, channels in KINDS.items():
            deviation = np.sqrt(variances[channels].mean())
            scales[channels] = _WEIGHTS[kind] / max(deviation, _LEAST_DEVIATION)
        share = _LOCAL_SHARE * local
        values = np.moveaxis(_centre(cells, mean, share), 1, -1)[inside] * scales
        spreads, directions = np.linalg.eigh(values.T @ values / len(values))
        spreads = spreads.clip(0) + 0.01 * max(spreads.mean(), 0.01)
        gains = spreads ** (-_WHITENING / 2)
        gains /= np.sqrt(spreads @ gains**2)
        return cls(mean, ((directions * gains) @ directions.T * scales).astype(np.float32), share)

    def features(self, cells: np.ndarray) -> np.ndarray:
        """Turn each cell into a vector of length just under 1, or of zeros outside the frame."""
        centred = _centre(cells, self.mean, self.local_share)
        vectors = self.matrix @ centred.reshape(len(cells), N_CHANNELS, -1)
        vectors /= np.sqrt(np.einsum("ncp,ncp->np", vectors, vectors) + self.floor)[:, None]
        return vectors.reshape(cells.shape)


def _centre(cells: np.ndarray, mean: np.ndarray, local_share: float) -> np.ndarray:
    inside = (cells[:, :1] != OUTSIDE).astype(np.float32)
    values = cells.astype(np.float32, order="C")
    values -= mean[:, None, None]
    values *= inside
    if local_share:
        side = cells.shape[-1]
        blur = gaussian_weights(side, side, _LOCAL_REACH * side)
        values -= (local_share * blur) @ (values.reshape(-1, side) @ blur.T).reshape(cells.shape)
        values *= inside
    return values
