"""What the encoders that learn a codebook have in common."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Transformer, VectorOutputMixin
from .._parallel import one_thread
from .._validation import check_stack, check_width

_SAMPLES_A_WORD = 50
_MIN_SAMPLES = 10_000
_MAX_ITERATIONS = 20
_BLOCK = 2**11  # Descriptors assigned at once, so that their scores stay in the cache.


class CodebookEncoder(VectorOutputMixin, Transformer):
    """A step that assigns each local descriptor of an image to the nearest of ``n_words``."""

    n_words: int
    codebook_: np.ndarray

    def _check_descriptors(self, X: Any) -> np.ndarray:
        source = "ProjectionCompressor or LocalVectors"
        return check_stack(X, self, ("n", "descriptors", "d"), source)

    def _learn(self, descriptors: np.ndarray, rng: np.random.RandomState) -> None:
        """Run k-means on a bounded sample of the descriptors."""
        from sklearn.cluster import KMeans  # Slow to import, and a search needs none of it.

        n_images, per_image, length = descriptors.shape
        total = n_images * per_image
        if total < self.n_words:
            raise ValueError(
                f"{type(self).__name__} got {total} descriptors from n_samples={n_images} images, "
                f"fewer than n_words={self.n_words}. Lower n_words or fit on more images."
            )
        size = min(total, max(_MIN_SAMPLES, _SAMPLES_A_WORD * self.n_words))
        seed = rng.randint(2**31)
        picks = np.random.default_rng(seed).choice(total, size, replace=False)
        # Seeds drawn by density give words of even use, where k-means++ spends many on outliers.
        kmeans = KMeans(
            self.n_words, init="random", n_init=1, max_iter=_MAX_ITERATIONS, random_state=seed
        )
        with one_thread(), warnings.catch_warnings():
            # Blank images give fewer distinct descriptors than words. Spare words stay unused.
            warnings.simplefilter("ignore", ConvergenceWarning)
            kmeans.fit(descriptors[np.divmod(picks, per_image)])
        self.codebook_ = kmeans.cluster_centers_.astype(np.float32)
        self.n_features_in_ = length

    def _check_fitted_descriptors(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        descriptors = self._check_descriptors(X)
        check_width(descriptors, self, self.n_features_in_)
        return descriptors

    def _assign(self, descriptors: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """For each block of images, the nearest word to each descriptor."""
        centre = self.codebook_.mean(axis=0)  # Keeps the products small, and so precise.
        words = self.codebook_ - centre
        offsets = 0.5 * np.square(words).sum(axis=1)
        step = max(1, _BLOCK // descriptors.shape[1])
        for start in range(0, len(descriptors), step):
            block = slice(start, start + step)
            scores = (descriptors[block] - centre) @ words.T
            scores -= offsets
            yield block, scores.argmax(axis=2)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
