import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, average_precision_score, balanced_accuracy_score

from sklearn_medcbir import metrics


@given(st.integers(1, 20), st.integers(1, 6), st.integers(0, 1000))
def test_scores_follow_the_papers_definitions(n_queries, k, seed):
    rng = np.random.default_rng(seed)
    y, hits = rng.integers(4, size=n_queries), rng.integers(5, size=(n_queries, k))
    sizes = rng.integers(k, 30, size=4)
    found = [(hits[y == label] == label).sum(axis=1).mean() for label in np.unique(y)]
    arp, arr = np.mean(found) / k, np.mean(found / sizes[np.unique(y)])
    assert metrics.average_retrieval_precision(y, hits) == pytest.approx(arp)
    assert metrics.average_retrieval_recall(y, hits, sizes[y]) == pytest.approx(arr)
    f_score = 2 / (1 / arp + 1 / arr) if arp else 0
    assert metrics.retrieval_f_score(y, hits, sizes[y]) == pytest.approx(f_score)


def test_map_of_a_whole_ranking_is_scikit_learns_average_precision():
    rng = np.random.default_rng(0)
    y, hits = rng.integers(3, size=9), rng.integers(3, size=(9, 30))
    correct = hits == y[:, None]
    expected = np.mean([average_precision_score(row, -np.arange(30)) for row in correct])
    assert metrics.mean_average_precision(y, hits, correct.sum(axis=1)) == pytest.approx(expected)


def test_a_perfect_short_list_has_a_map_of_one():
    assert metrics.mean_average_precision(["a"], [["a", "a"]], 50) == 1


def test_kimia_accuracies_are_accuracy_mean_recall_and_their_product():
    y, predicted = np.random.default_rng(0).integers(4, size=(2, 50))
    scores = metrics.kimia_accuracies(y, predicted)
    assert scores.eta_p == pytest.approx(accuracy_score(y, predicted))
    assert scores.eta_w == pytest.approx(balanced_accuracy_score(y, predicted))
    assert scores.eta_total == scores.eta_p * scores.eta_w


def test_unlabelled_images_are_no_class():
    assert metrics.average_retrieval_precision(["a", None], [["a", None], [None, None]]) == 0.5


@pytest.mark.parametrize(
    ("arguments", "weights", "message"),
    [
        (([0, 1], [0, 1], 1), None, r"shape \(n_queries, k\)"),
        (([0], [[0, 0]], 1), None, "at least its number of correct hits"),
        (([0], [["0"]], 1), None, "both as text"),
        (([None], [[0]], 1), None, "no query with a label"),
        (([0], [[0]], 1), [-1], "at least 0"),
    ],
)
def test_bad_arguments_are_refused(arguments, weights, message):
    with pytest.raises(ValueError, match=message):
        metrics.average_retrieval_recall(*arguments, sample_weight=weights)
