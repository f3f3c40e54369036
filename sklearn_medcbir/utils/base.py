"""What all estimators of this package have in common."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags


class Transformer(TransformerMixin, BaseEstimator):
    """A step whose output is float32."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class StatelessTransformer(Transformer):
    """A step that learns nothing, on images or maps, so ``BatchedTransformer`` can run it."""

    def _check_parameters(self) -> None:
        """Raise a ValueError for a bad parameter. ``transform`` calls this too."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters; there is nothing to learn."""
        self._check_parameters()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class ArrayOutputMixin:
    """For a step with no named output columns, which ``Pipeline.set_output`` passes over."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Do nothing: the output has no named columns, so it stays an array."""
        return self


class VectorOutputMixin:
    """For a step that gives one vector an image. Naming the columns enables ``set_output``."""

    _n_features_out: Any

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns by the class and a number."""
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{at}" for at in range(self._n_features_out)], dtype=object)
