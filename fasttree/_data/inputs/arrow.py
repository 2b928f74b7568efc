"""Arrow columns that narwhals cannot read: dictionaries, and pandas' extension types."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..columns import ColumnError, FactorColumn

_PERIOD, _INTERVAL = "pandas.period", "pandas.interval"


def as_pandas_array(column: Any, metadata: Mapping[bytes, bytes] | None = None) -> Any:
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


def factorize_array(column: Any) -> FactorColumn:
    """Factorise an array or chunked array that is not of dictionary type."""
    if (array := as_pandas_array(column)) is not None:
        codes, distinct = array.factorize()
        return FactorColumn(codes, list(distinct))
    encoded = column.dictionary_encode()
    if hasattr(encoded, "chunks"):
        encoded = encoded.combine_chunks()
    levels = encoded.dictionary.to_pylist()
    return FactorColumn(_indices(encoded), levels).rename_levels(levels)  # makes NaN missing


def read_dictionary(column: Any) -> FactorColumn:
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
        indices = _indices(chunk)
        codes.append(np.where(indices < 0, indices, indices + starts[-1]))
    entries = factorize_array(sys.modules["pyarrow"].concat_arrays(dictionaries))
    is_ordered = is_ordered and len(entries.levels) <= len(dictionaries[0])
    if is_ordered:
        parts = np.split(entries.codes, starts[1:])
        is_ordered = all((np.diff(part[part >= 0]) > 0).all() for part in parts)
    joined = FactorColumn(np.concatenate(codes), []).recode(entries.codes)
    return FactorColumn(joined, entries.levels, declared=True, ordered=is_ordered)


def _indices(encoded: Any) -> Any:
    """The indices as int32, since the joined dictionaries may overflow a chunk's index type."""
    return encoded.indices.cast("int32").fill_null(-1).to_numpy()
