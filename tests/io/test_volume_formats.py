"""NRRD, MetaImage and pairs of files, and what all volumes have in common."""

import gzip
import struct
import zlib

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.io import (
    Frame,
    ImageReadError,
    NotAnImageError,
    companions,
    read_details,
    read_image,
    read_pictures,
)

from .files import noise, save_nifti

VOLUME = noise((5, 8, 11), -1000, 1000, np.int16)
COLOUR = noise((4, 8, 11, 3))
# VOLUME[::-1, :, ::-1] is stored, so its first axis runs right and its last to the feet.
STORED, STEPS, ORIGIN = VOLUME[::-1, :, ::-1], np.diag([-0.5, 0.75, -2]), [5.0, 0, 8]


def save_nrrd(path, **header):
    header = {"space": "LPS", "space directions": STEPS, "space origin": ORIGIN} | header
    nrrd.write(str(path), STORED.T, header)


def save_metaimage(path, stored=STORED, before=b"", **fields):
    data = stored.astype(">i2" if "ElementByteOrderMSB" in fields else stored.dtype).tobytes()
    data = before + (zlib.compress(data) if "CompressedData" in fields else data)
    fields = {
        "ObjectType": "Image",
        "TransformMatrix": "-1 0 0 0 1 0 0 0 -1",
        "Offset": "5 0 8",
        "ElementSpacing": "0.5 0.75 2",
        "DimSize": " ".join(map(str, stored.shape[::-1])),
        "ElementType": "MET_SHORT",
        **fields,
        "ElementDataFile": "LOCAL" if path.suffix == ".mha" else "x.raw",
    }
    header = "".join(f"{name} = {value}\n" for name, value in fields.items()).encode()
    path.write_bytes(header + data if path.suffix == ".mha" else header)
    if path.suffix == ".mhd":
        path.with_name("x.raw").write_bytes(data)


WRITERS = {
    "gzip.nrrd": save_nrrd,
    "raw.nrrd": lambda path: save_nrrd(path, encoding="raw"),
    "ras.nrrd": lambda path: save_nrrd(
        path, **{"space": "right-anterior-superior", "space directions": STEPS * [-1, -1, 1]}
    ),
    "x.nhdr": save_nrrd,
    "raw.mha": save_metaimage,
    "zlib.mha": lambda path: save_metaimage(path, CompressedData=True),
    "x.mhd": save_metaimage,
    "big-endian.mhd": lambda path: save_metaimage(path, ElementByteOrderMSB=True),
    "at-the-end.mhd": lambda path: save_metaimage(path, before=b"notes", HeaderSize=-1),
    "x.hdr": lambda path: save_nifti(VOLUME, path, "RPI", nibabel.Nifti1Pair),
    "x.hdr.gz": lambda path: save_nifti(VOLUME, path, "RPI", nibabel.Nifti1Pair),
}


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def test_every_format_gives_the_same_upright_slices(path):
    assert_array_equal(read_image(path), VOLUME)
    details = read_details(path)
    assert_allclose([frame.position for frame in details], [0, 2, 4, 6, 8], atol=1e-4)
    assert details[0].spacing == (0.75, 0.5)


def test_the_data_beside_a_header_is_its_companion_and_no_second_image(path):
    others = [other for other in path.parent.iterdir() if other != path]
    assert companions(path) == others
    for other in others:
        with pytest.raises(NotAnImageError, match="header beside it"):
            read_details(other)


@pytest.mark.parametrize("read", [read_image, read_details])
def test_pixels_that_are_cut_short_are_damage(path, read):
    if path.name in ("zlib.mha", "at-the-end.mhd") and read is read_details:
        read = read_image  # Their headers do not give the length that the file must have.
    [data] = companions(path) or [path]
    data.write_bytes(data.read_bytes()[:-40])
    with pytest.raises(ImageReadError, match=r"cut short|damaged"):
        read(path)


def test_a_changed_or_missing_companion_is_noticed(tmp_path):
    save_metaimage(path := tmp_path / "x.mhd")
    read_image(path)
    (STORED + 1).tofile(tmp_path / "new")
    (tmp_path / "new").replace(tmp_path / "x.raw")
    assert_array_equal(read_image(path), VOLUME + 1)
    (tmp_path / "x.raw").unlink()
    with pytest.raises(ImageReadError, match=r"x\.raw.*missing"):
        read_image(path)


def test_a_header_cannot_reach_outside_its_folder(tmp_path):
    save_metaimage(tmp_path / "x.mhd")
    (inner := tmp_path / "inner").mkdir()
    for name in "../x.raw", str(tmp_path / "x.raw"):
        (inner / "x.mhd").write_text((tmp_path / "x.mhd").read_text().replace("x.raw", name))
        with pytest.raises(ImageReadError, match="outside its folder"):
            read_image(inner / "x.mhd")


def test_analyze_reads_as_nibabel_turns_it(tmp_path):
    nibabel.save(nibabel.AnalyzeImage(VOLUME.T, None), tmp_path / "x.img")
    canonical = nibabel.as_closest_canonical(nibabel.load(tmp_path / "x.img")).get_fdata()
    assert_array_equal(read_image(tmp_path / "x.hdr"), canonical.T[:, ::-1, ::-1])


def test_flat_pictures_and_time_series(tmp_path):
    flat = {"TransformMatrix": "1 0 0 1", "Offset": "0 0", "ElementSpacing": "1 1"}
    save_metaimage(tmp_path / "x.mha", VOLUME[0], **flat)
    nrrd.write(str(tmp_path / "x.nrrd"), VOLUME[0].T)
    for name in "x.mha", "x.nrrd":
        assert_array_equal(read_image(tmp_path / name), VOLUME[:1])
    series = np.stack([VOLUME, VOLUME + 1])
    header = {"space": "LPS", "space directions": np.vstack([[np.nan] * 3, np.eye(3)])}
    nrrd.write(str(tmp_path / "t.nrrd"), np.moveaxis(series.T, -1, 0), header)
    assert_array_equal(read_image(tmp_path / "t.nrrd"), np.concatenate(series))


def test_the_channels_of_a_voxel_that_is_no_colour_are_volumes(tmp_path):
    channels = np.stack([STORED, STORED + 1], axis=-1)
    save_metaimage(tmp_path / "x.mha", channels, DimSize="11 8 5", ElementNumberOfChannels=2)
    assert_array_equal(read_image(tmp_path / "x.mha"), np.concatenate([VOLUME, VOLUME + 1]))


def test_every_form_of_colour_gives_rgb(tmp_path):
    packed = COLOUR.view([(name, "u1") for name in "RGB"])[..., 0]
    save_nifti(packed, tmp_path / "packed.nii")
    planar = nibabel.Nifti1Image(
        COLOUR.transpose(2, 1, 0, 3)[:, :, :, None], np.diag([-1, -1, 1, 1])
    )
    planar.header.set_intent("vector")
    nibabel.save(planar, tmp_path / "planar.nii.gz")
    nrrd.write(str(tmp_path / "x.nrrd"), COLOUR.T, {"kinds": ["RGB-color", *["domain"] * 3]})
    fields = {"DimSize": "11 8 4", "ElementType": "MET_UCHAR", "ElementNumberOfChannels": 3}
    save_metaimage(tmp_path / "x.mha", COLOUR, TransformMatrix="1 0 0 0 1 0 0 0 1", **fields)
    for path in tmp_path.iterdir():
        assert_array_equal(read_image(path, color=True), COLOUR, path.name)


@pytest.mark.parametrize(
    ("thick", "expected"),
    [(0, VOLUME.transpose(2, 0, 1)[:, ::-1]), (1, VOLUME.transpose(1, 0, 2)[:, ::-1])],
    ids=["sagittal", "coronal"],
)
def test_thick_slices_come_as_they_were_acquired_with_the_head_on_top(tmp_path, thick, expected):
    steps = np.array([-1.0, -1, 1, 1])
    steps[thick] *= 4
    nibabel.save(nibabel.Nifti1Image(VOLUME.T, np.diag(steps)), path := tmp_path / "x.nii")
    assert_array_equal(read_image(path), expected)
    assert [frame.position for frame in read_details(path)][:3] == [0, 4, 8]


@pytest.mark.parametrize("intent", ["displacement vector", "vector", "ConnDense"])
def test_warps_and_tables_are_no_pictures(tmp_path, intent):
    image = nibabel.Nifti1Image(np.ones((8, 8, 4, 1, 3), np.float32), np.eye(4))
    image.header.set_intent(intent)
    nibabel.save(image, tmp_path / "x.nii")
    with pytest.raises(NotAnImageError, match="warp"):
        read_details(tmp_path / "x.nii")


def test_a_label_map_says_so_and_can_be_read(tmp_path):
    image = nibabel.Nifti1Image(np.ones((8, 8, 4), np.uint8), np.eye(4))
    image.header.set_intent("label")
    nibabel.save(image, tmp_path / "x.nii")
    assert read_details(tmp_path / "x.nii")[0].label_map
    assert_array_equal(read_image(tmp_path / "x.nii"), 1)


def test_a_zero_voxel_size_is_mended_in_silence(tmp_path, caplog, capfd):
    image = nibabel.Nifti1Image(VOLUME[0].T, None)
    image.set_qform(np.diag([-0.5, -0.25, 1, 1]), code=1)
    data = bytearray(image.to_bytes())
    struct.pack_into("<f", data, nibabel.nifti1.header_dtype.fields["pixdim"][1] + 12, 0)
    (tmp_path / "x.nii").write_bytes(data)
    assert_array_equal(read_image(tmp_path / "x.nii"), VOLUME[:1])
    assert read_details(tmp_path / "x.nii")[0].spacing == (0.25, 0.5)
    assert (caplog.text, capfd.readouterr().err) == ("", "")


def test_a_changed_bit_fails_the_checksum_whichever_slice_is_read(tmp_path):
    plain = save_nifti(VOLUME, tmp_path / "x.nii").read_bytes()
    data = bytearray(gzip.compress(plain, compresslevel=0))
    data[-20] ^= 4
    (tmp_path / "x.nii.gz").write_bytes(data)
    with pytest.raises(ImageReadError, match="CRC"):
        list(read_pictures([Frame(tmp_path / "x.nii.gz", 0)]))


@pytest.mark.parametrize("name", ["x.nii", "x.nii.gz", "x.tif"])
@pytest.mark.parametrize(("brightest", "unit"), [(200, "hu"), (9000, "relative")])
def test_a_volume_has_one_unit(tmp_path, name, brightest, unit):
    volume = noise((4, 16, 16), -100, brightest, np.int16)
    volume[3, 0, 0] = -900  # A bubble of gas in CT, or overshoot in MR.
    if name == "x.tif":
        tifffile.imwrite(tmp_path / name, volume, photometric="minisblack")
    else:
        save_nifti(volume, tmp_path / name)
    pictures = read_pictures([Frame(tmp_path / name, at) for at in range(4)])
    assert [picture.details.unit for picture in pictures] == [unit] * 4
