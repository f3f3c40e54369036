import io
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import (
    BoWEncoder,
    DeepEmbedding,
    HistogramIntersectionNeighbors,
    ImageIndex,
    LocalBinaryPattern,
    LocalRadonPattern,
    make_retriever,
)
from sklearn_medcbir.index._model import dump_model, load_model
from sklearn_medcbir.index.store import StoredModel, get_model, reading, sha256
from tests.index.helpers import Centre, answers, write_png


class Secretive(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self._mean = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self._mean


def lrp_then(step):
    return make_pipeline(LocalRadonPattern(), step, HistogramIntersectionNeighbors(metric="l2"))


def test_fitted_values_come_back_with_their_types():
    step = BoWEncoder()
    step.arrays_ = [np.arange(3, dtype=np.int16), np.array(["a", None], dtype=object)]
    step.rest_ = (np.float32(0.1), {1: "one"}, None, True, float("inf"))
    loaded = load_model(dump_model(step), ())
    assert repr((loaded.arrays_, loaded.rest_)) == repr((step.arrays_, step.rest_))


def test_containers_keep_only_what_every_scikit_learn_knows(tmp_path):
    parts = [("a", LocalRadonPattern(n_jobs=7)), ("b", LocalBinaryPattern()), ("c", "drop")]
    union = FeatureUnion(parts, transformer_weights={"a": 2}, n_jobs=1)
    model = dump_model(make_pipeline(union, memory=str(tmp_path)))
    stored = json.loads(model.text)
    assert (stored["class"], list(stored["params"])) == ("sklearn.pipeline.Pipeline", ["steps"])
    for word in ("memory", "n_jobs", "verbose", "transform_input"):
        assert word not in model.text
    images = np.random.default_rng(0).integers(256, size=(2, 16, 16))
    assert_array_equal(load_model(model, ()).transform(images), union.transform(images))


def test_another_librarys_class_is_stored_without_defaults_or_private_module():
    stored = json.loads(dump_model(PCA(n_components=3)).text)
    assert (stored["class"], stored["params"]) == ("sklearn.decomposition.PCA", {"n_components": 3})


@pytest.mark.parametrize(
    "name",
    ["collections.Counter", "sklearn_medcbir.make_retriever", "sklearn_medcbir.ImageIndex"],
)
def test_a_type_outside_the_allowed_list_is_refused(name):
    with pytest.raises(ValueError, match="not on the allowed list"):
        load_model(StoredModel(json.dumps({"class": name, "params": {}, "state": {}})), ())


@pytest.mark.parametrize(
    ("params", "state"), [({"memory": "cache"}, {}), ({}, {"transform": 1}), ({"new": 1}, {})]
)
def test_a_model_sets_only_parameters_and_fitted_attributes(params, state):
    node = {"class": "sklearn_medcbir.BatchedTransformer", "state": state}
    node["params"] = {"transformer": None, **params}
    with pytest.raises(ValueError, match="damaged or comes from a newer release"):
        load_model(StoredModel(json.dumps(node)), ())


def test_a_pickled_array_is_refused():
    np.save(npy := io.BytesIO(), np.array([None], dtype=object))
    name = sha256(npy.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        load_model(StoredModel(json.dumps({"array": name}), {name: npy.getvalue()}), ())


@pytest.mark.parametrize(("model", "plain"), [("facebook/dinov2-small", False), ("a/clip", True)])
def test_a_network_of_format_1_runs_as_it_did_when_its_vectors_were_stored(model, plain):
    node = {"class": "sklearn_medcbir.DeepEmbedding", "params": {"model": model}, "state": {}}
    assert load_model(StoredModel(json.dumps(node)), ()).plain is plain


def test_the_file_has_no_cache_folder_or_core_count(scans, path, tmp_path):
    ImageIndex.build(path, scans, make_retriever("lrp", memory=tmp_path / "my-cache", n_jobs=1))
    assert b"my-cache" not in path.read_bytes()
    assert ImageIndex.open(path).n_jobs == -1
    assert ImageIndex.build(path, scans, "lrp").report.added == 0


def test_an_index_names_a_networks_revision_and_holds_no_weights(path, files):
    pytest.importorskip("transformers")
    built = ImageIndex.build(path, files[:3], "deep")
    pinned = DeepEmbedding().pin()
    with reading(path) as db:
        recipe = get_model(db, "recipe").text
    assert f'"model": "{pinned.model}"' in recipe
    assert f'"revision": "{pinned.revision}"' in recipe
    assert path.stat().st_size < 2e6
    assert answers(ImageIndex.open(path), files[:1]) == answers(built, files[:1])


@pytest.mark.filterwarnings("ignore:The retriever may have learnt from the labels")
def test_a_users_class_needs_trust(scans, path, files):
    built = ImageIndex.build(path, scans, lrp_then(Centre()))
    with pytest.raises(ValueError, match=r"Centre, which is not on the allowed list.*trusted="):
        ImageIndex.open(path)
    with pytest.raises(ValueError, match="list of classes"):
        ImageIndex.open(path, trusted=["Centre"])
    assert answers(ImageIndex.open(path, trusted=[Centre]), files) == answers(built, files)
    assert answers(pickle.loads(pickle.dumps(built)), files) == answers(built, files)


def test_a_function_is_refused_before_any_file_is_read(scans, path, reads):
    with pytest.raises(ValueError, match=r"FunctionTransformer\.func, which an index cannot store"):
        ImageIndex.build(path, scans, lrp_then(FunctionTransformer(lambda X: X)))
    assert not reads["headers"]
    assert not path.exists()


def test_private_fitted_state_is_refused_in_the_first_batches(tmp_path, reads):
    images = [write_png(tmp_path / f"{at}.png", at, size=8) for at in range(300)]
    with pytest.raises(ValueError, match=r"cannot store \[Secretive"):
        ImageIndex.build(tmp_path / "x.idx", images, lrp_then(Secretive()), n_jobs=1)
    assert len(reads["pixels"]) <= 128


@pytest.mark.parametrize("retriever", [make_pipeline(LocalRadonPattern()), 3, "no such name"])
def test_what_is_no_retriever_is_refused(scans, path, retriever):
    with pytest.raises(ValueError, match=r"Got (retriever|descriptor)="):
        ImageIndex.build(path, scans, retriever)
