"""Boost a small table on one worker, where a pass costs no round trip."""

from functools import partial
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from .._core.bins import borrow_bins
from .._core.matrix import Matrix
from .._core.slabs import lay_out
from .._core.team import Team
from .._estimators.boosting_fit import Material, boosting
from .._estimators.losses import Floats
from ._boosting_jobs import Boosted
from ._boosting_rounds import Recorded
from ._engines import Partitions


class Replay:
    """Stands in for a `Driver`, with rounds that a worker has already taken."""

    def __init__(self, parts: Partitions[Boosted], trends: NDArray[np.int8]) -> None:
        with parts:
            ((self.models, self._losses),) = parts.exchange(_whole, partial(_boost, trends), 1)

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


def _boost(trends: NDArray[np.int8], _: int, parts: list[Boosted]) -> tuple[list[Recorded], Floats]:
    in_order = np.argsort(np.concatenate([part.keys for part in parts]))  # for the samples
    columns, y, weights, held_out = (
        np.concatenate(list(map(attrgetter(name), parts)), axis=-1).take(in_order, axis=-1)
        for name in ("columns", "y", "weights", "held_out")
    )
    loss, settings, bins = parts[0].loss, parts[0].settings, borrow_bins(columns, parts[0].cuts)
    lay_out(bins, 1, Team(1))
    scores = np.repeat(loss.bases[:, None], len(y), axis=1)
    table = [Matrix.from_array(columns.T)]
    material = Material(table, y, weights, held_out.view(bool), scores, trends, bins=bins)
    with boosting(material, loss, settings, 1) as rounds:
        for _round in rounds.run():
            pass
    return [Recorded(0, [booster.nodes()]) for booster in rounds.boosters], rounds.history()
