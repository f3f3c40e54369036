"""Score HCSC and LRP on a folder of CT slices, by the protocol of the HCSC paper.

python examples/ct_retrieval.py FOLDER [--labels TABLE | --sizes 36 23 30 ...]
"""

import argparse

from common import add_category_options, load_categories, print_table

from sklearn_medcbir import BoWEncoder, make_retriever, retrieve
from sklearn_medcbir.metrics import average_retrieval_precision


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_category_options(parser)
    images, y = load_categories(parser.parse_args(arguments))

    # The paper learns its codebook from three images of each category.
    codebook = BoWEncoder(n_words=200, images_per_class=3, random_state=0)
    retrievers = {
        "HCSC": make_retriever("hcsc").set_params(encode=codebook),
        "LRP minmax": make_retriever("lrp"),
    }
    rows = []
    for name, retriever in retrievers.items():
        _, hits = retrieve(retriever.fit(images, y), k=10)
        rows.append([name, average_retrieval_precision(y, y[hits])])
    print_table("Average retrieval precision, in %", ["Method", "ARP"], rows)


if __name__ == "__main__":
    main()
