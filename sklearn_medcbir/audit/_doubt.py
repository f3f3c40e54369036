"""From features and labels to the chance that each label is wrong."""

import numpy as np
from scipy import linalg, optimize
from scipy.special import softmax

from ..utils.grouping import group_places

_N_FOLDS = 20
_N_TRUST_FOLDS = 5  # For the model of how far the scores can be trusted.
_RIDGE = 0.2
_CHUNK = 512
_SHARE_WRONG = 0.05
_PENALTY, _SHARED_PENALTY = 0.3, 0.01
_MOST_TO_LEARN_FROM = 20_000


def class_scores(features: np.ndarray, has: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Three scores for each image and class, none of which has seen the patient's labels.

    ``has`` says which image has which class. The result has the shape ``(n_images, 3, n_classes)``.
    """
    return _with_patient_means(_held_out_scores(features, has, patients), features, patients)


def _folds(classes: np.ndarray, patients: np.ndarray, n_folds: int) -> list[np.ndarray]:
    """The rows of each fold. Patients are dealt out class by class, so each class is in several."""
    _, firsts, patients = np.unique(patients, return_index=True, return_inverse=True)
    turns = np.argsort(np.argsort(classes[firsts], kind="stable"))
    return [rows for _, rows in group_places(turns[patients] % n_folds)]


def _held_out_scores(features: np.ndarray, has: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Each image's score for each class, by a ridge regression on the folds that it is not in."""
    known = np.asarray(has.any(axis=1))
    targets = (has - has[known].mean(axis=0)).astype(np.float32)

    def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        block = features[rows[known[rows]]].astype(np.float32)
        return block.T @ block, block.T @ targets[rows[known[rows]]]

    gram, products = _RIDGE * np.eye(features.shape[1]), np.zeros((features.shape[1], has.shape[1]))
    members = _folds(has.argmax(axis=1), patients, _N_FOLDS)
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


def _with_patient_means(
    scores: np.ndarray, features: np.ndarray, patients: np.ndarray
) -> np.ndarray:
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


def doubt_from_scores(
    scores: np.ndarray, given: np.ndarray, known: np.ndarray, patients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chance that each ``given`` class is wrong, and the class that the scores speak for."""
    is_given = np.eye(scores.shape[2], dtype=bool)[given]
    shares = is_given[known].mean(axis=0)
    # A wrong label is drawn like any label, or else every rare label would be in doubt.
    if_wrong = _SHARE_WRONG * shares[given, None] / (1 - shares + 1e-9)
    given_if_true = np.where(is_given, 1 - _SHARE_WRONG, if_wrong)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(known))
    chances = np.empty(is_given.shape)
    for fold in _folds(given, patients, _N_TRUST_FOLDS):
        rows = shuffled[~np.isin(shuffled, fold)][:_MOST_TO_LEARN_FROM]
        weights = _fit_weights(scores[rows].astype(float), given_if_true[rows])
        chances[fold] = _chances(scores[fold], weights)
    beliefs = chances * given_if_true
    doubt = (beliefs * ~is_given).sum(axis=1) / beliefs.sum(axis=1)
    return doubt * known, chances.argmax(axis=1)


def _chances(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A logistic model. Beside the usual weights, all classes share one for each kind of score."""
    n_images, n_kinds, n_classes = scores.shape
    shared, own = weights[:n_kinds], weights[n_kinds:].reshape(-1, n_classes)
    return softmax(shared @ scores + own[0] + scores.reshape(n_images, -1) @ own[1:], axis=1)


def _fit_weights(scores: np.ndarray, given_if_true: np.ndarray) -> np.ndarray:
    """The weights under which the given labels are most likely, allowing for wrong ones."""
    n_images, n_kinds, n_classes = scores.shape
    start = np.zeros(n_kinds + (1 + n_kinds * n_classes) * n_classes)
    penalties = np.full(len(start), _PENALTY)
    start[:n_kinds], penalties[: n_kinds + n_classes] = 2, _SHARED_PENALTY

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = _chances(scores, weights)
        likelihoods = (chances * given_if_true).sum(axis=1, keepdims=True)
        errors = chances * (1 - given_if_true / likelihoods)
        own = scores.reshape(n_images, -1).T @ errors
        parts = [np.einsum("nkc,nc->k", scores, errors), errors.sum(axis=0), own.ravel()]
        loss = penalties @ weights**2 / 2 - np.log(likelihoods).sum()
        return loss, np.concatenate(parts) + penalties * weights

    options = {"maxiter": 80}
    return optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
    ).x
