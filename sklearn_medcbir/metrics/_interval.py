"""How much a score would change with other patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import stdtrit
from sklearn.utils import Bunch

from ..utils.labels import UNLABELLED
from ..utils.relevance import Relevance


@dataclass(frozen=True, eq=False)
class Jackknife:
    """What ARP would lose if each patient were left out, both as a query and as a hit.

    Resampling only the queries would ignore that the gallery is made of the same patients. In
    simulations such a 95% interval holds the truth only 66 to 89 times in 100.
    """

    # At [a, b], how far the hits that patient a's queries found in patient b move ARP.
    effects: csr_array
    # The number of patients of equal weight that would say as much as these.
    n_patients: float
    # The labels and the patient of each query, by which two results are known to be a pair.
    design: np.ndarray

    @classmethod
    def of(cls, relevance: Relevance, query_groups: np.ndarray, hit_groups: np.ndarray) -> Self:
        """From the judged hits, and the patient of each query and each hit."""
        rows, places = np.nonzero(relevance.codes != UNLABELLED)
        classes = np.unique(relevance.codes[rows, places], return_inverse=True)[1]
        correct, patients, sizes = relevance.correct[rows], query_groups[rows], np.bincount(classes)
        weights = 1 / (len(sizes) * sizes[classes])
        means = np.bincount(classes, correct.mean(axis=1)) / sizes
        pairs = np.unique(patients * len(sizes) + classes, return_inverse=True)[1]
        # A patient draws the mean of a class towards their own, by their share of that class.
        rest = np.maximum(1 - np.bincount(pairs)[pairs] / sizes[classes], 1e-2)
        k, n = correct.shape[1], max(query_groups.max(), hit_groups.max()) + 1
        effects = (correct - means[classes, None]) * (weights / k / np.sqrt(rest))[:, None]
        entries = effects.ravel(), (patients.repeat(k), hit_groups[rows].ravel())
        n_patients = 1 / np.square(np.bincount(patients, weights)).sum()
        design = np.column_stack([query_groups, relevance.codes])
        return cls(coo_array(entries, shape=(n, n)).tocsr(), float(n_patients), design)

    def interval(self, arp: float) -> tuple[float, float]:
        """Wilson's 95% interval, for as many independent hits as would vary as much as these."""
        spread, margin = arp * (1 - arp), _margin(self.effects, self.n_patients)
        shift = margin**2 / spread if spread > 0 else 0.0
        half = np.sqrt(margin**2 + shift**2 / 4)
        low, high = ((arp + shift / 2 + side * half) / (1 + shift) for side in (-1, 1))
        # The rule of three: n patients cannot rule out what happens to 3 in n.
        unseen = 3 / self.n_patients
        return max(0.0, float(min(low, arp, 1 - unseen))), min(1.0, float(max(high, arp, unseen)))


def _margin(effects: csr_array, n_patients: float) -> float:
    """Half the width of a 95% interval."""
    both_ways = effects + effects.T
    by_patient, by_pair = np.square(both_ways.sum(axis=1)).sum(), both_ways.power(2).sum() / 2
    # The sum over patients counts each pair twice. Taking one count away would be right for
    # independent pairs, but hits compete for their ranks. Half of it gives 95% in simulations.
    variance = max(by_patient - by_pair / 2, np.square(effects.sum(axis=1)).sum())
    return float(stdtrit(max(1, n_patients - 1), 0.975) * np.sqrt(variance))


def compare_retrievers(a: Bunch, b: Bunch) -> Bunch:
    """Tell how far the ARP of one retriever lies above another's, and whether that may be chance.

    Both are judged on the same patients. So the difference is far more certain than their own
    two intervals suggest, and it may be real where those overlap.

    Parameters
    ----------
    a, b : Bunch
        Results of :func:`evaluate_retrieval` for the same images, labels, groups and ``k``.

    Returns
    -------
    Bunch
        difference : float
            ``a.arp - b.arp``.
        interval : (float, float)
            Its 95% interval, from resampling patients.
        could_be_chance : bool
            Whether the interval holds 0.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_medcbir import HistogramIntersectionNeighbors
    >>> from sklearn_medcbir.metrics import compare_retrievers, evaluate_retrieval
    >>> y, noise = np.arange(80) % 2, np.random.default_rng(0).normal(size=(80, 2))
    >>> retriever = HistogramIntersectionNeighbors(metric="l2")
    >>> good = evaluate_retrieval(retriever, noise + 3 * y[:, None], y)
    >>> blind = evaluate_retrieval(retriever, noise, y)
    >>> compare_retrievers(good, blind).could_be_chance
    False
    """
    if not all(isinstance(result, dict) and "jackknife" in result for result in (a, b)):
        raise ValueError(
            f"Got a {type(a).__name__} and a {type(b).__name__}. "
            "Pass two results of evaluate_retrieval."
        )
    differences = {
        "queries": not np.array_equal(a.queries, b.queries),
        "k": a.hits.shape[1] != b.hits.shape[1],
        "labels or groups": not np.array_equal(a.jackknife.design, b.jackknife.design),
    }
    for what, differs in differences.items():
        if differs:
            raise ValueError(
                f"Got results with different {what}, so they make no pair. Evaluate both "
                "retrievers with the same images, labels, groups and k."
            )
    first, second = a.jackknife.effects.copy(), b.jackknife.effects.copy()
    for effects in (first, second):
        effects.resize(max(first.shape, second.shape))
    difference, margin = a.arp - b.arp, _margin(first - second, a.jackknife.n_patients)
    interval = max(-1.0, difference - margin), min(1.0, difference + margin)
    return Bunch(
        difference=difference, interval=interval, could_be_chance=interval[0] <= 0 <= interval[1]
    )
