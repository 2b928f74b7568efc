"""Feature screening: on a wide table, most rounds try only the features that gained recently."""

import math
from typing import Any, Protocol

import numpy as np

from ..._core.base.thread_pool import ThreadPool
from ..._core.boosting.binned_data import BinnedData, select_columns
from ..._core.boosting.booster import Booster
from ..._core.boosting.feature_groups import build_feature_groups
from .heavy_weights import Floats

_MIN_FEATURES = 256
_MAX_SELECTED_FRACTION = 1 / 3  # a larger selection saves little
_ROWS_PER_SELECTED_FEATURE = 10
_INTERVAL_GROWTH = 0.25  # of the rounds so far, since the ranking changes less and less
_GAIN_DECAY = 0.5  # one round's ranking is noisy, and a vector leaf's covers only some outputs


def count_selected_features(n_rows: int, n_features: int) -> int | None:
    """How many features screening keeps; None if the table is not wide enough for it."""
    n_selected = math.isqrt(2 * n_features) + n_rows // _ROWS_PER_SELECTED_FEATURE
    is_wide = n_features >= _MIN_FEATURES and n_selected <= _MAX_SELECTED_FRACTION * n_features
    return n_selected if is_wide else None


class Runner(Protocol):
    """A `Booster`, or something that runs one."""

    @property
    def drift(self) -> Any:
        """As `Booster.drift`."""

    def advance(self, losses: Floats) -> None:
        """As `Booster.advance`."""


class ScreeningRunner:
    """Runs a full round on all features now and then, and the others on those that gained most.

    The gains are those of the booster's own trees, so its held-out rows select nothing.
    """

    def __init__(
        self,
        runner: Runner,
        booster: Booster,
        bins: BinnedData,
        pool: ThreadPool,
        n_selected: int,
        learning_rate: float,
    ) -> None:
        self._runner, self._booster, self._bins, self._pool = runner, booster, bins, pool
        self._n_selected, self._gains = n_selected, np.zeros(bins.n_columns)
        self._first_round = self._next_full_round = booster.round
        self._first_interval = 1 / learning_rate  # about the rounds that it takes to fit a split

    @property
    def drift(self) -> Any:
        """As `Booster.drift`."""
        return self._runner.drift

    def advance(self, losses: Floats) -> None:
        """As `Booster.advance`."""
        while len(losses):
            n_rounds = self._next_full_round - self._booster.round
            if n_rounds:
                self._runner.advance(losses[:n_rounds])
            else:
                self._run_full_round(losses[:1])
            losses = losses[n_rounds or 1 :]

    def _run_full_round(self, losses: Floats) -> None:
        gains_by_grower = self._booster.use_all_columns()
        self._runner.advance(losses)
        gains = gains_by_grower.max(axis=0)
        self._gains = _GAIN_DECAY * self._gains + gains / (gains.max() or 1.0)
        n_done = self._next_full_round - self._first_round
        interval = min(self._first_interval + _INTERVAL_GROWTH * n_done, 2**31)
        self._next_full_round += max(round(interval), 1) if self._gains.any() else 1

        best = np.argsort(-self._gains, kind="stable")[: self._n_selected]
        is_selected = np.zeros(len(gains), np.uint8)
        is_selected[best] = self._gains[best] > 0
        selection = select_columns(self._bins, is_selected)
        build_feature_groups(selection, 1, self._pool)
        self._booster.use_selection(selection)
