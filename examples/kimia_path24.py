"""Rebuild the LRP paper's experiment on KimiaPath24, with patches in grey at 250x250.

    python examples/kimia_path24.py TRAINING_FOLDER TEST_FOLDER

A patch's scan is the name of its subfolder (7/ or s7/), or else starts its own name (s7_12.tif).
"""

import argparse
import re
from pathlib import Path

from common import DISTANCES, describe, load_whole_folder, print_table

import sklearn_medcbir as medcbir
from sklearn_medcbir.metrics import kimia_accuracies

METHODS = {
    "lrp-median": medcbir.LocalRadonPattern(binarization="median"),
    "lrp-minmax": medcbir.LocalRadonPattern(),
    "elp": medcbir.EncodedLocalProjections(histogram="detached"),
    "lbp": medcbir.LocalBinaryPattern(n_points=24, radius=2, ring="circular", bins="uniform"),
    "hog": medcbir.HistogramOfGradients(),
}


def load_patches(folder):
    """The patches under a folder, and the number of the scan that each was cut from."""
    images, scans = load_whole_folder(folder).images, []
    for image in images:
        path = Path(image.path)
        in_subfolder = not path.parent.samefile(folder)
        number = in_subfolder and re.fullmatch(r"s?(\d+)", path.parent.name, re.IGNORECASE)
        number = number or re.match(r"s?(\d+)_", path.name, re.IGNORECASE)
        if not number:
            raise SystemExit(
                f"Cannot tell the scan of {str(path)!r}. "
                "Put it in a subfolder such as s7/, or name it like s7_12.tif."
            )
        scans.append(int(number[1]))
    return images, scans


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("training", help="the patches that are searched")
    parser.add_argument("test", help="the patches that are the queries")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options = parser.parse_args(arguments)
    training, training_scans = load_patches(options.training)
    test, test_scans = load_patches(options.test)
    if unknown := sorted(set(test_scans) - set(training_scans)):
        raise SystemExit(f"The training folder has no patches of the scans {unknown}.")

    def rows():
        for name in options.methods:
            gallery, queries = (describe(METHODS[name], images, 250) for images in (training, test))
            for metric in DISTANCES:
                nearest = medcbir.HistogramIntersectionNeighbors(
                    n_neighbors=1, metric=metric, n_jobs=-1
                )
                found = nearest.fit(gallery, training_scans).predict(queries)
                score = kimia_accuracies(test_scans, found)
                yield [name, gallery.shape[1], metric, score.eta_p, score.eta_w, score.eta_total]

    title = f"Accuracy in % of {len(test)} test patches among {len(training)} training patches"
    header = ["Method", "Length", "Distance", "Patch to scan", "Whole scan", "Total"]
    print_table(title, header, rows())


if __name__ == "__main__":
    main()
