import os
import signal
import subprocess
import sys
import threading
import time
from itertools import chain, count, islice

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config

from sklearn_medcbir.compose import map_batches
from sklearn_medcbir.utils import batches
from sklearn_medcbir.utils.parallel import count_workers

linux = pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")


@pytest.fixture(params=["threads", pytest.param("processes", marks=linux)])
def prefer(request, monkeypatch):
    """Other tests leave idle threads behind, which would rule out forking."""
    monkeypatch.setattr(batches, "can_fork", lambda: True)
    return request.param


def process_id(batch):
    return os.getpid()


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("container", [list, iter, np.array])
def test_results_come_in_order(prefer, n_jobs, container):
    def slow_at_first(batch):
        time.sleep(0.02 * (batch[0] == 0))
        return [int(item) for item in batch]

    options = {"n_jobs": n_jobs, "prefer": prefer}
    found = list(map_batches(slow_at_first, container(range(100)), batch_size=7, **options))
    assert [len(batch) for batch in found] == [7] * 14 + [2]
    assert list(chain(*found)) == list(range(100))
    assert list(map_batches(slow_at_first, container([]), **options)) == []


def test_input_is_read_in_the_callers_thread_and_only_a_little_ahead(prefer):
    readers = []
    items = (readers.append(threading.get_ident()) for _ in count())
    results = map_batches(len, items, n_jobs=2, batch_size=10, prefer=prefer)
    assert list(islice(results, 3)) == [10] * 3
    time.sleep(0.05)
    results.close()
    assert len(readers) < 150
    assert set(readers) == {threading.get_ident()}


def test_workers_go_on_as_far_as_they_are_let(prefer):
    read = []
    results = map_batches(
        len, map(read.append, count()), n_jobs=2, batch_size=1, prefer=prefer, ahead=20
    )
    next(results)
    results.close()
    assert len(read) == 41


def test_an_error_comes_back_as_itself(prefer):
    with pytest.raises(ZeroDivisionError):
        list(map_batches(lambda batch: 1 / batch[0], [1, 2, 0, 3], n_jobs=2, prefer=prefer))


@linux
@pytest.mark.parametrize("prefer", ["processes"], indirect=True)
class TestForkedWorkers:
    def test_they_do_the_work_unless_the_user_names_a_backend(self, prefer):
        workers = set(map_batches(process_id, range(50), n_jobs=2, prefer=prefer))
        assert len(workers - {os.getpid()}) == 2
        with parallel_config(backend="threading"):
            workers = set(map_batches(process_id, range(50), n_jobs=2, prefer=prefer))
        assert workers == {os.getpid()}

    def test_closing_ends_them_in_mid_task(self, prefer):
        results = map_batches(lambda batch: time.sleep(*batch), [0, 9e4], n_jobs=2, prefer=prefer)
        before = threading.active_count()
        next(results)
        results.close()
        assert threading.active_count() == before

    def test_the_death_of_one_is_an_error(self, prefer):
        with pytest.raises(ChildProcessError, match="worker process died"):
            list(map_batches(lambda at: at[0] and os._exit(1), range(4), n_jobs=2, prefer=prefer))


def test_a_program_with_other_threads_is_not_forked():
    def work():
        return set(map_batches(process_id, range(50), n_jobs=2, prefer="processes"))

    found = []
    thread = threading.Thread(target=lambda: found.append(work()))
    thread.start()
    thread.join()
    assert found == [{os.getpid()}]


@linux
@pytest.mark.parametrize("forks", [True, False])
def test_worker_processes_end_with_a_killed_parent(forks):
    program = f"""
import os
from sklearn_medcbir.utils import batches
if not {forks}:
    batches.can_fork = lambda: False
for worker in batches.map_batches(lambda _: os.getpid(), range(5000), n_jobs=2, prefer="processes"):
    assert worker != os.getpid()
    os.kill(os.getpid(), {signal.SIGKILL})
"""
    # The pipes close only once the workers, which share them, have ended too.
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=200)
    assert ended.returncode == -signal.SIGKILL


def test_workers_of_a_search_do_not_each_take_every_core():
    with parallel_config(backend="loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(count_workers)(-1) for _ in range(2)) == [1, 1]
