"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any

import numba

# Enough to vectorise sums and minima. Kernels that must break ties exactly do without.
FAST_MATH = {"reassoc", "contract", "nsz", "nnan", "ninf", "arcp"}


def kernel(
    *, fastmath: bool = False, inline: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function on first call, without the GIL, and cache it on disk.

    Numba's cache misses edits to a callee in another file, so after such an edit, touch the
    kernel's own file. Installing a release does that for every file.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": FAST_MATH if fastmath else False,
        "forceinline": inline,
    }

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles for itself.
            return numba.njit(**options)(function)

    return decorate
