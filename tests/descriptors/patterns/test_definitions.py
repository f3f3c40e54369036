"""Every pattern against its worked values and its slow reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir import (
    EncodedLocalProjections,
    LocalBinaryPattern,
    LocalDerivativePattern,
    LocalMeshPattern,
    LocalRadonPattern,
    LocalTernaryCooccurrencePattern,
    LocalTernaryPattern,
    LocalTetraPattern,
    LocalWaveletPattern,
    SphericalTernaryPattern,
)
from tests.descriptors.patterns import reference
from tests.descriptors.patterns.strategies import DTYPES, images

PATCH = np.array(
    [
        [20, 14, 45, 28, 60],
        [9, 12, 40, 33, 35],
        [41, 25, 30, 52, 70],
        [16, 7, 31, 18, 22],
        [3, 27, 24, 38, 5],
    ]
)
CORE = PATCH[1:4, 1:4]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("pattern", "patch", "bins"),
    [
        (LocalRadonPattern(), CORE, [1826]),
        (LocalRadonPattern(binarization="median"), CORE, [931]),
        (LocalBinaryPattern(), CORE, [71]),
        (LocalTernaryPattern(), CORE, [5, 256 + 184]),
        (LocalDerivativePattern(), PATCH, [68, 256 + 5, 512 + 83, 768 + 170]),
        (LocalTetraPattern(), PATCH, [4, 256 + 64, 512 + 19, 12 * 256 + 169]),
        (LocalMeshPattern(), CORE, [170, 256 + 240, 512 + 232]),
        (LocalTernaryCooccurrencePattern(), PATCH, [7, 256 + 160]),
        (LocalTernaryCooccurrencePattern(threshold=5), PATCH, [5, 256 + 128]),
        (LocalWaveletPattern(), CORE, [253]),
        (LocalWaveletPattern(intensity_range=(0, 63)), CORE, [245]),
        (SphericalTernaryPattern(), np.full((5, 5), 77), 256 * np.arange(10)),
    ],
)
def test_worked_values(pattern, patch, bins, dtype):
    (histogram,) = pattern.transform([patch.astype(dtype)])
    assert_array_equal(np.flatnonzero(histogram), bins)
    assert_allclose(histogram[bins], 1 / len(bins))


# The last number is the bit depth up to which the pattern and its reference are both exact.
DEFINITIONS = [
    (LocalRadonPattern, reference.lrp, {}, 32),
    (LocalRadonPattern, reference.lrp, {"binarization": "median"}, 32),
    (LocalBinaryPattern, reference.lbp, {}, 32),
    (LocalBinaryPattern, reference.lbp, {"radius": 2}, 32),
    (LocalTernaryPattern, reference.ltp, {}, 32),
    (LocalTernaryPattern, reference.ltp, {"threshold": 1.5, "radius": 2}, 32),
    (LocalTernaryPattern, reference.ltp, {"threshold": 40000}, 32),
    (LocalTernaryCooccurrencePattern, reference.ltcop, {}, 32),
    (LocalDerivativePattern, reference.ldp, {}, 32),
    (LocalDerivativePattern, reference.ldp, {"order": 3}, 32),
    (LocalTetraPattern, reference.ltrp, {}, 24),
    (LocalMeshPattern, reference.lmep, {}, 32),
    (LocalWaveletPattern, reference.lwp, {}, 32),
    (LocalWaveletPattern, reference.lwp, {"level": 1, "intensity_range": (-8, 8)}, 32),
    (LocalWaveletPattern, reference.lwp, {"level": 3}, 32),
    (SphericalTernaryPattern, reference.ss3dltp, {}, 16),
    (SphericalTernaryPattern, reference.ss3dltp, {"threshold": 0.3, "sigmas": (0.1, 0.8, 1)}, 16),
]
each_definition = pytest.mark.parametrize(("cls", "slow", "parameters", "bits"), DEFINITIONS)


@each_definition
@given(data=st.data())
def test_equals_the_reference_on_whole_numbers(cls, slow, parameters, bits, data):
    image = data.draw(images(min_side=7, extra=3, bits=bits))
    assert_allclose(cls(**parameters).transform([image])[0], slow(image, **parameters), rtol=1e-6)


@each_definition
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equals_the_reference_on_fractions(cls, slow, parameters, bits, dtype):
    image = np.random.default_rng(0).normal(0, 30, (9, 75)).astype(dtype)
    assert_allclose(cls(**parameters).transform([image])[0], slow(image, **parameters), rtol=1e-6)


@given(
    images(min_side=10, extra=2, bits=24),
    st.fixed_dictionaries(
        {
            "window": st.sampled_from([9, 10]),
            "stride": st.integers(1, 2),
            "min_contrast": st.sampled_from([0, 8.1, 20.1]),
            "histogram": st.sampled_from(["merged", "detached"]),
        }
    ),
)
def test_elp_equals_the_reference(image, parameters):
    ours = EncodedLocalProjections(**parameters).transform([image])[0]
    assert_allclose(ours, reference.elp(image, **parameters), rtol=1e-6)


def test_elp_covers_a_wide_image_and_skips_its_flat_part():
    image = np.random.default_rng(0).integers(0, 256, (10, 300))
    image[:, 40:240] = 7
    ours = EncodedLocalProjections(stride=2).transform([image])[0]
    assert_allclose(ours, reference.elp(image, stride=2), rtol=1e-6)


def test_elp_anchors_on_a_bright_line():
    image = np.zeros((9, 9))
    image[:, 4] = 100
    histograms = EncodedLocalProjections(window=9, histogram="detached").transform([image])
    # The column sums rise once, into the line, and the row sums never do.
    assert_array_equal(histograms.reshape(4, 256).argmax(axis=1)[[0, 2]], [1 << 3, 0])


def test_elp_of_a_constant_image_is_zero():
    assert not EncodedLocalProjections().transform([np.full((12, 12), 3)]).any()


@given(images(bits=16), st.integers(1, 8), st.sampled_from(["minmax", "median"]))
def test_lrp_does_not_change_with_gain(image, gain, binarization):
    pattern = LocalRadonPattern(binarization=binarization)
    assert_array_equal(pattern.transform([image * np.int64(gain)]), pattern.transform([image]))


def test_a_slope_of_exactly_the_threshold_survives_smoothing():
    ramp = np.tile(5 * np.arange(300), (3, 1))
    upper = SphericalTernaryPattern(threshold=5).transform([ramp])[0, :256]
    eastern_neighbors = 0b10000011
    assert upper[eastern_neighbors] / upper.sum() > 0.95
