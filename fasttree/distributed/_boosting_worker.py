"""The worker's part in boosting: a partition's scores, gradients and histograms."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._core.boosting.binned_data import make_histogram_layout
from .._core.boosting.gradients import Gradients
from .._core.data.bin_mapper import BinMapper
from .._core.data.row_sampling import uniform_by_key
from .._core.distributed.boosting_driver import report_size
from .._core.distributed.boosting_worker import ReportWorkspace, WorkerShard, sketch_gradients
from .._estimators.boosting.binned_columns import BinnedColumns
from .._estimators.boosting.early_stopping import LossRows
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.objectives import Objective
from .._estimators.boosting.params import BoostingParams

TreeId: TypeAlias = tuple[int, int]  # within a round: the model, and the output or else 0
Scales: TypeAlias = dict[TreeId, tuple[float, float]]  # that quantise gradients and hessians
_Method = TypeVar("_Method", bound=Callable[..., Any])


class ScoreUpdate(NamedTuple):
    """A finished tree, as a change of scores."""

    splits: NDArray[Any]
    leaves: NDArray[np.int32]
    values: Floats  # by leaf; of vector leaves, by output and leaf


class RecentRounds(NamedTuple):
    """The rounds from ``first`` on. The partitions that the engine keeps have the earlier ones."""

    first: int
    rounds: list[bytes]  # pickled once, since they go with every job and are seldom read

    @property
    def end(self) -> int:
        """The round that is growing."""
        return self.first + len(self.rounds)

    def add(self, updates: dict[TreeId, ScoreUpdate]) -> "RecentRounds":
        """These rounds and one more."""
        return RecentRounds(self.first, [*self.rounds, pickle.dumps(updates)])

    def since(self, round_: int) -> Iterator[dict[TreeId, ScoreUpdate]]:
        """The updates of this round and of each later one."""
        return map(pickle.loads, self.rounds[round_ - self.first :])


class TreeBatch(NamedTuple):
    """Trees that grow together."""

    recent: RecentRounds
    scales: Scales
    origins: tuple[float, ...]  # by model, as `Gradients` takes them


class LeafRequest(NamedTuple):
    """A grown tree, whose vector leaves need the sums of every output."""

    splits: NDArray[Any]
    leaves: NDArray[np.int32]
    scales: Floats  # by output


class RootSums(NamedTuple):
    """What a batch starts from. Those of partitions add up."""

    losses: Floats  # the three totals, by model
    output_sums: Floats  # by model and output, as `Gradients.sums`
    gradient_sums: Floats  # by tree, as are the rest
    squares: Floats
    reports: NDArray[np.int64]


@dataclass
class _BatchState:
    """A batch, as far as this copy of a partition has followed it. The next reuses its buffers."""

    key: object = None  # None if the buffers hold nothing of use
    root_sums: Any = None
    shards: dict[TreeId, WorkerShard] = field(default_factory=dict)
    gradients: list[Gradients] = field(default_factory=list)  # by model


def _locked(method: _Method) -> _Method:
    """The last job of a lost coordinator may still be running when it is sent again."""

    @wraps(method)
    def locked(part: Any, *arguments: Any) -> Any:
        with part._lock:
            return method(part, *arguments)

    return cast(_Method, locked)


@dataclass
class BoostingPartition:
    """A partition. A job gives the same result however many earlier ones this copy has missed."""

    keys: NDArray[np.uint64]
    columns: NDArray[np.uint8]  # bins, by feature and row
    rows: LossRows
    bin_mapper: BinMapper
    objective: Objective
    params: BoostingParams
    has_own_scale: bool  # it quantises more finely than the tree, and rounds only its reports
    offsets: Floats | None = None  # by output and row

    def __post_init__(self) -> None:
        scores = start_scores(self.objective, len(self.keys), self.offsets)
        self._scores = np.repeat(scores[None], self.params.n_models, axis=0)
        self._n_rounds = 0  # that are in the scores
        self._batch, self._lock = _BatchState(), threading.RLock()

    @_locked
    def __getstate__(self) -> dict[str, Any]:
        # Dask may still be writing the scores to disk when the next job changes them.
        state = vars(self) | {"_batch": _BatchState(), "_scores": self._scores.copy()}
        state.pop("_workspace", None)
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __sizeof__(self) -> int:
        """For Dask, which spills by size. It allows for the buffers of a batch."""
        stored = sum(getattr(array, "nbytes", 0) for array in (self.keys, self.offsets, *self.rows))
        return stored + 2 * self.columns.nbytes + 5 * self._scores.nbytes

    def normalizers(self) -> Floats:
        """Its part of `LossRows.normalizers`."""
        return self.rows.normalizers(self.objective)

    @_locked
    def catch_up(self, recent: RecentRounds) -> "BoostingPartition":
        """Add those rounds to the scores, and return itself."""
        n_rounds, scores = self._n_rounds, self._scores
        if n_rounds < recent.end:
            shards = dict(self._batch.shards) if self._batch.key else {}
            self._batch.key, self._n_rounds = None, sys.maxsize  # until all the scores are updated
            for updates in recent.since(n_rounds):
                for tree, update in updates.items():
                    shard = shards.pop(tree, None) or WorkerShard(self.columns)
                    shard.apply_splits(update.splits)
                    if self.params.has_vector_leaves:
                        shard.add_leaf_vectors(update.leaves, update.values, scores[tree[0]])
                    else:
                        shard.add_leaf_values(update.leaves, update.values, scores[tree])
            self._n_rounds = recent.end
        return self

    def sum_predictions(self, recent: RecentRounds) -> Floats:
        """Under a log link, each model's weighted sum as a multiple of the mean target."""
        scores = self._at_round(recent)._scores[:, 0] - self.objective.init_score[0]
        sums: Floats = (np.exp(scores) * self.rows.weights).sum(axis=1)
        return sums

    @_locked
    def start(self, batch: TreeBatch) -> RootSums:
        """Compute the gradients and report on the roots, unless that has been done."""
        key = batch.recent.end, batch.scales, batch.origins
        if self._at_round(batch.recent)._batch.key != key:
            old, self._batch = self._batch, _BatchState()
            self._batch = self._start_batch(batch, key, old)
        root_sums: RootSums = self._batch.root_sums
        return root_sums

    @_locked
    def report(
        self, batch: TreeBatch, splits: dict[TreeId, tuple[NDArray[Any], int]]
    ) -> NDArray[np.int64]:
        """Given all of each tree's splits and how many are new, report on each new one."""
        self.start(batch)
        nodes = {}
        for tree, (all_splits, n_new) in splits.items():
            self._batch.shards[tree].apply_splits(all_splits)
            new = np.arange(len(all_splits) - n_new, len(all_splits))
            nodes[tree] = 2 * new + 1 + all_splits["side"][new]
        return self._build_reports(self._batch.shards, nodes)

    @_locked
    def sum_leaves(
        self, batch: TreeBatch, requests: dict[TreeId, LeafRequest]
    ) -> tuple[NDArray[np.int64], ...]:
        """For each tree, the sums of gradients and hessians by output and leaf."""
        self.start(batch)
        sums = []
        for tree, (splits, leaves, scales) in requests.items():
            self._batch.shards[tree].apply_splits(splits)
            sums.append(self._batch.shards[tree].sum_leaves(leaves, scales))
        return tuple(sums)

    def _at_round(self, recent: RecentRounds) -> "BoostingPartition":
        """As `catch_up`, but refuse a job of an earlier round, and scores that are half updated."""
        if self.catch_up(recent)._n_rounds != recent.end:
            raise RuntimeError(f"a partition's scores are not those of round {recent.end}")
        return self

    def _start_batch(self, batch: TreeBatch, key: object, old: _BatchState) -> _BatchState:
        gradients = old.gradients or [
            self.rows.make_gradients(self.objective.kernel_args(), model, scores)
            for model, scores in enumerate(self._scores)
        ]
        for each, origin in zip(gradients, batch.origins, strict=True):
            each.origin = origin
            each.compute()
        spare = list(old.shards.values())
        shards = {
            tree: spare.pop() if spare else WorkerShard(self.columns) for tree in batch.scales
        }
        round_, tree_sums, squares = batch.recent.end, [], []
        for (model, output), scale in batch.scales.items():
            values, sums = self._tree_gradients(gradients[model], round_, model, output)
            shard, left_out = shards[model, output], self._left_out(round_, model, output)
            tree_sums.append(sums)
            squares.append(
                shard.start(gradients[model], values, sums, scale, self.has_own_scale, left_out)
            )
        root_sums = RootSums(
            np.array([each.totals for each in gradients]),
            np.array([each.sums for each in gradients]),
            np.array(tree_sums),
            np.array(squares),
            self._build_reports(shards, dict.fromkeys(shards, np.zeros(1, np.int64))),
        )
        return _BatchState(key, root_sums, shards, gradients)

    def _tree_gradients(
        self, gradients: Gradients, round_: int, model: int, output: int
    ) -> tuple[NDArray[np.float32], Floats]:
        """The gradients and hessians that a tree is grown on, and their sums."""
        if self.params.has_vector_leaves:
            return sketch_gradients(gradients, self.params.model_seed(model), round_)
        return gradients.values[output], gradients.sums[output]

    def _left_out(self, round_: int, model: int, output: int) -> NDArray[np.uint8]:
        """The rows that are held out or not in the tree's subsample."""
        left_out, subsample = self.rows.held_out[model], self.params.tree.subsample
        if subsample < 1:
            tree = 1 + round_ * self.objective.n_outputs + output
            seed = self.params.model_seed(model + (tree << 4))
            left_out = left_out | (uniform_by_key(self.keys, seed) >= subsample)
        return np.asarray(left_out).view(np.uint8)

    def _build_reports(
        self, shards: dict[TreeId, WorkerShard], nodes: dict[TreeId, NDArray[np.int64]]
    ) -> NDArray[np.int64]:
        ends = np.cumsum(list(map(len, nodes.values())))
        reports = np.empty((ends[-1], report_size(self._workspace.layout)), np.int64)
        for (tree, node_ids), out in zip(nodes.items(), np.split(reports, ends[:-1]), strict=True):
            shards[tree].report(self._workspace, node_ids, out)
        return reports

    @cached_property
    def _workspace(self) -> ReportWorkspace:
        bins = BinnedColumns(self.columns, self.bin_mapper).to_binned_data()
        return ReportWorkspace(bins, make_histogram_layout(self.bin_mapper))


def start_scores(objective: Objective, n_rows: int, offsets: Floats | None) -> Floats:
    """`Objective.start_scores`, on the scale of the targets that the core is given."""
    scores, scales = objective.start_scores(n_rows, offsets), objective.output_scales
    return scores if scales is None else scores / scales[:, None]
