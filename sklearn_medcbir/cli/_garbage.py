"""Keeping the garbage collector off the libraries' objects, which saves a quarter of a search."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_owns_process = False  # A program that calls the command itself keeps its collector as it is.


def tune_collector() -> None:
    """Call this only where the command is the whole program."""
    global _owns_process
    _owns_process = True
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


@contextmanager
def importing() -> Iterator[None]:
    """Never look for garbage among the objects that the block's imports make."""
    if not _owns_process:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
