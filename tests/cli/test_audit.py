import csv
import shutil
import sys
from html import escape
from pathlib import Path

import numpy as np
import pytest

from sklearn_medcbir.datasets import write_phantoms
from tests.audit.pictures import detailed, save
from tests.cli.test_cli import run, run_json
from tests.index.helpers import edit_dicom, write_table

LEAK = 4


@pytest.fixture(autouse=True)
def _pictures(tmp_path, monkeypatch):
    """24 different pictures in set/SPLIT/LABEL, with a coarser texture for one label."""
    monkeypatch.chdir(tmp_path)
    for at in range(24):
        folder = Path("set", "test" if at >= 16 else "train", "ab"[at % 2])
        save(folder / f"{at}.png", detailed(at, 128, (1.2 + 0.4 * (at % 2), 4)))


def findings(command, status):
    run(f"{command} --csv found.csv", status=status)
    with Path("found.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_clean_set_has_no_finding_and_is_left_as_it_is():
    before = {file: file.read_bytes() for file in Path("set").rglob("*.png")}
    assert "No leak was found, but no patient is known" in run("audit set --html r.html").stdout
    assert run_json("audit set")["records"] == []
    assert {file: file.read_bytes() for file in Path("set").rglob("*.*")} == before


def test_a_mirrored_copy_across_the_split_is_a_leak_with_another_label():
    save(Path("set/test/b/copy.png"), detailed(0, 128)[:, ::-1])
    copies = [row for row in findings("audit set", LEAK) if row["kind"] == "copies"]
    assert {(Path(row["path"]).name, row["side"]) for row in copies} == {
        ("0.png", "train"),
        ("copy.png", "test"),
    }
    assert {(row["is_leak"], row["labels_differ"]) for row in copies} == {("True", "True")}


def test_a_copy_on_one_side_is_no_leak():
    shutil.copy("set/train/a/0.png", "set/train/a/copy.png")
    assert [row["is_leak"] for row in findings("audit set", 0)] == ["False"] * 2


def test_a_patient_in_two_folds_is_a_leak():
    names = [file.relative_to("set/train") for file in sorted(Path("set/train").rglob("*.png"))]
    rows = [(name, name.parent, f"p{at % 15}", at // 8) for at, name in enumerate(names)]
    write_table(Path("set/train/labels.csv"), rows, "file,label,patient,fold")
    found = findings("audit set/train", LEAK)
    assert [row["description"] for row in found] == ["Patient p0 is in folds 0 and 1."] * 2


def test_a_second_folder_may_share_no_picture():
    run("audit set/train --against set/test")
    shutil.copy("set/train/a/0.png", "set/test/a/copy.png")
    assert "both data sets" in run("audit set/train --against set/test", status=LEAK).stdout
    assert "overlap" in run("audit set --against set/test", status=2).stderr


def test_a_series_under_a_second_patient_id_is_one_finding():
    other = {"PatientID": "again", "StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.3"}
    for file in write_phantoms("scans", n_patients=3, size=64)[:15]:
        edit_dicom(file, file.with_stem(f"again-{file.stem}"), **other)
    copies = [row for row in findings("audit scans", 0) if row["kind"] == "copies"]
    assert len(copies) == 30
    assert {(row["finding"], row["patients_differ"]) for row in copies} == {("1", "True")}


def test_a_blank_is_odd_and_a_damaged_file_is_named():
    save(Path("set/train/a/blank.png"), np.zeros((64, 64), np.uint8))
    Path("set/train/a/0.png").write_bytes(Path("set/train/a/0.png").read_bytes()[:-900])
    assert [(r["kind"], Path(r["path"]).name) for r in findings("audit set", 3)] == [
        ("odd", "blank.png")
    ]
    assert "Failed: set/train/a/0.png" in run("audit set", status=3).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids such names")
def test_the_report_holds_its_pictures_and_names_stay_text():
    name = "<img src=x onerror=alert(1)>.png"
    Path("set/train/=1+1").mkdir()
    shutil.copy("set/train/a/0.png", Path("set/train/=1+1", name))
    labels = {row["label"] for row in findings("audit set --html report.html", 0)}
    page = Path("report.html").read_text(encoding="utf-8")
    assert "'=1+1" in labels
    assert escape(name) in page
    assert page.count("data:image/jpeg;base64,") >= 2
    assert not any(part in page for part in (name, "<script", "http://", "https://"))


def test_no_output_replaces_an_image():
    assert "file of the data set" in run("audit set --csv set/train/a/0.png", status=2).stderr
