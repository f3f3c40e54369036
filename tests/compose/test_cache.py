import hashlib
import os
import shutil
import subprocess
import sys
import types

import joblib
import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_medcbir import BatchedTransformer, HistogramIntersectionNeighbors, ImageLoader
from sklearn_medcbir.compose import _cache
from sklearn_medcbir.io import Frame, Region

IMAGES = np.random.default_rng(0).integers(256, size=(12, 6, 6), dtype=np.uint8)
described = []


def first_row(images, gain=1):
    described.extend(images)
    return np.array([gain * image[0] for image in images])


@pytest.fixture
def cached(tmp_path):
    described.clear()
    steps = Pipeline([("load", ImageLoader()), ("row", FunctionTransformer(first_row))])
    return BatchedTransformer(steps, memory=tmp_path / "cache")


@pytest.fixture(params=["young", "settled"])
def scan(request, tmp_path, monkeypatch):
    """A file, which counts either as just written or as old enough to trust its times."""
    monkeypatch.setattr(_cache, "_CLOCK_TICK_NS", 10**18 if request.param == "young" else -(10**18))
    tifffile.imwrite(tmp_path / "scan.tif", IMAGES[0])
    return tmp_path / "scan.tif"


def entries(cached):
    return sorted(path for path in cached.memory.rglob("*") if path.is_file())


def test_only_new_images_are_described(cached):
    cached.transform(IMAGES[2::3])
    assert_array_equal(cached.transform(IMAGES), IMAGES[:, 0].astype(np.float32), strict=True)
    cached.set_params(n_jobs=2, batch_size=5, transformer__load__n_jobs=2)
    assert_array_equal(cached.transform(list(IMAGES[::-1])), IMAGES[::-1, 0])
    assert len(described) == 12


def test_a_search_describes_each_image_once_for_each_setting(cached):
    pipeline = make_pipeline(cached, HistogramIntersectionNeighbors(n_neighbors=2))
    grid = {
        "batchedtransformer__transformer__row__kw_args": [{"gain": 1}, {"gain": 2}],
        "histogramintersectionneighbors__metric": ["l1", "l2"],
    }
    GridSearchCV(pipeline, grid, cv=3).fit(IMAGES, np.arange(12) % 2)
    assert len(described) == 24


def test_a_file_changed_in_place_is_read_again(cached, scan):
    before = scan.stat()
    cached.transform([scan])
    while scan.stat().st_ctime_ns == before.st_ctime_ns:
        tifffile.imwrite(scan, IMAGES[1])
        os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_array_equal(cached.transform([scan]), IMAGES[1:2, 0])


@pytest.mark.parametrize("scan", ["young"], indirect=True)
def test_a_change_within_one_tick_of_the_clock_is_seen(cached, scan, monkeypatch):
    state = _cache._state(scan)
    monkeypatch.setattr(_cache, "_state", lambda _: state)
    cached.transform([scan])
    tifffile.imwrite(scan, IMAGES[1])
    assert_array_equal(cached.transform([scan]), IMAGES[1:2, 0])


def test_a_file_changed_while_it_is_read_leaves_no_entry(cached, scan):
    def overwrite(paths):
        tifffile.imwrite(paths[0], IMAGES[1, :3])
        return paths

    cached.transformer.steps.insert(0, ("overwrite", FunctionTransformer(overwrite)))
    cached.transform([scan])
    assert entries(cached) == []


def test_a_copy_of_a_file_shares_its_entry(cached, scan):
    cached.transform([scan])
    cached.transform([str(shutil.copy(scan, scan.with_name("copy.tif")))])
    assert len(described) == 1


def test_a_volume_is_hashed_once(cached, scan, monkeypatch):
    tifffile.imwrite(scan, IMAGES, photometric="minisblack")
    digest, hashed = hashlib.file_digest, []
    monkeypatch.setattr(hashlib, "file_digest", lambda *what: hashed.append(1) or digest(*what))
    frames = [Frame(scan, at) for at in range(12)]
    assert_array_equal(cached.set_params(batch_size=1).transform(frames), IMAGES[:, 0])
    assert len(hashed) == 1
    assert_array_equal(cached.transform(frames), IMAGES[:, 0])
    assert len(described) == 12


def test_damaged_entries_are_computed_again(cached):
    cached.transform(IMAGES)
    empty, cut, flipped, misplaced, sound, *_ = entries(cached)
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(flipped.read_bytes().replace(b"\0\0", b"\0\1"))
    misplaced.write_bytes(sound.read_bytes())
    for _ in range(2):
        assert_array_equal(cached.transform(IMAGES), IMAGES[:, 0])
    assert len(described) == 16
    assert len(entries(cached)) == 12


def test_workers_may_write_the_same_entry_at_once(cached):
    same = np.repeat(IMAGES[:1], 64, axis=0)
    assert_array_equal(cached.set_params(n_jobs=8).transform(same), same[:, 0])
    assert len(entries(cached)) == 1


def test_a_cache_that_cannot_be_written_loses_no_result(cached):
    cached.memory.write_text("a file in the folder's place")
    with pytest.warns(UserWarning, match="not being cached"):
        assert_array_equal(cached.transform(IMAGES), IMAGES[:, 0])


def test_a_joblib_memory_serves_and_clears(cached):
    cached.transform(IMAGES)
    memory = joblib.Memory(str(cached.memory), verbose=0)
    cached.set_params(memory=memory).transform(IMAGES)
    assert len(described) == 12
    memory.clear(warn=False)
    cached.transform(IMAGES)
    cached.set_params(memory=joblib.Memory(None)).transform(IMAGES)
    assert len(described) == 36


def test_regions_go_by_their_box_and_their_frame(cached, scan):
    tifffile.imwrite(scan, IMAGES[:2], photometric="minisblack")
    images = [Frame(scan, 0), Frame(scan, 1), IMAGES[2]]
    regions = [Region(image, (top, 1, 6, 4)) for image in images for top in (0, 2)]
    regions.append(Region(images[0], (0, 1, 6, 4), shrink=1.1))
    expected = cached.transformer.transform(regions)
    described.clear()
    for _ in range(2):
        assert_array_equal(cached.transform(regions), expected)
    assert len(described) == 7


def test_the_pixels_beside_a_header_count(cached, tmp_path):
    for image in IMAGES[:2]:
        nibabel.save(nibabel.Nifti1Pair(image[..., None], np.eye(4)), tmp_path / "scan.hdr")
        files = [tmp_path / "scan.hdr"]
        assert_array_equal(cached.transform(files), cached.transformer.transform(files))


def test_an_edit_while_the_program_runs_is_noticed(tmp_path, monkeypatch):
    package, inner = types.ModuleType("own_package"), types.ModuleType("own_package.inner")
    package.inner, inner.gain = inner, 1
    monkeypatch.setitem(sys.modules, "own_package", package)
    settings = {"calls": 0}

    def step(X):
        import own_package

        settings["calls"] += 1
        return X[:, 0] * float(own_package.inner.gain) + settings.setdefault("bias", 0)

    cached = BatchedTransformer(FunctionTransformer(step), batch_size=99, memory=tmp_path)
    for gain, bias in [(1, 0), (2, 0), (2, 5)]:
        inner.gain, settings["bias"] = gain, bias
        for _ in range(2):
            assert_array_equal(cached.transform(IMAGES), IMAGES[:, 0] * float(gain) + bias)
    assert settings["calls"] == 3


def test_entries_of_own_code_end_with_the_program(tmp_path):
    script = """
import os, numpy as np
from sklearn.preprocessing import FunctionTransformer
from sklearn_medcbir import BatchedTransformer
step = FunctionTransformer(lambda X: X * int(open("gain").read()))
print(BatchedTransformer(step, memory="cache").transform(np.ones(1, int))[0], flush=True)
if open("gain").read() == "2":
    os._exit(0)
"""
    for gain in "23":  # The first run is killed, and leaves its entry behind.
        (tmp_path / "gain").write_text(gain)
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert printed.strip() == gain
    assert sum(path.is_file() for path in (tmp_path / "cache").rglob("*")) == 1
