from io import BytesIO

import numpy as np
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.datasets import make_phantoms
from sklearn_medcbir.io import Region
from sklearn_medcbir.plotting import plot_matches, plot_precision_recall, plot_scattering

from .io.files import ramp

AWKWARD = r"_$\nonsense{$"
NECK, _, LUNGS = make_phantoms(n_patients=1, n_levels=3, n_slices=1, size=48).images


def drawn_text(figure):
    figure.savefig(BytesIO(), format="png", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def test_matches_show_rank_distance_and_label_as_plain_text():
    figure = plot_matches(
        NECK,
        [LUNGS, ramp()],
        distances=[0.25, 0.5],
        labels=[AWKWARD, None],
        names=["a\x1b\udcff.png", AWKWARD],
        title=AWKWARD,
    )
    assert {"Query", f"#1   0.25\n{AWKWARD}", "#2   0.5", "a  .png"} <= set(drawn_text(figure))
    assert_allclose(figure.axes[2].images[0].get_array(), ramp() / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("query", "window", "low", "high"),
    [(NECK, None, -160, 240), (LUNGS, None, -1000, 400), (NECK, (0, 100), -50, 50)],
)
def test_all_ct_shares_a_window_that_suits_the_query(query, window, low, high):
    figure = plot_matches(query, [LUNGS], distances=[0], window=window)
    expected = (LUNGS.clip(low, high) - low) / (high - low)
    assert_allclose(figure.axes[1].images[0].get_array(), expected, atol=0.003)


def test_a_query_with_no_match_is_drawn_alone():
    assert len(plot_matches(NECK, [], distances=[]).axes) == 1


def test_each_retriever_has_a_curve_and_a_name():
    curve = {"precision": np.array([1, 0.5]), "recall": np.array([0.1, 0.2])}
    figure = plot_precision_recall({"lrp": curve, AWKWARD: curve}, title=AWKWARD * 2)
    assert {"lrp", AWKWARD} <= set(drawn_text(figure))
    assert_allclose(figure.axes[0].lines[1].get_xydata(), [[10, 100], [20, 50]])


def test_scattering_maps_are_laid_out_by_orientation():
    paths = [((0, first), (1, second)) for first in range(3) for second in range(2)]
    figure = plot_scattering(np.arange(6).reshape(6, 1, 1), paths)
    assert "order 2: j1=0, j2=1" in drawn_text(figure)
    assert_array_equal(figure.axes[0].images[0].get_array()[::2, ::2], [[0, 2, 4], [1, 3, 5]])


def test_input_that_does_not_fit_is_explained():
    with pytest.raises(ValueError, match="2 distances for 1 matches"):
        plot_matches(NECK, [NECK], distances=[0, 1])
    with pytest.raises(ValueError, match="no results"):
        plot_precision_recall({})
    with pytest.raises(ValueError, match=r"maps\[0\]"):
        plot_scattering(np.ones((1, 1, 4, 4)), [()])


def test_a_box_is_drawn_in_its_frame_and_in_a_close_up():
    figure = plot_matches(Region(NECK, (10, 20, 16, 30)), [Region(LUNGS, (0, 40, 4, 48))])
    frame, close_up, _, in_corner = figure.axes
    assert frame.images[0].get_array().shape == NECK.shape
    for axes in frame, close_up:
        assert axes.patches[0].get_bbox().bounds == (19.5, 9.5, 10, 6)
    assert_array_equal(close_up.images[0].get_array(), frame.images[0].get_array()[:26, 12:38])
    assert in_corner.get_xlim() == (25.5, 47.5)
    assert {"Query", "#1"} <= set(drawn_text(figure))
