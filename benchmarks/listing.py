"""How the time to list a folder with a label table grows with the number of files.

Run it as ``python -m benchmarks.listing``. The folders are laid out as NIH ChestX-ray14 and
CheXpert are, and every file is a small PNG. The peer is what a script would do by hand: read the
table with pandas, walk the folder, join the two, and open each header with Pillow.
"""

import argparse
import io
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from PIL import Image

from sklearn_medcbir.datasets import list_folder, make_inventory


def nih(at: int) -> tuple[str, str, str]:
    """A file's path, its name in the table, and the rest of its row."""
    name = f"{at // 4:08}_{at % 4:03}.png"
    labels = ("No Finding", "Mass", "Edema|Mass")[at % 3]
    return f"images_{at // 10_000:03}/images/{name}", name, f"{labels},{at // 4},{at % 90}"


def chexpert(at: int) -> tuple[str, str, str]:
    path = f"train/patient{at // 4:05}/study{at % 4 // 2}/view{at % 2}.png"
    return path, f"CheXpert-v1.0/{path}", f"{at % 90},{at % 2}.0,{at % 3 - 1}.0"


LAYOUTS = {
    "NIH": (nih, "Data_Entry_2017.csv", "Image Index,Finding Labels,Patient ID,Patient Age"),
    "CheXpert": (chexpert, "train.csv", "Path,Age,Edema,Mass"),
}


def write_folder(folder: Path, layout: str, n_files: int) -> Path:
    """Write the files, and give the path of their table."""
    describe, name, header = LAYOUTS[layout]
    Image.new("L", (8, 8)).save(png := io.BytesIO(), "PNG")
    lines = [header]
    for path, key, cells in map(describe, range(n_files)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(png.getvalue())
        lines.append(f"{key},{cells}")
    (folder / name).write_text("\n".join(lines))
    return folder / name


def time_stages(folder: Path, n_files: int) -> list[float]:
    """The seconds for the files and the table, for the headers, and for the items."""
    marks = [time.perf_counter()]
    listing = list_folder(folder)
    marks.append(time.perf_counter())
    contents = {path: listing.inspect(path) for path in listing.files}
    marks.append(time.perf_counter())
    data = make_inventory(listing, contents).as_bunch()
    marks.append(time.perf_counter())
    assert (len(data.images), data.n_patients, data.missing) == (n_files, -(-n_files // 4), [])
    return [stop - start for start, stop in pairwise(marks)]


def time_by_hand(folder: Path, table: Path) -> float:
    start = time.perf_counter()
    rows = pd.read_csv(table)
    paths = {path: path.relative_to(folder).as_posix() for path in folder.rglob("*.png")}
    by_key = {key: p for p, end in paths.items() for key in (p.name, f"CheXpert-v1.0/{end}")}
    for path in rows.iloc[:, 0].map(by_key):
        Image.open(path).close()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    sizes = parser.parse_args().files
    print("| Layout | Files | Table, s | Headers, s | Items, s | All, µs a file | By hand, µs |")
    print("|---|---|---|---|---|---|---|")
    for layout in LAYOUTS:
        for n_files in sizes:
            with TemporaryDirectory() as scratch:
                table = write_folder(Path(scratch), layout, n_files)
                stages = time_stages(Path(scratch), n_files)
                totals = sum(stages), time_by_hand(Path(scratch), table)
            cells = [f"{s:.2f}" for s in stages] + [f"{1e6 * s / n_files:.0f}" for s in totals]
            print(f"| {layout} | {n_files:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
