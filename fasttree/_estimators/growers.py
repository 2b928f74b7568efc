"""Encode a table once, and grow any number of trees from it. The input is trusted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.decimals import raise_bounds
from .._core.encoding import encode
from .._core.matrix import Matrix
from .._core.search import Search
from .._core.table import Table as Codes
from .._core.team import Team
from .._data.schema import Schema
from .._threads import count_threads
from .._tree.edits import with_arrays
from .._tree.ordinal import ordered_columns, tree_with_category_sets, with_ranks
from .._tree.tree import Tree
from .plans import Grown, Plan
from .training import Layout, Rows, for_all_columns

_VALUES_PER_THREAD = 4096


@dataclass(slots=True)
class Grower:
    """For one tree at a time."""

    schema: Schema
    plan: Plan
    search: Search

    def grow(self, rows: Rows, seed: int, columns: NDArray[np.intp] | None = None) -> Grown:
        """``columns`` ascend, count only the used ones, and hold until others are given."""
        if columns is not None:
            self.search.allow(columns.astype(np.int32))
        grown = self.plan.grow(self.search, rows, seed)
        if not self.plan.is_binary:
            tree = self._for_both_precisions(grown.tree, rows)
            return grown._replace(tree=for_all_columns(tree, self.schema))
        tree = for_all_columns(grown.tree, self.schema)
        if ordered_columns(self.schema):
            # Siblings may change places, so the rows are no longer in the order of the leaves.
            return Grown(tree_with_category_sets(tree, self.schema), grown.learnt)
        return grown._replace(tree=tree)

    def _for_both_precisions(self, tree: Tree, rows: Rows) -> Tree:
        """With no threshold between the float32 and the float64 form of one decimal."""
        if not (tree.kind == Tree.THRESHOLD).any():
            return tree
        arrays = tree.upper, tree.feature, tree.first_child, tree.n_children
        upper = raise_bounds(self.search, rows.targets(self.plan.criterion), *arrays)
        return with_arrays(tree, upper=upper)


class Growers:
    """Those of one table. It is encoded in each layout when that is first needed."""

    def __init__(self, schema: Schema, matrix: Matrix, n_jobs: int | None) -> None:
        self._schema, self._matrix, self._n_jobs = schema, matrix, n_jobs
        self._codes: dict[tuple[Layout, bool], Codes] = {}

    @contextmanager
    def in_turn(
        self, plan: Plan, rows: Rows, layout: Layout, shuffles: bool = False
    ) -> Iterator[Grower]:
        """For any number of trees that each have all the threads."""
        with self.team() as team:
            yield self._equip(plan, rows, self._encoded(plan, layout, team), shuffles)(team)

    def side_by_side(self, plan: Plan, rows: Rows) -> Callable[[Team], Grower]:
        """For the members of an ensemble, which grow on a thread each."""
        with self.team() as team:
            codes = self._encoded(plan, plan.shared_layout, team)
        # Were the first column to win every tie, it would seem to matter more than it does.
        return self._equip(plan, rows, codes, shuffles=plan.is_binary)

    def team(self) -> Team:
        """As many threads as the table is worth."""
        return Team(count_threads(self._n_jobs, self._matrix.n_values // _VALUES_PER_THREAD))

    def _equip(
        self, plan: Plan, rows: Rows, codes: Codes, shuffles: bool
    ) -> Callable[[Team], Grower]:
        targets, drawn = rows.targets(plan.criterion), plan.max_features or self._matrix.n_columns
        return lambda team: Grower(
            self._schema, plan, Search(codes, targets, team, drawn, plan.trends, shuffles=shuffles)
        )

    def _encoded(self, plan: Plan, layout: Layout, team: Team) -> Codes:
        """C4.5 and ID3 give each category a branch, so they have no use for an order."""
        in_order = plan.is_binary and bool(ordered_columns(self._schema))
        if (layout, in_order) not in self._codes:
            matrix = with_ranks(self._matrix, self._schema) if in_order else self._matrix
            self._codes[layout, in_order] = encode(matrix, team, layout)
        return self._codes[layout, in_order]
