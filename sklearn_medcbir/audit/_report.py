"""The audit as one HTML page."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from itertools import chain, zip_longest
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jinja2 import Environment, StrictUndefined
from PIL import Image

from ..io import ImageReadError, apply_window, display_window, path_of, read_pictures
from ..utils.batches import map_batches
from ..utils.messages import count
from ._entries import Entry
from ._findings import Finding, label_text

if TYPE_CHECKING:
    from ._result import Audit

_SIDE = 256
_MOST_FINDINGS = 300  # Of one kind.
_MOST_SETS = 3
_MOST_PICTURES = 6
_MOST_EXAMPLES = 12


class _Card(NamedTuple):
    """A finding with its number in the table, and the part of its images that is shown."""

    number: int
    finding: Finding
    sets: list[list[int]]

    @property
    def n_hidden(self) -> int:
        return len(self.finding.rows) - sum(map(len, self.sets))


def render_report(audit: "Audit", entries: Sequence[Entry], title: str, n_jobs: int | None) -> str:
    cards: dict[str, list[_Card]] = defaultdict(list)
    for number, finding in enumerate(audit.findings, start=1):
        if len(cards[finding.kind]) < _MOST_FINDINGS:
            sets = [_varied(entries, rows) for rows in finding.sets[:_MOST_SETS]]
            cards[finding.kind].append(_Card(number, finding, sets))
    examples = {kind: _examples(kind, audit, entries) for kind in cards}
    shown = [rows for card in chain(*cards.values()) for rows in card.sets]
    rows = sorted(set(chain(*shown, *examples.values())))
    images = [entries[row].image for row in rows]
    thumbnails = chain(*map_batches(_thumbnails, images, n_jobs=n_jobs, prefer="processes"))

    folder = _common_folder(entries)
    environment = Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    environment.filters["label"] = label_text
    source = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(source).render(
        audit=audit,
        entries=entries,
        title=title,
        folder=folder,
        cards=cards,
        examples=examples,
        thumbnails=dict(zip(rows, thumbnails, strict=True)),
        names={row: _name(row, entries[row], folder) for row in rows},
        n_patients=len({entry.patient for entry in entries[: len(audit.doubt)]} - {None}),
        count=count,
    )


def _varied(entries: Sequence[Entry], rows: list[int]) -> list[int]:
    """A few of the rows, among which every side, label and patient occurs as early as it can."""
    for field in ("group", "label", "side"):
        alike = defaultdict(list)
        for row in rows:
            alike[getattr(entries[row], field)].append(row)
        rows = [row for turn in zip_longest(*alike.values()) for row in turn if row is not None]
    return sorted(rows[:_MOST_PICTURES], key=lambda row: entries[row].side or "")


def _examples(kind: str, audit: "Audit", entries: Sequence[Entry]) -> list[int]:
    """The rows of ordinary images, with which a reader can compare the findings of a kind."""
    [judged] = np.nonzero(audit.oddness)
    if kind == "odd":
        ordinary = judged[audit.oddness[judged] <= np.median(audit.oddness[judged])]
        return ordinary[np.linspace(0, len(ordinary) - 1, _MOST_PICTURES, dtype=int)].tolist()
    if kind != "label":
        return []
    surest = {entries[row].label: row for row in np.argsort(-audit.doubt) if audit.doubt[row]}
    doubtful = (one for one in audit.findings if one.kind == "label")
    named = chain(*((entries[one.rows[0]].label, one.suggested) for one in doubtful))
    labels = [label for label in dict.fromkeys(named) if label in surest][:_MOST_EXAMPLES]
    return [int(surest[label]) for label in sorted(labels, key=label_text)]


def _common_folder(entries: Sequence[Entry]) -> Path | None:
    """The deepest folder that holds all files. There is none for arrays, or for several drives."""
    paths = {path for entry in entries if (path := path_of(entry.image))}
    folders = {Path(path).absolute().parent for path in paths}
    return Path(commonpath(folders)) if len({one.anchor for one in folders}) == 1 else None


def _name(row: int, entry: Entry, folder: Path | None) -> str:
    record = entry.record()
    name = record["path"] or f"image {row}"
    if record["path"] and folder:
        name = str(Path(name).absolute().relative_to(folder))
    name += f", frame {record['frame']}" if record["frame"] else ""
    return name + (" at {} {} {} {}".format(*record["box"]) if record["box"] else "")


def _thumbnails(images: list[Any]) -> list[str | None]:
    """Each image as a JPEG in Base64. A patient's finding may hold a file that does not decode."""
    thumbnails: list[str | None] = []
    for image in images:
        try:
            [picture] = read_pictures([image])
        except ImageReadError:
            thumbnails.append(None)
            continue
        small = Image.fromarray(apply_window(picture.pixels, *display_window(picture)))
        small.thumbnail((_SIDE, _SIDE))
        small.save(file := BytesIO(), "JPEG", quality=80)
        thumbnails.append(b64encode(file.getvalue()).decode())
    return thumbnails
