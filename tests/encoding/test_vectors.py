import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from sklearn_medcbir import BlockBalancer, VectorReducer


def vectors(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_balanced_block_has_no_unit(standardize):
    X, balancer = vectors(50, 3) * [1, 2, 3] + 9, BlockBalancer(standardize=standardize)
    balanced = balancer.fit_transform(X)
    assert_allclose(balancer.fit_transform(1000 * X), balanced, atol=1e-5)
    shares = np.full(3, 1 / 3) if standardize else X.var(axis=0) / X.var(axis=0).sum()
    assert_allclose(np.square(balanced).mean(axis=0), shares, atol=0.02)


def test_power_keeps_the_sign():
    assert_allclose(
        BlockBalancer(power=0.5).fit_transform([[-4], [0], [4]]).ravel() ** 3,
        np.array([-1, 0, 1]) * 1.5**1.5,
        atol=1e-5,
    )


def test_rounding_in_identical_vectors_is_not_blown_up():
    assert np.abs(BlockBalancer().fit_transform(1 + 1e-7 * vectors(9, 4))).max() < 1e-5


def test_few_vectors_keep_their_angles_and_later_ones_still_differ():
    X = vectors(25, 300)
    reducer = VectorReducer(n_components=64, random_state=0).fit(X[:5])
    centred = X - X[:5].mean(axis=0)
    assert_allclose(
        pdist(reducer.transform(X[:5]), "cosine"), pdist(centred[:5], "cosine"), atol=1e-5
    )
    assert np.linalg.matrix_rank(reducer.transform(X[5:])) == 20


def test_variation_among_neighbours_is_played_down():
    kinds = np.repeat(np.eye(4, 20), 100, axis=0)
    noise = 0.2 * vectors(400, 20) * (np.arange(20) >= 12)
    reducer = VectorReducer(n_components=20, random_state=0).fit(kinds + noise)
    gains = np.linalg.norm(reducer.components_, axis=0)
    assert gains[12:].max() < 0.85 * gains[:4].min()
