"""Vectors of locally aggregated descriptors."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from ..utils.pickling import public
from ..utils.validation import check_integer, check_number
from ._codebook import CodebookEncoder
from ._vectors import signed_power, to_unit_length

_PRIOR_COUNT = 0.1  # As a share of a word's mean count. It damps words that an image hardly uses.
_FAINTEST = -30  # Below this, exponentials turn subnormal and slow.


@public
class VLADEncoder(CodebookEncoder):
    """Describe an image by how its local descriptors differ from the words nearest to them.

    For each word it sums the residuals and the excess of their squares, and divides by the root
    of the word's count, as a Fisher vector does. The result has unit length.

    Parameters
    ----------
    n_words : int, default=48
        Size of the codebook, which k-means learns from a bounded sample.
    softness : float, default=0.1
        How far a descriptor is shared between words at a similar distance. Sharing keeps the
        vector steady when an image shifts a little.
    power : float, default=0.7
        Each value is raised to this, with its sign kept, so that no one texture dominates.
    random_state : int or RandomState, default=None
        Seeds the sample and k-means.

    Attributes
    ----------
    codebook_ : array of shape (n_words, d)
    variance_ : float
        The mean square of a residual's components.
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import VLADEncoder
    >>> descriptors = np.random.default_rng(0).normal(size=(3, 64, 5))
    >>> VLADEncoder(n_words=4).fit_transform(descriptors).shape
    (3, 40)
    """

    def __init__(
        self,
        *,
        n_words: int = 48,
        softness: float = 0.1,
        power: float = 0.7,
        random_state: Any = None,
    ) -> None:
        self.n_words = n_words
        self.softness = softness
        self.power = power
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the codebook from descriptors of shape ``(n, descriptors, d)``."""
        check_integer("n_words", self.n_words)
        check_number("softness", self.softness, strict=True)
        check_number("power", self.power, 0, 1, strict=True)
        error = self._learn(self._check_descriptors(X), check_random_state(self.random_state))
        # With a word for every descriptor nothing is left over, and any scale will do.
        exact = error <= 1e-10 * np.square(self.codebook_).sum(axis=1).mean()
        self.variance_ = 1.0 if exact else float(error / self.n_features_in_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give float32 vectors of shape ``(n, 2 * n_words * d)``."""
        descriptors = self._check_fitted_descriptors(X)
        n_images, count, length = descriptors.shape
        words, variance = self.codebook_ - self._centre, self.variance_
        vectors = np.empty((n_images, 2, len(words), length), np.float32)
        ones = np.ones((count, 1), np.float32)
        sharpness = 1 / (self.softness * variance * length)
        for block, centred, shares in self._scores(descriptors, sharpness):
            shares -= shares.max(axis=1, keepdims=True)
            np.exp(np.maximum(shares, _FAINTEST, out=shares), out=shares)
            shares *= 1 / shares.sum(axis=1, keepdims=True)
            counts, sums = (shares @ ones).repeat(length, axis=2), shares @ centred
            residuals = sums - counts * words
            squares = shares @ np.square(centred, out=centred) - words * (sums + residuals)
            damping = (counts + _PRIOR_COUNT * count / len(words)) * variance
            damping = 1 / np.sqrt(damping)
            out = vectors[block]
            out[:, 0] = residuals * damping
            out[:, 1] = (squares - counts * variance) * damping * (2 * variance) ** -0.5
            out[:] = signed_power(out, self.power)
        return to_unit_length(vectors.reshape(n_images, -1))

    @property
    def _n_features_out(self) -> int:
        return 2 * self.codebook_.size
