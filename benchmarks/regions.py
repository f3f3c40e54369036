"""How well and how fast a box is found, beside DINOv2's patch tokens and template matching.

    python -m benchmarks.regions FOLDER

Each subfolder of FOLDER has images/ and a boxes.csv with the columns file, frame, top, left,
bottom, right, label and query, which is 1 for the boxes to query with.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import (
    HistogramIntersectionNeighbors,
    ImageIndex,
    ImageLoader,
    IntensityHistogram,
)
from sklearn_medcbir.compose import map_batches
from sklearn_medcbir.datasets import load_folder
from sklearn_medcbir.io import Frame, Region, details_of, read_pictures
from sklearn_medcbir.metrics import located_precision
from sklearn_medcbir.regions import RegionMatcher, describe_frame, summarize

from ._region_peers import K, Search, load_network, template_searches, token_searches
from ._timing import best_times, duration, print_table, time_once, versus

SIDES = ["top", "left", "bottom", "right"]


@dataclass
class BoxSet:
    """The frames of one folder, with their patients and true boxes."""

    frames: list[Frame]
    groups: np.ndarray
    boxes: pd.DataFrame
    cores: int

    @classmethod
    def load(cls, folder: Path, cores: int, every: int) -> "BoxSet":
        """Read a folder's tables, and keep one frame in ``every``."""
        data, boxes = load_folder(folder / "images"), pd.read_csv(folder / "boxes.csv")
        frames = list(data.images[::every])
        rows = {(frame.path.name, frame.frame): row for row, frame in enumerate(frames)}
        boxes["row"] = [rows.get(key, -1) for key in zip(boxes.file, boxes.frame, strict=True)]
        return cls(frames, data.groups[::every], boxes[boxes.row >= 0], cores)

    @cached_property
    def matcher(self) -> RegionMatcher:
        """A matcher that has seen no box."""
        return RegionMatcher(n_jobs=self.cores).fit(self.frames, groups=self.groups)

    def queries(self, most: int | None = None) -> pd.DataFrame:
        """All queries, or a seeded choice with as many of each label."""
        queries = self.boxes[self.boxes["query"] == 1].sample(frac=1, random_state=0)
        per_label = len(queries) if most is None else max(1, most // queries.label.nunique())
        return queries.groupby("label").head(per_label)

    def regions(self, queries: pd.DataFrame) -> list[Region]:
        """The queries as regions."""
        boxes = zip(queries.row, queries[SIDES].to_numpy(), strict=True)
        return [Region(self.frames[row], box) for row, box in boxes]

    def score(self, queries: pd.DataFrame, hits: object, boxes: object) -> str:
        """The located precision, in percent."""
        truth = zip(self.boxes.row, self.boxes[SIDES].to_numpy(), self.boxes.label, strict=True)
        return f"{100 * located_precision(queries.label, hits, boxes, truth):.1f}"

    def score_ours(self, queries: pd.DataFrame, **parameters: object) -> str:
        """Score the matcher, with some parameters changed."""
        matcher = copy(self.matcher).set_params(**parameters)
        groups = self.groups[queries.row]
        return self.score(queries, *matcher.kneighbors(self.regions(queries), K, False, groups))

    def score_peer(self, queries: pd.DataFrame, search: Search) -> str:
        """Score a search that takes and gives boxes in sides of the frame."""
        sides = np.tile([details.shape for details in details_of(self.frames)], 2)

        def run(batch: list) -> list:
            return [
                search(row, box / sides[row], np.flatnonzero(self.groups != self.groups[row]))
                for row, box in batch
            ]

        asked = list(zip(queries.row, queries[SIDES].to_numpy(), strict=True))
        found = chain.from_iterable(map_batches(run, asked, n_jobs=self.cores))
        hits, boxes = map(np.array, zip(*found, strict=True))
        return self.score(queries, hits, boxes * sides[hits])


def compare(data: BoxSet, n_queries: int) -> list[str]:
    """One set's column of the first table."""
    queries = data.queries(n_queries)
    color = next(read_pictures(data.frames[:1])).pixels.ndim == 3
    peers = token_searches(data.frames, data.cores), template_searches(data.frames, color)
    return [
        str(len(queries)),
        data.score_ours(queries),
        data.score_ours(queries, shortlist=None),
        *(" / ".join(data.score_peer(queries, search) for search in pair) for pair in peers),
    ]


def describing(data: BoxSet) -> list[str]:
    """From decoded pixels to what is stored on one core, beside the bare network."""
    pictures = list(read_pictures(data.frames[:: max(1, len(data.frames) // 8)][:8]))
    network = load_network(1)
    loaded = ImageLoader(size=224, intensity="auto", color=True).transform(pictures)
    times = best_times(
        lambda: [summarize(describe_frame(picture)) for picture in pictures],
        lambda: network(loaded),
    )
    return versus(*(time / len(pictures) for time in times))


def large_index(data: BoxSet, n_frames: int) -> list[str]:
    """Search an index whose maps are those of a set, shifted. Describing them would take long."""
    maps, random = data.matcher.maps_, np.random.default_rng(0)

    def shifted(_: object) -> np.ndarray:
        one = np.array(maps[random.integers(len(maps))])
        one["cells"] = np.roll(one["cells"], random.integers(-6, 7, 2), axis=(1, 2))
        return one

    steps = ImageLoader(intensity="auto"), IntensityHistogram(), HistogramIntersectionNeighbors()
    # The stand-ins have the unit of the set, so that its queries meet them.
    low = -1000 * (data.matcher.units_[0] == "hu")
    images = random.integers(low, low + 200, (n_frames, 8, 8), np.int16)
    with TemporaryDirectory() as folder:
        path = Path(folder, "large.idx")
        with patch("sklearn_medcbir.index._regions.describe_frame", shifted):
            ImageIndex.build(path, images, make_pipeline(*steps), regions=True, n_jobs=1)
        plain = ImageIndex.build(Path(folder, "plain.idx"), images[:2000], make_pipeline(*steps))
        added = path.stat().st_size / n_frames - plain.path.stat().st_size / len(plain)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            cells = fresh.submit(time_searches, path, data.regions(data.queries(10))).result()
    return [f"{n_frames:,}", f"{added / 1000:.1f} KB", *cells]


def time_searches(path: Path, queries: list[Region]) -> list[str]:
    """In a fresh process: the first search, the median and slowest warm one, and peak memory."""
    warnings.simplefilter("ignore")  # The stand-ins are unlike any query.
    index = ImageIndex.open(path)
    first, *warm = (time_once(partial(index.search, [query], K)) for query in queries[:1] + queries)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    return [*map(duration, (first, np.median(warm), max(warm))), f"{peak:.0f} MB"]


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("peers", "all-queries", "describing", "large"))
    parser.add_argument("--queries", type=int, default=26, help="of each set, beside the peers")
    parser.add_argument("--frames", type=int, default=100_000, help="in the large index")
    parser.add_argument("--every", type=int, default=1, help="keep one frame in so many")
    parser.add_argument("--cores", type=int, default=2)
    options = parser.parse_args()
    sets = {
        table.parent.name: BoxSet.load(table.parent, options.cores, options.every)
        for table in sorted(options.folder.glob("*/boxes.csv"))
    }
    if not sets:
        parser.error(f"No subfolder of {options.folder} has a boxes.csv.")
    if options.only in (None, "all-queries"):
        rows = (
            [name, len(data.queries()), data.score_ours(data.queries())]
            for name, data in sets.items()
        )
        print_table("Located precision at 10, in %", ["Set", "Queries", "`RegionMatcher`"], rows)
    if options.only in (None, "peers"):
        names = [
            "Queries",
            "`RegionMatcher`",
            "`RegionMatcher` with no shortlist",
            "DINOv2-small's patch tokens, without / with surroundings",
            "`match_template`, without / with surroundings",
        ]
        rows = zip(names, *(compare(data, options.queries) for data in sets.values()), strict=True)
        print_table("Located precision at 10 for a choice of queries, in %", ["", *sets], rows)
    if options.only in (None, "describing"):
        rows = ([name, *describing(data)] for name, data in sets.items())
        print_table(
            "Describing a frame on one core", ["Set", "Ours", "DINOv2-small", "Ratio"], rows
        )
    if options.only in (None, "large"):
        header = ["Frames", "Added a frame", "First search", "Warm", "Slowest", "Peak memory"]
        row = large_index(next(iter(sets.values())), options.frames)
        print_table("A search by a box in an index", header, [row])


if __name__ == "__main__":
    main()
