"""Gradient boosting's parameters, checked, and with every "auto" decided."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.schema import Schema
from ..._parameters import (
    check_bool,
    check_in_range,
    check_integer,
    check_max_depth,
    check_non_negative,
    check_optional_integer,
    check_positive,
    resolve_max_features,
    resolve_min_samples,
    resolve_monotonic_cst,
    resolve_seed,
)
from ..._tree.ordinal import count_unordered
from ..tree.cart import Constraints
from . import defaults as boosting_defaults
from .objectives import Loss

MOST_ROUNDS, MOST_LEAVES, MOST_BINS = 1_000_000, 16_384, 255
_HIGHEST_RATE = 1.99  # from 2 on, each step overshoots by more than it mends


@dataclass(frozen=True, slots=True)
class Shape:
    """The limits and penalties of one tree."""

    max_leaves: int
    max_depth: int
    min_samples_leaf: int
    max_features: int
    max_thresholds: int
    l1: float
    l2: float
    min_gain: float
    subsample: float
    typical_weight: float = 1.0  # of a row, if a few heavy ones hold much of the total


@dataclass(frozen=True, slots=True)
class Settings:
    """Of one fit."""

    n_rounds: int
    patience: int | None  # None not to stop early
    n_models: int
    held_out_share: float  # by each of them
    learning_rate: float
    rounds_to_double: float
    shape: Shape
    max_bins: int
    seed: int

    def shape_for(self, loss: Loss) -> dict[str, Any]:
        """As the core takes it, in the units of the slopes."""
        shape = asdict(self.shape)
        if loss.family != "pinball":  # whose gradients have no unit
            shape["l1"] = min(shape["l1"] / loss.step, 1e100)
            shape["min_gain"] = shape["min_gain"] / loss.step / loss.step
        has_log_link = loss.longest_step == 1
        shape["has_heavy_rows"] = self.shape.typical_weight < 1 or has_log_link
        return shape

    def stepping_for(self, loss: Loss) -> dict[str, float]:
        """Likewise."""
        rate = self.learning_rate * loss.step
        return {"rate": rate, "rise": rate / self.rounds_to_double, "longest": loss.longest_step}

    def seed_of(self, model: int) -> int:
        """For one of the models."""
        return (self.seed + (model << 32)) % 2**64


def is_auto(value: object) -> bool:
    """Whether a parameter is left to the defaults."""
    return isinstance(value, str) and value == "auto"


class BoostingParameters:
    """The part of an estimator that holds them."""

    loss: Any
    n_estimators: int | str
    learning_rate: float | str
    max_leaf_nodes: int | str | None
    max_depth: int | None
    min_samples_leaf: float | str
    l1_regularization: float
    l2_regularization: float
    min_split_gain: float
    subsample: float | str
    max_features: float | str | None
    max_thresholds: int | str | None
    max_bins: int
    monotonic_cst: Constraints
    target_statistics: bool | str
    min_samples_statistic: int
    early_stopping: bool | str
    validation: Any
    validation_fraction: float
    n_iter_no_change: int | str | None
    warm_start: bool
    verbose: int
    random_state: Any

    def _settings(
        self, n_rows: int, n_columns: int, loss: Loss, has_validation: bool, seed: int
    ) -> Settings:
        defaults = boosting_defaults.for_given_rounds(n_rows)
        if is_auto(self.n_estimators):
            rate_is_given = not is_auto(self.learning_rate)
            defaults = boosting_defaults.for_automatic_rounds(n_rows, loss, rate_is_given)

        def chosen(name: str) -> tuple[str, Any]:
            return name, getattr(defaults if is_auto(getattr(self, name)) else self, name)

        leaf_rows = resolve_min_samples(*chosen("min_samples_leaf"), 1, n_rows)
        leaves = check_optional_integer(*chosen("max_leaf_nodes"), 2) or MOST_LEAVES
        if is_auto(self.max_leaf_nodes) and self.max_depth is not None:
            leaves = MOST_LEAVES  # the depth is the limit that was asked for
        leaves = check_integer("max_leaf_nodes", leaves, 2, MOST_LEAVES)
        depth = check_max_depth(self.max_depth)
        shape = Shape(
            max(1, min(leaves, 2 ** min(depth, 30), n_rows // leaf_rows)),
            depth,
            leaf_rows,
            resolve_max_features(chosen("max_features")[1], n_columns),
            check_optional_integer(*chosen("max_thresholds"), 1) or MOST_BINS,
            check_non_negative("l1_regularization", self.l1_regularization, 1e200),
            check_non_negative("l2_regularization", self.l2_regularization, 1e100),
            check_non_negative("min_split_gain", self.min_split_gain),
            check_positive(*chosen("subsample"), 1),
        )
        patience = check_optional_integer(*chosen("n_iter_no_change"), 1) or MOST_ROUNDS
        share = check_in_range("validation_fraction", self.validation_fraction, 1e-9, 0.5)
        stops = self._stops_early(has_validation) and (has_validation or n_rows > 1)
        holds_out = stops and not has_validation
        return Settings(
            check_integer(*chosen("n_estimators"), 1, MOST_ROUNDS),
            patience if stops else None,
            min(defaults.n_models, round(1 / share), n_rows) if holds_out else 1,
            share * holds_out,
            check_positive(*chosen("learning_rate"), _HIGHEST_RATE),
            defaults.rounds_to_double,
            shape,
            self._count_bins(),
            seed,
        )

    def _seed(self) -> int:
        """None is as 0, so that two default fits are equal."""
        return resolve_seed(self.random_state, needed=self.random_state is not None)

    def _min_samples_statistic(self) -> int:
        return check_integer("min_samples_statistic", self.min_samples_statistic, 1)

    def _count_bins(self) -> int:
        return min(check_integer("max_bins", self.max_bins, 2, MOST_BINS + 1), MOST_BINS)

    def _stops_early(self, has_validation: bool) -> bool:
        if is_auto(self.early_stopping):
            has_patience = not (is_auto(self.n_iter_no_change) or self.n_iter_no_change is None)
            is_asked_for = has_patience or not is_auto(self.validation)
            return has_validation or is_auto(self.n_estimators) or is_asked_for
        stops = check_bool("early_stopping", self.early_stopping)
        if is_auto(self.n_estimators) and not stops:
            raise ValueError('early_stopping=False needs a number of n_estimators, not "auto"')
        return stops

    def _encoded_columns(self, schema: Schema, n_outputs: int) -> list[tuple[int, ...]]:
        """The used columns, alone or in pairs, that get target statistics."""
        thorough = is_auto(self.n_estimators)
        if not is_auto(self.target_statistics):
            thorough = check_bool("target_statistics", self.target_statistics)
            if not thorough:
                return []
        return boosting_defaults.groups_of_categories(count_unordered(schema), thorough, n_outputs)

    def _trends(self, schema: Schema, n_outputs: int) -> NDArray[np.int8] | None:
        """By column, derived ones included."""
        used = resolve_monotonic_cst(self.monotonic_cst, schema)
        if used is None:
            return None
        if n_outputs > 1:
            raise ValueError("monotonic_cst cannot be used with over two classes")
        trends = np.zeros(schema.n_columns, np.int8)
        trends[schema.used_columns] = used
        return trends
