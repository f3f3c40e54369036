import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal
from pydicom import uid

from sklearn_medcbir.io import Frame, ImageReadError, Region, read_pictures

from .files import dicom, noise, save, save_nifti

VOLUME = noise((120, 128, 160), 0, 4096, np.uint16)
WRITERS = {
    "plain.dcm": lambda frames, path: save(dicom(frames), path),
    "deflated.dcm": lambda frames, path: save(
        dicom(frames, syntax=uid.DeflatedExplicitVRLittleEndian), path
    ),
    "pages.tif": lambda frames, path: tifffile.imwrite(path, frames, photometric="minisblack"),
    "plain.nii": save_nifti,
    "upwards.nii.gz": save_nifti,
    "downwards.nii.gz": lambda frames, path: save_nifti(frames, path, "LPI"),
    "sagittal.nii.gz": lambda frames, path: save_nifti(frames, path, "ASL"),
}


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    return tmp_path / request.param


def read_frame(path, number):
    [picture] = read_pictures([Frame(path, number)])
    return picture.pixels


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux counts the bytes that are read.")
def test_frames_in_separate_calls_do_not_read_the_file_again(path):
    WRITERS[path.name](VOLUME, path)
    read_frame(path, 0)  # So that imports are not counted.
    WRITERS[path.name](VOLUME[::-1], path)
    before = psutil.Process().io_counters().read_chars
    for number, expected in enumerate(VOLUME[::-1]):
        assert_array_equal(read_frame(path, number), expected)
    assert 1 <= (psutil.Process().io_counters().read_chars - before) / path.stat().st_size < 4


def test_threads_read_frames_in_any_order(path):
    WRITERS[path.name](VOLUME, path)
    order = np.random.default_rng(0).permutation(len(VOLUME))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(read_frame, [path] * len(order), order)), VOLUME[order])


def test_a_rewritten_file_is_never_stale(path):
    WRITERS[path.name](VOLUME[:4, :16, :16], path)
    before = path.stat()
    read_frame(path, 2)[:] = 0
    assert_array_equal(read_frame(path, 2), VOLUME[2, :16, :16])
    WRITERS[path.name](VOLUME[4:8, :16, :16], path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_array_equal(read_frame(path, 2), VOLUME[6, :16, :16])


@pytest.mark.parametrize("name", ["plain.dcm", "deflated.dcm", "pages.tif", "upwards.nii.gz"])
def test_one_frame_needs_far_less_memory_than_its_volume(tmp_path, name):
    volume = np.zeros((100, 400, 400), np.uint16)
    WRITERS[name](volume[:2], path := tmp_path / name)
    read_frame(path, 0)  # So that imports are not counted.
    WRITERS[name](volume, path)
    tracemalloc.start()
    try:
        read_frame(path, 99)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < volume.nbytes / 4


def test_a_volume_needs_a_frame_that_it_has(path):
    WRITERS[path.name](VOLUME[:4, :16, :16], path)
    with pytest.raises(ImageReadError, match=r"4 frames.*Frame.*load_folder"):
        list(read_pictures([path]))
    with pytest.raises(ImageReadError, match="no frame 4"):
        read_frame(path, 4)


def test_a_frame_that_was_read_in_a_stated_unit_keeps_its_own_afterwards(tmp_path):
    WRITERS["plain.nii"](np.full((3, 16, 16), -1000, np.int16), path := tmp_path / "plain.nii")
    for image in (Frame(path, 1), Region(Frame(path, 1), (0, 0, 8, 8))):
        units = [
            next(read_pictures([image], unit=unit)).details.unit for unit in ("relative", None)
        ]
        assert units == ["relative", "hu"]
