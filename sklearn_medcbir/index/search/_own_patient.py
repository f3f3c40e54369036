"""Which indexed items show the same person as a query."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...datasets import link_patients
from ..store import ItemRow, find_items, related_people
from ._view import View


class Identity(NamedTuple):
    """What an image says about its patient, as ``link_patients`` takes it."""

    table_id: str | None
    header_id: str | None
    study: str | None

    @classmethod
    def of(cls, row: ItemRow) -> "Identity":
        return cls(row.given_patient, row.header_patient, row.study)


class OwnItems(NamedTuple):
    """The ids of a person's items. If the person is unknown, they are those of the same study."""

    ids: np.ndarray
    is_known: bool


def own_items(view: View, identities: Iterable[Identity]) -> OwnItems:
    """The items of the patient, or of all patients, that some images show."""
    identities = frozenset(identities)
    return view.memory.get_recent(("own", identities), lambda: _link(view, list(identities)))


def _link(view: View, identities: list[Identity]) -> OwnItems:
    # The index has linked its own items already, so those that share an id with the query suffice.
    stored = list(
        related_people(
            view.db,
            {id for each in identities for id in (each.table_id, each.header_id) if id},
            {each.study for each in identities if each.study},
        )
    )
    everyone = [*identities, *(person[1:] for person in stored)]
    names = link_patients(*zip(*everyone, strict=True))
    own = set(names[: len(identities)]) - {None}
    linked = zip(stored, names[len(identities) :], strict=True)
    patients = {person[0] for person, name in linked if name in own}
    patients |= {identity.table_id for identity in identities}
    ids = [id for (id,) in find_items(view.db, "patient", patients, ["id"])]
    in_study = find_items(view.db, "study", {each.study for each in identities}, ["id", "patient"])
    ids += [id for id, patient in in_study if patient is None]
    return OwnItems(np.array(ids, np.int64), bool(own))
