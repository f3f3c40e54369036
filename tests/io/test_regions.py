import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import ImageLoader
from sklearn_medcbir.io import (
    Frame,
    ImageReadError,
    Region,
    cut_to_mask,
    locate,
    looks_like_mask,
    read_pictures,
)

from .files import dicom, noise, ramp, save, save_nifti

BOX = (2, 3, 10, 17)


def pixels_of(image):
    [picture] = read_pictures([image])
    return picture.pixels


def test_a_region_keeps_the_unit_and_patient_of_its_frame(tmp_path):
    values = noise((2, 20, 28), 0, 100, np.int16)
    values[:, -1] = -1000  # The only air lies outside the box.
    path = save(dicom(values, PatientID="P1"), tmp_path / "x.dcm")
    in_file, in_memory = read_pictures([Region(Frame(path, 1), BOX), Region(values[1], BOX)])
    for picture in in_file, in_memory:
        assert_array_equal(picture.pixels, values[1, 2:10, 3:17])
        assert (picture.details.unit, picture.details.shape) == ("hu", (8, 14))
    assert in_file.details.patient == "P1"


def test_changing_the_pixels_of_a_region_changes_no_later_reading(tmp_path):
    Image.fromarray(ramp()).save(path := tmp_path / "x.png")
    pixels_of(Region(path, BOX))[:] = 0
    assert_array_equal(pixels_of(Region(path, BOX)), ramp()[2:10, 3:17])


def test_a_region_of_a_rewritten_file_is_never_stale(tmp_path):
    for picture in ramp(), 255 - ramp():
        Image.fromarray(picture).save(path := tmp_path / "x.png")
        assert_array_equal(pixels_of(Region(path, BOX)), picture[2:10, 3:17])


def test_a_shrunk_region_is_the_box_resized():
    pixels = pixels_of(Region(ramp(), (0, 8, 40, 56), shrink=4))
    expected = Image.fromarray(ramp()[:, 8:]).resize((12, 10), Image.Resampling.BILINEAR)
    assert pixels.dtype == np.uint8
    assert_allclose(pixels, np.asarray(expected), atol=1)


def test_a_box_in_a_region_is_a_box_in_its_frame():
    tile = Region(Frame("x.tif", 2), (100, 200, 300, 400), shrink=2)
    assert Region(tile, (10, 0, 20, 100)) == Region(tile.image, (120, 200, 140, 400), shrink=2)
    assert locate(tile) == ("x.tif", 2, (100, 200, 300, 400))


def test_regions_of_files_are_keys_that_cross_processes(tmp_path):
    region = Region(str(tmp_path), np.array(BOX, float))
    assert {pickle.loads(pickle.dumps(region)): 1} == {Region(tmp_path, BOX): 1}
    assert region != Region(tmp_path, BOX, shrink=2)
    assert Region(ramp(), BOX) != Region(255 - ramp(), BOX)


def test_regions_work_in_a_grid_search():
    image = np.hstack([np.zeros((8, 32)), np.ones((8, 32))])
    regions = np.array([Region(image, (0, left, 8, left + 8)) for left in range(0, 64, 8)])
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1))
    pipeline = make_pipeline(ImageLoader(), flatten, KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"imageloader__size": [2, 4]}, cv=2)
    assert search.fit(regions, [0] * 4 + [1] * 4).best_score_ == 1


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((5, 5, 5, 9), "is empty"),
        ((9, 9, 5, 5), "is empty"),
        ((-1, 0, 5, 5), "outside"),
        ((0, 0, 41, 5), "outside its frame of 40 rows.*at most 40"),
        ((0.1, 0.2, 0.5, 0.6), "whole numbers"),
        ((1, 2, 3), "four"),
        (None, "four"),
    ],
)
def test_a_bad_box_says_what_to_do(box, words):
    with pytest.raises(ValueError, match=words):
        Region(ramp(), box)


def test_a_box_outside_a_file_names_the_file(tmp_path):
    Image.fromarray(ramp()).save(path := tmp_path / "x.png")
    with pytest.raises(ImageReadError, match=r"x\.png.*outside its frame"):
        pixels_of(Region(path, (0, 50, 10, 60)))


@pytest.mark.parametrize("name", ["mask.png", "mask.jpg"])
def test_a_mask_file_gives_its_box_even_as_jpeg(tmp_path, name):
    mask = np.zeros((40, 56), np.uint8)
    mask[11:30, 13:43] = 255
    Image.fromarray(mask).save(tmp_path / name)
    assert Region.from_mask(ramp(), tmp_path / name).box == (11, 13, 30, 43)
    assert looks_like_mask(tmp_path / name)


def test_a_frame_takes_its_own_slice_of_the_mask_of_a_volume(tmp_path):
    mask = np.zeros((3, 20, 28), np.uint8)
    mask[0, 1, 1] = mask[2, 5:9, 6:8] = 3
    path = save_nifti(noise((3, 20, 28)), tmp_path / "x.nii")
    assert Region.from_mask(Frame(path, 2), mask).box == (5, 6, 9, 8)
    regions = cut_to_mask(
        [Frame(path, at) for at in range(3)], save_nifti(mask, tmp_path / "m.nii")
    )
    assert [locate(region)[1:] for region in regions] == [(0, (1, 1, 9, 8)), (2, (1, 1, 9, 8))]


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (np.zeros((40, 56)), "is empty"),
        (np.ones((56, 40)), "56 rows and 40 columns.*has 40 and 56"),
        (np.ones((2, 40, 56)), "2 slices"),
        (np.ones(4), "shape"),
    ],
)
def test_a_bad_mask_says_what_to_do(mask, words):
    with pytest.raises(ValueError, match=words):
        Region.from_mask(ramp(), mask)


def test_masks_are_told_from_scans_by_their_values(tmp_path):
    labels = noise((4, 6, 7), 0, 14).repeat(8, axis=1).repeat(8, axis=2)
    scan = noise(labels.shape, 0, 900, np.int16) * (labels > 7)
    scan[[0, -1]] = 0
    dim_scan = noise(labels.shape, 0, 12)
    volumes = {"labels": labels, "scan": scan, "dim": dim_scan}
    paths = {name: save_nifti(volume, tmp_path / f"{name}.nii") for name, volume in volumes.items()}
    assert [name for name, path in paths.items() if looks_like_mask(path)] == ["labels"]
