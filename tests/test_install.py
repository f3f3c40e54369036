"""What importing and compiling cost, and where they may write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import sklearn_medcbir

USE = "import numpy, sklearn_medcbir as s; s.LocalRadonPattern().transform(numpy.eye(5)[None])"


def run(script, folder, **environment):
    command, inherited = [sys.executable, "-c", script], os.environ.copy()
    inherited.pop("NUMBA_CACHE_DIR", None)
    done = subprocess.run(
        command, cwd=folder, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_package(folder):
    source = Path(sklearn_medcbir.__file__).parent
    return shutil.copytree(
        source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__")
    )


def test_nothing_compiles_at_import_and_kernels_are_cached(tmp_path):
    package = copy_package(tmp_path)
    run("from sklearn_medcbir import *", tmp_path)
    assert not list(package.rglob("*.nbi"))
    assert "data saved" in run(USE, tmp_path, NUMBA_DEBUG_CACHE="1")
    again = run(USE, tmp_path, NUMBA_DEBUG_CACHE="1")
    assert "data loaded" in again
    assert "data saved" not in again


def test_it_runs_where_nothing_is_writable(tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is in the way.
    package = copy_package(tmp_path)
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "file").touch()
    home = str(tmp_path / "file/home")
    found = run(f"{USE}; print(s.__file__)", tmp_path, HOME=home, XDG_CACHE_HOME=home)
    assert Path(found.strip()).resolve().parent == package.resolve()
    assert not list(tmp_path.rglob("*.nbi"))
