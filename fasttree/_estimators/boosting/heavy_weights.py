"""Keep a few very heavy rows from setting the scale on which boosting measures all the others."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

N_HEAVIEST = 100  # a row is heavy if it has more than one part in this many of the capped total
_MIN_TIMES_MEAN = 10  # and, for the sake of small tables, this many times the capped mean
_MIN_SHARE_PER_ROW = 2.0**-26  # of the total: about 16 of the units in which a tree sums hessians
_MIN_TYPICAL_AT_START = 0.25


class Heaviest(NamedTuple):
    """All that is needed of some rows' weights."""

    weights: Floats  # up to N_HEAVIEST
    rest: float  # the sum of the others


def heaviest_of(weights: Floats, rest: float = 0.0) -> Heaviest:
    """``rest`` is of rows that are known to be lighter."""
    ordered = np.partition(weights, max(len(weights) - N_HEAVIEST, 0))
    return Heaviest(ordered[-N_HEAVIEST:].copy(), rest + float(ordered[:-N_HEAVIEST].sum()))


def join_heaviest(one: Heaviest, other: Heaviest) -> Heaviest:
    """Of two partitions."""
    return heaviest_of(np.append(one.weights, other.weights), one.rest + other.rest)


class WeightScale(NamedTuple):
    """Of a table's positive weights. Its methods take those of any of its rows."""

    n_rows: int
    typical: float = 1.0  # their mean once they are capped, over their plain mean
    cap: float = np.inf  # above which a row is heavy

    @classmethod
    def of(cls, weights: Floats) -> "WeightScale":
        """Of a whole table."""
        n_rows = int(np.count_nonzero(weights))
        if weights.max() <= weights.sum() / N_HEAVIEST:
            return cls(n_rows)
        return cls.among(heaviest_of(weights), n_rows)

    @classmethod
    def among(cls, summary: Heaviest, n_rows: int) -> "WeightScale":
        """The same, from a summary."""
        share = max(1 / N_HEAVIEST, _MIN_TIMES_MEAN / n_rows)
        heaviest = np.sort(summary.weights)[::-1]
        # If k rows are capped, each has `share` of the capped total, and the others have `room`.
        others = summary.rest + np.cumsum(heaviest[::-1])[::-1]
        room = 1 - share * np.arange(len(heaviest))
        k = np.argmax(heaviest * room <= share * others * (1 + 1e-12))  # the last may be a tie
        capped_total = float(others[k] / room[k])
        return cls(n_rows, capped_total / float(others[0]), share * capped_total)

    def for_start(self, weights: Floats) -> Floats:
        """Class shares that a few rows dictate leave the rest tiny hessians, and so wild steps."""
        return self._shrunk(weights, _MIN_TYPICAL_AT_START)

    def for_sums(self, weights: Floats) -> Floats:
        """They change only if a tree's integer sums would otherwise lose the light rows."""
        return self._shrunk(weights, self._typical_for_sums())

    def typical_in_sums(self) -> float:
        """About the typical weight that `for_sums` leaves."""
        return max(self.typical, self._typical_for_sums())

    def _typical_for_sums(self) -> float:
        return min(self.n_rows * _MIN_SHARE_PER_ROW, 0.01)

    def _shrunk(self, weights: Floats, typical: float) -> Floats:
        """The same total, of which at least this share lies under the cap."""
        if self.typical >= typical:
            return weights
        capped = np.minimum(weights, self.cap)
        excess = (weights - capped) * ((1 - typical) / (1 - self.typical))
        shrunk: Floats = capped / self.typical * typical + excess
        return shrunk


def typical_weight(weights: Floats) -> float:
    """`WeightScale.typical`, of a whole table."""
    return WeightScale.of(weights).typical


def with_light_rows_resolved(weights: Floats) -> Floats:
    """`WeightScale.for_sums`, of a whole table."""
    return WeightScale.of(weights).for_sums(weights)
