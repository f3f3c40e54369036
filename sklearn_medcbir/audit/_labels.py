"""Which labels are likely to be wrong."""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.utils import Bunch

from ..utils.grouping import group_places
from ..utils.labels import UNLABELLED, as_label, encode_groups, encode_label_sets
from ..utils.parallel import one_blas_thread
from ._features import N_LANDMARKS
from ._survey import images_for, survey

_FEWEST_GROUPS = 3
_MOST_CLASSES = 100
_N_FOLDS = 20
_RIDGE = 0.2
_SHARE_WRONG = 0.05
_CHUNK = 512


class TooFewLabelsError(ValueError):
    """The labels cannot be judged from other patients."""


def doubt_labels(images: Any, y: Any, *, groups: Any = None, n_jobs: int | None = -1) -> Bunch:
    """Rank the labels that are likely to be wrong, judging each only by other patients' labels.

    A kernel regression that has not seen the patient scores each image for each class. A linear
    discriminant then learns how far such scores can be trusted, so a label that the images do not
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
    """The labels of a set of images as a matrix, with a column for each class that can be judged."""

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
        has, known = self._has, self._has.any(axis=1)
        with one_blas_thread():
            scores = _held_out_scores(features, has, self._patients)
            scores = _with_patient_means(scores, features, self._patients)
            if self._codes.shape[1] == 1:
                doubt, best = _doubt(scores.reshape(len(has), -1), has.argmax(axis=1), known)
                kept = known | (self._codes[:, 0] == UNLABELLED)
                codes = np.where(kept, self._judged[best], self._codes[:, 0])
                return Bunch(doubt=doubt, suggested=self._classes[codes])
            # With several labels an image, each class is a question of its own.
            doubts = np.zeros(has.shape)
            for at in np.flatnonzero(~has[known].all(axis=0)):
                doubts[:, at] = _doubt(scores[:, :, at], has[:, at].astype(int), known)[0]
        suggested = np.empty(len(has), object)
        for row, codes in enumerate(self._codes):
            fitting = np.setxor1d(codes[codes != UNLABELLED], self._judged[doubts[row] > 0.5])
            suggested[row] = as_label(self._classes[fitting].tolist())
        return Bunch(doubt=doubts.max(axis=1), suggested=suggested)


def _held_out_scores(features: np.ndarray, has: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each image's score for each class, by a ridge regression on the folds that it is not in."""
    _, firsts, patients = np.unique(patients, return_index=True, return_inverse=True)
    # Dealing the patients out class by class keeps each class in several folds.
    folds = np.argsort(np.argsort(has[firsts].argmax(axis=1), kind="stable"))[patients] % _N_FOLDS
    known = has.any(axis=1)
    targets = (has - has[known].mean(axis=0)).astype(np.float32)

    def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        block = features[rows[known[rows]]].astype(np.float32)
        return block.T @ block, block.T @ targets[rows[known[rows]]]

    gram, products = _RIDGE * np.eye(features.shape[1]), np.zeros((features.shape[1], has.shape[1]))
    members = [rows for _, rows in group_places(folds)]
    parts = [moments(rows) for rows in members]
    for fold_gram, fold_products in parts:
        gram += fold_gram
        products += fold_products
    scores = np.empty(has.shape, np.float32)
    for rows, (fold_gram, fold_products) in zip(members, parts, strict=True):
        factor = linalg.cho_factor(gram - fold_gram, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve(factor, products - fold_products).astype(np.float32)
        scores[rows] = features[rows].astype(np.float32) @ weights
    return scores


def _with_patient_means(scores: np.ndarray, features: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Beside each image's scores, their means over the patient's images and over the similar ones.

    These use the patient's other images, but not their labels.
    """
    stacked = np.repeat(scores[:, None], 3, axis=1)
    for _, rows in group_places(patients):
        stacked[rows, 1] = scores[rows].mean(axis=0)
        for start in range(0, len(rows) - 1, _CHUNK):
            part = rows[start : start + _CHUNK]
            block = features[part].astype(np.float32)
            weights = np.maximum(block @ block.T, 1e-3) ** 4
            stacked[part, 2] = weights @ scores[part] / weights.sum(axis=1, keepdims=True)
    return stacked


def _doubt(scores: np.ndarray, given: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each given class is wrong, and the class that the scores alone speak for."""
    is_given = np.eye(given[known].max() + 1, dtype=bool)[given]
    shares = is_given[known].mean(axis=0)
    # A wrong label is drawn like any label, or else every rare label would be in doubt.
    chance_of_given = np.where(is_given, 1 - _SHARE_WRONG, _SHARE_WRONG * shares[given, None] / (1 - shares))
    beliefs = is_given.astype(float)
    for _ in range(3):  # Each round learns less from the labels that the last one doubted.
        chances = _class_chances(scores, beliefs * known[:, None])
        beliefs = chances * chance_of_given
        beliefs /= beliefs.sum(axis=1, keepdims=True)
    return (beliefs * ~is_given).sum(axis=1) * known, chances.argmax(axis=1)


def _class_chances(scores: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The chances that a linear discriminant gives, if it learns from soft labels."""
    sizes = beliefs.sum(axis=0)
    means = beliefs.T @ scores / sizes[:, None]
    weighted = scores * beliefs.sum(axis=1, keepdims=True).astype(np.float32)
    covariance = (weighted.T @ scores - (means.T * sizes) @ means) / sizes.sum()
    shrinkage = 0.02 + len(covariance) / sizes.sum()
    covariance += np.eye(len(covariance)) * (shrinkage * covariance.diagonal().mean() + 1e-6)
    slopes = np.linalg.solve(covariance, means.T)
    logits = scores @ slopes - (means.T * slopes).sum(axis=0) / 2 + np.log(sizes)
    # The tails of real scores are heavier than a Gaussian's, so extreme odds are not believed.
    gaps = logits.max(axis=1, keepdims=True) - logits
    return softmax(-8 * np.arcsinh(gaps / 8), axis=1)
