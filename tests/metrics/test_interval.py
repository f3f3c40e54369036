import numpy as np
import pytest

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors
from sklearn_medcbir.metrics import compare_retrievers, evaluate_retrieval

L2 = Neighbors(metric="l2")


def cohort(rng, n_patients=36, n_images=12, separation=2.0, spread=0.3):
    """Patients of three classes, whose images are far more alike than any two patients."""
    groups = np.arange(n_patients).repeat(n_images)
    y = groups % 3
    X = separation * np.eye(8)[y] + rng.normal(size=(n_patients, 8))[groups]
    return X + spread * rng.normal(size=X.shape), y, groups


@pytest.mark.parametrize("design", [{}, {"n_patients": 60, "n_images": 4, "separation": 1.0}])
def test_the_interval_holds_the_truth_about_95_times_in_100(design):
    rng = np.random.default_rng(0)
    cohorts = (cohort(rng, **design) for _ in range(200))
    results = [evaluate_retrieval(L2, X, y, groups=groups) for X, y, groups in cohorts]
    truth = np.mean([result.arp for result in results])
    low, high = np.transpose([result.interval for result in results])
    assert 0.92 <= np.mean((low <= truth) & (truth <= high)) <= 0.99


def test_equal_retrievers_differ_beyond_chance_about_5_times_in_100():
    rng, alarms = np.random.default_rng(1), []
    for _ in range(200):
        X, y, groups = cohort(rng, n_images=6)
        own = rng.normal(size=(2, 36, 8))[:, groups]
        a, b = (evaluate_retrieval(L2, X + 0.7 * noise, y, groups=groups) for noise in own)
        alarms.append(not compare_retrievers(a, b).could_be_chance)
    assert 0.005 <= np.mean(alarms) <= 0.08


def test_pairing_shows_a_difference_where_the_two_intervals_overlap():
    rng = np.random.default_rng(2)
    X, y, groups = cohort(rng, n_patients=150, n_images=2)
    better, worse = (
        evaluate_retrieval(L2, X + gain * np.eye(8)[y], y, groups=groups) for gain in (0.3, 0)
    )
    assert better.interval[0] < worse.interval[1]
    pair = compare_retrievers(better, worse)
    assert 0 < pair.interval[0] < pair.difference == better.arp - worse.arp < pair.interval[1]
    assert compare_retrievers(worse, better).interval == (-pair.interval[1], -pair.interval[0])
    assert compare_retrievers(worse, worse).interval == (0, 0)


def test_a_perfect_score_on_few_patients_is_not_certain():
    X, y, groups = cohort(np.random.default_rng(0), n_patients=12, separation=50)
    result = evaluate_retrieval(L2, X, y, groups=groups)
    assert (result.arp, result.interval) == (1, pytest.approx((0.75, 1)))


@pytest.mark.parametrize("change", ["k", "groups", "y"])
def test_results_that_are_no_pair_are_refused(change):
    X, y, groups = cohort(np.random.default_rng(0))
    same = {"y": y, "groups": groups, "k": 10}
    other = {"y": y[::-1], "groups": None, "k": 5}
    a, b = (evaluate_retrieval(L2, X, **one) for one in (same, same | {change: other[change]}))
    with pytest.raises(ValueError, match="no pair"):
        compare_retrievers(a, b)
