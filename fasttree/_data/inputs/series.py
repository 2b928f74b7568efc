"""Read one column from any library."""

import sys
from collections.abc import Mapping
from itertools import repeat
from typing import Any

import numpy as np

from ..columns import (
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    as_native_numbers,
    mask_or_none,
    object_array,
    read_array,
    read_times,
)

_PERIOD, _INTERVAL = "pandas.period", "pandas.interval"


def is_pandas(source: object, *kinds: str) -> bool:
    """Whether ``source`` is of one of the named pandas classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(source, getattr(pandas, kind)) for kind in kinds)


def is_reordered(one: Any, other: Any) -> bool:
    """Whether two pandas objects have the same index labels in different orders."""
    one, other = one.index, other.index
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    return bool(one.isin(other).all() and other.isin(one).all())


def as_narwhals(source: object) -> Any:
    """A frame or series of polars, Arrow and the like under one interface; otherwise None."""
    if isinstance(source, np.ndarray | list | tuple | dict):
        return None
    import narwhals.stable.v2 as nw

    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(source, pyarrow.Array):
        source = pyarrow.chunked_array([source])
    elif pyarrow and isinstance(source, pyarrow.RecordBatch):
        source = pyarrow.table(source)
    wrapped: Any = nw.from_native(source, pass_through=True, allow_series=True)  # type: ignore[call-overload, unused-ignore]
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("the input is a lazy frame; collect it into memory first")
    if not isinstance(wrapped, nw.DataFrame | nw.Series):
        return None
    if wrapped.implementation.is_polars() or wrapped.implementation.is_pyarrow():
        return wrapped
    return as_narwhals(wrapped.to_arrow())


def read_series(source: Any) -> Column:
    """Read a one-dimensional array, list or series."""
    if isinstance(source, np.ndarray):
        return read_array(source)
    if is_pandas(source, "Series", "Index"):
        return _read_pandas(source)
    if is_pandas(source, "Categorical") or hasattr(source, "factorize"):  # an extension array
        return _read_pandas(sys.modules["pandas"].Series(source))
    if (series := as_narwhals(source)) is not None:
        return read_narwhals(series)
    return read_array(list_to_array(list(source), 1))


def list_to_array(items: Any, ndim: int) -> Any:
    """An array of nested lists, with object dtype if NumPy's own choice would change a value."""
    first = items[0] if len(items) else 0
    while isinstance(first, list | tuple) and first and ndim > 1:
        first = first[0]
    if not isinstance(first, str):
        try:
            array = np.asarray(items)
        except ValueError:  # ragged
            array = np.empty(0, object)
        exact = array.dtype.kind != "f" or not (np.abs(array) >= np.float64(2**53)).any()
        if array.dtype.kind in "Mm":  # NumPy casts any other item to the times' dtype
            values = np.array(items, dtype=object).flat
            exact = len(set(map(getattr, values, repeat("dtype"), repeat(None)))) == 1
        if array.dtype.kind in "biufcMm" and exact and (ndim > 1 or array.ndim == 1):
            return array
    return object_array(items) if ndim == 1 else np.array(items, dtype=object)


def _read_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        column = read_array(np.asarray(series.values))
        if isinstance(column, FactorColumn):
            column.untyped = dtype.kind == "O"
        return column
    array = series.array
    if is_pandas(dtype, "CategoricalDtype"):
        # A copy, since the core indexes with the codes and another thread could write to them.
        codes, levels = array.codes.copy(), _as_list(dtype.categories)
        return FactorColumn(codes, levels, declared=True, ordered=bool(dtype.ordered))
    if is_pandas(dtype, "ArrowDtype"):
        return read_narwhals(as_narwhals(array.__arrow_array__()))
    if is_pandas(dtype, "DatetimeTZDtype"):
        return read_times(array.tz_convert(None).to_numpy(), "zoned datetime")
    if is_pandas(dtype, "PeriodDtype"):
        return read_array(array.to_timestamp().to_numpy())
    if is_pandas(dtype, "SparseDtype"):
        return read_array(np.asarray(array))  # `to_dense` would cast a NaN to the stored dtype
    if dtype.kind in "biuf":  # nullable
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return NumberColumn(values, mask_or_none(array.isna()))
    codes, levels = array.factorize()
    return FactorColumn(codes, _as_list(levels))


def _as_list(levels: Any) -> list[Any]:
    """Convert through NumPy, which for Arrow-backed text is several times faster than pandas."""
    objects: list[Any] = levels.to_numpy(object).tolist()
    return objects


def read_narwhals(series: Any) -> Column:
    """Read a narwhals series."""
    import narwhals.stable.v2 as nw

    dtype, n_missing = series.dtype, series.null_count()
    if n_missing == len(series):
        return FactorColumn(np.full(n_missing, -1, np.int8), [])
    if dtype.is_float():
        return read_array(series.to_numpy())
    if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or dtype == nw.Boolean:
        if not n_missing:
            return NumberColumn(as_native_numbers(series.to_numpy()))
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return NumberColumn(filled.to_numpy(), mask_or_none(series.is_null().to_numpy()))
    if dtype == nw.Datetime and dtype.time_zone:
        return read_times(series.to_numpy(), "zoned datetime")
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return read_array(series.to_numpy())
    if dtype == nw.Time:  # as Python objects they would lose their nanoseconds
        ticks = series.cast(nw.Time).cast(nw.Int64).fill_null(0).to_numpy()
        return TimeColumn(ticks, mask_or_none(series.is_null().to_numpy()), "ns", "time of day")
    if dtype == nw.Unknown and (array := as_pandas_array(series)) is not None:
        return read_series(array)
    if dtype.is_nested():
        raise ColumnError(f"has dtype {dtype}, which holds several values to a cell")
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _read_text(series)
    return read_array(object_array(series.to_list()))


def as_pandas_array(series: Any) -> Any:
    """A narwhals series of pandas' periods or intervals as pandas holds them; otherwise None."""
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return arrow_to_pandas(native)
    if not hasattr(native.dtype, "ext_name"):
        return None
    table = native.to_frame().to_arrow()
    return arrow_to_pandas(table.column(0), table.field(0).metadata)


def read_frame_column(frame: Any, name: str) -> Column:
    """Read a column of a narwhals frame."""
    if frame.implementation.is_pyarrow():
        table = frame.to_native()
        if (array := arrow_to_pandas(table[name], table.field(name).metadata)) is not None:
            return read_series(array)
    return read_narwhals(frame.get_column(name))


def _read_text(series: Any) -> FactorColumn:
    """Narwhals does not expose category codes, so each library is called directly."""
    import narwhals.stable.v2 as nw

    native, declared = series.to_native(), series.dtype != nw.String
    if series.implementation.is_pyarrow():
        return _read_arrow_dictionary(native) if declared else _factorize_arrow(native)
    polars = sys.modules["polars"]
    if series.dtype != nw.Enum:  # a Categorical shares its dictionary with unrelated columns
        native = native.cast(polars.Enum(native.drop_nulls().unique().cast(polars.String).sort()))
    codes = native.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
    return FactorColumn(codes, native.dtype.categories.to_list(), declared, series.dtype == nw.Enum)


def arrow_to_pandas(column: Any, metadata: Mapping[bytes, bytes] | None = None) -> Any:
    """An Arrow array of pandas' periods or intervals as pandas holds it; otherwise None.

    Until pandas has registered those types with Arrow, only the field's ``metadata`` names them.
    """
    metadata = metadata or {}
    name = getattr(column.type, "extension_name", metadata.get(b"ARROW:extension:name", b""))
    name = name.decode(errors="replace") if isinstance(name, bytes) else name
    if name not in (_PERIOD, _INTERVAL):
        return None
    try:
        import pandas as pd
    except ImportError:
        raise ColumnError(f"has the Arrow type {name}, which only pandas can read") from None
    import json  # slow to import, and seldom needed

    is_registered = hasattr(column.type, "extension_name")
    options = json.loads(
        column.type.__arrow_ext_serialize__()
        if is_registered
        else metadata[b"ARROW:extension:metadata"]
    )
    dtype: Any = (pd.PeriodDtype if name == _PERIOD else pd.IntervalDtype)(**options)
    return dtype.__from_arrow__(column)


def _factorize_arrow(column: Any) -> FactorColumn:
    """Factorise an array or chunked array that is not of dictionary type."""
    if (array := arrow_to_pandas(column)) is not None:
        codes, distinct = array.factorize()
        return FactorColumn(codes, list(distinct))
    encoded = column.dictionary_encode()
    if hasattr(encoded, "chunks"):
        encoded = encoded.combine_chunks()
    levels = encoded.dictionary.to_pylist()
    factor = FactorColumn(_dictionary_indices(encoded), levels)
    return factor.rename_levels(levels)  # makes NaN missing


def _read_arrow_dictionary(column: Any) -> FactorColumn:
    """A chunked array of dictionary type. Each chunk may have its own dictionary."""
    is_ordered = column.type.ordered
    dictionaries = [column.chunk(0).dictionary]
    if is_ordered:  # the order is known only if the others are subsequences of the longest
        dictionaries = [max((chunk.dictionary for chunk in column.chunks), key=len)]
    starts, codes = [0], []
    for chunk in column.chunks:
        if not chunk.dictionary.equals(dictionaries[-1]):
            starts.append(starts[-1] + len(dictionaries[-1]))
            dictionaries.append(chunk.dictionary)
        indices = _dictionary_indices(chunk)
        codes.append(np.where(indices < 0, indices, indices + starts[-1]))
    entries = _factorize_arrow(sys.modules["pyarrow"].concat_arrays(dictionaries))
    is_ordered = is_ordered and len(entries.levels) <= len(dictionaries[0])
    if is_ordered:
        parts = np.split(entries.codes, starts[1:])
        is_ordered = all((np.diff(part[part >= 0]) > 0).all() for part in parts)
    joined = FactorColumn(np.concatenate(codes), []).recode(entries.codes)
    return FactorColumn(joined, entries.levels, declared=True, ordered=is_ordered)


def _dictionary_indices(encoded: Any) -> Any:
    """The indices as int32, since the joined dictionaries may overflow a chunk's index type."""
    return encoded.indices.cast("int32").fill_null(-1).to_numpy()
