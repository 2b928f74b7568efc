"""Read a table from any library: column by column, or all at once if it is a numeric array."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import chain, repeat
from numbers import Number
from operator import length_hint, methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.sparse_check import check_indices
from ..columns import Column, ColumnError, as_native_numbers, object_array, read_array
from .series import (
    as_narwhals,
    is_pandas,
    is_reordered,
    list_to_array,
    read_frame_column,
    read_series,
)

MAX_ROWS = 1_000_000_000
MAX_COLUMNS = 100_000_000

# pyarrow stores a pandas index that has no name as a column of this name, and polars reads it so.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(slots=True)
class TableSource:
    """A table whose columns have not been read yet."""

    n_rows: int
    n_columns: int
    names: list[Hashable] | None
    column: Callable[[int], Column]
    numbers: NDArray[Any] | None = None  # the whole table, if it is numbers of one dtype

    @property
    def is_probe(self) -> bool:
        """Whether it is one unnamed row of zeros, which MAPIE sends to see if a model is fitted."""
        is_unnamed_row = self.n_rows == 1 and self.names is None
        return is_unnamed_row and self.numbers is not None and not self.numbers.any()


def is_sparse(X: object) -> bool:
    """Whether ``X`` is a SciPy sparse matrix or array, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def open_table(X: Any, keep: Container[Hashable] = ()) -> TableSource:
    """Open any dense table. A stored pandas index is left out, unless it is named in ``keep``."""
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if is_pandas(X, "DataFrame"):
        return _open_pandas(X)
    if isinstance(X, Mapping):
        return _open_mapping(X)
    if isinstance(X, list | tuple):
        if X and all(map(is_pandas, X, repeat("Series"))):  # rows that have names
            X = list(map(as_record, X))
        return _open_records(X) if X and isinstance(X[0], Mapping) else _open_rows(X)
    if is_pandas(X, "Series"):
        raise ValueError(
            "Expected a 2D array, got a Series. Reshape your data with X.to_frame() if it is one "
            "column, or [X] if it is one row"
        )
    frame: Any = as_narwhals(X)
    if hasattr(frame, "columns"):
        names = [n for n in frame.columns if n in keep or not UNNAMED_INDEX.fullmatch(n)]
        return TableSource(
            len(frame), len(names), names, lambda i: read_frame_column(frame, names[i])
        )
    if not hasattr(X, "__array__"):
        raise TypeError(
            "X must be an array, a data frame, a sparse matrix, a list of rows or a dict; "
            f"got {type(X).__name__}"
        )
    return _open_array(np.asarray(X))


def is_row(series: Any, names: tuple[Hashable, ...]) -> bool:
    """Whether a pandas Series is a row of a table with these names, rather than a column."""
    labels = series.index.tolist()
    shared = set(labels).intersection(names)
    # The index of any long column holds 0, 1, 2, so names that are numbers must match in full.
    return not all(map(isinstance, shared, repeat(Number))) or tuple(labels) == names


def as_record(row: Any) -> dict[Hashable, Any]:
    """A pandas row as a dict."""
    record: dict[Hashable, Any] = row.to_dict()
    if len(record) < len(row):
        check_unique_names(row.index)
    return record


def check_unique_names(names: Iterable[Hashable]) -> None:
    """Refuse repeated column names."""
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"X has {count} columns named {name!r}; names must be unique")


def read_sparse(X: Any, layout: str, ordered: bool = True) -> Matrix:
    """View a sparse matrix as ``"csc"`` or ``"csr"``, without changing the caller's.

    If ``ordered`` is false, each row's values stay in their stored order and the indices are not
    copied. Otherwise they are copied, since another thread could change them.
    """
    _check_two_dimensions(X)
    check_size(*X.shape)
    if X.dtype.kind == "c":
        raise ValueError("X holds complex numbers. Complex data not supported")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X is sparse, and so must hold numbers; its dtype is {X.dtype}")
    shares_indices = not ordered and X.format == layout
    try:
        X = _compressed(X, shares_indices)
        indices, starts = np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
        ascending, distinct = check_indices(indices, starts, X.shape[X.format == "csr"])
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    if shares_indices and not distinct:
        return read_sparse(X, layout)
    if X.format != layout:
        X, ascending = X.asformat(layout), True
    if not distinct or (ordered and not ascending):
        X, ascending = X.copy(), True
        X.sum_duplicates()
    indices = np.ascontiguousarray(X.indices, np.int32)
    starts = np.ascontiguousarray(X.indptr, np.int64)
    values = _native_numbers(X.data)
    return Matrix.from_compressed(X.shape, values, indices, starts, layout == "csr", ascending)


def append_to_sparse(X: Any, columns: NDArray[Any]) -> Matrix:
    """The rows of a valid sparse matrix, with some dense columns after its own."""
    from scipy import sparse

    X = sparse.csr_array(X)
    if X.dtype.kind in "iu" and np.abs(X.data.astype(float)).max(initial=0) >= 2**53:
        # No one dtype holds both these integers and the columns.
        return Matrix.from_array(_native_numbers(X.toarray())).hstack(Matrix.from_array(columns))
    return read_sparse(sparse.hstack([X, sparse.csr_array(columns)], "csr"), "csr")


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that exceeds the limits of the core's 32-bit indices."""
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X has {n_rows:,} rows and {n_columns:,} columns; "
            f"the limits are {MAX_ROWS:,} and {MAX_COLUMNS:,}"
        )


def _compressed(X: Any, shares_indices: bool) -> Any:
    """A new CSR or CSC matrix, so that SciPy checks the lengths and types of its arrays."""
    X = X if X.format in ("csr", "csc") else X.copy()
    if X.format == "coo":  # SciPy's conversions trust the indices
        X = type(X)((X.data, (X.row, X.col)), shape=X.shape)
    elif X.format == "bsr":
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if (X.indptr[1:] < X.indptr[:-1]).any():  # which SciPy overlooks if the last is zero
            raise ValueError("indptr must not decrease")
    X = X if X.format == "csc" else X.tocsr()
    indices = X.indices if shares_indices else np.array(X.indices)
    return type(X)((X.data, indices, np.array(X.indptr)), shape=X.shape)


def _native_numbers(numbers: NDArray[Any]) -> NDArray[Any]:
    try:
        return as_native_numbers(numbers)
    except ColumnError as error:
        raise ValueError(f"X {error}") from None


def _check_two_dimensions(array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got {array.ndim}D input of shape {array.shape}. Reshape your "
            "data with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row"
        )


def _open_array(array: NDArray[Any]) -> TableSource:
    names = array.dtype.names
    if names and array.ndim == 1:
        return _open_mapping({name: array[name] for name in names})
    _check_two_dimensions(array)
    if type(array) is not np.ndarray and not np.ma.is_masked(array):
        array = np.asarray(array)
    is_numeric = type(array) is np.ndarray and array.dtype.kind in "biuf" and array.itemsize <= 8
    n_rows, n_columns = array.shape
    numbers = as_native_numbers(array) if is_numeric else None
    return TableSource(n_rows, n_columns, None, lambda i: read_array(array[:, i]), numbers)


def _open_rows(rows: list[Any] | tuple[Any, ...]) -> TableSource:
    array = list_to_array(rows, 2)
    if array.ndim == 1 and len(array) and isinstance(rows[0], list | tuple | np.ndarray):
        uneven = np.argmax(np.fromiter(map(length_hint, rows), int) != len(rows[0]))
        raise ValueError(f"row {uneven} of X does not have the {len(rows[0])} values of row 0")
    if any(hasattr(kind, "mask") and issubclass(kind, np.ndarray) for kind in set(map(type, rows))):
        array = np.ma.array(array, mask=list(map(np.ma.getmaskarray, rows)))
    return _open_array(array)


def _open_pandas(frame: Any) -> TableSource:
    names = frame.columns.tolist()
    dtypes = frame.dtypes.values
    dtype = dtypes[0] if len(dtypes) else None
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and len(set(dtypes)) == 1:
        source = _open_array(frame.to_numpy())
        source.names = names
        return source
    series = [column for _, column in frame.items()]
    return TableSource(len(frame), len(names), names, lambda i: read_series(series[i]))


def _open_mapping(columns: Mapping[Any, Any]) -> TableSource:
    """A dict of columns, or of the single values of one row."""
    names, values = list(columns), list(columns.values())
    lengths = list(map(_length, names, values))
    for name, length in zip(names, lengths, strict=True):
        if length != lengths[0]:
            first, other = (
                "a single value" if n is None else f"{n} rows" for n in (lengths[0], length)
            )
            raise ValueError(f"column {name!r} has {other}, but column {names[0]!r} has {first}")
    indexed = [name for name in names if is_pandas(columns[name], "Series")]
    for name in indexed[1:]:
        if is_reordered(columns[indexed[0]], columns[name]):
            raise ValueError(
                f"columns {indexed[0]!r} and {name!r} have the same index in different orders. "
                "Pass pandas.DataFrame(X) to match their rows by index"
            )
    if not names or lengths[0] is None:
        return TableSource(1, len(names), names, lambda i: read_array(object_array([values[i]])))
    return TableSource(lengths[0], len(names), names, lambda i: read_series(values[i]))


def _length(name: Hashable, value: Any) -> int | None:
    single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    if not single and getattr(value, "ndim", 1) > 1:
        raise ValueError(f"column {name!r} must be one-dimensional; got shape {value.shape}")
    if isinstance(value, Mapping | Set | Iterator):
        raise ValueError(f"column {name!r} is a {type(value).__name__}; give its values as a list")
    return None if single or not hasattr(value, "__len__") else len(value)


def _open_records(records: list[Any] | tuple[Any, ...]) -> TableSource:
    """A list of dicts. A key that only some of them have is missing in the others."""
    if not all(map(isinstance, records, repeat(Mapping))):
        raise ValueError("X mixes dicts with other kinds of row")
    names = list(dict.fromkeys(chain.from_iterable(records)))

    def column(i: int) -> Column:
        return read_array(object_array(list(map(methodcaller("get", names[i]), records))))

    return TableSource(len(records), len(names), names, column)
