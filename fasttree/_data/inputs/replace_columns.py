"""Take rows of a user's table and replace columns, keeping the table's own type.

Another library's model, or a plain function, accepts only the type that it was written for.
"""

import contextlib
import sys
from collections.abc import Hashable, Mapping
from functools import cached_property
from itertools import repeat
from numbers import Integral
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..columns import Column, NumberColumn, TimeColumn, object_array, prefix_errors, read_array
from ..times import coarsest_unit, ticks_in
from .series import as_narwhals, is_pandas
from .sources import check_unique_names, is_sparse, open_table, read_sparse

RowIndices: TypeAlias = NDArray[np.integer[Any]]
ByColumn: TypeAlias = Mapping[int, NDArray[Any]]


class ColumnReplacer:
    """Wraps a dense or sparse table. `make_replacer` picks the subclass for its type."""

    def __init__(self, X: Any) -> None:
        source = open_table(X)
        self.n_rows, self.n_columns, self.names = source.n_rows, source.n_columns, source.names
        self._table, self._read = X, source.column
        check_unique_names(self.names or ())

    def take(
        self,
        rows: RowIndices,
        from_rows: ByColumn | None = None,
        new_values: ByColumn | None = None,
    ) -> Any:
        """A new table of these rows, which may repeat. A pandas index starts again from 0.

        Both mappings go from a column index to an array as long as ``rows``. ``from_rows`` gives
        the original row to copy each value from. ``new_values`` gives the values themselves:
        numbers, datetime64 (UTC for a zoned column), timedelta64 or objects, with NaN, NaT or None
        if missing. A column keeps its dtype unless that would change a new value.
        """
        return self._take(rows, from_rows or {}, new_values or {})

    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        raise NotImplementedError

    def column(self, index: int) -> Column:
        """Read a column, without parsing its text."""
        with prefix_errors(f"column {self.name(index)!r}"):
            return self._read(index)

    def name(self, index: int) -> Hashable:
        """A column's name, or its position if it has none."""
        return index if self.names is None else self.names[index]

    def find(self, column: Any) -> int:
        """The position of a column, given by name or, failing that, by position."""
        if isinstance(column, Hashable) and column in self._indices:
            return self._indices[column]
        if isinstance(column, Integral) and 0 <= int(column) < self.n_columns:
            return int(column)
        raise ValueError(f"{column!r} is not a column of X")

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return {name: index for index, name in enumerate(self.names or ())}


def make_replacer(X: Any) -> ColumnReplacer:
    """Open a table. One that only converts to a NumPy array is rebuilt as an array."""
    if is_sparse(X):
        return _SparseReplacer(X)
    if is_pandas(X, "DataFrame"):
        return _PandasReplacer(X)
    if isinstance(X, Mapping):
        return _DictReplacer(X)
    if isinstance(X, list | tuple):
        return _ListReplacer(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _StructuredReplacer(X)
    is_frame = not is_pandas(X, "Series") and hasattr(as_narwhals(X), "columns")
    return _NarwhalsReplacer(X) if is_frame else _ArrayReplacer(X)


def take_rows(source: Any, rows: RowIndices) -> Any:
    """Rows of any table, series or list, in the same type. A pandas index goes with its rows."""
    if isinstance(source, np.ndarray):
        return source[rows]
    if isinstance(source, list | tuple | range):
        taken = map(source.__getitem__, rows.tolist())
        return tuple(taken) if isinstance(source, tuple) else list(taken)
    if isinstance(source, Mapping):
        return {name: take_rows(column, rows) for name, column in source.items()}
    if is_sparse(source):
        return _SparseReplacer(source).take(rows)
    if is_pandas(source, "DataFrame") or hasattr(source, "factorize") or _is_arrow(source):
        return source.take(rows)
    wrapped = as_narwhals(source)
    return np.asarray(source)[rows] if wrapped is None else wrapped[rows].to_native()


def as_array(column: NumberColumn | TimeColumn) -> NDArray[Any]:
    """A column's numbers, or its times in their coarsest unit. Missing rows hold any value."""
    if isinstance(column, NumberColumn):
        return column.values
    kind = "m" if column.clock in ("duration", "time of day") else "M"
    unit = coarsest_unit(column)
    return ticks_in(column, unit).view(f"{kind}8[{unit}]")


class _ArrayReplacer(ColumnReplacer):
    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        array = self._table if np.ma.isMaskedArray(self._table) else np.asarray(self._table)
        dtypes = {_dtype_for(values, array.dtype) for values in new_values.values()}
        taken = array[rows].astype(np.result_type(array.dtype, *dtypes), copy=False)
        for index, source_rows in from_rows.items():
            taken[:, index] = array[source_rows, index]
        for index, values in new_values.items():
            taken[:, index] = values
        return taken


class _DictReplacer(ColumnReplacer):
    """A dict of columns. A dict of single values comes back as one of lists."""

    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        return {
            self.name(index): _like_column(column, new_values[index])
            if index in new_values
            else _reset_index(take_rows(column, from_rows.get(index, rows)))
            for index, column in enumerate(self._columns())
        }

    def _columns(self) -> list[Any]:
        columns = [self._table[name] for name in self.names or ()]
        return [[c] if self.n_rows == 1 and not np.ndim(c) else c for c in columns]


class _StructuredReplacer(_DictReplacer):
    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        columns = super()._take(rows, from_rows, new_values)
        dtype = [(name, column.dtype) for name, column in columns.items()]
        taken = np.empty_like(self._table, dtype, shape=len(rows))
        for name, column in columns.items():
            taken[name] = column
        return taken


class _PandasReplacer(ColumnReplacer):
    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        taken = _reset_index(self._table.take(rows))
        for index, source_rows in from_rows.items():
            taken.isetitem(index, _reset_index(self._table.iloc[:, index].take(source_rows)))
        for index, values in new_values.items():
            taken.isetitem(index, _like_column(self._table.iloc[:, index], values))
        return taken


class _NarwhalsReplacer(ColumnReplacer):
    """Polars or Arrow."""

    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        frame = as_narwhals(self._table)
        columns = [frame[self.name(index)][source_rows] for index, source_rows in from_rows.items()]
        columns += [_like_narwhals(frame[self.name(i)], new) for i, new in new_values.items()]
        taken = frame[rows].with_columns(columns).to_native()
        if _is_arrow(self._table, "RecordBatch"):
            arrays = [column.combine_chunks() for column in taken.columns]
            return type(self._table).from_arrays(arrays, schema=taken.schema)
        return taken


class _ListReplacer(ColumnReplacer):
    """A list of rows, which are lists or dicts. A key that a dict lacks comes back as None."""

    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        columns = [
            _as_objects(new_values[index])
            if index in new_values
            else items[from_rows.get(index, rows)]
            for index, items in enumerate(self._columns)
        ]
        taken = zip(*columns, strict=True)
        if self.names is not None:
            return list(map(dict, map(zip, repeat(self.names), taken)))
        first = self._table[0]
        if isinstance(first, np.ndarray):
            return list(map(np.array, taken, repeat(object if first.dtype == object else None)))
        if hasattr(first, "_make"):  # a named tuple
            return list(map(first._make, taken))
        return list(taken if isinstance(first, tuple) else map(list, taken))

    @cached_property
    def _columns(self) -> list[NDArray[np.object_]]:
        if self.names is None:
            return list(map(object_array, zip(*self._table, strict=True)))
        getters = (methodcaller("get", name) for name in self.names)
        return [object_array(list(map(get, self._table))) for get in getters]


class _SparseReplacer(ColumnReplacer):
    def __init__(self, X: Any) -> None:
        read_sparse(X, "csr", ordered=False)  # validates the indices, which SciPy trusts
        (self.n_rows, self.n_columns), self.names = X.shape, None
        self._table, self._format = X.tocsr(), X.format
        self._read = lambda index: read_array(self._dense_column(index))

    def _take(self, rows: RowIndices, from_rows: ByColumn, new_values: ByColumn) -> Any:
        taken = self._table[rows]
        columns = {i: self._dense_column(i)[source_rows] for i, source_rows in from_rows.items()}
        if columns := columns | dict(new_values):
            old = taken.tocoo()
            kept = ~np.isin(old.col, list(columns))
            parts = [(old.data[kept], old.row[kept], old.col[kept])]
            for index, values in columns.items():
                values = values.astype(_dtype_for(values, old.dtype))
                stored = np.flatnonzero(values).astype(old.row.dtype)
                parts.append((values[stored], stored, np.full_like(stored, index)))
            data, *indices = map(np.concatenate, zip(*parts, strict=True))
            taken = type(old)((data, tuple(indices)), shape=old.shape)
        return taken.asformat(self._format)

    def _dense_column(self, index: int) -> Any:
        return self._csc[:, [index]].toarray().ravel()

    @cached_property
    def _csc(self) -> Any:
        return self._table.tocsc()


def _is_arrow(source: object, *kinds: str) -> bool:
    pyarrow, kinds = sys.modules.get("pyarrow"), kinds or ("Array", "RecordBatch")
    return pyarrow is not None and any(isinstance(source, getattr(pyarrow, k)) for k in kinds)


def _reset_index(source: Any) -> Any:
    """Drop a pandas index, whose repeated labels would break any function that aligns on it."""
    return source.reset_index(drop=True) if is_pandas(source, "Series", "DataFrame") else source


def _as_objects(values: NDArray[Any]) -> NDArray[np.object_]:
    """The values as objects. Times stay NumPy scalars, because Python's have no nanoseconds."""
    return object_array(list(values)) if values.dtype.kind in "Mm" else values.astype(object)


def _dtype_for(values: NDArray[Any], dtype: np.dtype[Any]) -> np.dtype[Any]:
    """``dtype`` if it holds the values exactly; otherwise one that holds both."""
    kinds = {values.dtype.kind, dtype.kind}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        return np.dtype(object)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    if dtype.kind == "O" or np.array_equal(cast, values, equal_nan=dtype.kind in "fMm"):
        return dtype
    return np.result_type(dtype, values.dtype)


def _like_column(column: Any, values: NDArray[Any]) -> Any:
    """The new values in the container and, if possible, the dtype of a column."""
    if isinstance(column, np.ndarray):
        dtype = _dtype_for(values, column.dtype)
        return _as_objects(values) if dtype.kind == "O" else values.astype(dtype)
    if hasattr(column, "factorize"):
        return _like_pandas(column, values)
    if (series := as_narwhals(column)) is not None:
        return _like_narwhals(series, values).to_native()
    return _as_objects(values).tolist()


def _like_pandas(column: Any, values: NDArray[Any]) -> Any:
    pandas, dtype = sys.modules["pandas"], column.dtype
    new = pandas.Series(values, name=getattr(column, "name", None))
    if is_pandas(dtype, "CategoricalDtype"):
        unseen = pandas.Index(new.dropna().unique()).difference(dtype.categories, sort=False)
        if len(unseen):
            dtype = pandas.CategoricalDtype(dtype.categories.append(unseen), dtype.ordered)
        return new.astype(dtype)
    if is_pandas(dtype, "DatetimeTZDtype") and values.dtype.kind == "M":
        new = new.dt.tz_localize("UTC").dt.tz_convert(dtype.tz)
    with contextlib.suppress(TypeError, ValueError), np.errstate(over="ignore"):
        cast, known = new.astype(dtype), new.notna()
        if cast.notna().equals(known) and (cast[known] == new[known]).all():
            return cast
    return new


def _like_narwhals(column: Any, values: NDArray[Any]) -> Any:
    import narwhals.stable.v2 as nw

    if values.dtype.kind in "Mm" and values.dtype not in ("M8[D]", "M8[ns]", "m8[ns]"):
        values = values.astype(f"{values.dtype.kind}8[us]")  # polars refuses most other units
    items = values.tolist() if values.dtype.kind in "OU" else values
    new = nw.new_series(column.name, items, backend=column.implementation)
    if new.dtype.is_float():
        new = new.fill_nan(None)
    if values.dtype.kind == "M" and getattr(column.dtype, "time_zone", None):
        new = new.cast(nw.Datetime("ns")) if new.dtype == nw.Date else new
        new = new.dt.replace_time_zone("UTC").dt.convert_time_zone(column.dtype.time_zone)
    if new.dtype.is_numeric() and column.dtype == nw.String:
        return new
    with contextlib.suppress(Exception):  # each library has its own errors for a failed cast
        if column.implementation.is_pyarrow():  # narwhals knows only one width of dictionary
            cast = as_narwhals(new.to_native().cast(column.to_native().type)).alias(column.name)
        else:
            cast = new.cast(column.dtype)
        if cast.null_count() == new.null_count() and (cast.cast(new.dtype) == new).all():
            return cast
    return new
