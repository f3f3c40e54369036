import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sklearn_medcbir.datasets import write_phantoms
from tests.cli.test_cli import QUERY, run, run_json
from tests.index.helpers import write_png, write_table, write_volume


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_phantoms("scans", n_patients=4, n_levels=3, size=32)


@pytest.fixture
def indexed():
    return run("index scans x.idx --retriever lrp")


def test_search_prints_json_and_applies_its_filters(indexed):
    filters = "--where label=lungs --where label=shoulders --other-patients --one-per patient"
    found = run_json(f"search x.idx {QUERY} scans/neck/phantom-02_001.dcm -k 5 {filters}")
    assert [match["rank"] for match in found] == [1, 2, 3, 1, 2, 3]
    assert {"query", "query_frame", "path", "frame", "label", "distance"} <= found[0].keys()
    assert {match["patient"][-1] for match in found if match["query"] == QUERY} == set("234")
    assert all(Path(match["path"]).parent.name == match["label"] != "neck" for match in found)
    assert "No indexed image passes" in run(f"search x.idx {QUERY} --where modality=MR").stderr


def test_search_draws_each_query_and_overwrites_no_image(indexed):
    output = run(f"search x.idx {QUERY} {QUERY} -k 2 --plot out.png").stdout
    assert output.count(".dcm") == 6
    assert sorted(path.name for path in Path().glob("*.png")) == ["out-2.png", "out.png"]
    assert "would overwrite" in run(f"search x.idx {QUERY} --plot {QUERY}", status=1).stderr


def test_a_query_of_several_frames_is_a_scan_unless_one_is_chosen():
    write_volume(Path("scans/volume.tif"))
    run("index scans x.idx --retriever lrp")
    shutil.copy("scans/volume.tif", "copy.tif")
    [match] = run_json("search x.idx copy.tif --frames 1 3")
    assert match["query_frame"] is None
    assert [frame["frame"] for frame in match["frames"]] == [1, 2, 3]
    assert "frames 0 to 4" in run("search x.idx copy.tif --plot out.png").stdout
    found = run_json("search x.idx scans/volume.tif --frame 3")
    assert {(match["query_frame"], match["frame"]) for match in found} == {
        (3, frame) for frame in (0, 1, 2, 4)
    }


def test_a_folder_or_some_files_of_a_series_are_one_scan(indexed, files):
    Path("new").mkdir()
    slices = [shutil.copy(file, "new") for file in files[1:6]]
    for query in ("new", f"--scan {' '.join(slices)}"):
        found = run_json(f"search x.idx {query}")
        assert (len(found), found[0]["patient"]) == (4, "phantom-01")
        assert [Path(f["path"]).name for f in found[0]["frames"]] == [f.name for f in files[5:0:-1]]
    assert run_json("search x.idx new --frame 0")[0]["path"] == str(files[5].resolve())
    lines = run("search x.idx scans", status=1).stderr.splitlines()
    assert "holds 4 series" in lines[0]
    assert len(lines) == 5


def test_a_box_or_a_mask_is_searched_in_an_index_of_regions(indexed):
    mask = np.zeros((32, 32), np.uint8)
    mask[10:22, 8:24] = 255
    Image.fromarray(mask).save("mask.png")
    refusal = run(f"search x.idx {QUERY} --box 10 8 22 24", status=1).stderr
    assert "--regions" in refusal
    assert "Python" not in refusal
    run("index scans x.idx --regions")
    found = run_json(f"search x.idx {QUERY} --box 10 8 22 24 --plot out.png")
    assert found == run_json(f"search x.idx {QUERY} --mask mask.png")
    assert [len(match["box"]) for match in found] == [4] * 10
    assert (
        " ".join(map(str, found[0]["box"])) in run(f"search x.idx {QUERY} --mask mask.png").stdout
    )


def test_marks_steer_and_do_not_come_back(indexed):
    first = [match["path"] for match in run_json(f"search x.idx {QUERY} -k 3")]
    found = run_json(
        f"search x.idx {QUERY} --like {first[0]} --like {first[1]}#0 --unlike {first[2]}"
    )
    assert len(found) == 10
    assert not {match["path"] for match in found} & set(first)


def test_csv_has_the_metadata_and_keeps_a_formula_as_text(files):
    rows = [(file.name, "=1+1", 40 + at) for at, file in enumerate(files)]
    write_table(Path("t.csv"), rows, "file,label,age")
    run("index scans x.idx --retriever lrp --labels t.csv")
    found = json.loads(run(f"search x.idx {QUERY} --where age>=73 --csv out.csv --json").stdout)
    with Path("out.csv").open(newline="") as file:
        saved = list(csv.DictReader(file))
    assert sorted(match["metadata"]["age"] for match in found) == [73, 74, 75]
    assert [(row["query"], row["path"], row["label"], row["age"]) for row in saved] == [
        (QUERY, match["path"], "'=1+1", str(match["metadata"]["age"])) for match in found
    ]
    assert "would overwrite" in run(f"search x.idx {QUERY} --csv x.idx", status=1).stderr


def test_the_patient_and_the_unit_can_be_stated():
    write_png(Path("scans/photo.png"))
    run("index scans x.idx --retriever lrp")
    write_png(Path("new.png"), 1)
    assert "Left out of the search: 36 images in Hounsfield" in run("search x.idx new.png").stderr
    assert "--patient" in run("search x.idx new.png --other-patients", status=1).stderr
    found = run_json("search x.idx new.png --unit hu --patient phantom-02 --other-patients -k 99")
    assert {match["patient"][-1] for match in found} == set("134")


@pytest.mark.parametrize(
    "options", ["--where age", "--box 0 0 9 9 --mask m.png", "--frame 0 --scan", "--box 0 0 9"]
)
def test_options_that_make_no_query_are_wrong_usage(options):
    assert options.split()[0] in run(f"search x.idx {QUERY} {options}", status=2).stderr
