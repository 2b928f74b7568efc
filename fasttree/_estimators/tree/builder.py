"""Encode a table once, and grow any number of trees from it. The input is trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.data.encoded_table import EncodedTable
from ..._core.data.encoder import encode
from ..._core.data.matrix import Matrix
from ..._core.multiway.decimal_thresholds import round_up_thresholds
from ..._core.split.splitter import Splitter
from ..._core.split.targets import Targets
from ..._data.schema import Schema
from ..._fit_data import Dataset, Layout, with_input_features
from ..._threads import count_threads
from ..._tree.edits import with_arrays
from ..._tree.ordinal import ordered_columns, tree_with_category_sets, with_ranks
from ..._tree.tree import Tree

_VALUES_PER_THREAD = 4096
_MIN_ROWS_PER_CLASS_FOR_HISTOGRAMS = 32


class GrownTree(NamedTuple):
    """A tree, and the estimator attributes that its fit found."""

    tree: Tree
    attributes: dict[str, float]
    row_order: NDArray[np.uint32] | None = None  # the training rows leaf by leaf, if that is known
    choose_shrinkage: Callable[[], float] | None = None  # from folds that were grown anyway
    splits_with_missing: NDArray[np.bool_] | None = None  # by node, if that is known


class TreeSpec:
    """The checked parameters of one kind of tree. CART, C4.5 and the others have subclasses."""

    criterion = "entropy"
    needs_seed = False
    is_binary = False
    max_features: int | None = None
    monotonic_cst: NDArray[np.int8] | None = None
    layout: Layout = None  # None lets the encoder choose for each column

    def grow(self, splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
        """Grow a tree on the training rows, under any weights. It numbers only the used columns."""
        raise NotImplementedError

    def with_choices(self, attributes: dict[str, float]) -> "TreeSpec":
        """A spec that takes what a fit chose by cross-validation as given."""
        return self

    def parallel_layout(self) -> Layout:
        """The layout for many trees at once, which must not need a sorted copy each."""
        return self.layout or ("ranks" if self.is_binary else None)

    def sequential_layout(self, rows: Dataset) -> Layout:
        """The layout for many trees that grow one after another, each with all the threads."""
        # Ranks can be scanned without sorting them only for one output or two classes.
        if rows.has_one_score:
            return self.parallel_layout()
        # With few rows to a class, even the root's histograms would be nearly all empty.
        has_few_rows = len(rows.y) < _MIN_ROWS_PER_CLASS_FOR_HISTOGRAMS * rows.width
        return self.layout or ("presorted" if rows.classifies and has_few_rows else None)


class TreeBuilder:
    """Grows one tree at a time, with a splitter of its own."""

    def __init__(
        self,
        schema: Schema,
        spec: TreeSpec,
        table: EncodedTable,
        targets: Targets,
        shuffle_features: bool,
        pool: ThreadPool,
    ) -> None:
        self._schema, self._spec = schema, spec
        max_features = spec.max_features or len(schema.used_columns)
        self.splitter = Splitter(
            table, targets, pool, max_features, spec.monotonic_cst, shuffle_features
        )

    def grow(self, rows: Dataset, seed: int, features: NDArray[np.intp] | None = None) -> GrownTree:
        """Grow a tree that reads all the schema's columns.

        ``features`` are ascending indices among the used columns. Splits are limited to them until
        others are given.
        """
        if features is not None:
            self.splitter.set_allowed_features(features.astype(np.int32))
        grown = self._spec.grow(self.splitter, rows, seed)
        tree = grown.tree
        if not self._spec.is_binary:
            tree = self._round_up_thresholds(tree, rows)
        tree = with_input_features(tree, self._schema)
        if self._spec.is_binary and ordered_columns(self._schema):
            # Siblings may be swapped, which changes the order of the nodes and of the leaves.
            tree = tree_with_category_sets(tree, self._schema)
            grown = grown._replace(row_order=None, splits_with_missing=None)
        return grown._replace(tree=tree)

    def keep_choices(self, attributes: dict[str, float]) -> None:
        """Grow later trees with what an earlier one chose by cross-validation."""
        self._spec = self._spec.with_choices(attributes)

    def grow_member(
        self,
        rows: Dataset,
        seed: int,
        features: NDArray[np.intp] | None = None,
        keep_workspace: bool = True,
    ) -> GrownTree:
        """Grow a tree of an ensemble. Unlike a single tree, it breaks ties at random."""
        self.splitter.tie_seed, self.splitter.keep_workspace = seed, keep_workspace
        return self.grow(rows, seed, features)

    def _round_up_thresholds(self, tree: Tree, rows: Dataset) -> Tree:
        """Leave no threshold between the float32 and the float64 form of one decimal."""
        if not (tree.kind == Tree.THRESHOLD).any():
            return tree
        arrays = tree.upper, tree.feature, tree.first_child, tree.n_children
        upper = round_up_thresholds(self.splitter, rows.targets(self._spec.criterion), *arrays)
        return with_arrays(tree, upper=upper)


class EncodedData:
    """A training table, which is encoded in each layout when that is first needed."""

    def __init__(self, schema: Schema, matrix: Matrix, n_jobs: int | None) -> None:
        self._schema, self._matrix, self._n_jobs = schema, matrix, n_jobs
        self._tables: dict[tuple[Layout, bool], EncodedTable] = {}

    def pool(self) -> ThreadPool:
        """Make a pool of as many threads as are worth starting for this table."""
        return ThreadPool(count_threads(self._n_jobs, self._matrix.n_values // _VALUES_PER_THREAD))

    @contextmanager
    def builder(
        self, spec: TreeSpec, rows: Dataset, layout: Layout, shuffle_features: bool = False
    ) -> Iterator[TreeBuilder]:
        """Yield a builder that has all the threads."""
        with self.pool() as pool:
            table, targets = self._encode(spec, layout, pool), rows.targets(spec.criterion)
            yield TreeBuilder(self._schema, spec, table, targets, shuffle_features, pool)

    def builder_factory(self, spec: TreeSpec, rows: Dataset) -> Callable[[ThreadPool], TreeBuilder]:
        """For the trees of an ensemble, which grow on a thread each and share the table."""
        with self.pool() as pool:
            table = self._encode(spec, spec.parallel_layout(), pool)
        # If the first feature won every tie, it would seem to matter more than it does.
        shuffle_features = spec.is_binary
        targets = rows.targets(spec.criterion)
        return partial(TreeBuilder, self._schema, spec, table, targets, shuffle_features)

    def _encode(self, spec: TreeSpec, layout: Layout, pool: ThreadPool) -> EncodedTable:
        # C4.5 and ID3 give each category a branch, so they have no use for an order.
        uses_order = spec.is_binary and bool(ordered_columns(self._schema))
        if (layout, uses_order) not in self._tables:
            matrix = with_ranks(self._matrix, self._schema) if uses_order else self._matrix
            self._tables[layout, uses_order] = encode(matrix, pool, layout)
        return self._tables[layout, uses_order]
