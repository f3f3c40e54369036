"""How far an image's traits lie from those of a set."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ..neighbors import prepare, top_k
from ..utils.parallel import one_blas_thread
from ..utils.pickling import public

_MOST_KEPT = 2000
_FEWEST = 20
_NEIGHBORS = 10
# A trait that never varies in the set, such as the colour of X-rays, gets this spread.
_LEAST_SPREAD = 0.1
# Slices of one scan are so alike that any other scan would pass a limit drawn from them alone.
_LEAST_LIMIT = 10.0


@public
class Typicality(BaseEstimator):
    """Learn what is typical of a set of images from their :class:`ImageTraits`.

    Each direction among the traits is scaled by how much similar images differ in it. So the set
    may hold several kinds of image. Fitting takes milliseconds and always gives the same result.

    Attributes
    ----------
    sample_ : array of shape (n_kept, n_traits)
        The distinct traits that were given, or 2,000 of them.
    whitening_ : array of shape (n_traits, n_traits)
        The scaling.
    limit_ : float
        The distance from which an image counts as odd. It is infinite if the set has fewer than
        20 distinct images, which is too few to tell.
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.audit import ImageTraits, Typicality
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> images = make_phantoms().images
    >>> typicality = Typicality().fit(ImageTraits().transform(images[1:]))
    >>> noise = np.random.default_rng(0).random((64, 64, 3))
    >>> typicality.is_unlike(ImageTraits().transform([images[0], noise])).tolist()
    [False, True]
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from traits of shape ``(n, n_traits)``."""
        # Many copies of one picture do not make it typical.
        sample = np.unique(validate_data(self, X, dtype=np.float32), axis=0)
        if len(sample) > _MOST_KEPT:
            sample = sample[np.linspace(0, len(sample) - 1, _MOST_KEPT).astype(int)]
        self.sample_ = sample
        self.whitening_ = np.eye(sample.shape[1], dtype=np.float32)
        self.limit_ = np.inf
        if len(sample) >= _FEWEST:
            self.whitening_ = self._learn_whitening()
            median, high = np.quantile(self._mean_distances(sample), [0.5, 0.9])
            self.limit_ = float(max(2.3 * median, 1.6 * high, _LEAST_LIMIT))
        return self

    def oddness(self, X: Any) -> np.ndarray:
        """The mean distance to the ten most similar other images, as a multiple of ``limit_``.

        Above 1, an image is odd. A handful of images of a foreign kind are all odd, even if they
        were in the set.
        """
        return self._mean_distances(self._check_traits(X)) / self.limit_

    def is_unlike(self, X: Any) -> np.ndarray:
        """Whether each image lies beyond ``limit_`` from every image of the set."""
        distances, _ = self._nearest(self._check_traits(X), 1)
        return distances[:, 0] > self.limit_

    def _check_traits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=False)

    def _learn_whitening(self) -> np.ndarray:
        distances, rows = self._nearest(self.sample_, _NEIGHBORS + 1)
        reach = distances.sum(axis=1)
        usual = reach <= np.quantile(reach, 0.9)  # The odd ones must not widen the scale.
        steps = self.sample_[usual, None] - self.sample_[rows[usual, 1:]]
        steps = steps.reshape(-1, self.n_features_in_).astype(np.float64)
        with one_blas_thread():
            variances, axes = np.linalg.eigh(steps.T @ steps / len(steps))
        return (axes / np.sqrt(np.abs(variances) + _LEAST_SPREAD**2)).astype(np.float32)

    def _mean_distances(self, traits: np.ndarray) -> np.ndarray:
        k = min(_NEIGHBORS, len(self.sample_) - 1)
        distances, rows = self._nearest(traits, k + 1)
        is_kept = (traits == self.sample_[rows[:, 0]]).all(axis=1, keepdims=True)
        others = np.where(is_kept, distances[:, 1:], distances[:, :-1])
        return others.sum(axis=1, dtype=np.float64) / max(k, 1)

    def _nearest(self, traits: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        queries, gallery = (
            prepare(rows @ self.whitening_, "l2") for rows in (traits, self.sample_)
        )
        return top_k(queries, gallery, k, "l2")
