"""The metrics, and what each asks of the vectors that it compares."""

from typing import Any

import numpy as np

from ..utils.aligned import aligned
from ..utils.validation import check_choice

METRICS = ("intersection", "chi2", "l1", "l2", "cosine")
HISTOGRAM_METRICS = ("intersection", "chi2")

# Sums of squares of larger values overflow float32.
_LARGEST = 1e15
_BLOCK_VALUES = 2**16


def prepare(vectors: Any, metric: str, *, copy: bool = True) -> np.ndarray:
    """Check vectors and scale them as ``top_k`` needs.

    Parameters
    ----------
    vectors : array-like of shape (n, d)
    metric : {"intersection", "chi2", "l1", "l2", "cosine"}
        The first two scale rows to sum to 1, and ``"cosine"`` to length 1. A row of zeros stays so.
    copy : bool, default=True
        With False, a C-ordered float32 array is scaled in place. Under ``"l1"`` and ``"l2"``
        it is only read.

    Returns
    -------
    ndarray of shape (n, d), float32

    Examples
    --------
    >>> from sklearn_medcbir.neighbors import prepare
    >>> prepare([[1, 3]], "intersection")
    array([[0.25, 0.75]], dtype=float32)
    """
    check_choice("metric", metric, METRICS)
    vectors = np.asarray(vectors)
    if vectors.ndim != 2 or vectors.shape[1] == 0 or vectors.dtype.kind not in "biuf":
        raise ValueError(
            f"Got {vectors.dtype} vectors of shape {vectors.shape}. "
            "Pass real numbers of shape (n, d), a row for each image."
        )
    scaled = metric not in ("l1", "l2")
    usable = vectors.dtype == np.float32 and vectors.flags.c_contiguous
    in_place = not copy and usable and (vectors.flags.writeable or not scaled)
    prepared = vectors if in_place else aligned(vectors.size).reshape(vectors.shape)
    step = max(1, _BLOCK_VALUES // vectors.shape[1])
    for start in range(0, len(vectors), step):
        block = vectors[start : start + step]
        _check_range(block, metric)
        if scaled:
            _scale(block, metric, prepared[start : start + step])
        elif not in_place:
            prepared[start : start + step] = block
    return prepared


def read_only(values: Any, dtype: type) -> np.ndarray:
    """A read-only view, so that memory-mapped input needs no compilation of its own."""
    view: np.ndarray = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def check_matrices(queries: Any, gallery: Any) -> tuple[np.ndarray, np.ndarray]:
    """Queries and a gallery as the kernels take them."""
    queries, gallery = read_only(queries, np.float32), read_only(gallery, np.float32)
    if gallery.ndim != 2 or gallery.shape[1] == 0 or queries.shape[1:] != gallery.shape[1:]:
        raise ValueError(
            f"Got queries of shape {queries.shape} and a gallery of shape {gallery.shape}. "
            "Pass two matrices with the same number of columns."
        )
    return queries, gallery


def _check_range(block: np.ndarray, metric: str) -> None:
    low, high = float(block.min()), float(block.max())
    if not np.isfinite([low, high]).all():
        raise ValueError(
            "Got NaN or infinity in the vectors. "
            "Replace those values first, for example with numpy.nan_to_num."
        )
    if low < 0 and metric in HISTOGRAM_METRICS:
        raise ValueError(
            f"Negative values in data, down to {low:.3g}, but metric={metric!r} compares "
            "histograms. For signed vectors set metric to 'l1', 'l2' or 'cosine'."
        )
    if max(-low, high) > _LARGEST:
        raise ValueError(
            f"Got values as large as {max(-low, high):.3g} in the vectors, but distances are "
            f"computed in float32. Scale them to below {_LARGEST:.0e}."
        )


def _scale(block: np.ndarray, metric: str, out: np.ndarray) -> None:
    if metric == "cosine":  # Small squares would vanish in float32.
        rows = np.ascontiguousarray(block, dtype=np.float64)
        sizes = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    else:
        rows = np.ascontiguousarray(block, dtype=np.result_type(block, np.float32))
        sizes = rows.sum(axis=1)
    np.divide(rows, np.where(sizes > 0, sizes, 1)[:, None], out=out)
