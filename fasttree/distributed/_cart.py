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
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.params import MAX_BINS
from .._estimators.ensemble.forest import (
    RandomForestClassifier,
    RandomForestRegressor,
    resolve_sample_size,
)
from .._estimators.tree.cart import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    check_criterion,
    stopping_rules,
)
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
from ._cart_worker import Bundle, CartWorker, NodeRequest, plan_bootstrap
from ._codebook import Codebook, CodedPartition
from ._columns import ColumnRoles
from ._encoding import PartitionEncoder, TargetTotals, compute_totals
from ._engines import DistributedFrame, Partitions
from ._schema_inference import FrameSummary

PASS_BYTES = 1 << 26  # of histograms, from each partition
MAX_HISTOGRAM_BYTES = 1 << 30
BUNDLE_BYTES = 1 << 25  # of rows, for one worker to finish; a node with more is never sent
EXCHANGE_BYTES = 1 << 28  # of rows in transit at once, unless one tree has more
LATENCY_BYTES = 1 << 22  # the bytes that could be sent in the latency of three passes
_TREES_PER_BATCH = 256


def fit_tree(
    model: DecisionTreeClassifier | DecisionTreeRegressor,
    frame: DistributedFrame,
    summary: FrameSummary,
) -> None:
    """Fit the model in place."""
    max_features = resolve_max_features(model.max_features, len(summary.schema.used_columns))
    seed = resolve_seed(model.random_state, max_features < len(summary.schema.used_columns))
    strength = check_non_negative("shrinkage", model.shrinkage)
    (tree,) = _grow(model, False, frame, summary, [seed])
    fitted = TreeModel(summary.schema, (tree,), summary.classes)
    model._set_fitted(fitted, strength, ccp_alpha_=float(model.ccp_alpha))


def fit_forest(
    model: RandomForestClassifier | RandomForestRegressor,
    frame: DistributedFrame,
    summary: FrameSummary,
) -> None:
    """Fit the model in place."""
    n_trees = check_integer("n_estimators", model.n_estimators, 1, MAX_TREES)
    check_bool("bootstrap", model.bootstrap)
    seeds = [seed + 1 for seed in draw_seeds(model.random_state, n_trees)]
    strength = check_non_negative("shrinkage", model.shrinkage)
    grown = _grow(model, True, frame, summary, seeds)
    with progress(grown, n_trees, model.verbose) as trees:
        model._set_fitted(TreeModel(summary.schema, tuple(trees), summary.classes), strength)


def _grow(
    model: Any, is_forest: bool, frame: DistributedFrame, summary: FrameSummary, seeds: list[int]
) -> Iterator[Tree]:
    schema, n_classes = summary.schema, len(summary.class_counts)
    criterion, rules = check_criterion(model), stopping_rules(model, summary.n_rows)
    alpha = check_non_negative("ccp_alpha", model.ccp_alpha)
    max_features = resolve_max_features(model.max_features, len(schema.used_columns))
    class_weight = getattr(model, "class_weight", None)
    if is_forest and summary.roles.weight is not None and class_weight == "balanced":
        class_weight = _balancing_factors(frame, summary)
    encoder = PartitionEncoder(frame, summary, class_weight, MAX_BINS)
    codebook = Codebook(
        encoder.bin_mapper,
        encoder.convert(encoder.sample),
        count_unordered(schema),
        encoder.in_sample,
    )
    encode = partial(_encode_partition, encoder, codebook)
    with frame.partitions(summary.roles.names).keep(encode) as parts:
        totals = compute_totals(parts, n_classes)
        n_sampled = resolve_sample_size(model, totals.n_rows) if is_forest else None
        worker = CartWorker(
            codebook,
            n_classes,
            criterion,
            rules,
            max_features,
            is_forest or max_features < len(schema.used_columns),
            None if n_sampled is None else plan_bootstrap(parts, totals, n_sampled),
            2.0 ** -min(max(math.frexp(totals.weight / totals.n_rows)[1], -1000), 1000),
        )
        grower = _DistributedGrower(parts, summary.n_partitions, worker, totals)
        for first in range(0, len(seeds), _TREES_PER_BATCH):
            for tree in grower.grow(seeds[first : first + _TREES_PER_BATCH]):
                pruned = cost_complexity.prune(codebook.with_bin_edges(tree), alpha)
                yield tree_with_category_sets(with_input_features(pruned, schema), schema)


def _balancing_factors(frame: DistributedFrame, summary: FrameSummary) -> dict[Any, float]:
    """A forest gives its classes equal weight, whereas a single tree counts their rows."""
    roles, classes = summary.roles, np.asarray(summary.classes)
    parts = frame.partitions(list(dict.fromkeys([roles.target, roles.weight])))
    totals = parts.reduce(partial(_class_totals, roles, classes), add)
    balanced = balance_weights(np.arange(len(classes), dtype=np.int32), totals)
    return dict(zip(classes, balanced / np.where(totals > 0, totals, 1), strict=True))


def _class_totals(roles: ColumnRoles, classes: NDArray[Any], frame: Any) -> NDArray[Any] | None:
    if not len(frame):
        return None
    return np.bincount(roles.class_indices(classes, frame), roles.weights(frame), len(classes))


def _encode_partition(
    encoder: PartitionEncoder, codebook: Codebook, frame: Any
) -> CodedPartition | None:
    encoded = encoder(frame)
    return None if encoded is None else codebook.encode(encoded)


@dataclass
class _GrowingTree:
    """A tree, its open nodes that need histograms, and the small ones for workers to finish."""

    top: DriverTree
    seed: int
    nodes: NDArray[Any]
    centers: Floats
    small: NDArray[Any] = field(default_factory=lambda: np.empty(0, PENDING_NODE))


class _DistributedGrower:
    def __init__(
        self,
        parts: Partitions[CodedPartition],
        n_partitions: int,
        worker: CartWorker,
        totals: TargetTotals,
    ) -> None:
        self._parts, self._n_partitions, self._worker = parts, n_partitions, worker
        self._totals, self._builder = totals, worker.histogram_builder()
        self._shape = len(worker.codebook.n_codes), worker.n_classes or 1
        no_rows = np.empty(0, np.int32 if worker.n_classes else float)
        targets = Targets(worker.criterion, no_rows, self._shape[1], None)
        self._splitter = HistogramSplitter(
            self._builder, targets, *worker.codebook.samples(), worker.weight_unit
        )

    def grow(self, seeds: list[int]) -> Iterator[Tree]:
        self._latency_bytes = LATENCY_BYTES / len(seeds)
        trees = list(map(self._start_tree, seeds))
        while any(len(tree.nodes) for tree in trees):
            self._split_open_nodes(trees)
        sizes = [tree.small["n_rows"].sum() * self._worker.codebook.row_bytes for tree in trees]
        for start, stop in _split_into_runs(np.array(sizes), EXCHANGE_BYTES):
            yield from self._finish(trees[start:stop])

    def _start_tree(self, seed: int) -> _GrowingTree:
        totals, worker, root = self._totals, self._worker, np.zeros(1, PENDING_NODE)
        n_rows, sample_seed = totals.n_rows, seed
        if worker.bootstrap is not None:
            n_rows = math.ceil(n_rows * -math.expm1(-worker.bootstrap.draws_per_row))
            while n_rows < 40 and not self._parts.reduce(
                partial(worker.draws_any, sample_seed), or_
            ):
                sample_seed += 1  # a sample this small can be empty, so draw another
        root["seed"], root["n_rows"], root["n_features"] = seed, n_rows, worker.max_features
        root["scale"] = 2.0 ** -math.frexp(totals.max_y - totals.min_y)[1]
        if 8 * self._builder.histogram_sizes(root)[0] > MAX_HISTOGRAM_BYTES:
            raise ValueError("the columns' categories times the classes are too many to count")
        if worker.bootstrap is None and n_rows < worker.rules["min_samples_split"]:
            root["n_features"] = 0  # a leaf
        top = DriverTree(self._splitter, worker.rules, worker.max_features)
        tree = _GrowingTree(top, sample_seed, root[:0], totals.center[None][:0])
        self._add_nodes(tree, root, totals.center[None])
        return tree

    def _add_nodes(self, tree: _GrowingTree, nodes: NDArray[Any], centers: Floats) -> None:
        """A node is small once its rows are fewer bytes than three levels of its histograms."""
        n_levels = np.minimum(self._worker.rules["max_depth"] - nodes["depth"].astype(float), 3)
        sizes = self._builder.histogram_sizes(nodes)
        histograms = (2**n_levels - 1) * 8 * sizes * self._n_partitions
        rows = nodes["n_rows"] * float(self._worker.codebook.row_bytes)
        max_bytes = np.minimum(histograms + self._latency_bytes, BUNDLE_BYTES)
        is_small = (nodes["n_features"] > 0) & (rows <= max_bytes)
        tree.small = np.append(tree.small, nodes[is_small])
        tree.nodes = np.append(tree.nodes, nodes[~is_small])
        tree.centers = np.concatenate((tree.centers, centers[~is_small]))

    def _split_open_nodes(self, trees: list[_GrowingTree]) -> None:
        """Run one pass, for as many open nodes as PASS_BYTES allows."""
        requested, requests, capacity = [], [], PASS_BYTES // 8
        for tree in trees:
            sizes = self._builder.histogram_sizes(tree.nodes)
            if n := np.count_nonzero(np.cumsum(sizes) - sizes < capacity):
                requested.append(tree)
                requests.append(self._make_request(tree, tree.nodes[:n], tree.centers[:n]))
                tree.nodes, tree.centers = tree.nodes[n:], tree.centers[n:]
                capacity -= int(sizes[:n].sum())
        build = partial(self._worker.build_histograms, requests)
        histograms = self._parts.reduce(build, _merge_histograms)
        for tree, request, counts in zip(requested, requests, histograms, strict=True):
            self._add_nodes(tree, *tree.top.split_nodes(request.nodes, request.centers, *counts))

    def _make_request(
        self, tree: _GrowingTree, nodes: NDArray[Any], centers: Floats
    ) -> NodeRequest:
        arrays = tree.top.to_arrays(self._splitter.code_table)
        node_indices = np.full(len(arrays["kind"]), -1, np.int32)
        node_indices[_find_nodes(nodes, arrays)] = np.arange(len(nodes))
        return NodeRequest(arrays, node_indices, nodes, centers, tree.seed, tree.top.root_weight)

    def _finish(self, trees: list[_GrowingTree]) -> Iterator[Tree]:
        requests = [self._make_request(tree, tree.small, tree.centers) for tree in trees]
        sizes = [tree.small["n_rows"] * float(self._worker.codebook.row_bytes) for tree in trees]
        max_bytes = min(BUNDLE_BYTES, sum(map(np.sum, sizes)) / (2 * self._n_partitions))
        bundles = [
            Bundle(i, *s) for i, each in enumerate(sizes) for s in _split_into_runs(each, max_bytes)
        ]
        subtrees: list[TreeArrays] = []
        if bundles:
            scatter = partial(self._worker.scatter, requests, bundles)
            finish = partial(self._worker.finish, requests, bundles)
            subtrees = self._parts.exchange(scatter, finish, len(bundles))
        for i, tree in enumerate(trees):
            top = Tree._from_core(tree.top.to_arrays(self._splitter.value_table), *self._shape)
            own = [s for s, bundle in zip(subtrees, bundles, strict=True) if bundle.request == i]
            yield edits.graft_all(top, _find_nodes(tree.small, top.arrays), own)


def _merge_histograms(
    one: list[tuple[Floats, Floats]], other: list[tuple[Floats, Floats]]
) -> list[tuple[Floats, Floats]]:
    return [(a[0] + b[0], np.maximum(a[1], b[1])) for a, b in zip(one, other, strict=True)]


def _find_nodes(nodes: NDArray[Any], arrays: dict[str, NDArray[Any]]) -> NDArray[np.intp]:
    """The indices of open nodes in a `DriverTree`'s arrays."""
    open_indices = np.flatnonzero(arrays["n_samples"] == 0)
    numbers = arrays["value_data"][arrays["value_start"][open_indices]]
    in_order = np.argsort(numbers)
    node_indices = np.searchsorted(numbers, nodes["node_id"], sorter=in_order)
    found: NDArray[np.intp] = open_indices[in_order[node_indices]]
    return found


def _split_into_runs(sizes: NDArray[Any], max_bytes: float) -> Iterator[tuple[int, int]]:
    """Runs of adjacent items, whose sizes exceed ``max_bytes`` by no more than the last item."""
    numbers = (np.cumsum(sizes) - sizes) // max(max_bytes, 1)
    return pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(sizes)])
