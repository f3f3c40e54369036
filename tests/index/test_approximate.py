import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import HistogramIntersectionNeighbors, ImageIndex
from sklearn_medcbir.index import _approximate
from sklearn_medcbir.neighbors import CellMap

N = 6000


@pytest.fixture(autouse=True)
def small_indexes_have_cells(monkeypatch):
    monkeypatch.setattr(_approximate, "_FEWEST_VECTORS", 1000)
    monkeypatch.setattr(_approximate, "_N_TRIALS", 100)


def clustered(n, seed):
    centres = np.random.default_rng(0).random((60, 24))
    rng = np.random.default_rng(seed)
    return (centres[rng.integers(60, size=n)] + 0.3 * rng.random((n, 24))).astype(np.float32)


def build(tmp_path, vectors=None, metric="l2"):
    vectors = clustered(N, 1) if vectors is None else vectors
    labels = ["rare" if at % 100 == 0 else "ab"[at % 2] for at in range(len(vectors))]
    return ImageIndex.from_vectors(
        tmp_path / "x.idx", vectors, labels=labels, metric=metric, approximate=True
    )


def recall(index, queries, **options):
    """The share of the exact matches that are found. Those must have the exact distance."""
    found = []
    exact = index.search(queries, exact=True, **options)
    for matches, true in zip(index.search(queries, **options), exact, strict=True):
        assert len(matches) == len(true) == 10
        distances = {match.id: match.distance for match in matches}
        both = [match for match in true if match.id in distances]
        assert_allclose([distances[match.id] for match in both], [match.distance for match in both])
        found.append(len(both) / 10)
    return np.mean(found)


def execute(index, statement):
    with closing(sqlite3.connect(index.path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


@pytest.mark.parametrize("metric", ["l2", "cosine", "intersection", "l1"])
def test_the_stated_recall_holds_for_new_queries(tmp_path, metric):
    index = build(tmp_path, metric=metric)
    stated = index.info()["approximate"]
    assert stated["in_use"]
    assert stated["recall"] >= 0.95
    assert recall(index, clustered(50, 2)) == pytest.approx(stated["recall"], abs=0.04)


def test_the_recall_holds_where_only_near_groups_are_ranked_at_first(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_medcbir.neighbors._cells._CELLS_RANKED_FIRST", 60)
    index = build(tmp_path)
    assert index.info()["approximate"]["in_use"]
    assert recall(index, clustered(50, 2)) >= 0.95
    cell_map = CellMap.fit(clustered(N, 1), 300, "l2")
    order = list(cell_map.cells_by_distance(cell_map.centres[7]))
    assert (order[0], sorted(order)) == (7, list(range(len(cell_map.centres))))


def test_a_search_loads_no_gallery(tmp_path, monkeypatch):
    index = ImageIndex.open(build(tmp_path).path)
    monkeypatch.setattr("sklearn_medcbir.index.store.VECTORS.batches", None)
    assert len(index.search(clustered(1, 2))[0]) == 10


@pytest.mark.parametrize("label", ["a", "rare"])
def test_filters_apply_first(tmp_path, label):
    assert recall(build(tmp_path), clustered(20, 2), where={"label": label}) >= 0.95


def test_vectors_without_clusters_are_searched_exactly(tmp_path):
    vectors = np.random.default_rng(0).standard_normal((3000, 64))
    index = build(tmp_path, vectors[20:])
    assert index.info()["approximate"] == {"recall": 1.0, "in_use": False}
    assert recall(index, vectors[:20]) == 1


class Pixels(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return np.array([np.ravel(image) for image in X], np.float32)


def images(n, seed):
    return list(clustered(n, seed).reshape(n, 4, 6))


@pytest.fixture
def of_images(tmp_path):
    retriever = make_pipeline(Pixels(), HistogramIntersectionNeighbors(metric="l2"))
    index = ImageIndex.build(tmp_path / "x.idx", images(3000, 1), retriever, n_jobs=1)
    assert not index.info()["approximate"]
    index.update(images(1, 4), approximate=True)
    assert index.info()["approximate"]["in_use"]
    return index


def test_cells_follow_additions_and_removals_without_a_trace(of_images):
    index, [new] = of_images, images(1, 2)
    before = {members for (members,) in execute(index, "SELECT members FROM cells")}
    index.update([new], labels=["new"])
    [added] = {members for (members,) in execute(index, "SELECT members FROM cells")} - before
    [[match, *_]] = index.search([new + 1e-4])
    assert match.label == "new"
    code = added[8:]  # It follows the item's id.
    assert code in index.path.read_bytes()

    index.remove([match])
    assert code not in index.path.read_bytes()
    assert index.info()["approximate"]["in_use"]
    assert index.search([new + 1e-4])[0][0].label is None


@pytest.mark.parametrize(
    "harm", ["UPDATE cells_rows SET crc32 = crc32 + 1", "DELETE FROM cells_rows WHERE id % 2"]
)
def test_damaged_or_lost_cells_give_exact_answers_and_are_built_again(of_images, harm):
    index, sound = of_images, "SELECT count(*), sum(crc32) FROM cells"
    before = execute(index, sound)
    execute(index, harm)
    assert execute(index, sound) != before
    assert recall(ImageIndex.open(index.path, [Pixels]), images(10, 2)) == 1
    index.update(images(1, 4), approximate=True)
    assert execute(index, sound) == before
