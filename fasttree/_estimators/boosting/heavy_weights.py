"""Weight capping: keep a few very heavy rows from setting the scale for all the others."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_N_HEAVIEST = 100  # a row is heavy if it has over one part in this many of the capped total
_MIN_TIMES_MEAN = 10  # and, for the sake of small tables, this many times the capped mean
_MIN_FRACTION_PER_ROW = 2.0**-26  # of the total: about 16 of the units of a quantised hessian
_MIN_TYPICAL_FOR_INIT_SCORE = 0.25


class WeightSummary(NamedTuple):
    """All that `WeightScale` needs of some rows' weights. Partitions' summaries can be merged."""

    n_rows: int  # of positive weight
    heaviest: Floats  # up to _N_HEAVIEST weights
    rest: float  # the sum of the others

    @classmethod
    def from_weights(cls, weights: Floats) -> "WeightSummary":
        """Summarise some rows."""
        ordered = np.partition(weights, max(len(weights) - _N_HEAVIEST, 0))
        rest = float(ordered[:-_N_HEAVIEST].sum())
        return cls(int(np.count_nonzero(weights)), ordered[-_N_HEAVIEST:].copy(), rest)

    def merge(self, other: "WeightSummary") -> "WeightSummary":
        """Summarise the rows of both."""
        _, heaviest, rest = self.from_weights(np.append(self.heaviest, other.heaviest))
        return WeightSummary(self.n_rows + other.n_rows, heaviest, self.rest + other.rest + rest)


class WeightScale(NamedTuple):
    """The scale of a table's positive weights. Its methods take the weights of any of its rows."""

    n_rows: int
    typical: float = 1.0  # the mean of the capped weights, over the plain mean
    cap: float = np.inf  # above which a row is heavy

    @classmethod
    def from_weights(cls, weights: Floats) -> "WeightScale":
        """The scale of a whole table."""
        if weights.max() <= weights.sum() / _N_HEAVIEST:
            return cls(int(np.count_nonzero(weights)))
        return cls.from_summary(WeightSummary.from_weights(weights))

    @classmethod
    def from_summary(cls, summary: WeightSummary) -> "WeightScale":
        """The scale of a whole table, from its summary."""
        fraction = max(1 / _N_HEAVIEST, _MIN_TIMES_MEAN / summary.n_rows)
        heaviest = np.sort(summary.heaviest)[::-1]
        # If k rows are capped, each has `fraction` of the capped total, and the others `left[k]`.
        others = summary.rest + np.cumsum(heaviest[::-1])[::-1]
        left = 1 - fraction * np.arange(len(heaviest))
        k = np.argmax(heaviest * left <= fraction * others * (1 + 1e-12))  # the last may be a tie
        capped_total = float(others[k] / left[k])
        return cls(summary.n_rows, capped_total / float(others[0]), fraction * capped_total)

    def for_init_score(self, weights: Floats) -> Floats:
        """Class priors that a few rows dictate give the rest tiny hessians and wild steps."""
        return self._shrink_heavy_rows(weights, _MIN_TYPICAL_FOR_INIT_SCORE)

    def for_histograms(self, weights: Floats) -> Floats:
        """The weights change only if the integer histograms would otherwise lose the light rows."""
        return self._shrink_heavy_rows(weights, self._min_typical_in_histograms())

    def typical_in_histograms(self) -> float:
        """About the typical weight after `for_histograms`."""
        return max(self.typical, self._min_typical_in_histograms())

    def _min_typical_in_histograms(self) -> float:
        return min(self.n_rows * _MIN_FRACTION_PER_ROW, 0.01)

    def _shrink_heavy_rows(self, weights: Floats, typical: float) -> Floats:
        """Weights with the same total, of which at least this fraction lies under the cap."""
        if self.typical >= typical:
            return weights
        capped = np.minimum(weights, self.cap)
        excess = (weights - capped) * ((1 - typical) / (1 - self.typical))
        shrunk: Floats = capped / self.typical * typical + excess
        return shrunk
