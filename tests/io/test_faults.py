import gzip
import pickle
import struct
import subprocess
import sys
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image
from pydicom import uid

from sklearn_medcbir import ImageLoader
from sklearn_medcbir.io import (
    Frame,
    ImageReadError,
    NotAnImageError,
    UnreadFormatError,
    read_details,
    read_image,
)

from .files import dicom, noise, save, save_nifti

STACK = noise((3, 24, 32))
WRITERS = {
    "plain.dcm": lambda path: save(dicom(STACK), path),
    "deflated.dcm": lambda path: save(
        dicom(STACK, syntax=uid.DeflatedExplicitVRLittleEndian), path
    ),
    "jpeg.dcm": lambda path: save(
        dicom(STACK, syntax=uid.JPEGBaseline8Bit, codec=imagecodecs.jpeg8_encode), path
    ),
    "x.tif": lambda path: tifffile.imwrite(
        path, STACK, photometric="minisblack", compression="lzw"
    ),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK, imagej=True, truncate=True),
    **dict.fromkeys(["x.nii", "x.nii.gz"], lambda path: save_nifti(STACK, path)),
    **dict.fromkeys(["x.png", "x.jpg", "x.bmp"], lambda path: Image.fromarray(STACK[0]).save(path)),
}


def write(folder, name):
    WRITERS[name](folder / name)
    return (folder / name).read_bytes()


@pytest.mark.parametrize("read", [read_image, read_details])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_anywhere_is_damage_and_is_named(tmp_path, name, read):
    data = write(tmp_path, name)
    for length in range(0, len(data) - 16, 13):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(ImageReadError, match=name) as caught:
            read(tmp_path / name)
        assert not isinstance(caught.value, NotAnImageError), length


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README", b"BMI was recorded for all patients."),
        ("empty", b""),
        ("notes.txt.gz", gzip.compress(b"text", mtime=0)),
        ("._slice.dcm", b"\x00\x05\x16\x07" + bytes(80)),
    ],
)
def test_other_files_are_to_be_skipped(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NotAnImageError, match=name):
        read_image(tmp_path / name)


def test_a_missing_file_and_a_folder_say_so(tmp_path):
    with pytest.raises(ImageReadError, match=r"gone\.png: No such file"):
        read_image(tmp_path / "gone.png")
    with pytest.raises(ImageReadError, match="load_folder"):
        read_image(tmp_path)


def test_errors_and_frames_cross_processes(tmp_path):
    error = pickle.loads(pickle.dumps(NotAnImageError(tmp_path, "why")))
    assert (type(error), error.path, error.reason) == (NotAnImageError, tmp_path, "why")
    assert {pickle.loads(pickle.dumps(Frame(tmp_path, 2)))} == {Frame(str(tmp_path), np.int64(2))}
    with pytest.raises(ValueError, match="frame=-1"):
        Frame(tmp_path, -1)


def patched(data, at, layout, *values):
    new = struct.pack(layout, *values)
    return data[:at] + new + data[at + len(new) :]


def write_boastful_files(folder):
    """Tiny files that claim gigabytes, each with the words that its refusal must have."""
    scratch = folder / "sound"
    scratch.mkdir()
    sound = {name: write(scratch, name) for name in WRITERS}
    jpeg_size = [sound[name].index(b"\xff\xc0") + 5 for name in ("x.jpg", "jpeg.dcm")]
    nifti = patched(sound["x.nii"], 42, "<3h", 16000, 16000, 9000)
    with tifffile.TiffFile(scratch / "x.tif", mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages[0].tags[tag].overwrite(60000)
    modality = sound["plain.dcm"].index(b"\x08\x00\x60\x00CS")
    for name, data, words in [
        ("wide.png", patched(sound["x.png"], 16, ">II", 60000, 60000), "limit"),
        ("wide.bmp", patched(sound["x.bmp"], 18, "<II", 60000, 60000), "limit"),
        ("wide.jpg", patched(sound["x.jpg"], jpeg_size[0], ">HH", 60000, 60000), "limit"),
        ("inner.dcm", patched(sound["jpeg.dcm"], jpeg_size[1], ">HH", 16000, 16000), "they hold"),
        ("value.dcm", patched(sound["plain.dcm"], modality + 4, "<4sI", b"UN", 2**32 - 2), "cut"),
        ("wide.tif", (scratch / "x.tif").read_bytes(), "limit"),
        ("wide.nii", patched(sound["x.nii"], 42, "<2h", 30000, 30000), "limit"),
        ("deep.nii", nifti, "cut short"),
        ("deep.nii.gz", gzip.compress(nifti), "cut short"),
    ]:
        (folder / name).write_bytes(data)
        yield folder / name, words
    tifffile.imwrite(folder / "tile.tif", STACK[0], tile=(32, 32), compression="zlib")
    with tifffile.TiffFile(folder / "tile.tif", mode="r+b") as tiff:
        for tag in ("TileWidth", "TileLength"):
            tiff.pages[0].tags[tag].overwrite(60000)
    yield folder / "tile.tif", "limit"
    yield save(dicom(STACK, Rows=60000, Columns=60000), folder / "wide.dcm"), "limit"
    yield save(dicom(STACK, NumberOfFrames=2_000_000_000), folder / "long.dcm"), "limit"
    yield save(dicom(STACK, Rows=16000, Columns=16000), folder / "deep.dcm"), "it holds"


UNDER_A_CAP = """
import pathlib, resource, sys
from sklearn_medcbir.io import ImageReadError, read_image

for path in pathlib.Path(sys.argv[1]).iterdir():
    read_image(path)
in_use = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (100 << 20),) * 2)
for path in sys.argv[2:]:
    try:
        read_image(path)
    except ImageReadError as error:
        print(error.reason)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory cap.")
def test_false_sizes_are_refused_before_any_allocation(tmp_path):
    paths, words = zip(*write_boastful_files(tmp_path), strict=True)
    write(tmp_path / "sound", "x.tif")
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path / "sound", *paths]
    reasons = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for path, expected, reason in zip(paths, words, reasons.splitlines(), strict=True):
        assert expected in reason, path.name


@pytest.mark.parametrize(
    ("name", "kind"), [("x.npz", "NumPy"), ("x.mgz", "MGH"), ("x.avi", "video")]
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, kind):
    (tmp_path / name).write_bytes(b"Some content.")
    with pytest.raises(UnreadFormatError, match=kind):
        read_image(tmp_path / name)


def test_a_thin_image_needs_little_memory_or_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", np.zeros((1, 2_000_000), np.uint8), compression="zlib")
    with pytest.raises(ImageReadError, match="a side"):
        read_details(tmp_path / "x.tif")
    line, loader = np.linspace(0, 1, 200_000, dtype=np.float32)[None], ImageLoader(size=128)
    loader.transform([line[:, :8]])  # So that compiling is not counted.
    tracemalloc.start()
    try:
        [image] = loader.transform([line])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(image[5, 1:-1], (np.arange(1, 127) + 0.5) / 128, atol=1e-4)
    assert peak < 30 << 20
