"""What the steps that learn from local descriptors have in common."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..utils.base import Transformer
from ..utils.validation import check_stack, check_width

_MIN_SAMPLE = 10_000


def sample_places(
    descriptors: np.ndarray, size: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """The images and the places in them of ``size`` random descriptors, but at least 10,000."""
    n_images, per_image, _ = descriptors.shape
    total = n_images * per_image
    generator = np.random.default_rng(rng.randint(2**31 - 1))  # It shuffles only what it picks.
    picks = generator.choice(total, min(total, max(size, _MIN_SAMPLE)), replace=False)
    return np.divmod(picks, per_image)


class LocalStep(Transformer):
    """A step that is fitted on an array of shape ``(n, descriptors, d)``."""

    n_features_in_: int

    def _check_descriptors(self, X: Any) -> np.ndarray:
        source = "ProjectionCompressor or PositionVectors"
        return check_stack(X, self, ("n", "descriptors", "d"), source)

    def _check_fitted_descriptors(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        descriptors = self._check_descriptors(X)
        check_width(descriptors, self, self.n_features_in_)
        return descriptors

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
