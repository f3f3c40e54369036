"""LBP on any ring, and the bin mappings."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import local_binary_pattern

from sklearn_medcbir import LocalBinaryPattern, LocalWaveletPattern
from tests.descriptors.patterns import reference
from tests.descriptors.patterns.strategies import images

SKIMAGE_METHODS = {
    "plain": "default",
    "uniform": "nri_uniform",
    "rotation_invariant": "ror",
    "rotation_invariant_uniform": "uniform",
}
RINGS = [(3, 1), (4, 1), (8, 1), (8, 1.5), (12, 3), (16, 2)]


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating-point")
@pytest.mark.parametrize(
    ("n_points", "radius", "bins"),
    [(*ring, bins) for ring in RINGS for bins in SKIMAGE_METHODS]
    + [(n, 3, bins) for n in (24, 32, 33, 64) for bins in SKIMAGE_METHODS if "uniform" in bins],
)
def test_circular_lbp_agrees_with_scikit_image(n_points, radius, bins):
    # scikit-image breaks ties by rounding, so the image has none. It also pads the border.
    image = np.random.default_rng(0).random((16, 18)).cumsum(axis=1) % 5
    margin = math.ceil(radius)
    labels = local_binary_pattern(image, n_points, radius, SKIMAGE_METHODS[bins])
    labels = labels[margin:-margin, margin:-margin].astype(int).ravel()
    pattern = LocalBinaryPattern(n_points=n_points, radius=radius, ring="circular", bins=bins)
    ours = pattern.transform([image])[0]
    theirs = np.bincount(labels, minlength=len(ours)) / len(labels)
    if bins == "uniform":  # The rotations of a run are numbered the other way round.
        ours, theirs = np.sort(ours), np.sort(theirs)
    elif bins == "rotation_invariant":  # It leaves gaps between the bins.
        ours, theirs = ours[ours > 0], theirs[theirs > 0]
    assert_allclose(ours, theirs, rtol=1e-6)


@given(images(min_side=7, extra=1, bits=16), st.sampled_from([*RINGS[:5], (8, 2)]))
def test_circular_lbp_equals_the_reference_with_ties(image, ring):
    n_points, radius = ring
    pattern = LocalBinaryPattern(n_points=n_points, radius=radius, ring="circular")
    assert_allclose(pattern.transform([image])[0], reference.circular_lbp(image, *ring), rtol=1e-6)


@pytest.mark.parametrize("difference", range(1, 30))
def test_an_interpolated_tie_sets_the_bit(difference):
    patch = np.array([[0, 50 - difference, 50], [0, 50, 50 + difference], [0, 0, 0]])
    assert LocalBinaryPattern(ring="circular").transform([patch]).argmax() == 0b11


def test_sixteen_points_walk_round_the_square_of_radius_two():
    walk = [(2, 4), (1, 4), (0, 4), (0, 3), (0, 2), (0, 1), (0, 0), (1, 0)]
    walk += [(4 - row, 4 - col) for row, col in walk]
    patches = np.zeros((16, 5, 5))
    patches[:, 2, 2] = patches[range(16), *np.transpose(walk)] = 1
    codes = LocalBinaryPattern(n_points=16, radius=2).transform(patches).argmax(axis=1)
    assert_array_equal(codes, 2 ** np.arange(16))


@pytest.mark.parametrize(
    ("bins", "length"), list(zip(SKIMAGE_METHODS, [256, 59, 36, 10], strict=True))
)
def test_every_bin_of_eight_points_is_reached(bins, length):
    patches = np.ones((256, 3, 3))
    for k, offset in enumerate(reference.RING):
        patches[:, 1 + int(offset.imag), 1 + int(offset.real)] = np.arange(256) >> k & 1
    histograms = LocalBinaryPattern(bins=bins).transform(patches)
    assert histograms.shape == (256, length)
    assert histograms.any(axis=0).all()


@given(images(min_side=5), st.sampled_from(["rotation_invariant", "rotation_invariant_uniform"]))
def test_rotation_invariant_bins_ignore_a_quarter_turn(image, bins):
    pattern = LocalBinaryPattern(n_points=16, radius=2, bins=bins)
    assert_array_equal(*pattern.transform([image, np.rot90(image)]))


def test_lwp_picks_a_fixed_range_for_each_image():
    picture = np.random.default_rng(0).integers(20, 200, (9, 9))
    ct = picture * 8 - 1000
    together = LocalWaveletPattern().transform([picture, ct])
    for row, image, scale in zip(together, [picture, ct], [(0, 255), (-1024, 1023)], strict=True):
        assert_array_equal(row, LocalWaveletPattern(intensity_range=scale).transform([image])[0])
