import gzip
from itertools import permutations, product

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.io import read_details, read_image
from sklearn_medcbir.io._formats import nifti, volume

from .files import noise, save_nifti

VOLUME = noise((5, 8, 11), -1000, 1000, np.int16)
AXES = ["".join(codes) for pairs in permutations(("LR", "PA", "SI")) for codes in product(*pairs)]


@pytest.mark.parametrize("axes", AXES)
def test_every_storage_order_gives_the_same_axial_frames(tmp_path, monkeypatch, axes):
    for owner, name in (nifti, "SLAB_BYTES"), (volume, "PASS_SLAB_BYTES"):
        monkeypatch.setattr(owner, name, 2 * VOLUME[0].nbytes)
    path = save_nifti(VOLUME, tmp_path / "volume.nii.gz", axes)
    assert_array_equal(read_image(path), VOLUME)
    details = read_details(path)
    assert_allclose([frame.position for frame in details], [0, 2, 4, 6, 8], atol=1e-4)
    assert (details[0].spacing, details[0].shape) == ((0.75, 0.5), (8, 11))


def test_nifti_2(tmp_path):
    path = save_nifti(VOLUME, tmp_path / "volume.nii", "RAS", nibabel.Nifti2Image)
    assert_array_equal(read_image(path), VOLUME)


def test_a_time_series_is_one_volume_after_another(tmp_path):
    series = np.stack([VOLUME, VOLUME + 1])
    assert_array_equal(read_image(save_nifti(series, tmp_path / "x.nii")), np.concatenate(series))


def test_a_single_coronal_slice_is_one_frame_with_the_head_on_top(tmp_path):
    path = save_nifti(VOLUME[:, :1], tmp_path / "x.nii")
    assert_array_equal(read_image(path), [VOLUME[::-1, 0]])


def test_big_endian_scaled_values(tmp_path):
    header = nibabel.Nifti1Header(endianness=">")
    image = nibabel.Nifti1Image(VOLUME.T, np.diag([-1, -1, 1, 1]), header, dtype=np.int16)
    image.header.set_slope_inter(0.5, 10)
    nibabel.save(image, tmp_path / "x.nii")
    assert_array_equal(read_image(tmp_path / "x.nii"), VOLUME * 0.5 + 10)


def test_nan_is_padding(tmp_path):
    volume = VOLUME.astype(np.float32)
    volume[0, :2] = volume[1] = np.nan
    frames = read_image(save_nifti(volume, tmp_path / "x.nii"))
    assert_array_equal(frames[0, :2], VOLUME[0, 2:].min())
    assert_array_equal(frames[1], 0)


def test_a_gzip_file_of_several_streams(tmp_path):
    data = save_nifti(VOLUME, tmp_path / "x.nii").read_bytes()
    (tmp_path / "x.gz").write_bytes(gzip.compress(data[:600]) + gzip.compress(data[600:]))
    assert_array_equal(read_image(tmp_path / "x.gz"), VOLUME)
