"""A build that is killed, interrupted or out of room, and one that has company."""

import itertools
import os
import signal
import sys
import time
from contextlib import suppress

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.cli import _options, app
from sklearn_medcbir.datasets import write_phantoms
from sklearn_medcbir.index import _describe, _sample, describe_index
from sklearn_medcbir.index.update import _drafts, _work
from tests.index.helpers import answers, small_hcsc

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks, to start the command at no cost"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]
N_IMAGES = 270


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    return folder, write_phantoms(folder, n_patients=18, size=32)[::20]


@pytest.fixture(autouse=True)
def _many_stages(monkeypatch):
    """Make a small build pass through all stages, with several commits in each."""
    monkeypatch.setattr(_sample, "SAMPLE_SIZE", 100)
    monkeypatch.setattr(_work, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(_drafts, "_WORTH_KEEPING_SECONDS", 0)
    monkeypatch.setattr(_options, "retriever_from", lambda *name, **options: small_hcsc())
    with threadpool_limits(1):  # OpenMP's threads do not survive a fork.
        yield


@pytest.fixture
def expected(archive, tmp_path):
    index = ImageIndex.build(tmp_path / "unbroken.idx", archive[0], small_hcsc(), n_jobs=1)
    return answers(index, archive[1])


def start(folder, path, prepare=lambda: None):
    """Run `medcbir index` in a child process."""
    if pid := os.fork():
        return pid
    status = 99
    try:
        prepare()
        app(["index", str(folder), str(path), "--retriever", "hcsc", "--jobs", "1"])
    except SystemExit as end:
        status = end.code
    finally:
        os._exit(status)


def wait(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def n_searchable(path):
    """The images of an index, which must open or say that it is unfinished."""
    if not path.exists():
        return 0
    try:
        return len(ImageIndex.open(path))
    except ValueError as error:
        if "is unfinished" not in str(error):
            raise
    return 0


def finish(archive, path, expected, reads):
    kept = n_searchable(path)
    reads["pixels"].clear()
    index = ImageIndex.build(path, archive[0], small_hcsc(), n_jobs=1)
    n_decoded = len(reads["pixels"])
    assert n_decoded <= N_IMAGES - kept
    assert (len(index), index.finished) == (N_IMAGES, True)
    assert answers(index, archive[1]) == expected
    return n_decoded


def test_twenty_kills_lose_nothing(archive, expected, tmp_path, reads):
    began = time.perf_counter()
    assert wait(start(archive[0], tmp_path / "timed.idx")) == 0
    seconds, random, n_kills = time.perf_counter() - began, np.random.default_rng(0), 0
    while n_kills < 20:
        path, seen = tmp_path / f"{n_kills}-{seconds}.idx", 0
        pid = start(archive[0], path)
        time.sleep(random.uniform(0, seconds))
        with suppress(ValueError, FileNotFoundError):
            seen = describe_index(path)["n_images"]
        os.kill(pid, signal.SIGKILL)
        if wait(pid) == 0:  # It had ended, so the machine is quicker than it seemed.
            seconds *= 0.8
            continue
        n_kills += 1
        assert n_searchable(path) >= seen
        finish(archive, path, expected, reads)


@pytest.mark.parametrize(
    ("n_batches", "n_left"),
    [(2, N_IMAGES - 64), (5, N_IMAGES - 100), (7, N_IMAGES - 100)],
    ids=["in the sample", "with little of the sample stored", "with most of it stored"],
)
def test_ctrl_c_keeps_every_finished_batch(archive, expected, tmp_path, reads, n_batches, n_left):
    def interrupt_later(describe=_describe.Describer.__call__):
        batches = itertools.count()

        def count(self, tasks):
            if next(batches) == n_batches:
                signal.raise_signal(signal.SIGINT)
            return describe(self, tasks)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        _describe.Describer.__call__ = count

    assert wait(start(archive[0], tmp_path / "x.idx", interrupt_later)) == 130
    assert not describe_index(tmp_path / "x.idx")["finished"]
    assert finish(archive, tmp_path / "x.idx", expected, reads) <= n_left


@pytest.mark.parametrize("share", [0.1, 0.7, 0.95])
def test_a_full_disk_is_named_and_survived(archive, expected, tmp_path, reads, capfd, share):
    import resource

    room = int(share * (tmp_path / "unbroken.idx").stat().st_size)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    assert wait(start(archive[0], tmp_path / "x.idx", limit)) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert "is full" in line
    finish(archive, tmp_path / "x.idx", expected, reads)


@pytest.mark.parametrize("n_before", [1, 4], ids=["fitted again", "same model"])
def test_searches_work_while_another_process_updates(archive, tmp_path, n_before):
    folder, queries = archive
    first = [file for file in folder.rglob("*.dcm") if int(file.name[8:10]) <= n_before]
    index = ImageIndex.build(tmp_path / "x.idx", first, small_hcsc(), n_jobs=1)
    pid, sizes = start(folder, index.path), []
    while not os.waitpid(pid, os.WNOHANG)[0]:
        sizes.append(len(index.search(queries[:1], 999)[0]))
    assert sizes == sorted(sizes)
    assert sizes[0] >= len(first) - 1
    assert len(index.search(queries[:1], 999)[0]) == N_IMAGES - 1


def test_a_second_writer_is_told(archive, tmp_path):
    folder, queries = archive
    index, told = ImageIndex.build(tmp_path / "x.idx", queries, "lrp"), []

    def intrude(stage, done, total):
        if done == 0:
            with pytest.raises(BlockingIOError, match="Another update is writing"):
                ImageIndex.open(index.path).remove(queries)
            told.append(index.finished)

    index.update(folder, progress=intrude)
    assert (told[-1], len(index), index.finished) == (False, N_IMAGES, True)
