import shutil

import pytest

from sklearn_medcbir.datasets import Inspector, write_phantoms
from sklearn_medcbir.index import _describe
from sklearn_medcbir.utils import batches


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

    def read_pictures(images, read=_describe.read_pictures, **options):
        seen["pixels"] += images
        return read(images, **options)

    def inspect(self, file, inspect=Inspector.__call__):
        seen["headers"].append(file)
        return inspect(self, file)

    monkeypatch.setattr(_describe, "read_pictures", read_pictures)
    monkeypatch.setattr(Inspector, "__call__", inspect)
    monkeypatch.setattr(batches, "can_fork", lambda: False)  # What a child reads is not seen here.
    return seen
