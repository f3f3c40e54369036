"""The local patterns against scikit-image's 8-point LBP, on one core, through ``transform``."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from skimage.feature import local_binary_pattern

import sklearn_medcbir as medcbir
from benchmarks._timing import best_times, duration, print_table, versus

HEADLINE = {
    "LRP minmax": medcbir.LocalRadonPattern(),
    "LRP median": medcbir.LocalRadonPattern(binarization="median"),
    "LBP square": medcbir.LocalBinaryPattern(),
}
OTHERS = {
    "LBP circular": medcbir.LocalBinaryPattern(ring="circular"),
    "LBP circular, 24 points, uniform": medcbir.LocalBinaryPattern(
        n_points=24, radius=2, ring="circular", bins="uniform"
    ),
    "LTP": medcbir.LocalTernaryPattern(),
    "LDP": medcbir.LocalDerivativePattern(),
    "LTrP": medcbir.LocalTetraPattern(),
    "LTCoP": medcbir.LocalTernaryCooccurrencePattern(),
    "LMeP": medcbir.LocalMeshPattern(),
    "SS-3D-LTP": medcbir.SphericalTernaryPattern(),
    "LWP": medcbir.LocalWaveletPattern(),
    "ELP": medcbir.EncodedLocalProjections(),
}


def peer(images: np.ndarray) -> None:
    """Only the codes: scikit-image is not charged for counting them."""
    for image in images:
        local_binary_pattern(image, 8, 1)


def inputs() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """A name, our images, and the same as integers, since scikit-image warns about floats."""
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (1, 1000, 1000), dtype=np.uint8)
    outside_a_disc = np.hypot(*np.ogrid[-500:500, -500:500]) > 300
    for content, images in (("noise", noise), ("72% flat", noise * ~outside_a_disc)):
        for dtype in ("uint8", "int16", "float32", "float64"):
            yield f"1000x1000 {dtype}, {content}", images.astype(dtype), images
    for dtype in ("float32", "float64"):
        yield f"1000x1000 {dtype}, fractions", rng.random(noise.shape, dtype), noise
    for name, shape, dtype, limits in [
        ("1000x1000 uint16, full range", noise.shape, "uint16", (0, 2**16)),
        ("2000 of 61x61 int16", (2000, 61, 61), "int16", (-1024, 200)),
        ("100 of 250x250 uint8", (100, 250, 250), "uint8", (0, 256)),
        ("3328x2560 uint16", (1, 3328, 2560), "uint16", (0, 4096)),
    ]:
        images = rng.integers(*limits, shape, dtype=dtype)
        yield name, images, images


def headline_rows() -> Iterator[list[str]]:
    for name, images, as_integers in inputs():
        # Three calls in a row, so that the peer's pass does not leave ours a cold cache.
        calls = [partial(p.transform, images) for p in HEADLINE.values() for _ in range(3)]
        theirs, *times = best_times(partial(peer, as_integers), *calls, seconds=0.3)
        ours = np.reshape(times, (-1, 3)).min(axis=1)
        yield [name, duration(theirs), *(f"{duration(t)}, {theirs / t:.0f}x" for t in ours)]


def other_rows() -> Iterator[list[str]]:
    _, images, _ = next(inputs())
    calls = [partial(pattern.transform, images) for pattern in OTHERS.values()]
    theirs, *times = best_times(partial(peer, images), *calls)
    for name, ours in zip(OTHERS, times, strict=True):
        row = [name, *versus(ours, theirs)]
        yield row if ours < theirs else [*row[:-1], f"{ours / theirs:.0f}x the time"]


def main() -> None:
    print_table("LRP and LBP", ["Images", "scikit-image LBP", *HEADLINE], headline_rows())
    header = ["Pattern", "Time", "scikit-image LBP", "Ratio"]
    print_table("The other patterns, 1000x1000 uint8 noise", header, other_rows())


if __name__ == "__main__":
    main()
