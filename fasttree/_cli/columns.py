"""Infer the type of each column of a training file, and whether to use it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data.columns import ColumnError, FactorColumn, is_empty
from .._data.features.rare_categories import find_rare, pool_rare_categories, seldom_repeats
from .._data.inputs.series import read_series
from .._data.parsing import text
from .._data.parsing.format_inference import TextFormat
from .._data.parsing.number_format import AMOUNT, NumberFormat
from .._evaluation.formatting import format_count
from .delimited import SKIP_HINT
from .normalize import (
    CSV_MISSING,
    CellParser,
    Cells,
    as_declared,
    as_factor,
    errors_in_column,
    is_text,
    mask_words,
)
from .reading import InputTable
from .terminal import note, quote

EMPTY = "it has no values"

_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^id[\W_])|[a-z]Id$|ID$|^column \d+$")
_NO_UNIT = {"-", "--", "---", "\u2013", "\u2014"}
_YEARS = range(1700, 2201)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale)\W*")


@dataclass(frozen=True)
class PreparedColumn:
    """A column as the model will see it, and the reason if it is left out."""

    cells: Cells
    left_out: str | None = None
    text_format: TextFormat | None = None  # of the numbers or times, if the file held them as text


def prepare_column(
    table: InputTable, index: int, parser: CellParser, as_categorical: bool
) -> PreparedColumn:
    """Infer the type from the whole column, so that every fold reads it in the same way."""
    name = table.names[index]
    with errors_in_column(name):
        cells = parser.mask_missing(table.columns[index])
        if as_categorical:
            return PreparedColumn(as_declared(as_factor(cells.cast(pa.string()))))
        cells = cells if table.is_typed else mask_words(cells, CSV_MISSING)
        if is_text(cells) and parser.decimal == "." and not parser.thousands:
            _check_points_are_decimal(cells)
        cells, text_format = parser.read(cells)
        if is_text(cells):
            prepared = _prepare_text(name, cells)
        else:
            prepared = PreparedColumn(cells, _id_reason(name, cells), text_format)
        is_blank = not is_text(prepared.cells) and is_empty(read_series(prepared.cells))
        return PreparedColumn(prepared.cells, EMPTY) if is_blank else prepared


def check_summary_rows(table: InputTable, parser: CellParser, target: int | None = None) -> None:
    """Refuse the rows that a spreadsheet has besides its data."""
    _check_no_units_row(table, parser, target)
    _check_no_totals_row(table, parser)


def _check_no_totals_row(table: InputTable, parser: CellParser) -> None:
    """Refuse a last row that is labelled as a total and equals the sum of the others."""
    lasts = (cells[-1].as_py() for cells in table.columns if is_text(cells))
    label = next((last for last in lasts if last and _TOTAL.fullmatch(text.folded(last))), None)
    if label is None:
        return
    for numbers in filter(None, map(parser.numbers, table.columns)):
        last = numbers[-1].as_py()
        if last and np.isclose(pc.sum(numbers[:-1], min_count=0).as_py(), last, rtol=1e-3):
            raise ValueError(
                f"the last row of {table.title}, {quote(label)}, sums the others; delete it"
            )


def _check_no_units_row(table: InputTable, parser: CellParser, target: int | None) -> None:
    """Refuse a first row of units: words that no other row has, above columns of numbers."""
    if table.is_typed or len(table.columns[0]) <= text.FEW_VALUES:
        return
    firsts = [cells[0].as_py() or "" for cells in table.columns]
    if any(first[:1].isdigit() or text.NUMBER.fullmatch(first) for first in firsts):
        return
    declared = set(map(str.lower, parser.missing))
    markers, above_numbers = text.MISSING_MARKERS | declared, []
    # A dash may mean "no unit". If other rows have one too, only a blank target tells.
    may_recur = _NO_UNIT if target is not None and not firsts[target] else ()
    for first, cells in zip(firsts, table.columns, strict=True):
        if first not in may_recur and pc.index(cells, first, start=1).as_py() >= 0:
            return
        if _holds_numbers(cells[1:], markers):
            above_numbers.append(first)
    not_units = (text.MISSING_MARKERS - _NO_UNIT) | declared
    units = [first for first in above_numbers if first.lower() not in not_units]
    # One word among other values may be a label, such as the "many" of 1, 2, many.
    is_otherwise_blank = len(firsts) > 1 and sum(map(bool, firsts)) == 1
    if units and (len(above_numbers) > 1 or is_otherwise_blank):
        raise ValueError(
            f"the first row of {table.title} has text such as {quote(units[0])} above columns of "
            "numbers. If it is a row of units, delete it; if the text marks a missing value, "
            f"pass --missing={quote(units[0])}. {SKIP_HINT}"
        )


def _holds_numbers(cells: Cells, markers: Collection[str]) -> bool:
    """Whether the text has numbers, in any format, and otherwise only missing values."""
    values = [
        value for value in cells.unique().drop_null().to_pylist() if value.lower() not in markers
    ]
    return bool(values) and all(AMOUNT.fullmatch(v) or text.NUMBER.fullmatch(v) for v in values)


def _prepare_text(name: str, cells: Cells) -> PreparedColumn:
    column = as_factor(cells)
    if not seldom_repeats(counts := column.counts()):
        return PreparedColumn(as_declared(_merge_spellings(name, column)))
    is_all_rare = pool_rare_categories(column.levels, counts, cells.null_count) is None
    return PreparedColumn(cells, "its values seldom repeat" if is_all_rare else None)


def _allow_pooling(prepared: PreparedColumn) -> PreparedColumn:
    """A model pools the rare values of text, but never those of declared categories."""
    is_labels = pa.types.is_dictionary(prepared.cells.type)
    if is_labels and find_rare(as_factor(prepared.cells).counts()).any():
        return PreparedColumn(prepared.cells.cast(pa.string()))
    return prepared


def _merge_spellings(name: str, column: FactorColumn) -> FactorColumn:
    """Merge values that `text.folded` makes equal, under their most frequent spelling."""
    keys, sizes = list(map(text.folded, column.levels)), column.counts()
    if len(set(keys)) == len(keys):
        return column
    ranked = sorted(zip(sizes.tolist(), column.levels, keys, strict=True))
    usual = {key: level for _, level, key in ranked}
    names = [usual[key] for key in keys]
    changed = np.flatnonzero(np.array(names, object) != np.array(column.levels, object))
    note(
        f"column {quote(name)} has another spelling of a value in "
        f"{format_count(int(sizes[changed].sum()), 'row')}: read {quote(column.levels[changed[0]])}"
        f" as {quote(names[changed[0]])}. --categorical keeps them apart"
    )
    return column.rename_levels(names)


def _id_reason(name: str, cells: Cells) -> str | None:
    if not pa.types.is_integer(cells.type) or cells.null_count or len(cells) <= text.FEW_VALUES:
        return None
    numbers = cells.to_numpy()
    are_years = numbers[0] in _YEARS and numbers[-1] in _YEARS and not _ID_NAME.search(name)
    if (np.diff(numbers) == 1).all() and not are_years:
        return "it numbers the rows"
    if _ID_NAME.search(name) and pc.count_distinct(cells).as_py() == len(cells):
        return "it is an id"
    return None


def prepare_features(
    table: InputTable,
    parser: CellParser,
    targets: Collection[int],
    unused: Mapping[int, str],
    use: Collection[int],
    categorical: Collection[int],
) -> dict[str, PreparedColumn]:
    """Every column but the targets. ``unused`` has the reason for each that is left out unread."""
    features = {}
    for index, name in enumerate(table.names):
        if index in unused:
            features[name] = PreparedColumn(table.columns[index], unused[index])
        elif index not in targets:
            table.find(name)  # refuses a name that two columns have
            prepared = prepare_column(table, index, parser, index in categorical)
            if index in use:
                prepared = force_use(prepared)
            elif is_text(table.columns[index]) and index not in categorical:
                prepared = _allow_pooling(prepared)
            features[name] = prepared
    if parser.decimal == ".":
        _check_decimal_marks(table, features)
    return features


def _check_points_are_decimal(cells: Cells) -> None:
    """Beside 803 and 994, the point of 3.931 probably marks thousands."""
    pattern = r"^-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$"
    for part in cells[:20], cells:  # the first rows usually decide
        if not pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py():
            return
    with_point = cells.filter(pc.match_substring(cells, "."))
    hundreds = cells.filter(pc.match_substring_regex(cells, r"^-?[1-9]\d\d$"))
    if len(with_point) > text.FEW_VALUES and len(hundreds):
        raise ColumnError(
            f"holds {quote(with_point[0])} beside {quote(hundreds[0])}. If the point marks "
            "thousands, pass --decimal , --thousands . and otherwise pass --thousands ,"
        )


def _check_decimal_marks(table: InputTable, features: dict[str, PreparedColumn]) -> None:
    """If one column has 12,5, the point in another's 1.234 may mark thousands."""
    formats = {name: prepared.text_format for name, prepared in features.items()}
    marks = {name: f.decimal for name, f in formats.items() if isinstance(f, NumberFormat)}
    with_comma = next((name for name, mark in marks.items() if mark == ","), None)
    if with_comma is None:
        return
    for name in marks:
        cells = table.columns[table.find(name)]
        with_point = cells.filter(pc.match_substring(cells, "."))
        is_grouped = pc.match_substring_regex(with_point, r"\d\.\d{3}(\D|$)|^\.$")
        if marks[name] == "." and pc.all(is_grouped).as_py():
            raise ValueError(
                f"column {quote(with_comma)} has a decimal comma, but column {quote(name)} holds "
                f"{quote(with_point[0])}. If the point marks thousands, pass --decimal , "
                "--thousands ."
            )


def force_use(prepared: PreparedColumn) -> PreparedColumn:
    """The column with all its values kept, even if it looks like an id."""
    cells = as_declared(as_factor(prepared.cells)) if is_text(prepared.cells) else prepared.cells
    return PreparedColumn(cells, None, prepared.text_format)
