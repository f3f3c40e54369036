import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit, ShuffleSplit
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors
from sklearn_medcbir.metrics import evaluate_retrieval

RNG = np.random.default_rng(0)
Y, PATIENTS = RNG.choice(3, 90, p=[0.5, 0.3, 0.2]), np.arange(90) // 6
X = RNG.normal(size=(90, 4)) + Y[:, None] / 2 + RNG.normal(size=(15, 4))[PATIENTS]
L2 = Neighbors(metric="l2")
SCORES = ["arp", "arr", "f_score", "map", "top1"]
OVERLAPPING = [(np.arange(90), np.arange(20))]
ANY_CV = [
    None,
    3,
    KFold(4),
    GroupKFold(3),
    ShuffleSplit(3, test_size=4, random_state=0),
    OVERLAPPING,
    [(np.arange(90) > 20, np.arange(90) <= 20)],
]


class Strict(TransformerMixin, BaseEstimator):
    """Needs labels, and refuses a query whose last column it saw in `fit`."""

    def fit_transform(self, X, y):
        self.seen_ = X[: len(y), -1]
        return X[:, :-1]

    def fit(self, X, y):
        raise NotImplementedError

    def transform(self, X):
        assert not np.isin(X[:, -1], self.seen_).any()
        return X[:, :-1]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


@pytest.mark.parametrize(
    "apart", [np.arange(90), PATIENTS, PATIENTS % 4], ids=["image", "patient", "fold"]
)
def test_scores_equal_a_protocol_written_out(apart, request):
    options = {
        "image": {},
        "patient": {"groups": PATIENTS},
        "fold": {"groups": PATIENTS, "cv": PredefinedSplit(apart)},
    }[request.node.callspec.id]
    barred = apart[:, None] == apart
    distances = np.where(barred, np.inf, cdist(X, X))
    hits = distances.argsort()[:, :5]
    found, relevant = (Y[hits] == Y[:, None]).cumsum(axis=1), ((Y[:, None] == Y) & ~barred).sum(1)

    def over_classes(values):
        return np.mean([values[label == Y].mean(axis=0) for label in range(3)], axis=0)

    result = evaluate_retrieval(L2, X, Y, k=5, **options)
    assert_array_equal(result.hits, hits)
    assert_allclose(result.distances, np.sort(distances)[:, :5], rtol=1e-5)
    assert_allclose(result.precision, over_classes(found / np.arange(1, 6)))
    assert_allclose(result.recall, over_classes(found / relevant[:, None]))
    assert (result.arp, result.arr) == (result.precision[-1], result.recall[-1])
    assert result.top1 == pytest.approx(found[:, 0].mean())


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", ANY_CV)
def test_no_query_meets_its_own_patient(cv, routing):
    with config_context(enable_metadata_routing=routing):
        result = evaluate_retrieval(
            make_pipeline(StandardScaler(), L2), X, Y, groups=PATIENTS, cv=cv
        )
    assert (PATIENTS[result.hits] != PATIENTS[result.queries, None]).all()
    assert "other patients" in result.protocol


@pytest.mark.parametrize(
    ("cv", "groups"), [*((cv, PATIENTS) for cv in ANY_CV), (None, None), (OVERLAPPING, None)]
)
def test_labels_are_never_learnt_from_a_query_or_its_patient(cv, groups):
    marked = np.column_stack([X, np.arange(90) if groups is None else groups])
    retriever = make_pipeline(make_pipeline(make_union(Strict())), L2)
    result = evaluate_retrieval(retriever, marked, Y, groups=groups, cv=cv)
    assert "Labels were learnt" in result.protocol


def test_a_step_that_does_not_declare_labels_gets_none_of_the_queries():
    class Undeclared(StandardScaler):
        def fit(self, X, y=None):
            return super().fit(X[: len(y)])

    retriever = make_pipeline(Undeclared(), L2)
    with pytest.raises(TypeError, match="pass cv=5"):
        evaluate_retrieval(retriever, X, Y)
    assert evaluate_retrieval(retriever, X, Y, cv=5).hits.shape == (90, 10)


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_is_scored_on_held_out_folds(routing):
    search = GridSearchCV(L2, {"metric": ["l1", "l2"]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=routing):
        result = evaluate_retrieval(search, X, Y, groups=PATIENTS)
    assert "in 5 folds" in result.protocol


def test_leading_stateless_steps_run_once():
    sizes = []
    describe = FunctionTransformer(lambda rows: sizes.append(len(rows)) or rows)
    retriever = make_pipeline(describe, "passthrough", LinearDiscriminantAnalysis(), L2)
    evaluate_retrieval(retriever, X, Y, cv=3)
    assert sizes == [90]
    assert not hasattr(L2, "gallery_")


@pytest.mark.parametrize("retriever", [L2, make_pipeline(LinearDiscriminantAnalysis(), L2)])
def test_unlabelled_images_change_no_score(retriever):
    known = np.flatnonzero(np.arange(90) % 4)
    labels = np.where(np.arange(90) % 4, Y, None)
    result = evaluate_retrieval(retriever, X, labels, groups=PATIENTS)
    expected = evaluate_retrieval(retriever, X[known], Y[known], groups=PATIENTS[known])
    assert [result[name] for name in SCORES] == [expected[name] for name in SCORES]
    assert_array_equal(result.queries, known)
    assert_array_equal(result.hits, known[expected.hits])
    assert "left out: 23." in result.protocol


@pytest.mark.parametrize("groups", [None, PATIENTS, PATIENTS % 2])
@pytest.mark.parametrize("cv", [None, 5])
def test_a_class_of_one_is_reported(cv, groups):
    result = evaluate_retrieval(L2, X, [7, *Y[1:]], groups=groups, cv=cv)
    assert result.arp < 0.75
    assert "scored 0: 1." in result.protocol


def test_pandas_input_is_taken_by_position():
    index = np.arange(90)[::-1]
    table, labels, groups = pd.DataFrame(X, index), pd.Series(Y, index), pd.Series(PATIENTS, index)
    retriever = make_pipeline(FunctionTransformer(pd.DataFrame), StandardScaler(), L2)
    result = evaluate_retrieval(retriever, table, labels, groups=groups, cv=3)
    assert_array_equal(result.hits, evaluate_retrieval(retriever, X, Y, groups=PATIENTS, cv=3).hits)


@pytest.mark.parametrize("options", [{}, {"groups": PATIENTS, "cv": 3}])
def test_scikit_learns_own_neighbours_serve(options):
    results = (evaluate_retrieval(last, X, Y, **options) for last in (L2, NearestNeighbors()))
    assert_array_equal(*(result.hits for result in results))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"groups": np.zeros(90)}, "only one patient"),
        ({"y": [None] * 90}, "0 labelled images"),
        ({"y": Y[:5]}, "5 labels for 90 images"),
        ({"k": 90}, "only 89 images"),
        ({"cv": 1}, "cv=1"),
        ({"cv": []}, "tests no labelled image"),
        ({"cv": [([], [0])]}, "no labelled image to train on"),
        ({"retriever": NearestNeighbors(), "groups": PATIENTS}, "takes no groups"),
        (
            {"retriever": make_pipeline(Strict(), L2), "groups": np.arange(90) % 2, "cv": KFold()},
            "group splitter",
        ),
    ],
)
def test_an_impossible_evaluation_says_why(changes, message):
    with pytest.raises(ValueError, match=message):
        evaluate_retrieval(**{"retriever": L2, "X": X, "y": Y} | changes)


def test_a_single_class_is_refused():
    with pytest.raises(ValueError, match="only one class, 'images'"):
        evaluate_retrieval(L2, X, ["images"] * 90)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    "groups", [None, [f"file:{at}" for at in range(90)], [f"study:{at}" for at in PATIENTS]]
)
def test_the_protocol_claims_no_patients_where_none_is_known(groups, cv):
    protocol = evaluate_retrieval(L2, X, Y, groups=groups, cv=cv).protocol
    assert "patients not kept apart" in protocol
    assert "No patient is known for any of the 90 images" in protocol
    assert "other patients" not in protocol
    assert "patient out" not in protocol


def test_the_protocol_counts_the_images_of_no_known_patient():
    groups = [f"P{patient}" if at >= 7 else f"file:{at}" for at, patient in enumerate(PATIENTS)]
    assert "may have met their own: 7." in evaluate_retrieval(L2, X, Y, groups=groups).protocol


@pytest.mark.parametrize("cv", [None, 3, KFold(3)])
@pytest.mark.parametrize("groups", [None, PATIENTS])
def test_no_query_meets_a_copy_or_the_patient_of_one(groups, cv):
    copies = np.where(np.arange(90) == 89, 0, np.arange(90))
    result = evaluate_retrieval(L2, X[copies], Y[copies], groups=groups, copies=copies, cv=cv)
    apart = copies if groups is None else PATIENTS % 14
    assert (apart[result.hits] != apart[:, None]).all()
    assert "did not meet: 2." in result.protocol
    assert "by a copy: 1." in result.protocol
