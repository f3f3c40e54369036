import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_medcbir import (
    ColorChannel,
    HistogramOfGradients,
    IntensityHistogram,
    LocalQuantiles,
    LocalRadonPattern,
    ScatteringTransformer,
)

STEPS = [
    ColorChannel(),
    HistogramOfGradients(),
    IntensityHistogram(),
    LocalQuantiles(cell=1),
    LocalRadonPattern(),
    ScatteringTransformer(n_scales=1, orders=(0,)),
]
IMAGES = np.random.default_rng(0).random((2, 32, 32))


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize("n_channels", [1, 3, 4])
def test_the_rows_of_one_colour_image_are_no_images(step, n_channels):
    with pytest.raises(ValueError, match="one colour image"):
        step.transform(np.zeros((32, 32, n_channels)))


@pytest.mark.parametrize("step", STEPS, ids=repr)
@pytest.mark.parametrize("container", [list, np.ma.array])
def test_a_mask_is_never_ignored(step, container):
    with pytest.raises(ValueError, match="masked array"):
        step.transform(container(np.ma.masked_less(IMAGES, 0.5)))


def test_a_mask_that_hides_nothing_and_a_list_of_narrow_images_pass():
    step = IntensityHistogram()
    assert_array_equal(step.transform(np.ma.array(IMAGES)), step.transform(IMAGES))
    assert len(step.transform(list(np.zeros((9, 9, 3))))) == 9
