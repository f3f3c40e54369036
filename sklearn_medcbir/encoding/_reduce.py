"""Short vectors from long ones."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.extmath import randomized_svd

from ..utils.parallel import one_blas_thread
from ..utils.pickling import public
from ..utils.validation import check_integer
from ._vectors import VectorStep, to_unit_length

_SAMPLE = 4_000
_ROUNDING = 1e-6  # A direction with less than this share of the largest variance holds no more.
_IMAGES_A_NEIGHBOR = 16
_MOST_NEIGHBORS = 50
_RIDGE = 3  # Times the mean variance among neighbours. More plays directions down less.


def _principal_axes(sample: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """Up to ``count`` orthonormal rows along which centred vectors vary most.

    Long vectors are met only twice, where a randomized SVD of them would take six passes.
    """
    few = len(sample) < sample.shape[1]
    products = sample @ sample.T if few else sample.T @ sample
    _, variances, axes = randomized_svd(
        products, count, n_iter=1, power_iteration_normalizer="LU", random_state=rng
    )
    axes = axes[variances > _ROUNDING * variances[0]]
    return to_unit_length(axes @ sample) if few else axes


def _discount_local_variation(vectors: np.ndarray) -> np.ndarray:
    """A matrix that partly whitens the differences between vectors and their neighbours."""
    n_vectors, length = vectors.shape
    count = min(n_vectors // _IMAGES_A_NEIGHBOR, _MOST_NEIGHBORS)
    if count < 2:
        return np.eye(length)
    nearest = np.argpartition(-vectors @ vectors.T, count, axis=1)[:, :count]
    residuals = vectors - sum(vectors[column] for column in nearest.T) / count
    variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
    ridge = _RIDGE * variances.mean() + 1e-6
    return axes * np.sqrt(ridge / (variances + ridge)) @ axes.T


@public
class VectorReducer(VectorStep):
    """Shorten vectors to their principal components, and scale them to unit length.

    Unlike ``PCA`` it gives ``n_components`` values from any number of images. Where those span
    fewer directions, random ones make up the rest, so that images added later still differ.

    It also plays down the directions in which an image differs from its nearest neighbours.
    Those hold mostly chance, and the others hold what sets kinds of image apart.

    Parameters
    ----------
    n_components : int, default=256
        The length of the output, unless the input is shorter.
    random_state : int or RandomState, default=None
        Seeds the sample of at most 4,000 vectors that it is fitted on, and the solver.

    Attributes
    ----------
    mean_ : array of shape (d,)
    components_ : array of shape (n_components, d)
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import VectorReducer
    >>> VectorReducer(n_components=16).fit_transform(np.eye(5, 100)).shape
    (5, 16)
    """

    def __init__(self, *, n_components: int = 256, random_state: Any = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the components from vectors of shape ``(n, d)``."""
        check_integer("n_components", self.n_components)
        vectors, rng = self._check_vectors(X, fitting=True), check_random_state(self.random_state)
        sample = vectors[rng.permutation(len(vectors))[:_SAMPLE]]
        self.mean_ = sample.mean(axis=0)
        sample -= self.mean_
        length = min(self.n_components, sample.shape[1])
        with one_blas_thread():
            axes = _principal_axes(sample, length, rng)
            if len(axes) < length:
                spare = rng.standard_normal((length - len(axes), sample.shape[1]))
                axes = np.linalg.qr(np.vstack([axes, spare]).T).Q.T
            axes = _discount_local_variation(to_unit_length(sample @ axes.T)) @ axes
        self.components_ = np.ascontiguousarray(axes, np.float32)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 vectors of shape ``(n, n_components)``."""
        return to_unit_length((self._check_vectors(X) - self.mean_) @ self.components_.T)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
