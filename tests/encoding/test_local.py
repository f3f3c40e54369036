import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir import LocalWhitener, PositionVectors


def test_each_position_becomes_a_vector():
    maps = np.arange(48).reshape(2, 4, 2, 3)
    vectors = PositionVectors(coordinates=True).transform(maps)
    assert_array_equal(vectors[1, 2], [*maps[1, :, 0, 2], -1, 1])


def test_focus_samples_the_maps_nearer_their_centre():
    ramps = np.array([np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 12), indexing="ij")])
    vectors = PositionVectors(focus=0.2, coordinates=True).transform(ramps)[0]
    assert_allclose(vectors[:, :2], vectors[:, 2:], atol=1e-6)
    assert_allclose(vectors[:, :2].std(axis=0), 0.4, atol=0.05)


def test_full_strength_decorrelates():
    X = np.random.default_rng(0).normal(size=(20, 100, 3)) @ [[5, 1, 0], [0, 1, 9], [0, 0, 9]]
    white = LocalWhitener(own_mean=0, strength=1).fit_transform(X + 40).reshape(-1, 3)
    assert_allclose(white.T @ white / len(white), np.eye(3), atol=0.08)


def test_an_images_own_mean_counts_for_the_share_that_is_left():
    X = np.random.default_rng(0).normal(size=(20, 100, 3))
    whitener = LocalWhitener(own_mean=0.75).fit(X)
    moved = whitener.transform(X + 8) - whitener.transform(X)
    assert_allclose(moved - np.full(3, 2) @ whitener.matrix_, 0, atol=1e-4)
