import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from sklearn_medcbir import BoWEncoder, VLADEncoder


def descriptors(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_bag_counts_the_nearest_words(offset):
    X = descriptors(70, 50, 4) + offset
    encoder = BoWEncoder(n_words=9, random_state=0).fit(X)
    nearest = [cdist(image, encoder.codebook_).argmin(axis=1) for image in X]
    assert_allclose(encoder.transform(X), [np.bincount(at, minlength=9) / 50 for at in nearest])


def test_a_codebook_comes_from_so_many_images_of_each_class():
    X = np.arange(12.0).reshape(12, 1, 1).repeat(30, axis=1)
    y = ["a"] * 6 + ["b"] * 3 + ["c"] + [None] * 2
    words = BoWEncoder(n_words=40, images_per_class=2, random_state=0).fit(X, y).codebook_
    assert sorted(y[int(word)] for word in np.unique(words.round())) == [*"aabbc"]


def test_a_codebook_does_not_depend_on_the_cores():
    books = []
    for cores in (1, 2):
        with threadpool_limits(cores):
            books.append(BoWEncoder(random_state=0).fit(descriptors(40, 384, 8)).codebook_)
    assert_array_equal(*books)


def test_vlad_equals_its_definition():
    X = descriptors(50, 60, 3)
    encoder = VLADEncoder(n_words=5, random_state=0).fit(X)
    words, variance = encoder.codebook_, encoder.variance_
    assert variance == pytest.approx(
        cdist(X.reshape(-1, 3), words, "sqeuclidean").min(axis=1).mean() / 3, rel=1e-3
    )
    for image, found in zip(X, encoder.transform(X), strict=True):
        shares = softmax(-cdist(image, words, "sqeuclidean") / (2 * 0.1 * 3 * variance), axis=1)
        residuals = (image[:, None] - words) / variance**0.5
        sums = np.einsum("pw,mpwd->mwd", shares, [residuals, (residuals**2 - 1) / 2**0.5])
        sums /= np.sqrt(shares.sum(axis=0) + 0.1 * 60 / 5)[:, None]
        expected = (np.sign(sums) * np.abs(sums) ** 0.7).ravel()
        assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-3)


@pytest.mark.parametrize("cls", [BoWEncoder, VLADEncoder])
def test_blank_images_give_finite_vectors(cls):
    encoder = cls(n_words=4, random_state=0).fit(np.ones((3, 10, 2)))
    assert np.isfinite(encoder.transform(descriptors(2, 10, 2))).all()


@pytest.mark.parametrize("cls", [BoWEncoder, VLADEncoder])
def test_errors_say_what_came_and_what_to_do(cls):
    with pytest.raises(ValueError, match=r"6 descriptors.*n_words=7\. Lower"):
        cls(n_words=7).fit(descriptors(2, 3, 4))
    with pytest.raises(ValueError, match=r"5 features.*expecting 4.*fit again"):
        cls(n_words=2).fit(descriptors(2, 3, 4)).transform(descriptors(2, 3, 5))


def test_images_per_class_asks_for_labels():
    with pytest.raises(ValueError, match="Pass labels"):
        BoWEncoder(n_words=2, images_per_class=3).fit(descriptors(2, 3, 4))
