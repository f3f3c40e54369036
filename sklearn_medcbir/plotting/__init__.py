"""Pictures of searches, scores and scattering maps.

Each function returns a :class:`matplotlib.figure.Figure` that pyplot does not know of, so it
needs no display and no closing. Call its ``savefig``, or let a notebook show it.
"""

from ._curves import plot_precision_recall
from ._matches import plot_matches
from ._scattering import plot_scattering

__all__ = ["plot_matches", "plot_precision_recall", "plot_scattering"]
