"""Encode a table once, and grow any number of trees from it. The input is trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._core.base.thread_pool import ThreadPool
from ..._core.data.encoded_table import EncodedTable
from ..._core.data.encoder import encode
from ..._core.data.matrix import Matrix
from ..._core.multiway.decimal_thresholds import round_up_thresholds
from ..._core.split.splitter import Splitter
from ..._data.schema import Schema
from ..._fit_data import Dataset, Layout, with_input_features
from ..._threads import count_threads
from ..._tree.edits import with_arrays
from ..._tree.ordinal import ordered_columns, tree_with_category_sets, with_ranks
from ..._tree.tree import Tree
from .spec import GrownTree, TreeSpec

_VALUES_PER_THREAD = 4096


@dataclass(slots=True)
class TreeBuilder:
    """For one tree at a time."""

    schema: Schema
    plan: TreeSpec
    splitter: Splitter

    def grow(self, rows: Dataset, seed: int, columns: NDArray[np.intp] | None = None) -> GrownTree:
        """``columns`` ascend, count only the used ones, and hold until others are given."""
        if columns is not None:
            self.splitter.set_allowed_features(columns.astype(np.int32))
        grown = self.plan.grow(self.splitter, rows, seed)
        if not self.plan.is_binary:
            tree = self._for_both_precisions(grown.tree, rows)
            return grown._replace(tree=with_input_features(tree, self.schema))
        tree = with_input_features(grown.tree, self.schema)
        if ordered_columns(self.schema):
            # Siblings may change places, so the rows are no longer in the order of the leaves.
            return GrownTree(tree_with_category_sets(tree, self.schema), grown.learnt)
        return grown._replace(tree=tree)

    def _for_both_precisions(self, tree: Tree, rows: Dataset) -> Tree:
        """With no threshold between the float32 and the float64 form of one decimal."""
        if not (tree.kind == Tree.THRESHOLD).any():
            return tree
        arrays = tree.upper, tree.feature, tree.first_child, tree.n_children
        upper = round_up_thresholds(self.splitter, rows.targets(self.plan.criterion), *arrays)
        return with_arrays(tree, upper=upper)


class EncodedData:
    """Those of one table. It is encoded in each layout when that is first needed."""

    def __init__(self, schema: Schema, matrix: Matrix, n_jobs: int | None) -> None:
        self._schema, self._matrix, self._n_jobs = schema, matrix, n_jobs
        self._codes: dict[tuple[Layout, bool], EncodedTable] = {}

    @contextmanager
    def in_turn(
        self, plan: TreeSpec, rows: Dataset, layout: Layout, shuffles: bool = False
    ) -> Iterator[TreeBuilder]:
        """For any number of trees that each have all the threads."""
        with self.pool() as pool:
            yield self._equip(plan, rows, self._encoded(plan, layout, pool), shuffles)(pool)

    def side_by_side(self, plan: TreeSpec, rows: Dataset) -> Callable[[ThreadPool], TreeBuilder]:
        """For the members of an ensemble, which grow on a thread each."""
        with self.pool() as pool:
            codes = self._encoded(plan, plan.shared_layout, pool)
        # Were the first column to win every tie, it would seem to matter more than it does.
        return self._equip(plan, rows, codes, shuffles=plan.is_binary)

    def pool(self) -> ThreadPool:
        """As many threads as the table is worth."""
        return ThreadPool(count_threads(self._n_jobs, self._matrix.n_values // _VALUES_PER_THREAD))

    def _equip(
        self, plan: TreeSpec, rows: Dataset, codes: EncodedTable, shuffles: bool
    ) -> Callable[[ThreadPool], TreeBuilder]:
        targets, drawn = rows.targets(plan.criterion), plan.max_features or self._matrix.n_columns
        return lambda pool: TreeBuilder(
            self._schema,
            plan,
            Splitter(codes, targets, pool, drawn, plan.trends, shuffle_features=shuffles),
        )

    def _encoded(self, plan: TreeSpec, layout: Layout, pool: ThreadPool) -> EncodedTable:
        """C4.5 and ID3 give each category a branch, so they have no use for an order."""
        in_order = plan.is_binary and bool(ordered_columns(self._schema))
        if (layout, in_order) not in self._codes:
            matrix = with_ranks(self._matrix, self._schema) if in_order else self._matrix
            self._codes[layout, in_order] = encode(matrix, pool, layout)
        return self._codes[layout, in_order]
