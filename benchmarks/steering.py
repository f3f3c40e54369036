"""Steering by examples, on folders with folds: ``python -m benchmarks.steering FOLDER...``."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.base import clone

from sklearn_medcbir import make_retriever, retrieve
from sklearn_medcbir.datasets import load_folder

from ._timing import print_table

K = 10
METHODS = ("Unsteered, ranks 11 to 20", "Rocchio's rule", "`like` and `unlike`")


def next_matches(retriever, query: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """For each method, ten new matches once the first ten are marked by their class."""
    first, later = np.split(retrieve(retriever, query, 2 * K)[1][0], 2)
    like, unlike = first[right[first]], first[~right[first]]
    moved = query.copy()
    for weight, marks in ((0.75, like), (-0.25, unlike)):
        moved += weight * retriever.gallery_[marks].sum(axis=0) / max(1, len(marks))
    [rocchio] = retrieve(retriever, moved, 2 * K)[1]
    [steered] = retrieve(retriever, query, K, like=like, unlike=unlike)[1]
    return [later, rocchio[~np.isin(rocchio, first)][:K], steered]


def measure(folder: Path) -> np.ndarray:
    """The ARP of the new matches under each method, in %."""
    data, pipeline = load_folder(folder), make_retriever()
    described = pipeline[0].transform(data.images)
    precisions = np.empty((len(described), len(METHODS)))
    for fold in np.unique(data.folds):
        asks = data.folds == fold
        vectors = clone(pipeline[1]).fit(described[~asks]).transform(described)
        retriever = clone(pipeline[2]).fit(vectors[~asks])
        for at in np.flatnonzero(asks):
            right = data.target[~asks] == data.target[at]
            found = next_matches(retriever, vectors[at : at + 1], right)
            precisions[at] = [right[hits].mean() for hits in found]
    by_class = [precisions[data.target == label].mean(axis=0) for label in np.unique(data.target)]
    return 100 * np.mean(by_class, axis=0)


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    folders = parser.parse_args().folders
    scores = np.transpose([measure(folder) for folder in folders])
    rows = (
        [name, *(f"{score:.1f}" for score in (*row, row.mean()))]
        for name, row in zip(METHODS, scores, strict=True)
    )
    header = ["Method", *(folder.name for folder in folders), "Mean"]
    print_table("ARP of ten new matches, in %", header, rows)


if __name__ == "__main__":
    main()
