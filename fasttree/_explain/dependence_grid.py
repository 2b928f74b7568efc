"""The values at which a column is tried."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import (
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    find_missing,
    object_array,
)
from .._data.features.feature_types import parse_training_column
from .._data.inputs.replace_columns import ColumnReplacer, as_array
from .._data.inputs.series import list_to_array, read_series
from .._data.parsing.objects import as_categories, parse_objects


@dataclass(frozen=True)
class Points:
    """``values`` to show, and the ``cells`` to put in the table, or the rows that hold them."""

    values: NDArray[Any]
    cells: NDArray[Any]
    are_rows: bool


def observed_points(
    table: ColumnReplacer, place: int, rows: NDArray[np.intp], most: int, categorical: bool
) -> Points:
    """Values that these rows hold. Copied from there, they need no conversion to suit a model."""
    column = table.column(place)
    if not categorical:
        with contextlib.suppress(ColumnError):  # another library's model may take any text
            column = parse_training_column(column)[0]
    column = _understood(column, table, place, categorical or isinstance(column, FactorColumn))
    gaps = find_missing(column)[rows]
    known = rows[~gaps]
    keys = column.codes if isinstance(column, FactorColumn) else as_array(column)
    if keys.dtype.kind == "f" and np.isfinite(keys[known]).any():
        known = known[np.isfinite(keys[known])]
    _, firsts, counts = np.unique(keys[known], return_index=True, return_counts=True)
    if isinstance(column, FactorColumn):
        chosen = known[firsts[np.sort(np.argsort(-counts, kind="stable")[:most])]]
        if not column.declared:
            names = [column.levels[code] for code in keys[chosen]]
            by_type = len(set(map(type, names))) > 1
            chosen = chosen[np.argsort(object_array(list(map(repr, names)) if by_type else names))]
    else:
        chosen = known[firsts[_quantiles(counts, most)]]
    donors = np.append(chosen, rows[gaps][:1])
    return Points(_shown(column, donors), donors, are_rows=True)


def given_points(grid: Any, table: ColumnReplacer, place: int, categorical: bool) -> Points:
    """Values that the user chose."""
    if isinstance(grid, str) or not hasattr(grid, "__len__") or np.ndim(grid) != 1 or not len(grid):
        raise ValueError(f"the grid of {table.name(place)!r} must be a list of at least one value")
    cells = grid if isinstance(grid, np.ndarray) else list_to_array(list(grid), 1)
    own, raw = table.column(place), read_series(cells)
    meant = _understood(own, table, place, categorical)
    column = _understood(raw, table, place, isinstance(meant, FactorColumn))
    gaps = find_missing(column)
    if not gaps.all() and not isinstance(meant, FactorColumn) and _kind(column) != _kind(meant):
        raise ValueError(
            f"the grid of {table.name(place)!r} holds {_kind(column)} values, "
            f"but the column holds {_kind(meant)} values"
        )
    values = _shown(column, np.arange(len(cells)))
    if _kind(own) not in ("text", "time of day"):  # dates may have been given as text
        cells = _shown(_understood(raw, table, place, False), np.arange(len(cells)))
    elif cells.dtype.kind == "O":
        cells = cells.copy()
        cells[find_missing(raw)] = None
    return Points(values, cells, are_rows=False)


def _understood(column: Column, table: ColumnReplacer, place: int, categorical: bool) -> Column:
    try:
        if isinstance(column, FactorColumn) and not (column.declared or categorical):
            column = parse_objects(column)
        return as_categories(column) if categorical or isinstance(column, FactorColumn) else column
    except ColumnError as error:
        raise ValueError(f"column {table.name(place)!r} {error}") from None


def _kind(column: Column) -> str:
    if isinstance(column, FactorColumn):
        return "text"
    return "numeric" if isinstance(column, NumberColumn) else column.clock


def _shown(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    if isinstance(column, FactorColumn):
        return np.asarray(object_array([*column.levels, None])[column.codes[rows]])
    values: NDArray[Any] = as_array(column)[rows]
    gaps = find_missing(column)[rows]
    if values.dtype.kind == "b":
        values = values.astype(object)
    if gaps.any():
        values = values.astype(np.float64) if values.dtype.kind in "iu" else values
        values[gaps] = None  # which NumPy stores as NaN or NaT
    return values


def _quantiles(counts: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Which of the distinct values, of these counts, to try."""
    if len(counts) <= most:
        return np.arange(len(counts))

    def middles(size: int) -> NDArray[np.float64]:
        return (np.arange(size) + 0.5) / size

    chosen = np.unique(np.searchsorted(counts.cumsum(), middles(most) * counts.sum()))
    # A value that most rows share takes many quantiles; the other values get those places.
    others = np.setdiff1d(np.arange(len(counts)), chosen)
    return np.union1d(chosen, others[(middles(most - len(chosen)) * len(others)).astype(np.intp)])
