"""Maps as one local descriptor a position."""

from statistics import NormalDist
from typing import Any

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.validation import check_choice, check_maps, check_number
from ._interpolation import linear_weights

_BLOCK = 2**16  # Values that are sampled at once, so that they stay in the cache.


def _positions(length: int, focus: float | None) -> np.ndarray:
    """Where to sample an axis, from -1 at its first sample to 1 at its last."""
    if focus is None:
        return np.linspace(-1, 1, length)
    density = NormalDist(0, 2 * focus)
    outside = density.cdf(-1)
    shares = outside + (1 - 2 * outside) * (np.arange(length) + 0.5) / length
    return np.array([density.inv_cdf(share) for share in shares])


@public
class PositionVectors(ArrayOutputMixin, StatelessTransformer):
    """Make a local descriptor of each position in a stack of maps, for VLAD or a bag of words.

    Parameters
    ----------
    focus : float, default=None
        Sample more densely towards the centre, where medical images have their subject. This is
        the standard deviation of that density as a share of the side, such as 0.25. None takes
        the maps' own samples.
    coordinates : bool, default=False
        Append each position's row and column, from -1 to 1, so that layout counts.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import PositionVectors
    >>> PositionVectors(coordinates=True).transform(np.ones((1, 21, 8, 8))).shape
    (1, 64, 23)
    """

    def __init__(self, *, focus: float | None = None, coordinates: bool = False) -> None:
        self.focus = focus
        self.coordinates = coordinates

    def _check_parameters(self) -> None:
        if self.focus is not None:
            check_number("focus", self.focus, strict=True)
        check_choice("coordinates", self.coordinates, (False, True))

    def transform(self, X: Any) -> np.ndarray:
        """Turn maps of shape ``(n, channels, h, w)`` into float32 ``(n, h * w, d)``."""
        self._check_parameters()
        maps = check_maps(X, self)
        n_images, n_channels, rows, cols = maps.shape
        down, across = _positions(rows, self.focus), _positions(cols, self.focus)
        vectors = np.empty((n_images, rows, cols, n_channels + 2 * self.coordinates), np.float32)
        if self.focus is None:
            vectors[..., :n_channels] = maps.transpose(0, 2, 3, 1)
        else:
            weights = [linear_weights(at, len(at)).astype(np.float32) for at in (across, down)]
            step = max(1, _BLOCK // maps[0].size)
            for start in range(0, n_images, step):
                sampled, out = maps[start : start + step], vectors[start : start + step]
                for matrix in weights:  # Each product also brings its axis to the front.
                    sampled = matrix @ sampled.reshape(len(out), -1, len(matrix)).swapaxes(1, 2)
                out[..., :n_channels] = sampled.reshape(len(out), rows, cols, n_channels)
        if self.coordinates:
            vectors[..., -2], vectors[..., -1] = down[:, None], across
        return vectors.reshape(n_images, rows * cols, -1)
