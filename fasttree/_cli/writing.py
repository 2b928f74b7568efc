"""Write predictions as CSV, TSV or Parquet."""

import csv
import io
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from .._evaluation.formatting import format_count
from .normalize import Cells, is_text
from .output import PARQUET, check_suffix, open_output, split_suffix
from .terminal import note, progress

_TSV = (".tsv", ".tab")
_BATCH_ROWS = 2**16
# After + - or @, words and numbers can call nothing, so -12, +44 20 7946 and @ann stay as they are.
_FORMULA = r"^\s*(=|[-+@].*[^\pL\pN_ .,%/:-])"
_SCIENTIFIC = r"^[-+][\d.]+[eE]\+\d+$"


def check_table_name(path: str | None) -> None:
    """Refuse a name whose suffix implies a format that `write_table` cannot write."""
    if split_suffix(path)[0] not in (*_TSV, *PARQUET):
        check_suffix(path, "CSV, TSV or Parquet", (".csv", ".tsv", ".parquet"))


def write_table(columns: dict[str, Cells], path: str | None, verbatim: bool) -> None:
    """Write UTF-8 text with a header, unless the suffix asks for Parquet."""
    suffix, _ = split_suffix(path)
    if suffix in PARQUET:
        import pyarrow.parquet

        with progress("Writing"), open_output(path) as file:
            pyarrow.parquet.write_table(pa.table(columns), file)
        return
    parts = [pa.array(list(columns)), *columns.values()]
    header, *body = parts if verbatim else _escape_formulas(parts)
    table = pa.table(body, names=header.to_pylist())
    separator = "\t" if suffix in _TSV else ","
    with (
        open_output(path) as file,
        progress("Writing", len(table), hidden=file.isatty()) as advance,
    ):
        _write_rows([table.column_names], separator, file)
        for batch in table.to_batches(_BATCH_ROWS):
            _write_rows(zip(*batch.to_pydict().values(), strict=True), separator, file)
            advance(len(batch))


def _write_rows(rows: Iterable[Iterable[Any]], separator: str, file: IO[bytes]) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())


def _escape_formulas(parts: list[Cells]) -> list[Cells]:
    """Prevent CSV injection: put an apostrophe before text that a spreadsheet would run."""
    safe, n_changed = [], 0
    for cells in parts:
        if is_text(cells):
            is_formula = pc.and_not(
                pc.match_substring_regex(cells, f"(?s){_FORMULA}"),
                pc.match_substring_regex(cells, _SCIENTIFIC),
            )
            n_changed += pc.sum(is_formula, min_count=0).as_py()
            cells = pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
        safe.append(cells)
    if n_changed:
        changed = format_count(n_changed, "formula-like cell")
        note(f"put ' before {changed} that a spreadsheet would run; --verbatim does not")
    return safe
