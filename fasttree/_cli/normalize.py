"""Put cells in the forms that the data layer reads: plain numbers, ISO dates, one spelling."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data.columns import Column, ColumnError, FactorColumn, NumberColumn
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

# What R, databases and spreadsheets write for a gap. Not "None" or "Nat", which are also words.
CSV_GAPS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")

_SAMPLE = 100  # cells that can show at once that a column is only text


@dataclass(frozen=True)
class Spelling:
    """How the user says that a file writes numbers, dates and gaps."""

    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()

    @classmethod
    def of(cls, options: Namespace, also_missing: Sequence[str] = ()) -> Self:
        """From the command's options."""
        if options.thousands == options.decimal:
            raise ValueError(f"--thousands and --decimal are both {options.decimal!r}")
        missing = [word.strip() for word in (*options.missing, *also_missing)]
        return cls(options.decimal, options.thousands, options.date_format, missing)

    def with_gaps(self, cells: Cells) -> Cells:
        """The cells with nulls for the ``missing`` words. A number is matched by its value."""
        if pa.types.is_interval(cells.type):
            raise ColumnError("holds intervals, whose months differ in length; store seconds")
        if pa.types.is_decimal(cells.type):  # by way of text, which is rounded correctly
            plain = cells.cast(pa.string())
            cells = plain_numbers(plain) or as_arrow(parse_objects(as_levels(plain)))
        if is_text(cells) or pa.types.is_dictionary(cells.type):
            cells = without(cells, self.missing)
        marks = numeric_markers(self.missing, NUMBER)
        if marks and (numbers := self.numbers(cells)) is not None:
            is_mark = pc.is_in(numbers.cast(pa.float64(), safe=False), pa.array(marks))
            cells = nulled(cells, is_mark)
        return cells

    def numbers(self, cells: Cells) -> Cells | None:
        """The cells as numbers, if plainly that is what they are."""
        if is_text(cells):
            return plain_numbers(self._with_plain_numbers(cells))
        return cells if is_numeric(cells) else None

    def read(self, cells: Cells) -> tuple[Cells, TextFormat | None]:
        """Text as the numbers or times that it holds, and their format; other cells as they are."""
        if not is_text(cells):
            return cells, None
        plain = self.respelt(cells)
        numbers = plain_numbers(plain)
        if numbers is not None and not _may_be_labels(plain, numbers):
            return numbers, NumberFormat("" if pa.types.is_integer(numbers.type) else ".")
        try:
            column, text_format = parse_training_column(as_levels(plain))
        except text.AmbiguousTextError as error:
            raise ColumnError(
                f"holds {locate(error.value, plain)}, {error.doubt}. {advise(error.value)}. "
                "If the column holds categories, name it in --categorical"
            ) from None
        if isinstance(column, FactorColumn):
            return (cells if column.levels or numbers is None else numbers), None
        return (as_arrow(column) if numbers is None else numbers), text_format

    def respelt(self, cells: Cells) -> Cells:
        """Text with each number and date in its plain form."""
        if self.date_format:
            cells = _with_iso_dates(cells, self.date_format)
        plain = self._with_plain_numbers(cells)
        if self.decimal != "." and _are_numbers_or_gaps(plain):
            self._refuse_points(cells)
        return plain

    def _is_number(self, cells: Cells) -> Cells:
        whole = r"\d*" + (rf"|[1-9]\d{{0,2}}({self._group_mark}\d{{3}})+" if self.thousands else "")
        unit = r"[^\d.,]*"  # or a sign
        form = rf"^{unit}({whole})([{self.decimal}]\d+)?([eE][+-]?\d+)?{unit}$"
        return pc.match_substring_regex(cells, form)

    @property
    def _group_mark(self) -> str:
        marks = {" ": " \u00a0\u202f", "'": "'\u2019"}
        return f"[{marks.get(self.thousands or '', self.thousands)}]"

    def _with_plain_numbers(self, cells: Cells) -> Cells:
        if self.decimal == "." and not self.thousands:
            return cells
        plain = pc.replace_substring_regex(cells, self._group_mark, "") if self.thousands else cells
        plain = pc.replace_substring(plain, self.decimal, ".")
        return pc.if_else(self._is_number(cells), plain, cells)

    def _refuse_points(self, cells: Cells) -> None:
        strays = cells.filter(pc.and_not(pc.match_substring(cells, "."), self._is_number(cells)))
        if len(strays):
            hint = "" if self.thousands else ". If the point marks thousands, pass --thousands ."
            raise ColumnError(f"holds {quote(strays[0])}, but the decimal mark is a comma{hint}")


def is_text(cells: Cells) -> bool:
    """Whether the cells are strings."""
    return bool(pa.types.is_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    """Whether the cells are integers or floats."""
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def nulled(cells: Cells, is_gap: Cells) -> Cells:
    """The cells with nulls where flagged. Arrow 18's ``if_else`` would garble a slice of text."""
    if not pc.any(is_gap).as_py():
        return cells
    return cells.filter(pc.if_else(is_gap, None, True), null_selection_behavior="emit_null")


def without(cells: Cells, words: Sequence[str]) -> Cells:
    """Text with nulls in place of the words."""
    return nulled(cells, pc.is_in(cells, pa.array(words))) if words else cells


def as_levels(cells: Cells) -> FactorColumn:
    """Text as the data layer sees it."""
    column = read_series(cells)
    assert isinstance(column, FactorColumn)
    return column


def as_declared(column: FactorColumn) -> Cells:
    """Categories in sorted order, which a model then takes without judging them again."""
    names = sorted(column.levels)
    places = dict(zip(names, range(len(names)), strict=True))
    codes = column.recode(np.fromiter(map(places.get, column.levels), np.int32))
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), mask=codes < 0)


def locate(value: str, cells: Cells) -> str:
    """A cell, and the first row that holds it."""
    row = pc.index(cells, value).as_py() + 1
    return quote(value) + f" in row {row:,}" * bool(row)


def advise(value: str) -> str:
    """The option that would read a cell as a number or date."""
    if looks_like_time(value):
        return "If it is a date, pass its --date-format, such as %d/%m/%Y or %m/%d/%Y"
    if AMOUNT.fullmatch(value) and re.search(r"\d[.,]\d{3}|\d,\d", value):
        return "Say what its marks mean, with --decimal or --thousands"
    return f"Correct it or, if it stands for a missing value, pass --missing={quote(value)}"


def _may_be_labels(cells: Cells, numbers: Cells) -> bool:
    """Whether the numbers are few or have leading zeros, and so need the data layer's rules."""
    if all(pc.count_distinct(part).as_py() <= MAX_LABELS for part in (numbers[:1000], numbers)):
        return True
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d")).as_py())


def _is_gap(cells: Cells) -> Cells:
    return pc.is_in(pc.ascii_lower(cells), pa.array(sorted(text.MISSING_WORDS)))


def _are_numbers_or_gaps(cells: Cells) -> bool:
    form = "|".join([text.NUMBER.pattern, *text.MISSING_WORDS])
    matches = pc.match_substring_regex(cells, f"^({form})$", ignore_case=True)
    return bool(pc.all(matches, min_count=0).as_py())


def _finite_numbers(cells: Cells) -> Cells | None:
    """Whatever Arrow reads as finite is a `text.NUMBER`, so most columns need no matching."""
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers if pc.all(pc.is_finite(numbers)).as_py() else None


def plain_numbers(cells: Cells) -> Cells | None:
    """As `text.parse` reads them, without a Python object for each. None leaves it to that."""
    if not _are_numbers_or_gaps(cells[:_SAMPLE]):
        return None
    if (numbers := _finite_numbers(cells)) is None:
        if not _are_numbers_or_gaps(cells):
            return None
        numbers = nulled(cells, _is_gap(cells)).cast(pa.float64())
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

    sample = cells.drop_null()[:_SAMPLE].to_pylist()
    if list(map(rewrite, sample)) == sample:
        return cells
    distinct = cells.unique().drop_null()
    dates = pa.array(map(rewrite, distinct.to_pylist()), pa.string())
    return dates.take(pc.index_in(cells, distinct))


def as_arrow(column: Column) -> Cells:
    """Numbers or times, or levels of which every row is missing."""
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
