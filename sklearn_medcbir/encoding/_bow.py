"""The bag of words."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from ..utils.labels import encode_labels
from ..utils.pickling import public
from ..utils.validation import check_integer
from ._codebook import CodebookEncoder


@public
class BoWEncoder(CodebookEncoder):
    """Count how many of an image's local descriptors are nearest to each word of a codebook.

    Parameters
    ----------
    n_words : int, default=200
        Size of the codebook, which k-means learns.
    images_per_class : int, default=None
        Learn from this many random images of each class, which needs ``y``. The HCSC paper takes
        three. None learns from all images. Either way k-means sees a bounded sample of their
        descriptors: 50 a word, and no fewer than 10,000.
    random_state : int or RandomState, default=None
        Seeds the sample and k-means.

    Attributes
    ----------
    codebook_ : array of shape (n_words, d)
    n_features_in_ : int
        ``d``, the length of a descriptor.

    References
    ----------
    R. Lan and Y. Zhou, "Medical image retrieval via histogram of compressed scattering
    coefficients", 2017.

    Examples
    --------
    >>> from sklearn_medcbir import BoWEncoder
    >>> descriptors = [[[0.0], [0.1], [0.2], [9.0]]]
    >>> sorted(BoWEncoder(n_words=2, random_state=0).fit_transform(descriptors)[0].tolist())
    [0.25, 0.75]
    """

    def __init__(
        self, *, n_words: int = 200, images_per_class: int | None = None, random_state: Any = None
    ) -> None:
        self.n_words = n_words
        self.images_per_class = images_per_class
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the codebook from descriptors of shape ``(n, descriptors, d)``."""
        check_integer("n_words", self.n_words)
        descriptors, rng = self._check_descriptors(X), check_random_state(self.random_state)
        if self.images_per_class is not None:
            descriptors = descriptors[self._pick_by_class(y, len(descriptors), rng)]
        self._learn(descriptors, rng)
        return self

    def _pick_by_class(self, y: Any, n_images: int, rng: np.random.RandomState) -> np.ndarray:
        check_integer("images_per_class", self.images_per_class)
        classes, codes = encode_labels([None] * n_images if y is None else y, n_images)
        if len(classes) == 0:
            raise ValueError(
                f"images_per_class={self.images_per_class} requires y to be passed, but the target "
                "y is None. Pass labels to fit, or set images_per_class=None."
            )
        members = (np.flatnonzero(codes == code) for code in range(len(classes)))
        return np.concatenate([rng.permutation(at)[: self.images_per_class] for at in members])

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 histograms of shape ``(n, n_words)``, whose rows sum to 1."""
        descriptors = self._check_fitted_descriptors(X)
        histograms = np.empty((len(descriptors), len(self.codebook_)), np.float32)
        for block, _, scores in self._scores(descriptors):
            nearest = scores.argmax(axis=1)
            histograms[block] = [np.bincount(at, minlength=len(self.codebook_)) for at in nearest]
        histograms /= descriptors.shape[1]
        return histograms

    @property
    def _n_features_out(self) -> int:
        return len(self.codebook_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.images_per_class is not None
        return tags
