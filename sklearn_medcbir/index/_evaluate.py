"""Scoring a retriever on a folder, with the reading and the tolerance of a build."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Bunch

from ..metrics import evaluate_retrieval
from ._readers import FrameDescriber, Problem
from ._recipe import Recipe
from ._records import Progress
from ._rounds import Rounds


def evaluate_dataset(
    retriever: Any, data: Bunch, *, k: int, name: str, progress: Progress
) -> Bunch:
    """Score a retriever on what ``load_folder`` gave, by the strictest protocol that it allows.

    The result is that of ``evaluate_retrieval``, with the files that could not be decoded under
    ``failed``.
    """
    labelled = [at for at, label in enumerate(data.target) if label is not None]
    if len(labelled) < 2:
        raise ValueError(
            f"Found {len(labelled)} labelled images of {len(data.images)}, going by "
            f"{data.label_source}. Give a table with --labels, or use one subfolder for each label."
        )
    recipe = Recipe(retriever)
    descriptions, failed = {}, {}

    def keep(places: Sequence[int], results: list[Any]) -> None:
        for at, result in zip(places, results, strict=True):
            if isinstance(result, Problem):
                failed[data.images[at].path] = result.reason
            else:
                descriptions[at] = result.description

    describer = FrameDescriber(recipe.describe)
    rounds = Rounds(recipe, recipe.n_jobs, progress)
    rounds.run(name, describer, labelled, data.images.__getitem__, keep)
    used = [at for at in descriptions if data.images[at].path not in failed]
    if not used:
        path, reason = next(iter(failed.items()))
        raise ValueError(f"No image could be described. The first is {path}: {reason}")

    groups, remarks = data.groups[used], []
    n_groups = len(set(groups))
    # With no patient known, the frames of one study or one file are still kept apart.
    if data.n_patients == 1 or n_groups < 2 or (data.n_patients == 0 and n_groups == len(used)):
        groups = None
    elif data.n_patients == 0:
        remarks.append("No patient is known, so each study or file counts as one.")
    cv = None
    if data.folds is not None and len(set(data.folds[used])) > 1:
        cv = PredefinedSplit(data.folds[used])
        remarks.append("The folds are those of the label table.")
    if len(labelled) < len(data.images):
        remarks.append(f"Unlabelled images, left out: {len(data.images) - len(labelled)}.")
    X = np.stack([descriptions.pop(at) for at in used])
    rest = recipe.pipeline()[1:].set_params(neighbors__n_jobs=recipe.n_jobs)
    result = evaluate_retrieval(rest, X, data.target[used], groups=groups, cv=cv, k=k)
    return Bunch(**{**result, "protocol": " ".join([result.protocol, *remarks]), "failed": failed})
