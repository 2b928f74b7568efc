"""Normalise cells to what the data layer reads: plain numbers, ISO dates, and nulls if missing."""

import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data.columns import Column, ColumnError, FactorColumn, NumberColumn, prefix_errors
from .._data.features.feature_types import NUMBER, parse_training_column
from .._data.features.missing_markers import numeric_markers
from .._data.inputs.replace_columns import as_array
from .._data.inputs.series import read_series
from .._data.parsing import text
from .._data.parsing.format_inference import MAX_LABELS, TextFormat
from .._data.parsing.number_format import AMOUNT, NumberFormat
from .._data.parsing.objects import parse_objects
from .._data.parsing.time_format import looks_like_time
from .._data.times import ticks_in
from .terminal import quote

Cells: TypeAlias = Any  # an Arrow array

# What R, databases and spreadsheets write if missing. Not "None" or "Nat", which are also words.
CSV_MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

_SAMPLE_SIZE = 100  # cells that are checked first, to reject most text columns quickly


class CellParser:
    """Parses cells by the options that say how a file writes numbers, dates and missing values."""

    def __init__(self, options: Namespace, also_missing: Sequence[str] = ()) -> None:
        if options.thousands == options.decimal:
            raise ValueError(f"--thousands and --decimal are both {options.decimal!r}")
        self.decimal: str = options.decimal
        self.thousands: str | None = options.thousands
        self.date_format: str | None = options.date_format
        self.missing = [word.strip() for word in (*options.missing, *also_missing)]

    def mask_missing(self, cells: Cells) -> Cells:
        """The cells with nulls for the ``missing`` markers. A number is matched by its value."""
        if pa.types.is_interval(cells.type):
            raise ColumnError("holds intervals, whose months differ in length; store seconds")
        if pa.types.is_decimal(cells.type):  # through text, which is rounded correctly
            plain = cells.cast(pa.string())
            cells = plain_numbers(plain) or as_arrow(parse_objects(as_factor(plain)))
        if is_text(cells) or pa.types.is_dictionary(cells.type):
            cells = mask_words(cells, self.missing)
        markers = numeric_markers(self.missing, NUMBER)
        if markers and (numbers := self.numbers(cells)) is not None:
            is_marker = pc.is_in(numbers.cast(pa.float64(), safe=False), pa.array(markers))
            cells = set_null(cells, is_marker)
        return cells

    def numbers(self, cells: Cells) -> Cells | None:
        """The cells as numbers if they are all plain numbers; otherwise None."""
        if is_text(cells):
            return plain_numbers(self._with_plain_numbers(cells))
        return cells if is_numeric(cells) else None

    def read(self, cells: Cells) -> tuple[Cells, TextFormat | None]:
        """Text as the numbers or times that it holds, and their format; other cells as they are."""
        if not is_text(cells):
            return cells, None
        plain = self.normalize(cells)
        numbers = plain_numbers(plain)
        if numbers is not None and not _may_be_labels(plain, numbers):
            return numbers, NumberFormat("" if pa.types.is_integer(numbers.type) else ".")
        try:
            column, text_format = parse_training_column(as_factor(plain))
        except text.AmbiguousTextError as error:
            raise ColumnError(
                f"holds {locate(error.value, plain)}, {error.doubt}. {advise(error.value)}. "
                "If the column holds categories, name it in --categorical"
            ) from None
        if isinstance(column, FactorColumn):
            return (cells if column.levels or numbers is None else numbers), None
        return (as_arrow(column) if numbers is None else numbers), text_format

    def normalize(self, cells: Cells) -> Cells:
        """Text with each number and date rewritten in its plain form."""
        if self.date_format:
            cells = _with_iso_dates(cells, self.date_format)
        plain = self._with_plain_numbers(cells)
        if self.decimal != "." and _are_numbers_or_missing(plain):
            self._check_no_points(cells)
        return plain

    def _is_number(self, cells: Cells) -> Cells:
        whole = rf"\d*|[1-9]\d{{0,2}}({self._separator}\d{{3}})+" if self.thousands else r"\d*"
        unit = r"[^\d.,]*"  # or a sign
        pattern = rf"^{unit}({whole})([{self.decimal}]\d+)?([eE][+-]?\d+)?{unit}$"
        return pc.match_substring_regex(cells, pattern)

    @property
    def _separator(self) -> str:
        marks = {" ": " \u00a0\u202f", "'": "'\u2019"}
        return f"[{marks.get(self.thousands or '', self.thousands)}]"

    def _with_plain_numbers(self, cells: Cells) -> Cells:
        if self.decimal == "." and not self.thousands:
            return cells
        plain = pc.replace_substring_regex(cells, self._separator, "") if self.thousands else cells
        plain = pc.replace_substring(plain, self.decimal, ".")
        return pc.if_else(self._is_number(cells), plain, cells)

    def _check_no_points(self, cells: Cells) -> None:
        stray = cells.filter(pc.and_not(pc.match_substring(cells, "."), self._is_number(cells)))
        if len(stray):
            hint = "" if self.thousands else ". If the point marks thousands, pass --thousands ."
            raise ColumnError(f"holds {quote(stray[0])}, but the decimal mark is a comma{hint}")


def errors_in_column(name: str) -> AbstractContextManager[None]:
    """Put a column's name before the message of a `ColumnError`."""
    return prefix_errors(f"column {quote(name)}")


def is_text(cells: Cells) -> bool:
    """Whether the cells are strings."""
    return bool(pa.types.is_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    """Whether the cells are integers or floats."""
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def set_null(cells: Cells, is_missing: Cells) -> Cells:
    """The cells with nulls where flagged. Arrow 18's ``if_else`` would garble a slice of text."""
    if not pc.any(is_missing).as_py():
        return cells
    return cells.filter(pc.if_else(is_missing, None, True), null_selection_behavior="emit_null")


def mask_words(cells: Cells, words: Sequence[str]) -> Cells:
    """Text with nulls in place of the words."""
    return set_null(cells, pc.is_in(cells, pa.array(words))) if words else cells


def as_factor(cells: Cells) -> FactorColumn:
    """Text as the data layer's factor."""
    column = read_series(cells)
    assert isinstance(column, FactorColumn)
    return column


def as_strings(column: FactorColumn) -> Cells:
    """The inverse of `as_factor`."""
    return pa.array(column.levels, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))


def as_declared(column: FactorColumn) -> Cells:
    """A dictionary array of sorted categories, which a model uses without inferring a type."""
    names = sorted(column.levels)
    code_of = dict(zip(names, range(len(names)), strict=True))
    codes = column.recode(np.fromiter(map(code_of.get, column.levels), np.int32))
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), mask=codes < 0)


def locate(value: str, cells: Cells) -> str:
    """A quoted value and the first row that holds it, for an error message."""
    row = pc.index(cells, value).as_py() + 1
    return f"{quote(value)} in row {row:,}" if row else quote(value)


def advise(value: str) -> str:
    """Advice on the option that would read a value as a number or date."""
    if looks_like_time(value):
        return "If it is a date, pass its --date-format, such as %d/%m/%Y or %m/%d/%Y"
    if AMOUNT.fullmatch(value) and re.search(r"\d[.,]\d{3}|\d,\d", value):
        return "Say what its separators mean, with --decimal or --thousands"
    return f"Correct it or, if it stands for a missing value, pass --missing={quote(value)}"


def _may_be_labels(cells: Cells, numbers: Cells) -> bool:
    """Whether the numbers are few or have leading zeros, and so need the data layer's rules."""
    if all(pc.count_distinct(part).as_py() <= MAX_LABELS for part in (numbers[:1000], numbers)):
        return True
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d")).as_py())


def _are_numbers_or_missing(cells: Cells) -> bool:
    pattern = "|".join([text.NUMBER.pattern, *text.MISSING_WORDS])
    matches = pc.match_substring_regex(cells, f"^({pattern})$", ignore_case=True)
    return bool(pc.all(matches, min_count=0).as_py())


def _finite_numbers(cells: Cells) -> Cells | None:
    """Whatever Arrow parses as finite is a `text.NUMBER`, so most columns need no regex."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers if pc.all(pc.is_finite(numbers)).as_py() else None


def plain_numbers(cells: Cells) -> Cells | None:
    """The numbers that `text.parse` would give, without Python objects; None if it is needed."""
    if not _are_numbers_or_missing(cells[:_SAMPLE_SIZE]):
        return None
    if (numbers := _finite_numbers(cells)) is None:
        if not _are_numbers_or_missing(cells):
            return None
        is_missing = pc.is_in(pc.ascii_lower(cells), pa.array(sorted(text.MISSING_WORDS)))
        numbers = set_null(cells, is_missing).cast(pa.float64())
    if any(abs(end.as_py() or 0) >= 2**53 for end in pc.min_max(numbers).values()):
        return None  # float64 would merge integers
    is_whole = pc.all(pc.equal(pc.floor(numbers), numbers)).as_py()
    return numbers.cast(pa.int64()) if is_whole else numbers


def _with_iso_dates(cells: Cells, date_format: str) -> Cells:
    def rewrite(value: str) -> str:
        try:
            return datetime.strptime(value, date_format).isoformat()
        except ValueError:
            return value

    sample = cells.drop_null()[:_SAMPLE_SIZE].to_pylist()
    if list(map(rewrite, sample)) == sample:
        return cells
    distinct = cells.unique().drop_null()
    dates = pa.array(map(rewrite, distinct.to_pylist()), pa.string())
    return dates.take(pc.index_in(cells, distinct))


def as_arrow(column: Column) -> Cells:
    """An Arrow array of numbers or times, or of nulls for a factor whose rows are all missing."""
    if isinstance(column, FactorColumn):
        return pa.nulls(len(column.codes), pa.float64())
    if isinstance(column, NumberColumn):
        return pa.array(column.values, mask=column.missing)
    if column.clock == "time of day":
        return pa.array(ticks_in(column, "ns"), pa.time64("ns"), mask=column.missing)
    if column.clock == "datetime":
        return pa.array(as_array(column), mask=column.missing)
    unit = column.unit.replace("D", "s")
    dtype = pa.duration(unit) if column.clock == "duration" else pa.timestamp(unit, "UTC")
    return pa.array(ticks_in(column, unit), dtype, mask=column.missing)
