"""Scattering and HCSC beside kymatio, core for core. Its set-up makes this take some minutes.

python -m benchmarks.scattering [--mammogram]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from kymatio.scattering2d.frontend.torch_frontend import ScatteringTorch2D

from sklearn_medcbir import ScatteringTransformer

from ._timing import best_times, duration, print_table, time_once, versus

# Shape, scales, images in a batch, dtype.
CASES = [
    ((512, 512), 4, 1, "int16"),
    ((512, 512), 4, 8, "float32"),
    ((61, 61), 3, 1, "int16"),
    ((61, 61), 3, 256, "int16"),
    ((61, 61), 4, 256, "float64"),
    ((250, 250), 4, 16, "uint8"),
    ((1000, 700), 4, 2, "float64"),
]
MAMMOGRAM = (3328, 2560), 4, 1, "int16"
FIRST_CALL = """
import numpy, time
start = time.perf_counter()
from sklearn_medcbir import make_retriever, retrieve
images = numpy.random.default_rng(0).integers(-1000, 1000, (2, 512, 512), "int16")
retrieve(make_retriever("hcsc", n_jobs=1).fit(images), images[:1], k=1)
print(time.perf_counter() - start)
"""


def front_ends(shape: tuple[int, int], n_scales: int) -> tuple[float, object, object]:
    """kymatio's set-up time and its two front ends, which share the filters to save as much."""
    made = []
    set_up = time_once(lambda: made.append(ScatteringNumPy2D(n_scales, shape)))
    bank = {"phi": made[0].phi, "psi": made[0].psi}
    bank = {"phi": _copy(bank["phi"]), "psi": [*map(_copy, bank["psi"])]}
    with patch("kymatio.scattering2d.frontend.base_frontend.filter_bank", return_value=bank):
        return set_up, made[0], ScatteringTorch2D(n_scales, shape)


def _copy(wavelet: dict) -> dict:
    return {**wavelet, "levels": list(wavelet["levels"])}


def rows(cases: list, set_ups: dict) -> Iterator[list[str]]:
    """One row a case. ``set_ups`` collects ours and kymatio's for each size."""
    for shape, n_scales, count, dtype in cases:
        images = np.random.default_rng(0).integers(0, 255, (count, *shape)).astype(dtype)
        same = ScatteringTransformer(n_scales=n_scales, orders=(0, 1, 2), oversampling=0)
        if (shape, n_scales) not in set_ups:
            ours = time_once(partial(same.transform, images[:1]))
            theirs, on_numpy, on_torch = front_ends(shape, n_scales)
            set_ups[shape, n_scales] = ours, theirs
        floats = images.astype(np.float32)
        times = best_times(
            partial(same.transform, images),
            partial(ScatteringTransformer(n_scales=n_scales).transform, images),
            partial(on_numpy, floats),
            partial(on_torch, torch.from_numpy(floats)),
            # kymatio may be quicker on one image at a time, which stays in the cache.
            lambda run=on_numpy, floats=floats: [*map(run, floats)],
            seconds=5,
        )
        ours, default, *peers = (time / count for time in times)
        size = "x".join(map(str, shape))
        yield [
            size,
            n_scales,
            count,
            dtype,
            *versus(ours, min(peers)),
            *versus(default, min(peers))[::2],
        ]


def first_call() -> float:
    """The seconds from import to a first HCSC result, with nothing compiled."""
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty}
        return float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment))


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mammogram", action="store_true", help="only 3328x2560; 20 minutes")
    mammogram = parser.parse_args().mammogram
    torch.set_num_threads(1)
    ScatteringTransformer().transform(np.zeros((1, 16, 16)))
    set_ups: dict = {}
    header = [
        "Size",
        "Scales",
        "Batch",
        "Type",
        "Same output",
        "kymatio",
        "Ratio",
        "Defaults",
        "Ratio",
    ]
    print_table("Scattering, an image", header, rows([MAMMOGRAM] if mammogram else CASES, set_ups))
    print_table(
        "Set-up, with our first image",
        ["Size", "Scales", "Ours", "kymatio", "Ratio"],
        (["x".join(map(str, key[0])), key[1], *versus(*times)] for key, times in set_ups.items()),
    )
    print(f"\nFirst HCSC result at 512x512, with import and compilation: {duration(first_call())}")


if __name__ == "__main__":
    main()
