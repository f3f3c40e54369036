import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import ImageLoader
from sklearn_medcbir.datasets import load_folder, walk_folder, write_phantoms

from ..io.files import dicom, noise, save, save_nifti


def add(folder, name, **tags):
    return save(dicom(noise((6, 8)), **tags), folder / name)


def names(data):
    return [frame.path.name for frame in data.images]


def test_files_come_in_natural_order_with_their_folders_as_labels(tmp_path):
    for name in ("b/10", "b/9", "A/deep/x", "top"):
        add(tmp_path, name)
    save_nifti(noise((2, 4, 4)), tmp_path / "b" / "volume.nii")
    data = load_folder(tmp_path)
    assert names(data) == ["x", "9", "10", "volume.nii", "volume.nii", "top"]
    assert [frame.frame for frame in data.images] == [0, 0, 0, 0, 1, 0]
    assert data.target.tolist() == ["deep", "b", "b", "b", "b", None]
    assert (data.folds, data.n_patients) == (None, 0)
    assert "parent folder" in data.label_source


@pytest.mark.parametrize("axes", [[1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 1, 0]])
def test_a_series_runs_from_feet_to_head_after_its_scout(tmp_path, axes):
    series = {"SeriesInstanceUID": "1.1", "ImageOrientationPatient": axes}
    for name, height in ("a", 5), ("c", -20), ("e", -3):
        add(tmp_path, name, ImagePositionPatient=[0, 0, height], **series)
    add(
        tmp_path, "f", ImageType=["ORIGINAL", "LOCALIZER"], ImagePositionPatient=[0, 0, 0], **series
    )
    for name, number in ("b", 10), ("d", 2):
        add(tmp_path, name, SeriesInstanceUID="1.2", InstanceNumber=number)
    assert names(load_folder(tmp_path)) == list("fceadb")


def test_patients_fall_back_to_the_study_and_then_the_file(tmp_path):
    for name, patient, study in [
        ("1", "P", "1.1"),
        ("2", "P", "1.2"),
        ("3", "anonymous", "1.3"),
        ("4", "", "1.3"),
        ("5", "anonymous", "1.4"),
        ("6", "", None),
        ("7", "", None),
    ]:
        add(tmp_path, name, PatientID=patient, StudyInstanceUID=study)
    groups = load_folder(tmp_path).groups.tolist()
    assert [groups.index(group) for group in groups] == [0, 0, 2, 2, 4, 5, 6]


def test_the_table_overrules_folders_and_headers_and_reports_missing_files(tmp_path):
    for name in "123":
        add(tmp_path, f"a/{name}", PatientID="header")
    (tmp_path / "Labels.CSV").write_text("file,label,patient,fold\na/1,x,P,4\na/2,y,,\na/9,z,,\n")
    with pytest.warns(UserWarning, match="a/9"):
        data = load_folder(tmp_path)
    assert data.target.tolist() == ["x", "y", None]
    assert data.groups.tolist() == ["P", "P", "P"]
    assert (data.folds.tolist(), data.missing) == ([4, -1, -1], ["a/9"])
    assert "Labels.CSV" in data.label_source


def test_what_is_not_read_is_reported(tmp_path, monkeypatch):
    cut = tmp_path / "cut"
    cut.write_bytes(add(tmp_path, "sound").read_bytes()[:-9])
    (tmp_path / "notes").write_text("text")
    add(tmp_path, "locked/x")
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    scandir = os.scandir

    def refuse_one(folder):  # The superuser could read it whatever its mode.
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse_one)
        data = load_folder(tmp_path)
    assert (names(data), data.skipped) == (["sound"], [tmp_path / "notes"])
    assert set(data.failed) == {cut, tmp_path / "locked", tmp_path / "link"}
    assert "cut short" in data.failed[cut]


def test_links_are_followed_once_and_loops_end(tmp_path):
    root = tmp_path / "root"
    inner = add(root, "z/x")
    for name in ("other/y", "neighbour", "root/.ipynb_checkpoints/x"):
        add(tmp_path, name)
    for name, target in ("z/loop", root), ("alias", root / "z"), ("up", tmp_path):
        (root / name).symlink_to(target)
    (root / "more").symlink_to(tmp_path / "other")
    assert walk_folder(root) == ([root / "more" / "y", inner], {})


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="gone"):
        load_folder(tmp_path / "gone")


def test_images_serve_as_x_in_scikit_learn(tmp_path):
    write_phantoms(tmp_path, n_patients=4, n_levels=3, n_slices=1, size=32)
    data = load_folder(tmp_path)
    train, test = train_test_split(data.images, test_size=3, stratify=data.target, random_state=0)
    assert {*train, *test} == set(data.images)
    assert_array_equal(data.images[data.target == "neck"], data.images[[2, 5, 8, 11]])
    flatten = FunctionTransformer(lambda images: np.reshape(images, (len(images), -1)))
    pipeline = make_pipeline(ImageLoader(), flatten, KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"imageloader__size": [8, 16]}, cv=GroupKFold(2))
    assert search.fit(data.images, data.target, groups=data.groups).best_score_ > 0.7
