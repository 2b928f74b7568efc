"""Boost a small table on one worker, where a pass costs no round trip."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.binned_data import from_binned_columns
from .._core.boosting.feature_groups import build_feature_groups
from .._core.data.matrix import Matrix
from .._estimators.boosting.boosters import Material, boosting
from .._estimators.boosting.objectives import Floats
from .._estimators.boosting.rounds import compromise_for
from ._boosting_driver import Recorded
from ._boosting_worker import BoostingPartition
from ._engines import Partitions


class Replay:
    """Stands in for a `Driver`, with rounds that a worker has already taken."""

    def __init__(
        self, parts: Partitions[BoostingPartition], trends: NDArray[np.int8], masses: Floats
    ) -> None:
        with parts:
            boost = partial(_boost, trends, masses)
            ((self.models, self._losses),) = parts.exchange(_whole, boost, 1)

    def close(self) -> None:
        """The partitions are free already."""

    def advance(self, losses: Floats) -> None:
        """As the driver's. The first model gets the losses of them all."""
        first = self.models[0].round
        losses[0] = self._losses[first : first + losses.shape[1]]
        for recorded in self.models:
            recorded.round += losses.shape[1]


def _whole(part: BoostingPartition) -> dict[int, BoostingPartition]:
    return {0: part}


def _boost(
    trends: NDArray[np.int8], masses: Floats, _: int, parts: list[BoostingPartition]
) -> tuple[list[Recorded], Floats]:
    parts = sorted(parts, key=lambda part: int(part.keys[0]))  # they arrive in any order
    in_order = np.argsort(np.concatenate([part.keys for part in parts]), kind="stable")

    def joined(name: str) -> Any:
        """In the order of the keys, on which the trees' samples of rows then depend."""
        return np.concatenate(list(map(attrgetter(name), parts)), axis=-1).take(in_order, axis=-1)

    columns, y, weights, held_out = map(joined, ("columns", "y", "weights", "held_out"))
    loss, settings, bins = (
        parts[0].loss,
        parts[0].settings,
        from_binned_columns(columns, parts[0].bin_mapper),
    )
    build_feature_groups(bins, 1, ThreadPool(1))
    scores = np.repeat(loss.bases[:, None], len(y), axis=1)
    table = [Matrix.from_array(columns.T)]
    material = Material(table, y, weights, held_out.view(bool), scores, trends, bins=bins)
    if parts[0].validation_weights is not None:
        material.validation_weights = joined("validation_weights")
    with boosting(material, loss, settings, 1) as rounds:
        rounds.compromise = compromise_for(loss, masses)
        for _round in rounds.run():
            pass
    return [Recorded(0, [booster.nodes()]) for booster in rounds.boosters], rounds.history()
