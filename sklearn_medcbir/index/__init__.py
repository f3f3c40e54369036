"""A searchable archive in one file."""

from ._index import ImageIndex
from ._info import describe_index
from ._records import Match, Report, UpdateWarning

__all__ = ["ImageIndex", "Match", "Report", "UpdateWarning", "describe_index"]
