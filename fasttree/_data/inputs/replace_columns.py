"""Take rows of a user's table and replace columns, keeping the table's own type.

Another library's model, or a plain function, understands only the type that it was written for.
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

from ..columns import Column, ColumnError, NumberColumn, TimeColumn, object_array, read_array
from ..times import coarsest_unit, ticks_in
from .series import as_narwhals, is_pandas
from .sources import check_unique_names, is_sparse, open_table, read_sparse

RowNumbers: TypeAlias = NDArray[np.integer[Any]]
Changes: TypeAlias = Mapping[int, NDArray[Any]]


class ColumnReplacer:
    """A table of any type that `open_table` takes, or a sparse one. `make_replacer` makes these."""

    def __init__(self, X: Any) -> None:
        source = open_table(X)
        self.n_rows, self.n_columns, self.names = source.n_rows, source.n_columns, source.names
        self._table, self._read = X, source.column
        check_unique_names(self.names or ())

    def take(
        self, rows: RowNumbers, borrowed: Changes | None = None, written: Changes | None = None
    ) -> Any:
        """A new table of these rows, which may repeat. A pandas index starts again from 0.

        Both mappings go from a column's position to an array as long as ``rows``. ``borrowed``
        gives the rows of the original that each cell comes from. ``written`` gives new values:
        numbers, datetime64 (in UTC, for a zoned column), timedelta64 or objects, with NaN, NaT or
        None for gaps. A column keeps its dtype unless that would change one of them.
        """
        return self._take(rows, borrowed or {}, written or {})

    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        raise NotImplementedError

    def column(self, place: int) -> Column:
        """A column as the data layer first sees it: text is not yet interpreted."""
        try:
            return self._read(place)
        except ColumnError as error:
            raise ValueError(f"column {self.name(place)!r} {error}") from None

    def name(self, place: int) -> Hashable:
        """A column's name, or its position if it has none."""
        return place if self.names is None else self.names[place]

    def find(self, column: Any) -> int:
        """The position of a column, given by name or, failing that, by position."""
        if isinstance(column, Hashable) and column in self._places:
            return self._places[column]
        if isinstance(column, Integral) and 0 <= int(column) < self.n_columns:
            return int(column)
        raise ValueError(f"{column!r} is not a column of X")

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {name: place for place, name in enumerate(self.names or ())}


def make_replacer(X: Any) -> ColumnReplacer:
    """Open a table. One that only converts to a NumPy array is rebuilt as an array."""
    if is_sparse(X):
        return _Sparse(X)
    if is_pandas(X, "DataFrame"):
        return _Pandas(X)
    if isinstance(X, Mapping):
        return _Columns(X)
    if isinstance(X, list | tuple):
        return _Lists(X)
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _Structured(X)
    is_frame = not is_pandas(X, "Series") and hasattr(as_narwhals(X), "columns")
    return _Frame(X) if is_frame else _Array(X)


def take_rows(source: Any, rows: RowNumbers) -> Any:
    """Rows of any table, series or list, in the same type. A pandas index goes with its rows."""
    if isinstance(source, np.ndarray):
        return source[rows]
    if isinstance(source, list | tuple | range):
        taken = map(source.__getitem__, rows.tolist())
        return tuple(taken) if isinstance(source, tuple) else list(taken)
    if isinstance(source, Mapping):
        return {name: take_rows(column, rows) for name, column in source.items()}
    if is_sparse(source):
        return _Sparse(source).take(rows)
    if is_pandas(source, "DataFrame") or hasattr(source, "factorize") or _is_arrow(source):
        return source.take(rows)
    wrapped = as_narwhals(source)
    return np.asarray(source)[rows] if wrapped is None else wrapped[rows].to_native()


def as_array(column: NumberColumn | TimeColumn) -> NDArray[Any]:
    """A column's numbers, or its times in their coarsest unit. Its ``gaps`` hold anything."""
    if isinstance(column, NumberColumn):
        return column.values
    kind = "m" if column.clock in ("duration", "time of day") else "M"
    unit = coarsest_unit(column)
    return ticks_in(column, unit).view(f"{kind}8[{unit}]")


class _Array(ColumnReplacer):
    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        array = self._table if np.ma.isMaskedArray(self._table) else np.asarray(self._table)
        dtypes = {_dtype_for(values, array.dtype) for values in written.values()}
        taken = array[rows].astype(np.result_type(array.dtype, *dtypes), copy=False)
        for place, donors in borrowed.items():
            taken[:, place] = array[donors, place]
        for place, values in written.items():
            taken[:, place] = values
        return taken


class _Columns(ColumnReplacer):
    """A dict of columns. A dict of single values comes back as one of lists."""

    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        return {
            self.name(place): _written(column, written[place])
            if place in written
            else _renumbered(take_rows(column, borrowed.get(place, rows)))
            for place, column in enumerate(self._columns())
        }

    def _columns(self) -> list[Any]:
        columns = [self._table[name] for name in self.names or ()]
        return [[cell] if self.n_rows == 1 and not np.ndim(cell) else cell for cell in columns]


class _Structured(_Columns):
    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        columns = super()._take(rows, borrowed, written)
        taken = np.empty_like(
            self._table, [(k, v.dtype) for k, v in columns.items()], shape=len(rows)
        )
        for name, column in columns.items():
            taken[name] = column
        return taken


class _Pandas(ColumnReplacer):
    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        taken = _renumbered(self._table.take(rows))
        for place, donors in borrowed.items():
            taken.isetitem(place, _renumbered(self._table.iloc[:, place].take(donors)))
        for place, values in written.items():
            taken.isetitem(place, _written(self._table.iloc[:, place], values))
        return taken


class _Frame(ColumnReplacer):
    """Polars or Arrow."""

    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        frame = as_narwhals(self._table)
        columns = [frame[self.name(place)][donors] for place, donors in borrowed.items()]
        columns += [_written_narwhals(frame[self.name(i)], new) for i, new in written.items()]
        taken = frame[rows].with_columns(columns).to_native()
        if _is_arrow(self._table, "RecordBatch"):
            arrays = [column.combine_chunks() for column in taken.columns]
            return type(self._table).from_arrays(arrays, schema=taken.schema)
        return taken


class _Lists(ColumnReplacer):
    """A list of rows, which are lists or dicts. A key that a dict lacks comes back as None."""

    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        columns = [
            _objects(written[place]) if place in written else cells[borrowed.get(place, rows)]
            for place, cells in enumerate(self._columns)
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


class _Sparse(ColumnReplacer):
    def __init__(self, X: Any) -> None:
        read_sparse(X, "csr", ordered=False)  # for its checks, since SciPy trusts the indices
        (self.n_rows, self.n_columns), self.names = X.shape, None
        self._table, self._format = X.tocsr(), X.format
        self._read = lambda place: read_array(self._dense(place))

    def _take(self, rows: RowNumbers, borrowed: Changes, written: Changes) -> Any:
        taken = self._table[rows]
        columns = {place: self._dense(place)[donors] for place, donors in borrowed.items()}
        if columns := columns | dict(written):
            old = taken.tocoo()
            kept = ~np.isin(old.col, list(columns))
            parts = [(old.data[kept], old.row[kept], old.col[kept])]
            for place, values in columns.items():
                values = values.astype(_dtype_for(values, old.dtype))
                stored = np.flatnonzero(values).astype(old.row.dtype)
                parts.append((values[stored], stored, np.full_like(stored, place)))
            data, *indices = map(np.concatenate, zip(*parts, strict=True))
            taken = type(old)((data, tuple(indices)), shape=old.shape)
        return taken.asformat(self._format)

    def _dense(self, place: int) -> Any:
        return self._by_column[:, [place]].toarray().ravel()

    @cached_property
    def _by_column(self) -> Any:
        return self._table.tocsc()


def _is_arrow(source: object, *kinds: str) -> bool:
    pyarrow, kinds = sys.modules.get("pyarrow"), kinds or ("Array", "RecordBatch")
    return pyarrow is not None and any(isinstance(source, getattr(pyarrow, k)) for k in kinds)


def _renumbered(source: Any) -> Any:
    """Without an index whose labels repeat, which would break any function that aligns on it."""
    return source.reset_index(drop=True) if is_pandas(source, "Series", "DataFrame") else source


def _objects(values: NDArray[Any]) -> NDArray[np.object_]:
    """Times stay NumPy's, because Python's have no nanoseconds."""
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


def _written(column: Any, values: NDArray[Any]) -> Any:
    """New values in the likeness of a column."""
    if isinstance(column, np.ndarray):
        dtype = _dtype_for(values, column.dtype)
        return _objects(values) if dtype.kind == "O" else values.astype(dtype)
    if hasattr(column, "factorize"):
        return _written_pandas(column, values)
    if (series := as_narwhals(column)) is not None:
        return _written_narwhals(series, values).to_native()
    return _objects(values).tolist()


def _written_pandas(column: Any, values: NDArray[Any]) -> Any:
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


def _written_narwhals(column: Any, values: NDArray[Any]) -> Any:
    import narwhals.stable.v2 as nw

    if values.dtype.kind in "Mm" and values.dtype not in ("M8[D]", "M8[ns]", "m8[ns]"):
        values = values.astype(f"{values.dtype.kind}8[us]")  # polars refuses most other units
    cells = values.tolist() if values.dtype.kind in "OU" else values
    new = nw.new_series(column.name, cells, backend=column.implementation)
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
