"""`medcbir index` on a scanner's own files, and the first `medcbir demo`, beside another checkout.

    python -m benchmarks.indexing FOLDER --against CHECKOUT [--avx2] [--only index|demo]

FOLDER holds one series of uncompressed DICOM. It is copied as often as needed, each time shifted
and as another patient, so that no two files have the same pixels. Needs Linux.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
from llvmlite import binding
from pydicom.uid import generate_uid

from ._timing import duration, print_table, time_once, versus

HERE = Path(__file__).resolve().parent.parent


def write_copies(series: Path, folder: Path, count: int) -> None:
    """Write ``count`` slices, with a subfolder for each patient."""
    slices = [pydicom.dcmread(file) for file in sorted(series.glob("*.dcm"))]
    originals = [dataset.pixel_array for dataset in slices]
    for at in range(count):
        patient, number = divmod(at, len(slices))
        dataset = slices[number]
        dataset.PatientID = f"patient-{patient}"
        dataset.StudyInstanceUID = generate_uid(entropy_srcs=["study", str(patient)])
        dataset.SeriesInstanceUID = generate_uid(entropy_srcs=["series", str(patient)])
        dataset.SOPInstanceUID = generate_uid(entropy_srcs=["slice", str(at)])
        dataset.PixelData = np.roll(originals[number], divmod(3 * patient, 17), (0, 1)).tobytes()
        path = folder / dataset.PatientID / f"{number}.dcm"
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path)
    os.sync()


def without_avx512() -> dict[str, str]:
    """The settings that hold Numba, NumPy and OpenBLAS to AVX2."""
    features = binding.get_host_cpu_features()
    wide = ("avx512", "avx10", "amx", "evex")
    kept = [f"{'+-'[name.startswith(wide) or not on]}{name}" for name, on in features.items()]
    return {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": ",".join(kept),
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512_SKX AVX512_ICL AVX512_SPR",
        "OPENBLAS_CORETYPE": "Haswell",
    }


def medcbir(checkout: Path, *arguments: object, cores: int, cwd: Path, **settings: str) -> float:
    """The seconds that a checkout's command takes on so many cores, from start to end."""
    unwanted = ("NUM_THREADS", "PYTHONDONTWRITEBYTECODE")  # An installed package has its bytecode.
    inherited = {name: value for name, value in os.environ.items() if not name.endswith(unwanted)}
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    return time_once(
        lambda: subprocess.run(
            [sys.executable, "-m", "sklearn_medcbir.cli", *map(str, arguments)],
            env=inherited | settings | {"PYTHONPATH": str(checkout)},
            cwd=cwd,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
    )


def index_rows(
    series: Path, other: Path, scratch: Path, count: int, repeats: int, settings: dict[str, str]
) -> Iterator[list[str]]:
    """Fresh builds, with the kernels compiled and the files in the system's cache.

    The builds take turns. A ratio is taken within each round, so that drift falls on both sides.
    """

    def build(checkout: Path, folder: str, cores: int) -> float:
        (scratch / "slices.idx").unlink(missing_ok=True)
        command = "index", folder, "slices.idx"
        return medcbir(checkout, *command, cores=cores, cwd=scratch, **settings)

    write_copies(series, scratch / "few", 4)
    write_copies(series, scratch / "many", count)
    for checkout in (HERE, other):
        build(checkout, "few", 2)
    runs = [(HERE, 2), (other, 2), (HERE, 1)]
    rounds = [[build(checkout, "many", cores) for checkout, cores in runs] for _ in range(repeats)]
    ours, *others = np.transpose(rounds)
    for name, times in zip(("the other checkout", "one"), others, strict=True):
        least, median, most = np.quantile(times / ours, [0, 0.5, 1])
        ratio = f"{median:.2f}x ({least:.2f} to {most:.2f})"
        yield [f"two cores, against {name}", *map(duration, np.median([ours, times], 1)), ratio]


def demo_row(other: Path, scratch: Path, settings: dict[str, str]) -> list[str]:
    """The first run after an install, which finds nothing compiled."""
    times = []
    for at, checkout in enumerate((HERE, other)):
        empty = {"NUMBA_CACHE_DIR": str(scratch / f"kernels-{at}")}
        times.append(medcbir(checkout, "demo", cores=2, cwd=scratch, **settings, **empty))
    return ["the first run, against the other checkout", *versus(*times)]


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, required=True, help="a checkout of a release")
    parser.add_argument("--slices", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=9, help="the median of these counts")
    parser.add_argument("--avx2", action="store_true", help="leave AVX-512 unused")
    parser.add_argument("--only", choices=("index", "demo"))
    options = parser.parse_args()
    other, settings = options.against.resolve(), without_avx512() if options.avx2 else {}
    header, remark = ["Work", "Ours", "Theirs", "Ratio"], ", with AVX2" * options.avx2
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if options.only != "demo":
            rows = index_rows(
                options.folder, other, scratch, options.slices, options.repeats, settings
            )
            print_table(f"`medcbir index`, {options.slices:,} slices{remark}", header, rows)
        if options.only != "index":
            print_table(f"`medcbir demo`{remark}", header, [demo_row(other, scratch, settings)])


if __name__ == "__main__":
    main()
