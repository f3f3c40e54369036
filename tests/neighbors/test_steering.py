import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import HistogramIntersectionNeighbors, retrieve
from sklearn_medcbir.neighbors import METRICS, prepare, steered_top_k


def two_classes():
    """Vectors of two classes, and last a query that lies halfway between them."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = 3 + rng.random((600, 20)) + 0.6 * np.where(y[:, None] == np.arange(20) % 2, 1, 0)
    return X, y, X.mean(axis=0, keepdims=True)


def fitted(metric="l2", **groups):
    X, y, query = two_classes()
    pipeline = make_pipeline(FunctionTransformer(), HistogramIntersectionNeighbors(metric=metric))
    pipeline[-1].fit(X, **groups)
    return pipeline, X, y, query


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kinds", [["like"], ["unlike"], ["like", "unlike"]])
@pytest.mark.parametrize("wanted", [0, 1])
def test_marks_lead_to_the_wanted_class_and_are_not_returned(metric, kinds, wanted):
    pipeline, _, y, query = fitted(metric)
    [first] = retrieve(pipeline, query, k=20)[1]
    marks = {"like": first[y[first] == wanted], "unlike": first[y[first] != wanted]}
    marks = {kind: marks[kind] for kind in kinds}
    [distances], [hits] = retrieve(pipeline, query, **marks)
    assert (y[hits] == wanted).all()
    assert not set(hits) & set(np.concatenate(list(marks.values())))
    assert_array_equal(distances, np.sort(distances))


def test_an_image_steers_as_its_index_does():
    pipeline, X, _, query = fitted()
    by_index = retrieve(pipeline, query, like=[4, 6], unlike=[1])
    assert_array_equal(retrieve(pipeline, query, like=X[[4, 6]] + 1e-6, unlike=X[[1]]), by_index)


def test_the_querys_group_stays_out():
    pipeline, _, _, query = fitted(groups=np.arange(600) % 4)
    assert (retrieve(pipeline, query, groups=[0], like=[4, 8])[1] % 4 == 2).all()


def test_the_scale_of_the_vectors_does_not_matter():
    X, _, query = two_classes()
    small, large = (
        steered_top_k(query * s, prepare(X * s, "l2"), 5, "l2", unlike=X[:1] * s) for s in (1, 1024)
    )
    assert_allclose(small, large, rtol=1e-5)


@pytest.mark.parametrize(
    ("n_queries", "options", "message"),
    [
        (1, {"like": [3], "unlike": [3]}, "both as like and as unlike"),
        (1, {"like": [600]}, "an index in like"),
        (1, {"like": [0], "k": 600}, "only 599 images"),
        (2, {"like": [3]}, "steer one query"),
    ],
)
def test_errors(n_queries, options, message):
    pipeline, X, _, _ = fitted()
    with pytest.raises(ValueError, match=message):
        retrieve(pipeline, X[:n_queries], **options)
