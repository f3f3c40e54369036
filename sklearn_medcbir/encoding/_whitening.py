"""A metric for local descriptors."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from ..utils.base import ArrayOutputMixin
from ..utils.parallel import one_blas_thread
from ..utils.pickling import public
from ..utils.validation import check_number
from ._local import LocalStep, sample_places

_SAMPLE = 20_000
_RIDGE = 0.02  # Added to the variance of each direction, whose mean is 1.


@public
class LocalWhitener(ArrayOutputMixin, LocalStep):
    """Put the components of local descriptors on one scale, and weaken what they share.

    Parameters
    ----------
    own_mean : float, default=0.75
        The share of each image's own mean descriptor to subtract. That mean mostly reflects the
        scanner or the stain, while what varies inside the image reflects its content.
    strength : float, default=0.5
        0 only standardises the components, and 1 also decorrelates them fully.
    floor : float, default=0.005
        Added to each component's standard deviation, so that one that hardly varies, such as
        colour in a grey archive, is not blown up.
    random_state : int or RandomState, default=None
        Seeds the sample of 20,000 descriptors that it is fitted on.

    Attributes
    ----------
    mean_ : array of shape (d,)
    matrix_ : array of shape (d, d)
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import LocalWhitener
    >>> descriptors = np.random.default_rng(0).normal(0, [1, 100], (5, 200, 2))
    >>> LocalWhitener().fit_transform(descriptors).std(axis=(0, 1)).round()
    array([1., 1.], dtype=float32)
    """

    def __init__(
        self,
        *,
        own_mean: float = 0.75,
        strength: float = 0.5,
        floor: float = 0.005,
        random_state: Any = None,
    ) -> None:
        self.own_mean = own_mean
        self.strength = strength
        self.floor = floor
        self.random_state = random_state

    def _own_part(self, descriptors: np.ndarray) -> np.ndarray:
        count = descriptors.shape[1]
        return np.full((1, count), self.own_mean / count, np.float32) @ descriptors

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the metric from descriptors of shape ``(n, descriptors, d)``."""
        check_number("own_mean", self.own_mean, 0, 1)
        check_number("strength", self.strength, 0, 1)
        check_number("floor", self.floor, strict=True)
        descriptors, rng = self._check_descriptors(X), check_random_state(self.random_state)
        with one_blas_thread():
            images, places = sample_places(descriptors, _SAMPLE, rng)
            own_parts = self._own_part(descriptors)[images, 0]
            sample = (descriptors[images, places] - own_parts).astype(np.float64)
            mean, scale = sample.mean(axis=0), sample.std(axis=0) + self.floor
            sample = (sample - mean) / scale
            variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        # Turning back keeps each component's meaning, and undoes the axes' arbitrary signs.
        matrix = axes * (variances + _RIDGE) ** (-self.strength / 2) @ axes.T / scale[:, None]
        self.mean_, self.matrix_ = mean.astype(np.float32), matrix.astype(np.float32)
        self.n_features_in_ = len(mean)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 descriptors of the same shape."""
        descriptors = self._check_fitted_descriptors(X)
        whitened = descriptors @ self.matrix_
        whitened -= (self._own_part(descriptors) + self.mean_) @ self.matrix_
        return whitened
