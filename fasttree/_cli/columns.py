"""What each column of a training file is taken for, and whether it is used."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data.columns import ColumnError, FactorColumn, is_empty
from .._data.features.feature_types import NumberFeature, TimeFeature
from .._data.features.rare_categories import find_rare, pool_rare_categories, seldom_repeats
from .._data.inputs.series import read_series
from .._data.parsing import text
from .._data.parsing.format_inference import TextFormat
from .._data.parsing.number_format import NumberFormat
from .._data.parsing.text import folded
from .._data.schema import Schema
from .._evaluation.formatting import format_count
from .delimited import SKIP_HINT
from .normalize import (
    CSV_GAPS,
    Cells,
    Spelling,
    as_declared,
    as_levels,
    is_text,
    without,
)
from .reading import Table
from .terminal import note, quote

BY_DROP, EMPTY = "by --drop", "it has no values"

_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^id[\W_])|[a-z]Id$|ID$|^column \d+$")
_YEARS = range(1700, 2201)
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|totale)\W*")


@dataclass(frozen=True)
class Taken:
    """A column as a model is to see it, and why it is left out, if it is."""

    cells: Cells
    left_out: str | None = None
    text_format: TextFormat | None = None  # in which the file wrote these numbers or times


@contextmanager
def about(name: str) -> Iterator[None]:
    """Put a column's name before what is wrong with it."""
    try:
        yield
    except ColumnError as error:
        raise ValueError(f"column {quote(name)} {error}") from None


def take_column(table: Table, place: int, spelling: Spelling, as_written: bool) -> Taken:
    """Decide from the whole column, so that every fold of it is read alike."""
    name = table.names[place]
    with about(name):
        cells = spelling.with_gaps(table.columns[place])
        if as_written:
            return Taken(as_declared(as_levels(cells.cast(pa.string()))))
        cells, text_format = spelling.read(cells if table.is_typed else without(cells, CSV_GAPS))
        if is_text(cells):
            taken = _take_text(name, cells)
        else:
            taken = Taken(cells, _why_an_id(name, cells), text_format)
        is_blank = not is_text(taken.cells) and is_empty(read_series(taken.cells))
        return Taken(taken.cells, EMPTY) if is_blank else taken


def with_text_formats(schema: Schema, features: dict[str, Taken]) -> Schema:
    """The schema of a model that was fitted to these columns, able to read the file's own text."""
    formats = (taken.text_format for taken in features.values() if not taken.left_out)
    restated = (
        replace(feature, text_format=text_format)  # type: ignore[arg-type]
        if isinstance(feature, NumberFeature | TimeFeature)
        else feature
        for feature, text_format in zip(schema.features, formats, strict=True)
    )
    return replace(schema, features=tuple(restated))


def refuse_totals(table: Table, spelling: Spelling) -> None:
    """Refuse a last row that is labelled as the sum of the others, and is."""
    lasts = (cells[-1].as_py() for cells in table.columns if is_text(cells))
    label = next((last for last in lasts if last and _TOTAL.fullmatch(folded(last))), None)
    if label is None:
        return
    for numbers in filter(None, map(spelling.numbers, table.columns)):
        last = numbers[-1].as_py()
        if last and np.isclose(pc.sum(numbers[:-1], min_count=0).as_py(), last, rtol=1e-3):
            raise ValueError(
                f"the last row of {table.title}, {quote(label)}, sums the others; delete it"
            )


def refuse_units(table: Table, spelling: Spelling) -> None:
    """Refuse a first row of units: words that no other row has, above columns of numbers."""
    if table.is_typed or table.n_rows <= text.FEW_VALUES:
        return
    firsts = [cells[0].as_py() or "" for cells in table.columns]
    if any(first[:1].isdigit() or text.NUMBER.fullmatch(first) for first in firsts):
        return
    above_numbers = []
    for first, cells in zip(firsts, table.columns, strict=True):
        if pc.index(cells, first, start=1).as_py() >= 0:
            return
        if cells.null_count < len(cells) - 1 and spelling.numbers(cells[1:]) is not None:
            above_numbers.append(first)
    markers = text.MISSING_MARKERS.union(map(str.lower, spelling.missing))
    units = [first for first in above_numbers if first.lower() not in markers]
    if units and len(above_numbers) > 1:
        raise ValueError(
            f"the first row of {table.title} has words such as {quote(units[0])} above columns of "
            f"numbers. If they are units, delete the row. {SKIP_HINT}"
        )


def _take_text(name: str, cells: Cells) -> Taken:
    column = as_levels(cells)
    if not seldom_repeats(counts := column.counts()):
        return Taken(as_declared(_in_one_spelling(name, column)))
    is_constant = pool_rare_categories(column.levels, counts, cells.null_count) is None
    return Taken(cells, "its values seldom repeat" if is_constant else None)


def _with_long_tail_as_text(taken: Taken) -> Taken:
    """A model pools the rare values of text, but never those of declared categories."""
    is_labels = pa.types.is_dictionary(taken.cells.type)
    if is_labels and find_rare(as_levels(taken.cells).counts()).any():
        return Taken(taken.cells.cast(pa.string()))
    return taken


def _in_one_spelling(name: str, column: FactorColumn) -> FactorColumn:
    """Values that differ only as `folded` allows, all in their commonest spelling."""
    keys, sizes = list(map(folded, column.levels)), column.counts()
    if len(set(keys)) == len(keys):
        return column
    ranked = sorted(zip(sizes.tolist(), column.levels, keys, strict=True))
    usual = {key: level for _, level, key in ranked}
    names = [usual[key] for key in keys]
    changed = np.flatnonzero(np.array(names, object) != np.array(column.levels, object))
    note(
        f"column {quote(name)} has another spelling of a value in "
        f"{format_count(int(sizes[changed].sum()), 'row')}: took {quote(column.levels[changed[0]])} for "
        f"{quote(names[changed[0]])}. --categorical keeps them apart"
    )
    return column.renamed(names)


def _why_an_id(name: str, cells: Cells) -> str | None:
    if not pa.types.is_integer(cells.type) or cells.null_count or len(cells) <= text.FEW_VALUES:
        return None
    numbers = cells.to_numpy()
    are_years = numbers[0] in _YEARS and numbers[-1] in _YEARS and not _ID_NAME.search(name)
    if (np.diff(numbers) == 1).all() and not are_years:
        return "it numbers the rows"
    if _ID_NAME.search(name) and pc.count_distinct(cells).as_py() == len(cells):
        return "it is an id"
    return None


def take_features(
    table: Table,
    spelling: Spelling,
    target: int,
    *,
    drop: Collection[int],
    use: Collection[int],
    categorical: Collection[int],
) -> dict[str, Taken]:
    """Every column but the target."""
    features = {}
    for place, name in enumerate(table.names):
        if place in drop:
            features[name] = Taken(table.columns[place], BY_DROP)
        elif place != target:
            table.find(name)  # which refuses a name that two columns have
            taken = take_column(table, place, spelling, place in categorical)
            if place in use:
                taken = in_use(taken)
            elif is_text(table.columns[place]) and place not in categorical:
                taken = _with_long_tail_as_text(taken)
            features[name] = taken
    if spelling.decimal == ".":
        _refuse_two_decimal_marks(table, features)
    return features


def _refuse_two_decimal_marks(table: Table, features: dict[str, Taken]) -> None:
    """Where one column writes 12,5, another's 1.234 may well be over a thousand."""
    formats = {name: taken.text_format for name, taken in features.items()}
    marks = {name: f.decimal for name, f in formats.items() if isinstance(f, NumberFormat)}
    with_comma = next((name for name, mark in marks.items() if mark == ","), None)
    for name in marks if with_comma else ():
        cells = table.columns[table.find(name)]
        with_point = cells.filter(pc.match_substring(cells, "."))
        is_grouped = pc.match_substring_regex(with_point, r"\d\.\d{3}(\D|$)|^\.$")
        if marks[name] == "." and pc.all(is_grouped).as_py():
            raise ValueError(
                f"column {quote(with_comma)} has a decimal comma, but column {quote(name)} holds "
                f"{quote(with_point[0])}. If the point marks thousands, pass --decimal , "
                "--thousands ."
            )


def in_use(taken: Taken) -> Taken:
    """A column that is wanted whole, though it is like an id."""
    cells = as_declared(as_levels(taken.cells)) if is_text(taken.cells) else taken.cells
    return Taken(cells, None, taken.text_format)
