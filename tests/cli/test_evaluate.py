import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sklearn_medcbir import make_retriever
from sklearn_medcbir.cli import app
from sklearn_medcbir.datasets import load_folder, make_phantoms, write_phantoms
from sklearn_medcbir.metrics import compare_retrievers, evaluate_retrieval

from ..datasets.folders import mask, picture, table, volume


def run(options, status=0):
    result = CliRunner().invoke(app, ["evaluate", "scans", "--jobs", "1", *options.split()])
    assert result.exit_code == status, result.output
    return result


def run_json(options):
    return json.loads(run(f"{options} --json").stdout)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files():
    return write_phantoms("scans", n_patients=4, n_levels=3, size=32)


def test_scores_intervals_and_differences_are_those_of_the_library(files):
    data = load_folder("scans")
    lrp, lbp = (
        evaluate_retrieval(make_retriever(name), data.images, data.target, groups=data.groups, k=5)
        for name in ("lrp", "lbp")
    )
    pair, options = compare_retrievers(lbp, lrp), "--retriever lrp --retriever lbp -k 5"
    first, second = run_json(options)
    assert (first["retriever"], second["arp"]) == ("lrp", pytest.approx(lbp.arp))
    assert second["per_class"] == pytest.approx(lbp.per_class)
    assert second["against"]["lrp"]["interval"] == pytest.approx(pair.interval)
    output = run(f"{options} --plot curves.png").stdout
    interval = "{:.1f} to {:.1f}".format(*(100 * end for end in lbp.interval))
    for words in ("Leave one patient out", "parent folders", f"{100 * lbp.arp:.1f}", interval):
        assert words in output
    assert ("could be chance" in output) == pair.could_be_chance
    assert ["neck", "12"] in [line.split()[:2] for line in output.splitlines()]
    assert Path("curves.png").exists()


@pytest.mark.parametrize(
    ("header", "cells", "words"),
    [
        ("fold", lambda at: at // 18, "2 folds: each test image queried the training images of o"),
        ("patient", lambda at: "one", "Leave one out: each image queried all the others"),
    ],
)
def test_the_table_decides_the_protocol(files, header, cells, words):
    rows = [f"{file.name},{file.parent.name},{cells(at)}" for at, file in enumerate(files)]
    table(Path("t.csv"), f"file,level,{header}", *rows)
    [result] = run_json("--retriever lrp --labels t.csv --column label=level")
    assert words in result["protocol"]
    assert "t.csv (file: 'file'; label: 'level'" in result["label_source"]


def test_the_frames_of_a_file_are_kept_apart():
    for at in range(4):
        volume(Path(f"scans/{at % 2}/{at}.nii"))
    [result] = run_json("--retriever lrp -k 2 --allow-copies")
    assert "each study or file counts as one" in result["protocol"]


def test_copies_are_kept_apart_unless_they_are_allowed():
    for at, image in enumerate(make_phantoms(n_patients=8, n_levels=1, n_slices=1).images):
        path = picture(Path(f"scans/{at % 2}/{at}.png"), (image.clip(-200, 300) + 200) // 2)
        shutil.copy(path, path.with_stem(f"{at} again"))
    [allowed], [apart] = (run_json(f"--retriever lrp -k 1 {o}") for o in ("--allow-copies", ""))
    assert allowed["top1"] == 1 > apart["top1"]
    assert "did not meet: 16." in apart["protocol"]
    assert "by a copy: 8." in apart["protocol"]


def test_masks_are_counted_and_a_single_class_is_refused():
    for at in range(3):
        picture(Path(f"scans/covid/images/{at}.png"))
        mask(Path(f"scans/covid/masks/{at}.png"))
    said = run("--retriever lrp -k 1", status=1).stderr
    assert "Left out 3 masks" in said
    assert "only one class, 'covid'" in said


def test_boxes_are_scored_and_labels_stay_text():
    picture(Path("scans/1.png"))
    picture(Path("scans/2.png"))
    boxes = [f"{n},{x},0,16,16,{label}" for n in "12" for x, label in [(0, "[b]\x1b[2J"), (9, "c")]]
    table(Path("scans/labels.csv"), "file,x,y,w,h,label", *boxes)
    output = run("--retriever lrp -k 1 --crop").stdout
    assert "4 images" in output
    assert r"[b]\x1b[2J" in output


def test_a_damaged_file_is_named_and_the_rest_are_scored(files):
    files[0].write_bytes(files[0].read_bytes()[:-99])
    result = run("--retriever lrp", status=3)
    assert files[0].name in result.stderr
    assert "35 images" in result.stdout


def test_a_column_needs_a_role_and_a_heading(files):
    assert "ROLE=HEADING" in run("--column dx", status=2).output
