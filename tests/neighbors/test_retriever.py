import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors

X = np.random.default_rng(0).random((60, 20))
Y = np.array(["liver", "lung", "lung"] * 20)
PATIENTS = np.array([f"p{at % 7}" for at in range(60)])
LINE = np.arange(6.0)[:, None] ** 2


@pytest.mark.parametrize("queries", [None, X[:7] + 0.1])
def test_it_agrees_with_scikit_learn(queries):
    ours = Neighbors(n_neighbors=4, metric="l1").fit(X, Y)
    theirs = KNeighborsClassifier(4, metric="manhattan", algorithm="kd_tree").fit(X, Y)
    assert_array_equal(ours.kneighbors(queries)[1], theirs.kneighbors(queries)[1])
    assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    for mode in ("connectivity", "distance"):
        graphs = (model.kneighbors_graph(queries, 3, mode).toarray() for model in (ours, theirs))
        assert_allclose(*graphs, rtol=1e-5)


def test_leave_one_out_skips_the_query_but_not_its_copy():
    hits = Neighbors(n_neighbors=1).fit([[1, 2]] * 3).kneighbors(return_distance=False)
    assert_array_equal(hits.ravel(), [1, 0, 0])


@pytest.mark.parametrize("queries", [None, X])
def test_a_query_gets_the_nearest_images_of_other_patients(queries):
    retriever = Neighbors().fit(X, groups=PATIENTS)
    everything = retriever.kneighbors(X, 60, return_distance=False)
    expected = [
        row[PATIENTS[row] != own][:10] for row, own in zip(everything, PATIENTS, strict=True)
    ]
    assert_array_equal(retriever.kneighbors(queries, groups=list(PATIENTS))[1], expected)


def test_a_new_patient_may_meet_every_image():
    retriever = Neighbors().fit(X, groups=PATIENTS)
    assert_array_equal(retriever.kneighbors(X[:1], groups=["new"]), retriever.kneighbors(X[:1]))


def test_partial_fit_equals_fit():
    order = np.argsort(Y)[::-1]
    whole, parts = Neighbors().fit(X[order], Y[order], PATIENTS[order]), Neighbors()
    for part in np.split(order, [3, 45]):
        parts.partial_fit(X[part], Y[part], groups=PATIENTS[part])
    assert_array_equal(parts.classes_, ["liver", "lung"])
    assert_array_equal(parts.predict_proba(X, PATIENTS), whole.predict_proba(X, PATIENTS))


def test_a_refused_part_leaves_the_gallery_as_it_was():
    retriever = Neighbors().fit(X, Y, PATIENTS)
    with pytest.raises(ValueError, match="both as text"):
        retriever.partial_fit(X[:1], ["bone"], groups=[7])
    assert (len(retriever.gallery_), len(retriever.classes_)) == (60, 2)


def test_partial_fit_takes_classes_ahead_and_parts_without_labels():
    retriever = Neighbors(n_neighbors=1).partial_fit(X[:2], classes=[5, 7])
    assert_array_equal(retriever.partial_fit(X[2:3], [7]).predict_proba(X[:1]), [[0, 1]])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, None, "b", "b", "b"],
        ["a", np.nan, np.nan, "b", "b", "b"],
        [4, None, None, 9, 9, 9],
        pd.Series(["a", None, None, "b", "b", "b"], dtype="string"),
    ],
)
def test_unlabelled_images_are_found_but_do_not_vote(labels):
    retriever = Neighbors(n_neighbors=1, metric="l1").fit(LINE, labels)
    assert_array_equal(retriever.classes_, [labels[0], labels[3]])
    assert retriever.kneighbors([[1]], return_distance=False) == 1
    assert retriever.predict([[1]]) == labels[0]
    assert retriever.score(LINE, labels) == 1


def test_score_is_precision_averaged_over_classes():
    retriever = Neighbors(n_neighbors=2, metric="l1").fit(LINE, [0, 0, 0, 0, 0, 1])
    queries, labels = [[0], [25], [25]], [0, 0, 1]
    assert retriever.score(queries, labels) == pytest.approx((0.75 + 0.5) / 2)
    assert retriever.score(queries, labels, [3, 1, 9]) == pytest.approx((0.875 + 0.5) / 2)
    assert retriever.score([[0], [0]], [0, 77]) == 0.5


def test_metadata_routing_keeps_patients_apart_in_any_folds():
    patients = np.arange(60) % 6
    pipeline = make_pipeline(Normalizer(), Neighbors(n_neighbors=3))
    arguments = pipeline, np.eye(6)[patients], patients
    assert cross_val_score(*arguments, cv=KFold(2)).min() == 1
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(*arguments, cv=KFold(2), params={"groups": patients}).max() == 0


def test_it_searches_from_a_memory_map(tmp_path):
    retriever = Neighbors().fit(X, Y, PATIENTS)
    joblib.dump(retriever, tmp_path / "saved")
    loaded = joblib.load(tmp_path / "saved", mmap_mode="r")
    assert_array_equal(loaded.kneighbors(groups=PATIENTS), retriever.kneighbors(groups=PATIENTS))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda fitted: fitted.kneighbors(X, 10**12), "only 60 images"),
        (lambda fitted: fitted.kneighbors(None, 60), "only 59 images"),
        (lambda fitted: fitted.kneighbors(X, 52, groups=PATIENTS), "51 images outside its own"),
        (lambda fitted: fitted.kneighbors(X, groups=np.arange(60)), "both as text"),
        (lambda fitted: fitted.kneighbors(X[:1], groups=[None]), "unknown patient"),
        (lambda fitted: fitted.kneighbors(X, groups=["p0"]), "1 groups for 60 images"),
        (lambda fitted: fitted.kneighbors(groups=PATIENTS[::-1]), "groups that fit took"),
        (lambda fitted: fitted.fit(X).kneighbors(X, groups=PATIENTS), "gallery has none"),
        (lambda fitted: fitted.fit(X).predict(X), "no labels"),
        (lambda fitted: fitted.partial_fit(X, Y), "only a part"),
        (lambda fitted: fitted.set_params(metric="l2").kneighbors(), "Call fit again"),
        (lambda fitted: fitted.set_params(n_neighbors=0).fit(X), "n_neighbors=0"),
        (lambda fitted: fitted.score(X, np.arange(60)), "both as text"),
        (lambda fitted: fitted.fit(X[:, :, None]), "dim 3"),
    ],
)
def test_misuse_gets_a_clear_error(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(Neighbors().fit(X, Y, PATIENTS))
