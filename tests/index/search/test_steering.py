import numpy as np
import pytest

from sklearn_medcbir import ImageIndex, make_retriever, retrieve
from sklearn_medcbir.neighbors import METRICS


@pytest.mark.parametrize("metric", METRICS)
def test_marks_turn_a_search_to_the_side_that_was_meant(tmp_path, metric):
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    vectors = np.c_[1 + random.random((200, 4)), 1 + 0.4 * labels, 1.4 - 0.4 * labels]
    index = ImageIndex.from_vectors(tmp_path / "x.idx", vectors, labels=labels, metric=metric)
    query = [vectors.mean(axis=0)]
    [plain] = index.search(query, 20)
    assert 3 <= sum(match.label for match in plain[10:]) <= 7
    like, unlike = ([match for match in plain[:10] if match.label == label] for label in (1, 0))
    for marks in ({"like": like}, {"unlike": unlike}, {"like": like, "unlike": unlike}):
        [steered] = index.search(query, **marks)
        marked = {match.id for each in marks.values() for match in each}
        assert sum(match.label for match in steered) >= 9
        assert marked.isdisjoint(match.id for match in steered)


def test_an_index_steers_as_a_pipeline_does(scans, path, files):
    index = ImageIndex.build(path, files[1:], "lrp")
    pipeline = make_retriever("lrp", n_jobs=1).fit(files[1:])
    distances, [rows] = retrieve(pipeline, files[:1], 5, like=[9, 20], unlike=[1])
    items = index.items([record["id"] for record in index.records()])
    for marks in (files[1:], items):
        [matches] = index.search(files[:1], 5, like=[marks[9], marks[20]], unlike=[marks[1]])
        assert [match.path for match in matches] == [files[1 + row] for row in rows]
        assert [match.distance for match in matches] == pytest.approx(distances[0], abs=1e-4)


def test_steering_keeps_the_filters(scans, path, files):
    index = ImageIndex.build(path, scans, "lrp")
    options = {"other_patients": True, "one_per": "patient", "where": ["label!=neck"]}
    [first] = index.search(files[:1], **options)
    [second] = index.search(files[:1], like=first[:1], unlike=first[1:], **options)
    assert sorted(match.patient[-1] for match in second) == list("234")
    assert all(match.label != "neck" and match.id not in [m.id for m in first] for match in second)


def test_bad_marks_are_explained(scans, path, files):
    index = ImageIndex.build(path, scans, "lrp")
    [[match]] = index.search(files[:1], 1)
    with pytest.raises(ValueError, match=f"{match.path.name} is marked both"):
        index.search(files[:1], like=[match], unlike=[match.path])
    with pytest.raises(ValueError, match="steer one query"):
        index.search(files[:2], like=[match])
    with pytest.raises(ValueError, match="Mark images of the query's kind"):
        index.search(files[:1], like=[np.eye(32)])
