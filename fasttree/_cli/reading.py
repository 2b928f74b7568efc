"""Read an input file as a table, whichever format it has."""

import gzip
import os
import re
import sys
import zlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from .._data.inputs.sources import UNNAMED_INDEX
from .._data.parsing.text import folded
from .delimited import SKIP_HINT, read_delimited
from .normalize import Cells, is_text
from .output import PARQUET, split_suffix
from .parquet import read_parquet, read_parquet_folder
from .terminal import progress, quote, quote_names, suggestion

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz")
_GZIP_MAGIC, _PARQUET_MAGIC = b"\x1f\x8b", b"PAR1\x15"
# "Unnamed: 0" is what pandas calls an index that it wrote to CSV and read back.
_INDEX_NAME = re.compile(rf"{UNNAMED_INDEX.pattern}|Unnamed: 0(\.\d+)*")


@dataclass(frozen=True)
class InputTable:
    """The columns of a file. Those of a CSV file are all text, and a blank cell is null."""

    title: str
    names: list[str]
    columns: list[Cells]
    is_typed: bool
    index_columns: set[int]  # the columns that are a data frame's row labels

    def find(self, name: str, others: Collection[str] = ()) -> int:
        """A column's index: by exact name, or else by a similar one that is not in ``others``."""
        similar = self._indices_by_name.get(_normalize_name(name), [])
        indices = [i for i in similar if self.names[i] == name]
        indices = indices or [i for i in similar if self.names[i] not in others]
        if len(indices) > 1:
            raise ValueError(f"{self.title} has {len(indices)} columns named {quote(name)}")
        if not indices:
            hint = self._hint(name, others)
            raise ValueError(f"{self.title} has no column {quote(name)}. {hint}")
        return indices[0]

    def decoded(self) -> Self:
        """With dictionaries as plain values, for a model that already knows each column's type."""
        columns = [
            cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
            for cells in self.columns
        ]
        return replace(self, columns=columns)

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, name in enumerate(self.names):
            indices[_normalize_name(name)].append(index)
        return indices

    def _hint(self, name: str, others: Collection[str]) -> str:
        heads = (cells[:30].drop_null().to_pylist() for cells in self.columns if is_text(cells))
        if any(_normalize_name(name) in map(_normalize_name, head) for head in heads):
            return f"That name is lower down. {SKIP_HINT}"
        if len(self.names) == 1 and not self.is_typed:
            return f"Its one column is {quote(self.names[0])}: check quotes, or pass --separator"
        unclaimed = (known for known in self.names if known not in others)
        return suggestion(name, unclaimed) or f"Its columns are {quote_names(self.names)}"


def read_table(options: Namespace) -> InputTable:
    """Read ``options.file``, which is only ever a local file or folder, or standard input."""
    title = "standard input" if options.file == "-" else repr(options.file)
    suffix, _ = split_suffix(options.file)
    if suffix in _WORKBOOKS:
        raise ValueError(f"{title} is a workbook; save the sheet as CSV")
    if suffix in _ARCHIVES:
        raise ValueError(f"{title} is a {suffix} archive; unpack it first")
    try:
        with progress("Reading"):
            (names, columns, index_columns), is_typed = _read(options, suffix)
    except MemoryError:  # Arrow's is also an ArrowException
        raise
    except (ValueError, EOFError, OSError, zlib.error, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(f"cannot read {title}: {error}") from None
    if not columns or not len(columns[0]):
        raise ValueError(f"{title} has no rows of data")
    index_columns |= {i for i, name in enumerate(names) if _INDEX_NAME.fullmatch(name)}
    return InputTable(title, names, columns, is_typed, index_columns)


def _read(options: Namespace, suffix: str) -> tuple[tuple[list[str], list[Cells], set[int]], bool]:
    """The names, the columns and which of them are indexes; and whether the file has types."""
    if options.file != "-" and os.path.isdir(options.file):
        return read_parquet_folder(options.file), True
    with ExitStack() as stack:
        source = os.dup(sys.stdin.fileno()) if options.file == "-" else options.file
        file: Any = stack.enter_context(open(source, "rb"))
        is_seekable = file.seekable()
        if file.peek().startswith(_GZIP_MAGIC):  # standard input has no suffix
            file, is_seekable = stack.enter_context(gzip.open(file)), False
        if suffix in PARQUET or file.peek(len(_PARQUET_MAGIC)).startswith(_PARQUET_MAGIC):
            return read_parquet(file if is_seekable else pa.BufferReader(file.read())), True
        return read_delimited(file, options), False


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_]", "", folded(name))
