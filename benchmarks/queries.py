"""Warm searches through ImageIndex: plain, filtered, steered, and by a scan of 300 slices."""

import argparse
import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import write_phantoms
from sklearn_medcbir.index import SearchWarning, store
from sklearn_medcbir.io import Scan
from sklearn_medcbir.neighbors import prepare

from ._timing import best_times, duration, print_table, time_once

SLICES = 300


def add_series(index, count):
    """Add series that have no files. Each wanders among the real vectors, a little at a slice."""
    random, real = np.random.default_rng(0), index.vectors()
    places = np.linspace(0, 9, SLICES)
    weights = np.maximum(0, 1 - abs(places[:, None] - np.arange(10))).astype(np.float32)
    with store.writing(index.path) as db:
        for series in range(count):
            turns = real[random.integers(len(real), size=10)]
            turns += random.normal(0, 0.04, turns.shape)
            vectors = weights @ turns + random.normal(0, 0.01, (SLICES, real.shape[1]))
            ids, [file] = store.new_item_ids(db, SLICES), store.new_file_ids(db, 1)
            same = {
                **dict.fromkeys(("file", "stack"), file),
                **dict.fromkeys(("patient", "given_patient"), f"patient {series // 2}"),
                "label": f"label {series % 7}",
                "metadata": {"age": 20 + series % 70},
                "unit": "hu",
            }
            columns = {name: [value] * SLICES for name, value in same.items()}
            along = {"id": ids, "frame": range(SLICES), "position": range(SLICES)}
            store.add_item_columns(db, columns | along)
            store.VECTORS.put(db, ids, prepare(vectors, "cosine"), np.ones(SLICES, bool))
        db.save(finished=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--side", type=int, default=512, help="the rows and columns of a slice")
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore", SearchWarning)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_phantoms(folder / "scans", n_patients=20, size=128)
        slices = write_phantoms(
            *[folder / "query"],
            **{"n_patients": 1, "n_levels": 5, "n_slices": SLICES // 5, "size": options.side},
            random_state=1,
        )
        index = ImageIndex.build(folder / "x.idx", folder / "scans", n_jobs=options.cores)
        add_series(index, (options.items - len(index)) // SLICES)
        image, scan = slices[SLICES // 2 :][:1], [Scan(folder / "query")]
        loading = time_once(index.load)
        [hits], [runs] = index.search(image), index.search(scan, where=["label!=neck"])
        marks = {"like": hits[:5], "unlike": hits[5:]}
        searches = {
            "A file": lambda: index.search(image),
            "A file, steered by ten marks": lambda: index.search(image, **marks),
            "A match": lambda: index.search(hits[:1]),
            "A match, steered by nine marks": lambda: index.search(
                hits[:1], like=hits[1:5], unlike=hits[5:]
            ),
            "A file, with two conditions": lambda: index.search(
                image, where=["age>=50", "label!=label 3"]
            ),
            "A file, one match for each other patient": lambda: index.search(
                image, other_patients=True, one_per="patient"
            ),
            f"A scan of {SLICES} files": lambda: index.search(scan),
            "The same, with the reading of its headers": lambda: index.search(
                [Scan(folder / "query")]
            ),
            "A scan, steered by ten marks": lambda: index.search(
                scan, like=runs[:5], unlike=runs[5:]
            ),
            "A page of 100 cards": lambda: index.browse(["age<80"], start=10),
            "The counts of the labels": lambda: index.counts("label", ["age<80"]),
        }
        firsts = list(map(time_once, searches.values()))
        times = best_times(*searches.values(), seconds=10, cores=options.cores)
        print_table(
            f"ImageIndex with {len(index):,} items, {options.cores} core(s), loaded in "
            f"{duration(loading)}",
            ["Query", "Warm", "First use"],
            zip(searches, map(duration, times), map(duration, firsts), strict=True),
        )
        tracemalloc.start()
        index.search(scan)
        _, peak = tracemalloc.get_traced_memory()
        print(f"\nA search by a scan allocates at most {peak / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
