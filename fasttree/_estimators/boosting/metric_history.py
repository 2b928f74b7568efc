"""Compute the metric of ``scoring`` on the held-out rows after each round."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._data.factorize import factorize_pairs
from .early_stopping import LossRows
from .heavy_weights import Floats
from .scoring import Scorer, Scoring

# From a model's number and some rows to their current raw scores, by row and output.
ScoreReader: TypeAlias = Callable[[int, NDArray[np.intp]], Floats]


class _ScoredRows(NamedTuple):
    rows: dict[int, NDArray[np.intp]]  # by the model that holds them out
    scorer: Scorer  # of them all, in that order


class MetricHistory:
    """One value for each round and validation total, over the rows and weights of that total.

    The rows that several models hold out are pooled, each with the prediction of its own model. A
    small fold then needs no row of each class, and there is one call for any number of models.
    """

    def __init__(self, scoring: Scoring, rows: LossRows, read_scores: ScoreReader) -> None:
        self.scoring, self._read_scores = scoring, read_scores
        self._by_total: dict[int, _ScoredRows] = {}
        parts: dict[int, dict[int, tuple[NDArray[np.intp], Floats]]] = {}
        for model in range(len(rows.held_out)):
            for total, weights in enumerate(rows.weights_by_total(model)[1:], 1):
                if len(scored := np.flatnonzero(weights)):
                    parts.setdefault(total, {})[model] = scored, weights[scored]
        for total, by_model in parts.items():
            scored, weights = map(np.concatenate, zip(*by_model.values(), strict=True))
            # Only the rows of further validation sets have their weights outside `rows.weights`.
            are_users = bool(np.ptp(rows.weights[scored])) or not rows.weights[scored].any()
            lists = np.repeat(list(by_model), [len(own) for own, _ in by_model.values()])
            if rows.queries is not None:
                lists = factorize_pairs(lists, rows.queries[scored])[1]
            scorer = scoring.make_scorer(rows.y[scored], weights, are_users, lists)
            self._by_total[total] = _ScoredRows({m: r for m, (r, _) in by_model.items()}, scorer)
        self._values: dict[int, list[float]] = {total: [] for total in parts}

    def add_round(self) -> None:
        """Score the models as they are now."""
        for total, (rows, scorer) in self._by_total.items():
            scores = np.concatenate([self._read_scores(*each) for each in rows.items()])
            self._values[total].append(scorer(scores))

    def latest(self, total: int) -> float:
        """The value after the last round."""
        return self._values[total][-1]

    def values(self, total: int, n_rounds: int) -> Floats:
        """By round. NaN for a round that Ctrl-C kept from being scored."""
        values = self._values.get(total, [])[:n_rounds]
        return np.array(values + [np.nan] * (n_rounds - len(values)))

    def errors(self, total: int, n_rounds: int) -> Floats:
        """As `values`, but lower is better."""
        return self.scoring.as_errors(self.values(total, n_rounds))
