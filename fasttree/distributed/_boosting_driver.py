"""The driver's part in boosting: plan each round's trees, and have the partitions count them."""

from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.boosting.binned_data import make_histogram_layout
from .._core.boosting.booster import balancing_shift
from .._core.data.bin_mapper import BinMapper
from .._core.distributed.boosting_driver import DriverGrower, choose_quantization_scale, report_size
from .._estimators.boosting.objectives import Floats, Loss
from .._estimators.boosting.params import Settings
from ._boosting_worker import Batch, BoostingPartition, Opening, Past, Place, Step, Units
from ._encoding import add
from ._engines import Partitions

BATCH_BYTES = 1 << 27  # of the histograms that the driver holds, unless one output needs more
ROUNDS_BETWEEN_KEEPS = 8  # a partition that starts afresh has to replay up to this many
_MOST_ROUNDING = 1 << 27  # units, in a sum of refined partitions


@dataclass
class Recorded:
    """One model's trees, as `Rounds` reads them."""

    round: int = 0
    records: list[NDArray[Any]] = field(default_factory=list)

    def nodes(self) -> NDArray[Any]:
        """By round and output."""
        return np.concatenate(self.records)


class Driver:
    """It takes over the partitions, and frees them in `close`."""

    def __init__(
        self,
        parts: Partitions[BoostingPartition],
        bin_mapper: BinMapper,
        loss: Loss,
        settings: Settings,
        trends: NDArray[np.int8],
        n_rows: int,
    ) -> None:
        self._parts, self._outline, self._trends = parts, make_histogram_layout(bin_mapper), trends
        self._settings, self._rounding = settings, min(n_rows, _MOST_ROUNDING)
        self._shape, self._stepping = settings.shape_for(loss), settings.stepping_for(loss)
        self.models = [Recorded() for _ in range(settings.n_models)]
        words = 3 * settings.shape.max_leaves * report_size(self._outline)
        n_outputs, size = len(loss.bases), max(BATCH_BYTES // (8 * words * len(self.models)), 1)
        # Each is a guess at the next tree's units, which is usually right and then saves a pass.
        self._units: list[dict[Place, Units]] = [
            {
                (model, output): (1.0, 1.0)
                for output in range(first, min(first + size, n_outputs))
                for model in range(len(self.models))
            }
            for first in range(0, n_outputs, size)
        ]
        self._loss, self._n_rows = loss, n_rows
        self._origins = (float(loss.bases[0]),) * settings.n_models
        self._past = Past(0, [])
        self._opening: Opening | None = None  # of the next round's first batch

    def close(self) -> None:
        """Free the partitions."""
        self._parts.release()

    def advance(self, losses: Floats) -> None:
        """A round for each of ``losses``, which are by model and round."""
        for totals in losses.swapaxes(0, 1):
            finished = self._grow(0, self._opening or self._open(0))
            for batch in range(1, len(self._units)):
                finished |= self._grow(batch, self._open(batch))
            self._remember({place: step for place, (_, step) in finished.items()})
            if self._loss.keeps_total:
                self._balance([records for records, _ in finished.values()])
            self._opening = self._open(0)
            totals[:] = self._opening.losses
            for (model, _), (records, _) in finished.items():
                self.models[model].records.append(records)
            for recorded in self.models:
                recorded.round += 1

    def _balance(self, trees: list[NDArray[Any]]) -> None:
        """As `Booster.balance`. Each model has one tree, which takes its shift."""
        sums = self._parts.reduce(methodcaller("sum_predictions", self._past), add)
        origins = self._loss.bases[0] + np.array([*map(balancing_shift, sums / self._n_rows)])
        for records, shift in zip(trees, self._origins - origins, strict=True):
            records["value"] += shift
        self._origins = tuple(origins.tolist())

    def _open(self, batch: int) -> Opening:
        guess = self._units[batch]
        opening = self._reduce_opening(guess)
        units = [
            choose_quantization_scale(sizes[0], sizes[1], self._rounding) for sizes in opening.sizes
        ]
        self._units[batch] = dict(zip(guess, units, strict=True))
        return opening if self._units[batch] == guess else self._reduce_opening(self._units[batch])

    def _reduce_opening(self, units: dict[Place, Units]) -> Opening:
        return Opening(
            *self._parts.reduce(methodcaller("open", Batch(self._past, units, self._origins)), add)
        )

    def _grow(self, number: int, opening: Opening) -> dict[Place, tuple[NDArray[Any], Step]]:
        batch, round_ = Batch(self._past, self._units[number], self._origins), self._past.end
        trees = {
            (model, output): DriverGrower(
                self._outline, self._shape, self._trends, units,
                (self._settings.seed_of(model), round_, output), report, squares,
            )
            for ((model, output), units), report, squares in zip(
                batch.units.items(), opening.reports, opening.squares, strict=True
            )
        }  # fmt: skip
        asked = dict.fromkeys(trees, 0)
        while asked := {place: n for place in asked if (n := trees[place].request_splits())}:
            divisions = {place: (trees[place].requested_splits, n) for place, n in asked.items()}
            reports = self._parts.reduce(methodcaller("report", batch, divisions), add)
            ends = np.cumsum(list(asked.values()))
            for place, own in zip(asked, np.split(reports, ends[:-1]), strict=True):
                trees[place].add_reports(own)
        return {place: self._finish(tree) for place, tree in trees.items()}

    def _finish(self, tree: DriverGrower) -> tuple[NDArray[Any], Step]:
        records, numbers = tree.finish(self._stepping, self._past.end)
        is_leaf = records["first_child"] == 0
        return records, Step(
            tree.requested_splits.copy(), numbers[is_leaf], records["value"][is_leaf]
        )

    def _remember(self, steps: dict[Place, Step]) -> None:
        self._past = Past(self._past.first, [*self._past.rounds, steps])
        if len(self._past.rounds) == ROUNDS_BETWEEN_KEEPS:
            with self._parts as behind:
                self._parts = behind.keep(methodcaller("caught_up", self._past))
            self._past = Past(self._past.end, [])
