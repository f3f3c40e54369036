"""How well each retriever finds the right class in other patients, and how fast it describes.

    python -m benchmarks.retrieval FOLDER [--retrievers NAME...] [--memory CACHE]

It takes each subfolder of FOLDER that has a labels.csv, and scores those whose table has folds.
The network takes most of the time. With --memory, a run that was stopped carries on.
"""

import argparse
import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import Bunch

from sklearn_medcbir import (
    BlockSelector,
    HistogramIntersectionNeighbors,
    ImageLoader,
    make_retriever,
    retrieve,
)
from sklearn_medcbir.compose import map_batches
from sklearn_medcbir.datasets import load_folder
from sklearn_medcbir.io import Picture, read_pictures
from sklearn_medcbir.metrics import evaluate_retrieval

from ._timing import best_times, print_table, versus

CLASS_TOKEN = 384  # It comes first in DeepEmbedding's vector.
RETRIEVERS = ["hcsc", "lrp", "fused", "deep", "fused+deep"]
SUPERVISED = ("fused", "deep", "fused+deep")
CHANGES = ("half size", "JPEG 75", "shifted 2%", "gain 3")


def score_all(data: Bunch, names: list[str], memory: Path | None) -> dict[str, Bunch]:
    """Each retriever's scores. The network sees each image once, for all the rows that use it."""

    @cache
    def describe(name: str) -> np.ndarray:
        if name == "deep":
            return BlockSelector(names=["deep"]).transform(describe("fused+deep"))
        return make_retriever(name, memory=memory)["describe"].transform(data.images)

    runs = {}
    if "deep" in names:
        plain = make_pipeline(HistogramIntersectionNeighbors(metric="cosine"))
        runs["DINOv2-small, class token, cosine"] = plain, describe("deep")[:, :CLASS_TOKEN]
    for name in names:
        runs[f"`{name}`"] = make_retriever(name)[1:], describe(name)
    for name in (name for name in names if name in SUPERVISED):
        runs[f"`{name}`, supervised"] = make_retriever(name, supervised=True)[1:], describe(name)

    def score(batch: list[tuple[Pipeline, np.ndarray]]) -> Bunch:
        [(retriever, X)], folds = batch, PredefinedSplit(data.folds)
        return evaluate_retrieval(retriever, X, data.target, groups=data.groups, cv=folds)

    return dict(zip(runs, map_batches(score, runs.values(), n_jobs=-1, batch_size=1), strict=True))


def changed(picture: Picture, change: str) -> np.ndarray:
    """A near copy of an image. CT keeps its units."""
    pixels, ct = picture.pixels, picture.details.unit == "hu"
    if change == "half size":
        image = Image.fromarray(pixels.astype(np.float32) if ct else pixels)
        return np.asarray(image.resize((image.width // 2, image.height // 2), Image.BILINEAR))
    if change == "JPEG 75":
        stored, file = (pixels.clip(-1024, 1016) + 1024) // 8 if ct else pixels, io.BytesIO()
        Image.fromarray(stored.astype(np.uint8)).save(file, "JPEG", quality=75)
        return np.asarray(Image.open(file)) * 8.0 - 1020 if ct else np.asarray(Image.open(file))
    if change == "shifted 2%":
        rows, cols = (np.arange(side) - round(0.02 * side) for side in pixels.shape[:2])
        return pixels[rows.clip(0)][:, cols.clip(0)]
    return pixels * 3.0


def copy_rates(data: Bunch, supervised: bool) -> list[str]:
    """How often a copy of every fourth image finds its original first, among all images."""
    retriever = make_retriever(supervised=supervised).fit(data.images, data.target)
    pictures = list(read_pictures(data.images[::4]))
    rates = []
    for change in CHANGES:
        if change == "gain 3" and pictures[0].details.unit == "hu":
            rates.append("")
            continue
        _, hits = retrieve(retriever, [changed(picture, change) for picture in pictures], k=1)
        rates.append(f"{100 * np.mean(hits[:, 0] == 4 * np.arange(len(hits))):.1f}")
    return rates


def speed(data: Bunch) -> list[str]:
    """From files to finished vectors on one core, beside the bare network on loaded images."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    network = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    fused = make_retriever(n_jobs=1)[:-1].fit(data.images[:300])
    files = data.images[:: len(data.images) // 16][:16]
    loaded = ImageLoader(size=224, intensity="auto", color=True).transform(files)
    batches = torch.from_numpy(loaded).permute(0, 3, 1, 2).split(4)
    with torch.inference_mode():
        times = best_times(lambda: fused.transform(files), lambda: [*map(network, batches)])
    return versus(*(time / len(files) for time in times))


def print_scores(sets: dict[str, Bunch], names: list[str], memory: Path | None) -> None:
    """One row a retriever."""
    scores = [score_all(data, names, memory) for data in sets.values()]
    rows = []
    for name in scores[0]:
        arp, top1 = ([of_set[name][key] for of_set in scores] for key in ("arp", "top1"))
        rows.append([name, *(f"{100 * at:.1f}" for at in (*arp, np.mean(arp), np.mean(top1)))])
    print_table("ARP@10 across patients, in %", ["Retriever", *sets, "Mean", "Mean top-1"], rows)


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=("scores", "copies", "speed"))
    parser.add_argument("--retrievers", nargs="+", default=RETRIEVERS, metavar="NAME")
    parser.add_argument("--memory", type=Path, help="a folder for the descriptions")
    options = parser.parse_args()
    tables = sorted(options.folder.glob("*/labels.csv"))
    sets = {table.parent.name: load_folder(table.parent) for table in tables}
    with_folds = {name: data for name, data in sets.items() if data.folds is not None}
    if not with_folds:
        parser.error(f"No subfolder of {options.folder} has a labels.csv with a fold column.")
    if options.only in (None, "scores"):
        print_scores(with_folds, options.retrievers, options.memory)
    if options.only in (None, "copies"):
        rows = (
            [name + ", supervised" * supervised, *copy_rates(data, supervised)]
            for name, data in sets.items()
            for supervised in (False, True)
        )
        print_table("Copies that find their original first, in %", ["`fused`", *CHANGES], rows)
    if options.only in (None, "speed"):
        rows = ([name, *speed(data)] for name, data in sets.items())
        print_table("One image on one core", ["Files", "`fused`", "DINOv2-small", "Ratio"], rows)


if __name__ == "__main__":
    main()
