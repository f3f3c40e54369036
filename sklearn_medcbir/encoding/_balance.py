"""Putting blocks of features on an equal footing."""

from typing import Any, Self

import numpy as np

from ..utils.pickling import public
from ..utils.validation import check_choice, check_number
from ._vectors import VectorStep, signed_power

_FLOOR = 0.01  # Of the mean variance, so that a feature that hardly varies is not blown up.


@public
class BlockBalancer(VectorStep):
    """Centre a block of features and scale it, as a whole, to a total variance of 1.

    End each branch of a ``FeatureUnion`` with it. Then the ``transformer_weights`` say how much
    each block counts, whatever its length and unit.

    Parameters
    ----------
    power : float, default=1.0
        First raise each value to this, with its sign kept. For histograms, 0.5 turns L2 into the
        Hellinger distance.
    standardize : bool, default=False
        Also give the features inside the block about the same variance each.

    Attributes
    ----------
    mean_ : array of shape (d,)
    scale_ : array of shape (d,)
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn_medcbir import BlockBalancer
    >>> BlockBalancer().fit_transform([[0, 10], [6, 18]])
    array([[-0.6, -0.8],
           [ 0.6,  0.8]], dtype=float32)
    """

    def __init__(self, *, power: float = 1.0, standardize: bool = False) -> None:
        self.power = power
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the mean and spread of vectors of shape ``(n, d)``."""
        check_number("power", self.power, 0, 1, strict=True)
        check_choice("standardize", self.standardize, (False, True))
        vectors = signed_power(self._check_vectors(X, fitting=True), self.power)
        self.mean_ = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
        variances, scale = vectors.var(axis=0), np.ones_like(self.mean_)
        # The spread of identical vectors is only rounding.
        if variances.sum() > 1e-8 * np.square(self.mean_).sum():
            if self.standardize:
                scale = np.sqrt(variances + _FLOOR * variances.mean())
            scale *= np.sqrt(np.sum(variances / scale**2))
        self.scale_ = scale
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 vectors of the same shape."""
        vectors = signed_power(self._check_vectors(X), self.power) - self.mean_
        vectors /= self.scale_
        return vectors

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_
