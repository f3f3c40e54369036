import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import (
    HistogramIntersectionNeighbors,
    ImageIndex,
    LocalRadonPattern,
    make_retriever,
    retrieve,
)
from sklearn_medcbir.compose import DESCRIPTORS
from sklearn_medcbir.datasets import _contents, load_folder, make_phantoms
from sklearn_medcbir.index import UpdateWarning, _sample
from sklearn_medcbir.index.store import all_items, find_files, reading
from sklearn_medcbir.io import Frame, ImageReadError
from tests.index.helpers import (
    Centre,
    answers,
    edit_dicom,
    small_hcsc,
    write_png,
    write_table,
    write_volume,
)


def supervised():
    return make_pipeline(LocalRadonPattern(), Centre(), HistogramIntersectionNeighbors(metric="l2"))


def sampled(path, column, **options):
    with reading(path) as db:
        rows = list(all_items(db))
        files = {file.id: file for file in find_files(db, "id", [row.file for row in rows])}
    return Counter(
        getattr(rows[at], column) for at in _sample.choose_sample(rows, files, **options)
    )


@pytest.mark.parametrize("retriever", [make_retriever("lrp"), small_hcsc(metric="chi2")])
def test_an_index_ranks_as_its_pipeline_does(scans, path, files, retriever):
    found = ImageIndex.build(path, files, retriever).search(files, 5)
    distances, _ = retrieve(retriever.fit(files), k=5)
    assert np.allclose([[m.distance for m in row] for row in found], distances, atol=1e-5)


@pytest.mark.parametrize("supervised", [False, True])
@pytest.mark.parametrize("name", [name for name in DESCRIPTORS if "deep" not in name])
def test_every_named_retriever_can_be_stored(path, files, name, supervised):
    images, labels = files[::3], [None, *(file.parent.name for file in files[3::3])]
    retriever = make_retriever(name, supervised=supervised, size=64)
    ImageIndex.build(path, images, retriever, labels=labels)
    stranger = make_phantoms(n_patients=1, size=32, random_state=5).images[1:2]
    [matches] = ImageIndex.open(path).search(stranger, 5)
    distances, _ = retrieve(retriever.fit(images, labels), stranger, k=5)
    assert [match.distance for match in matches] == pytest.approx(distances[0], rel=1e-3, abs=1e-4)


def test_the_default_retriever_is_that_of_make_retriever(path, files):
    ImageIndex.build(path, files[:5])
    assert ImageIndex.build(path, files[:5], make_retriever()).report.added == 0


def test_each_frame_is_decoded_once_though_only_a_sample_is_fitted(scans, path, reads, monkeypatch):
    monkeypatch.setattr(_sample, "SAMPLE_SIZE", 10)
    write_volume(scans / "volume.tif", 9)
    index = ImageIndex.build(path, scans, small_hcsc())
    assert (index.report.n_fitted, index.report.added, len(index)) == (10, 45, 45)
    assert len(reads["pixels"]) == len(set(reads["pixels"])) == 45


def test_the_sample_is_spread_over_modalities_patients_and_labels(scans, path, files, monkeypatch):
    another_patient = {"PatientID": "mr", "StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.3"}
    for at in range(40):
        shutil.copy(files[0], files[0].with_name(f"copy-{at}.dcm"))
    for at in range(2):
        edit_dicom(files[0], scans / f"mr-{at}.dcm", Modality="MR", **another_patient)
    ImageIndex.build(path, scans, "lrp")
    monkeypatch.setattr(_sample, "SAMPLE_SIZE", 14)
    assert sampled(path, "modality", by_label=False) == {"CT": 12, "MR": 2}
    assert sorted(sampled(path, "patient", by_label=False).values()) == [2, 3, 3, 3, 3]
    assert sorted(sampled(path, "label", by_label=True).values()) == [2, 4, 4, 4]


def test_an_unchanged_folder_is_not_read_and_the_index_not_written(scans, path, reads):
    (scans / "notes.txt").write_text("no image")
    ImageIndex.build(path, scans, small_hcsc())
    before = path.read_bytes(), *map(len, reads.values())
    report = ImageIndex.build(path, scans).report
    assert (path.read_bytes(), *map(len, reads.values())) == before
    assert (report.added, report.skipped) == (0, [scans / "notes.txt"])


def test_only_new_and_changed_files_are_read_and_deleted_ones_go(scans, path, files, reads):
    index = ImageIndex.build(path, scans, "lrp")
    new = shutil.copy(files[0], scans / "new.dcm")
    shutil.copy(files[5], files[1])
    files[2].unlink()
    reads["pixels"].clear()
    report = index.update(scans)
    assert set(reads["pixels"]) == {Frame(new), Frame(files[1])}
    assert (report.added, report.removed) == (2, 1)
    fresh = ImageIndex.build(path.with_name("fresh.idx"), scans, "lrp")
    [found], [expected] = (answers(each, files[3:4], k=99) for each in (index, fresh))
    assert sorted(found) == sorted(expected)


def test_a_volume_that_shrinks_loses_frames_and_keeps_its_label(tmp_path):
    volume = write_volume(tmp_path / "volume.tif", 5)
    index = ImageIndex.build(tmp_path / "x.idx", [volume], "lrp", labels=[7], patients=["p"])
    index.update([write_volume(volume, 3)])
    [matches] = index.search([Frame(volume, 0)])
    assert sorted((m.frame, m.label, m.patient) for m in matches) == [(1, 7, "p"), (2, 7, "p")]


def test_changed_labels_are_picked_up_from_the_remembered_table(scans, path, files, reads):
    table = write_table(path.with_name("t.csv"), [(file.name, "old", "a") for file in files])
    index = ImageIndex.build(path, scans, "lrp", labels=table)
    reads["pixels"].clear()
    write_table(table, [(file.name, "new", "b") for file in files[:30]])
    assert index.update(scans / "lungs").relabelled == 12
    assert index.update(scans).relabelled == 24
    assert (index.info()["labels"], reads["pixels"]) == ({"new": 30}, [])
    table.unlink()
    with pytest.warns(UpdateWarning, match="table .* is gone"):
        index.update(scans)
    assert index.info()["labels"] == {"new": 30}


def test_a_row_without_a_file_is_reported(scans, path, files):
    write_table(scans / "labels.csv", [(files[0].name, "a", ""), ("lost.dcm", "a", "")])
    with pytest.warns(UpdateWarning, match="lost.dcm"):
        assert ImageIndex.build(path, scans, "lrp").report.missing == ["lost.dcm"]


def test_bad_files_are_named_each_time_and_read_once(scans, path, files, reads):
    files[0].write_bytes(files[0].read_bytes()[:-300])
    broken, tiny = write_png(scans / "broken.png"), write_png(scans / "tiny.png", size=1)
    content = broken.read_bytes()
    broken.write_bytes(content[:60] + bytes(200) + content[260:])
    for _ in range(2):
        reads.update(pixels=[], headers=[])
        with pytest.warns(UpdateWarning, match="report.failed lists 3"):
            index = ImageIndex.build(path, scans, "lrp")
        assert (set(index.report.failed), len(index)) == ({files[0], broken, tiny}, 35)
    assert reads == {"pixels": [], "headers": []}
    assert set(index.info()["failed"]) == set(map(str, index.report.failed))
    for mended in (files[0], broken, tiny):
        shutil.copy(files[1], mended)
    assert index.update(scans).added == 3


def test_a_fault_of_the_disk_is_tried_again(scans, path, files, monkeypatch):
    def read_details(file, read=_contents.read_details):
        if file == files[0]:
            raise ImageReadError(file, "Permission denied.") from PermissionError(13, "denied")
        return read(file)

    with monkeypatch.context() as patch:
        patch.setattr(_contents, "read_details", read_details)
        with pytest.warns(UpdateWarning):
            index = ImageIndex.build(path, scans, "lrp")
    assert index.update(scans).added == 1


def test_a_retriever_that_fails_on_everything_stops_the_build(scans, path, monkeypatch):
    def transform(self, X):
        raise ValueError("no weights")

    with monkeypatch.context() as patch:
        patch.setattr(LocalRadonPattern, "transform", transform)
        with pytest.raises(ValueError, match=r"^no weights"):
            ImageIndex.build(path, scans, "lrp")
    assert len(ImageIndex.build(path, scans, "lrp")) == 36


def test_two_retrievers_are_not_mixed(scans, path):
    index = ImageIndex.build(path, scans, "lrp")
    before = path.read_bytes()
    for other in ("lbp", make_retriever("lrp", window=(40, 400))):
        with pytest.raises(ValueError, match=r"another retriever.*LocalRadonPattern"):
            ImageIndex.build(path, scans, other)
    assert path.read_bytes() == before
    path.unlink()
    ImageIndex.build(path, scans, "lbp")
    with pytest.raises(ValueError, match="Open it again"):
        index.update(scans)


def test_a_folder_without_images_leaves_no_index(tmp_path):
    (tmp_path / "notes.txt").write_text("no image")
    with pytest.raises(ValueError, match="Found no readable image"):
        ImageIndex.build(tmp_path / "x.idx", tmp_path, "lrp")
    assert not (tmp_path / "x.idx").exists()


def test_a_grown_index_is_fitted_again_and_equals_a_new_one(scans, path, files):
    index = ImageIndex.build(path, files[:5], small_hcsc())
    assert index.update(files[:12]).n_fitted is None
    report = index.update(files)
    assert (report.n_fitted, report.added) == (36, 24)
    fresh = ImageIndex.build(path.with_name("fresh.idx"), files, small_hcsc())
    assert answers(index, files) == answers(fresh, files)


def test_a_grown_index_that_cannot_be_fitted_again_says_so(path, files):
    index = ImageIndex.build(path, make_phantoms(n_patients=1, n_slices=1, size=32), small_hcsc())
    with pytest.warns(UpdateWarning, match="fitted on only 5 of these 41"):
        index.update(files)


def test_what_the_retriever_has_not_learnt_is_noted(scans, path, files):
    index = ImageIndex.build(path, scans, supervised())
    with reading(path) as db:
        seen = Counter(index._recipe.encoder(db)[0].labels_.tolist())
    assert seen == {"lungs": 12, "neck": 12, "shoulders": 12}
    write_png(scans / "skin" / "photo.png")
    with pytest.warns(UpdateWarning, match="without non-DICOM images and the label 'skin'"):
        index.update(scans)
    with pytest.warns(UpdateWarning, match="without the changed labels"):
        index.update(files[:1], labels=["neck"])


def test_a_bunch_a_list_and_the_folder_name_the_same_frames(scans, path, files):
    volume = write_volume(scans / "volume.tif")
    index = ImageIndex.build(path, [Frame(volume, 3), files[0]], "lrp")
    assert len(index) == 2
    assert index.update(load_folder(scans)).added == 39
    for images in (scans, scans / "neck", scans.parent, [os.path.relpath(files[1])], volume):
        assert index.update(images).added == 0
    with pytest.warns(UpdateWarning):
        assert "no frame 9" in index.update([Frame(volume, 9)]).failed[volume]


def test_an_index_inside_its_folder_is_not_read(scans, reads):
    index = ImageIndex.build(scans / "x.idx", scans, "lrp")
    assert (index.report.skipped, len(reads["headers"])) == ([], 36)


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names of any bytes")
def test_a_name_that_is_no_text_is_kept(scans, path, files):
    odd = scans / os.fsdecode(b"caf\xe9") / "'; --.dcm"
    odd.parent.mkdir()
    shutil.copy(files[0], odd)
    [[match]] = ImageIndex.build(path, scans, "lrp").search(files[:1], 1)
    assert match.path == odd


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": []}, "no images"),
        ({"images": np.zeros((8, 8))}, "wrap it in a list"),
        ({"images": [np.zeros((1, 1))]}, r"array of shape \(1, 1\)"),
        ({"images": ["a.png"], "labels": [1, 2]}, "one value for each image"),
        ({"images": ["a.png"], "labels": [Path()]}, "text, a number or None"),
        ({"images": ["absent.png"]}, "absent.png: No such file"),
        ({"images": "absent"}, "Cannot list"),
        ({"images": ".", "patients": ["a"]}, "takes a table"),
    ],
)
def test_bad_input_is_explained(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        ImageIndex.build("x.idx", retriever="lrp", **options)
