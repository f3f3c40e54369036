import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors
from sklearn_medcbir.neighbors import retrieve

X = np.random.default_rng(0).random((40, 20)) * np.arange(1, 21)
Y, PATIENTS = np.arange(40) % 2, np.arange(40) // 4


def test_queries_pass_through_every_step():
    pipeline = make_pipeline(StandardScaler(), "passthrough", Neighbors(metric="l2"))
    pipeline.fit(X, histogramintersectionneighbors__groups=PATIENTS)
    expected = pipeline[-1].kneighbors(pipeline[0].transform(X), 3, groups=PATIENTS)
    assert_array_equal(retrieve(pipeline, X, 3, PATIENTS), expected)
    assert_array_equal(retrieve(pipeline, k=3, groups=PATIENTS), expected)


def test_a_search_uses_its_best_estimator():
    search = GridSearchCV(Neighbors(), {"metric": ["l1", "l2"]}, cv=2)
    pipeline = make_pipeline(StandardScaler(), search).fit(X, Y)
    expected = search.best_estimator_.kneighbors(pipeline[0].transform(X))
    assert_array_equal(retrieve(pipeline, X), expected)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (StandardScaler(), "has no kneighbors"),
        (GridSearchCV(Neighbors(), {"metric": ["l1"]}, cv=2, refit=False), "refit=True"),
    ],
)
def test_what_cannot_search_says_so(estimator, message):
    with pytest.raises(ValueError, match=message):
        retrieve(estimator.fit(X, Y), X)
