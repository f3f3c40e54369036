import numpy as np
import pytest
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer

from sklearn_medcbir import HistogramIntersectionNeighbors as Neighbors
from sklearn_medcbir.metrics import evaluate_retrieval, retrieval_scorer

X = np.random.default_rng(0).random((60, 20))
Y, PATIENTS = np.arange(60) % 4 // 2, np.arange(60) % 5
PIPELINE = Pipeline([("scale", Normalizer()), ("neighbors", Neighbors())])
SCORES = ["arp", "arr", "f_score", "map", "top1"]


@pytest.mark.parametrize(
    ("routing", "cv"), [(False, GroupKFold(2)), (True, GroupKFold(2)), (True, KFold(2))]
)
def test_a_grid_search_scores_a_fold_as_evaluate_retrieval_does(routing, cv):
    scoring = {name: retrieval_scorer(name, k=4) for name in SCORES}
    grid = {"neighbors__metric": ["intersection"]}
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(PIPELINE, grid, scoring=scoring, refit="arp", cv=cv)
        search.fit(X, Y, groups=PATIENTS)
    fold = next(cv.split(X, Y, PATIENTS if isinstance(cv, GroupKFold) else None))
    expected = evaluate_retrieval(PIPELINE, X, Y, groups=PATIENTS, cv=[fold], k=4)
    for name in SCORES:
        assert search.cv_results_[f"split0_test_{name}"] == pytest.approx([expected[name]])


def test_an_unknown_score_is_refused():
    with pytest.raises(ValueError, match="one of 'arp'"):
        retrieval_scorer("accuracy")
