"""What the example scripts share."""

import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import BatchedTransformer, HistogramIntersectionNeighbors, ImageLoader
from sklearn_medcbir.datasets import load_folder
from sklearn_medcbir.metrics import evaluate_retrieval

DISTANCES = ("l1", "l2", "chi2", "cosine")


def load_whole_folder(folder, labels=None):
    """As ``load_folder``, but a damaged file stops the run, since it would change the scores."""
    data = load_folder(folder, labels)
    if data.failed:
        reasons = (f"{str(path)!r} ({reason})" for path, reason in data.failed.items())
        raise SystemExit(f"Could not read {', '.join(reasons)}. Mend or remove them.")
    return data


def add_category_options(parser):
    parser.add_argument("folder", help="CT slices, as DICOM or any other format")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--labels", help="a table of file and label (default: labels.csv, else the subfolders)"
    )
    source.add_argument(
        "--sizes", type=int, nargs="+", help="categories as runs of so many consecutive slices"
    )


def load_categories(options):
    """The images that have a category, in anatomical order, and their categories."""
    data = load_whole_folder(options.folder, options.labels)
    if options.sizes:
        if min(options.sizes) < 1 or sum(options.sizes) != len(data.images):
            raise SystemExit(
                f"The sizes add up to {sum(options.sizes)}, but the folder holds "
                f"{len(data.images)} images. Give a positive size for every run."
            )
        images, y = data.images, np.repeat(range(len(options.sizes)), options.sizes)
    else:
        labelled = [label is not None for label in data.target]
        images, y = data.images[labelled], data.target[labelled]
    if len(set(y)) < 2 or len(y) <= 10:
        raise SystemExit(
            f"Found {len(y)} images in {len(set(y))} categories, but ten hits need at least 11 "
            "images in 2. Name the categories with --labels or --sizes."
        )
    print(f"{len(y)} images in {len(set(y))} categories. Each queries the others for ten hits.")
    return images, y


def describe(descriptor, images, size=None):
    """One vector for each image, read as grey with its stored values."""
    steps = make_pipeline(ImageLoader(size=size), descriptor)
    return BatchedTransformer(steps, n_jobs=-1).transform(images)


def leave_one_out(vectors, y, metric="intersection", **options):
    """The scores when each vector queries the others."""
    neighbors = HistogramIntersectionNeighbors(metric=metric, n_jobs=-1)
    return evaluate_retrieval(neighbors, vectors, y, **options)


def print_table(title, header, rows):
    """Print a Markdown table row by row, with fractions in per cent."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [f"{100 * cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
