"""The example scripts, on small made-up folders and, where it is at hand, on a real scan."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from sklearn_medcbir import ScatteringTransformer
from sklearn_medcbir.datasets import write_phantoms

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a script as a user would, and return the rows of each table that it prints."""
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        tables = [part for part in capsys.readouterr().out.split("\n\n") if part.startswith("|")]
        return [[row.strip("| ").split(" | ") for row in t.splitlines()[2:]] for t in tables]

    return run


def first_scores(table):
    return {row[0]: float(row[1]) for row in table}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """Two levels of six slices. Five of a query's ten hits can be right."""
    folder = tmp_path_factory.mktemp("scan")
    write_phantoms(folder, n_patients=1, n_levels=2, n_slices=6, size=64)
    return folder


def stripes(kind, side, seed):
    """Noise over stripes that run one of three ways."""
    rows, cols = np.indices((side, side))
    wave = np.sin([rows, cols, rows + cols][kind] * 0.9)
    return 100 * wave + np.random.default_rng(seed).normal(0, 3, wave.shape)


def test_ct_retrieval(run, scan):
    (table,) = run("ct_retrieval.py", scan)
    assert first_scores(table).keys() == {"HCSC", "LRP minmax"}
    assert all(47 < arp <= 50 for arp in first_scores(table).values())


def test_hcsc_paper_scatters_each_image_once(run, scan, monkeypatch):
    scattered, transform = [], ScatteringTransformer.transform

    def counting(self, X):
        scattered.append(len(X))
        return transform(self, X)

    monkeypatch.setattr(ScatteringTransformer, "transform", counting)
    tables = run("hcsc_paper.py", scan, "--sizes", 6, 6, "--repeats", 2, "--size", 64)
    methods, projections, ((lowest, highest, mean, _),), words = tables
    assert sum(scattered) == 12
    assert len(methods) == 13
    assert methods[-1] == ["Slice position", "50.0", "100.0", "66.7"]
    assert float(lowest) <= float(mean) <= float(highest)
    assert projections[0] == ["vertical", mean]
    assert np.shape(words) == (4, 5)
    assert words[0][3] == mean
    assert float(words[1][3]) == first_scores(methods)["HCSC"]


def test_categories_come_from_a_table(run, scan, tmp_path):
    files = sorted(path.relative_to(scan) for path in scan.rglob("*.dcm"))
    lines = [f"{file},{'ab'[at % 2] if at else ''}" for at, file in enumerate(files)]
    (tmp_path / "table.csv").write_text("\n".join(["file,label", *lines]))
    (table,) = run("ct_retrieval.py", scan, "--labels", tmp_path / "table.csv")
    # Eleven labelled images, so each finds all ten others: four or five of its own category.
    assert set(first_scores(table).values()) == {45}


@pytest.mark.parametrize(("sizes", "message"), [([6, 5], "up to 11.*12"), ([12], "1 categories")])
def test_runs_must_divide_the_folder(run, scan, sizes, message):
    with pytest.raises(SystemExit, match=message):
        run("hcsc_paper.py", scan, "--sizes", *sizes)


@pytest.fixture
def emphysema(tmp_path):
    """Twelve patches, so that patch10 sorts wrongly as text. Class 3 has a single subject."""
    (tmp_path / "patches").mkdir()
    for at in range(12):
        patch = stripes(at // 4, 31, at) - 800
        tifffile.imwrite(tmp_path / f"patches/patch{at + 1}.tiff", patch.astype(np.int16))
    (tmp_path / "patch_labels.csv").write_text("".join(f"{at // 4 + 1}\n" for at in range(12)))
    subjects = "".join(f"subject{min(at // 2, 4)}\n" for at in range(12))
    (tmp_path / "patch_subjects.csv").write_text(subjects)
    return tmp_path


def test_emphysema(run, emphysema):
    (table,) = run("emphysema.py", emphysema)
    assert [row[1] for row in table[::4]] == ["2048", "4096", "256", "18", "1764"]
    assert table[:4] == [
        ["LRP minmax", "2048", metric, "100.0", "66.7"] for metric in ("l1", "l2", "chi2", "cosine")
    ]


@pytest.mark.parametrize(
    ("lost", "message"),
    [("patches/patch3.tiff", "11 patches, 12 labels"), ("patch_subjects.csv", "patch_subjects")],
)
def test_emphysema_names_what_is_missing(run, emphysema, lost, message):
    (emphysema / lost).unlink()
    with pytest.raises(SystemExit, match=message):
        run("emphysema.py", emphysema)


@pytest.fixture
def kimia(tmp_path):
    """Training patches in subfolders and test patches by name, one of them of the wrong kind."""
    kinds = {"train/0/a": 0, "train/s1/a": 1, "test/s0_1": 0, "test/s0_2": 1, "test/s1_1": 1}
    for seed, (name, kind) in enumerate(kinds.items()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        patch = Image.fromarray((stripes(kind, 260, seed) + 128).astype(np.uint8))
        patch.convert("RGB").save(tmp_path / f"{name}.tif")
    return tmp_path / "train", tmp_path / "test"


def test_kimia_path24(run, kimia):
    (table,) = run("kimia_path24.py", *kimia)
    assert [row[1] for row in table[::4]] == ["4096", "2048", "1024", "555", "1764"]
    assert table[4] == ["lrp-minmax", "2048", "l1", "66.7", "75.0", "50.0"]


@pytest.mark.parametrize(("name", "message"), [("patch", "Cannot tell"), ("s9_1", r"scans \[9\]")])
def test_kimia_path24_refuses_a_patch_without_a_known_scan(run, kimia, name, message):
    (kimia[1] / "s1_1.tif").rename(kimia[1] / f"{name}.tif")
    with pytest.raises(SystemExit, match=message):
        run("kimia_path24.py", *kimia)


def test_a_damaged_file_stops_an_experiment(run, kimia):
    patch = kimia[1] / "s1_1.tif"
    patch.write_bytes(patch.read_bytes()[:60])
    with pytest.raises(SystemExit, match=r"s1_1\.tif"):
        run("kimia_path24.py", *kimia)


def test_the_figures_on_a_real_scan(run, shared):
    (table,) = run("ct_retrieval.py", shared / "data" / "ct-series")
    assert first_scores(table)["HCSC"] >= 82
    assert first_scores(table)["LRP minmax"] == pytest.approx(72, abs=1)
