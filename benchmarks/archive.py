"""Time the commands, and show how an index scales in time and memory.

    python -m benchmarks.archive

At full size it takes a good while and some 10 GB of disk. The options make it smaller.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image

from benchmarks._timing import duration, print_table
from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import make_phantoms, write_phantoms

MEDCBIR = ("-m", "sklearn_medcbir.cli")
PATCH_SIDE = 61


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the process and its workers together.


def python(*arguments, cores=None):
    """Run a new interpreter, on only so many cores if that is given."""
    pin = cores and (lambda: psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:cores]))
    command = [sys.executable, *map(str, arguments)]
    start, peak, family, n_looks = time.perf_counter(), 0, [], 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, preexec_fn=pin, **quiet) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                if n_looks % 50 == 0:  # Finding the workers takes far longer than weighing them.
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            n_looks += 1
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, peak / 1e6)


def best(*arguments):
    return min(python(*arguments) for _ in range(3))


def build(folder, retriever, cores=None):
    index = folder.with_suffix(".idx")
    index.unlink(missing_ok=True)
    return python(*MEDCBIR, "index", folder, index, *retriever, cores=cores)


def write_patches(folder, count):
    """Small 8-bit pictures, all different, a thousand to a subfolder."""
    slices = make_phantoms(n_patients=40, size=PATCH_SIDE).images
    pictures, random = (slices.clip(-1000, 900) + 1000) // 8, np.random.default_rng(0)
    for at in range(count):
        path = folder / str(at // 1000) / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        noisy = pictures[at % len(pictures)] + random.integers(8, size=pictures.shape[1:])
        Image.fromarray(noisy.astype(np.uint8)).save(path, compress_level=1)
    return path


def commands(scratch, options, retriever):
    folder, index = scratch / "slices", scratch / "slices.idx"
    files = write_phantoms(folder, n_patients=-(-options.slices // 15), size=options.side)
    search = (*MEDCBIR, "search", index, files[0], "--other-patients")

    def rows():
        for name, chosen in (
            ("index --retriever hcsc", ["--retriever", "hcsc"]),
            ("index", retriever),
        ):
            one, two = build(folder, chosen, cores=1), build(folder, chosen, cores=2)
            yield f"{name}, one core", duration(one.seconds), ""
            ratio = f"{one.seconds / two.seconds:.2f}x one core"
            yield f"{name}, two cores", duration(two.seconds), ratio
        again = best(*MEDCBIR, "index", folder, index).seconds
        yield "index, unchanged", duration(again), f"{again / two.seconds:.1%} of the first run"
        for name, arguments in {
            "search": search,
            "search --plot": (*search, "--plot", scratch / "matches.png"),
            "info": (*MEDCBIR, "info", index),
            "--help": (*MEDCBIR, "--help"),
        }.items():
            yield name, duration(best(*arguments).seconds), ""
        yield "evaluate", duration(python(*MEDCBIR, "evaluate", folder, *retriever).seconds), ""
        yield "demo", duration(python(*MEDCBIR, "demo", "--plot", scratch / "demo.png").seconds), ""

    title = f"The commands on {len(files):,} DICOM slices of {options.side}x{options.side}"
    print_table(f"{title}, start-up included", ["medcbir", "Time", ""], rows())


def growth(scratch, options, retriever):
    def rows():
        first = None
        for count in options.patches:
            folder = scratch / f"patches-{count}"
            query = write_patches(folder, count)
            cost = build(folder, retriever)
            first = first or cost
            search = best(*MEDCBIR, "search", folder.with_suffix(".idx"), query).seconds
            yield (
                f"{count:,}",
                f"{duration(cost.seconds)} ({cost.seconds / first.seconds:.1f}x)",
                f"{cost.megabytes:.0f} MB ({cost.megabytes / first.megabytes:.2f}x)",
                duration(search),
                duration(search - best("-c", "import sklearn.neighbors").seconds),
            )

    header = ["Images", "Build", "Its peak memory", "Search", "Beyond importing sklearn.neighbors"]
    print_table(f"Archives of {PATCH_SIDE}x{PATCH_SIDE} PNG files", header, rows())


def million(scratch, options, retriever):
    """Tiny arrays and a quick descriptor fill the index; a search sees only the vectors."""
    random, query = np.random.default_rng(0), write_patches(scratch / "query", 1)

    def search_in(count):
        path = scratch / f"vectors-{count}.idx"
        for start in range(0, count, 100_000):
            images = random.integers(256, size=(min(100_000, count - start), 8, 8), dtype=np.uint8)
            patients = (start + np.arange(len(images))) // 100
            index = ImageIndex.build(path, images, "ltp", patients=patients)
        return best(*MEDCBIR, "search", path, query, "--one-per", "patient"), index.info()

    (empty, _), (full, facts) = search_in(10), search_in(options.vectors)
    vectors = facts["n_images"] * facts["n_features"] * 4 / 1e6
    extra = full.megabytes - empty.megabytes
    print_table(
        f"medcbir search in {facts['n_images']:,} vectors of {facts['n_features']} values",
        ["Time", "Peak memory", "Beyond a search in ten", "The vectors"],
        [[duration(full.seconds), *(f"{mb:.0f} MB" for mb in (full.megabytes, extra, vectors))]],
    )


def main():
    parts = {part.__name__: part for part in (commands, growth, million)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--retriever", help="by default, that of the command")
    parser.add_argument("--slices", type=int, default=3000, help="DICOM files for the commands")
    parser.add_argument("--side", type=int, default=512, help="their rows and columns")
    parser.add_argument("--patches", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--vectors", type=int, default=1_000_000)
    options = parser.parse_args()
    retriever = ["--retriever", options.retriever] if options.retriever else []
    with TemporaryDirectory() as scratch:
        warm = Path(scratch, "warm")  # Compiling is not what is measured.
        query = write_phantoms(warm, n_patients=1, size=options.side)[0]
        build(warm, ["--retriever", "hcsc"])
        build(warm, retriever)
        python(*MEDCBIR, "search", warm.with_suffix(".idx"), query)
        for name in options.only:
            parts[name](Path(scratch), options, retriever)


if __name__ == "__main__":
    main()
