"""Ordinal encoding of a table, which can be decoded to tables of the user's own type.

Each usable column is an *axis* of the feature space: a sorted list of values. A *code* is an index
into that list, and a *point* has a code on every axis.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._data.columns import Column, NumberColumn, find_missing, is_empty
from .._data.features.feature_types import UnusedFeature
from .._data.inputs.replace_columns import make_replacer
from .._data.parsing.text import FEW_VALUES
from .._data.schema import Schema, check_unused_columns, infer_schema
from .._evaluation.model_adapter import copies_per_batch

Codes: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]

MISSING = -1

_MAX_COLUMNS = 4096  # the work is quadratic in the number of columns
_MAX_CELLS = 2**28
_MAX_REFINED_VALUES = 2**16
_MAX_REFINEMENTS = 6
_EMPTY = UnusedFeature(ignored=False)


@dataclass(frozen=True)
class Axis:
    """The distinct values of one column, and the code of each row."""

    column_index: int
    values: NDArray[Any]  # as a model reads them: numbers, ticks or category codes
    codes: Codes  # of the table's rows
    is_ordered: bool
    has_missing: bool
    source_rows: Indices | None  # a row with each value, then one that is missing

    @property
    def is_refined(self) -> bool:
        """Whether it has interpolated values that the table lacks."""
        return self.source_rows is None

    def read(self, codes: Codes) -> tuple[NDArray[Any], Mask | None, bool]:
        """A column for `Matrix.from_columns`."""
        if not self.is_ordered:
            return np.where(codes == MISSING, codes, self.values[codes]), None, True
        return self.values[codes], codes == MISSING if self.has_missing else None, False


class FeatureSpace:
    """The axes of a table. With ``refine``, continuous columns gain interpolated values."""

    def __init__(self, X: Any, categorical_features: Any, refine: bool = False) -> None:
        self._table = make_replacer(X)
        self.n_rows, n_columns = self._table.n_rows, self._table.n_columns
        if n_columns > _MAX_COLUMNS or self.n_rows * n_columns > _MAX_CELLS:
            raise ValueError(
                f"X has {self.n_rows:,} rows and {n_columns:,} columns; an audit takes up to "
                f"{_MAX_COLUMNS:,} columns and {_MAX_CELLS:,} cells"
            )
        self.schema = self._without_empty_columns(infer_schema(X, categorical_features)[0])
        self.batch_size = copies_per_batch(1, n_columns)
        self.axes = [self._read_axis(index, refine) for index in self.schema.used_columns]

    @property
    def ignored(self) -> list[Hashable]:
        """The names of the columns without an axis: empty ones, and text that seldom repeats."""
        indices = sorted(set(range(self._table.n_columns)) - set(self.schema.used_columns))
        return list(map(self.schema.name, indices))

    def find(self, column: Any) -> int:
        """The axis of a column that is given by name or position."""
        index = self._table.find(column)
        if index not in self.schema.used_columns:
            raise ValueError(
                f"column {column!r} is empty, or its values seldom repeat. To audit it as "
                "categories, name it in categorical_features"
            )
        return self.schema.used_columns.index(index)

    def points(self) -> Codes:
        """The table's own rows."""
        return np.stack([axis.codes for axis in self.axes], axis=1)

    def table(self, points: Codes, rows: Indices) -> Any:
        """Points as a table of the user's type. Columns with no axis come from ``rows``."""
        copy_from, new_values = {}, {}
        for axis, codes in zip(self.axes, points.T, strict=True):
            if axis.source_rows is None:
                values = axis.values[codes]
                new_values[axis.column_index] = np.where(codes == MISSING, np.nan, values)
            else:
                copy_from[axis.column_index] = axis.source_rows[codes]
        return self._table.take(rows, copy_from, new_values)

    def copy(self) -> Any:
        """A copy of the original table, for a function that may modify its input."""
        return self._table.take(np.arange(self.n_rows))

    def matrix(self, points: Codes) -> Matrix:
        """Points as the core reads them, with a column for each axis."""
        return Matrix.from_columns(len(points), list(map(Axis.read, self.axes, points.T)))

    def _without_empty_columns(self, schema: Schema) -> Schema:
        """Schema inference keeps every column of an all-numeric table, even one that is all NaN."""
        empty = {index for index in schema.used_columns if is_empty(self._table.column(index))}
        if not empty:
            return schema
        features = (_EMPTY if i in empty else f for i, f in enumerate(schema.features))
        check_unused_columns(schema := replace(schema, features=tuple(features)))
        return schema

    def _read_axis(self, index: int, refine: bool) -> Axis:
        column = self._table.column(index)
        encoded, mask, is_category = self.schema.features[index].convert(column)  # type: ignore[union-attr]
        is_missing = encoded < 0 if is_category else find_missing(NumberColumn(encoded, mask))
        known = np.flatnonzero(~is_missing)
        values, firsts, inverse = np.unique(encoded[known], return_index=True, return_inverse=True)
        codes = np.full(self.n_rows, MISSING, np.int32)
        codes[known] = inverse
        source_rows = np.append(known[firsts], is_missing.argmax())
        axis = Axis(index, values, codes, not is_category, bool(is_missing.any()), source_rows)
        return _refine(axis) if refine and _is_continuous(column, axis) else axis


def _is_continuous(column: Column, axis: Axis) -> bool:
    """Integers, or a few values, may be category codes, of which a model may reject new ones."""
    if not (isinstance(column, NumberColumn) and axis.values.dtype.kind == "f"):
        return False
    return len(axis.values) > FEW_VALUES and bool((np.floor(axis.values) < axis.values).any())


def _refine(axis: Axis) -> Axis:
    """Insert midpoints between adjacent values, repeatedly."""
    values = axis.values
    for _ in range(min(_MAX_REFINEMENTS, (_MAX_REFINED_VALUES // len(values)).bit_length() - 1)):
        values = np.union1d(values, values[:-1] / 2 + values[1:] / 2)
    codes = np.append(np.searchsorted(values, axis.values), [MISSING]).astype(np.int32)[axis.codes]
    return replace(axis, values=values, codes=codes, source_rows=None)
