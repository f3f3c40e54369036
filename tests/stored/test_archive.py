"""A stored index of files on disk: reading it, and the update that migrates it."""

import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import _describe, describe_index
from sklearn_medcbir.index.store import FORMAT_VERSION, Database
from sklearn_medcbir.io import Region, path_of

from .write import FILE_QUERIES, HERE, copy_archive, file_answers, small_retriever

# The archive has images in both units, and each query says what it left out.
pytestmark = pytest.mark.filterwarnings("ignore:Left out of the search")
every_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@pytest.fixture
def archive(tmp_path):
    return copy_archive(tmp_path)


def place(version, archive):
    stored = HERE / f"format-{version}" / "archive.index"
    return Path(shutil.copy(stored, archive.with_name("stored")))


def check(version, path, archive, without="nothing"):
    expected = json.loads((HERE / f"format-{version}" / "archive.index.json").read_text())
    for pair in zip(file_answers(ImageIndex.open(path), archive), expected, strict=True):
        found, stored = ({k: v for k, v in each.items() if without not in k} for each in pair)
        assert found == {name: pytest.approx(facts, abs=1e-3) for name, facts in stored.items()}


@every_format
def test_it_gives_the_same_answers_and_is_only_read(archive, version):
    path = place(version, archive)
    path.chmod(0o444)
    before = path.read_bytes()
    check(version, path, archive)
    index = ImageIndex.open(path)
    assert len(index.records()) == len(index.vectors()) == index.info()["n_images"]
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_stored_region_maps_still_find_a_box(archive):
    query = shutil.copy(archive / FILE_QUERIES[0], archive.with_name("copy.dcm"))
    [[match]] = ImageIndex.open(place(2, archive)).search([Region(query, (10, 10, 22, 22))], 1)
    assert (match.path, match.box) == (archive / FILE_QUERIES[0], (10, 10, 22, 22))
    assert match.distance < 0.01


@every_format
def test_an_update_reads_again_only_the_files_whose_reading_has_changed(
    archive, version, monkeypatch
):
    path, read = place(version, archive), set()

    def read_pictures(images, read_pictures=_describe.read_pictures, **options):
        read.update(Path(path_of(image)).name for image in images)
        return read_pictures(images, **options)

    monkeypatch.setattr(_describe, "read_pictures", read_pictures)
    # The same name and options give the retriever that the index has.
    index = ImageIndex.build(path, archive, small_retriever(), n_jobs=1)
    assert read == ({"sagittal.nii.gz"} if version == 1 else set())
    assert index.info()["format_version"] == FORMAT_VERSION
    assert index.counts("label")["spine"] == 3
    check(version, path, archive, without="sagittal")


def update_until_killed(path, archive, n_statements):
    """Update in a child process that is killed before an SQL statement. True if it was."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    counter, lock, status = itertools.count(), Database.lock, 1

    def lock_and_count(db):
        db.set_trace_callback(
            lambda _: next(counter) == n_statements and signal.raise_signal(signal.SIGKILL)
        )
        db.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the file.
        lock(db)

    try:
        Database.lock = lock_and_count
        ImageIndex.build(path, archive, n_jobs=1)
        status = 0
    finally:
        os._exit(status)


@pytest.mark.skipif(sys.platform != "linux", reason="forks, to start an update at no cost")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_kill_at_any_point_of_the_migration_loses_nothing(archive):
    formats = set()
    with threadpool_limits(1):  # OpenMP's threads do not survive a fork.
        expected = ImageIndex.build(place(1, archive), archive, n_jobs=1).records()
        for n_statements in itertools.count(0, 37):
            if not update_until_killed(path := place(1, archive), archive, n_statements):
                break
            formats.add(describe_index(path)["format_version"])
            check(1, path, archive, without="sagittal")
            assert ImageIndex.build(path, archive, n_jobs=1).records() == expected
    assert formats == {1, FORMAT_VERSION}
