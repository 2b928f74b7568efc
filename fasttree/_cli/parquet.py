"""Read Parquet files and folders with pyarrow, which restores the writer's types."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .._data.inputs.series import arrow_to_pandas, read_series
from .._data.inputs.sources import UNNAMED_INDEX
from .._data.parsing.objects import as_categories
from .delimited import trimmed
from .normalize import Cells, as_strings, errors_in_column, is_text, set_null
from .terminal import quote, quote_names

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# These formats keep replaced and deleted rows in files that only their log identifies.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_TEXT_TYPES = (pa.large_string(), pa.string_view())
_MILLISECONDS_PER_DAY = 86_400_000


def read_parquet(file: Any) -> tuple[list[str], list[Cells], set[int]]:
    """The names, the columns, and which of them were the index of a pandas frame."""
    return _as_columns(*_read_file(file))


def read_parquet_folder(folder: str) -> tuple[list[str], list[Cells], set[int]]:
    """The files below a folder as one table, with a column for each ``name=value`` subfolder."""
    for log, owner in _TABLE_LOGS.items():
        if os.path.isdir(os.path.join(folder, log)):
            raise ValueError(f"it is a {owner} table; export its current rows as Parquet")
    if not (parts := _list_parts(folder)):
        raise ValueError("it is a folder with no Parquet files")
    tables: list[Any] = []
    index_names: set[str] = set()
    for part in parts:
        try:
            with open(Path(folder, part), "rb") as file:
                table, index_columns = _read_file(file)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{quote(part)}: {error}") from None
        tables.append(_with_partition_columns(table, part))
        index_names |= index_columns
        if extra := _data_names(tables[0]) ^ _data_names(tables[-1]):
            raise ValueError(
                f"only one of {quote(parts[0])} and {quote(part)} has {quote_names(sorted(extra))}"
            )
    return _as_columns(pa.concat_tables(tables, promote_options="permissive"), index_names)


def _list_parts(folder: str) -> list[Path]:
    """In natural order (2 before 10), and without files such as _SUCCESS and .crc."""

    def fail(error: OSError) -> None:
        raise error

    parts: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        folders[:] = [name for name in folders if "=" in name or not name.startswith(("_", "."))]
        within = Path(parent).relative_to(folder)
        parts += (within / name for name in files if not name.startswith(("_", ".")))
    return sorted(parts, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.as_posix()))


def _data_names(table: Any) -> set[str]:
    """The column names, without an unnamed index, which pandas stores only if it is not a range."""
    return {name for name in table.column_names if not UNNAMED_INDEX.fullmatch(name)}


def _with_partition_columns(table: Any, part: Path) -> Any:
    for name, equals, value in (folder.partition("=") for folder in part.parent.parts):
        if equals and unquote(name) not in table.column_names:
            text = pa.scalar(None if value == _HIVE_NULL else unquote(value), pa.string())
            table = table.append_column(unquote(name), pa.repeat(text, len(table)))
    return table


def _read_file(file: Any) -> tuple[Any, set[str]]:
    """A table of plain Arrow types, and the names of the columns that were a pandas index."""
    reader = pq.ParquetFile(file)
    table = reader.read()
    stored_as = {column.path: str(column.logical_type) for column in reader.schema}
    names = table.column_names
    columns = [
        _canonical_type(cells, field, stored_as.get(field.name))
        for field, cells in zip(table.schema, table.columns, strict=True)
    ]
    index_columns = set()
    for index in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, str):
            index_columns.add(index)
        elif index["name"] is not None and (name := str(index["name"])) not in names:
            # For a RangeIndex, pandas stores only the ends and the step.
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) == len(table):
                names.append(name)
                columns.append(pa.array(np.arange(ids.start, ids.stop, ids.step)))
                index_columns.add(name)
    return pa.table(columns, names=names), index_columns


def _canonical_type(cells: Cells, field: Any, stored_as: str | None) -> Cells:
    """Cast to the one Arrow type that the rest of the command uses for such values."""
    with errors_in_column(field.name):
        array = arrow_to_pandas(cells, field.metadata)
    if hasattr(array, "to_timestamp"):  # periods, as their starts
        return pa.array(array.to_timestamp().to_numpy())
    if array is not None:  # intervals, as text
        return as_strings(as_categories(read_series(array)))
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if stored_as == "UUID":
        return pa.chunked_array([[v and str(UUID(bytes=v)) for v in cells.to_pylist()]], "string")
    if stored_as == "Interval":
        return _as_durations(cells)
    if pa.types.is_dictionary(cells.type):
        values = pa.string() if cells.type.value_type in _TEXT_TYPES else cells.type.value_type
        # Together, the row groups or files may have more categories than 8 bits can index.
        return cells.cast(pa.dictionary(pa.int32(), values, cells.type.ordered))
    return cells.cast(pa.string()) if cells.type in _TEXT_TYPES else cells


def _as_durations(intervals: Cells) -> Cells:
    """Parquet's INTERVAL, which DuckDB writes and pyarrow leaves as 12 bytes."""
    filled = intervals.fill_null(pa.scalar(bytes(12), intervals.type)).combine_chunks()
    fields = np.frombuffer(filled.buffers()[1], "<u4", 3 * len(filled), 12 * filled.offset)
    months, days, milliseconds = fields.reshape(-1, 3).T.astype(np.int64)
    is_null = intervals.is_null().to_numpy()
    if months.any():  # months vary in length, so the column is refused if it is used
        parts = zip(months.tolist(), days.tolist(), (milliseconds * 10**6).tolist(), strict=True)
        return pa.array(list(parts), pa.month_day_nano_interval(), mask=is_null)
    lengths = days * _MILLISECONDS_PER_DAY + milliseconds
    return pa.array(lengths, pa.duration("ms"), mask=is_null)


def _as_columns(table: Any, index_names: set[str]) -> tuple[list[str], list[Cells], set[int]]:
    names = table.column_names
    index_columns = {i for i, name in enumerate(names) if name in index_names}
    return names, list(map(_without_blanks, table.columns)), index_columns


def _without_blanks(cells: Cells) -> Cells:
    if pa.types.is_dictionary(cells.type) and pa.types.is_string(cells.type.value_type):
        cells = cells.unify_dictionaries().combine_chunks()
        is_blank = pc.is_null(trimmed(cells.dictionary))
        return set_null(cells, is_blank.take(cells.indices).fill_null(False))
    return trimmed(cells) if is_text(cells) else cells
