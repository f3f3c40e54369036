"""One query in millions of vectors, through an index: ``python -m benchmarks.approximate``."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import faiss
import numpy as np

from sklearn_medcbir import ImageIndex

from ._timing import best_times, duration, print_table, time_once, versus

K, WIDTH, N_QUERIES = 10, 256, 100
_N_KINDS, _N_FACTORS, _BLOCK = 2000, 24, 50_000

build = partial(ImageIndex.from_vectors, metric="l2", approximate=True)


def make_vectors(n: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of unit vectors of overlapping kinds, which vary along 24 factors and by noise."""
    rng = np.random.default_rng(0)
    kinds = rng.standard_normal((_N_KINDS, _N_FACTORS), np.float32)
    mixing = rng.standard_normal((_N_FACTORS, WIDTH), np.float32) / _N_FACTORS**0.5
    rng = np.random.default_rng(seed)
    for start in range(0, n, _BLOCK):
        size = min(_BLOCK, n - start)
        factors = kinds[rng.integers(_N_KINDS, size=size)]
        factors += 0.6 * rng.standard_normal((size, _N_FACTORS), np.float32)
        block = factors @ mixing + rng.random((size, WIDTH), np.float32) - 0.5
        yield block / np.linalg.norm(block, axis=1, keepdims=True)


def cold_search(path: Path) -> tuple[float, str]:
    """The time and the peak memory of a new process that opens an index and searches it once."""
    script = (
        "import sys, numpy, pathlib; from sklearn_medcbir import ImageIndex; "
        f"ImageIndex.open(sys.argv[1]).search(numpy.ones((1, {WIDTH})) / 16); "
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    run = partial(subprocess.check_output, [sys.executable, "-c", script, path])
    peak = int(run())
    return min(time_once(run) for _ in range(3)), f"{peak / 1e3:.0f} MB"


def build_beside_faiss(n: int, path: Path, queries: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The time to build, faiss's time for a query, and the true neighbours."""
    flat = faiss.IndexFlatL2(WIDTH)
    flat.codes.resize(4 * n * WIDTH)  # One copy in memory serves both.
    flat.ntotal = n
    vectors = faiss.rev_swig_ptr(flat.get_xb(), n * WIDTH).reshape(n, WIDTH)
    for start, block in zip(range(0, n, _BLOCK), make_vectors(n, 1), strict=True):
        vectors[start : start + _BLOCK] = block
    # A second core can slow faiss down on one query, so it gets the better of the two.
    peer = min(best_times(partial(flat.search, queries[:1], K), cores=c)[0] for c in (1, 2))
    return time_once(partial(build, path, vectors)), peer, flat.search(queries, K)[1]


def measure(n: int, folder: Path) -> Iterator[list[object]]:
    """The rows of the table."""
    [queries], [few] = make_vectors(N_QUERIES, 2), make_vectors(10, 1)
    path, small = folder / "large.idx", folder / "small.idx"
    building, peer, true = build_beside_faiss(n, path, queries)
    yield ["Building", duration(building), "", ""]
    build(small, few)

    index, found = ImageIndex.open(path), []
    yield ["`load`", duration(time_once(index.load)), "", ""]
    for name in ("One new query", "The same, once the system has cached its part of the file"):
        found.clear()
        times = [time_once(lambda q=q: found.extend(index.search([q], K))) for q in queries]
        yield [name, *versus(np.median(times), peer)]
    shared = [np.isin([m.item for m in got], rows) for got, rows in zip(found, true, strict=True)]
    yield ["Recall at 10", f"{np.mean(shared):.3f}", "", ""]
    yield ["The recall that `info` gives", f"{index.info()['approximate']['recall']:.3f}", "", ""]
    for name, searched in ((f"{n:,}", path), ("ten", small)):
        seconds, memory = cold_search(searched)
        yield [f"A cold search in {name}", f"{duration(seconds)}, {memory}", "", ""]
    [[match, *_]] = index.search(queries[:1], K)
    yield ["Removing one", duration(time_once(lambda: index.remove([match]))), "", ""]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=int, default=10_000_000)
    n = parser.parse_args().vectors
    with TemporaryDirectory() as folder:
        header = ["Work", "Ours", "faiss's flat L2", "Ratio"]
        print_table(f"{n:,} vectors of {WIDTH}", header, measure(n, Path(folder)))


if __name__ == "__main__":
    main()
