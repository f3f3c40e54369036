"""Which images an evaluation keeps apart, and the words that say what it did."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..utils.labels import encode_groups, names_a_patient
from ..utils.linking import join_groups


@dataclass(frozen=True)
class Separation:
    """The groups of an evaluation. No query meets an image of its own."""

    codes: np.ndarray  # (n,): each image's group, from 0
    has_patient: np.ndarray  # (n,), bool: whether an image's patient is known and kept apart
    by_study_or_file: bool  # Whether images of no known patient share a group.
    n_copies: int | None  # The images that have a copy. None if nobody looked.
    n_joined: int  # How many fewer groups there are for the copies.
    is_given: bool  # Whether groups or copies were given at all.

    @classmethod
    def of(cls, groups: Any, copies: Any, labelled: np.ndarray, n_images: int) -> Self:
        """Keep ``groups`` apart, and with them all that ``copies`` joins to them."""
        codes, has_patient = np.arange(n_images), np.zeros(n_images, dtype=bool)
        if groups is not None:
            codes, names = encode_groups(groups, n_images, {})
            has_patient = np.array([names_a_patient(name) for name in names])[codes]
        unknown = codes[labelled][~has_patient[labelled]]
        shared = len(np.unique(unknown)) < len(unknown)
        if copies is None:
            return cls(codes, has_patient, shared, None, 0, groups is not None)
        originals = encode_groups(copies, n_images, {})[0]
        joined = join_groups(codes, originals)
        n_joined = len(np.unique(codes[labelled])) - len(np.unique(joined[labelled]))
        sizes = np.bincount(originals[labelled])
        n_copies = int(sizes[sizes > 1].sum())
        is_given = groups is not None or n_copies > 0
        return cls(joined, has_patient, shared, n_copies, n_joined, is_given)


def describe_protocol(
    separation: Separation,
    labelled: np.ndarray,
    n_folds: int | None,
    *,
    supervised: bool,
    one_patient: bool,
) -> list[str]:
    """The sentences that say which images each query searched."""
    n_unknown = int(np.sum(~separation.has_patient[labelled]))
    any_known = n_unknown < len(labelled)
    if any_known:
        design, others = "Leave one patient out", "the images of all other patients"
        whose = " of other patients"
    elif separation.by_study_or_file:
        design, others = "Leave one study or file out", "those of all other studies and files"
        whose = " of other studies and files, with patients not kept apart"
        others += ", with patients not kept apart"
    else:
        design, others = "Leave one out", "all the others, with patients not kept apart"
        whose = ", with patients not kept apart"
    if n_folds is None:
        sentences = [f"{design}: each image queried {others}."]
    else:
        design = "One split" if n_folds == 1 else f"Cross-validation in {n_folds} folds"
        sentences = [f"{design}: each test image queried the training images{whose}."]
    if supervised:
        sentences.append("Labels were learnt from those training images alone.")
    if one_patient:
        sentences.append("All images show one patient.")
    elif not any_known:
        instead = ", so each study or file counts as one" * separation.by_study_or_file
        sentences.append(f"No patient is known for any of the {n_unknown:,} images{instead}.")
    elif n_unknown:
        sentences.append(
            f"Images with no known patient, which may have met their own: {n_unknown:,}."
        )
    if separation.n_copies:
        sentences.append(
            f"Images with a copy, which they did not meet: {separation.n_copies:,}. "
            f"Patients, studies or files joined to another by a copy: {separation.n_joined:,}."
        )
    elif separation.n_copies == 0:
        sentences.append("No copies were found.")
    return sentences
