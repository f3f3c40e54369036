import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from joblib import parallel_config
from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_medcbir import ScatteringTransformer
from sklearn_medcbir.io import read_image

ALL = (0, 1, 2)


def noise(*shape):
    return np.random.default_rng(0).normal(100, 300, shape)


def assert_equals_kymatio(images, n_scales, n_orientations):
    ours = ScatteringTransformer(
        n_scales=n_scales, n_orientations=n_orientations, orders=ALL, oversampling=0
    ).transform(list(images))
    theirs = ScatteringNumPy2D(n_scales, images.shape[1:], n_orientations)(images)
    assert ours.shape == theirs.shape
    assert ours.dtype == np.float32
    peaks = np.abs(images).max(axis=(1, 2)).reshape(-1, 1, 1, 1)
    allowed = 1e-4 * np.abs(theirs).max(axis=(2, 3), keepdims=True) + 1e-5 * peaks
    assert (np.abs(ours - theirs) <= allowed).all()


@given(st.integers(1, 4), st.integers(1, 9), st.integers(0, 45), st.integers(0, 45))
@example(1, 1, 0, 0)
@example(2, 16, 0, 1)
@example(4, 8, 45, 45)
@example(2, 4, 3, 280)
@example(2, 4, 280, 3)
def test_output_equals_kymatio(n_scales, n_orientations, more_rows, more_cols):
    images = noise(5, 2**n_scales + more_rows, 2**n_scales + more_cols)
    rows, cols = np.indices(images.shape[1:])
    images[1] = 1000 + images[1] / 300
    images[2] = (rows + cols) % 2
    images[3] = np.sin(0.9 * rows + 0.4 * cols)
    images[4] = rows + cols == 0
    assert_equals_kymatio(images, n_scales, n_orientations)


def test_a_real_slice_equals_kymatio(shared):
    pixels = read_image(shared / "data/ct-series/1-060.dcm")
    assert_equals_kymatio(pixels[:, ::3, ::4], 4, 8)


@pytest.mark.parametrize("oversampling", [1, 2, 3])
def test_oversampling_only_adds_samples(oversampling):
    images, step = noise(1, 45, 70), 2**oversampling
    plain = ScatteringTransformer(n_scales=3, orders=ALL, oversampling=0).transform(images)
    dense = ScatteringTransformer(n_scales=3, orders=ALL, oversampling=oversampling)
    assert_allclose(dense.transform(images)[..., ::step, ::step], plain, atol=3e-3)


def test_added_samples_lie_half_a_step_on():
    images = np.zeros((2, 128, 128))
    images[0, 56:72, 56:72] = images[1, 52:68, 52:68] = noise(16, 16)
    maps = ScatteringTransformer(n_scales=3, orders=ALL).transform(images)
    assert_allclose(maps[0, :, 1::2, 1::2], maps[1, :, ::2, ::2], atol=3e-3)


def test_a_slice_gives_the_shapes_of_the_paper():
    image = noise(1, 512, 512)
    assert ScatteringTransformer().transform(image).shape == (1, 384, 64, 64)
    assert ScatteringTransformer(orders=(1,)).transform(image).shape == (1, 32, 64, 64)


@pytest.mark.parametrize("orders", [(0,), (1,), (2,), (2, 0), [1, 2]])
def test_paths_name_the_channels_of_any_orders(orders):
    images = noise(2, 32, 40)
    whole, part = ScatteringTransformer(orders=ALL), ScatteringTransformer(orders=orders)
    channels = [whole.paths_.index(path) for path in part.paths_]
    assert_array_equal(part.transform(images), whole.transform(images)[:, channels])


def test_paths_are_those_of_kymatio():
    theirs = ScatteringNumPy2D(3, (8, 8), 3, out_type="list")(np.ones((8, 8)))
    ours = ScatteringTransformer(n_scales=3, n_orientations=3, orders=ALL).paths_
    assert ours == [tuple(zip(path["j"], path["theta"], strict=True)) for path in theirs]


@pytest.mark.parametrize(("n_images", "side"), [(1, 40), (23, 40), (2, 300)])
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_an_image_depends_neither_on_threads_nor_on_its_batch(n_images, side, backend):
    images, scattering = noise(n_images, side, side), ScatteringTransformer(orders=ALL)
    alone = np.concatenate([scattering.transform([image]) for image in images])
    with parallel_config(backend, n_jobs=3):
        assert_array_equal(scattering.transform(images), alone)


@pytest.mark.parametrize("gain", [2.0**-90, 2.0**90])
def test_extreme_values_scale_through(gain):
    images, scattering = noise(1, 32, 32), ScatteringTransformer()
    assert_allclose(scattering.transform(images * gain) / gain, scattering.transform(images))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.float16, ">i2"])
def test_any_dtype_gives_the_maps_of_its_values(dtype):
    images, scattering = noise(2, 32, 32).astype(int).astype(dtype), ScatteringTransformer()
    assert_array_equal(scattering.transform(images), scattering.transform(images.astype(float)))


def test_narrow_registers_give_the_same_maps(tmp_path):
    np.save(tmp_path / "in.npy", noise(2, 45, 70))
    script = (
        "import numpy as np; from sklearn_medcbir import ScatteringTransformer as S; "
        "np.save('out.npy', S(orders=(0, 1, 2)).transform(np.load('in.npy')))"
    )
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=generic, check=True)
    expected = ScatteringTransformer(orders=ALL).transform(noise(2, 45, 70))
    assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-2)


@pytest.mark.parametrize(
    ("parameters", "images", "message"),
    [
        ({}, np.zeros((32, 32)), r"wrap it in a list"),
        ({}, [], "no images"),
        ({}, np.zeros((1, 15, 99)), r"\(15, 99\).*16 pixels"),
        ({}, [np.zeros((32, 32)), np.zeros((32, 33))], r"different sizes.*ImageLoader"),
        ({}, np.array([np.zeros((16, 16)), np.full((16, 16), np.nan)]), "NaN.*image 1"),
        ({}, np.full((1, 16, 16), -1e300), r"1e\+300.*float32"),
        ({}, ["scan.dcm"], "scan.dcm.*ImageLoader"),
        ({"n_scales": 1}, np.zeros((1, 8, 8)), "no paths"),
        ({"orders": ()}, np.zeros((1, 16, 16)), "no paths"),
        ({"orders": 2}, np.zeros((1, 16, 16)), "tuple"),
        ({"orders": (3,)}, np.zeros((1, 16, 16)), "0, 1, 2"),
        ({"oversampling": 5}, np.zeros((1, 16, 16)), "from 0 to 4"),
    ],
)
def test_errors_say_what_to_do(parameters, images, message):
    with pytest.raises(ValueError, match=message):
        ScatteringTransformer(**parameters).transform(images)


def test_output_that_cannot_fit_is_refused_at_once():
    images = np.broadcast_to(np.float32(0), (10**7, 512, 512))
    with pytest.raises(MemoryError, match=r"62914\.6 GB.*BatchedTransformer"):
        ScatteringTransformer().transform(images)


def test_long_sides_equal_kymatio():
    """Their coarsest maps are averaged through the spectrum, on either axis."""
    assert_equals_kymatio(noise(1, 6, 420), 2, 2)
    assert_equals_kymatio(noise(1, 420, 6), 2, 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_set_up_can_scatter():
    script = """
import faulthandler, os, numpy as np
from sklearn_medcbir.scattering import ScatteringTransformer, _cascade
with _cascade._building:
    if not os.fork():
        faulthandler.dump_traceback_later(100, exit=True)
        ScatteringTransformer().transform(np.ones((1, 16, 16)))
        os._exit(0)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)
