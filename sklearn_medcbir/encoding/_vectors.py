"""What the steps from vectors to vectors have in common."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..utils.base import Transformer, VectorOutputMixin

_SMALLEST = float(np.finfo(np.float32).tiny)


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    """Raise the size of each value to a power, and keep its sign."""
    if power == 1:
        return values
    # NumPy's power has no vector code on many processors, and a slow path for zeros on the rest.
    factors = np.abs(values)
    np.log(np.maximum(factors, _SMALLEST, out=factors), out=factors)
    factors *= float(power) - 1
    return np.multiply(values, np.exp(factors, out=factors), out=factors)


def to_unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1, in place. A row of zeros stays."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    return vectors


class VectorStep(VectorOutputMixin, Transformer):
    """A step that is fitted on an array of shape ``(n, d)``."""

    n_features_in_: int

    def _check_vectors(self, X: Any, *, fitting: bool = False) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=fitting)
