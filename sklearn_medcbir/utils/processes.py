"""Worker processes that start at once, and that never outlive their parent."""

import gc
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from .parallel import one_thread

Task = Callable[[Any], Any]


def can_fork() -> bool:
    """Whether forking is safe. A lock that another thread holds would stay held in the child."""
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return sys.platform == "linux" and alone


@contextmanager
def forked_workers(task: Task, n_workers: int) -> Iterator[tuple[Task, Callable[[], None]]]:
    """Fork workers, which inherit ``task``. Give a function that runs it, and one that kills them.

    The first function waits for an idle worker and for its result, so call it from several
    threads. ``ProcessPoolExecutor`` would not do, as it cannot stop a task that has begun.
    """
    context = multiprocessing.get_context("fork")
    idle: SimpleQueue[Connection] = SimpleQueue()
    workers: list[Any] = []

    def run(argument: Any) -> Any:
        connection = idle.get()
        try:
            connection.send(argument)
            result, error = connection.recv()
        except (EOFError, OSError):
            raise ChildProcessError(
                "A worker process died, most likely for lack of memory. Use fewer cores."
            ) from None
        finally:
            idle.put(connection)
        if error is not None:
            raise error
        return result

    def kill() -> None:
        for worker in workers:
            worker.kill()

    try:
        # OpenMP's threads do not survive a fork, and a child that waited for them would hang.
        # They are also the only threads that Python's warning about forking could mean here.
        with one_thread(), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            for _ in range(n_workers):
                ours, theirs = context.Pipe()
                idle.put(ours)
                with theirs:
                    worker = context.Process(target=_serve, args=(task, theirs, os.getpid()))
                    worker.daemon = True
                    worker.start()
                workers.append(worker)
        yield run, kill
    finally:
        kill()
        for worker in workers:
            worker.join()
        while not idle.empty():
            idle.get().close()


@contextmanager
def gathered_in_background(items: Iterable[Any]) -> Iterator[Callable[[], list[Any]]]:
    """Have a forked worker run through ``items``. Give a function that ends it and has those."""
    with ExitStack() as stack:
        must_stop = stack.enter_context(mmap.mmap(-1, 1))  # A byte that both processes see.
        thread = stack.enter_context(ThreadPoolExecutor(1))
        wanted = takewhile(lambda _: not must_stop[0], items)
        run, _ = stack.enter_context(forked_workers(lambda _: list(wanted), 1))
        gathered = thread.submit(run, None)

        def stop() -> list[Any]:
            if not must_stop.closed:
                must_stop[0] = 1
            with stack:  # Later work can fork only once the thread has ended.
                return gathered.result()

        yield stop


def _serve(task: Task, connection: Connection, parent: int) -> None:
    gc.freeze()  # The parent's garbage, such as an open database, is not ours to close.
    follow_parent(parent)
    # Once it has freed so large a block, glibc keeps freed memory, and the next batch need not
    # fetch its pages from the system again.
    bytes(31 << 20)
    with suppress(EOFError, ConnectionError):
        while True:
            argument = connection.recv()
            try:
                connection.send((task(argument), None))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                connection.send((None, error))


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it. A worker would outlive a kill by minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # On Windows a launcher may stand between the two.
        threading.Thread(target=watch, daemon=True).start()
