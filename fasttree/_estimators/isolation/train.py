"""Grow isolation trees: extra trees that try one feature at a node, with path lengths as values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.data.encoder import encode
from ..._core.ensemble.small_samples import draw_uniformly, find_ranges
from ..._core.grow.cart import grow_cart
from ..._core.split.splitter import Splitter
from ..._core.tree.tree_ops import node_depths
from ..._data.schema import Schema
from ..._fit_data import Dataset
from ..._threads import count_threads
from ..._tree.layout import parents
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..ensemble.workers import Workers
from ..tree.cart import DecisionTreeRegressor, stopping_rules
from .range_checks import draw_checks, with_checks
from .samples import RowSampler

# With this many, one far value costs a row about as much path as it would inside the sample.
_CHECKED_FEATURES = 4
_MIN_ROWS_FOR_THREADS = 1024  # a smaller tree takes less time than handing over the GIL
_VALUES_PER_THREAD = 4096
_GRID = 2.0**-32  # values are multiples of it, so that an export adds them exactly, in any order


class IsolationTree(NamedTuple):
    """A tree as the core grew it, and what it was given. Features are the grower's own."""

    tree: Tree
    seed: int
    rows: NDArray[np.uint32]
    features: NDArray[np.uint32] | None  # None for all
    checked_features: NDArray[np.uint32]
    ranges: NDArray[np.float64]


@dataclass(frozen=True)
class IsolationParams:
    """The checked parameters of the trees."""

    n_rows: int
    n_features: int
    bootstrap: bool


def make_member(n_rows: int) -> DecisionTreeRegressor:
    """A tree that grows as an isolation tree does. Deeper rows than a balanced tree's are usual."""
    depth = max((n_rows - 1).bit_length(), 1)
    return DecisionTreeRegressor(splitter="random", max_features=1, max_depth=depth)


class IsolationGrower:
    """Grows trees on the used columns, with each categorical one replaced by its rarity."""

    def __init__(
        self, schema: Schema, rows: Dataset, params: IsolationParams, n_jobs: int | None
    ) -> None:
        self._schema, self._params, self._n_jobs = schema, params, n_jobs
        self._sampler = RowSampler(rows, params.bootstrap)
        self._rules = stopping_rules(make_member(params.n_rows), params.n_rows)
        self._columns, matrix = np.array(schema.used_columns, np.int32), rows.matrix
        if schema.derived is not None:
            derived = np.arange(len(schema.features), schema.n_columns)
            self._columns[schema.count_categories() > 0] = derived
            matrix = schema.derived.extend(schema.with_unused_columns(matrix))
            matrix = matrix.select_columns(self._columns.tolist())
        self._rows = replace(rows, matrix=matrix, weights=None)
        self._targets = self._rows.targets("squared_error")

    @contextmanager
    def grow(self, seeds: Sequence[int]) -> Iterator[Iterator[IsolationTree]]:
        """Yield a tree for each seed."""
        matrix = self._rows.matrix
        n_tasks = matrix.n_values // _VALUES_PER_THREAD if matrix.sparse else 1
        with ThreadPool(count_threads(self._n_jobs, n_tasks)) as pool:
            table = encode(matrix, pool, "in_place")

        def make_splitter(pool: ThreadPool) -> Splitter:
            splitter = Splitter(table, self._targets, pool, 1, None, True)
            splitter.keep_workspace = True
            return splitter

        is_slow = matrix.sparse or self._params.n_rows >= _MIN_ROWS_FOR_THREADS
        n_threads = count_threads(self._n_jobs, len(seeds) * is_slow)
        workers = Workers(n_threads, len(seeds), make_splitter)
        with workers.running() as parallel_map:
            yield parallel_map(partial(self._grow_tree, workers), seeds)

    def finish(self, grown: Sequence[IsolationTree]) -> TreeArrays:
        """Trees for the schema, whose values are path lengths relative to the average."""
        trees = TreeArrays.of([each.tree for each in grown])
        nodes = trees.arrays
        parent = parents(trees.first_children(), nodes["n_children"])
        depths = node_depths(np.append(np.int32(-1), parent + 1))[1:] - 1  # under one common root
        rest = average_path_length(np.arange(self._params.n_rows + 1))[nodes["n_samples"]]
        values = self._relative(depths + rest)
        nodes = nodes | {"value_data": values, "impurity": np.zeros(len(values))}
        checks = draw_checks(
            np.array([each.checked_features for each in grown]),
            np.array([each.ranges for each in grown]),
            [each.seed + 4 for each in grown],
        )
        trees = with_checks(replace(trees, arrays=nodes), checks, self._relative(np.ones(1))[0])
        feature = np.append(self._columns, np.int32(-1))[trees.arrays["feature"]]
        nodes = trees.arrays | {"feature": feature}
        return replace(trees, arrays=nodes, n_features=self._schema.n_columns)

    def _grow_tree(self, workers: Workers[Splitter], seed: int) -> IsolationTree:
        params, matrix, features = self._params, self._rows.matrix, None
        drawn = self._sampler.draw(params.n_rows, seed)
        sample = np.unique(drawn) if params.bootstrap else drawn
        n_checked = min(params.n_features, _CHECKED_FEATURES)
        checked = draw_uniformly(params.n_features, n_checked, seed + 3)
        with workers.workspace() as splitter:
            if params.n_features < matrix.n_columns:
                features = draw_uniformly(matrix.n_columns, params.n_features, seed + 2)
                splitter.set_allowed_features(features.view(np.int32))
                checked = features[checked]
            arrays = grow_cart(splitter, self._targets, self._rules, None, seed + 1, sample)[0]
        ranges = find_ranges(matrix, sample, checked)
        return IsolationTree(self._rows.tree(arrays), seed, drawn, features, checked, ranges)

    def _relative(self, path_lengths: NDArray[np.float64]) -> NDArray[np.float64]:
        """A sample of one row has no paths, so everything is then average."""
        average = average_path_length(np.array([self._params.n_rows]))[0]
        relative = path_lengths / average if average else np.ones(len(path_lengths))
        return np.rint(relative / _GRID) * _GRID


def average_path_length(n_rows: NDArray[np.integer]) -> NDArray[np.float64]:
    """The mean depth of a fully grown tree of so many rows, as Liu, Ting and Zhou estimate it."""
    n = np.maximum(n_rows, 2.0)
    return np.where(n_rows > 2, 2 * (np.log(n - 1) + np.euler_gamma - (n - 1) / n), n_rows - 1.0)
