"""What kinds of value the training rows had, so that a printed tree can leave out the others."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.data.column_scan import find_splits_with_missing, scan_columns
from .._core.data.matrix import Matrix
from .._fit_data import Dataset, matrix_columns
from .._tree.tree import Tree
from .tree_model import TreeModel

_COLUMN_KEYS, _SPLITS_KEY = ("_complete_columns", "_integer_columns"), "_splits_with_missing"


@dataclass(frozen=True, eq=False)
class SeenValues:
    """Facts about some rows. No prediction depends on them, and by default none is known."""

    complete_columns: frozenset[int] = frozenset()  # without a missing value
    integer_columns: frozenset[int] = frozenset()  # without a fraction
    splits_with_missing: NDArray[np.bool_] | None = None  # by node, for a single tree

    @classmethod
    def scan(
        cls,
        matrix: Matrix,
        columns: NDArray[np.intp],
        is_counted: NDArray[np.bool_],
        positions: NDArray[np.intp] | None = None,
    ) -> Self:
        """Look at some rows of some columns, whose ``positions`` in the matrix may differ."""
        positions = columns if positions is None else positions
        has_missing, has_fraction = scan_columns(matrix, positions, is_counted.view(np.uint8))
        complete, integer = columns[~has_missing].tolist(), columns[~has_fraction].tolist()
        return cls(frozenset(complete), frozenset(integer))

    def may_be_missing(self, tree: Tree, split: int) -> bool:
        """Whether a row may have reached a split without a value for it."""
        if self.splits_with_missing is not None:
            return bool(self.splits_with_missing[split])
        return tree.feature[split] not in self.complete_columns

    def by_column(self) -> Self:
        """The facts that hold for any tree."""
        return replace(self, splits_with_missing=None)

    def of_nodes(self, nodes: NDArray[np.int32]) -> Self:
        """The facts for a tree that has only these nodes."""
        splits = self.splits_with_missing
        return self if splits is None else replace(self, splits_with_missing=splits[nodes])

    def __and__(self, other: "SeenValues") -> "SeenValues":
        """The facts about columns that hold for both sets of rows."""
        return SeenValues(
            self.complete_columns & other.complete_columns,
            self.integer_columns & other.integer_columns,
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """For a model file."""
        pairs = zip(_COLUMN_KEYS, (self.complete_columns, self.integer_columns), strict=True)
        arrays = {key: np.array(sorted(columns), np.int32) for key, columns in pairs if columns}
        if self.splits_with_missing is None:
            return arrays
        return arrays | {_SPLITS_KEY: self.splits_with_missing.view(np.uint8)}

    @classmethod
    def pop_from(cls, arrays: dict[str, NDArray[Any]], n_columns: int, n_nodes: int | None) -> Self:
        """The inverse of `to_arrays`. ``n_nodes`` is None unless there is a single tree."""
        complete, integer = (arrays.pop(key, np.empty(0, np.int32)) for key in _COLUMN_KEYS)
        for columns in (complete, integer):
            is_list = columns.dtype == np.int32 and columns.ndim == 1
            if not (is_list and ((columns >= 0) & (columns < n_columns)).all()):
                raise ValueError("its lists of complete and integer columns do not match its table")
        if (splits := arrays.pop(_SPLITS_KEY, None)) is not None:
            if splits.dtype != np.uint8 or splits.shape != (n_nodes,):
                raise ValueError("its flags of missing values do not match its tree")
            splits = splits > 0
        return cls(frozenset(complete.tolist()), frozenset(integer.tolist()), splits)


NOTHING_KNOWN = SeenValues()


def scan_training_columns(model: TreeModel, rows: Dataset) -> SeenValues:
    """The facts about the columns that a model splits on."""
    columns = np.flatnonzero(model.find_used_features())
    positions = matrix_columns(model.schema)[columns]
    return SeenValues.scan(rows.matrix, columns, rows.has_weight, positions)


def scan_training_splits(
    model: TreeModel, rows: Dataset, n_jobs: int | None, known: NDArray[np.bool_] | None = None
) -> SeenValues:
    """The same for a single tree, and which of its splits met missing values, unless ``known``."""
    seen, schema, (tree,) = scan_training_columns(model, rows), model.schema, model.trees
    incomplete = set(np.flatnonzero(model.find_used_features()).tolist()) - seen.complete_columns
    if not incomplete or rows.matrix.sparse:  # trees cannot predict from a CSC matrix
        return seen
    if known is not None:
        return replace(seen, splits_with_missing=known)
    # Any column can stand in for one that was left out, since no split reads it.
    matrix = rows.matrix.select_columns(matrix_columns(schema).tolist())
    leaves, columns = model.predict_leaves(matrix, n_jobs).ravel(), np.fromiter(incomplete, np.intp)
    is_counted = rows.has_weight.view(np.uint8)
    splits = find_splits_with_missing(
        matrix, columns, is_counted, leaves, tree.parent, tree.feature
    )
    return replace(seen, splits_with_missing=splits)
