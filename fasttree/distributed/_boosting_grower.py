"""Grow a batch of boosted trees from the partitions' histograms."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.boosting.binned_data import make_histogram_layout
from .._core.data.bin_mapper import BinMapper
from .._core.distributed.boosting_driver import (
    DriverGrower,
    choose_quantization_scale,
    fit_vector_leaves,
)
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.objectives import Objective
from .._estimators.boosting.params import BoostingParams
from ._boosting_worker import (
    BoostingPartition,
    LeafRequest,
    RootSums,
    ScoreUpdate,
    TreeBatch,
    TreeId,
)
from ._encoding import add
from ._engines import Partitions

_MAX_ROUNDING = 1 << 27  # quantised units, in a sum of partitions that have their own scales

FinishedTrees: TypeAlias = dict[TreeId, tuple[NDArray[Any], ScoreUpdate]]  # with their records


def choose_scales(sums: Floats, n_rows: int) -> list[tuple[float, float]]:
    """The quantisation scales for each pair of sums of absolute gradients and of hessians."""
    return [choose_quantization_scale(g, h, min(n_rows, _MAX_ROUNDING)) for g, h in sums]


@dataclass(frozen=True)
class BatchGrower:
    """Its passes change no scores, so it can run on any machine, and run again."""

    bin_mapper: BinMapper
    objective: Objective
    params: BoostingParams
    n_rows: int
    batch: TreeBatch

    def grow(self, roots: RootSums, parts: Partitions[BoostingPartition]) -> FinishedTrees:
        """Make a pass for about each level of the trees."""
        batch, params, layout = self.batch, self.params, make_histogram_layout(self.bin_mapper)
        grower_params = params.grower_params(self.objective)
        growers = {
            (model, output): DriverGrower(
                layout, grower_params, params.constraints, scale,
                (params.model_seed(model), batch.recent.end, output), report, squares,
            )
            for ((model, output), scale), report, squares in zip(
                batch.scales.items(), roots.reports, roots.squares, strict=True
            )
        }  # fmt: skip
        n_new = dict.fromkeys(growers, 0)
        while n_new := {tree: n for tree in n_new if (n := growers[tree].request_splits())}:
            splits = {tree: (growers[tree].requested_splits, n) for tree, n in n_new.items()}
            reports = parts.reduce(methodcaller("report", batch, splits), add)
            ends = np.cumsum(list(n_new.values()))
            for tree, own in zip(n_new, np.split(reports, ends[:-1]), strict=True):
                growers[tree].add_reports(own)
        finished = {tree: self._finish_tree(grower) for tree, grower in growers.items()}
        return self._fit_vectors(roots, finished, parts) if params.has_vector_leaves else finished

    def _finish_tree(self, grower: DriverGrower) -> tuple[NDArray[Any], ScoreUpdate]:
        shrinkage = self.params.shrinkage(self.objective)
        records, node_ids = grower.finish(shrinkage, self.batch.recent.end)
        is_leaf, splits = records["first_child"] == 0, grower.requested_splits.copy()
        return records, ScoreUpdate(splits, node_ids[is_leaf], records["value"][is_leaf])

    def _fit_vectors(
        self, roots: RootSums, grown: FinishedTrees, parts: Partitions[BoostingPartition]
    ) -> FinishedTrees:
        """Replace the sketch's steps by one for each output, in one pass.

        Sending every output's sums with each report would save the pass, but would read all the
        gradients again for each level of the tree.
        """
        scales = [np.array(choose_scales(sums, self.n_rows)) for sums in roots.output_sums]
        requests = {
            tree: LeafRequest(update.splits, update.leaves, scales[tree[0]])
            for tree, (_, update) in grown.items()
        }
        all_sums = parts.reduce(methodcaller("sum_leaves", self.batch, requests), add)
        params, round_, finished = self.params, self.batch.recent.end, {}
        settings = params.grower_params(self.objective), params.shrinkage(self.objective)
        for (tree, (nodes, update)), sums in zip(grown.items(), all_sums, strict=True):
            records = fit_vector_leaves(nodes, sums, scales[tree[0]], *settings, round_)
            values = records["values"][records["first_child"] == 0]
            finished[tree] = records, update._replace(values=values.T.copy())
        return finished
