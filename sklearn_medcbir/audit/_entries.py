"""What is known of each audited image besides its pixels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sklearn.utils import Bunch

from ..datasets import link_patients
from ..io import as_list, locate
from ..utils.labels import as_label, encode_groups, names_a_patient

HeaderIds = tuple[str | None, str | None]  # The patient and the study.


class Entry(NamedTuple):
    """One image. ``is_against`` says that it is from the second data set."""

    image: Any
    label: Any
    group: str
    split: str | None
    fold: int | None
    is_against: bool

    @property
    def patient(self) -> str | None:
        return self.group if names_a_patient(self.group) else None

    @property
    def side(self) -> str | None:
        parts = "other set" * self.is_against, self.split, _fold_name(self.fold)
        return ", ".join(filter(None, parts)) or None

    def record(self) -> dict[str, Any]:
        path, frame, box = locate(self.image)
        known = {"label": self.label, "patient": self.patient, "side": self.side}
        return {"path": path, "frame": frame, "box": box, **known}


def _fold_name(fold: int | None) -> str | None:
    return None if fold is None else f"fold {fold}"


def entries_of(data: Any, *, is_against: bool = False) -> list[Entry]:
    """The entries of a Bunch, of which only ``images`` is needed."""
    if not (isinstance(data, Bunch) and "images" in data and (images := as_list(data.images))):
        raise ValueError(
            f"Got {data!r:.80}, but expected a Bunch with at least one image. Pass what "
            "datasets.load_folder gives, or Bunch(images=..., target=..., groups=...)."
        )

    def column(name: str) -> list[Any]:
        values = [None] * len(images) if data.get(name) is None else list(data[name])
        if len(values) != len(images):
            raise ValueError(f"Got {len(values)} values in {name} for {len(images)} images.")
        return values

    groups = column("groups")
    if data.get("groups") is None:
        name = "other" if is_against else "audited"
        groups = [f"file:{locate(one)[0] or f'{name} {at}'}" for at, one in enumerate(images)]
    encode_groups(groups, len(images), {})  # It refuses a missing group.
    columns = images, column("target"), groups, column("splits"), column("folds")
    return [
        Entry(image, as_label(label), str(group), as_label(split), _fold(fold), is_against)
        for image, label, group, split, fold in zip(*columns, strict=True)
    ]


def _fold(value: Any) -> int | None:
    return None if as_label(value) in (None, -1) else int(value)


def link_across(entries: Sequence[Entry], ids: Sequence[HeaderIds]) -> list[Entry]:
    """Give one name to a patient whom two data sets name differently, going by the headers."""
    owners: dict[tuple[bool, str | None], set[str]] = {}
    for entry, pair in zip(entries, ids, strict=True):
        for name in pair:
            owners.setdefault((entry.is_against, name), set()).add(entry.group)
    # An id that did not join the patients of its own data set was written by an anonymiser.
    stand_ins = {name for (_, name), groups in owners.items() if len(groups) > 1}
    headers, studies = (
        [None if name in stand_ins else name for name in names] for names in zip(*ids, strict=True)
    )
    patients = link_patients([entry.patient for entry in entries], headers, studies)
    pairs = zip(entries, patients, strict=True)
    return [entry._replace(group=patient or entry.group) for entry, patient in pairs]


def crossed_sides(entries: Iterable[Entry]) -> str | None:
    """The words for the sides that these images lie on, if they lie on more than one."""
    entries = list(entries)
    own = [entry for entry in entries if not entry.is_against]
    if 0 < len(own) < len(entries):
        return "both data sets"
    splits = [str(split) for split in dict.fromkeys(e.split for e in own) if split is not None]
    folds = [str(fold) for fold in sorted({e.fold for e in own if e.fold is not None})]
    if len(splits) > 1:
        return in_words(splits)
    return f"folds {in_words(folds)}" if len(folds) > 1 else None


def in_words(names: Sequence[str]) -> str:
    """A list for a sentence, which names five things at most."""
    if len(names) > 5:
        names = [*names[:4], f"{len(names) - 4:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
