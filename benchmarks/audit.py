"""How well and how fast an audit finds copies, odd images and wrong labels, beside other tools.

    python -m benchmarks.audit FOLDER [--only PART...] [--release CHECKOUT] [--seeds N]

FOLDER has a subfolder for each set, with a labels.csv. The sets whose table has folds are scored.
The part `time` needs --release, and `memory` writes --images small files to --scratch, where a
later run finds them. Both need Linux.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from PIL import Image
from sklearn.metrics import average_precision_score
from sklearn.utils import Bunch

from sklearn_medcbir import DuplicateFinder, OddImageDetector
from sklearn_medcbir.audit import doubt_labels
from sklearn_medcbir.datasets import load_folder

from ._altered import ONE_CHANGE, SEVERAL_CHANGES, Alteration, as_8_bit, with_copies
from ._timing import duration, print_table
from .indexing import HERE, medcbir

LEAK = 4

Sets = Mapping[str, Bunch]


def by_us(files: list[Path]) -> np.ndarray:
    labels = DuplicateFinder().fit_predict(files)
    return labels[:, None] == labels


def by_phash(files: list[Path]) -> np.ndarray:
    from imagehash import phash

    bits = np.array([phash(Image.open(file)).hash.ravel() for file in files])
    return (bits[:, None] != bits).sum(axis=2) <= 10


def by_cleanvision(files: list[Path]) -> np.ndarray:
    from cleanvision import Imagelab

    kinds, same = ("exact_duplicates", "near_duplicates"), np.eye(len(files), dtype=bool)
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        lab = Imagelab(filepaths=list(map(str, files)))
        lab.find_issues({kind: {} for kind in kinds})
    for paths in (paths for kind in kinds for paths in lab.info[kind]["sets"]):
        rows = [files.index(Path(path)) for path in paths]
        same[np.ix_(rows, rows)] = True
    return same


FINDERS: dict[str, Callable[[list[Path]], np.ndarray]] = {
    "`DuplicateFinder`": by_us,
    "pHash within 10 bits": by_phash,
    "cleanvision": by_cleanvision,
}


def copy_rows(sets: Sets, alterations: Mapping[str, Alteration], n_seeds: int) -> list[list[str]]:
    """A false pair is one of two different patients among the originals."""
    scores = np.zeros((len(FINDERS), len(sets), n_seeds, 3))
    for at, data in enumerate(sets.values()):
        for seed in range(n_seeds):
            trial = with_copies(data, alterations, seed)
            n = len(trial.originals)
            strangers = np.triu(trial.patients[:n, None] != trial.patients[:n])
            with TemporaryDirectory() as folder:
                files = [Path(folder, f"{row}.png") for row in range(len(trial.pictures))]
                for picture, file in zip(trial.pictures, files, strict=True):
                    picture.save(file, compress_level=1)
                for tool, find in enumerate(FINDERS.values()):
                    start, same = time.perf_counter(), find(files)
                    found = same[np.arange(n, len(files)), trial.sources[n:]].mean()
                    false = np.sum(same[:n, :n] & strangers)
                    scores[tool, at, seed] = found, false, time.perf_counter() - start
    return [
        [
            name,
            *(f"{found:.1%}; {false:.3g}" for found, false, _ in row),
            duration(row[:, 2].mean()),
        ]
        for name, row in zip(FINDERS, scores.mean(axis=2), strict=True)
    ]


def series_rows(series: Sets) -> Iterator[list[object]]:
    for name, data in series.items():
        as_pictures = [np.asarray(picture) for picture in as_8_bit(data.images)]
        for form, images in (("as it is", data.images), ("as 8-bit arrays", as_pictures)):
            yield [f"{name}, {form}", len(images), len(DuplicateFinder().fit(images).pairs_)]


def odd_rows(sets: Sets, n_seeds: int) -> list[list[str]]:
    """Two images of each other set among 300 of one; and each whole set as it is."""
    precisions, flagged = np.zeros((len(sets), n_seeds)), []
    for at, data in enumerate(sets.values()):
        for seed in range(n_seeds):
            draw = np.random.default_rng(seed).permutation
            intruders = [draw(other.images)[:2] for other in sets.values() if other is not data]
            images = np.concatenate([draw(data.images)[:300], *intruders])
            oddness = OddImageDetector().fit(images).oddness_
            precisions[at, seed] = average_precision_score(np.arange(len(images)) >= 300, oddness)
        flagged.append(np.mean(OddImageDetector().fit_predict(data.images) == -1))
    return [
        in_percent("Odd images: average precision", precisions.mean(axis=1)),
        in_percent("Odd images: flagged in the clean set", flagged),
    ]


def with_wrong_labels(target: np.ndarray, seed: int) -> np.ndarray:
    """The labels, with a twentieth changed to any other."""
    random, (classes, codes) = np.random.default_rng(seed), np.unique(target, return_inverse=True)
    changed = random.permutation(len(codes))[: round(len(codes) / 20)]
    codes[changed] += random.integers(1, len(classes), len(changed))
    return classes[codes % len(classes)]


def label_row(sets: Sets, n_seeds: int) -> list[str]:
    def precision(data: Bunch, seed: int) -> float:
        given = with_wrong_labels(data.target, seed)
        doubt = doubt_labels(data.images, given, groups=data.groups).doubt
        return average_precision_score(given != data.target, doubt)

    means = [np.mean([precision(data, seed) for seed in range(n_seeds)]) for data in sets.values()]
    return in_percent("Doubtful labels: average precision", means)


def in_percent(title: str, shares: np.ndarray | list[float]) -> list[str]:
    return [title, *(f"{100 * share:.1f}" for share in (*shares, np.mean(shares)))]


def time_rows(folders: list[Path], release: Path) -> Iterator[list[str]]:
    """Whole commands on two cores, with both reports. A first run compiles the kernels."""
    with TemporaryDirectory() as name:
        scratch = Path(name)

        def times(folder: Path) -> tuple[float, float]:
            (scratch / "index").unlink(missing_ok=True)
            audit = "audit", folder, "--html", "report.html", "--csv", "findings.csv"
            start = time.perf_counter()
            try:
                medcbir(HERE, *audit, cores=2, cwd=scratch)
            except subprocess.CalledProcessError as error:
                if error.returncode != LEAK:
                    raise
            ours = time.perf_counter() - start
            return ours, medcbir(release, "index", folder, "index", cores=2, cwd=scratch)

        times(folders[0])
        for folder in folders:
            ours, theirs = times(folder)
            yield [folder.name, duration(ours), duration(theirs), f"{ours / theirs:.1f}x"]


def write_many(folder: Path, n_images: int) -> None:
    """Textures of 64 pixels a side, in four classes. Every tenth is one and the same picture."""
    for at in range(n_images):
        random, grain = np.random.default_rng(at if at % 10 else 0), (at % 10) % 4
        coarse = Image.fromarray(random.integers(256, size=(12 + 3 * grain,) * 2, dtype=np.uint8))
        path = folder / f"grain-{'abcd'[grain]}" / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        coarse.resize((64, 64)).save(path, compress_level=1)


def memory_row(scratch: Path, n_images: int) -> list[str]:
    """The peak over the command and its workers together, with shared pages counted once."""
    folder = scratch / f"audit-{n_images}"
    if not folder.exists():
        write_many(scratch / "unfinished", n_images)
        (scratch / "unfinished").rename(folder)
    outputs = "--html", scratch / "report.html", "--csv", scratch / "findings.csv"
    command = [sys.executable, "-m", "sklearn_medcbir.cli", "audit", folder, *outputs]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_full_info().pss for one in family))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return [f"{n_images:,}", duration(time.perf_counter() - start), f"{peak / 1e9:.2f} GB"]


def main() -> None:
    """Print the tables."""
    parts = "copies", "harder", "odd", "labels", "time", "memory"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts[:4])
    parser.add_argument("--seeds", type=int, default=1, help="the number of draws to average")
    parser.add_argument("--release", type=Path, help="a checkout of a release, to index with")
    parser.add_argument("--scratch", type=Path, default=Path("build"))
    parser.add_argument("--images", type=int, default=100_000)
    options = parser.parse_args()
    if "time" in options.only and not options.release:
        parser.error("The part `time` needs --release.")
    folders = sorted(table.parent.resolve() for table in options.folder.glob("*/labels.csv"))
    needed = folders if set(options.only) & set(parts[:4]) else []
    loaded = {folder.name: load_folder(folder) for folder in needed}
    sets = {name: data for name, data in loaded.items() if data.folds is not None}
    for part, alterations in (("copies", ONE_CHANGE), ("harder", SEVERAL_CHANGES)):
        if part in options.only:
            title = f"Copies found; false pairs. The alterations: {'; '.join(alterations)}"
            header = ["Finder", *sets, "Time for a set"]
            print_table(title, header, copy_rows(sets, alterations, options.seeds))
    if "copies" in options.only:
        series = {name: data for name, data in loaded.items() if data.n_patients == 1}
        print_table("Slices of one scan", ["Set", "Images", "Pairs"], series_rows(series))
    rows = odd_rows(sets, options.seeds) if "odd" in options.only else []
    rows += [label_row(sets, options.seeds)] if "labels" in options.only else []
    if rows:
        print_table("Odd images and doubtful labels, in %", ["Measure", *sets, "Mean"], rows)
    if "time" in options.only:
        header = ["Set", "`medcbir audit`", "The release's `medcbir index`", "Ratio"]
        print_table("A whole audit", header, time_rows(folders, options.release.resolve()))
    if "memory" in options.only:
        row = memory_row(options.scratch, options.images)
        print_table("A tenth of the images are one picture", ["Images", "Time", "Memory"], [row])


if __name__ == "__main__":
    main()
