"""Search against faiss and scikit-learn, core for core: ``python -m benchmarks.search``."""

from collections.abc import Callable, Iterator
from functools import partial

import faiss
import numpy as np
from joblib import cpu_count
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neighbors import NearestNeighbors

from sklearn_medcbir import HistogramIntersectionNeighbors

from ._timing import best_times, print_table, versus

K = 10

# Metric, queries, gallery rows, bins.
BATCHES = [
    ("intersection", 1000, 1000, 200),
    ("intersection", 1000, 5000, 200),
    ("intersection", 1000, 20_000, 200),
    ("intersection", 1000, 1000, 2048),
    ("intersection", 1000, 5000, 2048),
    ("l1", 1000, 20_000, 200),
    ("chi2", 200, 5000, 200),
    ("chi2", 200, 1000, 2048),
    ("l2", 1000, 1000, 512),
    ("l2", 1000, 10_000, 512),
    ("l2", 1000, 5000, 2048),
    ("cosine", 1000, 1000, 512),
    ("cosine", 1000, 10_000, 512),
    ("cosine", 1000, 5000, 2048),
]
SINGLES = [
    ("intersection", 1, 1_000_000, 200),
    ("l2", 1, 1_000_000, 256),
    ("cosine", 1, 1_000_000, 256),
    ("l2", 1, 100_000, 512),
]


def make_vectors(n: int, n_bins: int, metric: str) -> np.ndarray:
    """Histograms, or signed vectors for the metrics that take them."""
    vectors = np.random.default_rng(n).random((n, n_bins), dtype=np.float32)
    if metric in ("l2", "cosine"):
        vectors -= 0.5
    else:
        vectors /= vectors.sum(axis=1, keepdims=True)
    return vectors


def make_peer(metric: str, queries: np.ndarray, gallery: np.ndarray) -> tuple[str, Callable]:
    """The name of the usual tool for a metric, and its search."""
    if metric == "chi2":
        return "additive_chi2_kernel", partial(additive_chi2_kernel, queries, gallery)
    if metric in ("l2", "cosine") and len(queries) == 1:
        flat = faiss.IndexFlatL2(gallery.shape[1])
        flat.add(gallery)
        return "faiss flat L2", partial(flat.search, queries, K)
    if metric in ("l2", "cosine"):
        name = "euclidean" if metric == "l2" else metric  # Only this name takes the fast path.
        brute = NearestNeighbors(n_neighbors=K, algorithm="brute", metric=name).fit(gallery)
        return "scikit-learn brute force", partial(brute.kneighbors, queries)
    flat = faiss.IndexFlat(gallery.shape[1], faiss.METRIC_L1)
    flat.add(gallery)
    return "faiss flat L1", partial(flat.search, queries, K)


def measure(cases: list[tuple[str, int, int, int]], cores: int) -> Iterator[list[object]]:
    """A table row for each case."""
    for metric, n_queries, n_rows, n_bins in cases:
        vectors = make_vectors(n_queries + n_rows, n_bins, metric)
        queries, gallery = vectors[:n_queries], vectors[n_queries:]
        ours = HistogramIntersectionNeighbors(n_neighbors=K, metric=metric, n_jobs=cores)
        name, peer = make_peer(metric, queries, gallery)
        search = partial(ours.fit(gallery).kneighbors, queries)
        times = best_times(search, peer, seconds=0.3, cores=cores)
        yield [metric, f"{n_queries:,}", f"{n_rows:,}", n_bins, name, *versus(*times)]


def main() -> None:
    """Print the tables."""
    header = ["Metric", "Queries", "Gallery", "Bins", "Peer", "Our time", "Its time", "Ratio"]
    print_table(f"Top {K}, one core", header, measure(BATCHES + SINGLES, 1))
    cores = cpu_count()
    print_table(f"Top {K}, {cores} cores", header, measure([BATCHES[2], *SINGLES[:2]], cores))


if __name__ == "__main__":
    main()
