from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from sklearn_medcbir.datasets import load_folder, make_phantoms, write_phantoms
from sklearn_medcbir.io import locate, read_pictures

SMALL = {"n_patients": 3, "n_levels": 2, "n_slices": 2, "size": 24}


def test_the_seed_decides_the_images():
    images = make_phantoms(**SMALL).images
    assert (images.shape, images.dtype) == ((12, 24, 24), np.int16)
    assert len(np.unique(images, axis=0)) == 12
    assert_array_equal(make_phantoms(**SMALL).images, images)
    assert (make_phantoms(**SMALL, random_state=1).images != images).any()


def test_levels_can_be_told_apart_across_patients():
    data = make_phantoms(n_levels=7, size=32)
    assert len(set(zip(data.groups, data.folds, strict=True))) == data.n_patients
    flat, folds = data.images.reshape(len(data.images), -1), PredefinedSplit(data.folds)
    assert cross_val_score(KNeighborsClassifier(1), flat, data.target, cv=folds).mean() > 0.6


def test_written_phantoms_read_back(tmp_path):
    made, paths = make_phantoms(**SMALL), write_phantoms(tmp_path, **SMALL)
    found = load_folder(tmp_path)
    order = [paths.index(frame.path) for frame in found.images]
    pictures = list(read_pictures(found.images))
    assert found.keys() == made.keys()
    assert_array_equal([picture.pixels for picture in pictures], made.images[order])
    assert {picture.details.unit for picture in pictures} == {"hu"}
    assert_array_equal(found.target, made.target[order])
    assert_array_equal(found.groups, made.groups[order])


@pytest.mark.parametrize(("name", "value"), [("n_patients", 0), ("n_levels", 8), ("size", 4)])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        make_phantoms(**{name: value})


def test_lesions_change_only_what_lies_in_their_boxes():
    plain, ill = (
        make_phantoms(n_patients=2, size=64, lesions=lesions) for lesions in (False, True)
    )
    changed = plain.images != ill.images
    assert {lesion.label for lesion in ill.lesions} == {"abscess", "calcified mass", "lipoma"}
    for at, (top, left, bottom, right), _ in ill.lesions:
        assert changed[at, top:bottom, left:right].mean() > 0.4
        changed[at, top - 1 : bottom + 1, left - 1 : right + 1] = False
    assert not changed.any()


def test_written_lesions_load_as_regions(tmp_path):
    made = make_phantoms(**SMALL, lesions=True)
    paths = write_phantoms(tmp_path, **SMALL, lesions=True)
    found = load_folder(tmp_path, tmp_path / "lesions.csv", crop=True)
    regions = zip(map(locate, found.images), found.target, strict=True)
    listed = {(paths.index(Path(path)), box, label) for (path, _, box), label in regions if box}
    assert listed == set(made.lesions)
