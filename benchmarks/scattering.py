"""Scattering and HCSC beside kymatio, core for core.

python -m benchmarks.scattering [--mammogram | --set-up]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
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
    ((512, 512), 4, 4, "float32"),
    ((61, 61), 3, 1, "int16"),
    ((61, 61), 3, 64, "int16"),
    ((61, 61), 4, 64, "float64"),
    ((250, 250), 4, 8, "uint8"),
    ((1000, 700), 4, 1, "float64"),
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


def stand_in_filters(rows: int, cols: int, n_scales: int, n_orientations: int) -> dict:
    """Filters of kymatio's shapes. Its own take up to 20 minutes to make, and run no faster."""

    def levels(count: int) -> list[np.ndarray]:
        return [np.full((rows >> at, cols >> at), 0.5, np.float32) for at in range(count)]

    wavelets = [
        {"levels": levels(min(j + 1, max(n_scales - 1, 1))), "j": j, "theta": theta}
        for j in range(n_scales)
        for theta in range(n_orientations)
    ]
    return {"phi": {"levels": levels(n_scales), "j": n_scales}, "psi": wavelets}


def peer_calls(images: np.ndarray, n_scales: int) -> list[Callable[[], object]]:
    """The ways to have kymatio transform the images."""
    with patch("kymatio.scattering2d.frontend.base_frontend.filter_bank", stand_in_filters):
        on_numpy = ScatteringNumPy2D(n_scales, images.shape[1:])
        on_torch = ScatteringTorch2D(n_scales, images.shape[1:])
    floats = images.astype(np.float32)
    calls = [partial(on_numpy, floats), partial(on_torch, torch.from_numpy(floats))]
    # It may be quicker on one image at a time, which stays in the cache.
    return calls + [lambda: [*map(on_numpy, floats)]] * (len(images) > 1)


def row(shape: tuple[int, int], n_scales: int, count: int, dtype: str) -> list[object]:
    """The time for an image, beside kymatio's best."""
    images = np.random.default_rng(0).integers(0, 255, (count, *shape)).astype(dtype)
    same = ScatteringTransformer(n_scales=n_scales, orders=(0, 1, 2), oversampling=0)
    default = ScatteringTransformer(n_scales=n_scales)
    calls = [partial(same.transform, images), partial(default.transform, images)]
    if shape == MAMMOGRAM[0]:  # One call of kymatio takes long enough to time.
        times = [*best_times(*calls), *map(time_once, peer_calls(images, n_scales))]
    else:
        times = best_times(*calls, *peer_calls(images, n_scales))
    ours, at_defaults, *peers = (time / count for time in times)
    cells = [*versus(ours, min(peers)), *versus(at_defaults, min(peers))[::2]]
    return ["x".join(map(str, shape)), n_scales, count, dtype, *cells]


def first_call() -> float:
    """The seconds from import to a first HCSC result, with nothing compiled."""
    with tempfile.TemporaryDirectory() as empty:
        environment = {**os.environ, "NUMBA_CACHE_DIR": empty}
        return float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment))


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mammogram", action="store_true", help="only 3328x2560")
    parser.add_argument("--set-up", action="store_true", help="only the times to a first result")
    options = parser.parse_args()
    torch.set_num_threads(1)
    ScatteringTransformer().transform(np.ones((1, 16, 16)))
    if options.set_up:
        ours = time_once(partial(ScatteringTransformer().transform, np.ones((1, 512, 512))))
        cells = versus(ours, time_once(partial(ScatteringNumPy2D, 4, (512, 512))))
        print_table(
            "Set-up for 512x512, with our first image", ["Ours", "kymatio", "Ratio"], [cells]
        )
        print(f"\nFirst HCSC result, with import and compilation: {duration(first_call())}")
        return
    header = ["Size", "Scales", "Batch", "Type"]
    header += ["Same output", "kymatio", "Ratio", "Defaults", "Ratio"]
    cases = [MAMMOGRAM] if options.mammogram else CASES
    print_table("Scattering, an image", header, (row(*case) for case in cases))


if __name__ == "__main__":
    main()
