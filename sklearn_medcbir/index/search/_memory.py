"""What an open index keeps in memory from one call to the next."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_RECENT = 16


class Memory:
    """Values that are each made once, by the first thread that needs them."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}
        self._recent: dict[Hashable, Any] = {}
        self._recent_lock = threading.Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value that is kept for good."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]

    def get_recent(self, key: Hashable, make: Callable[[], T]) -> T:
        """A value of which there can be any number, such as a filter's. Only a few are kept."""
        value = self._recent.get(key)
        if value is None:
            value = make()
        with self._recent_lock:
            self._recent.pop(key, None)
            self._recent[key] = value
            if len(self._recent) > _MOST_RECENT:
                del self._recent[next(iter(self._recent))]
        return value
