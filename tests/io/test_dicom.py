from functools import partial
from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file

from sklearn_medcbir.io import (
    ImageReadError,
    NotAnImageError,
    read_details,
    read_image,
    read_pictures,
)

from .files import dicom, item, noise, ramp, save

STORED = noise((3, 20, 28), 0, 4096, np.uint16)
CT = {"RescaleSlope": 1, "RescaleIntercept": -1024}
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
CODECS = {
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(
        frame.view(np.uint16), lossless=True, predictor=1, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda frame: imagecodecs.jpegls_encode(frame.view(np.uint16)),
    uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(
        frame, codecformat="j2k", reversible=True
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "image"


@pytest.mark.parametrize(
    "syntax", [*uid.UncompressedTransferSyntaxes, *CODECS, uid.RLELossless], ids=lambda s: s.keyword
)
def test_signed_frames_survive_every_lossless_syntax(path, syntax):
    stored = STORED.astype(np.int16) - 400
    if syntax == uid.RLELossless:
        dataset = dicom(stored, **CT)
        dataset.compress(syntax, encoding_plugin="pydicom")
    else:
        dataset = dicom(stored, syntax=syntax, codec=CODECS.get(syntax), **CT)
    assert_array_equal(read_image(save(dataset, path)), stored - 1024)


@pytest.mark.parametrize("table", [True, False])
@pytest.mark.parametrize("syntax", CODECS, ids=lambda s: s.keyword)
def test_frames_in_several_fragments_are_joined(path, syntax, table):
    dataset = dicom(STORED, syntax=syntax, codec=CODECS[syntax], pieces=3, table=table)
    assert_array_equal(read_image(save(dataset, path)), STORED)


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_a_data_set_with_no_preamble_reads(path, implicit, little):
    dataset = dicom(
        STORED, syntax=uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
    )
    del dataset.file_meta
    pydicom.dcmwrite(path, dataset, implicit_vr=implicit, little_endian=little)
    assert_array_equal(read_image(path), STORED)


@pytest.mark.parametrize(
    ("slope", "intercept"), [(1, -1024), (-1, 3000), (0.5, 7.25), (900, 40000)]
)
@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_rescaling_never_wraps_round(path, dtype, slope, intercept):
    stored = noise((20, 28), np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)
    dataset = dicom(stored, Modality="MR", RescaleSlope=slope, RescaleIntercept=intercept)
    [picture] = read_pictures([save(dataset, path)])
    assert_array_equal(picture.pixels, stored.astype(float) * slope + intercept)


def test_high_throughput_jpeg_2000(path):
    if not hasattr(imagecodecs, "htj2k_encode"):
        pytest.skip("This imagecodecs decodes HTJ2K but cannot write it.")
    codec = partial(imagecodecs.htj2k_encode, reversible=True)
    dataset = dicom(STORED, syntax=uid.HTJ2KLossless, codec=codec)
    assert_array_equal(read_image(save(dataset, path)), STORED)


def test_lossy_jpeg_of_twelve_bits(path):
    stored = ramp()[..., 0].astype(np.uint16) * 16
    codec = partial(imagecodecs.jpeg8_encode, level=98, bitspersample=12)
    dataset = dicom(stored, syntax=uid.JPEGExtended12Bit, codec=codec, BitsStored=12)
    assert_allclose(read_image(save(dataset, path))[0], stored, atol=5)


def test_float_pixels(path):
    values = (STORED / 7).astype("<f4")
    dataset = dicom(values, PixelData=None, FloatPixelData=values.tobytes())
    assert_array_equal(read_image(save(dataset, path)), values)


def test_unused_bits_are_ignored(path):
    assert_array_equal(read_image(save(dicom(STORED | 0x4000, BitsStored=12), path)), STORED)
    signed = np.clip(STORED.astype(np.int16) - 2048, -1400, None)
    assert_array_equal(read_image(save(dicom(signed & 0xFFF, BitsStored=12), path)), signed)


def test_frames_of_single_bits_need_not_end_on_a_byte(path):
    bits = noise((3, 5, 7), 0, 2)
    packed = np.packbits(bits, bitorder="little").tobytes()
    dataset = dicom(bits, BitsAllocated=1, BitsStored=1, PixelData=packed)
    assert_array_equal(read_image(save(dataset, path)), bits)


@pytest.mark.parametrize("undefined_length", [False, True])
def test_enhanced_frames_have_their_own_rescale_and_position(path, undefined_length):
    each = [
        item(
            PixelValueTransformationSequence=[item(RescaleSlope=at + 1, RescaleIntercept=-1000)],
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -5 * at])],
        )
        for at in range(3)
    ]
    dataset = dicom(
        STORED,
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[1, 2])])],
        PerFrameFunctionalGroupsSequence=each,
    )
    for element in dataset.iterall():
        element.is_undefined_length = undefined_length and element.VR == "SQ"
    save(dataset, path)
    assert_array_equal(read_image(path), STORED * np.array([1, 2, 3])[:, None, None] - 1000)
    found = [(frame.position, frame.spacing, frame.unit) for frame in read_details(path)]
    assert found == [(position, (1, 2), "hu") for position in (0, -5, -10)]


def test_a_modality_table_is_applied(path):
    entries = np.arange(1000, dtype="<u2") * 3
    table = item()
    table.add_new("LUTDescriptor", "US", [1000, 100, 12])
    table.add_new("LUTData", "OW", entries.tobytes())
    dataset = dicom(STORED, Modality="CR", ModalityLUTSequence=[table])
    assert_array_equal(read_image(save(dataset, path)), (STORED.clip(100, 1099) - 100) * 3)


def test_monochrome1_is_inverted_within_its_range(path):
    dataset = dicom(STORED, Modality="CR", BitsStored=12, PhotometricInterpretation="MONOCHROME1")
    assert_array_equal(read_image(save(dataset, path)), 4095 - STORED)


@pytest.mark.parametrize(("value", "declared"), [(-2000, None), (-2000, 63536), (5000, 5000)])
def test_padding_takes_the_lowest_real_value(path, value, declared):
    stored = STORED[0].astype(np.int16)
    stored[:4] = value
    dataset = dicom(stored, **CT)
    if declared:
        dataset.add_new("PixelPaddingValue", "US", declared)
    expected = stored - 1024
    expected[:4] = expected[4:].min()
    assert_array_equal(read_image(save(dataset, path))[0], expected)


def as_jpeg(frame):
    Image.fromarray(frame).save(buffer := BytesIO(), "JPEG", quality=98, subsampling=0)
    return buffer.getvalue()


def test_every_form_of_colour_gives_rgb(path):
    rgb = ramp()
    ybr = np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    halved = np.dstack([ybr[:, ::2, 0], ybr[:, 1::2, 0], ybr[:, ::2, 1:]]).tobytes()
    for dataset in (
        dicom(rgb, PlanarConfiguration=1, PixelData=rgb.transpose(2, 0, 1).tobytes()),
        dicom(ybr, PhotometricInterpretation="YBR_FULL"),
        dicom(ybr, PhotometricInterpretation="YBR_FULL_422", PixelData=halved),
        dicom(
            rgb, syntax=uid.JPEGBaseline8Bit, codec=as_jpeg, PhotometricInterpretation="YBR_FULL"
        ),
        dicom(rgb, syntax=uid.JPEGBaseline8Bit, codec=as_jpeg),  # The header wrongly says RGB.
    ):
        assert_allclose(read_image(save(dataset, path), color=True)[0], rgb, atol=5)


@pytest.mark.parametrize(
    ("tags", "unit"),
    [
        (CT, "hu"),
        ({"RescaleSlope": 1, "RescaleIntercept": 0}, "hu"),
        (CT | {"RescaleType": "US", "ImageType": ["ORIGINAL", "PRIMARY"]}, "hu"),
        (CT | CAPTURE, "hu"),
        (CT | CAPTURE | {"Modality": "XA", "RescaleType": "HU"}, "hu"),
        ({}, "relative"),
        (CT | {"RescaleType": "HU", "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "relative"),
        (CT | CAPTURE | {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "relative"),
        (CAPTURE | {"RescaleSlope": 1, "RescaleIntercept": 0, "RescaleType": "US"}, "relative"),
        (CAPTURE | {"BitsStored": 8, "RescaleType": "HU"}, "relative"),
        (CT | {"RescaleType": "MGML"}, "relative"),
        (CT | {"Modality": "MR", "SOPClassUID": uid.MRImageStorage}, "relative"),
        (CT | {"Modality": "PT", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.128"}, "relative"),
    ],
)
def test_only_ct_slices_are_in_hounsfield_units(path, tags, unit):
    [picture] = read_pictures([save(dicom(STORED[0], **tags), path)])
    assert picture.details.unit == unit


def test_a_colour_rendering_of_ct_is_not_in_hounsfield_units(path):
    assert read_details(save(dicom(ramp(), **CT), path))[0].unit == "relative"


@pytest.mark.parametrize(
    ("tags", "patient"),
    [
        ({"PatientID": "P1"}, "P1"),
        ({"PatientID": "ANON-17"}, "ANON-17"),
        ({"PatientID": "P1", "IssuerOfPatientID": "North"}, "P1@North"),
        ({"PatientID": "Zoë", "SpecificCharacterSet": "ISO_IR 100"}, "Zoë"),
        ({"PatientID": "患者1", "SpecificCharacterSet": "ISO_IR 192"}, "患者1"),
        *[({"PatientID": name}, None) for name in (None, "", "Anonymous", "N/A", "000000", "-")],
    ],
)
def test_patient_ids(path, tags, patient):
    assert read_details(save(dicom(STORED[0], **tags), path))[0].patient == patient


def test_harmless_breaches_of_the_standard_pass_in_silence(path):
    save(dicom(STORED[0], StudyInstanceUID="1.2.777", PixelSpacing=[0.5, 0.5]), path)
    path.write_bytes(path.read_bytes().replace(b"1.2.777", b"1.2.x07").replace(b"0.5", b"0,5"))
    [details] = read_details(path)
    assert (details.study, details.spacing) == ("1.2.x07", (0.5, 0.5))


@pytest.mark.parametrize(
    "dataset",
    [
        dicom(STORED, SOPClassUID=uid.RTDoseStorage, Modality="RTDOSE"),
        dicom(STORED, SOPClassUID=uid.SegmentationStorage, Modality="SEG"),
        dicom(STORED, SOPClassUID=uid.BasicTextSRStorage, BitsAllocated=None, PixelData=None),
    ],
    ids=["dose", "segmentation", "report"],
)
def test_objects_that_are_no_pictures_are_to_be_skipped(path, dataset):
    with pytest.raises(NotAnImageError):
        read_image(save(dataset, path))


def test_video_is_refused_by_name(path):
    dataset = dicom(STORED[0], syntax=uid.MPEG2MPML, codec=lambda frame: bytes(20))
    with pytest.raises(ImageReadError, match=r"MPEG2.*not supported"):
        read_image(save(dataset, path))


@pytest.mark.filterwarnings("ignore:Expected explicit VR", "ignore:The pixel data is")
@pytest.mark.parametrize(
    "name",
    [
        *("CT_small", "MR_small_RLE", "MR_small_expb", "MR_small_padded", "JPEG2000", "image_dfl"),
        *("SC_rgb_jpeg", "SC_jpeg_no_color_transform", "SC_rgb_jpeg_app14_dcmd"),
        *("SC_rgb_dcmtk_+eb+cr", "SC_rgb_dcmtk_+eb+cy+n2", "SC_rgb_rle_32bit_2frame"),
        *("SC_rgb_small_odd_big_endian", "SC_ybr_full_422_uncompressed", "ExplVR_BigEnd"),
        *("examples_palette", "examples_ybr_color", "examples_jpeg2k", "examples_overlay"),
    ],
)
def test_the_samples_of_pydicom_equal_its_own_reading(name):
    path = get_testdata_file(f"{name}.dcm", download=False)
    dataset = pydicom.dcmread(path)
    expected = pydicom.pixels.apply_modality_lut(dataset.pixel_array, dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        expected = pydicom.pixels.apply_color_lut(expected, dataset)
    frames = read_image(path, color=expected.shape[-1] == 3)
    assert_allclose(frames.squeeze(), expected, rtol=1e-6, atol="JPEG" in str(dataset.file_meta))


@pytest.mark.parametrize(
    ("name", "twin", "tolerance"),
    [
        ("MR_small_jpeg_ls_lossless", "MR_small", 0),
        ("SC_rgb_jpeg_gdcm", "SC_rgb_rle", 0),
        ("SC_rgb_jls_lossy_line", "SC_rgb_rle", 2),
        ("SC_rgb_jls_lossy_sample", "SC_rgb_rle", 2),
    ],
)
def test_the_samples_that_pydicom_cannot_decode_equal_their_twins(name, twin, tolerance):
    paths = [get_testdata_file(f"{stem}.dcm", download=False) for stem in (name, twin)]
    assert_allclose(*(read_image(path, color=True) for path in paths), atol=tolerance)


@pytest.mark.parametrize("lowest", [-1000, 0])
def test_the_header_alone_gives_the_unit_so_the_slices_of_a_series_agree(path, lowest):
    save(dicom(noise((20, 28), lowest, 300, np.int16), **CAPTURE), path)
    assert read_details(path)[0].unit == next(read_pictures([path])).details.unit == "hu"


def test_float_padding_takes_the_lowest_real_value(path):
    values = (STORED[0] + 1).astype("<f4")
    values[:4] = 1e9
    dataset = dicom(values, PixelData=None, FloatPixelData=values.tobytes(), Modality="MR")
    dataset.FloatPixelPaddingValue = 1e9
    assert_array_equal(read_image(save(dataset, path))[0, :4], values[4:].min())


def test_colour_that_the_jpeg_2000_codec_converts_is_not_converted_again(path):
    ybr = np.asarray(Image.fromarray(ramp()).convert("YCbCr"))
    for options in {"codecformat": "jp2", "colorspace": "SYCC"}, {"codecformat": "j2k"}:
        codec = partial(imagecodecs.jpeg2k_encode, reversible=True, mct=False, **options)
        dataset = dicom(ybr, syntax=uid.JPEG2000, codec=codec, PhotometricInterpretation="YBR_FULL")
        assert_allclose(read_image(save(dataset, path), color=True)[0], ramp(), atol=3)


def test_a_siemens_mosaic_gives_its_slices(path):
    mosaic = np.block([[STORED[0], STORED[1]], [STORED[2], 0 * STORED[0]]])
    place = {"ImagePositionPatient": [0, 0, 10], "SpacingBetweenSlices": 3}
    dataset = dicom(mosaic, Modality="MR", ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"], **place)
    dataset.private_block(0x19, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 3)
    assert_array_equal(read_image(save(dataset, path)), STORED)
    assert [frame.position for frame in read_details(path)] == [10, 13, 16]
