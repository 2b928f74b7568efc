"""A table as whole numbers, from which tables of the user's own type can be made again.

Each column that can be read is an *axis*: a sorted list of values. A *code* is a place in that
list, and a *point* has a code on every axis.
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

GAP = -1

_MOST_COLUMNS = 4096  # the work grows with their square
_MOST_CELLS = 2**28
_MOST_FINE_VALUES = 2**16
_MOST_HALVINGS = 6
_EMPTY = UnusedFeature(ignored=False)


@dataclass(frozen=True)
class Axis:
    """One column."""

    place: int  # in the table
    values: NDArray[Any]  # as a model reads them: numbers, ticks, or the numbers of categories
    codes: Codes  # of the table's rows
    is_ordered: bool
    has_gaps: bool
    donors: NDArray[np.intp] | None  # a row that holds each value, then one with a gap

    @property
    def is_fine(self) -> bool:
        """Whether it has values between those of the table."""
        return self.donors is None

    def read(self, codes: Codes) -> tuple[NDArray[Any], NDArray[np.bool_] | None, bool]:
        """A column for `Matrix.from_columns`."""
        if not self.is_ordered:
            return np.where(codes == GAP, codes, self.values[codes]), None, True
        return self.values[codes], codes == GAP if self.has_gaps else None, False


class Grid:
    """The axes of a table. If ``fine``, fractional numbers gain values between their own."""

    def __init__(self, X: Any, categorical_features: Any, fine: bool = False) -> None:
        self._table = make_replacer(X)
        self.n_rows, n_columns = self._table.n_rows, self._table.n_columns
        if n_columns > _MOST_COLUMNS or self.n_rows * n_columns > _MOST_CELLS:
            raise ValueError(
                f"X has {self.n_rows:,} rows and {n_columns:,} columns; an audit takes up to "
                f"{_MOST_COLUMNS:,} columns and {_MOST_CELLS:,} cells"
            )
        self.schema = self._without_empty_columns(infer_schema(X, categorical_features)[0])
        self.rows_per_call = copies_per_batch(1, n_columns)
        self.axes = [self._read_axis(place, fine) for place in self.schema.used_columns]

    @property
    def ignored(self) -> list[Hashable]:
        """The names of the columns that have no axis: text that seldom repeats, or only gaps."""
        places = sorted(set(range(self._table.n_columns)) - set(self.schema.used_columns))
        return list(map(self.schema.name, places))

    def find(self, column: Any) -> int:
        """The axis of a column that is given by name or position."""
        place = self._table.find(column)
        if place not in self.schema.used_columns:
            raise ValueError(
                f"column {column!r} is empty, or its values seldom repeat. To audit it as "
                "categories, name it in categorical_features"
            )
        return self.schema.used_columns.index(place)

    def points(self) -> Codes:
        """The table's own rows."""
        return np.stack([axis.codes for axis in self.axes], axis=1)

    def table(self, points: Codes, rows: NDArray[np.intp]) -> Any:
        """Points as a table of the user's type. Columns with no axis come from ``rows``."""
        borrowed, written = {}, {}
        for axis, codes in zip(self.axes, points.T, strict=True):
            if axis.donors is None:
                written[axis.place] = np.where(codes == GAP, np.nan, axis.values[codes])
            else:
                borrowed[axis.place] = axis.donors[codes]
        return self._table.take(rows, borrowed, written)

    def copy(self) -> Any:
        """The table as it was given, for a function that may change it."""
        return self._table.take(np.arange(self.n_rows))

    def matrix(self, points: Codes) -> Matrix:
        """Points as the core reads them, with a column for each axis."""
        return Matrix.from_columns(len(points), list(map(Axis.read, self.axes, points.T)))

    def _without_empty_columns(self, schema: Schema) -> Schema:
        """A table of nothing but numbers is taken whole, even a column of it that is all NaN."""
        empty = {place for place in schema.used_columns if is_empty(self._table.column(place))}
        if not empty:
            return schema
        features = (_EMPTY if i in empty else f for i, f in enumerate(schema.features))
        check_unused_columns(schema := replace(schema, features=tuple(features)))
        return schema

    def _read_axis(self, place: int, fine: bool) -> Axis:
        column = self._table.column(place)
        cells, flags, is_category = self.schema.features[place].convert(column)  # type: ignore[union-attr]
        gaps = cells < 0 if is_category else find_missing(NumberColumn(cells, flags))
        known = np.flatnonzero(~gaps)
        values, firsts, inverse = np.unique(cells[known], return_index=True, return_inverse=True)
        codes = np.full(self.n_rows, GAP, np.int32)
        codes[known] = inverse
        donors = np.append(known[firsts], gaps.argmax())
        axis = Axis(place, values, codes, not is_category, bool(gaps.any()), donors)
        return _refined(axis) if fine and _is_continuous(column, axis) else axis


def _is_continuous(column: Column, axis: Axis) -> bool:
    """Whole numbers, or a few, may be codes, and a model may refuse any that it has not seen."""
    is_float = isinstance(column, NumberColumn) and axis.values.dtype.kind == "f"
    return (
        is_float and len(axis.values) > FEW_VALUES and (np.floor(axis.values) < axis.values).any()
    )


def _refined(axis: Axis) -> Axis:
    values = axis.values
    for _ in range(min(_MOST_HALVINGS, (_MOST_FINE_VALUES // len(values)).bit_length() - 1)):
        values = np.union1d(values, values[:-1] / 2 + values[1:] / 2)
    codes = np.append(np.searchsorted(values, axis.values), [GAP]).astype(np.int32)[axis.codes]
    return replace(axis, values=values, codes=codes, donors=None)
