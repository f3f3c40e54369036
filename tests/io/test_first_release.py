from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np
import pytest
import tifffile
from pydicom import uid

from sklearn_medcbir.io import read_details, reads_differently

from .files import dicom, noise, ramp, save, save_nifti

VOLUME = noise((2, 8, 11), -1000, 1000, np.int16)
J2K = {"syntax": uid.JPEG2000, "codec": partial(imagecodecs.jpeg2k_encode, codecformat="j2k")}
WRITERS = {
    "ct.dcm": lambda path: save(dicom(VOLUME), path),
    "rgb.dcm": lambda path: save(dicom(ramp(), **J2K), path),
    "ybr.dcm": lambda path: save(
        dicom(ramp(), **J2K, PhotometricInterpretation="YBR_FULL_422"), path
    ),
    "ct.nii": partial(save_nifti, VOLUME),
    "ct.tif": lambda path: tifffile.imwrite(path, VOLUME[0]),
    "inverted.tif": lambda path: tifffile.imwrite(path, VOLUME[0], photometric="miniswhite"),
}


@pytest.mark.parametrize(
    ("name", "then", "differs"),
    [
        ("ct.dcm", [{}, {}], False),
        ("ct.dcm", [{}, {"unit": "relative"}], True),
        ("ct.dcm", [{}], True),
        ("rgb.dcm", [{}], False),
        ("ybr.dcm", [{}], True),
        ("ct.nii", [{"unit": "hu"}] * 2, False),
        ("ct.nii", [{"unit": "hu"}, {}], True),
        ("ct.nii", [{"shape": (11, 8)}] * 2, True),
        ("ct.nii", [{"spacing": (1.0, 1.0)}] * 2, True),
        ("ct.tif", [{"unit": "hu"}], False),
        ("inverted.tif", [{"unit": "hu"}], True),
    ],
)
def test_only_files_whose_reading_changed_are_to_be_read_again(tmp_path, name, then, differs):
    WRITERS[name](path := tmp_path / name)
    new = read_details(path)
    old = {at: replace(new[at], **changes) for at, changes in enumerate(then)}
    assert reads_differently(path, old, len(old), new) == differs
