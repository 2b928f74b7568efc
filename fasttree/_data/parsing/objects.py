"""What a column of Python objects holds."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..columns import (
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    exact_numbers,
    find_missing,
)
from ..inputs.series import is_pandas
from ..times import TIME_TYPES, coarsest_unit, format_time, read_time_objects, ticks_in
from . import text

_NUMBER_TYPES = (Real, Decimal, np.bool_)
_PLAIN_TYPES = {str, int, float, bool}


def parse_objects(column: FactorColumn) -> Column:
    """Levels as numbers or times if they all plainly are such; otherwise as distinct texts."""
    read = read_objects(column)
    return text.parse(read) if isinstance(read, FactorColumn) else read


def read_objects(column: FactorColumn) -> Column:
    """Levels as numbers or times if their types say so; otherwise as texts, none of them blank."""
    types = set(map(type, column.levels))
    if not types:
        return column
    if all(issubclass(kind, TIME_TYPES) for kind in types):
        times = read_time_objects(column.levels)
        return TimeColumn(*column.spread(times.ticks), times.unit, times.clock)
    if types <= {bool, np.bool_}:
        return NumberColumn(*column.spread(np.array(column.levels, bool)))
    # NumPy counts its durations among the integers.
    if np.timedelta64 not in types and all(issubclass(kind, _NUMBER_TYPES) for kind in types):
        return NumberColumn(*column.spread(exact_numbers(column.levels)))
    if types != {str}:  # a mixture, as spreadsheets give: read it as its CSV file would be read
        known = column.without(np.fromiter(map(text.is_missing_word, column.levels), bool))
        if known is not column and not isinstance(typed := read_objects(known), FactorColumn):
            return typed
    return as_text(column)


def as_text(column: FactorColumn) -> FactorColumn:
    """Any levels as distinct texts, with blanks as missing values."""
    if set(map(type, column.levels)) != {str}:
        column = column.renamed([str(as_builtin(value)) for value in column.levels])
    return text.without_blanks(column)


def as_categories(column: Column) -> FactorColumn:
    """Any column as levels that are strings, numbers or booleans."""
    if isinstance(column, FactorColumn):
        if set(map(type, column.levels)) <= _PLAIN_TYPES:
            return column
        return column.renamed(list(map(as_builtin, column.levels)))
    known = ~find_missing(column)
    values = column.values if isinstance(column, NumberColumn) else column.ticks
    distinct = np.unique(values[known])
    codes = np.where(known, np.searchsorted(distinct, values), -1)
    if isinstance(column, NumberColumn):
        return FactorColumn(codes, distinct.tolist())
    return FactorColumn(codes, [_name_time(tick, column) for tick in distinct.tolist()])


def as_builtin(value: Any) -> str | int | float | bool:
    """A category in a type that compares, prints and saves the same everywhere."""
    if is_pandas(value, "Period"):
        value = value.start_time
    if isinstance(value, TIME_TYPES):
        times = read_time_objects([value])
        return _name_time(int(times.ticks[0]), times)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex):
        raise ColumnError("holds complex numbers. Complex data not supported")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return str.__str__(value)
    if type(value) in _PLAIN_TYPES:
        return value  # type: ignore[no-any-return]
    return value.real if isinstance(value, int | float) else str(value)  # `real` sheds a subclass


def _name_time(tick: int, times: TimeColumn) -> str:
    one = TimeColumn(np.array([tick]), None, times.unit, times.clock)
    unit = coarsest_unit(one)
    return format_time(int(ticks_in(one, unit)[0]), unit, times.clock)
