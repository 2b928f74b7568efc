"""Read a file's columns as a fitted model's were read, whatever they look like by themselves."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._data.columns import ColumnError, FactorColumn, find_missing
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import (
    NUMBER,
    Feature,
    NumberFeature,
    TimeFeature,
    UnusedFeature,
)
from .._data.inputs.series import read_series
from .._data.parsing import text
from .._data.parsing.format_inference import UnreadableTextError
from .._data.parsing.number_format import NumberFormat
from .._data.parsing.objects import as_categories, parse_objects
from .._data.parsing.text import folded
from .._data.schema import Schema
from .._evaluation.formatting import format_count
from .columns import about
from .normalize import (
    CSV_GAPS,
    Cells,
    Spelling,
    advise,
    as_arrow,
    as_levels,
    is_text,
    locate,
    plain_numbers,
    without,
)
from .reading import Table
from .terminal import note, quote

_Ordered: TypeAlias = NumberFeature | TimeFeature


def match_features(
    table: Table, schema: Schema, spelling: Spelling, reserved: Collection[int]
) -> dict[Hashable, Cells]:
    """The model's columns. If they have no names, they are those not ``reserved``, in order."""
    if schema.names is None:
        spare = [place for place in range(len(table.names)) if place not in reserved]
        if len(spare) != len(schema.features):
            raise ValueError(
                f"the model takes {format_count(len(schema.features), 'column')} by position, "
                f"but {table.title} has {len(spare)}"
            )
        places = dict(enumerate(spare))
    else:
        names = set(map(str, schema.names))
        places = {i: table.find(str(schema.names[i]), names) for i in schema.used_columns}
    return {
        schema.name(i): _match(table, place, schema.features[i], spelling)
        for i, place in places.items()
    }


def match_column(table: Table, place: int, feature: Feature, spelling: Spelling) -> Cells:
    """The target, in a form that ``feature`` takes. No model keeps the format of its numbers."""
    if feature == NUMBER:
        with about(table.names[place]):
            feature = NumberFeature(text_format=_number_format(table.columns[place], spelling))
    return _match(table, place, feature, spelling)


def _number_format(cells: Cells, spelling: Spelling) -> NumberFormat | None:
    found = spelling.read(spelling.with_gaps(cells))[1]
    return found if isinstance(found, NumberFormat) else None


def _match(table: Table, place: int, feature: Feature, spelling: Spelling) -> Cells:
    name = table.names[place]
    with about(name):
        cells = spelling.with_gaps(table.columns[place])
        if isinstance(feature, CategoryFeature):
            if is_text(cells) and not table.is_typed:
                cells = without(cells, [w for w in CSV_GAPS if w not in feature.category_codes])
            return _match_categories(name, cells, feature)
        if is_text(cells) and not isinstance(feature, UnusedFeature):
            return _read_text(name, spelling.respelt(cells), _as_told(feature, spelling))
        return cells


def _as_told(feature: _Ordered, spelling: Spelling) -> _Ordered:
    """The options override the marks that the model learnt, and leave the numbers with a point."""
    is_told = spelling.decimal != "." or spelling.thousands
    if is_told and isinstance(feature, NumberFeature) and feature.text_format:
        return replace(feature, text_format=replace(feature.text_format, decimal="."))
    return feature


def _read_text(name: str, cells: Cells, feature: _Ordered) -> Cells:
    if not feature.has_custom_format and (numbers := plain_numbers(cells)) is not None:
        return numbers
    written = as_levels(cells)
    try:
        column = feature.read(written)
    except UnreadableTextError as error:
        raise _unreadable(error.value, cells, error.expected) from None
    if isinstance(column, FactorColumn) and column.levels:
        if feature == NumberFeature(boolean=True):
            return without(cells, CSV_GAPS)
        kind = "numbers" if isinstance(feature, NumberFeature) else "dates or times"
        raise _unreadable(text.first_unreadable(column), cells, kind)
    is_label = find_missing(column) & ~find_missing(
        text.without_words(written, text.MISSING_MARKERS)
    )
    _note_unseen(name, cells, is_label)
    return as_arrow(column)


def _unreadable(value: str, cells: Cells, expected: str) -> ColumnError:
    return ColumnError(f"should hold {expected}, but holds {locate(value, cells)}. {advise(value)}")


def _note_unseen(name: str, cells: Cells, is_new: NDArray[np.bool_]) -> None:
    if n_new := int(is_new.sum()):
        note(
            f"column {quote(name)} has a value that the model has not seen in "
            f"{format_count(n_new, 'row')}, such as {quote(cells[int(np.argmax(is_new))])}"
        )


def _match_categories(name: str, cells: Cells, feature: CategoryFeature) -> Cells:
    column = as_categories(read_series(cells))
    if is_text(cells):
        column = column.rename_levels(_in_known_spelling(column.levels, feature))
        cells = pa.array(column.levels, pa.string()).take(
            pa.array(column.codes, mask=column.codes < 0)
        )
    is_new = feature.convert(column)[0] == feature.unseen_code
    are_all_new = 0 < is_new.sum() == len(cells) - cells.null_count
    if are_all_new and not isinstance(read := parse_objects(column), FactorColumn):
        feature.convert(read)  # which refuses numbers in place of words
    # A model cannot tell a category that it pooled or omitted from one that it never saw.
    n_values = len(np.unique(column.codes[is_new]))
    if not (feature.n_omitted or feature.pooled):
        _note_unseen(name, cells, is_new)
    elif feature.category_codes and not feature.pooled and n_values > feature.n_omitted:
        values = format_count(n_values - feature.n_omitted, "value")
        note(f"column {quote(name)} has at least {values} that the model has not seen")
    elif are_all_new and feature.are_surely_new(n_values):
        _note_unseen(name, cells, is_new)
    return cells


def _in_known_spelling(levels: list[str], feature: CategoryFeature) -> list[Any]:
    spellings: dict[str, str | None] = {}
    for category in feature.categories:
        if isinstance(category, str):
            key = folded(category)
            spellings[key] = None if key in spellings else category  # else ambiguous
    known = feature.category_codes
    return [level if level in known else spellings.get(folded(level)) or level for level in levels]
