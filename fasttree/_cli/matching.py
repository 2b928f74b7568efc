"""Read a file's columns as a fitted model's were read, whatever they look like by themselves."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pyarrow as pa

from .._data import text
from .._data.categories import CategoryFeature
from .._data.columns import ColumnError, Levels
from .._data.features import Feature, NumberFeature
from .._data.objects import as_categories, interpret
from .._data.schema import Schema
from .._data.series import read_series
from .._data.text import folded
from .._evaluation.layout import count
from .columns import about, describe_unreadable
from .reading import Table
from .spelling import CSV_GAPS, Cells, Spelling, as_levels, is_text, without
from .terminal import note, quote


def match_features(
    table: Table, schema: Schema, spelling: Spelling, reserved: Collection[int]
) -> dict[Hashable, Cells]:
    """The model's columns. If they have no names, they are those not ``reserved``, in order."""
    if schema.names is None:
        spare = [place for place in range(len(table.names)) if place not in reserved]
        if len(spare) != len(schema.features):
            raise ValueError(
                f"the model takes {count(len(schema.features), 'column')} by position, "
                f"but {table.title} has {len(spare)}"
            )
        places = dict(enumerate(spare))
    else:
        names = set(map(str, schema.names))
        places = {i: table.find(str(schema.names[i]), names) for i in schema.used}
    return {
        schema.name(i): match_column(table, place, schema.features[i], spelling)
        for i, place in places.items()
    }


def match_column(table: Table, place: int, feature: Feature, spelling: Spelling) -> Cells:
    """One column, in a form that ``feature`` takes."""
    name = table.names[place]
    with about(name):
        cells = spelling.with_gaps(table.columns[place])
        if isinstance(feature, CategoryFeature):
            if is_text(cells) and not table.is_typed:
                cells = without(cells, [w for w in CSV_GAPS if w not in feature.cell_reader])
            return _match_categories(name, cells, feature)
        cells = spelling.read(cells)
        if is_text(cells) and feature == NumberFeature(boolean=True):
            return without(cells, CSV_GAPS)
        if is_text(cells) and cells.null_count < len(cells) and hasattr(feature, "convert"):
            _refuse_text(spelling.respelt(cells), feature)
        return cells


def _refuse_text(cells: Cells, feature: Feature) -> None:
    column = as_levels(cells)
    if not all(map(text.is_missing_word, column.levels)):
        kind = "numbers" if isinstance(feature, NumberFeature) else "dates or times"
        found = describe_unreadable(text.first_unreadable(column), cells)
        raise ColumnError(f"should hold {kind}, but holds {found}")


def _match_categories(name: str, cells: Cells, feature: CategoryFeature) -> Cells:
    column = as_categories(read_series(cells))
    if is_text(cells):
        column = column.renamed(_in_known_spelling(column.levels, feature))
        cells = pa.array(column.levels, pa.string()).take(
            pa.array(column.codes, mask=column.codes < 0)
        )
    is_new = feature.convert(column)[0] == len(feature.categories)
    if n_new := int(is_new.sum()):
        if n_new == len(cells) - cells.null_count and not isinstance(
            read := interpret(column), Levels
        ):
            feature.convert(read)  # which refuses numbers in place of words
        example = cells[int(np.argmax(is_new))]
        note(
            f"column {quote(name)} has a value that the model has not seen in "
            f"{count(n_new, 'row')}, such as {quote(example)}"
        )
    return cells


def _in_known_spelling(levels: list[str], feature: CategoryFeature) -> list[Any]:
    spellings: dict[str, str | None] = {}
    for category in feature.categories:
        if isinstance(category, str):
            key = folded(category)
            spellings[key] = None if key in spellings else category  # else ambiguous
    known = feature.cell_reader
    return [level if level in known else spellings.get(folded(level)) or level for level in levels]
