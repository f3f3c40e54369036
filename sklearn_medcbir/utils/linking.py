"""Joining groups that share something."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def join_groups(groups: np.ndarray, links: np.ndarray) -> np.ndarray:
    """A number for each element, which is equal within a group and for groups that share a link.

    Both arguments number the elements from 0 to less than their count.
    """
    n = len(groups)
    graph = coo_array((np.ones(n), (groups, n + links)), (2 * n, 2 * n))
    return connected_components(graph, directed=False)[1][groups]
