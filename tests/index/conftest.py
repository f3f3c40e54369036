import shutil

import pytest

from sklearn_medcbir.datasets import write_phantoms
from sklearn_medcbir.index import _readers


@pytest.fixture(scope="session")
def phantom_folder(tmp_path_factory):
    """36 slices: 4 patients at 3 levels. Do not change it."""
    folder = tmp_path_factory.mktemp("phantoms")
    write_phantoms(folder, n_patients=4, n_levels=3, n_slices=3, size=32)
    return folder


@pytest.fixture
def scans(phantom_folder, tmp_path):
    return shutil.copytree(phantom_folder, tmp_path / "archive" / "scans")


@pytest.fixture
def files(scans):
    return sorted(scans.rglob("*.dcm"))


@pytest.fixture
def path(scans):
    return scans.parent / "scans.idx"


@pytest.fixture
def reads(monkeypatch):
    """The frames that the index decodes, and the files whose headers it reads."""
    seen = {"pixels": [], "headers": []}
    read_pictures, read_details = _readers.read_pictures, _readers.read_details
    monkeypatch.setattr(
        _readers, "read_pictures", lambda X: seen["pixels"].extend(X) or read_pictures(X)
    )
    monkeypatch.setattr(
        _readers, "read_details", lambda file: seen["headers"].append(file) or read_details(file)
    )
    return seen
