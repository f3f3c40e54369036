"""Deciding which images show the same person."""

from collections.abc import Sequence

from ..io import FrameDetails, PathLike
from ..utils.labels import group_of_unknown

_TABLE, _HEADER, _STUDY = range(3)

_Id = tuple[int, str]


def link_patients(
    table_ids: Sequence[str | None],
    header_ids: Sequence[str | None],
    studies: Sequence[str | None],
) -> list[str | None]:
    """Name the patient of each image, from all that is known about all images.

    Images show one person if a chain of shared ids joins them. So an empty cell in the table, an
    id typed in another case, or an issuer that only some files record, splits nobody. ``7@A`` and
    ``7@B`` are two people, unless a plain ``7`` could be either.

    An anonymiser may write one patient id or one study into every file. If that is the only one
    there is, it does not join patients that the table or the headers tell apart.

    Parameters
    ----------
    table_ids, header_ids, studies : sequence of str or None
        For each image, its patient in a label table, its ``FrameDetails.patient`` and its
        ``FrameDetails.study``. None stands for not known.

    Returns
    -------
    list of str or None
        Each image's patient, named by an id from the table or else from a header. None where
        neither names the person.

    Examples
    --------
    >>> from sklearn_medcbir.datasets import link_patients
    >>> link_patients(["P1", None, None, None], ["7", "7@PACS", None, None], [None, "a", "a", "b"])
    ['P1', 'P1', 'P1', None]
    """
    images = list(zip(table_ids, header_ids, studies, strict=True))
    ids = {image: [(kind, name) for kind, name in enumerate(image) if name] for image in images}
    _drop_stand_ins(list(ids.values()))
    parents = {known: known for found in ids.values() for known in found}

    def root(known: _Id) -> _Id:
        while parents[known] != known:
            parents[known] = parents[parents[known]]
            known = parents[known]
        return known

    def join(first: _Id, second: _Id) -> None:
        # The root names the person, and ids sort with the table's first.
        low, high = sorted((root(first), root(second)))
        parents[high] = low

    paired = {known for image, found in ids.items() if all(image[:2]) for known in found}
    for found in ids.values():
        for known in found[1:]:
            join(found[0], known)
    typed: dict[str, _Id] = {}
    for kind, name in list(parents):
        if kind == _TABLE:
            join(typed.setdefault(name.casefold(), (kind, name)), (kind, name))
        if kind == _HEADER:
            bare = name.rpartition("@")[0] or name
            if (_HEADER, bare) in parents:
                join((_HEADER, bare), (kind, name))
            # A table that numbers people afresh may give one the id that another has in a header.
            for spelling in (_TABLE, name), (_TABLE, bare):
                if spelling in parents and not (spelling in paired and (kind, name) in paired):
                    join(spelling, (kind, name))
    roots = {image: root(found[0]) for image, found in ids.items() if found}
    names = {image: name for image, (kind, name) in roots.items() if kind != _STUDY}
    return [names.get(image) for image in images]


def _drop_stand_ins(images: list[list[_Id]]) -> None:
    """Forget the only header id or study there is, wherever better ids tell its images apart."""
    for kind in (_HEADER, _STUDY):
        only = {known for found in images for known in found if known[0] == kind}
        if len(only) != 1:
            continue
        named = [found for found in images if only.intersection(found[1:])]
        for better in range(kind):
            people = {name.partition("@")[0] for (at, name), *_ in named if at == better}
            if len(people) > 1:
                for found in named:
                    found.remove(*only)
                break


def patient_group(details: FrameDetails, path: PathLike, patient: str | None = None) -> str:
    """Name the group of images that may show the same person as this one.

    Parameters
    ----------
    details : FrameDetails
        The frame's details.
    path : str or path-like
        Its file.
    patient : str, default=None
        Its patient, as :func:`link_patients` names them. By default it is the header's.

    Returns
    -------
    str
        The patient, else ``study:<id>``, else ``file:<path>``.

    Examples
    --------
    >>> from sklearn_medcbir.datasets import patient_group
    >>> from sklearn_medcbir.io import FrameDetails
    >>> patient_group(FrameDetails(shape=(64, 64), study="1.2.3"), "slice.dcm")
    'study:1.2.3'
    """
    return patient or details.patient or group_of_unknown(details.study, path)
