import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate as direct

from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.regions import MAP_VERSION, describe_frame, summarize
from sklearn_medcbir.regions._background import Background
from sklearn_medcbir.regions._fourier import correlate, filter_spectra
from sklearn_medcbir.regions._maps import to_boxes, to_places

from .shapes import scene


def test_a_change_to_the_maps_needs_a_new_version():
    ct = make_phantoms(n_patients=1, n_levels=4, n_slices=1).images[3]
    color = np.dstack([scene((kind, 60, 90, 30)) for kind in ("disc", "ring", "cross")])
    found = [describe_frame(image)["cells"][:, 10:20, 12:24].mean((1, 2)) for image in (ct, color)]
    stored = [
        [104.9, 99.2, 121.7, 128.0, 128.0, 79.1, 134.8, 138.0, 123.2, 132.0],
        [135.9, 165.3, 143.1, 170.6, 125.6, 91.3, 135.1, 127.9, 129.6, 128.1],
    ]
    assert MAP_VERSION == 1
    assert_allclose(found, stored, atol=0.2)


def test_gain_and_grey_stored_as_colour_do_not_change_a_map():
    image = scene(("ring", 60, 90, 30))
    cells = describe_frame(image)["cells"].astype(int)
    for same in (image * 900 + 40, np.dstack([image] * 3)):
        assert np.abs(describe_frame(same)["cells"] - cells).max() <= 4


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 3), (50, 100)])
def test_any_frame_leaves_a_trace_in_its_summary(shape):
    summary = summarize(describe_frame(np.zeros(shape)))
    assert set(summary[0].ravel()) - {0} == {1}


@given(st.tuples(st.integers(1, 5000), st.integers(1, 5000)), st.data())
def test_a_box_survives_the_way_into_the_grid_and_back(shape, data):
    top, left = (data.draw(st.integers(0, side - 1)) for side in shape)
    box = top, left, data.draw(st.integers(top + 1, shape[0])), shape[1]
    shapes = np.array([shape])
    assert_array_equal(to_boxes(*to_places([box], shapes), shapes), [box])


def test_correlation_equals_the_direct_sum():
    random = np.random.default_rng(0)
    maps, filters = random.random((3, 10, 40, 40), "f4"), random.random((2, 10, 17, 17), "f4") - 0.5
    padded = np.pad(maps, [(0, 0), (0, 0), (8, 8), (8, 8)])
    expected = [[direct(one, each, "valid")[0] for each in filters] for one in padded]
    assert_allclose(correlate(filter_spectra(filters), maps), expected, atol=1e-3)


def test_an_archive_of_blanks_gives_finite_features():
    cells = describe_frame(np.zeros((30, 60)))["cells"][None]
    assert np.isfinite(Background.of(cells, local=True).features(cells)).all()
