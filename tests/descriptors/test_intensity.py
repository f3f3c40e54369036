import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir import ColorChannel, IntensityHistogram, LocalQuantiles


def test_a_histogram_shares_each_value_between_two_bins():
    image = np.random.default_rng(0).integers(0, 33, (9, 14)) / 32
    shares = np.maximum(0, 1 - np.abs(image.reshape(-1, 1) * 4 - np.arange(5)))
    assert_allclose(IntensityHistogram(n_bins=5).transform([image])[0], shares.mean(0), rtol=1e-5)


def test_stored_values_are_refused_rather_than_clipped():
    with pytest.raises(ValueError, match=r"-1000 to 40 in image 1.*intensity='auto'"):
        IntensityHistogram().transform([[[0, 1]], [[-1000, 40]]])


def test_quantiles_are_those_of_each_cell():
    images = np.random.default_rng(0).integers(0, 255, (2, 20, 27))
    maps = LocalQuantiles().transform(images)
    assert maps.shape == (2, 3, 2, 3)
    expected = np.quantile(images[1, 8:16, 16:24], [0.05, 0.5, 0.95], method="nearest")
    assert_array_equal(maps[1, :, 1, 2], expected)


@pytest.mark.parametrize(
    ("channel", "of_orange", "of_grey"),
    [("luma", 118.5, 7), ("red-green", 100, 0), ("yellow-blue", 150, 0)],
)
def test_channels_of_colour_and_of_grey(channel, of_orange, of_grey):
    step = ColorChannel(channel=channel)
    assert step.transform(np.uint8([[[[200, 100, 0]]]])).item() == pytest.approx(of_orange)
    assert step.transform([[[7]]]).item() == pytest.approx(of_grey)
