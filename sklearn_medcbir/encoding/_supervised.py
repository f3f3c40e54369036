"""Learning from labels which differences matter."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..utils.labels import UNLABELLED, encode_label_sets
from ..utils.parallel import one_blas_thread
from ..utils.pickling import public
from ..utils.validation import check_number
from ._vectors import VectorStep, to_unit_length

_MOST_COLUMNS = 128


@public
class LabelEmbedding(VectorStep):
    """Append to each vector how likely each class is, so that L2 ranks by class, then by look.

    The probabilities come from a linear discriminant with equal priors, so a rare class counts as
    much as a common one. An unlabelled image, whose label is None, is placed by its look like any
    query. An image with several labels teaches each of them. The vector itself is kept, so the
    order inside a class stays visual.

    Parameters
    ----------
    weight : float, default=1.0
        The length of the class part. The default suits input of unit length, as
        :class:`VectorReducer` gives it.
    shrinkage : float, default=0.2
        How far the covariance within classes is drawn towards a sphere.
    temperature : float, default=2.0
        Above 1, it softens the probabilities, so that a near copy gets nearly the same ones.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_classes, d)
    intercept_ : array of shape (n_classes,)
    class_vectors_ : array of shape (n_classes, min(n_classes, 128))
        What is appended for an image that is surely of that class.
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn_medcbir import LabelEmbedding
    >>> X, y = [[0.0], [0.1], [0.9], [1.0], [0.8]], ["a", "a", "b", "b", None]
    >>> LabelEmbedding().fit(X, y).transform([[0.75]]).round(2)
    array([[0.75, 0.  , 1.  ]], dtype=float32)
    """

    def __init__(
        self, *, weight: float = 1.0, shrinkage: float = 0.2, temperature: float = 2.0
    ) -> None:
        self.weight = weight
        self.shrinkage = shrinkage
        self.temperature = temperature

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the classes from vectors of shape ``(n, d)`` and their labels."""
        check_number("weight", self.weight)
        check_number("shrinkage", self.shrinkage, 0, 1, strict=True)
        check_number("temperature", self.temperature, strict=True)
        if y is None:
            raise ValueError(
                "LabelEmbedding requires y to be passed, but the target y is None. "
                "Pass labels to fit, or use supervised=False."
            )
        vectors = self._check_vectors(X, fitting=True)
        classes, codes = encode_label_sets(y, len(vectors))
        if len(classes) < 2:
            raise ValueError(
                f"LabelEmbedding got labels of {len(classes)} class(es), but needs two or more to "
                "learn what sets them apart. Pass more labels, or use supervised=False."
            )
        self.classes_, self.class_vectors_ = classes, _class_vectors(len(classes))
        self._learn(vectors, codes)
        return self

    def relearn(self, X: Any, y: Any) -> Self:
        """Give a copy that has learnt the same classes from other vectors alone.

        Its output can be compared with this estimator's. So a copy that never saw one patient can
        place that patient's images among the images that this estimator has placed.

        Parameters
        ----------
        X : array of shape (n, d)
        y : array-like of shape (n,)
            Labels outside ``classes_`` teach nothing. A class with no image gets no probability.
        """
        check_is_fitted(self)
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        relearnt = copy(self)
        relearnt.coef_ = np.zeros_like(self.coef_)
        relearnt.intercept_ = np.zeros_like(self.intercept_)
        if len(X):
            classes, codes = encode_label_sets(y, len(X))
            known = [places.get(label, UNLABELLED) for label in classes.tolist()]
            codes = np.array([*known, UNLABELLED])[codes]
            if (codes != UNLABELLED).any():
                relearnt._learn(self._check_vectors(X), codes)
        return relearnt

    def _learn(self, vectors: np.ndarray, codes: np.ndarray) -> None:
        """Fit the discriminant. An image with several labels counts once for each."""
        rows, columns = np.nonzero(codes != UNLABELLED)
        present, codes = np.unique(codes[rows, columns], return_inverse=True)
        vectors = vectors[rows].astype(np.float64)
        means = np.array([vectors[codes == code].mean(axis=0) for code in range(len(present))])
        residuals = vectors - means[codes]
        with one_blas_thread():
            covariance = residuals.T @ residuals / len(vectors)
            sphere = self.shrinkage * covariance.diagonal().mean()
            # Classes of one image have no spread of their own.
            sphere += 1e-3 * vectors.var(axis=0).mean() + 1e-12
            covariance = (1 - self.shrinkage) * covariance + sphere * np.eye(len(covariance))
            coef = np.linalg.solve(covariance, (means - means.mean(axis=0)).T).T
        self.coef_ = np.zeros((len(self.classes_), vectors.shape[1]))
        self.intercept_ = np.full(len(self.classes_), -np.inf)
        self.coef_[present] = coef
        self.intercept_[present] = -0.5 * np.sum(coef * (means + means.mean(axis=0)), axis=1)

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 vectors of shape ``(n, d + min(n_classes, 128))``."""
        vectors = self._check_vectors(X)
        chances = softmax((vectors @ self.coef_.T + self.intercept_) / self.temperature, axis=1)
        chances[chances < 1e-12] = 0  # Subnormal floats would slow every search down.
        return np.hstack([vectors, self.weight * chances @ self.class_vectors_], dtype=np.float32)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_ + self.class_vectors_.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _class_vectors(n_classes: int) -> np.ndarray:
    """Unit vectors at right angles, or for very many classes nearly so."""
    if n_classes <= _MOST_COLUMNS:
        return np.eye(n_classes)
    return to_unit_length(np.random.default_rng(0).standard_normal((n_classes, _MOST_COLUMNS)))
