"""Infer the type of a column of Python objects, as ``pandas.Series.infer_objects`` does."""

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
_BUILTIN_TYPES = {str, int, float, bool}


def parse_objects(column: FactorColumn) -> Column:
    """`read_objects`, and then text that is all plain numbers or ISO times is parsed."""
    read = read_objects(column)
    return text.parse(read) if isinstance(read, FactorColumn) else read


def read_objects(column: FactorColumn) -> Column:
    """Numbers or times if the objects have those types; otherwise text, with blanks missing."""
    types = set(map(type, column.levels))
    if not types:
        return column
    if all(issubclass(kind, TIME_TYPES) for kind in types):
        return column.expand(read_time_objects(column.levels))
    if types <= {bool, np.bool_}:
        return column.expand(NumberColumn(np.array(column.levels, bool)))
    # timedelta64 is a subclass of NumPy's integers.
    if np.timedelta64 not in types and all(issubclass(kind, _NUMBER_TYPES) for kind in types):
        return column.expand(NumberColumn(exact_numbers(column.levels)))
    if types != {str}:  # mixed types, as from a spreadsheet, are read as its CSV would be
        known = column.drop_levels(np.fromiter(map(text.is_missing_word, column.levels), bool))
        if known is not column and not isinstance(typed := read_objects(known), FactorColumn):
            return typed
    return as_text(column)


def as_text(column: FactorColumn) -> FactorColumn:
    """The column with its levels as strings, and blanks as missing values."""
    if set(map(type, column.levels)) != {str}:
        column = column.rename_levels([str(as_builtin(value)) for value in column.levels])
    return column.drop_levels(~text.flags(str.strip, column.levels))


def as_categories(column: Column) -> FactorColumn:
    """Any column as levels that are strings, numbers or booleans."""
    if isinstance(column, FactorColumn):
        if set(map(type, column.levels)) <= _BUILTIN_TYPES:
            return column
        return column.rename_levels(list(map(as_builtin, column.levels)))
    known, values = ~find_missing(column), column.values
    distinct = np.unique(values[known])
    codes = np.where(known, np.searchsorted(distinct, values), -1)
    if isinstance(column, NumberColumn):
        return FactorColumn(codes, distinct.tolist())
    return FactorColumn(codes, [_format_tick(tick, column) for tick in distinct.tolist()])


def as_builtin(value: Any) -> str | int | float | bool:
    """A category as a built-in type, which compares, prints and saves the same everywhere."""
    if is_pandas(value, "Period"):
        value = value.start_time
    if isinstance(value, TIME_TYPES):
        times = read_time_objects([value])
        return _format_tick(int(times.values[0]), times)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex):
        raise ColumnError("holds complex numbers. Complex data not supported")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return str.__str__(value)
    if type(value) in _BUILTIN_TYPES:
        return value  # type: ignore[no-any-return]
    return value.real if isinstance(value, int | float) else str(value)  # `real` drops a subclass


def _format_tick(tick: int, times: TimeColumn) -> str:
    one = TimeColumn(np.array([tick]), None, times.unit, times.clock)
    unit = coarsest_unit(one)
    return format_time(int(ticks_in(one, unit)[0]), unit, times.clock)
