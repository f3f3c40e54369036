import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors
from sklearn_medcbir.metrics import (
    average_retrieval_precision,
    evaluate_retrieval,
    retrieval_ndcg,
    retrieval_scorer,
)

X = [[0.0], [1.0], [3.0], [7.0]]
ONE_HOT = [[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]]


@given(st.integers(0, 1000), st.floats(0.1, 0.7))
def test_scores_equal_their_definitions(seed, density):
    rng = np.random.default_rng(seed)
    y = [{"abcd"[at % 4], *(name for name in "abcd" if rng.random() < density)} for at in range(24)]
    points, groups = rng.normal(size=(24, 3)), rng.permutation(24) // 3
    result = evaluate_retrieval(Neighbors(metric="l2"), points, y, groups=groups, k=4)
    gains = np.array([[len(a & b) / len(a | b) for b in y] for a in y])
    gains[groups[:, None] == groups] = 0
    right = np.take_along_axis(gains, result.hits, 1) > 0
    ranking = np.zeros((24, 24))
    np.put_along_axis(ranking, result.hits, [4, 3, 2, 1], 1)

    def per_class(values):
        return {name: values[[name in labels for labels in y]].mean() for name in "abcd"}

    recalls = right.sum(axis=1) / np.maximum(1, (gains > 0).sum(axis=1))
    assert_allclose(result.per_query, right.mean(axis=1))
    assert result.per_class == pytest.approx(per_class(right.mean(axis=1)))
    assert result.class_counts == {name: sum(name in labels for labels in y) for name in "abcd"}
    assert result.arp == pytest.approx(np.mean(list(result.per_class.values())))
    assert result.arr == pytest.approx(np.mean(list(per_class(recalls).values())))
    assert result.ndcg == pytest.approx(ndcg_score(gains, ranking, k=4))
    found = [[y[at] for at in hits] for hits in result.hits]
    assert average_retrieval_precision(y, found) == pytest.approx(result.arp)


@pytest.mark.parametrize(
    "y",
    [
        ["a", "a|b", "c|b", "c"],
        [{"a"}, {"a", "b"}, {"b", "c"}, {"c"}],
        [["a"], ["a", "b"], ["b", "c"], ["c"]],
        [["a", "a"], ["a", "b"], ["b", "c"], ["c", None]],
        [[5], [5, 6], [6, 7], 7],
        pd.Series(["a", ("a", "b"), ["b", "c"], "c"]),
        pd.DataFrame(ONE_HOT, columns=list("abc")),
        np.array(ONE_HOT),
        ONE_HOT,
    ],
)
def test_every_form_of_several_labels_gives_one_result(y):
    retriever = Neighbors(n_neighbors=2, metric="l2").fit(X, y)
    assert_allclose(retriever.predict_proba([[0.4], [6]]), [[1, 0.5, 0], [0, 0.5, 1]])
    assert retriever.predict([[0.4], [6]]).tolist() == retriever.classes_[[0, 2]].tolist()
    result = evaluate_retrieval(retriever, X, y, k=2)
    assert result.per_query.tolist() == [0.5, 1, 0.5, 0.5]
    assert retriever.score(None, y) == result.arp == pytest.approx(2 / 3)
    assert retrieval_scorer("ndcg", k=2)(retriever, None, y) == result.ndcg


def test_a_gallery_of_single_labels_can_grow_by_several():
    retriever = Neighbors(n_neighbors=4, metric="l2").fit(X[:2], ["c", "c"])
    retriever.partial_fit(X[2:] + X[:1], [("a", "c"), "b", ()])
    assert retriever.predict_proba([[0]]).tolist() == [[0.25, 0.25, 0.75]]


def test_a_search_takes_the_labels_that_a_folder_gives():
    y = np.fromiter([("a", "b"), "a", "b", ("a", "b")] * 3, object)
    search = GridSearchCV(Neighbors(n_neighbors=1), {"metric": ["l2"]}, cv=GroupKFold(3))
    assert search.fit(X * 3, y, groups=np.arange(12) // 4).best_score_ == 1
    assert evaluate_retrieval(search, X * 3, y, groups=np.arange(12) // 2, k=1).ndcg > 0.5


def test_ndcg_prefers_the_larger_overlap_first():
    gallery = ["a|b", "a", "c"]
    assert retrieval_ndcg(["a|b"], [["a|b", "a"]], gallery) == 1
    expected = (0.5 + 1 / np.log2(3)) / (1 + 0.5 / np.log2(3))
    assert retrieval_ndcg(["a|b"], [["a", "a|b"]], gallery) == pytest.approx(expected)
    with pytest.raises(ValueError, match="whole gallery"):
        retrieval_ndcg(["a"], [["a"]], ["c"])
