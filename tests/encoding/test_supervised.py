import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_medcbir import LabelEmbedding


def clusters(n_classes, size, length=5):
    rng, y = np.random.default_rng(0), np.arange(n_classes).repeat(size)
    return rng.normal(size=(n_classes, length))[y] + rng.normal(size=(len(y), length)), y


def test_it_appends_the_probabilities_of_a_shrunk_discriminant():
    X, y = clusters(3, 40)
    found = LabelEmbedding(weight=2, temperature=1).fit_transform(X, y)
    expected = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2).fit(X, y).predict_proba(X)
    assert_allclose(found, np.hstack([X, 2 * expected]), atol=5e-3)


def test_unlabelled_images_teach_nothing():
    X, y = clusters(3, 40)
    partly = LabelEmbedding().fit(X, [*y[:100], *[None] * 20])
    assert_allclose(partly.transform(X), LabelEmbedding().fit(X[:100], y[:100]).transform(X))


@pytest.mark.parametrize("n_classes", [2, 300])
def test_classes_of_one_image_are_told_apart_in_bounded_columns(n_classes):
    X, y = clusters(n_classes, 1, length=20)
    embedding = LabelEmbedding().fit(X, y)
    assert_allclose(embedding.transform(X)[:, 20:], embedding.class_vectors_, atol=1e-3)
    assert embedding.class_vectors_.shape == (n_classes, min(n_classes, 128))


@pytest.mark.parametrize("y", [None, ["a", "a", None]])
def test_too_few_classes_name_the_remedy(y):
    with pytest.raises(ValueError, match="supervised=False"):
        LabelEmbedding().fit(np.eye(3), y)
