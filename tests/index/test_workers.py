"""Builds on worker processes and on a Dask cluster."""

import os
import signal
import subprocess
import sys

import pytest
from joblib import parallel_config
from typer.testing import CliRunner

from sklearn_medcbir import ImageIndex
from sklearn_medcbir.cli import app
from sklearn_medcbir.datasets import write_phantoms
from sklearn_medcbir.utils import batches
from tests.index.helpers import answers


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    files = write_phantoms(folder / "scans", n_patients=14, size=32)
    local = ImageIndex.build(folder / "local.idx", folder / "scans", "lrp", n_jobs=1)
    return folder / "scans", files[::10], answers(local, files[::10], k=999)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    # Without a dashboard the scheduler still serves HTTP, so that gets a free port on loopback.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


def test_the_command_has_a_clusters_workers_read_the_files(archive, cluster, tmp_path, reads):
    folder, queries, expected = archive
    command = ["index", str(folder), str(tmp_path / "x.idx"), "--retriever", "lrp"]
    result = CliRunner().invoke(app, [*command, "--scheduler", cluster.scheduler_address])
    assert result.exit_code == 0, result.output
    assert reads == {"pixels": [], "headers": []}
    assert answers(ImageIndex.open(tmp_path / "x.idx"), queries, k=999) == expected


class KillOnce:
    """Kills the first worker process that is given a task after `marker` has appeared."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **details):
        if finish == "executing" and self.marker.exists():
            try:
                self.marker.unlink()
            except FileNotFoundError:
                return
            os._exit(1)


def test_a_killed_worker_changes_nothing(archive, cluster, tmp_path):
    from distributed import Client, WorkerPlugin

    folder, queries, expected = archive
    marker = tmp_path / "kill"

    def arm(stage, done, total):
        if (stage, done) == ("Indexing", 0):
            marker.touch()

    with Client(cluster) as client, parallel_config(backend="dask"):
        client.register_plugin(type("Plugin", (KillOnce, WorkerPlugin), {})(marker))
        before = set(client.run(os.getpid).values())
        ImageIndex.build(tmp_path / "x.idx", folder, "lrp", progress=arm)
        client.wait_for_workers(2)
        assert len(before - set(client.run(os.getpid).values())) == 1
    assert answers(ImageIndex.open(tmp_path / "x.idx"), queries, k=999) == expected


def test_processes_and_threads_build_the_same_index(archive, tmp_path, reads, monkeypatch):
    folder, queries, expected = archive
    monkeypatch.setattr(batches, "_WORTH_STARTING", 1)
    with parallel_config(backend="threading"):
        threads = ImageIndex.build(tmp_path / "threads.idx", folder, "lrp", n_jobs=2)
    assert len(reads["pixels"]) == 210
    processes = ImageIndex.build(tmp_path / "x.idx", folder, "lrp", n_jobs=2)
    assert len(reads["pixels"]) == 210
    assert answers(processes, queries, k=999) == answers(threads, queries, k=999) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_worker_processes_end_with_a_killed_build(archive, tmp_path):
    program = f"""
import os
from sklearn_medcbir.index import ImageIndex
die = lambda stage, done, total: done and os.kill(os.getpid(), {signal.SIGKILL})
ImageIndex.build({str(tmp_path / "x.idx")!r}, {str(archive[0])!r}, "lrp", n_jobs=2, progress=die)
"""
    # The pipes close only once the workers, which share them, have ended too.
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=200)
    assert ended.returncode == -signal.SIGKILL
