"""The rows that each isolation tree is grown on."""

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_sampling import uniform_by_key
from ..._core.ensemble.small_samples import draw_by_weight, draw_uniformly
from ..._fit_data import Dataset
from ..ensemble.sampling import has_uneven_weights


class RowSampler:
    """Draws rows of positive weight, in proportion to their weights."""

    def __init__(self, rows: Dataset, with_replacement: bool) -> None:
        self._with_replacement = with_replacement
        self._eligible = self._weights = None
        self.n_eligible = len(rows.y)
        if rows.weights is not None:
            self._eligible = np.flatnonzero(rows.weights).astype(np.uint32)
            self.n_eligible = len(self._eligible)
            if has_uneven_weights(rows):
                self._weights = rows.weights[self._eligible]
                self._cumulative = np.cumsum(self._weights)

    def draw(self, n_draws: int, seed: int) -> NDArray[np.uint32]:
        """The rows in ascending order, once for each time they were drawn."""
        if self._with_replacement:
            drawn = self._draw_with_replacement(n_draws, seed)
        elif self._weights is None:
            drawn = draw_uniformly(self.n_eligible, n_draws, seed)
        else:
            drawn = draw_by_weight(self._weights, self._cumulative, n_draws, seed)
        return drawn if self._eligible is None else self._eligible[drawn]

    def _draw_with_replacement(self, n_draws: int, seed: int) -> NDArray[np.uint32]:
        fractions = np.sort(uniform_by_key(np.arange(n_draws, dtype=np.uint64), seed))
        if self._weights is None:
            return (fractions * self.n_eligible).astype(np.uint32)
        points = fractions * self._cumulative[-1]
        return np.asarray(self._cumulative[:-1].searchsorted(points, "right"), np.uint32)
