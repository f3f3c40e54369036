"""The traits of some of an index's items, which show what is typical of it."""

from collections.abc import Collection, Mapping

import numpy as np

from ..audit import TRAITS_VERSION, Typicality
from .store import TRAITS, Database

_ENOUGH = 1024  # Beyond this many, an item's traits are kept only if they are of a new kind.


def read_typicality(db: Database, ids: Collection[int] | None = None) -> Typicality | None:
    """What is typical of the index, or of some of its items. None if it has no traits of them."""
    if db.get("traits_version") != TRAITS_VERSION:
        return None
    traits = [blob for id, blob in TRAITS.items(db) if ids is None or id in ids]
    return Typicality().fit([np.frombuffer(blob, "<f4") for blob in traits]) if traits else None


def keep_traits(db: Database, traits: Mapping[int, np.ndarray], *, always: bool = False) -> None:
    """Store the traits of items, by their ids, as far as they add to what is known."""
    if not traits:
        return
    if db.get("traits_version") != TRAITS_VERSION:
        TRAITS.clear(db)
        db.put("traits_version", TRAITS_VERSION)
    if not always and TRAITS.count(db) >= _ENOUGH and (typicality := read_typicality(db)):
        unlike = typicality.is_unlike(list(traits.values()))
        traits = {id: traits[id] for id, is_unlike in zip(traits, unlike, strict=True) if is_unlike}
    TRAITS.put(db, {id: values.astype("<f4").tobytes() for id, values in traits.items()})
