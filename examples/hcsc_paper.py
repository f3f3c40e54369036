"""Rebuild the experiments of the HCSC paper (Lan and Zhou, 2017) on a folder of CT slices.

python examples/hcsc_paper.py FOLDER [--labels TABLE | --sizes 36 23 30 ...]
"""

import argparse
from functools import cache

import numpy as np
from common import add_category_options, describe, leave_one_out, load_categories, print_table
from sklearn.pipeline import make_pipeline
from sklearn.utils import gen_batches

import sklearn_medcbir as medcbir
from sklearn_medcbir.io import read_pictures

PROJECTIONS = ("vertical", "horizontal", "ring", "central")
PATTERNS = {
    "LBP": medcbir.LocalBinaryPattern(),
    "LTP": medcbir.LocalTernaryPattern(),
    "LDP": medcbir.LocalDerivativePattern(),
    "LTrP": medcbir.LocalTetraPattern(),
    "LTCoP": medcbir.LocalTernaryCooccurrencePattern(),
    "LMeP": medcbir.LocalMeshPattern(),
    "SS-3D-LTP": medcbir.SphericalTernaryPattern(),
    "LWP": medcbir.LocalWaveletPattern(),
    "LRP minmax": medcbir.LocalRadonPattern(),
    "LRP median": medcbir.LocalRadonPattern(binarization="median"),
}


def project(images, size):
    """All four projections from one scattering of each image, whose maps are too large to keep."""
    scatter = make_pipeline(
        medcbir.ImageLoader(size=size), medcbir.ScatteringTransformer(n_jobs=-1)
    )
    parts = {name: [] for name in PROJECTIONS}
    for batch in gen_batches(len(images), 16):
        maps = scatter.fit_transform(images[batch])
        for name in PROJECTIONS:
            parts[name].append(medcbir.ProjectionCompressor(projection=name).transform(maps))
    return {name: np.concatenate(parts[name]) for name in PROJECTIONS}


def scores(vectors, y, metric="intersection"):
    result = leave_one_out(vectors, y, metric)
    return [result.arp, result.arr, result.f_score]


def codebook_trials(images, y, size, repeats):
    """A function from HCSC's settings to its ARP, ARR and F-score under each random codebook."""
    projections = project(images, size)

    @cache
    def trials(projection, images_per_class, n_words):
        encoder = medcbir.BoWEncoder(n_words=n_words, images_per_class=images_per_class)
        encoders = (encoder.set_params(random_state=seed) for seed in range(repeats))
        return np.array([scores(e.fit_transform(projections[projection], y), y) for e in encoders])

    return trials


def method_rows(images, y, trials):
    for name, pattern in PATTERNS.items():
        yield [name, *scores(describe(pattern, images), y)]
    yield ["HCSC", *trials("vertical", 3, 200).mean(axis=0)]

    # Two rows that use no texture show how much the protocol alone gives.
    thumbnails = medcbir.ImageLoader(size=32, n_jobs=-1).transform(images)
    yield ["32x32 thumbnail", *scores(thumbnails.reshape(len(y), -1), y, "l2")]
    positions = [[picture.details.position] for picture in read_pictures(images)]
    if [None] not in positions:
        yield ["Slice position", *scores(positions, y, "l2")]


def print_methods(images, y, trials):
    print_table("Methods", ["Method", "ARP", "ARR", "F-score"], method_rows(images, y, trials))


def print_projections(images, y, trials):
    rows = ([name, trials(name, 2, 200)[:, 0].mean()] for name in PROJECTIONS)
    print_table("Projections, from two images a category", ["Projection", "ARP"], rows)


def print_codebooks(images, y, trials):
    arp = trials("vertical", 2, 200)[:, 0]
    row = [arp.min(), arp.max(), arp.mean(), arp.std()]
    header = ["Lowest", "Highest", "Mean", "Standard deviation"]
    print_table("ARP over the codebooks, from two images a category", header, [row])


def print_words(images, y, trials):
    sizes = (100, 150, 200, 250)
    rows = ([n, *(trials("vertical", n, w)[:, 0].mean() for w in sizes)] for n in (2, 3, 4, 5))
    header = ["Images a category", *(f"{n_words} words" for n_words in sizes)]
    print_table("ARP by the size of the codebook and of its training set", header, rows)


EXPERIMENTS = {
    "methods": print_methods,
    "projections": print_projections,
    "codebooks": print_codebooks,
    "words": print_words,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_category_options(parser)
    parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    parser.add_argument("--repeats", type=int, default=25, help="codebooks a setting (default: 25)")
    parser.add_argument("--size", type=int, default=512, help="HCSC's image side (default: 512)")
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error(f"got --repeats {options.repeats}; give at least 1")

    images, y = load_categories(options)
    print(f"Scores are in %, and HCSC's are means over {options.repeats} random codebooks.")
    trials = codebook_trials(images, y, options.size, options.repeats)
    for name in options.experiments:
        EXPERIMENTS[name](images, y, trials)


if __name__ == "__main__":
    main()
