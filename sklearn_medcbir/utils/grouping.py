"""Gathering equal numbers."""

from collections.abc import Iterator

import numpy as np


def group_places(numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct number, in order, with the places where it stands."""
    order = np.argsort(numbers, kind="stable")
    distinct, starts = np.unique(numbers[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
