"""Indexing a large tiled slide: the memory, the glass left out, and a tile found in its place."""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
import psutil
import tifffile
from scipy.ndimage import gaussian_filter

from sklearn_medcbir.io import Region, read_pictures, tissue_tiles

from ._timing import best_times, duration, print_table, time_once, versus

STORED = 256  # The side of a stored tile.
LEVELS = (1, 4, 16)
GLASS, EOSIN, HAEMATOXYLIN = np.array([[242, 242, 242], [225, 140, 180], [90, 50, 140]])


def texture(seed):
    """A stored tile of made-up tissue."""
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.standard_normal((STORED, STORED)), rng.uniform(1.5, 6, 2))
    nuclei = np.clip(field / field.std() - rng.uniform(0, 1), 0, 1)[..., None]
    return (EOSIN + nuclei * (HAEMATOXYLIN - EOSIN)).astype(np.uint8)


def write_slide(path, side, share, n_marked):
    """Write a disc of tissue on glass, from a few tiles that are encoded once.

    Returns which stored tiles hold tissue, and the places of those that occur only once.
    """
    count = -(-side // STORED)
    y, x = np.mgrid[:count, :count] - (count - 1) / 2
    is_tissue = np.hypot(y, x) < count * np.sqrt(share / np.pi)
    rng = np.random.default_rng(0)
    kinds = np.where(is_tissue, rng.integers(1, 65, is_tissue.shape), 0)
    marked = rng.permutation(np.argwhere(is_tissue))[:n_marked]
    kinds[tuple(marked.T)] = np.arange(65, 65 + len(marked))
    pictures = np.array([texture(seed) for seed in range(kinds.max() + 1)])
    pictures[0] = GLASS
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in LEVELS:
            tiff.write(
                encoded_tiles(pictures, kinds, factor),
                shape=(side // factor, side // factor, 3),
                dtype=np.uint8,
                tile=(STORED, STORED),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description="Aperio Image Library\r\n|MPP = 0.5",
                metadata=None,
            )
            if factor == 1:  # The second page of such a slide is its thumbnail.
                tiff.write(pictures[0], metadata=None)
    return is_tissue, marked


def encoded_tiles(pictures, kinds, factor):
    """The JPEG tiles of the level that is ``factor`` times smaller."""
    small = pictures.reshape(len(pictures), -1, factor, STORED // factor, factor, 3)
    small = small.mean(axis=(2, 4)).astype(np.uint8)
    kinds, known = np.pad(kinds, (0, -len(kinds) % factor)), {}
    for row, col in np.ndindex(len(kinds) // factor, len(kinds) // factor):
        block = kinds[row * factor :, col * factor :][:factor, :factor]
        if (key := block.tobytes()) not in known:
            tile = small[block].swapaxes(1, 2).reshape(STORED, STORED, 3)
            known[key] = imagecodecs.jpeg8_encode(tile, level=80, subsampling=(2, 2))
        yield known[key]


def medcbir(*words):
    return [sys.executable, "-m", "sklearn_medcbir.cli", *map(str, words)]


def peak_memory(words):
    """Run a command, and sample its memory. Pages that its processes share count once."""
    process, peak = psutil.Popen(medcbir(*words), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = process, *process.children(recursive=True)
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return peak


def measure(folder, side, share, jobs, n_queries):
    (slides := folder / "slides").mkdir()
    path, index = slides / "slide.svs", folder / "slides.idx"
    is_tissue, marked = write_slide(path, side, share, n_queries)
    tiles = []
    seconds = time_once(lambda: tiles.extend(tissue_tiles(path, STORED)))
    yield "Finding the tissue", duration(seconds)
    kept = [is_tissue[tile.box[0] // STORED, tile.box[1] // STORED] for tile in tiles]
    yield "Tiles of tissue kept", f"{sum(kept):,} of {is_tissue.sum():,}"
    yield "Tiles of glass kept", f"{len(kept) - sum(kept):,} of {(~is_tissue).sum():,}"
    peaks = []
    words = "index", slides, index, "--tile", STORED, "--jobs", jobs
    seconds = time_once(lambda: peaks.append(peak_memory(words)))
    yield f"`medcbir index --tile {STORED} --jobs {jobs}`", duration(seconds)
    yield "Its peak memory, all processes together", f"{peaks[0] / 2**20:,.0f} MB"
    boxes = [(STORED * np.array([row, col, row + 1, col + 1])).tolist() for row, col in marked]
    queries = [folder / f"{at}.png" for at in range(len(boxes))]
    for query, picture in zip(queries, read_pictures(Region(path, b) for b in boxes), strict=True):
        query.write_bytes(imagecodecs.png_encode(picture.pixels))
    matches = json.loads(
        subprocess.check_output(medcbir("search", index, *queries, "-k", 1, "--json"))
    )
    found = sum(match["box"] == box for match, box in zip(matches, boxes, strict=True))
    yield "Tiles saved as PNG and found first in their place", f"{found} of {len(boxes)}"


def time_tiles(path, count=200):
    """The file is touched before each round, so that no tile is remembered."""
    tiles = tissue_tiles(path, STORED)[:count]

    def ours():
        path.touch()
        return list(read_pictures(tiles))

    def peer():
        with tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            at = [t.box[0] // STORED * page.chunked[1] + t.box[1] // STORED for t in tiles]
            offsets, sizes = [page.dataoffsets[i] for i in at], [page.databytecounts[i] for i in at]
            return [
                page.decode(*part) for part in tiff.filehandle.read_segments(offsets, sizes, at)
            ]

    yield [f"{STORED}x{STORED} JPEG", *versus(*(t / len(tiles) for t in best_times(ours, peer)))]


def main(side=50_000, share=0.25, jobs=2, n_queries=10):
    with TemporaryDirectory() as name:
        title = f"A slide of {side:,} x {side:,} pixels, of which {share:.0%} is tissue"
        print_table(title, ["Step", "Result"], measure(Path(name), side, share, jobs, n_queries))
        title = "Reading a tile, against tifffile decoding the stored tile alone"
        header = ["Tile", "Ours", "Peer", "Speed-up"]
        print_table(title, header, time_tiles(Path(name, "slides", "slide.svs")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=50_000)
    parser.add_argument("--share", type=float, default=0.25, help="The share that is tissue.")
    parser.add_argument("--jobs", type=int, default=2)
    main(**vars(parser.parse_args()))
