"""The distribution of intensities, in a whole image and in its cells."""

from typing import Any

import numpy as np

from ..utils.base import ArrayOutputMixin, StatelessTransformer, VectorOutputMixin
from ..utils.pickling import public
from ..utils.validation import check_images, check_integer, check_unit_range

_FINE = 8  # Steps inside a bin, by which a value is shared with the next one.


@public
class IntensityHistogram(VectorOutputMixin, StatelessTransformer):
    """The share of an image's pixels at each intensity.

    Takes intensities from 0 to 1, as ``ImageLoader(intensity="auto")`` gives them. That scale is
    fixed for CT, so there the histogram is one of absolute Hounsfield units.

    Parameters
    ----------
    n_bins : int, default=129
        Their centres run from 0 to 1, and a value is shared between the nearest two. The default
        puts them 16 Hounsfield units apart.

    Examples
    --------
    >>> from sklearn_medcbir import IntensityHistogram
    >>> IntensityHistogram(n_bins=3).transform([[[0, 0], [0, 1]]])
    array([[0.75, 0.  , 0.25]], dtype=float32)
    """

    def __init__(self, *, n_bins: int = 129) -> None:
        self.n_bins = n_bins

    def _check_parameters(self) -> None:
        check_integer("n_bins", self.n_bins, 2)

    def transform(self, X: Any) -> np.ndarray:
        """Turn grey images of any sizes into float32 vectors of shape ``(n, n_bins)``."""
        self._check_parameters()
        images, steps = check_images(X, self), _FINE * (self.n_bins - 1)
        counts = np.zeros((len(images), self.n_bins * _FINE), np.float32)
        for at, image in enumerate(images):
            check_unit_range(image, self, at)
            levels = (image.clip(0, 1) * np.float32(steps) + 0.5).astype(np.intp)
            counts[at] = np.bincount(levels.ravel(), minlength=counts.shape[1]) / image.size
        fine = counts.reshape(len(images), self.n_bins, _FINE)
        upper = np.arange(_FINE, dtype=np.float32) / _FINE
        histograms = fine @ (1 - upper)
        histograms[:, 1:] += fine[:, :-1] @ upper
        return histograms

    @property
    def _n_features_out(self) -> int:
        return self.n_bins


@public
class LocalQuantiles(ArrayOutputMixin, StatelessTransformer):
    """Maps of the darkest, middle and brightest values in each cell of a grid.

    These are the 5%, 50% and 95% quantiles. They tell bright spots from dark ones, which the
    modulus of a wavelet cannot.

    Parameters
    ----------
    cell : int, default=8
        The side of a cell in pixels. The default gives the grid of :class:`ScatteringTransformer`'s
        defaults where the image's sides are multiples of 16. Pixels past the last cell are unused.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalQuantiles
    >>> LocalQuantiles().transform(np.arange(64).reshape(1, 8, 8)).ravel()
    array([ 3., 32., 60.], dtype=float32)
    """

    def __init__(self, *, cell: int = 8) -> None:
        self.cell = cell

    def _check_parameters(self) -> None:
        check_integer("cell", self.cell)

    def transform(self, X: Any) -> np.ndarray:
        """Turn images of shape ``(n, rows, cols)`` into ``(n, 3, rows // cell, cols // cell)``."""
        self._check_parameters()
        images = np.asarray(check_images(X, self, min_side=self.cell, same_size=True), np.float32)
        cell = self.cell
        rows, cols = images.shape[1] // cell, images.shape[2] // cell
        cells = images[:, : rows * cell, : cols * cell].reshape(-1, rows, cell, cols, cell)
        values = np.sort(cells.swapaxes(2, 3).reshape(-1, rows, cols, cell**2))
        ranks = [int(share * cell**2) for share in (0.05, 0.5, 0.95)]
        return np.stack([values[..., rank] for rank in ranks], axis=1)
