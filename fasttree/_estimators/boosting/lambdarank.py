"""The objective of ranking: LambdaMART."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.lambdarank_loss import LambdarankLoss
from ..._core.metrics.dcg import rank_discounts
from ..._data.factorize import argsort_codes, find_run_ends
from ..._data.queries import check_gains, compute_gains, max_by_query
from ..._fit_data import Dataset
from .heavy_weights import Floats
from .objectives import ListwiseObjective

_RANKS_BEYOND_CUTOFF = 20  # that pairs are taken from, since their rows may yet rise above it
_MIN_GAP = 0.1


class Lambdarank(ListwiseObjective):
    """Pairwise logistic losses, weighted by their effect on NDCG. The loss is 1 - NDCG@k."""

    name, has_queries = "lambdarank", True

    def __init__(self, k: int, gain: str) -> None:
        self.k, self.gain = k, gain

    def check_targets(self, y: Floats, label: str) -> None:
        """The gains must be in range."""
        check_gains(y, self.gain, label)

    def make_loss(
        self, y: Floats, weights: Floats, queries: NDArray[np.int32] | None
    ) -> LambdarankLoss:
        """As in `ListwiseObjective`."""
        assert queries is not None
        rows: NDArray[Any] = np.flatnonzero(weights)
        rows = rows[argsort_codes(queries[rows])]
        ends = find_run_ends(queries[rows])
        return LambdarankLoss(
            rows.astype(np.uint32),
            compute_gains(y[rows], self.gain),
            ends,
            weights[rows[ends - 1]],
            rank_discounts(np.diff(ends, prepend=0).max()),
            queries,
            self.k,
            self.k + _RANKS_BEYOND_CUTOFF,
            float(weights.sum()),
            _MIN_GAP,
        )

    def stand_in_targets(self, rows: Dataset, weights: Floats) -> Floats:
        """Each row's gain over its query's highest, less the query's mean of that."""
        queries, gains = rows.groups, compute_gains(rows.squeezed_y, self.gain) * (weights > 0)
        assert queries is not None
        gains /= np.maximum(max_by_query(gains, queries), 1e-300)[queries]
        means = np.bincount(queries, gains) / np.maximum(np.bincount(queries, weights > 0), 1)
        return gains - means[queries]
