"""The driver's part in boosting: run the rounds, and keep the partitions' scores current."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.boosting.binned_data import make_histogram_layout
from .._core.boosting.booster import intercept_shift
from .._core.data.bin_mapper import BinMapper
from .._core.data.matrix import Matrix
from .._core.distributed.boosting_driver import report_size
from .._estimators.boosting.binned_columns import BinnedColumns
from .._estimators.boosting.early_stopping import LossRows
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.objectives import Objective
from .._estimators.boosting.params import BoostingParams
from .._estimators.boosting.train import BoostingData, LocalBoosters, TrainingResult, train
from .._progress import progress
from ._boosting_grower import BatchGrower, FinishedTrees, choose_scales
from ._boosting_worker import (
    BoostingPartition,
    RecentRounds,
    RootSums,
    Scales,
    ScoreUpdate,
    TreeBatch,
    TreeId,
    start_scores,
)
from ._encoding import add
from ._engines import Partitions

BATCH_BYTES = 1 << 27  # of the histograms that the driver holds, unless one output needs more
ROUNDS_BETWEEN_CHECKPOINTS = 8  # a partition that starts afresh has to replay up to this many


class ClusterBoosters:
    """`Boosters` on a cluster. It takes over the partitions, and frees them after `running`."""

    def __init__(
        self,
        parts: Partitions[BoostingPartition],
        bin_mapper: BinMapper,
        objective: Objective,
        params: BoostingParams,
        n_rows: int,
    ) -> None:
        self.bin_mapper, self.objective, self.params = bin_mapper, objective, params
        self._parts, self._n_rows = parts, n_rows
        n_models, n_trees = params.n_models, params.count_trees_per_round(objective.n_outputs)
        tree_bytes = 8 * 3 * count_report_words(bin_mapper, params)
        batch_size = max(BATCH_BYTES // (tree_bytes * n_models), 1)
        self._scales: list[Scales] = [  # by batch, of its last trees
            {
                (model, output): (1.0, 1.0)
                for output in range(first, min(first + batch_size, n_trees))
                for model in range(n_models)
            }
            for first in range(0, n_trees, batch_size)
        ]
        self._sums: list[list[Floats]] = [[] for _ in self._scales]  # by batch, of two rounds
        self._origins = (float(objective.init_score[0]),) * n_models
        self._recent = RecentRounds(0, [])
        self._records: list[dict[TreeId, NDArray[Any]]] = []  # by finished round
        self._next_roots: RootSums | None = None  # of the next round's first batch

    @contextmanager
    def running(self) -> Iterator[None]:
        """As in `Boosters`."""
        try:
            yield
        finally:
            self._parts.release()

    def advance(self, losses: Floats) -> None:
        """As in `Boosters`."""
        for totals in losses.swapaxes(0, 1):
            finished = self._grow_batch(0, self._next_roots or self._start_batch(0))
            for batch in range(1, len(self._scales)):
                finished |= self._grow_batch(batch, self._start_batch(batch))
            self._add_round({tree: update for tree, (_, update) in finished.items()})
            records = {tree: records for tree, (records, _) in finished.items()}
            if self.objective.refits_intercept:
                self._refit_intercept(list(records.values()))
            self._next_roots = self._start_batch(0)
            totals[:] = self._next_roots.losses
            self._records.append(records)

    def count_rounds(self) -> int:
        """As in `Boosters`."""
        return len(self._records)

    def loss_drift(self) -> float:
        """Always 0, since no loss that drifts can be distributed."""
        return 0.0

    def finish(self, model: int) -> NDArray[Any]:
        """As in `Boosters`."""
        own = [tree for batch in self._scales for tree in batch if tree[0] == model]
        return np.concatenate([trees[tree] for trees in self._records for tree in own])

    def _refit_intercept(self, trees: list[NDArray[Any]]) -> None:
        """Each model has one tree in the round, which takes its shift."""
        sums = self._parts.reduce(methodcaller("sum_predictions", self._recent), add)
        shifts = np.array([*map(intercept_shift, sums / self._n_rows)])
        origins = self.objective.init_score[0] + shifts
        for records, shift in zip(trees, self._origins - origins, strict=True):
            records["value"] += shift
        self._origins = tuple(origins.tolist())

    def _start_batch(self, batch: int) -> RootSums:
        """The scales depend on the gradients' sums. A right guess at them saves a pass."""
        guess, history = self._scales[batch], self._sums[batch]
        if len(history) == 2:
            guess = self._scales_for(batch, history[1] * (history[1] / history[0]).clip(0.5, 2))
        roots = self._sum_roots(guess)
        history[:] = *history[-1:], np.maximum(roots.gradient_sums, 1e-30)
        self._scales[batch] = self._scales_for(batch, roots.gradient_sums)
        return roots if self._scales[batch] == guess else self._sum_roots(self._scales[batch])

    def _scales_for(self, batch: int, sums: Floats) -> Scales:
        return dict(zip(self._scales[batch], choose_scales(sums, self._n_rows), strict=True))

    def _sum_roots(self, scales: Scales) -> RootSums:
        batch = TreeBatch(self._recent, scales, self._origins)
        return RootSums(*self._parts.reduce(methodcaller("start", batch), add))

    def _grow_batch(self, number: int, roots: RootSums) -> FinishedTrees:
        batch = TreeBatch(self._recent, self._scales[number], self._origins)
        grower = BatchGrower(self.bin_mapper, self.objective, self.params, self._n_rows, batch)
        return self._parts.coordinate(partial(grower.grow, roots))

    def _add_round(self, updates: dict[TreeId, ScoreUpdate]) -> None:
        self._recent = self._recent.add(updates)
        if len(self._recent.rounds) == ROUNDS_BETWEEN_CHECKPOINTS:
            with self._parts as old:
                self._parts = old.keep(methodcaller("catch_up", self._recent))
            self._recent = RecentRounds(self._recent.end, [])


def count_report_words(bin_mapper: BinMapper, params: BoostingParams) -> int:
    """About how many eight-byte words a partition sends for one tree."""
    return params.tree.max_leaves * report_size(make_histogram_layout(bin_mapper))


def train_on_one_worker(
    parts: Partitions[BoostingPartition], normalizers: Floats, verbose: object
) -> TrainingResult:
    """Train a table that is too small to repay a round trip for each pass, and free it."""
    with parts:
        (result,) = parts.exchange(_send_whole, partial(_train, normalizers), 1)
    with progress(result.train_loss, result.params.n_rounds, verbose, "round") as rounds:
        list(rounds)  # the bar can only show that it has finished
    return result


def _send_whole(part: BoostingPartition) -> dict[int, BoostingPartition]:
    return {0: part}


def _train(normalizers: Floats, _: int, parts: list[BoostingPartition]) -> TrainingResult:
    parts = sorted(parts, key=lambda part: int(part.keys[0]))  # they arrive in any order
    order = np.argsort(np.concatenate([part.keys for part in parts]), kind="stable")

    def concatenate(name: str) -> Any:
        """In the order of the keys, on which the trees' samples of rows then depend."""
        arrays = list(map(attrgetter(name), parts))
        axis = 0 if name == "rows.y" else -1
        return None if arrays[0] is None else np.concatenate(arrays, axis).take(order, axis)

    first, columns = parts[0], concatenate("columns")
    rows = LossRows(*(concatenate(f"rows.{name}") for name in LossRows._fields))
    scores = start_scores(first.objective, len(order), concatenate("offsets"))
    bins = BinnedColumns(columns, first.bin_mapper).to_binned_data()
    data = BoostingData([Matrix.from_array(columns.T)], rows, scores, bins)
    return train(LocalBoosters(data, first.objective, first.params, 1), normalizers)
