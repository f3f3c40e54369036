"""Learning from labels which differences matter."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import Tags

from ..utils.labels import UNLABELLED, encode_labels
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
    query. The vector itself is kept, so the order inside a class stays visual.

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
        from sklearn.covariance import shrunk_covariance

        check_number("weight", self.weight)
        check_number("shrinkage", self.shrinkage, 0, 1, strict=True)
        check_number("temperature", self.temperature, strict=True)
        if y is None:
            raise ValueError(
                "LabelEmbedding requires y to be passed, but the target y is None. "
                "Pass labels to fit, or use supervised=False."
            )
        vectors = self._check_vectors(X, fitting=True)
        classes, codes = encode_labels(y, len(vectors))
        if len(classes) < 2:
            raise ValueError(
                f"LabelEmbedding got labels of {len(classes)} class(es), but needs two or more to "
                "learn what sets them apart. Pass more labels, or use supervised=False."
            )
        vectors, codes = vectors[codes != UNLABELLED].astype(np.float64), codes[codes != UNLABELLED]
        means = np.array([vectors[codes == code].mean(axis=0) for code in range(len(classes))])
        residuals = vectors - means[codes]
        with one_blas_thread():
            covariance = shrunk_covariance(residuals.T @ residuals / len(vectors), self.shrinkage)
            # Classes of one image have no spread of their own.
            covariance += np.eye(len(covariance)) * (1e-3 * vectors.var(axis=0).mean() + 1e-12)
            coef = np.linalg.solve(covariance, (means - means.mean(axis=0)).T).T
        self.classes_, self.coef_ = classes, coef
        self.intercept_ = -0.5 * np.sum(coef * (means + means.mean(axis=0)), axis=1)
        self.class_vectors_ = _class_vectors(len(classes))
        return self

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
