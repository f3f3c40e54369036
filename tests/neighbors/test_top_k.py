import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir.neighbors import METRICS, _kernels, _top_k, prepare, top_k

from . import brute_force


def random_rows(rng, n, n_bins, metric):
    """Few distinct values and many zeros, so that ties and blank rows are common."""
    low = 0 if metric in ("intersection", "chi2") else -2
    return rng.integers(low, 3, (n, n_bins)) * (rng.random((n, 1)) < 0.9)


def assert_nearest(found, indices, expected):
    """The hits are distinct, at their true distances, and no row left out is nearer."""
    k = found.shape[1]
    padded = np.pad(expected, ((0, 0), (0, k)), constant_values=np.inf)
    assert_allclose(found, np.sort(padded)[:, :k], rtol=1e-5, atol=2e-6)
    assert_allclose(found, np.take_along_axis(padded, indices, 1), rtol=1e-5, atol=2e-6)
    assert (found >= 0).all()
    assert_array_equal(indices == -1, np.isinf(found))
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in indices)


@pytest.mark.parametrize("metric", METRICS)
@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 45), st.integers(1, 70)),
    k=st.integers(1, 30),
    filtered=st.booleans(),
    seed=st.integers(0, 2**16),
)
def test_hits_equal_brute_force(metric, shape, k, filtered, seed):
    n_queries, n_rows, n_bins = shape
    rng = np.random.default_rng(seed)
    queries, gallery = (random_rows(rng, n, n_bins, metric) for n in (n_queries, n_rows))
    expected = brute_force.distances(queries, gallery, metric)
    filters = {}
    if filtered:
        own, groups = rng.integers(3, size=n_queries), rng.integers(3, size=n_rows)
        allowed = rng.random(n_rows) < 0.7
        expected[(own[:, None] == groups) | ~allowed] = np.inf
        filters = {"query_groups": own, "gallery_groups": groups, "allowed": allowed}
    found, indices = top_k(prepare(queries, metric), prepare(gallery, metric), k, metric, **filters)
    assert_nearest(found, indices, expected)


@given(
    n_bins=st.integers(64, 2100),
    skew=st.sampled_from([0.1, 1, 8, 200]),
    spread=st.sampled_from([1e-6, 1e-3, 1]),
    k=st.integers(1, 20),
)
def test_screening_many_queries_changes_no_bit(n_bins, skew, spread, k):
    rng = np.random.default_rng(n_bins)
    rows = rng.random(n_bins) ** skew + spread * rng.random((340, n_bins)) ** skew
    rows[::17], rows[50], rows[200] = 0, np.eye(n_bins)[-1], rows[1]
    queries, gallery = np.split(prepare(rows, "intersection"), [41])
    allowed = rng.random(len(gallery)) < 0.9
    together = top_k(queries, gallery, k, "intersection", allowed=allowed)
    alone = [top_k(query[None], gallery, k, "intersection", allowed=allowed) for query in queries]
    for whole, parts in zip(together, zip(*alone, strict=True), strict=True):
        assert_array_equal(whole, np.concatenate(parts))


@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_other_register_widths_give_the_same_hits(monkeypatch, lanes):
    monkeypatch.setattr(_kernels, "register_lanes", lambda: lanes)
    rows = np.random.default_rng(0).random((60, 77))
    prepared = prepare(rows, "intersection")
    found = top_k(prepared[:35], prepared, 5, "intersection")
    assert_nearest(*found, brute_force.distances(rows[:35], rows, "intersection"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [7, 40])
def test_ties_go_to_the_lower_index(metric, k):
    distinct = prepare(np.random.default_rng(0).random((3, 203)), metric)
    _, indices = top_k(distinct, np.tile(distinct, (3001, 1)), k, metric, n_jobs=3)
    assert_array_equal(indices, np.arange(3 * k).reshape(k, 3).T)


@pytest.mark.parametrize("n_queries", [1, 5, 2100])
def test_results_do_not_depend_on_n_jobs(n_queries):
    gallery = prepare(random_rows(np.random.default_rng(0), 9000, 200, "chi2"), "intersection")
    results = [top_k(gallery[:n_queries], gallery, 10, "intersection", n_jobs=n) for n in (1, 3)]
    for one_thread, three_threads in zip(*results, strict=True):
        assert_array_equal(one_thread, three_threads)


def test_one_query_uses_every_thread(monkeypatch):
    scan, barrier, shares = _kernels.scan_for("l2", 1, 200), threading.Barrier(3), []

    def meet_and_scan(*arguments):
        barrier.wait(timeout=120)
        shares.append(arguments[5:7])
        scan(*arguments)

    monkeypatch.setattr(_kernels, "scan_for", lambda *_: meet_and_scan)
    gallery = np.ones((9000, 200), dtype=np.float32)
    _top_k.top_k(gallery[:1], gallery, 1, "l2", n_jobs=3)
    assert sorted(shares) == [(0, 3000), (3000, 6000), (6000, 9000)]


@pytest.mark.parametrize("metric", METRICS)
def test_a_copy_comes_first_despite_a_large_offset(metric):
    gallery = prepare(1e4 + np.random.default_rng(0).normal(size=(300, 512)), metric)
    found, indices = top_k(gallery, gallery, 2, metric)
    assert_array_equal(indices[:, 0], np.arange(300))
    assert found[:, 0].max() <= (1e-6 if metric == "intersection" else 0)


def test_a_search_holds_neither_the_matrix_nor_a_second_gallery():
    gallery = prepare(np.random.default_rng(0).random((8000, 256)), "intersection")
    top_k(gallery[:40], gallery[:40], 1, "intersection")
    tracemalloc.start()
    top_k(gallery, gallery, 3, "intersection", allowed=np.arange(8000) % 2 == 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < gallery.nbytes / 4


def test_an_empty_gallery_gives_no_hits():
    assert_array_equal(top_k(np.ones((1, 4)), np.ones((0, 4)), 2, "l1")[1], [[-1, -1]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"queries": np.ones((1, 3))}, "same number of columns"),
        ({"allowed": [True]}, "one value a row"),
        ({"query_groups": [0]}, "no gallery_groups"),
        ({"k": 0}, "k=0"),
    ],
)
def test_mismatched_arguments_are_refused(changes, message):
    arguments = {"queries": np.ones((1, 4)), "gallery": np.ones((2, 4)), "k": 1, "metric": "l1"}
    with pytest.raises(ValueError, match=message):
        top_k(**arguments | changes)
