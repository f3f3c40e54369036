"""A searchable archive in one file.

Names load on first use, so that a command which only looks at the file needs no scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._info import describe_index

if TYPE_CHECKING:
    from ._index import ImageIndex
    from ._records import Match, Report, UpdateWarning

__all__ = ["ImageIndex", "Match", "Report", "UpdateWarning", "describe_index"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(
        import_module("._index" if name == "ImageIndex" else "._records", __name__), name
    )


def __dir__() -> list[str]:
    return __all__
