import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import LocalRadonPattern, make_retriever
from sklearn_medcbir.compose import _fingerprint
from sklearn_medcbir.compose._fingerprint import fingerprint

NOTEBOOK = """
import functools, threading, types
import numba, numpy as np, scipy.special
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer

GAIN, SETTINGS, KERNEL, WORDS = 2, {"power": 3}, np.ones(5), {"a", "b", "c"}
LOCK, LOG, MEMO, calls = threading.Lock(), [], {}, 0
tools = types.ModuleType("tools")
tools.shift = lambda X: X + 11

@numba.njit
def compiled(X):
    return X + 12

def helper(X, depth=1):
    global calls
    calls += 1
    with LOCK:
        LOG.append(len(X))
    MEMO[calls] = len(WORDS) or compiled(X)
    return helper(X, 0) if depth else tools.shift(X * GAIN) ** SETTINGS["power"] + KERNEL.sum()

def scaled(factor):
    return lambda X, offset=13: X * factor + offset

class Base(Normalizer):
    bias, count = 14, 0

    @property
    def scale(self):
        return 15

class Mine(Base):
    seen = 0

    def transform(self, X):
        Mine.seen += 1
        return helper(X) + self.bias + self.scale - 16

steps = make_pipeline(
    Mine(norm="l1"),
    FunctionTransformer(scaled(17)),
    FunctionTransformer(functools.partial(np.round, decimals=18)),
    FunctionTransformer(scipy.special.expit),
)
"""


def run(notebook):
    namespace = {"__name__": "notebook"}
    exec(notebook, namespace)
    return namespace["steps"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((str(number), "99") for number in range(11, 19)),
        ("= 2,", "= 4,"),
        (": 3}", ": 4}"),
        ("ones", "zeros"),
        ("X * GAIN", "X / GAIN"),
        ('"l1"', '"l2"'),
        ("np.round", "np.around"),
        ("expit", "erf"),
    ],
)
def test_any_edit_that_matters_changes_it(old, new):
    assert fingerprint(run(NOTEBOOK)) != fingerprint(run(NOTEBOOK.replace(old, new)))


def test_comments_and_clones_do_not_change_it():
    steps = run("# A comment moves every line.\n" + NOTEBOOK)
    assert fingerprint(steps) == fingerprint(clone(steps)) == fingerprint(run(NOTEBOOK))


def test_that_of_library_code_is_the_same_in_another_process():
    script = f"""from {__name__} import *; print(fingerprint(make_retriever()["describe"]))"""
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    found = fingerprint(make_retriever()["describe"])
    assert printed.strip() == str(found)
    assert found.own_code is None


def test_a_fitted_model_inside_a_function_counts():
    data = np.random.default_rng(0).random((2, 9, 3))
    first, second = (FunctionTransformer(PCA(2).fit(rows).transform) for rows in data)
    assert fingerprint(first) != fingerprint(second)


def test_the_librarys_version_counts(monkeypatch):
    before = fingerprint(LocalRadonPattern())
    monkeypatch.setattr(_fingerprint, "__version__", "0.0.0")
    assert fingerprint(LocalRadonPattern()) != before


def test_an_array_counts_by_values_shape_and_type_but_not_layout():
    image = np.arange(6, dtype=np.int16).reshape(2, 3)
    others = [image, image + 1, image.reshape(3, 2), image.view(np.uint16)]
    others += [np.ma.masked_equal(image, value) for value in (1, 2)]
    assert len(set(map(fingerprint, others))) == 6
    assert fingerprint(np.asfortranarray(image)) == fingerprint(image)
