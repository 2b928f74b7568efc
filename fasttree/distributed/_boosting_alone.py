"""Boost a small table on one worker, where a pass costs no round trip."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.bins import borrow_bins
from .._core.matrix import Matrix
from .._core.slabs import lay_out
from .._core.team import Team
from .._estimators.boosting_fit import Material, boosting
from .._estimators.losses import Floats
from .._estimators.rounds import compromise_for
from ._boosting_jobs import Boosted
from ._boosting_rounds import Recorded
from ._engines import Partitions


class Replay:
    """Stands in for a `Driver`, with rounds that a worker has already taken."""

    def __init__(
        self, parts: Partitions[Boosted], trends: NDArray[np.int8], masses: Floats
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


def _whole(part: Boosted) -> dict[int, Boosted]:
    return {0: part}


def _boost(
    trends: NDArray[np.int8], masses: Floats, _: int, parts: list[Boosted]
) -> tuple[list[Recorded], Floats]:
    parts = sorted(parts, key=lambda part: int(part.keys[0]))  # they arrive in any order
    in_order = np.argsort(np.concatenate([part.keys for part in parts]), kind="stable")

    def joined(name: str) -> Any:
        """In the order of the keys, on which the trees' samples of rows then depend."""
        return np.concatenate(list(map(attrgetter(name), parts)), axis=-1).take(in_order, axis=-1)

    columns, y, weights, held_out = map(joined, ("columns", "y", "weights", "held_out"))
    loss, settings, bins = parts[0].loss, parts[0].settings, borrow_bins(columns, parts[0].cuts)
    lay_out(bins, 1, Team(1))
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
