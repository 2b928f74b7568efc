"""Rules in the form that the core matches against rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.rules.conditions import BranchConditions
from .._threads import count_threads
from .._tree.branches import END, as_branches
from .._tree.tree import Tree

ROWS_PER_THREAD = 1024


@dataclass(frozen=True)
class Matcher:
    """Rules in order. Each is a row of indices into ``nodes``, whose branches are conditions."""

    tree: Tree
    nodes: NDArray[np.int32]
    rules: NDArray[np.int32]

    def without_unused_nodes(self) -> Self:
        """The same rules, without the conditions that no rule uses."""
        used = np.unique(self.rules[self.rules != END])
        rules = np.where(self.rules == END, END, np.searchsorted(used, self.rules))
        return type(self)(self.tree, self.nodes[used], np.ascontiguousarray(rules, np.int32))

    def first_rules(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """The first rule that each row meets, or the number of rules if it meets none."""
        n_threads = count_threads(n_jobs, matrix.n_rows // ROWS_PER_THREAD)
        return self._branches.find_first_match(self.rules, matrix, n_threads)

    def find_used_columns(self) -> NDArray[np.bool_]:
        """Flag the columns that some condition is on."""
        columns = self.tree.feature[self.tree.parent[self.nodes]]
        return np.bincount(columns, minlength=self.tree.n_features) > 0

    @cached_property
    def _branches(self) -> BranchConditions:
        return as_branches(self.tree, self.nodes)
