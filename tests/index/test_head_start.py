"""Headers that another process reads before a build begins."""

import subprocess
import sys
import threading
import time

import pydicom
import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.datasets import Inspector
from sklearn_medcbir.index import _head_start, head_start
from sklearn_medcbir.utils.processes import gathered_in_background

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")


@pytest.fixture
def started(scans, files, tmp_path, reads, monkeypatch):
    """The folder, once all of its headers have been read ahead."""
    done, walk = tmp_path / "done", _head_start.walk_folder

    def walk_and_tell(folder):
        yield from walk(folder)[0]
        done.touch()

    monkeypatch.setattr(_head_start, "walk_folder", lambda folder: [walk_and_tell(folder)])
    monkeypatch.setattr(_head_start, "can_fork", lambda: True)  # Other tests leave idle threads.
    with head_start(scans, n_jobs=2) as folder:
        end = time.monotonic() + 60
        while not done.exists() and time.monotonic() < end:
            time.sleep(0.01)
        yield folder


def test_no_header_is_read_again_and_the_index_is_the_same(started, scans, path, reads):
    early = ImageIndex.build(path, started, "lrp").records()
    assert reads["headers"] == []
    path.unlink()
    assert ImageIndex.build(path, scans, "lrp").records() == early


def test_a_file_that_has_changed_since_is_read_again(started, files, path, reads):
    dataset = pydicom.dcmread(files[0])
    dataset.PatientID, dataset.StudyInstanceUID = "someone else", "1.2.3"
    dataset.save_as(files[0])
    index = ImageIndex.build(path, started, "lrp")
    assert reads["headers"] == files[:1]
    assert index.counts("patient")["someone else"] == 1


def test_what_was_read_for_whole_frames_does_not_serve_for_tiles(started, scans):
    stamps = {file: _head_start.stamp_of(file) for file in scans.rglob("*.dcm")}
    assert started.take(Inspector(scans, tile=16), stamps) == {}
    assert started.take(Inspector(scans), stamps).keys() == stamps.keys()


def test_stopping_ends_endless_work_and_leaves_no_thread():
    def endless():
        while True:
            time.sleep(0.001)
            yield "item"

    before = set(threading.enumerate())
    with gathered_in_background(endless()) as stop:
        assert set(stop()) <= {"item"}
        assert set(threading.enumerate()) <= before
    with gathered_in_background(endless()):
        pass
    assert set(threading.enumerate()) <= before


def test_headers_can_be_read_without_scikit_learn(scans):
    program = f"""
import pathlib, sys
from sklearn_medcbir.datasets import Inspector
from sklearn_medcbir.index import head_start
folder = pathlib.Path({str(scans)!r})
assert Inspector(folder)(next(folder.rglob("*.dcm"))).details
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=200)
