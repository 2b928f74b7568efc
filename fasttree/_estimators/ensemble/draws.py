"""The rows and columns that each tree of a forest or of bagging was given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .sampling import sample_features


@dataclass(frozen=True, eq=False)
class Draws:
    """What it takes, with each tree's `RandomSample`, to draw the samples again."""

    n_rows: int
    weights: NDArray[np.float64] | None  # only if they decide which rows are drawn
    seeds: list[int]  # by tree
    n_features: int | None  # drawn for each tree; None if it gets them all
    bootstrap_features: bool

    @cached_property
    def has_weight(self) -> NDArray[np.bool_]:
        """Flag the rows that may be drawn."""
        return np.ones(self.n_rows, bool) if self.weights is None else self.weights > 0

    def continues(self, earlier: "Draws") -> bool:
        """Whether an earlier fit drew from the same rows, and as many columns."""
        settings = ((d.n_rows, d.n_features, d.bootstrap_features) for d in (self, earlier))
        weights: Any = self.weights, earlier.weights
        return len(set(settings)) == 1 and np.array_equal(*weights)


def get_samples(ensemble: Any) -> list[NDArray[np.int32]]:
    """For each tree, the positions of the rows in its sample, once for each time it was drawn."""
    draws = _get_draws(ensemble, "estimators_samples_")
    positions = np.arange(draws.n_rows, dtype=np.int32)
    counts = (s.counts(draws) if s else draws.has_weight for s in ensemble._row_samples)
    return [np.repeat(positions, each.astype(np.intp)) for each in counts]


def get_features(ensemble: Any) -> list[NDArray[np.intp]]:
    """For each tree, the positions of the columns that it could split on."""
    draws = _get_draws(ensemble, "estimators_features_")
    columns, seeds = np.array(ensemble._schema.used_columns, np.intp), draws.seeds[: len(ensemble)]
    if draws.n_features is None:
        return [columns.copy() for _ in seeds]
    settings = draws.n_features, len(columns), draws.bootstrap_features
    return [columns[sample_features(seed, *settings)] for seed in seeds]


def _get_draws(ensemble: Any, attribute: str) -> Draws:
    ensemble._check_is_fitted()
    draws: Draws | None = ensemble._draws
    if draws is None:
        raise AttributeError(
            f"this model has no {attribute}: it comes from a model file, from an earlier fasttree "
            "or from a cluster, or a warm start changed its rows, their weights or max_features"
        )
    return draws
