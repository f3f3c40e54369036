"""How long the viewer's user waits, and how the server bears several clients at once.

Run ``python -m benchmarks.viewer``. It needs the viewer extra, Playwright, and Chromium on PATH.
The index has copies of a NIfTI volume of phantoms, unless ``--index`` names another.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import nibabel
import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.index import store

from ._timing import duration, print_table

SLICES, ROUNDS = 100, 7
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
# Notes the time at which `selector` has elements, and every one in view has its picture.
WATCH = """
window.shown = (selector) => new Promise((done) => {
    const look = () => {
        const all = [...document.querySelectorAll(selector)];
        const inView = all.filter((card) => card.getBoundingClientRect().top < innerHeight);
        const isBusy = document.querySelector("#workspace:not([hidden]) [aria-busy=true]");
        const isDrawn = inView.every((card) => card.querySelector(".thumbnail:not(.loading) img"));
        if (all.length && isDrawn && !isBusy) done(performance.now());
        else requestAnimationFrame(look);
    };
    look();
});
window.gridShown = shown(".card");
"""
OPEN_A_CARD = """async () => {
    const start = performance.now();
    document.querySelector("a.card").click();
    return (await shown(".match")) - start;
}"""


def make_index(folder: Path, n_frames: int, size: int) -> Path:
    """Each volume is a hard link to one file, so that the archive takes little disk."""
    slices = make_phantoms(n_patients=1, n_slices=SLICES // 5, size=size).images
    nibabel.save(nibabel.Nifti1Image(slices.T, np.diag([-1, -1, 1, 1])), folder / "volume.nii")
    (folder / "scans").mkdir()
    paths = [folder / "scans" / f"{at:05}.nii" for at in range(n_frames // SLICES)]
    for path in paths:
        os.link(folder / "volume.nii", path)
    # One volume is indexed for real. The others get its rows, and vectors near its own.
    index = ImageIndex.build(folder / "scans.idx", paths[:1], labels=["label 0"])
    vectors, random = index.vectors(), np.random.default_rng(0)
    with store.writing(index.path) as db:
        rows, [file] = sorted(store.all_items(db)), store.find_files(db, "id", [1])
        for at, path in enumerate(paths[1:], 1):
            ids, [id] = store.new_item_ids(db, SLICES), store.new_file_ids(db, 1)
            store.put_files(db, [file._replace(id=id, path=os.fsencode(path.name))])
            own = {"file": id, "stack": id, "label": f"label {at % 7}"}
            own |= dict.fromkeys(("patient", "given_patient"), path.stem)
            copies = zip(rows, ids, strict=True)
            store.add_items(
                db,
                [row._replace(id=new, pixel_hash=random.bytes(16), **own) for row, new in copies],
            )
            moved = vectors + random.normal(0, 0.03, vectors.shape)
            store.VECTORS.put(db, ids, moved, np.ones(SLICES, bool))
        db.save(finished=True)
    return index.path


def time_page(link: str, labels: list[str]) -> list[list[str]]:
    """Each round has a new page, and another filter so that its thumbnails are new too."""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for at in range(ROUNDS + 1):
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                page.add_init_script(WATCH)
                page.goto(link + f"#where=label={labels[at % len(labels)]}" * bool(at and labels))
                times.append([page.evaluate("gridShown"), page.evaluate(OPEN_A_CARD)])
    cold, *warm = np.array(times) / 1000
    names = "The first grid, with its pictures", "A search, with the query and the matches drawn"
    return [
        [name, duration(statistics.median(later)), duration(max(later)), duration(first)]
        for name, first, later in zip(names, cold, np.transpose(warm), strict=True)
    ]


def use(client: httpx.Client, seed: int, end: float, has_regions: bool) -> list[int]:
    """Browse, look, search and steer until `end`, with no pause. Gives each answer's status."""
    choose, statuses = random.Random(seed), []

    def ask(path: str, body: dict | None = None, **parameters: object) -> httpx.Response:
        answer = client.request("POST" if body else "GET", path, json=body, params=parameters)
        statuses.append(answer.status_code)
        return answer

    n_cards = ask("cards").json()["n_cards"]
    while time.monotonic() < end:
        cards = ask("cards", start=choose.randrange(n_cards), count=30).json()["cards"]
        ask("counts", column="label")
        item = choose.choice(ask(f"items/{cards[0]['item']['id']}/stack").json()["slices"])
        ask(f"items/{item['id']}/pixels", shrink=max(1, max(item["shape"]) // 512))
        box = [side * part // 8 for part in (3, 5) for side in item["shape"]]
        kind = choose.choice([{}, {"scan": True}, *[{"box": box}] * has_regions])
        search = {"query": {"item": item["id"], **kind}, "one_per": "series"}
        matches = ask("search", search).json().get("matches", [])
        for match in matches:
            ask(f"items/{match['id']}/thumbnail")
        like = [{"item": m["id"], "box": m["box"], "run": m["run"]} for m in matches[:1]]
        ask("search", search | {"like": like})
    return statuses


def load(link: str, server: psutil.Process, n_clients: int, seconds: float) -> list[object]:
    origin, token = link.split("/?token=")
    options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": 120, "trust_env": False}
    with httpx.Client(base_url=f"{origin}/api/", **options) as client:
        has_regions, end = client.get("info").json()["has_regions"], time.monotonic() + seconds
        with ThreadPoolExecutor(n_clients) as pool:
            runs = [pool.submit(use, client, seed, end, has_regions) for seed in range(n_clients)]
            memory = []
            for _ in range(4):
                time.sleep(seconds / 4)
                memory.append(f"{server.memory_info().rss / 2**20:.0f}")
            statuses = [status for run in runs for status in run.result()]
    errors = sum(status != 200 for status in statuses)
    return [n_clients, f"{seconds:g} s", f"{len(statuses):,}", errors, f"{', '.join(memory)} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=512, help="The side of a frame.")
    parser.add_argument("--index", type=Path, help="Serve this index instead.")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=60)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = options.index or make_index(Path(folder), options.frames, options.size)
        index = ImageIndex.open(path)
        labels = [label for label in index.counts("label") if label]
        command = ["-m", "sklearn_medcbir.cli", "serve", path, "--port", "0", "--no-browser"]
        with psutil.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
            try:
                link = server.stdout.readline().strip()
                print_table(
                    f"The page in Chromium at 1440 x 900, on an index of {len(index):,} items",
                    ["Wait for", "Warm, median", "Warm, slowest", "First time"],
                    time_page(link, labels),
                )
                print_table(
                    "Clients at once",
                    ["Clients", "For", "Requests", "Errors", "Memory after each quarter"],
                    [load(link, server, options.clients, options.seconds)],
                )
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
