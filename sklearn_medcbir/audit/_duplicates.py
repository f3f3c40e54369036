"""The estimator that finds copies."""

from typing import Any, Self

from sklearn.base import ClusterMixin

from ..utils.pickling import public
from ._survey import ImageEstimator, images_for, survey
from .copies import find_copies


@public
class DuplicateFinder(ClusterMixin, ImageEstimator):
    """Find the images that are copies of each other, also after they were altered.

    A copy may be resized, recompressed, cropped, padded, mirrored, turned, windowed, inverted or
    written on, or several of these. Images that share small patches are laid on top of each other,
    and they are copies if their fine detail agrees. Neighbouring slices of a scan and blank frames
    are no copies. There is no threshold to set.

    Parameters
    ----------
    n_jobs : int, default=-1
        The number of cores. -1 uses all.

    Attributes
    ----------
    labels_ : array of shape (n_images,)
        Copies share a label, and every other image has its own. Labels count from 0 in the order
        of the images. Pass them as ``groups`` to keep copies on one side of a split.
    pairs_ : array of shape (n_pairs, 2)
        The pairs of images that were found to be copies, with the strongest evidence first. They
        connect each set of copies, but a set of three or more need not have all its pairs listed.
    scores_ : array of shape (n_pairs,)
        The correlation of each pair's fine detail, from 0.6 to 1.

    Examples
    --------
    >>> from sklearn_medcbir.audit import DuplicateFinder
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> images = list(make_phantoms(n_patients=4, n_levels=1, n_slices=1).images)
    >>> cropped_and_mirrored = images[1][10:, :5:-1]
    >>> DuplicateFinder().fit_predict([*images, cropped_and_mirrored]).tolist()
    [0, 1, 2, 3, 1]
    """

    def __init__(self, *, n_jobs: int | None = -1) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the copies among paths, frames, regions or arrays, of any sizes."""
        images = images_for(self, X)
        found = survey(images, sketches=True, n_jobs=self.n_jobs)
        copies = find_copies(images, found.sketches, found.stacks, n_jobs=self.n_jobs)
        self.labels_, self.pairs_, self.scores_ = copies
        return self
