"""Read CSV and TSV files. DuckDB splits the cells, and infers nothing but the separator."""

import glob
import io
import os
import re
import shutil
import tempfile
from argparse import Namespace
from functools import reduce
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from .._evaluation.formatting import format_count
from .normalize import Cells, set_null
from .terminal import note, quote, quote_names

SKIP_HINT = "If there are lines above the header, pass --skip and their number"

# With the header as a row, DuckDB cannot rename columns; with no comments, it cannot drop lines.
_CSV = """header = false, comment = '', quote = '"', escape = '"'"""

_BOM = "\ufeff".encode()
# Excel's line that names the separator. Saving the sheet again pads it with empty cells.
_SEP_LINE = rb'"?(?i:sep)=([^\n"])"?[,;\t ]*+(?=\n|\Z)'
# Enough to tell a header from a row of data, without a pass over every cell of a wide table.
_MAX_HEADER_COLUMNS = 8


def read_delimited(file: IO[bytes], options: Namespace) -> tuple[list[str], list[Cells], set[int]]:
    """The names, the columns as text, and which column, if any, is a data frame's index."""
    with tempfile.TemporaryDirectory(prefix="fasttree-") as folder:
        copy = Path(folder, "table.csv")
        _copy_as_utf8(file, options.encoding, copy)
        separator, skip = _clean_row_starts(copy, options.separator, options.skip)
        try:
            columns = _read_cells(copy, separator, skip)
        except (duckdb.Error, RuntimeError) as error:
            if isinstance(error, duckdb.InterruptException) or "Query interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise ValueError(_shorten_error(str(error))) from None
    for i, cells in enumerate(columns):  # in place, so that only one is ever in memory twice
        columns[i] = trimmed(cells)
    _drop_empty_rows(columns)
    if not columns or not len(columns[0]):
        return [], [], set()
    _drop_repeated_headers(columns)
    _check_no_other_header(columns)
    named = [
        (cells[0].as_py() or f"column {i}", cells[1:])
        for i, cells in enumerate(columns, 1)
        if cells.null_count < len(cells)  # a separator at the end of each line makes no column
    ]
    index_columns = {0} if _is_index(columns[0]) else set()
    return [name for name, _ in named], [cells for _, cells in named], index_columns


def _copy_as_utf8(file: IO[bytes], encoding: str, copy: Path) -> None:
    """DuckDB needs UTF-8 with one kind of line end."""
    try:
        with (
            io.TextIOWrapper(file, encoding) as text,
            open(copy, "w", encoding="utf-8", newline="\n") as target,
        ):
            shutil.copyfileobj(text, target)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text. Pass its --encoding, such as cp1252 or utf-16, "
            "or unpack it if it is an archive"
        ) from None


def _clean_row_starts(path: Path, separator: str | None, skip: int) -> tuple[str | None, int]:
    """Remove spaces, byte-order marks and ``sep=`` lines from the start of each row.

    Returns the separator and the number of lines above the header, allowing for a ``sep=`` line.
    """
    text = path.read_bytes()
    if declared := re.match(b"(?:%b)?%b" % (_BOM, _SEP_LINE), text):
        separator, skip = separator or declared[1].decode(), max(skip, 1)
    unwanted = b"(?: |%b|%b)" % (_BOM, _SEP_LINE if declared else b" ")
    if re.match(unwanted, text) or re.search(b"\n" + unwanted, text):
        # Whole rows are matched, since a line may start within a quoted cell.
        marks = re.escape((separator or ",;|\t").encode())
        cell = rb'(?: *+"(?:[^"]++|"")*+")?[^\n%b]*+' % marks
        row = rb"%b*(?P<row>%b(?:[%b]%b)*+\n?)" % (unwanted, cell, marks, cell)
        with open(path, "wb") as file:
            file.writelines(map(itemgetter("row"), re.finditer(row, text)))
    return separator, skip


def _read_cells(path: Path, separator: str | None, skip: int) -> list[Cells]:
    if not os.path.getsize(path):
        return []
    settings = f"{_CSV}, skip = {skip}"
    with _connect(str(path.parent)) as connection:
        # One ragged line would otherwise make it take the whole file for a single column.
        hints = "all_varchar = true, ignore_errors = true"
        hints += f", delim = {_literal(separator)}" if separator else ""
        sniffed = _query(connection, "sniff_csv", path, f"{settings}, {hints}")
        [(found, n_columns)] = sniffed.select("Delimiter, len(Columns)").fetchall()
        # All as text, so that no type is guessed from a sample and 007 stays 007.
        types = {str(i): "VARCHAR" for i in range(n_columns)}
        settings += f", auto_detect = false, delim = {_literal(found)}, columns = {types}"
        return list(_query(connection, "read_csv", path, settings).to_arrow_table().columns)


def _connect(folder: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
        }
    )
    connection.execute("SET enable_progress_bar = false")  # it would go to standard output
    return connection


def _query(connection: duckdb.DuckDBPyConnection, reader: str, path: Path, settings: str) -> Any:
    """Call a reader so that the path is not taken as a URL, a glob or Hive partitions."""
    source = _literal(glob.escape(os.path.abspath(path)))
    return connection.sql(f"FROM {reader}({source}, hive_partitioning = false, {settings})")


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def trimmed(cells: Cells) -> Cells:
    """Text without its outer spaces, and null where it is blank."""
    cells = pc.utf8_trim_whitespace(cells)
    return set_null(cells, pc.equal(cells, ""))


def _drop_empty_rows(columns: list[Cells]) -> None:
    if len(columns) < 2 or not len(columns[0]):  # one column's empty line is a missing value
        return
    is_filled = reduce(pc.or_, (cells.is_valid() for cells in columns))
    if n_empty := len(is_filled) - pc.sum(is_filled).as_py():
        note(f"skipped {format_count(n_empty, 'row')} of empty cells")
        for i, cells in enumerate(columns):
            columns[i] = cells.filter(is_filled)


def _drop_repeated_headers(columns: list[Cells]) -> None:
    """Concatenated files each have their own header."""
    is_header = pa.scalar(True)
    for cells in columns:
        is_alike = pc.is_in(cells, pa.array([cells[0].as_py()], pa.string()))  # a null matches too
        is_header = pc.and_(is_header, is_alike)
        if (n_headers := pc.sum(is_header).as_py()) == 1:
            return
    # With names like 0,1 or A,B such a row may be data, in which case other rows hold them too.
    if any(_is_word(c[0].as_py()) and _count(c, c[0]) == n_headers for c in columns):
        note(f"skipped {format_count(n_headers - 1, 'repeat')} of the header")
        is_kept = pc.invert(is_header).to_numpy()
        is_kept[0] = True
        for i, cells in enumerate(columns):
            columns[i] = cells.filter(is_kept)


def _check_no_other_header(columns: list[Cells]) -> None:
    """Below a header with the names in another order, each value would be in the wrong column."""
    names = pa.array([c[0].as_py() for c in columns if _is_word(c[0].as_py())], pa.string())
    are_names = [
        pc.is_in(pc.ascii_lower(cells[1:]), pc.ascii_lower(names))
        for cells in columns[:_MAX_HEADER_COLUMNS]
    ]
    n_names = reduce(pc.add, (flags.cast(pa.int8()) for flags in are_names))
    is_header = pc.greater(n_names, max(1, len(are_names) // 2))
    n_headers = pc.sum(is_header, min_count=0).as_py()
    if 0 < 2 * n_headers < len(is_header) and any(map(is_header.equals, are_names)):
        row = pc.index(is_header, True).as_py() + 1
        raise ValueError(
            f"row {row:,} is a second header, unlike the first: "
            f"{quote_names(cells[row].as_py() or '' for cells in columns)}. "
            "Files that are joined must have the same columns in the same order"
        )


def _is_word(name: str | None) -> bool:
    return name is not None and any(map(str.isalpha, name))


def _count(cells: Cells, value: Any) -> int:
    return int(pc.sum(pc.equal(cells, value)).as_py())


def _is_index(first: Cells) -> bool:
    """Whether it holds row numbers under a blank name, as pandas and R write them."""
    is_unnamed = not first[0].is_valid and first.null_count == 1
    return is_unnamed and bool(pc.all(pc.ascii_is_decimal(first)).as_py())


def _shorten_error(message: str) -> str:
    """Shorten DuckDB's message, which has many lines about options that the command lacks."""
    if "Error when sniffing" in message:
        return f"its lines do not divide into cells. Look for a stray quote mark. {SKIP_HINT}"
    line = re.search(r"CSV Error on Line: (\d+)\s+Original Line:\s*(.*)", message)
    if not line:
        return message.partition("\n")[0]
    where = f"line {line[1]}, {quote(line[2])},"
    if sizes := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        side = "more" if int(sizes[2]) > int(sizes[1]) else "fewer"
        hint = f". {SKIP_HINT}; if that fails, try --separator" if int(line[1]) < 30 else ""
        return f"{where} has {side} cells than the {sizes[1]} expected{hint}"
    if "Maximum line size" in message:
        return f"the line {quote(line[2])} is too long"
    return where + (" has a stray quote mark" if "unterminated" in message else " is malformed")
