"""Grow trees and forests: the large nodes from histograms, and the small ones each on a worker."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import add, or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.distributed.cart_driver import DriverTree
from .._core.distributed.cart_splitter import HistogramSplitter
from .._core.distributed.cart_worker import PENDING_NODE
from .._core.split.targets import Targets
from .._data.weights import balance_weights
from .._estimators.boosting.objectives import Floats
from .._estimators.boosting.params import MOST_BINS
from .._estimators.ensemble.forest import (
    RandomForestClassifier,
    RandomForestRegressor,
    resolve_sample_size,
)
from .._estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor, stopping_rules
from .._fit_data import with_input_features
from .._model.tree_model import TreeModel
from .._parameters import (
    MAX_TREES,
    check_bool,
    check_integer,
    check_non_negative,
    draw_seeds,
    resolve_max_features,
    resolve_seed,
)
from .._progress import progress
from .._tree import cost_complexity, edits
from .._tree.ordinal import count_unordered, tree_with_category_sets
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from ._bootstrap import plan_bootstrap
from ._cart_worker import Bundle, Jobs, Order
from ._codebook import Codebook, Coded
from ._columns import Roles
from ._encoding import Encoder, Totals, add_up
from ._engines import Frame, Partitions
from ._schema_inference import Survey

PASS_BYTES = 1 << 26  # of histograms, from each partition
LARGEST_HISTOGRAM = 1 << 30
BUNDLE_BYTES = 1 << 25  # of rows, for one worker to finish; no node is handed over with more
EXCHANGE_BYTES = 1 << 28  # of rows on the move at once, unless one tree has more
LATENCY_BYTES = 1 << 22  # could be sent in the time that it takes to start three passes
_TREES_TOGETHER = 256


def fit_tree(
    model: DecisionTreeClassifier | DecisionTreeRegressor, frame: Frame, survey: Survey
) -> None:
    """In place."""
    n_draws = resolve_max_features(model.max_features, len(survey.schema.used_columns))
    seed = resolve_seed(model.random_state, n_draws < len(survey.schema.used_columns))
    (tree,) = _grow(model, None, frame, survey, [seed])
    fitted = TreeModel(survey.schema, (tree,), survey.classes)
    model._set_fitted(fitted, ccp_alpha_=float(model.ccp_alpha))


def fit_forest(
    model: RandomForestClassifier | RandomForestRegressor, frame: Frame, survey: Survey
) -> None:
    """In place."""
    n_trees = check_integer("n_estimators", model.n_estimators, 1, MAX_TREES)
    check_bool("bootstrap", model.bootstrap)
    seeds = [seed + 1 for seed in draw_seeds(model.random_state, n_trees)]
    grown = _grow(model._make_member(), model, frame, survey, seeds)
    with progress(grown, n_trees, model.verbose) as trees:
        model._set_fitted(TreeModel(survey.schema, tuple(trees), survey.classes))


def _grow(
    member: Any, forest: Any, frame: Frame, survey: Survey, seeds: list[int]
) -> Iterator[Tree]:
    schema, n_classes = survey.schema, len(survey.class_counts)
    criterion, rules = member._check_criterion(), stopping_rules(member, survey.n_rows)
    alpha = check_non_negative("ccp_alpha", member.ccp_alpha)
    n_draws = resolve_max_features(member.max_features, len(schema.used_columns))
    class_weight = getattr(forest or member, "class_weight", None)
    if forest is not None and survey.roles.weight is not None and class_weight == "balanced":
        class_weight = _balancing_factors(frame, survey)
    encoder = Encoder(frame, survey, class_weight, MOST_BINS)
    codebook = Codebook(
        encoder.bin_mapper,
        encoder.convert(encoder.sample),
        count_unordered(schema),
        encoder.in_sample,
    )
    with frame.partitions(survey.roles.names).keep(partial(_coded, encoder, codebook)) as parts:
        totals = add_up(parts, n_classes)
        n_sampled = None if forest is None else resolve_sample_size(forest, totals.n_rows)
        jobs = Jobs(
            codebook,
            n_classes,
            criterion,
            rules,
            n_draws,
            forest is not None or n_draws < len(schema.used_columns),
            None if n_sampled is None else plan_bootstrap(parts, totals, n_sampled),
            2.0 ** -min(max(math.frexp(totals.weight / totals.n_rows)[1], -1000), 1000),
        )
        grower = _Grower(parts, survey.n_partitions, jobs, totals)
        for first in range(0, len(seeds), _TREES_TOGETHER):
            for tree in grower.grow(seeds[first : first + _TREES_TOGETHER]):
                pruned = cost_complexity.prune(codebook.finished(tree), alpha)
                yield tree_with_category_sets(with_input_features(pruned, schema), schema)


def _balancing_factors(frame: Frame, survey: Survey) -> dict[Any, float]:
    """A forest gives its classes equal weight, whereas a single tree counts their rows."""
    roles, classes = survey.roles, np.asarray(survey.classes)
    parts = frame.partitions(list(dict.fromkeys([roles.target, roles.weight])))
    totals = parts.reduce(partial(_class_totals, roles, classes), add)
    balanced = balance_weights(np.arange(len(classes), dtype=np.int32), totals)
    return dict(zip(classes, balanced / np.where(totals > 0, totals, 1), strict=True))


def _class_totals(roles: Roles, classes: NDArray[Any], frame: Any) -> NDArray[Any] | None:
    if not len(frame):
        return None
    return np.bincount(roles.places_among(classes, frame), roles.weights(frame), len(classes))


def _coded(encoder: Encoder, codebook: Codebook, frame: Any) -> Coded | None:
    encoded = encoder(frame)
    return None if encoded is None else codebook.encode(encoded)


@dataclass
class _Growing:
    """One tree, with the shoots that are yet to be counted and those that are to be handed over."""

    crown: DriverTree
    seed: int
    shoots: NDArray[Any]
    centres: Floats
    small: NDArray[Any] = field(default_factory=lambda: np.empty(0, PENDING_NODE))


class _Grower:
    def __init__(
        self, parts: Partitions[Coded], n_partitions: int, jobs: Jobs, totals: Totals
    ) -> None:
        self._parts, self._n_partitions, self._jobs = parts, n_partitions, jobs
        self._totals, self._counter = totals, jobs.counter()
        self._sizes = len(jobs.codebook.n_codes), jobs.n_classes or 1
        no_rows = np.empty(0, np.int32 if jobs.n_classes else float)
        targets = Targets(jobs.criterion, no_rows, self._sizes[1], None)
        self._search = HistogramSplitter(
            self._counter, targets, *jobs.codebook.samples(), jobs.weight_unit
        )

    def grow(self, seeds: list[int]) -> Iterator[Tree]:
        self._latency_bytes = LATENCY_BYTES / len(seeds)
        trees = list(map(self._plant, seeds))
        while any(len(tree.shoots) for tree in trees):
            self._count_and_split(trees)
        sizes = [tree.small["n_rows"].sum() * self._jobs.codebook.row_bytes for tree in trees]
        for start, stop in _stretches(np.array(sizes), EXCHANGE_BYTES):
            yield from self._finish(trees[start:stop])

    def _plant(self, seed: int) -> _Growing:
        totals, jobs, root = self._totals, self._jobs, np.zeros(1, PENDING_NODE)
        n_rows, sample_seed = totals.n_rows, seed
        if jobs.bootstrap is not None:
            n_rows = math.ceil(n_rows * -math.expm1(-jobs.bootstrap.draws_per_row))
            while n_rows < 40 and not self._parts.reduce(partial(jobs.draws_any, sample_seed), or_):
                sample_seed += 1  # so small a sample can be empty
        root["seed"], root["n_rows"], root["n_features"] = seed, n_rows, jobs.n_draws
        root["scale"] = 2.0 ** -math.frexp(totals.highest - totals.lowest)[1]
        if 8 * self._counter.histogram_sizes(root)[0] > LARGEST_HISTOGRAM:
            raise ValueError("the columns' categories times the classes are too many to count")
        root["n_features"] *= (
            n_rows >= jobs.rules["min_samples_split"] or jobs.bootstrap is not None
        )
        crown = DriverTree(self._search, jobs.rules, jobs.n_draws)
        tree = _Growing(crown, sample_seed, root[:0], totals.centre[None][:0])
        self._add_shoots(tree, root, totals.centre[None])
        return tree

    def _add_shoots(self, tree: _Growing, shoots: NDArray[Any], centres: Floats) -> None:
        """A node is small once its rows are fewer bytes than three levels of its histograms."""
        n_levels = np.minimum(self._jobs.rules["max_depth"] - shoots["depth"].astype(float), 3)
        histograms = (
            (2**n_levels - 1) * 8 * self._counter.histogram_sizes(shoots) * self._n_partitions
        )
        rows = shoots["n_rows"] * float(self._jobs.codebook.row_bytes)
        most = np.minimum(histograms + self._latency_bytes, BUNDLE_BYTES)
        is_small = (shoots["n_features"] > 0) & (rows <= most)
        tree.small = np.append(tree.small, shoots[is_small])
        tree.shoots = np.append(tree.shoots, shoots[~is_small])
        tree.centres = np.concatenate((tree.centres, centres[~is_small]))

    def _count_and_split(self, trees: list[_Growing]) -> None:
        """One pass, for as many shoots as it has room."""
        asked, orders, room = [], [], PASS_BYTES // 8
        for tree in trees:
            sizes = self._counter.histogram_sizes(tree.shoots)
            if n := np.count_nonzero(np.cumsum(sizes) - sizes < room):
                asked.append(tree)
                orders.append(self._order(tree, tree.shoots[:n], tree.centres[:n]))
                tree.shoots, tree.centres = tree.shoots[n:], tree.centres[n:]
                room -= int(sizes[:n].sum())
        counted = self._parts.reduce(partial(self._jobs.count, orders), _join_counts)
        for tree, order, counts in zip(asked, orders, counted, strict=True):
            self._add_shoots(tree, *tree.crown.split_nodes(order.shoots, order.centres, *counts))

    def _order(self, tree: _Growing, shoots: NDArray[Any], centres: Floats) -> Order:
        arrays = tree.crown.to_arrays(self._search.code_table)
        places = np.full(len(arrays["kind"]), -1, np.int32)
        places[_nodes_of(shoots, arrays)] = np.arange(len(shoots))
        return Order(arrays, places, shoots, centres, tree.seed, tree.crown.root_weight)

    def _finish(self, trees: list[_Growing]) -> Iterator[Tree]:
        orders = [self._order(tree, tree.small, tree.centres) for tree in trees]
        sizes = [tree.small["n_rows"] * float(self._jobs.codebook.row_bytes) for tree in trees]
        most = min(BUNDLE_BYTES, sum(map(np.sum, sizes)) / (2 * self._n_partitions))
        bundles = [Bundle(i, *s) for i, each in enumerate(sizes) for s in _stretches(each, most)]
        scions: list[TreeArrays] = []
        if bundles:
            scatter = partial(self._jobs.scatter, orders, bundles)
            finish = partial(self._jobs.finish, orders, bundles)
            scions = self._parts.exchange(scatter, finish, len(bundles))
        for i, tree in enumerate(trees):
            top = Tree._from_core(tree.crown.to_arrays(self._search.value_table), *self._sizes)
            own = [s for s, bundle in zip(scions, bundles, strict=True) if bundle.order == i]
            yield edits.graft_all(top, _nodes_of(tree.small, top.arrays), own)


def _join_counts(
    one: list[tuple[Floats, Floats]], other: list[tuple[Floats, Floats]]
) -> list[tuple[Floats, Floats]]:
    return [(a[0] + b[0], np.maximum(a[1], b[1])) for a, b in zip(one, other, strict=True)]


def _nodes_of(shoots: NDArray[Any], arrays: dict[str, NDArray[Any]]) -> NDArray[np.intp]:
    """Where they are in a crown's arrays."""
    nodes = np.flatnonzero(arrays["n_samples"] == 0)
    numbers = arrays["value_data"][arrays["value_start"][nodes]]
    in_order = np.argsort(numbers)
    places = np.searchsorted(numbers, shoots["node_id"], sorter=in_order)
    found: NDArray[np.intp] = nodes[in_order[places]]
    return found


def _stretches(sizes: NDArray[Any], most: float) -> Iterator[tuple[int, int]]:
    """Adjacent items, whose sizes pass ``most`` by no more than the last of them."""
    numbers = (np.cumsum(sizes) - sizes) // max(most, 1)
    return pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(sizes)])
