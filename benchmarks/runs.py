"""Finding a run of slices in other patients: ``python -m benchmarks.runs FOLDER``.

The folder holds volumes in ``images/``, and a ``boxes.csv`` with ``file``, ``frame`` and ``label``.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.io import Scan

from ._timing import print_table

K = 5
ORGANS = ("spleen", "right_kidney", "left_kidney", "liver", "stomach", "pancreas")
METHODS = ("From the first to the last of each slice's best match", "`Scan`")

Found = list[tuple[str, range]]


def read_runs(table: Path) -> dict[tuple[str, str], range]:
    """For each file and organ, the slices from its first to its last."""
    frames = defaultdict(list)
    with table.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["label"] in ORGANS:
                frames[row["file"], row["label"]].append(int(row["frame"]))
    return {key: range(min(numbers), max(numbers) + 1) for key, numbers in frames.items()}


def slice_by_slice(volumes: dict[str, np.ndarray], own: str, run: range) -> Found:
    """The baseline, which ranks scans by the mean distance of each slice's best match."""
    ranked = []
    for name in volumes.keys() - {own}:
        distances = np.linalg.norm(volumes[own][run, None] - volumes[name], axis=2)
        best = distances.argmin(axis=1)
        ranked.append((distances.min(axis=1).mean(), name, range(best.min(), best.max() + 1)))
    return [(name, found) for _, name, found in sorted(ranked)[:K]]


def as_scan(index: ImageIndex, path: Path, run: range) -> Found:
    """What the index finds."""
    [matches] = index.search([Scan(path, frames=(run[0], run[-1]))], K, other_patients=True)
    numbers = ([frame.frame for frame in match.frames] for match in matches)
    return [(m.path.name, range(min(n), max(n) + 1)) for m, n in zip(matches, numbers, strict=True)]


def measure(folder: Path, index: ImageIndex) -> Iterator[list[str]]:
    """A row for each method."""
    runs, records, vectors = read_runs(folder / "boxes.csv"), index.records(), index.vectors()
    rows = defaultdict(list)
    for at in sorted(range(len(records)), key=lambda at: records[at]["frame"]):
        rows[Path(records[at]["path"]).name].append(at)
    volumes = {name: vectors[places] for name, places in rows.items()}
    overlaps = defaultdict(list)
    for (own, organ), run in runs.items():
        answers = slice_by_slice(volumes, own, run), as_scan(index, folder / "images" / own, run)
        for method, answer in zip(METHODS, answers, strict=True):
            for name, found in answer:
                true = set(runs.get((name, organ), ()))
                overlaps[method].append(len(true & set(found)) / len(true | set(found)))
    return ([method, f"{100 * np.mean(values):.1f}"] for method, values in overlaps.items())


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with TemporaryDirectory() as scratch:
        index = ImageIndex.build(Path(scratch, "runs.idx"), folder / "images")
        print_table(
            "Overlap with the organ's run, in %", ["Method", "Overlap"], measure(folder, index)
        )


if __name__ == "__main__":
    main()
