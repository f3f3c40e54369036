"""Rebuild the LRP paper's experiment on the CT Emphysema database (Sørensen et al.).

    python examples/emphysema.py FOLDER

Somewhere under FOLDER lie patch1.tiff, patch2.tiff and so on, and patch_labels.csv and
patch_subjects.csv, which hold one value a line.
"""

import argparse
from pathlib import Path

from common import DISTANCES, describe, leave_one_out, print_table

import sklearn_medcbir as medcbir

METHODS = {
    "LRP minmax": medcbir.LocalRadonPattern(),
    "LRP median": medcbir.LocalRadonPattern(binarization="median"),
    "ELP": medcbir.EncodedLocalProjections(),
    # The paper says 12 points, but its 18 bins take 16.
    "LBP": medcbir.LocalBinaryPattern(
        n_points=16, radius=3, ring="circular", bins="rotation_invariant_uniform"
    ),
    "HOG": medcbir.HistogramOfGradients(),
}


def load_emphysema(folder):
    """The paths of the patches, their classes and their subjects."""

    def find(name):
        found = list(Path(folder).rglob(name))
        if len(found) != 1:
            raise SystemExit(f"Expected one {name} under {str(folder)!r}, but found {len(found)}.")
        return found[0]

    y, subjects = (
        find(name).read_text("utf-8-sig").split()
        for name in ("patch_labels.csv", "patch_subjects.csv")
    )
    n_patches = len(list(Path(folder).rglob("patch[0-9]*.tiff")))
    if not len(y) == len(subjects) == n_patches:
        raise SystemExit(
            f"Found {n_patches} patches, {len(y)} labels and {len(subjects)} subjects. "
            "Each table needs one line for each patch, and no header."
        )
    return [find(f"patch{number + 1}.tiff") for number in range(n_patches)], y, subjects


def rows(images, y, subjects):
    for name, descriptor in METHODS.items():
        vectors = describe(descriptor, images)
        for metric in DISTANCES:
            results = [leave_one_out(vectors, y, metric, groups=g, k=1) for g in (None, subjects)]
            yield [name, vectors.shape[1], metric, *(result.top1 for result in results)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="the database, as its publisher lays it out")
    images, y, subjects = load_emphysema(parser.parse_args(arguments).folder)
    title = f"Top-1 accuracy in % on {len(y)} patches of {len(set(subjects))} subjects"
    header = ["Method", "Length", "Distance", "Leave one out", "Leave one subject out"]
    print_table(title, header, rows(images, y, subjects))


if __name__ == "__main__":
    main()
