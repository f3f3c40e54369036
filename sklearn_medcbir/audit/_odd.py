"""The estimator that ranks the images that do not belong."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.validation import check_is_fitted

from ..utils.pickling import public
from ..utils.validation import check_number
from ._survey import ImageEstimator, images_for, survey
from ._typicality import Typicality


@public
class OddImageDetector(OutlierMixin, ImageEstimator):
    """Rank the images that do not belong, such as another modality, a screenshot or a blank.

    An image is odd if its :class:`~sklearn_medcbir.audit.ImageTraits` lie far from those of its ten
    nearest images. Copies count once, and in a set of more than ten scans an image is compared only
    with other scans. The detector finds another kind of picture, and not a rare disease.

    Parameters
    ----------
    contamination : "auto" or float, default="auto"
        The share of the fitted images to call odd. ``"auto"`` calls an image odd if its oddness is
        above 1, which in a clean set is almost none.
    n_jobs : int, default=-1
        The number of cores. -1 uses all.

    Attributes
    ----------
    oddness_ : array of shape (n_images,)
        For each fitted image, about 0.4 if it is typical, and above 1 if it is odd.
    offset_ : float
        ``decision_function`` is ``score_samples`` less this.
    typicality_ : Typicality
        What was learnt.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir.audit import OddImageDetector
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> images = [np.zeros((64, 64)), *make_phantoms().images]
    >>> np.flatnonzero(OddImageDetector().fit_predict(images) == -1).tolist()
    [0]
    """

    def __init__(self, *, contamination: float | str = "auto", n_jobs: int | None = -1) -> None:
        self.contamination = contamination
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is typical of paths, frames, regions or arrays, and rank them."""
        if self.contamination != "auto":
            check_number("contamination", self.contamination, 0, 0.5, strict=True)
        found = survey(images_for(self, X), traits=True, n_jobs=self.n_jobs)
        self.typicality_ = Typicality().fit(found.traits, groups=found.stacks.codes)
        self.oddness_ = self.typicality_.oddness(found.traits, found.stacks.codes)
        self.offset_ = -1.0
        if self.contamination != "auto":
            self.offset_ = float(np.quantile(-self.oddness_, float(self.contamination)))
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and give -1 for each odd image and 1 for each other."""
        self.fit(X)
        return np.where(-self.oddness_ < self.offset_, -1, 1)

    def score_samples(self, X: Any) -> np.ndarray:
        """The oddness of each image with a minus sign, so that low is odd, as in scikit-learn."""
        check_is_fitted(self)
        found = survey(images_for(self, X), traits=True, n_jobs=self.n_jobs)
        return -self.typicality_.oddness(found.traits)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each image that is negative if the image is odd."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Give -1 for each odd image and 1 for each other."""
        return np.where(self.decision_function(X) < 0, -1, 1)
