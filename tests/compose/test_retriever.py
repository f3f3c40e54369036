import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

from sklearn_medcbir import (
    ImageLoader,
    IntensityHistogram,
    LocalRadonPattern,
    ScatteringTransformer,
    make_retriever,
    retrieve,
)
from sklearn_medcbir.compose import DESCRIPTORS
from sklearn_medcbir.datasets import load_folder, make_phantoms, write_phantoms
from sklearn_medcbir.metrics import evaluate_retrieval

GRID = {
    "describe__transformer__scattering__n_scales": [2, 3],
    "describe__transformer__projection__projection": ["vertical", "ring"],
    "encode__n_words": [8, 16],
    "neighbors__metric": ["intersection", "chi2"],
}


@pytest.fixture(scope="module")
def data():
    return make_phantoms(n_patients=4, n_levels=4, n_slices=2, size=96)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    write_phantoms(folder, n_patients=4, n_levels=3, n_slices=2, size=48)
    return load_folder(folder)


@pytest.fixture(scope="module")
def fused(data):
    return make_retriever().fit(data.images, data.target)


@pytest.mark.parametrize("name", [name for name in DESCRIPTORS if "deep" not in name])
@pytest.mark.parametrize("supervised", [False, True])
def test_every_name_finds_an_image_among_mixed_sizes(name, supervised):
    images = [image[: 40 - at] for at, image in enumerate(make_phantoms(size=40).images[:12])]
    retriever = make_retriever(name, supervised=supervised, size=64 if name == "hcsc" else None)
    assert list(retriever.named_steps) == ["describe", "encode", "neighbors"]
    _, hits = retrieve(retriever.fit(images, np.arange(12) // 3), images, k=1)
    assert_array_equal(hits.ravel(), np.arange(12))


def test_a_users_steps_are_cut_where_they_start_to_learn(data):
    own = make_pipeline(ImageLoader(intensity="auto"), IntensityHistogram(), PCA(3))
    retriever = make_retriever(own, window=(40, 400)).fit(data.images)
    assert isinstance(retriever["encode"], PCA)
    expected = own.set_params(imageloader__window=(40, 400)).fit_transform(data.images)
    assert_allclose(retriever[:-1].transform(data.images), expected, atol=1e-4)
    assert make_retriever(LocalRadonPattern())["neighbors"].metric == "intersection"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"descriptor": "sift"}, "'sift'.*hcsc"), ({"intensity": "stored"}, "0 to 1")],
)
def test_bad_arguments_name_the_choices(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_retriever(**arguments)


def search(files, memory=None, n_jobs=None):
    retriever = make_retriever("hcsc", size=32, memory=memory, n_jobs=1)
    grid = GridSearchCV(retriever.set_params(neighbors__n_neighbors=3), GRID, error_score="raise")
    grid.set_params(cv=GroupKFold(2), n_jobs=n_jobs)
    return grid.fit([frame.path for frame in files.images], files.target, groups=files.groups)


def test_a_grid_search_describes_each_image_once_a_setting(files, tmp_path, monkeypatch):
    parallel = search(files, n_jobs=2)
    counts, transform = [], ScatteringTransformer.transform
    monkeypatch.setattr(
        ScatteringTransformer,
        "transform",
        lambda *args: counts.append(len(args[1])) or transform(*args),
    )
    cached = search(files, memory=tmp_path)
    assert sum(counts) == 4 * len(files.images)
    assert_allclose(
        *(grid.cv_results_["mean_test_score"] for grid in (parallel, cached)), atol=0.02
    )
    assert retrieve(cached, files.images[5:6], k=1)[1].item() == 5


def test_metadata_routing_keeps_patients_apart(data):
    with sklearn.config_context(enable_metadata_routing=True):
        retriever = make_retriever().fit(data.images, data.target, groups=data.groups)
    _, hits = retrieve(retriever, data.images, groups=data.groups)
    assert (data.groups[hits] != data.groups[:, None]).all()


@pytest.mark.parametrize("name", ["hcsc", "fused"])
def test_results_do_not_depend_on_how_the_work_is_shared_out(data, name):
    def distances(n_jobs, backend, batch_size):
        retriever = make_retriever(name, size=64, n_jobs=n_jobs)
        with joblib.parallel_config(backend):
            retriever.set_params(describe__batch_size=batch_size).fit(data.images)
            return retrieve(retriever, data.images, k=5)[0]

    expected = distances(1, "threading", "auto")
    assert_allclose(distances(2, "threading", 3), expected, atol=1e-4)
    assert_allclose(distances(2, "loky", 7), expected, atol=1e-4)


def test_saved_pipelines_answer_alike_in_a_new_process(data, fused, tmp_path):
    retrievers = [
        fused,
        *(make_retriever(name, size=64).fit(data.images) for name in ("hcsc", "lrp")),
    ]
    joblib.dump((retrievers, data.images), tmp_path / "in")
    script = (
        "import joblib, sklearn_medcbir as s; retrievers, images = joblib.load('in'); "
        "joblib.dump([s.retrieve(r, images) for r in retrievers], 'out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = [retrieve(retriever, data.images) for retriever in retrievers]
    assert_allclose(joblib.load(tmp_path / "out"), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["hcsc", "fused"])
def test_pandas_output_changes_no_vector(data, name):
    steps = make_retriever(name, size=64)[:-1]
    plain = steps.fit_transform(data.images)
    table = steps.set_output(transform="pandas").fit_transform(data.images)
    assert isinstance(table, pd.DataFrame)
    assert_allclose(table, plain, atol=1e-3)


def test_fused_counts_absolute_hounsfield_units():
    rng, means = np.random.default_rng(0), np.repeat([-900, -850, -800], 8)
    patches = [rng.normal(mean, rng.uniform(30, 50), (61, 61)) for mean in means]
    assert evaluate_retrieval(make_retriever(), patches, means, k=5).arp > 0.95


@pytest.mark.parametrize("gain", [1 / 255, 16, 257])
def test_fused_ignores_gain_and_bit_depth_of_other_images(data, fused, gain):
    pictures = ImageLoader(window=(40, 800)).transform(data.images[:4])
    scaled = fused[:-1].transform([picture * gain for picture in pictures])
    assert_allclose(scaled, fused[:-1].transform(pictures), atol=2e-3)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_fused_works_on_a_few_images_of_any_kind(data, count):
    rng = np.random.default_rng(0)
    colour, grey = rng.integers(0, 255, (70, 50, 3)), rng.integers(0, 4000, (300, 200))
    images = [np.zeros((8, 8)), data.images[0], colour, colour[..., ::-1], grey][:count]
    distances, hits = retrieve(make_retriever().fit(images), images, k=1)
    assert hits.ravel().tolist() == list(range(count))
    assert np.isfinite(distances).all()


@pytest.mark.parametrize("supervised", [False, True])
def test_a_near_copy_finds_its_original_in_at_most_512_floats(supervised):
    data = make_phantoms(n_patients=8, n_levels=4, n_slices=1, size=256)
    labels = [None, "rare", *data.target[2:]]
    retriever = make_retriever(supervised=supervised).fit(data.images, labels)
    copies = ImageLoader(size=190).transform([np.roll(image, 5, axis=1) for image in data.images])
    assert_array_equal(retrieve(retriever, copies, k=1)[1].ravel(), np.arange(len(copies)))
    assert retriever[:-1].transform(copies[:1]).size <= 512


def test_labels_rank_by_class_and_then_by_look(data):
    labels = np.isin(data.target, data.target[[0, 5]])  # Two levels that look nothing alike.
    retriever = make_retriever(supervised=True).fit(data.images, labels)
    _, hits = retrieve(retriever, k=labels.sum() - 1)
    assert labels[hits[0]].all()
    looks = retriever["encode"][:-1].transform(retriever["describe"].transform(data.images))
    assert spearmanr(np.arange(hits.shape[1]), looks[hits[0]] @ looks[0]).statistic < -0.95


def test_fused_on_real_slices_of_other_patients(shared):
    data = load_folder(shared / "data/chest-levels")
    assert (
        evaluate_retrieval(make_retriever(), data.images, data.target, groups=data.groups).arp
        > 0.65
    )
