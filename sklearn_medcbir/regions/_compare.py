"""A second look at the best places: their sizes are refined, and then their distances measured."""

from itertools import product

import numpy as np

from ._template import Places, Template, position_cost

_STRETCHES = np.array(list(product([0.86, 1, 1.16], repeat=2)))
# As for the scales of the first look, a score grows with this power of the size.
_CHANCE = 0.5


class Comparer:
    """Compares places with a template's examples, with a given share for the surroundings."""

    def __init__(self, template: Template, share: float) -> None:
        self._template, self._share = template, share
        mix = np.array([1 - share, share], np.float32)
        self._roots = np.sqrt(np.tensordot(mix, template.weights(), 1))
        filters = [
            template.filters(stretch) * stretch.prod() ** (_CHANCE / 2) for stretch in _STRETCHES
        ]
        self._filters = np.tensordot(filters, mix, (1, 0)).reshape(len(_STRETCHES), -1)
        self._examples = self._vectors(template.examples)

    def resize(self, places: Places) -> Places:
        """Give each place the height and the width with which it fits best."""
        windows = self._template.windows(places).reshape(len(places.sizes), -1)
        best = (windows @ self._filters.T).argmax(axis=1)
        return places._replace(sizes=places.sizes * _STRETCHES[best])

    def distances(self, places: Places) -> np.ndarray:
        """The distance of each example to each place: 0 for the same, and about 1 if unrelated."""
        apart = position_cost(self._template.examples.centres[:, None], places.centres)
        return (1 - self._examples @ self._vectors(places).T + self._share * apart).clip(0)

    def _vectors(self, places: Places) -> np.ndarray:
        vectors = (self._template.windows(places) * self._roots).reshape(len(places.sizes), -1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
