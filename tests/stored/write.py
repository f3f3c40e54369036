"""Store an index and a joblib file for each family of retrievers, with their answers.

It writes only what is missing: files of a released format must never be written again.
"""

import json
from pathlib import Path

import joblib
import numpy as np
import sklearn
from sklearn_medcbir.index._file import FORMAT_VERSION

from sklearn_medcbir import ImageIndex, make_retriever, retrieve
from sklearn_medcbir.datasets import make_phantoms

FOLDER = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
# Sizes of codebooks and vectors that keep the files small.
SMALL = {"n_words": 6, "n_components": 8}
FAMILIES = {
    "hcsc": {"descriptor": "hcsc", "size": 64},
    "lrp": {"descriptor": "lrp"},
    "ltp": {"descriptor": "ltp"},
    "hog": {"descriptor": "hog"},
    "fused": {"descriptor": "fused"},
    "fused-supervised": {"descriptor": "fused", "supervised": True},
    "deep": {"descriptor": "deep", "size": 56},
    "fused+deep": {"descriptor": "fused+deep", "size": 56},
}


def save_answers(path, distances):
    path.with_name(f"{path.name}.json").write_text(json.dumps(np.round(distances, 5).tolist()))


def index_answers(index, queries):
    """The distance from each query to each image, in the order of indexing."""
    found = index.search(queries, k=len(index))
    return [[m.distance for m in sorted(matches, key=lambda m: m.item)] for matches in found]


def pipeline_answers(pipeline, queries):
    """The same for a pipeline."""
    distances, hits = retrieve(pipeline, queries, k=12)
    return np.take_along_axis(distances, hits.argsort(), axis=1).astype(float)


def main():
    data = make_phantoms(n_patients=5, n_levels=3, n_slices=1, size=48)
    images, labels, patients = data.images[:12], data.target[:12], data.groups[:12]
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "queries.npy").exists():
        np.save(FOLDER / "queries.npy", data.images[12:])
    queries = np.load(FOLDER / "queries.npy")
    for name, arguments in FAMILIES.items():
        retriever = make_retriever(**arguments)
        keys = {key: key.rpartition("__")[2] for key in retriever.get_params()}
        retriever.set_params(**{key: SMALL[last] for key, last in keys.items() if last in SMALL})
        if not (path := FOLDER / f"{name}.idx").exists():
            index = ImageIndex.build(path, images, retriever, labels=labels, patients=patients)
            save_answers(path, index_answers(index, queries))
        if not (path := FOLDER / f"{name}@{sklearn.__version__}.joblib").exists():
            joblib.dump(retriever.fit(images, labels), path, compress=9)
            save_answers(path, pipeline_answers(retriever, queries))


if __name__ == "__main__":
    main()
