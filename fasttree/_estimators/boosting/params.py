"""Gradient boosting's parameters: checked, and with every "auto" resolved."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import combinations, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.schema import Schema
from ..._parameters import (
    check_bool,
    check_choice,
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
from .interactions import FeatureInteractions, resolve_interaction_cst
from .objectives import Objective
from .scoring import is_loss
from .screening import count_selected_features

MAX_BINS = 255
MAX_ROUNDS, MAX_LEAVES, MAX_SPLITS = 1_000_000, 16_384, 100
_MAX_LEARNING_RATE = 1.99  # from 2 on, each step overshoots by more than it corrects
_MAX_UNENCODED_CATEGORIES, _MAX_BINNED_CATEGORIES = 32, 254
_MAX_PAIRED_COLUMNS, _MAX_PAIRED_OUTPUTS = 9, 4
_MIN_TIED_FRACTION = 0.15
_MAX_AUTOMATIC_LEAVES = 128  # the most that the fastest prediction engine takes
_MIN_SCORES_TO_AVERAGE = 100_000  # from here on, a model hardly misses the rows that it holds out


def is_auto(value: object) -> bool:
    """Whether a parameter is left to the defaults."""
    return isinstance(value, str) and value == "auto"


@dataclass(frozen=True, slots=True)
class TunedSettings:
    """What pilot fits may change in the defaults of ``n_estimators="auto"``."""

    leaves_factor: float = 1.0
    min_samples_leaf: int = 5
    learning_rate: float = 0.025
    n_spared_folds: int = 0  # of those that early stopping would use
    samples_splits: bool = True  # whether a split tries only some features and thresholds


# Small trees win on noisy targets, which gain little from a low rate.
SMALL_TREES = TunedSettings(leaves_factor=1 / 3, learning_rate=0.04)
# Large trees win on targets with little noise, where the round to stop at matters little.
LARGE_TREES = TunedSettings(
    leaves_factor=3, min_samples_leaf=2, learning_rate=0.04, n_spared_folds=4
)


@dataclass(frozen=True, slots=True, kw_only=True)
class UserParams:
    """The parameters as they were given. The methods resolve those that are needed early."""

    learning_rate: Any
    max_leaf_nodes: Any
    max_depth: Any
    min_samples_leaf: Any
    l1_regularization: Any
    l2_regularization: Any
    min_split_gain: Any
    subsample: Any
    max_features: Any
    max_bins: Any
    monotonic_cst: Any
    random_state: Any
    # The backend has none of the rest. The defaults are those for a single tree.
    n_estimators: Any = 1
    max_thresholds: Any = None
    target_statistics: Any = False
    early_stopping: Any = False
    validation: Any = "auto"
    validation_fraction: Any = 0.1
    n_iter_no_change: Any = None
    scoring: Any = "loss"
    tol: Any = 0.0
    min_samples_statistic: Any = 1
    interaction_cst: Any = None
    multi_strategy: Any = "auto"
    generate_features: Any = False
    # These are not parameters.
    may_hold_out: bool = True  # False for validation=None, which is otherwise the same as "auto"
    tuned: TunedSettings = field(default_factory=TunedSettings)

    @classmethod
    def from_estimator(cls, model: Any) -> Self:
        """Read an estimator's attributes."""
        names = [each.name for each in fields(cls)[:-2] if hasattr(model, each.name)]
        given = cls(**{name: getattr(model, name) for name in names})
        if isinstance(given.validation, Iterator):  # pilot fits read the splits too
            return replace(given, validation=list(islice(given.validation, MAX_SPLITS + 1)))
        if given.validation is None:
            return replace(given, validation="auto", may_hold_out=False)
        return given

    def draw_seed(self) -> int:
        """None is the same as 0, so that two default fits are equal."""
        return resolve_seed(self.random_state, needed=self.random_state is not None)

    def check_max_bins(self) -> int:
        """The number of bins for known values."""
        return min(check_integer("max_bins", self.max_bins, 2, MAX_BINS + 1), MAX_BINS)

    def check_min_samples_statistic(self) -> int:
        """The number of rows that a target encoding needs."""
        return check_integer("min_samples_statistic", self.min_samples_statistic, 1)

    def has_vector_leaves(self, objective: Objective) -> bool:
        """Resolve ``multi_strategy``. With one output the strategies are the same."""
        choices = "auto", "per_output", "vector"
        strategy = check_choice("multi_strategy", self.multi_strategy, choices)
        is_vector = strategy == "vector"
        if strategy == "auto":  # vector leaves may need more rounds than a number is meant for
            has_rounds = is_auto(self.n_estimators) or objective.has_similar_outputs
            is_vector = objective.prefers_vector_leaves and has_rounds
        return is_vector and objective.n_outputs > 1

    def generates_features(self) -> bool:
        """Resolve ``generate_features``."""
        if is_auto(self.generate_features):
            return is_auto(self.n_estimators)
        return check_bool("generate_features", self.generate_features)

    def stops_early(self, has_validation_set: bool = False) -> bool:
        """Resolve ``early_stopping``."""
        if is_auto(self.early_stopping):
            has_patience = not (is_auto(self.n_iter_no_change) or self.n_iter_no_change is None)
            has_rule = not is_loss(self.scoring) or check_non_negative("tol", self.tol) > 0
            is_implied = has_patience or has_rule or not is_auto(self.validation)
            return has_validation_set or is_auto(self.n_estimators) or is_implied
        stops = check_bool("early_stopping", self.early_stopping)
        if is_auto(self.n_estimators) and not stops:
            raise ValueError('early_stopping=False needs a number of n_estimators, not "auto"')
        return stops

    def encoded_columns(self, schema: Schema, n_outputs: int) -> list[tuple[int, ...]]:
        """The used columns, alone or in pairs, that get target encodings."""
        is_full = is_auto(self.n_estimators)
        if not is_auto(self.target_statistics):
            is_full = check_bool("target_statistics", self.target_statistics)
            if not is_full:
                return []
        n_categories = count_unordered(schema)
        limit = _MAX_UNENCODED_CATEGORIES if is_full else _MAX_BINNED_CATEGORIES
        largest_first = np.argsort(-n_categories, kind="stable")
        columns: list[int] = largest_first[: np.count_nonzero(n_categories > limit)].tolist()
        n_paired = _MAX_PAIRED_COLUMNS if is_full and n_outputs <= _MAX_PAIRED_OUTPUTS else 0
        pairs = list(combinations(columns[:n_paired], 2))
        if pairs and (interactions := resolve_interaction_cst(self.interaction_cst, schema)):
            used = schema.used_columns
            pairs = [(a, b) for a, b in pairs if interactions.allows((used[a], used[b]))]
        return [*combinations(columns, 1), *pairs]


@dataclass(frozen=True, slots=True)
class TreeParams:
    """The limits and penalties of one tree. It mirrors the core's `GrowerParams`."""

    max_leaves: int
    max_depth: int
    min_samples_leaf: int
    max_features: int
    max_thresholds: int
    l1: float
    l2: float
    min_gain: float
    subsample: float
    typical_weight: float = 1.0  # of a row: less than 1 if a few heavy rows hold much of the total


@dataclass(frozen=True, slots=True)
class BoostingParams:
    """The resolved parameters of one fit."""

    n_rounds: int  # with any that a warm start already has
    learning_rate: float
    rounds_to_double: float  # the rate rises by its first value in this many rounds
    tree: TreeParams
    monotonic_cst: NDArray[np.int8]  # by binned feature; empty if there are no constraints
    interaction_cst: FeatureInteractions | None
    max_bins: int
    seed: int
    patience: int | None  # None not to stop early
    validation_fraction: float  # in each fold; 0 if no rows are held out
    n_models: int  # that are averaged, or only validate. Until `hold_out`, the number of folds
    defaults: dict[str, Any]  # the values that were used for any "auto"
    refits: bool = False  # the model that is kept holds out no rows, however they are chosen
    n_discarded: int = 0  # the first models, which only find the round to stop at
    validation: str | None = None  # how rows were held out
    first_round: int = 0
    tol: float = 0.0  # the improvement that is a reason to go on
    has_vector_leaves: bool = False  # a round has one tree, and not one for each output
    has_short_steps: bool = False  # which have fewer bits, so that a file is small
    n_selected_features: int | None = None  # that most rounds try; None not to screen features

    @property
    def constraints(self) -> tuple[NDArray[np.int8], FeatureInteractions | None]:
        """As the core's growers take them."""
        return self.monotonic_cst, self.interaction_cst

    def with_typical_weight(self, weight: float) -> Self:
        """Measure the penalties in rows of this weight instead of the mean weight."""
        penalties = {name: getattr(self.tree, name) * weight for name in ("l1", "l2", "min_gain")}
        return replace(self, tree=replace(self.tree, typical_weight=weight, **penalties))

    def grower_params(self, objective: Objective) -> dict[str, Any]:
        """The core's `GrowerParams`, in the units of its gradients."""
        tree, scale = self.tree, objective.gradient_scale
        return asdict(tree) | {
            "l1": min(tree.l1 / scale, 1e100),
            "min_gain": tree.min_gain / scale / scale,
            "has_heavy_rows": tree.typical_weight < 1 or objective.has_log_scores,
        }

    def shrinkage(self, objective: Objective) -> dict[str, float]:
        """The core's `Shrinkage`."""
        rate = self.learning_rate * objective.score_scale
        increase = rate / self.rounds_to_double
        rate -= increase * self.first_round  # a warm start begins at the first rate again
        shrinkage = {"rate": rate, "rate_increase": increase, "max_step": objective.max_step}
        # Steps that are cut within a round cost no accuracy: later rounds make up the rest.
        if self.has_vector_leaves and self.has_short_steps:
            n_bits = 13 if objective.link in ("identity", "sort") else 5
            return shrinkage | {"step_bits": n_bits, "n_averaged": self.n_models - self.n_discarded}
        return shrinkage | {"step_bits": 13 if self.has_vector_leaves else 53, "n_averaged": 1}

    def count_trees_per_round(self, n_outputs: int) -> int:
        """Of one model."""
        return 1 if self.has_vector_leaves else n_outputs

    def model_seed(self, model: int) -> int:
        """The seed of one of the models."""
        return (self.seed + (model << 32)) % 2**64


def resolve_params(
    given: UserParams,
    objective: Objective,
    schema: Schema,
    n_rows: int,
    seed: int,
    has_validation_set: bool = False,
) -> BoostingParams:
    """Check the parameters and resolve each "auto", for the schema's training columns."""
    defaults = _choose_defaults(given, objective, n_rows)

    def param(name: str) -> tuple[str, Any]:
        value = getattr(given, name)
        return name, defaults[name] if is_auto(value) else value

    min_samples_leaf = resolve_min_samples(*param("min_samples_leaf"), 1, n_rows)
    max_leaves = check_optional_integer(*param("max_leaf_nodes"), 2) or MAX_LEAVES
    max_leaves = check_integer("max_leaf_nodes", max_leaves, 2, MAX_LEAVES)
    max_depth = check_max_depth(given.max_depth)
    tree = TreeParams(
        max_leaves=max(1, min(max_leaves, 2 ** min(max_depth, 30), n_rows // min_samples_leaf)),
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        max_features=resolve_max_features(param("max_features")[1], len(schema.training_columns)),
        max_thresholds=check_optional_integer(*param("max_thresholds"), 1) or MAX_BINS,
        l1=check_non_negative("l1_regularization", given.l1_regularization, 1e200),
        l2=check_non_negative("l2_regularization", given.l2_regularization, 1e100),
        min_gain=check_non_negative("min_split_gain", given.min_split_gain),
        subsample=check_positive(*param("subsample"), 1),
    )
    patience = check_optional_integer(*param("n_iter_no_change"), 1) or MAX_ROUNDS
    fraction = check_in_range("validation_fraction", given.validation_fraction, 1e-9, 0.5)
    stops = given.stops_early(has_validation_set) and (has_validation_set or n_rows > 1)
    holds_out = stops and not has_validation_set
    if holds_out and not given.may_hold_out:
        raise ValueError(
            "validation=None holds out no rows, so early stopping needs X_val. Give that, or "
            'validation="auto", or a number of n_estimators with early_stopping=False'
        )
    interactions = resolve_interaction_cst(given.interaction_cst, schema)
    n_selected = count_selected_features(n_rows, len(schema.training_columns))
    may_screen = is_auto(given.n_estimators) and is_auto(given.max_features)
    return BoostingParams(
        n_rounds=check_integer(*param("n_estimators"), 1, MAX_ROUNDS),
        learning_rate=check_positive(*param("learning_rate"), _MAX_LEARNING_RATE),
        rounds_to_double=defaults["rounds_to_double"],
        tree=tree,
        monotonic_cst=_resolve_constraints(given.monotonic_cst, schema, objective.n_outputs),
        interaction_cst=interactions.by_feature(schema) if interactions else None,
        max_bins=given.check_max_bins(),
        seed=seed,
        patience=patience if stops else None,
        tol=check_non_negative("tol", given.tol),
        validation_fraction=fraction if holds_out else 0.0,
        n_models=min(defaults["n_models"], round(1 / fraction), n_rows) if holds_out else 1,
        defaults=defaults,
        n_selected_features=n_selected if may_screen else None,
        refits=defaults["refits"],
        has_vector_leaves=given.has_vector_leaves(objective),
        # Not with a given rate, since `params_` can then repeat the fit with a number of rounds.
        has_short_steps=is_auto(given.n_estimators) and is_auto(given.learning_rate),
    )


def _choose_defaults(given: UserParams, objective: Objective, n_rows: int) -> dict[str, Any]:
    """The value of each "auto". docs/guide/boosting.md gives the reasons."""
    # For a given number of rounds: the customary values, except on very few rows.
    defaults = {
        "learning_rate": 0.1,
        "rounds_to_double": math.inf,
        "max_leaf_nodes": 31,
        "min_samples_leaf": min(max(n_rows // 10, 1), 20),
        "subsample": 1.0,
        "max_features": 1.0,
        "max_thresholds": None,
        "n_iter_no_change": 40,
        "n_models": 1,
        "refits": False,
        "multi_strategy": "vector" if given.has_vector_leaves(objective) else "per_output",
    }
    if is_auto(given.n_estimators):
        defaults |= _choose_automatic_defaults(given, objective, n_rows)
    if given.max_depth is not None:  # the depth is the limit that was asked for
        defaults["max_leaf_nodes"] = None
    return defaults


def _choose_automatic_defaults(
    given: UserParams, objective: Objective, n_rows: int
) -> dict[str, Any]:
    """Many small, randomised steps, for as long as held-out rows gain."""
    tuned, n_scores = given.tuned, n_rows * objective.n_outputs
    n_leaves = min(2 + int(math.sqrt(n_rows * objective.informative_fraction)) // 5, 64)
    if given.has_vector_leaves(objective) and not objective.has_similar_outputs:
        n_leaves *= 2  # one tree has to serve every output
    n_tuned_leaves = round(n_leaves * tuned.leaves_factor)
    min_rows = round(tuned.min_samples_leaf / objective.tail_fraction)
    n_folds = 10 if n_rows < 1000 else 6 if n_rows < 10_000 else 2
    refits = n_scores < _MIN_SCORES_TO_AVERAGE
    n_averaged = 2 if n_scores < 1e6 else 1
    defaults: dict[str, Any] = {
        "n_estimators": 10_000,
        "max_leaf_nodes": min(max(n_tuned_leaves, min(n_leaves, 4)), _MAX_AUTOMATIC_LEAVES),
        "min_samples_leaf": min(max(n_rows // 20, 1), min_rows),
        "n_models": max(n_folds - tuned.n_spared_folds, 2) if refits else n_averaged,
        "refits": refits,
    }
    if is_auto(given.learning_rate):
        rate = tuned.learning_rate if refits else 0.05
        defaults |= {
            "learning_rate": rate,
            "rounds_to_double": 12.5 / rate,
            "n_estimators": round(45 / rate),
            "n_iter_no_change": round((2.5 if refits else 2) / rate),
        }
    # A leaf that mixes in tied rows moves them off their value, and a robust loss's steps seldom
    # bring them back. So with many ties, splits have to be exact.
    if objective.tied_fraction < _MIN_TIED_FRACTION:
        defaults["subsample"] = 0.9
        if objective.samples_splits and tuned.samples_splits:
            defaults |= {"max_features": 0.5, "max_thresholds": 16}
    return defaults


def _resolve_constraints(monotonic_cst: Any, schema: Schema, n_outputs: int) -> NDArray[np.int8]:
    """By training column. Derived features, which come last, are unconstrained."""
    constraints = resolve_monotonic_cst(monotonic_cst, schema)
    if constraints is None:
        return np.empty(0, np.int8)
    if n_outputs > 1:
        raise ValueError(
            "monotonic_cst cannot be used with over two classes or several outputs or quantiles"
        )
    return np.pad(constraints, (0, len(schema.training_columns) - len(constraints)))
