import gc
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from sklearn_medcbir.cli import _options, _output, app
from sklearn_medcbir.compose import DESCRIPTORS
from sklearn_medcbir.datasets import write_phantoms
from tests.index.helpers import write_png

QUERY = "scans/neck/phantom-01_001.dcm"


def run(command, *more, status=0):
    result = CliRunner().invoke(app, [*command.split(), *more])
    assert result.exit_code == status, result.output
    return result


def run_json(command):
    return json.loads(run(command, "--json").stdout)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_phantoms("scans", n_patients=4, n_levels=3, size=32)


@pytest.fixture
def indexed():
    return run("index scans x.idx --retriever lrp")


def test_help_loads_no_numerical_library():
    program = """
import sys
from sklearn_medcbir.cli import app
for command in ([], ["demo"], ["index"], ["search"], ["evaluate"], ["info"]):
    app([*command, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.count("Usage:") == 6
    heavy = {"numpy", "scipy", "sklearn", "numba", "matplotlib", "joblib", "pydicom", "torch"}
    assert "typer" in done.stderr.split()
    assert heavy.isdisjoint(done.stderr.split())


def test_help_names_every_retriever():
    assert set(DESCRIPTORS) <= set(_options.RETRIEVERS.replace(",", "").split())


def test_demo_says_that_it_is_synthetic_and_leaves_only_a_picture():
    output = run("demo").stdout
    assert "synthetic" in output
    assert int(re.search(r"(\d+)% of the top 5", output)[1]) > 60  # Chance is under 5.
    assert output.count(".dcm") == 6
    assert sorted(path.name for path in Path().iterdir()) == ["medcbir-demo.png", "scans"]
    with Image.open("medcbir-demo.png") as picture:
        assert picture.width > picture.height > 100


def test_index_reports_and_remembers_its_retriever(indexed, files):
    assert "36 images: 36 added" in indexed.stdout
    assert "names of the parent folders" in indexed.stderr
    files[0].unlink()
    assert "35 images: 0 added, 1 removed" in run("index scans x.idx").stdout
    assert "another retriever" in run("index scans x.idx --retriever lbp", status=1).stderr


def test_damaged_files_are_named_and_show_in_the_exit_status(files):
    for file in files[:2]:
        file.write_bytes(file.read_bytes()[:-99])
    for command in ["index scans x.idx"] * 2 + ["evaluate scans"]:
        result = run(command, "--retriever", "lrp", status=3)
        assert all(f"Failed: {file}" in result.stderr for file in files[:2])
    assert run_json("info x.idx")["n_images"] == 34


def test_info(indexed):
    facts = run_json("info x.idx")
    assert (facts["n_images"], facts["n_patients"], facts["modalities"]) == (36, 4, {"CT": 36})
    assert "LocalRadonPattern" in run("info x.idx").stdout


def test_the_window_that_the_refusal_names_is_the_remedy(indexed):
    write_png(Path("shot.png"))
    assert "--window" in run("search x.idx shot.png", status=1).stderr
    run("index scans w.idx --retriever lrp --window -600 1500")
    assert len(run_json("search w.idx shot.png")) == 10


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("index absent y.idx --retriever lrp", "Cannot list"),
        (f"index scans {QUERY} --retriever lrp", "is not an index"),
        ("index scans y.idx --retriever nonsense", "nonsense"),
        ("index scans y.idx --intensity loud", "intensity='loud'"),
        ("index scans y.idx --retriever lrp --labels absent.csv", "absent.csv"),
        ("index scans absent/y.idx --retriever lrp", "absent/y.idx"),
        (f"search absent.idx {QUERY}", "no index at"),
        ("search x.idx absent.dcm", "absent.dcm"),
        (f"search x.idx {QUERY} --where colour=red", "colour"),
        (f"search x.idx {QUERY} --frame 2", "no frame 2"),
        (f"info {QUERY}", "is not an index"),
        ("evaluate scans/neck --retriever lrp", "0 labelled images"),
    ],
)
def test_an_error_is_one_line(indexed, command, message):
    result = run(command, status=1)
    [line] = result.stderr.splitlines()
    assert (line[:7], result.stdout) == ("Error: ", "")
    assert message in line
    assert not Path("y.idx").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids such names")
def test_names_and_labels_print_as_text():
    folder = Path("scans", "[bold]:smile:\x1b[31m")
    folder.mkdir()
    shutil.copy(QUERY, folder / "[red]a\nb.dcm")
    (folder / "[blink].png").write_bytes(b"")
    commands = {"index scans x.idx --retriever lrp": 3, f"search x.idx {QUERY}": 0, "info x.idx": 0}
    for command, status in commands.items():
        output = run(command, status=status).output
        assert "[bold]:smile:\\x1b[31m/[" in output
        assert "\x1b" not in output


def test_long_work_shows_its_time_left(monkeypatch):
    monkeypatch.setattr(_output, "_LINE_SECONDS", 0)
    result = run("index scans x.idx --retriever lrp")
    assert "Indexing: 36 of 36, about 0.0 min left" in result.stderr


def test_real_scans_from_folder_to_picture(shared):
    folder = shared / "data" / "chest-levels"
    query = next(folder.glob("heart/*.dcm"))
    run("index --retriever lrp", str(folder), "x.idx")
    result = run("search x.idx --other-patients --plot out.png --json", str(query))
    found = json.loads(result.stdout)
    assert len(found) == 10
    assert not any(query.name.startswith(match["patient"]) for match in found)
    assert Path("out.png").exists()


def test_a_program_that_calls_the_command_keeps_its_collector(tmp_path):
    write_phantoms(tmp_path / "scans", n_patients=1, size=32)
    before = gc.get_freeze_count(), gc.isenabled()
    command = ["index", str(tmp_path / "scans"), str(tmp_path / "x.idx"), "--retriever", "lrp"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert gc.get_freeze_count() <= before[0]
    assert gc.isenabled() == before[1]
