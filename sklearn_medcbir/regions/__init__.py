"""Finding a box in frames where nobody drew one."""

from ._finder import SHORTLIST, BoxFinder, Example, Found
from ._maps import MAP, MAP_VERSION, SUMMARY_SHAPE, describe_frame, summarize
from ._matcher import RegionMatcher

__all__ = [
    "MAP",
    "MAP_VERSION",
    "SHORTLIST",
    "SUMMARY_SHAPE",
    "BoxFinder",
    "Example",
    "Found",
    "RegionMatcher",
    "describe_frame",
    "summarize",
]
