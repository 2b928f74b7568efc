"""The objective of survival, Cox's partial likelihood, and Breslow's baseline hazard."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.cox_loss import CoxLoss, relative_risks
from ..._data.factorize import argsort_codes, factorize_values
from ..._data.survival import has_event
from ..._fit_data import Dataset
from .heavy_weights import Floats
from .objectives import ListwiseObjective
from .target_summary import TargetSummary


class CoxLikelihood(ListwiseObjective):
    """The negative log partial likelihood, of signed times and log hazard ratios."""

    name = "cox"

    @property
    def has_log_scores(self) -> bool:
        """A row's hessian is its expected number of events."""
        return True

    def initialize(self, targets: TargetSummary) -> None:
        """Only the events are informative."""
        super().initialize(targets)
        self.informative_fraction = float(np.average(has_event(targets.y), weights=targets.weights))

    def make_loss(self, y: Floats, weights: Floats, queries: NDArray[np.int32] | None) -> CoxLoss:
        """As in `ListwiseObjective`."""
        rows: NDArray[Any] = np.flatnonzero(weights)
        rows = rows[argsort_codes(factorize_values(-np.abs(y[rows]))[1])]
        y, weights = y[rows], weights[rows]
        return CoxLoss(rows.astype(np.uint32), np.abs(y), has_event(y).view(np.uint8), weights)

    def stand_in_targets(self, rows: Dataset, weights: Floats) -> Floats:
        """The martingale residuals before the first round: events less their expected number."""
        y, scores = rows.squeezed_y, self.start_scores(len(rows.y), rows.offsets)[0]
        expected = BaselineHazard.estimate(y, scores, weights).at(np.abs(y)) * relative_risks(
            scores
        )
        residuals: Floats = has_event(y) - expected * (weights > 0)
        return residuals


class BaselineHazard(NamedTuple):
    """The cumulative hazard at a score of 0, which rises at the time of each event."""

    times: Floats
    cumulative: Floats

    @classmethod
    def estimate(cls, signed_times: Floats, scores: Floats, weights: Floats) -> Self:
        """Breslow's estimate."""
        times = np.abs(signed_times)
        firsts, ranks = factorize_values(times)
        events = np.bincount(ranks, weights * has_event(signed_times))
        at_risk = np.cumsum(np.bincount(ranks, weights * relative_risks(scores))[::-1])[::-1]
        rises = np.flatnonzero((events > 0) & (at_risk > 0))
        return cls(times[firsts[rises]], np.cumsum(events[rises] / at_risk[rises]))

    def at(self, times: Floats) -> Floats:
        """Its value at these times, after any events at them."""
        return np.append(0.0, self.cumulative)[np.searchsorted(self.times, times, side="right")]

    def survival(self, scores: Floats, times: Floats) -> Floats:
        """The probability of no event so far, by row and time."""
        curves = np.outer(relative_risks(scores), -self.at(times))
        return np.exp(curves, out=curves)

    def is_valid(self) -> bool:
        """Whether a model file's arrays are such a function."""
        return self.times.shape == self.cumulative.shape and all(
            values.dtype == np.float64
            and values.ndim == 1
            and np.isfinite(values).all()
            and (np.diff(values, prepend=0) >= 0).all()
            for values in self
        )
