import os
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from joblib import effective_n_jobs, parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_medcbir import BatchedTransformer, ImageLoader, LocalRadonPattern
from sklearn_medcbir.io import ImageReadError

IMAGES = np.random.default_rng(0).integers(256, size=(30, 12, 12), dtype=np.uint8)
LRP = make_pipeline(ImageLoader(), LocalRadonPattern())


@pytest.fixture
def paths(tmp_path):
    files = [tmp_path / f"{at}.png" for at in range(len(IMAGES))]
    for file, image in zip(files, IMAGES, strict=True):
        Image.fromarray(image).save(file)
    return files


def for_each(function):
    return FunctionTransformer(lambda X: [function(image) for image in X])


@pytest.mark.parametrize("batch_size", ["auto", 1, 7])
@pytest.mark.parametrize("n_jobs", [None, 3])
@pytest.mark.parametrize(
    "container", [list, np.array, lambda paths: pd.Series(paths, range(30, 0, -1))]
)
def test_it_gives_what_the_transformer_gives(paths, batch_size, n_jobs, container):
    batched = BatchedTransformer(LRP, batch_size=batch_size, n_jobs=n_jobs)
    assert_array_equal(batched.transform(container(paths)), LRP.transform(IMAGES), strict=True)


@pytest.mark.parametrize("cached", [False, True])
def test_lists_and_object_arrays_stay_so(cached, tmp_path):
    images = [np.full((side, 3 + side), side, dtype=np.float32) for side in range(1, 9)]
    records = FunctionTransformer(lambda X: np.array([{"rows": len(image)} for image in X]))
    options = {"memory": tmp_path if cached else None, "n_jobs": 2}
    for _ in range(2):
        loaded = BatchedTransformer(ImageLoader(), **options).transform(images)
        assert [image.tolist() for image in loaded] == [image.tolist() for image in images]
        assert isinstance(loaded, list)
        found = BatchedTransformer(records, **options).transform(images)
        assert_array_equal(found, records.transform(images), strict=True)


def test_a_union_keeps_its_weights_and_is_left_as_it_was():
    union = make_union(Normalizer(), make_pipeline(Normalizer("l1"), "passthrough"), "drop")
    union.set_params(transformer_weights={"normalizer": 3})
    before, rows = repr(union), IMAGES[:, 0]
    assert_allclose(BatchedTransformer(union, n_jobs=2).transform(rows), union.transform(rows))
    assert repr(union) == before


def test_a_later_batch_may_widen_the_dtype():
    stack = BatchedTransformer(FunctionTransformer(np.array), batch_size=1)
    assert_array_equal(stack.transform([1, 2.5]), [1, 2.5])


@pytest.mark.parametrize("in_union", [False, True])
@pytest.mark.parametrize("sides", [[64] * 60, [4] * 200 + [64] * 60], ids=["large", "mixed"])
def test_what_passes_between_steps_never_piles_up(sides, in_union):
    steps = make_pipeline(
        for_each(lambda image: np.empty((400, *image.shape), dtype=np.float32)),
        FunctionTransformer(lambda maps: np.array([[one.size] for one in maps])),
    )
    images = [np.ones((side, side), dtype=np.float32) for side in sides]
    tracemalloc.start()
    BatchedTransformer(make_union(steps) if in_union else steps).transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # All the maps take 393 MB.


def test_the_output_is_held_once():
    tracemalloc.start()
    widen = FunctionTransformer(lambda X: np.zeros((len(X), 2**17), dtype=np.uint8))
    output = BatchedTransformer(widen).transform(np.zeros((1500, 1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * output.nbytes


@pytest.mark.parametrize(("batch_size", "largest"), [("auto", 999), (8, 8)])
def test_small_images_go_in_long_batches(batch_size, largest):
    sizes = FunctionTransformer(lambda X: np.full(len(X), len(X)))
    found = BatchedTransformer(sizes, batch_size=batch_size).transform(np.zeros((1000, 8, 8)))
    assert found.max() == largest


def test_a_few_images_keep_every_worker_busy():
    barrier = threading.Barrier(4)
    meet = for_each(lambda _: barrier.wait(timeout=120))
    assert sorted(BatchedTransformer(meet, n_jobs=4).transform(IMAGES[:4])) == [0, 1, 2, 3]


def test_an_error_stops_the_other_workers():
    seen = []

    def fail_at_the_first(image):
        seen.append(1 / image)
        time.sleep(0.01)

    batched = BatchedTransformer(for_each(fail_at_the_first), batch_size=1, n_jobs=2)
    with pytest.raises(ZeroDivisionError):
        batched.transform(range(2000))
    assert len(seen) < 300


def blas_threads():
    """Of NumPy and SciPy. faiss brings a BLAS of its own, which describing never calls."""
    pools = (pool for pool in threadpool_info() if "faiss" not in pool["filepath"])
    return max(pool["num_threads"] for pool in pools if pool["user_api"] == "blas")


def test_workers_use_one_core_each_and_leave_blas_as_it_was():
    cores = for_each(lambda _: (effective_n_jobs(-1), blas_threads()))
    with threadpool_limits(2):
        assert set(BatchedTransformer(cores, n_jobs=2).transform(IMAGES[:4])) == {(1, 1)}
        assert blas_threads() == 2


def assert_runs_elsewhere(paths, folder):
    batched = BatchedTransformer(LRP, memory=folder / "cache")
    for _ in range(2):
        assert_array_equal(batched.transform(paths), LRP.transform(IMAGES))
    assert os.getpid() not in BatchedTransformer(for_each(lambda _: os.getpid())).transform(
        paths[:1]
    )


def test_it_runs_in_joblibs_processes(paths, tmp_path):
    with parallel_config(backend="loky", n_jobs=2):
        assert_runs_elsewhere(paths, tmp_path)


def test_it_runs_on_a_dask_cluster(paths, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster),
        parallel_config(backend="dask"),
    ):
        assert_runs_elsewhere(paths, tmp_path)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_pandas_output_works_around_it(paths, n_jobs):
    def pipeline():
        return make_pipeline(BatchedTransformer(LRP, n_jobs=n_jobs), PCA(2, random_state=0))

    expected = pipeline().fit_transform(paths)
    with config_context(transform_output="pandas"):
        tables = [pipeline().fit_transform(paths)]
    tables.append(pipeline().set_output(transform="pandas").fit_transform(paths))
    for table in tables:
        assert_allclose(table.to_numpy(), expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_errors_say_which_image_it_was(paths, n_jobs, tmp_path):
    batched = BatchedTransformer(LRP, batch_size=1, memory=tmp_path / "cache", n_jobs=n_jobs)
    with pytest.raises(ImageReadError, match="missing"):
        batched.transform([*paths, tmp_path / "missing.png"])
    with pytest.raises(ValueError, match="image 30 of the input"):
        batched.transform([*IMAGES, np.full((12, 12), np.nan)])


@pytest.mark.parametrize(
    "transformer",
    [PCA(), make_pipeline(PCA(), Normalizer()), make_union(Normalizer(), make_pipeline(PCA()))],
)
@pytest.mark.parametrize("method", ["fit", "transform"])
def test_a_step_that_learns_is_refused(transformer, method):
    with pytest.raises(ValueError, match="PCA, which learns"):
        getattr(BatchedTransformer(transformer), method)(IMAGES)


@pytest.mark.parametrize(
    ("changes", "images", "message"),
    [
        ({}, [], "no images"),
        ({}, "scan.dcm", "wrap it in a list"),
        ({}, IMAGES[0], "wrap it in a list"),
        ({"batch_size": 1}, np.zeros((12, 12, 3)), "one colour image"),
        ({"transformer": LocalRadonPattern()}, np.ma.masked_less(IMAGES, 9), "masked array"),
        ({"batch_size": 0}, IMAGES, "batch_size=0"),
        ({"memory": 3}, IMAGES, "memory=3"),
        ({"transformer": np.sqrt}, IMAGES, "FunctionTransformer"),
        ({"transformer": FunctionTransformer(np.ravel)}, IMAGES, "one for each image"),
        ({"transformer": FunctionTransformer(np.stack)}, [[1], [1, 2]], "different sizes"),
    ],
)
def test_misuse_gets_a_clear_error(changes, images, message):
    with pytest.raises(ValueError, match=message):
        BatchedTransformer(**{"transformer": LRP} | changes).transform(images)
