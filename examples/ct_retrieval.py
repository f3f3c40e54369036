"""Score HCSC and LRP on a folder of CT slices, by the protocol of the HCSC paper.

python examples/ct_retrieval.py FOLDER [--labels TABLE | --sizes 36 23 30 ...]
"""

import argparse

import numpy as np
from common import add_category_options, load_categories, print_table

from sklearn_medcbir import BoWEncoder, make_retriever, retrieve
from sklearn_medcbir.metrics import average_retrieval_precision


def precision(retriever, y):
    """ARP when each image of the gallery queries the others."""
    _, hits = retrieve(retriever, k=10)
    return average_retrieval_precision(y, y[hits])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_category_options(parser)
    images, y = load_categories(parser.parse_args(arguments))

    lrp = make_retriever("lrp").fit(images, y)

    # The paper learns a codebook from three random images a category, and the draw moves the score
    # by several points. So describe the images once, and repeat only the steps after that.
    hcsc = make_retriever("hcsc")
    descriptions = hcsc["describe"].fit_transform(images)
    draws = []
    for seed in range(10):
        hcsc.set_params(encode=BoWEncoder(n_words=200, images_per_class=3, random_state=seed))
        draws.append(precision(hcsc[1:].fit(descriptions, y), y))

    rows = [["HCSC", np.mean(draws)], ["LRP minmax", precision(lrp, y)]]
    print_table(
        "Average retrieval precision in %, HCSC's over 10 codebooks", ["Method", "ARP"], rows
    )


if __name__ == "__main__":
    main()
