"""How far an image's traits lie from those of a set."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ..neighbors import prepare, top_k
from ..utils.parallel import one_blas_thread
from ..utils.pickling import public

_MOST_KEPT = 2000
FEWEST_IMAGES = 20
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
    groups_ : array of shape (n_kept,) or None
        Their scans.
    whitening_ : array of shape (n_traits, n_traits)
        The scaling.
    limit_ : float
        The distance from which an image counts as odd.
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

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from traits of shape ``(n, n_traits)``.

        ``groups`` has a whole number from 0 for each image, equal within a scan. An image is then
        judged only against other scans, so that the slices of a foreign scan do not vouch for
        each other. That takes more than ten scans, and with fewer ``groups`` has no effect.
        """
        traits = validate_data(self, X, dtype=np.float32)
        rows = np.unique(traits, axis=0, return_index=True)[1]  # Copies make nothing typical.
        if len(rows) > _MOST_KEPT:
            rows = rows[np.linspace(0, len(rows) - 1, _MOST_KEPT).astype(int)]
        self.sample_ = traits[rows]
        has_groups = groups is not None and len(np.unique(np.asarray(groups)[rows])) > _NEIGHBORS
        self.groups_ = np.asarray(groups, np.int64)[rows] if has_groups else None
        self.whitening_ = np.eye(traits.shape[1], dtype=np.float32) / (2 * _LEAST_SPREAD)
        if len(rows) >= FEWEST_IMAGES:
            self.whitening_ = self._learn_whitening()
        distances, _ = self._other_images(self.sample_, self.groups_)
        median, high = np.quantile(distances, [0.5, 0.9])
        # The second term suits a set with a loose kind of image beside a tight one.
        limit = max(2.4 * median, 1.7 * high if len(rows) >= FEWEST_IMAGES else 0, _LEAST_LIMIT)
        self.limit_ = float(limit)
        return self

    def oddness(self, X: Any, groups: Any = None) -> np.ndarray:
        """The mean distance to the ten most similar other images, as a multiple of ``limit_``.

        Above 1, an image is odd. A handful of images of a foreign kind are all odd, even if they
        were in the set. ``groups`` is numbered as in ``fit``.
        """
        return self._other_images(self._check_traits(X), groups)[0] / self.limit_

    def is_unlike(self, X: Any) -> np.ndarray:
        """Whether each image lies beyond ``limit_`` from every image of the set.

        This is never said against a set of fewer than 20 distinct images.
        """
        distances, _ = self._nearest(self._check_traits(X), 1)
        return (distances[:, 0] > self.limit_) & (len(self.sample_) >= FEWEST_IMAGES)

    def _check_traits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=False)

    def _learn_whitening(self) -> np.ndarray:
        distances, rows = self._other_images(self.sample_, self.groups_)
        usual = distances <= np.quantile(distances, 0.9)  # The odd ones must not widen the scale.
        steps = self.sample_[usual, None] - self.sample_[rows[usual]]
        steps = steps.reshape(-1, self.n_features_in_).astype(np.float64)
        with one_blas_thread():
            variances, axes = np.linalg.eigh(steps.T @ steps / len(steps))
        # A small set cannot show all the ways in which its kind of image varies.
        floor = _LEAST_SPREAD**2 + variances.sum() / len(self.sample_)
        return (axes / np.sqrt(variances + floor)).astype(np.float32)

    def _other_images(self, traits: np.ndarray, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """The mean distance to the nearest kept images of other groups, and their rows."""
        if len(self.sample_) < 3:
            return np.zeros(len(traits)), np.empty((len(traits), 0), int)
        kept = np.arange(len(self.sample_)) if self.groups_ is None else self.groups_
        if groups is None or self.groups_ is None:  # An image that was kept is known by its traits.
            distances, rows = self._nearest(traits, 1)
            groups = np.where(distances[:, 0] < 0.05, kept[rows[:, 0]], -1)
        k = min(_NEIGHBORS, (len(kept) - 1) // 2)
        distances, rows = self._nearest(traits, k, query_groups=groups, gallery_groups=kept)
        return distances.mean(axis=1, dtype=np.float64), rows

    def _nearest(self, traits: np.ndarray, k: int, **groups: Any) -> tuple[np.ndarray, np.ndarray]:
        queries, kept = (prepare(rows @ self.whitening_, "l2") for rows in (traits, self.sample_))
        return top_k(queries, kept, k, "l2", **groups)
