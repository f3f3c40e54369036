"""Scoring retrievers on a folder, by the strictest protocol that the folder allows."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import Bunch

from ..io import path_of
from ..utils.labels import labels_in, names_a_patient
from ..utils.steps import SAMPLE_SIZE
from ._descriptions import Descriptions
from ._evaluate import Evaluation


def evaluate_dataset(
    retrievers: Mapping[str, Any],
    data: Bunch,
    *,
    k: int = 10,
    copy_finder: Any = None,
    n_jobs: int | None = -1,
    progress: Callable[[str, int, int], None] | None = None,
) -> dict[str, Bunch]:
    """Score retrievers on a loaded folder, as ``medcbir evaluate`` does.

    Patients, or else studies or files, are kept apart whenever there are two or more. The table's
    folds are used if it has any. A file that one retriever cannot describe is left out for all,
    so that any two results can be compared.

    Descriptions wait in a temporary file, and the steps that learn are fitted on at most 1,024
    images, as they are for an index. So only one vector an image stays in memory.

    Parameters
    ----------
    retrievers : dict of str to estimator
        Pipelines as ``make_retriever`` gives them, each under a name.
    data : Bunch
        What ``load_folder`` gave.
    k : int, default=10
        The number of hits for each query.
    copy_finder : clusterer, default=None
        Finds the copies that are to be kept apart too. Pass ``DuplicateFinder()``.
    n_jobs : int, default=-1
        The number of workers that describe images.
    progress : callable, default=None
        Is called with the name of a stage, the work done in it, and all its work.

    Returns
    -------
    dict of str to Bunch
        The result of :func:`evaluate_retrieval` under each name. Its indices count
        ``data.images``, and its further field ``failed`` has the reason for each file left out.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_medcbir import make_retriever
    >>> from sklearn_medcbir.datasets import load_folder, write_phantoms
    >>> from sklearn_medcbir.metrics import evaluate_dataset
    >>> with TemporaryDirectory() as folder:
    ...     paths = write_phantoms(folder, n_patients=3, n_levels=3, n_slices=1, size=64)
    ...     results = evaluate_dataset({"hog": make_retriever("hog")}, load_folder(folder), k=2)
    >>> results["hog"].protocol
    'Leave one patient out: each image queried the images of all other patients.'
    """
    if not isinstance(retrievers, Mapping) or not retrievers:
        raise ValueError(f"Got {retrievers!r:.80}. Pass a dict, such as {{'mine': retriever}}.")
    advance = progress or (lambda stage, done, total: None)
    target, described = data.target.astype(object), {}
    results: dict[str, Bunch] = {}
    failed: dict[Path, str] = {}
    with ExitStack() as files:
        for name, retriever in retrievers.items():
            evaluation, _ = _design(retriever, data, target, k, None)
            described[name] = Descriptions(files.enter_context(TemporaryFile()))
            work = evaluation.fixed_steps, data.images, evaluation.labelled
            reasons = described[name].add(*work, n_jobs, partial(advance, name))
            failed |= {_file_of(data.images[at]): reason for at, reason in reasons.items()}
            lost = [
                at for at in evaluation.labelled if failed and _file_of(data.images[at]) in failed
            ]
            if len(lost) == len(evaluation.labelled):
                path, reason = next(iter(failed.items()))
                raise ValueError(f"No image could be described. The first is {path}: {reason}")
            target[lost] = None
        used = np.setdiff1d(evaluation.labelled, np.array(lost, dtype=int))
        copies = None if copy_finder is None else _find_copies(copy_finder, data, used, advance)
        group, *others = set(data.groups[used])
        for name, retriever in retrievers.items():
            advance("Searching", len(results), len(retrievers))
            evaluation, remarks = _design(retriever, data, target, k, copies)
            result = evaluation.run(
                described[name].take,
                sample_size=SAMPLE_SIZE,
                one_patient=not others and names_a_patient(group),
                remarks=remarks,
                n_failed=sum(bool(labels_in(label)) for label in data.target) - len(used),
            )
            results[name] = Bunch(**result, failed=failed)
        advance("Searching", len(results), len(retrievers))
    return results


def _file_of(image: Any) -> Path:
    return Path(path_of(image) or "an array")


def _find_copies(
    finder: Any, data: Bunch, used: np.ndarray, advance: Callable[[str, int, int], None]
) -> np.ndarray:
    """A number for each image that is equal for copies."""
    advance("Looking for copies", 0, 1)
    copies = -1 - np.arange(len(data.images))
    copies[used] = finder.fit_predict(data.images[used])
    advance("Looking for copies", 1, 1)
    return copies


def _design(
    retriever: Any, data: Bunch, target: np.ndarray, k: int, copies: Any
) -> tuple[Evaluation, list[str]]:
    """Choose the protocol, and give the sentences that say what was chosen."""
    labels = [labels_in(label) for label in target]
    labelled = [at for at, own in enumerate(labels) if own]
    classes = set().union(*labels)
    if len(labelled) < 2 or len(classes) < 2:
        found = f"{len(labelled)} labelled images of {len(target)}"
        if len(labelled) > 1:
            found = f"only one class, {classes.pop()!r}"
        raise ValueError(
            f"Found {found}, going by {data.label_source}. Scores need two or more classes. Give "
            "a table with --labels, name its column with --column label=HEADING, or use one "
            "subfolder for each label."
        )
    groups = data.groups if len(set(data.groups[labelled])) > 1 else None
    cv, remarks = None, []
    if data.folds is not None and len(set(data.folds[labelled])) > 1:
        cv = PredefinedSplit(data.folds)
        remarks.append("The folds are those of the label table.")
    design = Evaluation(retriever, data.images, target, groups=groups, copies=copies, cv=cv, k=k)
    if len(design.other_steps) > 1 and any(len(train) > SAMPLE_SIZE for train, _ in design.folds):
        remarks.append(f"The retriever was fitted on a sample of {SAMPLE_SIZE:,} images.")
    return design, remarks
