"""Pilot fits: short fits at a high learning rate, on a sample of the training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._core.base.thread_pool import ThreadPool
from ...._core.boosting.find_bins import find_bins
from ...._core.data.matrix import Matrix
from ..binned_columns import BinnedColumns
from ..early_stopping import LossRows
from ..heavy_weights import Floats
from ..objectives import Objective
from ..params import BoostingParams
from ..train import BoostingData, LocalBoosters, train
from .sample import draw_rows

_N_ROUNDS, _N_BRIEF_ROUNDS = 150, 50
_SCHEDULE: dict[str, Any] = {
    "learning_rate": 0.2,
    "rounds_to_double": math.inf,
    "patience": 10,
    "tol": 0.0,
    "n_discarded": 0,
}
_MAX_ROWS_FOR_EDGES = 4096
_N_BATCHES = 16


class PilotFit(NamedTuple):
    """What a pilot fit found."""

    loss: float  # the logarithm of the best validation loss
    n_rounds: int  # up to the best one
    unexplained: float  # the best validation loss, as a fraction of the first round's
    # By column: the sum over its splits of the square root of their gain. The plain gain would be
    # decided by the first few trees.
    usage: Floats
    batch_losses: Floats  # the totals after the last round, of equal parts of the held-out rows

    def standard_error(self, other: "PilotFit") -> float:
        """Of the difference between the two values of ``loss``."""
        deviation = (self.batch_losses - other.batch_losses).std(ddof=1)
        return float(deviation * math.sqrt(_N_BATCHES) / (abs(other.batch_losses.sum()) or 1.0))


@dataclass(frozen=True)
class Pilot:
    """Runs pilot fits on some rows. Each of their models holds some of them out."""

    rows: LossRows
    scores: Floats  # to start from, by output and row
    objective: Objective
    n_jobs: int | None

    def fit(
        self, table: BinnedColumns | Matrix, params: BoostingParams, is_brief: bool = False
    ) -> PilotFit:
        """Grow trees under the limits in ``params``. A brief fit is enough to rank columns."""
        n_models, n_rounds = (1, _N_BRIEF_ROUNDS) if is_brief else (None, _N_ROUNDS)
        rows, bins = self.rows.take(slice(n_models), slice(None)), None
        if isinstance(table, BinnedColumns):
            bins = table.to_binned_data()
            table = Matrix.from_array(table.bins.T)
        data = BoostingData([table], rows, self.scores.copy(), bins).in_core_units(self.objective)
        params = replace(params, n_models=len(rows.held_out), n_rounds=n_rounds, **_SCHEDULE)
        boosters = LocalBoosters(data, self.objective, params, self.n_jobs)
        result = train(boosters, rows.normalizers(self.objective))
        if result.interrupt is not None:
            raise result.interrupt
        n_trees = result.n_rounds * params.count_trees_per_round(self.objective.n_outputs)
        usage = np.zeros(table.n_columns + 1)  # the first is for the leaves
        for nodes in result.records:
            gains = nodes["split_gain"].clip(0) * (np.cumsum(nodes["node_id"] == 0) <= n_trees)
            usage += np.bincount(nodes["column"] + 1, np.sqrt(gains), len(usage))
        batch_losses = self._compute_batch_losses(data.rows, boosters)
        first, best = result.validation_loss[[0, result.n_rounds - 1]]
        unexplained = float(best / first) if first > 0 else 0.0
        return PilotFit(result.best_log_loss, result.n_rounds, unexplained, usage[1:], batch_losses)

    def _compute_batch_losses(self, rows: LossRows, boosters: LocalBoosters) -> Floats:
        """A batch is a run of rows, so that dependent neighbours are mostly in the same one."""
        by_model = [rows.weights_by_total(model)[1] for model in range(len(rows.held_out))]
        models, weights = np.argmax(by_model, axis=0), np.max(by_model, axis=0)
        scored, scores = np.flatnonzero(weights), np.empty_like(self.scores)
        for model in range(len(by_model)):
            own = scored[models[scored] == model]
            scores[:, own] = boosters.read_scores(model, own).T
        if (scales := self.objective.output_scales) is not None:
            scores[:, scored] /= scales[:, None]
        totals, kernel_args = np.zeros(_N_BATCHES), self.objective.kernel_args()
        lowest = self.objective.min_loss(rows.y)
        batches = np.array_split(scored, _N_BATCHES)
        if rows.queries is not None:  # each of which stays whole
            batches = [scored[rows.queries[scored] % _N_BATCHES == i] for i in range(_N_BATCHES)]
        for i, batch in enumerate(filter(len, batches)):
            part = rows.as_validation_set(batch, weights)
            gradients = part.make_gradients(kernel_args, 0, scores.take(batch, axis=1))
            gradients.compute()
            totals[i] = gradients.totals[1]
            if lowest is not None:
                totals[i] -= (lowest[batch] * part.weights).sum()
        return totals


def bin_columns(matrix: Matrix, max_bins: int) -> BinnedColumns:
    """Bin the columns of a sample, with edges from part of it."""
    rows: NDArray[np.intp] = draw_rows(np.arange(matrix.n_rows), _MAX_ROWS_FOR_EDGES, 0)
    bin_mapper = find_bins(matrix, rows.astype(np.uint32), max_bins, ThreadPool(1))
    return BinnedColumns(bin_mapper.transform(matrix), bin_mapper)
