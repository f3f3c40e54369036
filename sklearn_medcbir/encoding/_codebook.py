"""What the encoders that learn a codebook have in common."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..utils.base import VectorOutputMixin
from ..utils.parallel import one_thread
from ._local import LocalStep, sample_places

_SAMPLES_A_WORD = 50
_MAX_ITERATIONS = 20
_BLOCK = 2**11  # Descriptors assigned at once, so that their scores stay in the cache.


class CodebookEncoder(VectorOutputMixin, LocalStep):
    """A step that assigns each local descriptor of an image to the nearest of ``n_words``."""

    n_words: int
    codebook_: np.ndarray

    def _learn(self, descriptors: np.ndarray, rng: np.random.RandomState) -> float:
        """Run k-means on a bounded sample, and give the mean squared distance to a word."""
        from sklearn.cluster import KMeans  # Slow to import, and a search needs none of it.

        n_images, per_image, length = descriptors.shape
        total = n_images * per_image
        if total < self.n_words:
            raise ValueError(
                f"{type(self).__name__} got {total} descriptors from n_samples={n_images} images, "
                f"fewer than n_words={self.n_words}. Lower n_words or fit on more images."
            )
        sample = descriptors[sample_places(descriptors, _SAMPLES_A_WORD * self.n_words, rng)]
        # k-means++ would take about as long as the iterations do, and retrieves no better.
        kmeans = KMeans(
            self.n_words, init="random", n_init=1, max_iter=_MAX_ITERATIONS, random_state=rng
        )
        with one_thread(), warnings.catch_warnings():
            # Blank images give fewer distinct descriptors than words. Spare words stay unused.
            warnings.simplefilter("ignore", ConvergenceWarning)
            kmeans.fit(sample)
        self.codebook_ = kmeans.cluster_centers_.astype(np.float32)
        self.n_features_in_ = length
        return kmeans.inertia_ / len(sample)

    def _scores(
        self, descriptors: np.ndarray, scale: float = 1.0
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each block of images, their descriptors less ``_centre``, and the words' scores.

        A score is ``scale`` times minus half the squared distance, plus a term that is the same
        for all words. The scores have the shape ``(images, words, descriptors)``.
        """
        words = self.codebook_ - self._centre
        offsets = np.float32(scale / 2) * np.square(words).sum(axis=1, keepdims=True)
        words *= scale
        # Whole images are subtracted several times faster than one short row after another.
        centres = np.tile(self._centre, (descriptors.shape[1], 1))
        offsets = offsets.repeat(descriptors.shape[1], axis=1)
        step = max(1, _BLOCK // descriptors.shape[1])
        for start in range(0, len(descriptors), step):
            block = slice(start, start + step)
            centred = descriptors[block] - centres
            scores = words @ centred.transpose(0, 2, 1)
            scores -= offsets
            yield block, centred, scores

    @property
    def _centre(self) -> np.ndarray:
        """Measuring from near the mean keeps the products small, and so precise.

        From the mean itself, a component that never varies, such as the colour of grey images,
        would be mere rounding. Its products would be subnormal floats, which are very slow.
        """
        return self.codebook_.mean(axis=0) + np.float32(1e-3) * self.codebook_.std(axis=0).max()
