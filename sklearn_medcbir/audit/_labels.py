"""Which labels are likely to be wrong."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..utils.labels import UNLABELLED, as_label, encode_groups, encode_label_sets
from ..utils.parallel import one_blas_thread
from ._doubt import class_scores, doubt_from_scores
from ._features import N_LANDMARKS
from ._survey import images_for, survey

_FEWEST_GROUPS = 3
_MOST_CLASSES = 100


class TooFewLabelsError(ValueError):
    """The labels cannot be judged from other patients."""


def doubt_labels(images: Any, y: Any, *, groups: Any = None, n_jobs: int | None = -1) -> Bunch:
    """Rank the labels that are likely to be wrong, judging each only by other patients' labels.

    A kernel regression that has not seen the patient scores each image for each class. A logistic
    regression then learns how far such scores can be trusted, so a label that the images do not
    show raises little doubt. Nothing is downloaded.

    Parameters
    ----------
    images : sequence of paths, Frame, Region or arrays
    y : array-like of shape (n_images,)
        The labels. None is no label. An image may have several, as a set or as the text ``a|b``.
    groups : array-like of shape (n_images,), default=None
        Each image's patient. Without it, each image counts as a patient.
    n_jobs : int, default=-1
        The number of cores. -1 uses all.

    Returns
    -------
    Bunch
        doubt : ndarray of shape (n_images,)
            The estimated chance that the label is wrong, if one label in twenty is. It is 0 for an
            image with no label, and for a label that is not judged: one that fewer than three
            patients have, or that is not among the 100 most common.
        suggested : ndarray of shape (n_images,)
            The label that fits the image best, which is mostly the given one.

    Examples
    --------
    >>> from sklearn_medcbir.audit import doubt_labels
    >>> from sklearn_medcbir.datasets import make_phantoms
    >>> data = make_phantoms(n_slices=1)
    >>> labels = data.target.copy()
    >>> labels[10] = labels[13]
    >>> result = doubt_labels(data.images, labels, groups=data.groups)
    >>> int(result.doubt.argmax()), bool(result.suggested[10] == data.target[10])
    (10, True)
    """
    images = images_for(doubt_labels, images)
    patients = np.arange(len(images))
    if groups is not None:
        patients = encode_groups(groups, len(images), {})[0]
    labels = Labels(y, patients)
    found = survey(images, features_from=labels.sample(), n_jobs=n_jobs)
    return labels.judge(found.features)


class Labels:
    """The labels of some images as a matrix, with a column for each class that can be judged."""

    def __init__(self, y: Any, patients: np.ndarray) -> None:
        classes, codes = encode_label_sets(y, len(patients))
        rows, places = np.nonzero(codes != UNLABELLED)
        held = np.unique(np.column_stack([codes[rows, places], patients[rows]]), axis=0)
        n_patients = np.bincount(held[:, 0], minlength=len(classes))
        common = np.sort(np.argsort(-n_patients, kind="stable")[:_MOST_CLASSES])
        judged = common[n_patients[common] >= _FEWEST_GROUPS]
        if len(judged) < 2:
            raise TooFewLabelsError(
                f"Got {len(classes)} different labels, of which {len(judged)} occur in "
                f"{_FEWEST_GROUPS} or more patients. Judging labels takes two such labels."
            )
        self._classes, self._codes, self._judged, self._patients = classes, codes, judged, patients
        self._has = np.column_stack([(codes == code).any(axis=1) for code in judged])

    def sample(self) -> np.ndarray:
        """The rows of the images from which to learn the features, with labelled ones first."""
        order = np.random.default_rng(0).permutation(len(self._has))
        return order[np.argsort(~self._has[order].any(axis=1), kind="stable")][:N_LANDMARKS]

    def judge(self, features: np.ndarray) -> Bunch:
        """What :func:`doubt_labels` gives, from the images' features."""
        has, known = self._has, np.asarray(self._has.any(axis=1))
        with one_blas_thread():
            scores = class_scores(features, has, self._patients)
            if self._codes.shape[1] == 1:
                doubt, best = doubt_from_scores(scores, has.argmax(axis=1), known, self._patients)
                kept = known | (self._codes[:, 0] == UNLABELLED)
                codes = np.where(kept, self._judged[best], self._codes[:, 0])
                return Bunch(doubt=doubt, suggested=self._classes[codes])
            # With several labels an image, each class is a question of its own.
            doubts = np.zeros(has.shape)
            for at in np.flatnonzero(~has[known].all(axis=0)):
                no_and_yes = scores[:, :, at, None] * [-1, 1]
                given = has[:, at].astype(int)
                doubts[:, at] = doubt_from_scores(no_and_yes, given, known, self._patients)[0]
        suggested = np.empty(len(has), object)
        for row, codes in enumerate(self._codes):
            fitting = np.setxor1d(codes[codes != UNLABELLED], self._judged[doubts[row] > 0.5])
            suggested[row] = as_label(self._classes[fitting].tolist())
        return Bunch(doubt=doubts.max(axis=1), suggested=suggested)
