import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_medcbir import ImageLoader
from sklearn_medcbir.io import Frame, display_window, read_pictures

from .files import LUMA, dicom, noise, ramp, save

shapes = st.tuples(st.integers(1, 150), st.integers(1, 150))
CT = noise((40, 56), -1200, 2000, np.int16)


def load(image, **parameters):
    return ImageLoader(**parameters).transform([image])[0]


@given(shapes, shapes, st.sampled_from([np.uint8, np.int16, np.float64]))
def test_resizing_equals_the_antialiased_bilinear_filter_of_pillow(shape, size, dtype):
    image = noise(shape, dtype=dtype)
    expected = Image.fromarray(image.astype("f4")).resize(size[::-1], Image.Resampling.BILINEAR)
    assert_allclose(load(image, size=size), expected, atol=2e-3)


@given(shapes, shapes, st.floats(-1e4, 1e4, width=32))
def test_a_constant_image_stays_exactly_constant(shape, size, value):
    image = np.full(shape, value, np.float32)
    assert_array_equal(load(image, size=size), np.float32(value))
    assert_array_equal(load(image, size=size, intensity="relative"), 0)


def test_colour_is_resized_channel_by_channel():
    expected = np.dstack([load(ramp()[..., channel], size=(17, 9)) for channel in range(3)])
    assert_allclose(load(ramp(), size=(17, 9), color=True), expected, atol=1e-4)


def test_stored_values_of_the_right_size_pass_unchanged_in_a_new_array():
    image = CT.astype(np.float32)
    for size in (None, CT.shape):
        assert_array_equal(loaded := load(image, size=size), CT)
        assert not np.shares_memory(loaded, image)
    load(image, size=9, intensity="auto")
    assert image.flags.writeable
    assert_array_equal(image, CT)


@pytest.mark.parametrize("size", [None, 20])
def test_hounsfield_units_have_one_scale(size):
    expected = load((CT.clip(-1024, 1024) + 1024) / 2048, size=size)
    assert_allclose(load(CT, size=size, intensity="auto"), expected, atol=1e-6)


def test_the_unit_can_be_forced():
    assert_array_equal(load(np.zeros((4, 4)), intensity="hu"), 0.5)
    assert_allclose(load(CT, intensity="relative"), load(CT + 5000, intensity="auto"), atol=1e-6)


def test_the_unit_of_the_header_overrules_the_values(tmp_path):
    path = save(dicom(np.full((8, 8), 1024, "u2"), RescaleIntercept=-1024), tmp_path / "water")
    [picture] = read_pictures([path])
    assert_array_equal(ImageLoader(size=4, intensity="auto").transform([path, picture]), 0.5)


@given(shapes, st.integers(2, 60000), st.booleans())
def test_other_images_are_scaled_by_their_own_robust_range(shape, levels, color):
    image = (noise(shape + (3,) * color, 0, levels, float) ** 2 / levels).astype(np.uint16)
    ordered, rank = np.sort(image, axis=None).astype(float), image.size // 1000
    low, high = (
        ordered[[rank, -1 - rank]] if ordered[rank] < ordered[-1 - rank] else ordered[[0, -1]]
    )
    expected = (image.clip(low, high) - low) / (high - low or 1)
    assert_allclose(load(image, intensity="auto", color=color), expected, atol=1e-6)


@pytest.mark.parametrize("gain", [np.uint16(257), 1e-6, 3.7])
def test_gain_and_bit_depth_do_not_count(gain):
    image = noise((90, 70))
    expected = load(image, size=32, intensity="auto")
    assert_allclose(load(image * gain, size=32, intensity="auto"), expected, atol=1e-6)


def test_a_small_mark_on_a_flat_ground_survives():
    image = np.zeros((100, 100))
    image[5, 5] = 9
    assert_array_equal(load(image, intensity="auto"), image / 9)


@pytest.mark.parametrize("intensity", ["stored", "auto", "relative"])
def test_a_window_makes_ct_meet_its_eight_bit_export(intensity):
    export = np.rint((CT.clip(-160, 240) + 160) / 400 * 255).astype(np.uint8)
    loader = ImageLoader(size=16, window=(40, 400), intensity=intensity)
    windowed, passed = loader.transform([CT, export])
    assert_array_equal(passed, load(export, size=16, intensity=intensity))
    assert_allclose(windowed, passed, atol=passed.max() / 1000)


def test_grey_and_colour_mix():
    grey, color = ImageLoader(size=CT.shape, color=True).transform([CT, ramp()])
    assert_array_equal(grey, np.dstack([CT] * 3))
    assert_array_equal(color, ramp())
    assert_allclose(load(ramp()), ramp() @ LUMA, atol=1e-4)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_every_kind_of_input_keeps_its_place(tmp_path, n_jobs):
    stack = noise((4, 8, 9))
    volume, single = save(dicom(stack), tmp_path / "b"), save(dicom(stack[1]), tmp_path / "a")
    images = [Frame(volume, 3), stack[2], str(single), Frame(volume, 0), single]
    for X in (images, pd.Series(images), iter(images)):
        assert_array_equal(ImageLoader(n_jobs=n_jobs).transform(X), stack[[3, 2, 1, 0, 1]])
    assert_array_equal(ImageLoader().transform(pd.DataFrame({"file": [single]})), stack[1:2])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([], "no images"),
        (CT, r"\[image\]"),
        ("scan.dcm", r"\[image\]"),
        ([CT, np.full((4, 4), np.nan)], "Image 1 has NaN"),
        ([np.zeros((4, 4, 4))], r"shape \(4, 4, 4\)"),
        ([np.zeros((0, 4))], r"shape \(0, 4\)"),
        ([None], "is None"),
        ([np.zeros((4, 4), complex)], "real numbers"),
    ],
)
def test_bad_input_is_explained(X, message):
    with pytest.raises(ValueError, match=message):
        ImageLoader().transform(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("size", size) for size in (0, 2.5, (4, 0), (4, 4, 4), "big")],
        *[("window", window) for window in (40, (40, 0), ("a", 1), "lung")],
        ("intensity", "HU"),
        ("color", "yes"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        ImageLoader(**{name: value}).fit([CT])


@pytest.mark.parametrize("offset", [1024, 32768])
def test_values_with_an_offset_are_refused_as_hounsfield_units(offset):
    ct = np.random.default_rng(0).integers(-1000, 400, (16, 16))
    with pytest.raises(ValueError, match=r"image 1 .*cannot be Hounsfield units"):
        ImageLoader(intensity="hu").transform([ct, (ct + offset).astype(np.uint16)])


def test_a_stated_unit_overrides_the_values():
    soft_tissue, signed_map = np.full((4, 4), 40), np.full((4, 4), -900)
    assert next(read_pictures([soft_tissue], unit="hu")).details.unit == "hu"
    assert next(read_pictures([signed_map], unit="relative")).details.unit == "relative"


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_one_colour_image_is_not_a_stack_of_thin_ones(channels):
    with pytest.raises(ValueError, match=r"wrap it in a list"):
        ImageLoader().transform(np.zeros((24, 24, channels)))


def test_masked_values_are_padding():
    stack = np.ma.masked_greater(np.arange(2.0, 14).reshape(1, 3, 4), 11)
    for images in stack, list(stack):
        assert ImageLoader().transform(images)[0][2].tolist() == [10, 11, 2, 2]
    assert stack.data.max() == 13


@pytest.mark.parametrize(
    ("pixels", "window"),
    [
        (np.array([[-1000, 40, 60]]), (40, 400)),
        (np.array([[-1000, -800, 60]]), (-300, 1400)),
        (np.array([[10, 30]], np.uint8), (20, 20)),
        (np.full((1, 2, 3), 90, np.uint8), (127.5, 255)),
    ],
    ids=["abdomen", "chest", "grey", "colour"],
)
def test_the_display_window_suits_the_picture(pixels, window):
    assert display_window(next(read_pictures([pixels]))) == window
