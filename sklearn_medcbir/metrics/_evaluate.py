"""Evaluating a retriever so that no query meets itself or its own patient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from ..utils.labels import UNLABELLED, encode_label_sets, encode_labels
from ..utils.relevance import SCORES, Relevance
from ..utils.steps import as_samples, chain, learns_from_labels, split_at_learning
from ..utils.validation import check_integer
from ._folds import Fold, make_folds
from ._interval import Jackknife
from ._protocol import Separation, describe_protocol
from ._search import FoldSearch, Take, fit_transform, is_search

_DEFAULT_FOLDS = 5


def evaluate_retrieval(
    retriever: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    copies: Any = None,
    cv: Any = None,
    k: int = 10,
) -> Bunch:
    """Score a retriever by leave-one-out or by cross-validation.

    A query never meets itself, nor with ``groups`` its own patient. A retriever that learns from
    labels is never scored on an image or patient that it was fitted on. Leading steps that
    learn nothing run once for all folds.

    Parameters
    ----------
    retriever : estimator
        A retriever, a Pipeline that ends in one, or a search over either. A clone is fitted.
    X : sequence of n images
        In the form that the retriever takes.
    y : array-like of shape (n,)
        The labels. An image may have several, as a set, a list or the text ``a|b``, and a hit is
        right if it shares one. Images labelled None take no part.
    groups : array-like of shape (n,), default=None
        The patients. A name that begins with ``study:`` or ``file:``, as ``load_folder`` gives
        it, is kept apart too, but counts as no known patient.
    copies : array-like of shape (n,), default=None
        A value that is equal for copies of one picture, as ``DuplicateFinder.fit_predict`` gives
        it. Patients who share a copy count as one.
    cv : int, splitter or iterable of (train, test) indices, default=None
        Each test set queries its training set. An integer gives that many stratified folds,
        or as many as the data allows, with each patient in one. None is leave-one-out, or five
        folds for a retriever that learns from labels.
    k : int, default=10
        The number of hits for each query.

    Returns
    -------
    Bunch
        arp, arr, f_score, map, ndcg, top1 : float
            Fractions, from the queries of all folds pooled.
        interval : (float, float)
            The 95% interval of ARP, from resampling patients, or without ``groups`` images.
        per_class : dict
            Each label's precision at k. ARP is their mean.
        class_counts : dict
            Each label's number of queries.
        per_query : ndarray of shape (n_queries,)
            Each query's precision at k.
        query_scores : dict of ndarray of shape (n_queries,)
            Each query's own ``arp``, ``arr``, ``map``, ``ndcg`` and ``top1``.
        precision, recall : ndarray of shape (k,)
            ARP and ARR at 1 to k hits.
        queries : ndarray of shape (n_queries,)
            The images that were queries, in rising order: ``range(n)`` if each was one once.
        hits, distances : ndarray of shape (n_queries, k)
            The hits of each, as indices into ``X``, nearest first.
        protocol : str
            What was done, in words.
        jackknife : object
            What :func:`compare_retrievers` needs.

    Examples
    --------
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors
    >>> from sklearn_medcbir.metrics import evaluate_retrieval
    >>> X, y = [[9, 1], [8, 2], [4, 6], [1, 9]], ["lung", "lung", "liver", "liver"]
    >>> result = evaluate_retrieval(HistogramIntersectionNeighbors(), X, y, k=1)
    >>> result.arp, result.hits.ravel()
    (1.0, array([1, 0, 3, 2]))
    """
    X = as_samples(X, "evaluate_retrieval")
    evaluation = Evaluation(retriever, X, y, groups=groups, copies=copies, cv=cv, k=k)
    used = np.unique(np.concatenate([part for fold in evaluation.folds for part in fold]))
    described = _take(X, used)
    for step in evaluation.fixed_steps:
        described = fit_transform(step, described, None)
    return evaluation.run(lambda indices: _take(described, np.searchsorted(used, indices)))


class Evaluation:
    """The design of an evaluation, which is checked before any image is described."""

    def __init__(
        self, retriever: Any, X: Any, y: Any, *, groups: Any, copies: Any, cv: Any, k: int
    ) -> None:
        check_integer("k", k)
        y = [None] * len(X) if y is None else y
        self.k = k
        self.classes, self.codes = encode_label_sets(y, len(X))
        self.labelled = np.flatnonzero(self.codes[:, 0] != UNLABELLED)
        self._check_classes()
        self.separation = Separation.of(groups, copies, self.labelled, len(X))
        members = self.separation.codes
        if len(np.unique(members[self.labelled])) < 2:
            raise ValueError(
                "Got images that copies join into one group, so a query has no other to meet. "
                "Remove the copies."
                if self.separation.n_joined
                else "Got labelled images of only one patient, so a query has no other to meet. "
                "Leave out groups to evaluate within that patient."
            )
        # Steps and splitters get each combination of labels as one value.
        combinations, strata = encode_labels(y, len(X))
        self.labels = combinations[strata]
        *steps, last = chain(clone(retriever))
        self.fixed_steps = split_at_learning(clone(retriever))[0][: len(steps)]
        self.other_steps = [*steps[len(self.fixed_steps) :], last]
        self.supervised = any(map(learns_from_labels, steps)) or is_search(last)
        cv = _DEFAULT_FOLDS if cv is None and self.supervised else cv
        self.leaves_one_out = cv is None
        self.folds: list[Fold] = [(self.labelled, self.labelled)]
        if cv is not None:
            self.folds = make_folds(cv, X, strata, members if self.separation.is_given else None)
        if self.supervised:
            self.folds = [(_held_out(train, test, members), test) for train, test in self.folds]

    def _check_classes(self) -> None:
        if len(self.labelled) < 2:
            raise ValueError(
                f"Got {len(self.labelled)} labelled images. Pass the labels of two or more."
            )
        if len(self.classes) < 2:
            raise ValueError(
                f"Got only one class, {self.classes.tolist()[0]!r}, so every hit would be right. "
                "Pass images of two or more classes."
            )

    def run(
        self,
        take: Take,
        *,
        sample_size: int | None = None,
        one_patient: bool = False,
        remarks: Sequence[str] = (),
        n_failed: int = 0,
    ) -> Bunch:
        """Search every fold, with the descriptions that ``take`` gives, and score the hits."""
        search = FoldSearch(
            self.other_steps, take, self.labels, self.separation, self.k, sample_size
        )
        members, parts = self.separation.codes, []
        for train, test in self.folds:
            distances, hits = search.run(train, None if self.leaves_one_out else test)
            judged = Relevance.of_hits(
                self.codes[test], self.codes[train], hits, members[test], members[train]
            )
            parts.append(
                (test, train[hits], distances, judged.gains, judged.n_relevant, judged.best_dcg)
            )
        pooled = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(pooled[0], kind="stable")
        asked, hits, distances, *judgement = (column[order] for column in pooled)
        relevance = Relevance(self.codes[asked], *judgement)
        jackknife = Jackknife.of(relevance, members[asked], members[hits])
        sentences = describe_protocol(
            self.separation,
            self.labelled,
            None if self.leaves_one_out else len(self.folds),
            supervised=self.supervised,
            one_patient=one_patient,
        )
        counts = {
            "Unlabelled images, left out": len(self.codes) - len(self.labelled) - n_failed,
            "Images that failed, left out": n_failed,
            "Labelled images in no test set": len(self.labelled) - len(np.unique(asked)),
            "Queries with no image of their class to find, scored 0": np.sum(judgement[1] == 0),
        }
        caveats = [f"{what}: {count:,}." for what, count in counts.items() if count]
        return Bunch(
            **self._scores(relevance),
            interval=jackknife.interval(relevance.score("arp")),
            queries=asked,
            hits=hits,
            distances=distances,
            protocol=" ".join([*sentences, *remarks, *caveats]),
            jackknife=jackknife,
        )

    def _scores(self, relevance: Relevance) -> dict[str, Any]:
        own = {name: relevance.per_query(name) for name in SCORES if name != "f_score"}
        present, means = relevance.class_means(own["arp"][:, None])
        names = self.classes[present].tolist()
        counts = np.bincount(relevance.codes[relevance.codes != UNLABELLED])[present]
        return {
            **{name: relevance.score(name) for name in SCORES},
            "per_class": dict(zip(names, means[:, 0].tolist(), strict=True)),
            "class_counts": dict(zip(names, counts.tolist(), strict=True)),
            "per_query": own["arp"],
            "query_scores": own,
            "precision": relevance.precision(),
            "recall": relevance.recall(),
        }


def _take(X: Any, indices: np.ndarray) -> Any:
    if isinstance(X, list):
        return [X[at] for at in indices]
    return X if len(indices) == X.shape[0] else getattr(X, "iloc", X)[indices]


def _held_out(train: np.ndarray, test: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The training images that share no patient with the test images."""
    others = train[~np.isin(members[train], members[test])]
    if len(others) == 0:
        raise ValueError(
            "Got a fold whose training images all share a patient or an image with its test set, "
            "but this retriever learns from labels. Pass an integer or a group splitter as cv."
        )
    return others
