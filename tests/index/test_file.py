import os
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import PureWindowsPath

import numpy as np
import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import SearchWarning, describe_index
from sklearn_medcbir.index.store import reading
from sklearn_medcbir.index.store._database import sqlite_uri
from sklearn_medcbir.io import Region
from sklearn_medcbir.regions import describe_frame
from tests.index.helpers import edit_dicom, small_hcsc


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def test_an_index_is_one_private_file_with_a_version_and_a_rollback_journal(scans, path):
    ImageIndex.build(path, scans, "lrp")
    assert sorted(scans.parent.iterdir()) == [scans, path]
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600
    assert sql(path, "PRAGMA user_version") == [(2,)]
    assert sql(path, "PRAGMA journal_mode") == [("delete",)]


def test_vectors_are_stored_once_and_the_sample_is_not_kept(scans, path):
    vectors = ImageIndex.build(path, scans, small_hcsc()).vectors()
    assert path.read_bytes().count(vectors[0].tobytes()) == (vectors == vectors[0]).all(1).sum()
    assert sql(path, "SELECT count(*) FROM drafts_rows") == [(0,)]


def test_a_search_holds_the_vectors_once(path):
    noise = [np.random.default_rng(at).random((8, 8)) for at in range(1500)]
    ImageIndex.build(path, noise, "lrp").search(noise[:1])
    tracemalloc.start()
    ImageIndex.open(path).search(noise[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 < peak / (1500 * 2048 * 4) < 1.2


def test_no_name_or_date_is_stored(scans, path, files):
    edit_dicom(files[0], files[0], PatientName="Phantom^Named", StudyDate="19311231")
    ImageIndex.build(path, scans, "lrp")
    assert b"Named" not in path.read_bytes()
    assert b"19311231" not in path.read_bytes()


@pytest.mark.parametrize("content", [b"x", b"notes\n" * 500, None])
def test_a_foreign_file_is_neither_opened_nor_overwritten(scans, path, content):
    path.write_bytes(content) if content else sql(path, "CREATE TABLE results (x)")
    before = path.read_bytes(), path.stat().st_mode
    for use in (ImageIndex.open, describe_index, lambda p: ImageIndex.build(p, scans, "lrp")):
        with pytest.raises(ValueError, match=r"scans\.idx is not an index"):
            use(path)
    assert (path.read_bytes(), path.stat().st_mode) == before


def test_a_missing_file_or_a_folder_is_no_index(scans, path):
    with pytest.raises(FileNotFoundError, match="no index at"):
        ImageIndex.open(path)
    with pytest.raises(ValueError, match="not an index"):
        ImageIndex.build(scans, scans, "lrp")
    assert not path.exists()


@pytest.mark.parametrize("end", [100, 9000, 200_000, -1])
def test_a_cut_file_is_called_damaged(scans, path, end):
    ImageIndex.build(path, scans, "lrp")
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(ValueError, match=r"scans\.idx is damaged"):
        ImageIndex.open(path)


def test_a_short_chunk_is_called_damaged(scans, path, files):
    index = ImageIndex.build(path, scans, "lrp")
    sql(path, "UPDATE vectors_rows SET slots = substr(slots, 5)")
    with pytest.raises(ValueError, match="is damaged"):
        index.search(files[:1])


@pytest.mark.parametrize("part", ["vector", "codebook", "recipe", "region map"])
def test_a_flipped_bit_is_called_damaged(scans, path, files, part):
    index = ImageIndex.build(path, scans, small_hcsc(), regions=True)
    stored = {
        "vector": index.vectors()[5].tobytes(),
        "codebook": sql(path, "SELECT max(content) FROM models WHERE id = 'model'")[0][0][-40:],
        "recipe": b'"n_words": 12',
        "region map": describe_frame(files[5])["cells"][0, 20].tobytes(),
    }[part]
    content = bytearray(path.read_bytes())
    content[content.index(stored) + len(stored) - 1] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"scans\.idx is damaged .*checksum"):
        ImageIndex.open(path).search([files[0], Region(files[0], (8, 8, 20, 20))])


def test_a_long_filter_is_no_fault(scans, path, files):
    wanted = [*map(str, range(300_000)), "neck"]
    with pytest.warns(SearchWarning):
        [matches] = ImageIndex.build(path, scans, "lrp").search(files[:1], where={"label": wanted})
    assert {match.label for match in matches} == {"neck"}


def test_an_error_of_sqlite_is_not_taken_for_damage(scans, path):
    ImageIndex.build(path, scans, "lrp")
    with pytest.raises(ValueError, match="may be sound"), reading(path) as db:
        db.execute("SELECT function_of_a_later_sqlite()")


def test_a_windows_share_has_no_host_in_its_address():
    assert sqlite_uri(PureWindowsPath(r"\\pacs\my scans\x.idx")) == "file:////pacs/my%20scans/x.idx"
    assert sqlite_uri(PureWindowsPath("C:/x.idx")) == "file:///C:/x.idx"


def test_a_newer_format_asks_for_an_upgrade(scans, path):
    ImageIndex.build(path, scans, "lrp")
    sql(path, "PRAGMA user_version = 3")
    for use in (ImageIndex.open, lambda p: ImageIndex.build(p, scans)):
        with pytest.raises(ValueError, match=r"format 3, newer.*Upgrade"):
            use(path)


def test_an_empty_file_is_an_unfinished_index(scans, path):
    path.touch(0o644)
    with pytest.raises(ValueError, match="unfinished"):
        ImageIndex.open(path)
    assert len(ImageIndex.build(path, scans, "lrp")) == 36
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600
