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


def test_an_image_with_several_labels_teaches_each():
    X, y = clusters(3, 10)
    several = LabelEmbedding().fit(X, [(0, 2), *y[1:].tolist()])
    repeated = LabelEmbedding().fit([X[0], *X], [2, *y])
    assert_allclose(several.transform(X), repeated.transform(X), atol=1e-6)


def test_relearning_keeps_the_columns_and_forgets_the_first_fit():
    X, y = clusters(4, 20)
    embedding = LabelEmbedding().fit(X[y < 3], y[y < 3])
    before, kept = embedding.transform(X), np.isin(y, (0, 2))
    found = embedding.relearn(X[y != 1], y[y != 1]).transform(X)
    expected = LabelEmbedding().fit(X[kept], y[kept]).transform(X)
    assert_allclose(found, np.insert(expected, 6, 0, axis=1), atol=1e-6)
    assert_allclose(embedding.transform(X), before)


@pytest.mark.parametrize("n_images", [0, 3])
def test_relearning_from_no_labels_favours_no_class(n_images):
    X, y = clusters(2, 5)
    relearnt = LabelEmbedding().fit(X, y).relearn(X[:n_images], [None] * n_images)
    assert_allclose(relearnt.transform(X)[:, 5:], 0.5)
