"""Grow trees of one plan from an encoded table. It trusts its input."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._core.search import Search
from .._data.schema import Schema
from .._estimators.plans import Grown, Plan
from .._estimators.training import Rows, for_all_columns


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
        return grown._replace(tree=for_all_columns(grown.tree, self.schema))
