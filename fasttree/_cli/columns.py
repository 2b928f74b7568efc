"""What each column of a training file is taken for, and whether it is used."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._data import text
from .._data.columns import ColumnError, Levels, is_empty
from .._data.series import read_series
from .._data.text import folded
from .._evaluation.layout import count
from .reading import Table
from .spelling import (
    CSV_GAPS,
    Cells,
    Spelling,
    as_declared,
    as_levels,
    is_text,
    without,
)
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
        cells = spelling.read(cells)
        if is_text(cells):
            taken = _take_text(
                name, cells if table.is_typed else without(cells, CSV_GAPS), spelling
            )
        else:
            taken = Taken(cells, _why_an_id(name, cells))
        is_blank = not is_text(taken.cells) and is_empty(read_series(taken.cells))
        return Taken(taken.cells, EMPTY) if is_blank else taken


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


def describe_unreadable(value: str, cells: Cells) -> str:
    """A cell that is no number or date, where it is, and the option that would read it."""
    if re.search(r"\d[-/.]\d+[-/.]\d|\d.*[a-z]{3}.*\d|^[a-z]{3,9}\W+\d+\W+\d", value, re.I):
        advice = "If it is a date, pass its --date-format, such as %d/%m/%Y or %m/%d/%Y"
    elif re.fullmatch(r"[+-]?\d*([.,'\u2019\s]\d+)+", value, re.A):
        advice = "Say what its marks mean, with --decimal or --thousands"
    elif re.search(r"\d", value):
        advice = "Write it as a plain number (1234.5) or date (2024-12-31)"
    else:
        advice = f"Correct it or, if it stands for a gap, pass --missing={quote(value)}"
    row = pc.index(cells, value).as_py() + 1
    return f"{quote(value)}{f' in row {row:,}' * bool(row)}. {advice}"


def _take_text(name: str, cells: Cells, spelling: Spelling) -> Taken:
    column, plain = as_levels(cells), spelling.respelt(cells)
    judged = column if plain is cells else as_levels(plain)
    try:
        text.refuse_if_mostly_numeric(judged)
        if not text.seldom_repeats(judged):  # a few numbers may hide among many marks for a gap
            text.refuse_if_mostly_numeric(replace(judged, codes=np.arange(len(judged.levels))))
    except text.MostlyNumericError as error:
        raise ColumnError(
            f"is mostly numbers or dates, but holds {describe_unreadable(error.value, plain)}. "
            "If the column holds categories, name it in --categorical"
        ) from None
    if text.seldom_repeats(column):
        return Taken(cells, "its values seldom repeat")
    return Taken(as_declared(_in_one_spelling(name, column)))


def _in_one_spelling(name: str, column: Levels) -> Levels:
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
        f"{count(int(sizes[changed].sum()), 'row')}: took {quote(column.levels[changed[0]])} for "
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
            if taken.left_out and place in use:
                taken = in_use(taken)
            features[name] = taken
    return features


def in_use(taken: Taken) -> Taken:
    """A column that is wanted, though it is like an id."""
    return Taken(as_declared(as_levels(taken.cells)) if is_text(taken.cells) else taken.cells)
