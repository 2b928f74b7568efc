"""Metrics of right-censored times."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.metrics.concordance import weigh_concordant_pairs
from .._data.factorize import argsort_codes, factorize_values, find_run_ends
from .._data.survival import has_event, read_signed_times, split_survival_target
from ._inputs import Codes, Floats, Weights, check_rows, read_scores


@dataclass(frozen=True, eq=False)
class SurvivalMetrics:
    """Each array is by row."""

    signed_times: Floats
    risks: Floats
    # The model that gave each risk, if there are several. Only one model's can be compared.
    models: Codes | None
    weights: Weights

    @classmethod
    def read(cls, y: Any, risks: Any, sample_weight: Any) -> Self:
        """Check a user's input."""
        n_rows, weights = check_rows(split_survival_target(y)[1], sample_weight, risks=risks)
        return cls(read_signed_times(y, n_rows), read_scores(risks, "risks", n_rows), None, weights)

    def concordance_index(self) -> float:
        """See `concordance_index`."""
        weights = np.ones(len(self.risks)) if self.weights is None else self.weights
        weights = weights / weights.max()
        parts = (
            [slice(None)]
            if self.models is None
            else [self.models == i for i in np.unique(self.models)]
        )
        concordant, comparable = np.sum(
            [_weigh_pairs(self.signed_times[i], self.risks[i], weights[i]) for i in parts], axis=0
        )
        return float(concordant / comparable) if comparable else np.nan


def _weigh_pairs(signed_times: Floats, risks: Floats, weights: Floats) -> tuple[float, float]:
    # From the latest time. A row that is censored at the time of an event has outlived it.
    is_event = has_event(signed_times)
    runs = 2 * factorize_values(-np.abs(signed_times))[1] + is_event
    rows, ranks = argsort_codes(runs), factorize_values(risks)[1]
    return weigh_concordant_pairs(
        ranks[rows], is_event[rows].view(np.uint8), weights[rows], find_run_ends(runs[rows])
    )


def concordance_index(y: Any, risks: Any, *, sample_weight: Any = None) -> float:
    """Measure Harrell's C: how often a row's risk is above that of one that is known to outlive it.

    Tied risks count a half. Two events at the same time are not compared, and a row that is
    censored at the time of an event has outlived it. The time taken is O(n log n).

    Parameters
    ----------
    y : structured array, data frame or dict
        With the fields or columns "event" and "time".
    risks : array-like of shape (n_rows,)
        Higher for an earlier event.
    sample_weight : array-like of shape (n_rows,), optional
        A pair has the product of its rows' weights.

    Returns
    -------
    float
        0.5 for a random order, and 1 at best. NaN if no pair can be compared.

    Examples
    --------
    >>> concordance_index({"event": [True, True, False], "time": [2, 5, 9]}, [0.7, 0.1, 0.1])
    0.8333333333333334
    """
    return SurvivalMetrics.read(y, risks, sample_weight).concordance_index()
