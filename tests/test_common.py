"""Conventions that every public estimator keeps."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import Normalizer
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted, validate_data

import sklearn_medcbir as library

CLASSES = [getattr(library, name) for name in library.__all__]
CLASSES = [cls for cls in CLASSES if isinstance(cls, type) and issubclass(cls, BaseEstimator)]
CLASSES.remove(library.LocalPattern)  # A base for users' own rules.
# The stock checks make only tables, and `OnRows` adapts only transformers.
NO_TRANSFORMERS = [library.DuplicateFinder, library.OddImageDetector, library.RegionMatcher]

ON_TABLES = {
    "BatchedTransformer": {"transformer": Normalizer()},
    "BlockBalancer": {},
    "HistogramIntersectionNeighbors": {"n_neighbors": 1},
    "LabelEmbedding": {},
    "VectorReducer": {"n_components": 2, "random_state": 0},
}
# What the others take in place of a row, and parameters that suit an input so small.
ADAPTED = {
    "BlockSelector": ("blocks", {}),
    "BlockUnion": ("image", {"transformer_list": [("cells", library.LocalQuantiles())]}),
    "BoWEncoder": ("descriptors", {"n_words": 3, "random_state": 0}),
    "LocalWhitener": ("descriptors", {"random_state": 0}),
    "OrientationPooling": ("maps", {"n_scales": 1, "n_orientations": 3}),
    "PositionVectors": ("maps", {}),
    "ProjectionCompressor": ("maps", {}),
    "ScatteringTransformer": ("image", {"n_scales": 2, "n_orientations": 2}),
    "VLADEncoder": ("descriptors", {"n_words": 3, "random_state": 0}),
}
SHAPES = {"image": (16, 16), "maps": (4, 8, 8), "descriptors": (64, 4), "blocks": (256,)}


def make(cls):
    name = cls.__name__
    if name == "DeepEmbedding":
        torch = pytest.importorskip("torch")
        return cls(model=torch.nn.AvgPool2d(2))
    return cls(**ON_TABLES.get(name, ADAPTED.get(name, (None, {}))[1]))


def spread(rows, estimator):
    """Each row as an input of the kind that the estimator takes, with values from 0 to 1."""
    kind = ADAPTED.get(type(estimator).__name__, ("image",))[0]
    values = np.array([np.resize(row, 256) for row in rows]) + np.arange(256) ** 2
    values = (0.5 + 0.5 * np.sin(values)).reshape(-1, *SHAPES[kind]).astype(np.float32)
    return values.view([("all", "f4", 256)]).ravel() if kind == "blocks" else values


class OnRows(TransformerMixin, BaseEstimator):
    """Lets the stock checks, which only make tables, reach an estimator that takes none."""

    def __init__(self, estimator=None):
        self.estimator = estimator

    def fit(self, X, y=None):
        X = validate_data(self, X, dtype=np.float64)
        self.estimator_ = clone(self.estimator).fit(spread(X, self.estimator), y)
        return self

    def transform(self, X):
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        output = np.asarray(self.estimator_.transform(spread(X, self.estimator)))
        return (output.view(np.float32) if output.dtype.names else output).reshape(len(X), -1)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


every_class = pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)


def passed_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    return sum(result["status"] == "passed" for result in results)


@pytest.mark.parametrize("cls", NO_TRANSFORMERS, ids=lambda cls: cls.__name__)
def test_a_fitted_estimator_of_images_keeps_the_conventions(cls):
    images = library.datasets.make_phantoms(n_patients=2, size=32).images
    estimator = cls()
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    before = estimator.get_params()
    assert estimator.fit(images) is estimator
    assert estimator.get_params() == clone(estimator).get_params() == before
    learnt = vars(estimator).keys() - before.keys()
    assert learnt
    assert all(name.endswith("_") for name in learnt)
    loaded, again = pickle.loads(pickle.dumps(estimator)), cls().fit(images)
    for name in learnt - {"typicality_"}:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(again, name))


@pytest.mark.parametrize(
    "cls", [cls for cls in CLASSES if cls not in NO_TRANSFORMERS], ids=lambda cls: cls.__name__
)
def test_stock_checks(cls):
    estimator = make(cls)
    # The counts are those of the oldest supported scikit-learn; later ones add checks.
    least = {"BatchedTransformer": 37, "HistogramIntersectionNeighbors": 54}.get(cls.__name__, 46)
    assert passed_checks(estimator if cls.__name__ in ON_TABLES else OnRows(estimator)) >= least


@every_class
def test_the_constructor_takes_keywords_and_only_stores_them(cls):
    parameters = inspect.signature(cls).parameters
    positional = {name for name, p in parameters.items() if p.kind is not p.KEYWORD_ONLY}
    assert positional <= {"transformer", "transformer_list"}
    given = {name: object() for name in parameters}
    assert given.items() <= vars(cls(**given)).items()


@every_class
def test_it_pickles_under_the_name_of_the_package(cls):
    stored = pickle.dumps(make(cls), protocol=0)
    assert f"sklearn_medcbir.{cls.__name__}\n".encode() in stored
    assert cls.__module__.encode() not in stored
    assert type(pickle.loads(stored)) is cls


@every_class
def test_its_source_can_be_shown(cls):
    assert f"class {cls.__name__}(" in inspect.getsource(cls)


@every_class
def test_a_bad_parameter_is_a_value_error_that_names_it(cls):
    rows, y = np.random.default_rng(0).random((6, 4)), [0, 1] * 3
    X = rows if cls.__name__ in ON_TABLES else spread(rows, make(cls))
    own = inspect.signature(cls).parameters.keys()
    for name in own - {"transformer", "transformer_list", "random_state"}:
        estimator = make(cls).set_params(**{name: -1.5})
        with pytest.raises(ValueError, match=name):
            estimator.fit(X, y).transform(X)


@every_class
def test_pandas_output_is_a_table_or_leaves_the_array_alone(cls):
    estimator = make(cls)
    if get_tags(estimator).transformer_tags is None:
        return
    rows = np.random.default_rng(0).random((6, 4))
    X = rows if cls.__name__ in ON_TABLES else spread(rows, estimator)
    plain = estimator.fit_transform(X, [0, 1] * 3)
    output = estimator.set_output(transform="pandas").transform(X)
    assert isinstance(output, pd.DataFrame) == hasattr(cls, "_n_features_out")
    np.testing.assert_array_equal(output, plain)
