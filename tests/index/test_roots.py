import os
import shutil

import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import UpdateWarning
from tests.index.helpers import write_png, write_table


def folder_of_matches(index, query):
    [matches] = index.search([query], 99)
    assert len(matches) == 35
    [folder] = {match.path.parent.parent for match in matches}
    return folder


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_an_archive_moves_with_its_index(scans, path, files, tmp_path, reads, move):
    ImageIndex.build(path, scans, "lrp")
    move(scans.parent, tmp_path / "moved")
    index, moved = ImageIndex.open(tmp_path / "moved" / path.name), tmp_path / "moved" / "scans"
    assert folder_of_matches(index, moved / files[0].relative_to(scans)) == moved
    reads["pixels"].clear()
    assert (index.update(moved).added, len(index), reads["pixels"]) == (0, 36, [])


def test_an_index_moves_alone(scans, path, files, tmp_path):
    ImageIndex.build(path, scans, "lrp")
    (tmp_path / "scans").mkdir()  # Where the relative path now leads.
    index = ImageIndex.open(shutil.move(path, tmp_path / "x.idx"))
    assert folder_of_matches(index, files[0]) == scans


def test_an_archive_that_moved_alone_is_known_at_the_next_update(scans, path, files, tmp_path):
    index = ImageIndex.build(path, scans, "lrp")
    moved = scans.rename(tmp_path / "moved")
    assert (index.update(moved).added, len(index)) == (0, 36)
    assert folder_of_matches(index, moved / files[0].relative_to(scans)) == moved


def test_updating_one_folder_leaves_the_others(scans, path, tmp_path):
    index = ImageIndex.build(path, scans / "neck", "lrp")
    index.update(scans / "lungs")
    shutil.rmtree(scans / "neck")
    assert (index.update(scans / "lungs").removed, len(index)) == (0, 24)
    assert (index.update(scans).removed, len(index)) == (12, 24)


@pytest.mark.parametrize("left", ["nothing", "mount point", "mount point with a note"])
def test_an_unmounted_archive_is_not_forgotten(scans, path, tmp_path, left):
    index = ImageIndex.build(path, scans, "lrp")
    scans.rename(tmp_path / "away")
    if left != "nothing":
        scans.mkdir()
    if left.endswith("note"):
        (scans / "NOT_MOUNTED").write_text("ask the administrator")
    with pytest.raises(ValueError, match=r"Cannot list|is its drive mounted"):
        ImageIndex.build(path, scans)
    assert (len(index), index.finished) == (36, True)


def test_an_unmounted_subfolder_is_kept_and_an_emptied_one_is_not(scans, path, files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda folder: folder == scans / "neck")
        index = ImageIndex.build(path, scans, "lrp")
    for file in files:
        if file.parent.name != "shoulders":
            file.unlink()
    with pytest.warns(UpdateWarning):
        report = index.update(scans)
    assert list(report.failed) == [scans / "neck"]
    assert index.info()["labels"] == {"neck": 12, "shoulders": 12}


def test_an_unreadable_subfolder_is_kept(scans, path, monkeypatch):
    def scandir(folder, scandir=os.scandir):
        if folder == scans / "neck":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    index = ImageIndex.build(path, scans, "lrp")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.warns(UpdateWarning):
        assert list(index.update(scans).failed) == [scans / "neck"]
    assert len(index) == 36


def test_link_loops_end_and_a_link_to_nowhere_keeps_its_images(scans, path, tmp_path):
    drive = (scans / "neck").rename(tmp_path / "drive")
    (scans / "neck").symlink_to(drive)
    (scans / "lungs" / "loop").symlink_to(scans)
    index = ImageIndex.build(path, scans, "lrp")
    drive.rename(tmp_path / "away")
    with pytest.warns(UpdateWarning):
        index.update(scans)
    assert len(index) == 36
    (scans / "neck").unlink()
    assert index.update(scans).removed == 12


def test_a_second_folder_that_shares_a_file_does_not_erase_an_offline_one(scans, path, files):
    index, second = ImageIndex.build(path, scans, "lrp"), scans.with_name("second")
    (second / "lungs").mkdir(parents=True)
    shutil.copy2(files[0], second / "lungs")
    scans.rename(scans.with_name("away"))
    report = index.update(second)
    assert (report.added, report.removed, len(index)) == (1, 0, 37)
    assert index.offline() == [scans]


@pytest.mark.filterwarnings("ignore::sklearn_medcbir.index.UpdateWarning")
@pytest.mark.parametrize("change", ["the parent is indexed", "the table is gone"])
def test_labels_and_patients_of_a_table_are_never_dropped(tmp_path, change):
    folder = tmp_path / "all" / "set"
    rows = [(write_png(folder / f"{at}.png", at).name, "ab"[at % 2], f"p{at}") for at in range(4)]
    table = write_table(folder / "labels.csv", rows)
    index = ImageIndex.build(tmp_path / "x.idx", folder, "lbp")
    if change == "the table is gone":
        table.unlink()
    index.update(folder.parent if change == "the parent is indexed" else folder)
    assert [(r["label"], r["patient"]) for r in index.records()] == [row[1:] for row in rows]
