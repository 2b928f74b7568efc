"""What a worker keeps and does for gradient boosting."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.binned_data import BinnedData, from_binned_columns, make_histogram_layout
from .._core.boosting.feature_groups import build_feature_groups
from .._core.boosting.gradients import Gradients
from .._core.data.bin_mapper import BinMapper
from .._core.data.row_sampling import uniform_by_key
from .._core.distributed.boosting_driver import report_size
from .._core.distributed.boosting_worker import WorkerShard
from .._estimators.boosting.objectives import Floats, Loss
from .._estimators.boosting.params import Settings
from ._encoding import Kept

Place: TypeAlias = tuple[int, int]  # of a tree in its round: the model and the output
Units: TypeAlias = tuple[float, float]


class Step(NamedTuple):
    """A finished tree, as a change of scores."""

    divisions: NDArray[Any]
    leaves: NDArray[np.int32]
    values: Floats


class Past(NamedTuple):
    """The rounds from ``first`` on. What the engine keeps has all the earlier ones."""

    first: int
    rounds: list[dict[Place, Step]]

    @property
    def end(self) -> int:
        """The round that is growing."""
        return self.first + len(self.rounds)


class Batch(NamedTuple):
    """Trees that grow together."""

    past: Past
    units: dict[Place, Units]
    origins: tuple[float, ...]  # by model, as `Gradients` takes them


class Opening(NamedTuple):
    """What a batch starts from. Those of partitions add up."""

    losses: Floats  # by model: over the fitted rows, and twice over the held-out
    sizes: Floats  # by tree, as are the rest
    squares: Floats
    reports: NDArray[np.int64]


class _Scores(NamedTuple):
    n_rounds: int
    by_model: Floats  # and by output and row


@dataclass
class _Underway:
    """A batch, as far as this copy of a partition has followed it."""

    key: object = None
    opening: Any = None
    shards: dict[Place, WorkerShard] = field(default_factory=dict)


@dataclass
class BoostingPartition(Kept):
    """A partition. A job gives the same answer however many earlier ones this copy has missed."""

    columns: NDArray[np.uint8]
    held_out: NDArray[np.uint8]  # by model and row
    validation_weights: NDArray[np.float32] | None  # as `Material`'s
    bin_mapper: BinMapper
    loss: Loss
    settings: Settings
    refines: bool

    def __post_init__(self) -> None:
        shape = len(self.held_out), len(self.loss.bases), len(self.y)
        self._scores = _Scores(0, np.broadcast_to(self.loss.bases[:, None], shape).copy())
        self._underway = _Underway()

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_underway": _Underway()}  # at a stroke, since a job may be running
        state.pop("_bins", None)
        return state

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.columns.nbytes + 5 * self._scores.by_model.nbytes

    def caught_up(self, past: Past) -> "BoostingPartition":
        """Itself, with the scores of those rounds."""
        n_rounds, scores = self._scores
        if n_rounds < past.end:
            scores = scores.copy()  # Dask may be writing the old ones to disk
            shards, self._underway = self._underway.shards, _Underway()
            for steps in past.rounds[n_rounds - past.first :]:
                for place, step in steps.items():
                    shard = shards.pop(place, None) or WorkerShard(self.columns)
                    shard.apply_splits(step.divisions)
                    shard.add_leaf_values(step.leaves, step.values, scores[place])
            self._scores = _Scores(past.end, scores)
        return self

    def sum_predictions(self, past: Past) -> Floats:
        """Under a log link: by model, weighted, and as multiples of the mean target."""
        scores = self.caught_up(past)._scores.by_model[:, 0]
        sums: Floats = (np.exp(scores - self.loss.bases[0]) * self.weights).sum(axis=1)
        return sums

    def open(self, batch: Batch) -> Opening:
        """Differentiate the loss, and report on the roots."""
        key = batch.past.end, batch.units, batch.origins
        if self.caught_up(batch.past)._underway.key != key:
            self._underway = _Underway()
            self._underway = self._start(batch, key)
        opening: Opening = self._underway.opening
        return opening

    def report(
        self, batch: Batch, divisions: dict[Place, tuple[NDArray[Any], int]]
    ) -> NDArray[np.int64]:
        """Given all of each tree's divisions and how many are new, a report on each new one."""
        self.open(batch)
        nodes = {}
        for place, (listed, n_new) in divisions.items():
            self._underway.shards[place].apply_splits(listed)
            new = np.arange(len(listed) - n_new, len(listed))
            nodes[place] = 2 * new + 1 + listed["side"][new]
        return self._reports(self._underway.shards, nodes)

    def _start(self, batch: Batch, key: object) -> _Underway:
        weights = None if (self.weights == 1).all() else self.weights
        slopes = [
            Gradients(
                self.loss.for_core() | {"origin": origin},
                self.y,
                weights,
                self.held_out[model],
                self._scores.by_model[model],
                None if self.validation_weights is None else self.validation_weights[model],
            )
            for model, origin in enumerate(batch.origins)
        ]
        for each in slopes:
            each.find()
        shards, squares = {place: WorkerShard(self.columns) for place in batch.units}, []
        for (model, output), units in batch.units.items():
            left_out = self._left_out(batch.past.end, model, output)
            shard = shards[model, output]
            squares.append(shard.start(slopes[model], output, units, self.refines, left_out))
        opening = Opening(
            np.array([each.totals for each in slopes]),
            np.array([slopes[model].sizes[output] for model, output in shards]),
            np.array(squares),
            self._reports(shards, dict.fromkeys(shards, np.zeros(1, np.int64))),
        )
        return _Underway(key, opening, shards)

    def _left_out(self, round_: int, model: int, output: int) -> NDArray[np.uint8]:
        held_out: NDArray[np.uint8] = self.held_out[model]
        if (share := self.settings.shape.subsample) == 1:
            return held_out
        turn = 1 + round_ * len(self.loss.bases) + output
        return held_out | (
            uniform_by_key(self.keys, self.settings.seed_of(model + (turn << 4))) >= share
        )

    def _reports(
        self, shards: dict[Place, WorkerShard], nodes: dict[Place, NDArray[np.int64]]
    ) -> NDArray[np.int64]:
        bins, outline = self._bins
        ends = np.cumsum(list(map(len, nodes.values())))
        reports = np.empty((ends[-1], report_size(outline)), np.int64)
        for (place, numbers), own in zip(nodes.items(), np.split(reports, ends[:-1]), strict=True):
            shards[place].report(bins, outline, numbers, own)
        return reports

    @cached_property
    def _bins(self) -> tuple[BinnedData, BinnedData]:
        bins = from_binned_columns(self.columns, self.bin_mapper)
        build_feature_groups(bins, 1, ThreadPool(1))
        return bins, make_histogram_layout(self.bin_mapper)
