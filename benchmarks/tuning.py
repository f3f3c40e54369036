"""An HCSC grid search from files beside the same made of kymatio and scikit-learn, and memory.

python -m benchmarks.tuning
"""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pydicom
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from sklearn_medcbir import make_retriever
from sklearn_medcbir.datasets import load_folder, write_phantoms

from ._timing import print_table, time_once, versus

WORDS = [100, 150, 200, 250]
PEAK = """
import resource, sys
from sklearn_medcbir import make_retriever, retrieve
paths = (sys.argv[1:] * 2000)[:2000]
retrieve(make_retriever("hcsc").fit(paths))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak if sys.platform == "darwin" else 1024 * peak)
"""


@cache
def kymatio() -> ScatteringNumPy2D:
    """Set up once for all folds, which its own scikit-learn wrapper does not do."""
    return ScatteringNumPy2D(4, (512, 512))


def describe(paths: list[Path]) -> np.ndarray:
    """Vertical projections of the second-order maps."""
    slices = (pydicom.dcmread(path).pixel_array.astype(np.float32) for path in paths)
    return np.array([kymatio()(pixels)[33:].sum(axis=1) for pixels in slices])


class Bag(TransformerMixin, BaseEstimator):
    """A bag of words on a sample of the size that BoWEncoder takes."""

    def __init__(self, n_words: int = 200) -> None:
        self.n_words = n_words

    def fit(self, X: np.ndarray, y: object = None) -> "Bag":
        rows = np.random.default_rng(0).permutation(X.reshape(-1, X.shape[2]))
        self.kmeans_ = KMeans(self.n_words, random_state=0).fit(
            rows[: max(10_000, 50 * self.n_words)]
        )
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.kmeans_.predict(x), minlength=self.n_words) for x in X])


def peer(memory: str | None) -> Pipeline:
    """HCSC without this library. On histograms, L1 ranks as intersection does."""
    steps = FunctionTransformer(describe), Bag(), KNeighborsClassifier(10, metric="manhattan")
    return Pipeline(
        list(zip(("describe", "encode", "neighbors"), steps, strict=True)), memory=memory
    )


def main() -> None:
    """Print the figures."""
    with tempfile.TemporaryDirectory() as scratch:
        write_phantoms(f"{scratch}/scans", n_patients=5, n_levels=5, n_slices=2, size=512)
        data = load_folder(f"{scratch}/scans")
        paths = [str(frame.path) for frame in data.images]

        def search(pipeline: Pipeline) -> float:
            grid = GridSearchCV(
                pipeline, {"encode__n_words": WORDS}, cv=GroupKFold(5), error_score="raise"
            )
            with threadpool_limits(1):
                return time_once(lambda: grid.fit(paths, data.target, groups=data.groups))

        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *paths]))
        print(
            f"HCSC from 2,000 paths of 512x512 slices, on all cores, peaks at {peak / 1e6:.0f} MB."
        )
        ours = search(make_retriever("hcsc", memory=f"{scratch}/ours", n_jobs=1))
        set_up = time_once(kymatio)
        theirs = set_up + search(peer(f"{scratch}/peer"))
        print_table(
            f"5 folds by 4 codebook sizes on {len(paths)} files, one core, empty caches",
            ["kymatio and scikit-learn", "Ours", "Theirs", "Ratio"],
            [["with Pipeline(memory=)", *versus(ours, theirs)]],
        )


if __name__ == "__main__":
    main()
