"""A search of an approximate index compares exactly with its candidates."""

import numpy as np
import pytest

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.index import SearchWarning
from sklearn_medcbir.index.search import _item_table

pytest.importorskip("faiss")

N = 24_000


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Vectors in clusters, with a patient for each 40 and a rare label far from the first."""
    random, rows = np.random.default_rng(0), np.arange(N)
    vectors = random.normal(size=(N // 120, 16))[rows // 120] + random.normal(0, 0.2, (N, 16))
    labels = np.where(rows >= N - 15, "rare", np.where(rows % 2, "odd", "even"))
    path = tmp_path_factory.mktemp("approximate") / "x.idx"
    return ImageIndex.from_vectors(
        path, vectors, labels=labels, patients=rows // 40, approximate=True
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"other_patients": True},
        {"where": ["label=odd"], "other_patients": True},
        {"k": 3, "one_per": "patient"},
        {"like": [5, 50], "unlike": [90]},
    ],
)
def test_it_finds_what_an_exact_search_does_and_reads_no_whole_column(index, monkeypatch, options):
    options = {name: index.items(v) if "like" in name else v for name, v in options.items()}
    query = index.items([1])
    [expected] = index.search(query, exact=True, **options)
    read_field = _item_table.read_field
    monkeypatch.setattr(_item_table, "load_gallery", None)
    monkeypatch.setattr(
        _item_table, "read_field", lambda db, name, ids: read_field(db, name, ids[:])
    )
    [matches] = ImageIndex.open(index.path).search(query, **options)
    assert len(matches) == len(expected)
    assert len({m.id for m in matches} & {m.id for m in expected}) >= 0.8 * len(expected)
    if "like" not in options:
        assert matches[0].distance == pytest.approx(expected[0].distance, abs=1e-6)


def test_a_filter_applies_first_even_if_no_near_item_passes(index):
    query, options = index.items([1]), {"where": ["label=rare"]}
    [matches] = ImageIndex.open(index.path).search(query, 20, **options)
    assert [m.id for m in matches] == [
        m.id for m in index.search(query, 20, exact=True, **options)[0]
    ]
    assert len(matches) == 15
    with pytest.warns(SearchWarning, match="nearest that exist: 'rare'"):
        assert ImageIndex.open(index.path).search(query, where=["label=rate"]) == [[]]


def test_a_scan_finds_the_stacks_of_its_candidates(index):
    run = index.items(range(1, 6))
    [expected], [matches] = (
        index.search([run], exact=True),
        ImageIndex.open(index.path).search([run]),
    )
    assert matches[0].ids == expected[0].ids
