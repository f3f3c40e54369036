"""Loading the numerical libraries, which is most of what a short command waits for."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Never look for garbage among the objects that the block's imports make."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
