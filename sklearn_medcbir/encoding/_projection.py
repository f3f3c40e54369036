"""Projections of scattering maps."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer
from ..utils.pickling import public
from ..utils.validation import check_choice, check_maps
from ._interpolation import linear_weights

_RAYS_A_SECTOR = 4  # So that samples on the outermost ring are less than a pixel apart.


@lru_cache(maxsize=4)
def _polar_matrix(rows: int, cols: int, projection: str) -> np.ndarray:
    """Resampling to the polar grid and summing it, as one matrix."""
    size = min(rows, cols)
    radii = (np.arange(size) + 0.5) / size
    angles = 2 * np.pi * (np.arange(size * _RAYS_A_SECTOR) + 0.5) / (size * _RAYS_A_SECTOR)
    points = np.outer(radii, np.exp(1j * angles))
    bins = points if projection == "ring" else points.T.reshape(size, -1)
    sums = [linear_weights(-at.imag, rows).T @ linear_weights(at.real, cols) for at in bins]
    return (np.reshape(sums, (size, -1)).T / _RAYS_A_SECTOR).astype(np.float32)


@public
class ProjectionCompressor(ArrayOutputMixin, StatelessTransformer):
    """Compress each scattering map to a vector by summing it in one direction.

    Parameters
    ----------
    projection : {"vertical", "horizontal", "ring", "central"}, default="vertical"
        Sum down each column, along each row, round each ring, or along each ray from the centre.

    Notes
    -----
    The HCSC paper does not give its polar grid. This one has ``min(h, w)`` rings, from the centre
    out to the ellipse that touches the map's edges, and as many sectors, anticlockwise from east.
    It is sampled bilinearly. As in the paper's integrals, a sample is not weighted by its radius.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import ProjectionCompressor
    >>> ProjectionCompressor().transform(np.ones((1, 1, 2, 3)))
    array([[[2., 2., 2.]]], dtype=float32)
    """

    def __init__(self, *, projection: str = "vertical") -> None:
        self.projection = projection

    def _check_parameters(self) -> None:
        check_choice("projection", self.projection, ("vertical", "horizontal", "ring", "central"))

    def transform(self, X: Any) -> np.ndarray:
        """Project the maps.

        Parameters
        ----------
        X : array of shape (n, paths, h, w)

        Returns
        -------
        float32 array of shape (n, paths, d)
            ``d`` is ``w`` for vertical, ``h`` for horizontal, and otherwise the smaller of them.
        """
        self._check_parameters()
        maps = check_maps(X, self)
        n_images, n_paths, rows, cols = maps.shape
        # Products with ones take a third of the time of sum().
        if self.projection == "vertical":
            return np.ones(rows, np.float32) @ maps
        if self.projection == "horizontal":
            return maps @ np.ones(cols, np.float32)
        return maps.reshape(n_images, n_paths, -1) @ _polar_matrix(rows, cols, self.projection)
