import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.neighbors import prepare


def test_vectors_are_scaled_in_place_only_on_request():
    vectors = np.array([[3, 4], [0, 0]], dtype=np.float32)
    assert_allclose(prepare(vectors, "cosine"), [[0.6, 0.8], [0, 0]])
    assert_array_equal(vectors, [[3, 4], [0, 0]])
    assert prepare(vectors, "cosine", copy=False) is vectors
    assert_allclose(vectors, [[0.6, 0.8], [0, 0]])


def test_read_only_vectors_are_copied_only_if_they_need_scaling():
    vectors = np.ones((2, 2), dtype=np.float32)
    vectors.flags.writeable = False
    assert prepare(vectors, "l2", copy=False) is vectors
    assert_array_equal(prepare(vectors, "chi2", copy=False), vectors / 2)


@pytest.mark.parametrize("gain", [1e-42, 1e-30, 1e14])
def test_gain_does_not_count(gain):
    assert_allclose(prepare(np.float32([[1, 1]]) * np.float32(gain), "chi2"), [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("vectors", "metric", "message"),
    [
        ([[1, np.nan]], "l2", "NaN or infinity"),
        ([[1, -np.inf]], "cosine", "NaN or infinity"),
        ([[1, -1]], "chi2", "'l1', 'l2' or 'cosine'"),
        ([[1e30]], "l2", "Scale them"),
        ([1, 2], "l2", r"shape \(n, d\)"),
        ([[1]], "euclidean", "metric='euclidean'"),
    ],
)
def test_bad_vectors_are_refused(vectors, metric, message):
    with pytest.raises(ValueError, match=message):
        prepare(vectors, metric)
