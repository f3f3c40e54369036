"""The metrics as they are defined, in float64, one pair at a time."""

import numpy as np


def distance(a, b, metric):
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    if metric == "l1":
        return np.abs(a - b).sum()
    if metric == "l2":
        return np.linalg.norm(a - b)
    if not (a.any() and b.any()):
        return 1.0
    if metric == "cosine":
        return 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    a, b = a / a.sum(), b / b.sum()
    if metric == "intersection":
        return 1 - np.minimum(a, b).sum()
    used = a + b > 0
    return ((a - b)[used] ** 2 / (a + b)[used]).sum()


def distances(queries, gallery, metric):
    return np.array([[distance(query, row, metric) for row in gallery] for query in queries])
