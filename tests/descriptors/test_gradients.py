import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.feature import hog

from sklearn_medcbir import HistogramOfGradients


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_equals_scikit_image_on_the_central_cells(dtype):
    image = np.random.default_rng(0).integers(0, 256, (35, 50))
    expected = hog(image[1:33, 1:49] / 1, pixels_per_cell=(4, 6), cells_per_block=(2, 2))
    assert_allclose(HistogramOfGradients().transform([image.astype(dtype)])[0], expected, rtol=1e-6)


def test_images_of_any_size_give_one_length():
    descriptor = HistogramOfGradients(n_orientations=4, n_cells=5, cells_per_block=3, n_jobs=2)
    vectors = descriptor.transform([np.eye(5), np.eye(61), np.eye(14, 99), np.zeros((9, 9))])
    assert vectors.shape == (4, len(descriptor.get_feature_names_out())) == (4, 324)
    assert np.isfinite(vectors).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"n_cells": 20}, "20 pixels a side"), ({"cells_per_block": 9}, "from 1 to 8")],
)
def test_a_grid_that_does_not_fit_is_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        HistogramOfGradients(**parameters).transform([np.eye(16)])
