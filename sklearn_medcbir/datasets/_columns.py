"""Which column of a label table plays which role."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ._cells import NO_VALUE, answer
from ._sheets import Sheet

# For each role, the headings that take it, best rank first. Two of one rank are ambiguous.
_HEADINGS = {
    # Any column of files names the same images, so these never compete.
    "file": "file / filename / filepath / path / image / imagepath / imagename / imagefile"
    " / imagefilename / imageindex / imageid / img / imgpath / imgname / imgid / fname / isicid"
    " / dicomid / slide / slideid / scan / scanid / sopinstanceuid / seriesinstanceuid"
    " / seriesuid / studyinstanceuid / studyuid / folder",
    "label": "label labels / class classes classname classlabel classification category diagnosis"
    " diagnoses dx finding findings findinglabel findinglabels target pathology disease",
    "patient": "patient / patientid / subject subjectid participant participantid mrn pid patid"
    " patientno patientnumber personid medicalrecordnumber / case caseid caseno casenumber"
    " / lesionid / studyid examid accession accessionnumber",
    "fold": "fold / kfold cvfold foldid",
    "split": "split / subset partition datasplit",
    "frame": "frame / frameindex",
    "mask": "mask / maskpath maskfile maskfilename maskname segmentation segmentationpath segpath",
    "mask_value": "maskvalue labelvalue",
}
_RANKS = {role: [rank.split() for rank in text.split("/")] for role, text in _HEADINGS.items()}
_VAGUE_FILE_HEADINGS = ("id", "name", "idcode")
CORNERS, CORNER_AND_SIZE = ("top", "left", "bottom", "right"), ("x", "y", "width", "height")
_BOXES = {
    CORNERS: ("top left bottom right", "ymin xmin ymax xmax", "y0 x0 y1 x1", "y1 x1 y2 x2"),
    CORNER_AND_SIZE: (
        *("x y width height", "x y w h", "left top width height", "xmin ymin width height"),
        "xmin ymin w h",
    ),
}
ROLES = (*_HEADINGS, *CORNERS, *CORNER_AND_SIZE)
REGION_ROLES = ("top", "x", "mask")
# Headings of what describes an image or a person, and is seldom what a study is about.
_DESCRIPTIVE = re.compile(
    r"(patient|study|scan|image|acquisition)?(age(years|approx)?|sex|gender|male|female|site"
    r"|hospital|cent(er|re)|institution|scanner|vendor|manufacturer|modality|view(position)?|side"
    r"|laterality|date|year|time|visit|session|notes?|comments?|description|url|source|format|size"
    r"|width|height|weight|bmi|hand(edness)?|race|ethnicity|id|name|index)"
)

Named = Mapping[str, Sequence[str]]
Roles = dict[str, list[int]]


def check_columns(columns: Mapping[str, Any] | None) -> Named:
    """The headings that the user gave to each role. A role with none has no column."""
    if not isinstance(columns, Mapping | None):
        raise ValueError(f"Got columns={columns!r}. Pass a dict, such as {{'label': 'dx'}}.")
    named = {}
    for role, given in (columns or {}).items():
        if role not in ROLES:
            raise ValueError(f"A column cannot have the role {role!r}. Use: {', '.join(ROLES)}.")
        headings = given if isinstance(given, list | tuple) else [given]
        named[role] = [str(heading) for heading in headings if heading not in (None, "")]
        if len(named[role]) > 1 and role != "label":
            raise ValueError(f"Got the columns {named[role]} for the role {role!r}. Name one.")
    return named


def simplify(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold()) or heading


def header_score(named: Named, cells: list[str]) -> int:
    """2 for a row with a key and another known heading, 1 with a key and any other, or else 0."""
    present = set(map(simplify, cells)) - {""}
    roles = {role for role in ("file", "patient", "label") if present & _known(role, named)}
    if present.intersection(_VAGUE_FILE_HEADINGS) and "label" in roles:
        roles.add("file")
    return min(len(roles), 2) if roles - {"label"} and len(present) > 1 else 0


def names_labels(headings: list[str], named: Named) -> bool:
    """Whether any heading is one that a column of labels has."""
    return not _known("label", named).isdisjoint(map(simplify, headings))


def names_part_of_a_patient(heading: str) -> bool:
    """Whether a heading is that of lesions or studies, which may be numbered in each patient."""
    return any(simplify(heading) in rank for rank in _RANKS["patient"][-2:])


def _known(role: str, named: Named) -> set[str]:
    return {*map(simplify, named.get(role, ())), *(key for rank in _RANKS[role] for key in rank)}


def assign_roles(sheet: Sheet, named: Named) -> Roles:
    """The places of the columns in each role. ``findings`` has a column for each label."""
    roles = {role: [_place(sheet, name) for name in names] for role, names in named.items()}

    def free() -> dict[int, str]:
        taken = {at for places in roles.values() for at in places}
        keys = enumerate(map(simplify, sheet.headings))
        return {at: key for at, key in keys if at not in taken and _has_heading(key)}

    for role, ranks in _RANKS.items():
        if role not in roles:
            roles[role] = _best(sheet, role, ranks, free())
    if not roles["file"] and not roles["patient"]:
        roles["file"] = _best(sheet, "file", [[key] for key in _VAGUE_FILE_HEADINGS], free())
    if not roles["file"] and not roles["patient"]:
        raise ValueError(
            f"{sheet.name} has the columns {sheet.headings}, and none is 'file'. "
            "Add --column file=HEADING for the one that names the images."
        )
    roles |= _box_roles(sheet, roles, free())
    if not roles["frame"] and "frame" not in named and any(map(roles.get, REGION_ROLES)):
        # Beside a label alone, a slice may only say where a picture was taken from.
        roles["frame"] = _best(sheet, "frame", [["slice", "sliceindex"]], free())
    if not roles["label"] and "label" not in named:
        if roles["patient"]:  # In BIDS, a participant's group is patient or control.
            roles["label"] = _best(sheet, "label", [["group"]], free())
        findings = [at for at in _possible_labels(free()) if _is_finding(sheet, at)]
        if not roles["label"] and len(findings) > 1:
            roles["label"] = findings
    if len(roles["label"]) > 1:
        _check_findings(sheet, roles["label"])
        roles["findings"] = roles.pop("label")
    return {role: places for role, places in roles.items() if places}


def other_columns(sheet: Sheet, roles: Roles) -> dict[int, str]:
    """The heading of each column of metadata. The split is among them, to filter by."""
    taken = {at for role, places in roles.items() for at in places if role != "split"}
    names: dict[int, str] = {}
    for at, heading in enumerate(sheet.headings):
        if at not in taken and _has_heading(simplify(heading)):
            repeats = sheet.headings[:at].count(heading)
            names[at] = f"{heading}.{repeats}" if repeats else heading
    return names


def doubt_about_labels(sheet: Sheet, roles: Roles) -> str | None:
    """What to say if no column is known to hold the labels, but one might."""
    keys = {at: simplify(sheet.headings[at]) for at in other_columns(sheet, roles)}
    places = [at for at in _possible_labels(keys) if at not in roles.get("split", ())]
    places = [at for at in places if any(cells[at] for _, cells in sheet.lines)]
    if not places or roles.keys() & {"label", "findings"}:
        return None
    return (
        f"{sheet.name} has the columns {sheet.headings}, and none is 'label'. Name the one with "
        f"the labels, as in {_option('label', sheet.headings[places[0]])}, or add --column label= "
        "to take the labels from the folders."
    )


def describe_roles(sheet: Sheet, roles: Roles) -> str:
    """Which column took which role, in words."""
    order = ["file", "label", "findings", *ROLES[2:]]
    return "; ".join(
        f"{role}: {', '.join(repr(sheet.headings[at]) for at in roles[role])}"
        for role in order
        if role in roles
    )


def _has_heading(key: str) -> bool:
    """R and pandas save their row numbers under no heading, or as ``Unnamed: 0``."""
    return not re.fullmatch(r"(unnamed\d+)?", key)


def _option(role: str, heading: str) -> str:
    return f"--column {shlex.quote(f'{role}={heading}')}"


def _place(sheet: Sheet, heading: str) -> int:
    places = [at for at, name in enumerate(sheet.headings) if name == heading] or [
        at for at, name in enumerate(sheet.headings) if simplify(name) == simplify(heading)
    ]
    if not places:
        raise ValueError(f"{sheet.name} has no column {heading!r}. It has: {sheet.headings}.")
    if len(places) > 1:
        raise ValueError(f"{sheet.name} has two columns named {heading!r}. Rename one.")
    return places[0]


def _best(sheet: Sheet, role: str, ranks: list[list[str]], free: dict[int, str]) -> list[int]:
    for rank in ranks:
        places = [at for at, key in free.items() if key in rank]
        if role == "mask":  # A column that says whether there is a mask names no file.
            places = [at for at in places if not _is_finding(sheet, at)]
        if len(places) > 1:
            first, second = (sheet.headings[at] for at in places[:2])
            if first == second:
                raise ValueError(f"{sheet.name} has two columns named {first!r}. Rename one.")
            raise ValueError(
                f"{sheet.name} has two columns that could be the {role}: {first!r} and "
                f"{second!r}. Add {_option(role, first)} or {_option(role, second)}."
            )
        if places:
            return places
    return []


def _box_roles(sheet: Sheet, roles: Roles, free: dict[int, str]) -> Roles:
    """The four columns of a box, in the first form that the table has whole."""
    places = {re.sub(r"^b?box", "", key): at for at, key in free.items()}
    given = {role for role in (*CORNERS, *CORNER_AND_SIZE) if role in roles}
    if any(not roles[role] for role in given):
        return {role: [] for role in given}
    for sides, spellings in _BOXES.items():
        for spelling in spellings:
            keys = dict(zip(sides, spelling.split(), strict=True))
            if given <= set(sides) and all(s in given or keys[s] in places for s in sides):
                return {side: [places[keys[side]]] for side in sides if side not in given}
    if given:
        raise ValueError(
            f"Got only {', '.join(sorted(given))} for the boxes in {sheet.name}. Name the columns "
            "of top, left, bottom and right, or of x, y, width and height."
        )
    return {}


def _possible_labels(keys: dict[int, str]) -> list[int]:
    patient_keys = _known("patient", {}) | _known("file", {})
    return [
        at
        for at, key in keys.items()
        if key not in patient_keys and not _DESCRIPTIVE.fullmatch(key)
    ]


def _is_finding(sheet: Sheet, at: int) -> bool:
    """Whether a column says yes or no in half of its filled cells or more."""
    counts = Counter(cells[at] for _, cells in sheet.lines if cells[at] not in NO_VALUE)
    n_answers = sum(count for cell, count in counts.items() if answer(cell) is not None)
    return 2 * n_answers >= counts.total() > 0


def _check_findings(sheet: Sheet, places: list[int]) -> None:
    for at in places:
        filled = {cells[at] for _, cells in sheet.lines} - NO_VALUE
        if odd := {cell for cell in filled if answer(cell) is None}:
            number, cell = next((n, cells[at]) for n, cells in sheet.lines if cells[at] in odd)
            raise ValueError(
                f"Line {number} of {sheet.name} has {cell!r} under {sheet.headings[at]!r}, where "
                "a finding has 1, 0, -1 or nothing. Correct the cell or, if that column is no "
                "finding, name each that is with --column label=HEADING."
            )
