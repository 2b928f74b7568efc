"""A file as a table, whichever format it has."""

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
from .terminal import listing, quote, suggestion, working

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z", ".tar", ".tgz")
_GZIP_MAGIC, _PARQUET_MAGIC = b"\x1f\x8b", b"PAR1\x15"
_REREAD_INDEX = re.compile(r"Unnamed: 0(\.\d+)*")  # what pandas calls an index that it wrote to CSV


@dataclass(frozen=True)
class Table:
    """The columns of a file. Those of a CSV file are all text, and a blank cell is null."""

    title: str
    names: list[str]
    columns: list[Cells]
    is_typed: bool
    indexes: frozenset[int] = frozenset()  # the columns that are a data frame's row labels

    @property
    def n_rows(self) -> int:
        """Below the header."""
        return len(self.columns[0])

    def find(self, name: str, others: Collection[str] = ()) -> int:
        """A column's place: by its name, or else by its letters if it is not one of ``others``."""
        alike = self._places.get(_letters(name), [])
        places = [i for i in alike if self.names[i] == name]
        places = places or [i for i in alike if self.names[i] not in others]
        if len(places) > 1:
            raise ValueError(f"{self.title} has {len(places)} columns named {quote(name)}")
        if not places:
            raise ValueError(
                f"{self.title} has no column {quote(name)}. {self._hint(name, others)}"
            )
        return places[0]

    def decoded(self) -> Self:
        """With categoricals as plain text, for a model that already knows each column's kind."""
        columns = [
            cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
            for cells in self.columns
        ]
        return replace(self, columns=columns)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.names):
            places[_letters(name)].append(place)
        return places

    def _hint(self, name: str, others: Collection[str]) -> str:
        tops = (cells[:30].drop_null().to_pylist() for cells in self.columns if is_text(cells))
        if any(_letters(name) in map(_letters, top) for top in tops):
            return f"That name is lower down. {SKIP_HINT}"
        if len(self.names) == 1 and not self.is_typed:
            return (
                f"Its one column is {quote(self.names[0])}: check its quotes, or pass --separator"
            )
        spare = (known for known in self.names if known not in others)
        return suggestion(name, spare) or f"Its columns are {listing(self.names)}"


def read_table(options: Namespace) -> Table:
    """Read ``options.file``, which is only ever a local file or folder, or standard input."""
    title = "standard input" if options.file == "-" else repr(options.file)
    suffix, _ = split_suffix(options.file)
    if suffix in _WORKBOOKS:
        raise ValueError(f"{title} is a workbook; save the sheet as CSV")
    if suffix in _ARCHIVES:
        raise ValueError(f"{title} is a {suffix} archive; unpack it first")
    try:
        with working("Reading"):
            (names, columns, indexes), is_typed = _read(options, suffix)
    except MemoryError:  # which Arrow's own exception also is
        raise
    except (ValueError, EOFError, OSError, zlib.error, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise ValueError(f"cannot read {title}: {error}") from None
    if not columns or not len(columns[0]):
        raise ValueError(f"{title} has no rows of data")
    indexes |= {
        place
        for place, name in enumerate(names)
        if UNNAMED_INDEX.fullmatch(name) or _REREAD_INDEX.fullmatch(name)
    }
    return Table(title, names, columns, is_typed, frozenset(indexes))


def _read(options: Namespace, suffix: str) -> tuple[tuple[list[str], list[Cells], set[int]], bool]:
    """The names, the columns and which of them are indexes; and whether the file has types."""
    if options.file != "-" and os.path.isdir(options.file):
        return read_parquet_folder(options.file), True
    with ExitStack() as stack:
        source = os.dup(sys.stdin.fileno()) if options.file == "-" else options.file
        file: Any = stack.enter_context(open(source, "rb"))
        is_seekable = file.seekable()
        if file.peek().startswith(_GZIP_MAGIC):  # standard input has no name to tell by
            file, is_seekable = stack.enter_context(gzip.open(file)), False
        if suffix in PARQUET or file.peek(len(_PARQUET_MAGIC)).startswith(_PARQUET_MAGIC):
            return read_parquet(file if is_seekable else pa.BufferReader(file.read())), True
        return read_delimited(file, options), False


def _letters(name: str) -> str:
    return re.sub(r"[\s_]", "", folded(name))
