"""What the steps from vectors to vectors have in common."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from ..utils.base import Transformer, VectorOutputMixin


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    """Raise the size of each value to a power, and keep its sign."""
    return values if power == 1 else np.copysign(np.abs(values) ** float(power), values)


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
