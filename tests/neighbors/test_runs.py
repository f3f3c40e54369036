import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d

from sklearn_medcbir.neighbors import METRICS, align_runs, prepare, top_k
from sklearn_medcbir.neighbors._matrix import distance_matrix

N = 90


def scans(metric="l2", n_scans=5):
    """Scans of one slowly changing anatomy, each with differences of its own."""
    noise = np.random.default_rng(0).standard_normal((n_scans + 1, N, 40))
    anatomy, *own = gaussian_filter1d(noise, 2, axis=1)
    gallery = prepare(np.exp(np.vstack([anatomy + 0.3 * scan for scan in own])), metric)
    return gallery, (np.arange(len(gallery)), np.arange(n_scans) * N)


@pytest.mark.parametrize("metric", METRICS)
def test_the_matrix_agrees_with_top_k(metric):
    gallery = scans(metric)[0][:23].copy()
    gallery[3] = 0
    distances, rows = top_k(gallery[:7], gallery, 23, metric)
    matrix = np.take_along_axis(distance_matrix(gallery[:7], gallery, metric), rows, axis=1)
    assert_allclose(matrix, distances ** (2 if metric == "l2" else 1), rtol=1e-6)


@pytest.mark.parametrize("header", ["true", "unchanged", "none"])
@pytest.mark.parametrize(
    "cut", [np.s_[:], np.s_[::2], np.s_[::-1], np.s_[45:], np.s_[70:9:-3], np.s_[30:31]], ids=str
)
def test_a_copy_finds_its_original_in_the_right_place(cut, header):
    gallery, stacks = scans()
    slices = np.arange(N)[cut]
    positions = {"true": 2.5 * slices, "unchanged": 2.5 * np.arange(len(slices)), "none": None}
    first, second = align_runs(
        gallery[2 * N + slices],
        gallery,
        stacks,
        2,
        "l2",
        query_positions=positions[header],
        gallery_positions=np.tile(2.5 * np.arange(N), 5),
    )
    assert first.stack == 2
    assert first.distance == pytest.approx(0, abs=1e-3)
    assert first.best in 2 * N + slices
    assert_allclose(first.rows[[0, -1]] - 2 * N, [slices.min(), slices.max()], atol=1)
    assert_allclose(second.rows[[0, -1]] % N, [slices.min(), slices.max()], atol=2)


@pytest.mark.parametrize("metric", METRICS)
def test_a_whole_scan_finds_the_thick_half_of_itself(metric):
    gallery, _ = scans(metric)
    stacks = np.r_[N : 2 * N, 0:45:3], [0, N]
    positions = np.tile(np.arange(N), 5)
    runs = align_runs(
        gallery[:N],
        gallery,
        stacks,
        2,
        metric,
        query_positions=range(N),
        gallery_positions=positions,
    )
    assert_array_equal({run.stack: run for run in runs}[1].rows, np.r_[0:45:3])


def test_order_counts_unless_the_query_has_none():
    gallery, _ = scans()
    shuffled = np.random.default_rng(0).permutation(N)
    stacks = np.r_[shuffled, N : 2 * N], [0, N]
    assert align_runs(gallery[20:50], gallery, stacks, 1, "l2")[0].stack == 1
    [run] = align_runs(gallery[20:50], gallery, stacks, 1, "l2", ordered=False)
    assert (run.stack, run.distance, sorted(run.rows)) == (0, 0, list(range(20, 50)))


def test_only_allowed_rows_take_part():
    gallery, stacks = scans(n_scans=100)
    allowed = np.isin(np.arange(len(gallery)) // N, [1, 99])
    runs = align_runs(gallery[10:30], gallery, stacks, 5, "l2", allowed=allowed, n_jobs=2)
    assert sorted(run.stack for run in runs) == [1, 99]
    assert align_runs(gallery[:9], gallery, stacks, 5, "l2", allowed=allowed & False) == []


def test_a_blank_end_is_not_the_best_slice():
    query, scan = np.random.default_rng(0).normal(size=(2, 12, 4)).astype(np.float32) * 0.01
    for slices in (query, scan):
        slices[:, 0] += np.arange(12)
        slices[-1] = 12
    [run] = align_runs(query, scan, (range(12), [0]), 1, "l2")
    assert (run.rows[-1], 3 <= run.best <= 8) == (11, True)
