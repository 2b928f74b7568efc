"""Take one booster, or several in step, through their rounds until it is time to stop."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._core.data.bin_mapper import BinMapper
from ..._data.validation.model_size import BOOSTING_TOLERANCES, combine_validation_losses
from .objectives import Floats, Loss

_SECONDS_BETWEEN_LOOKS = 0.05


class Recorder(Protocol):
    """One model in the making."""

    round: int

    def nodes(self) -> NDArray[Any]:
        """Of all its trees, by round and output. Called once, at the end."""


@dataclass
class Rounds:
    """They run in stretches, whose lengths depend on the clock. The result does not."""

    boosters: Sequence[Recorder]
    bin_mapper: BinMapper
    most: int
    patience: int | None
    advance: Callable[[NDArray[np.float64]], None]  # fills in losses, by booster and round
    compromise: Callable[[Floats], Floats] | None = None

    def __post_init__(self) -> None:
        self._first = self.boosters[0].round
        self._losses = np.zeros((len(self.boosters), self.most, 3))

    def run(self) -> Iterator[None]:
        """Yield once for each round."""
        stretch = 1
        while (n := min(stretch, self._n_certain())) > 0:
            first, started = self._n_finished(), time.perf_counter()
            self.advance(self._losses[:, first : first + n])
            seconds = max(time.perf_counter() - started, 1e-6)
            stretch = max(1, min(16 * n, int(n * _SECONDS_BETWEEN_LOOKS / seconds)))
            yield from [None] * n

    def history(self) -> NDArray[np.float64]:
        """For each finished round, the total loss of the fitted rows, and two of the held-out."""
        history: NDArray[np.float64] = self._losses[:, : self._n_finished()].sum(axis=0)
        return history

    def n_to_keep(self) -> int:
        """Up to the best round, if that is being looked for."""
        if self.patience is None or not self._n_finished():
            return self._n_finished()
        history = self.history()
        losses = history[:, 1] if self.compromise is None else self.compromise(history)
        return int(losses.argmin()) + 1

    def _n_finished(self) -> int:
        return min(booster.round for booster in self.boosters) - self._first

    def _n_certain(self) -> int:
        """The rounds that are to come whatever their losses."""
        last = self.most if self.patience is None else self._n_promising() + self.patience
        return min(last, self.most) - self._n_finished()

    def _n_promising(self) -> int:
        """Up to the last round that gave a reason to go on."""
        if self.compromise is None or not self._n_finished():
            return self.n_to_keep()
        # The compromise may worsen for a while, and still be won by the second loss in the end.
        history = self.history()
        is_best = history[:, 2] < np.minimum.accumulate(np.append(np.inf, history[:-1, 2]))
        promising = np.flatnonzero(is_best & np.isfinite(self.compromise(history)))
        return max(self.n_to_keep(), int(promising.max(initial=0)) + 1)


def compromise_for(loss: Loss, masses: Floats) -> Callable[[Floats], Floats] | None:
    """From a history to the loss to stop on, if there are two validation losses to weigh."""
    if not masses[2, 0] or loss.derivatives:  # of a custom loss, only the change is known
        return None
    return lambda history: combine_validation_losses(
        loss.means(history[:, 1], masses[1]),
        loss.means(history[:, 2], masses[2]),
        BOOSTING_TOLERANCES[loss.family],
    )
