"""Read a file's columns with the types of a fitted model's schema, instead of inferring them."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._data.columns import ColumnError, FactorColumn, find_missing
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER, Feature, NumberFeature, TimeFeature
from .._data.features.imported import ImportedCategoryFeature, holds_codes
from .._data.imported_schema import ImportedSchema
from .._data.inputs.series import read_series
from .._data.parsing import text
from .._data.parsing.format_inference import UnreadableTextError
from .._data.parsing.number_format import NumberFormat
from .._data.parsing.objects import as_categories, parse_objects
from .._data.schema import Schema
from .._evaluation.formatting import format_count
from .columns import check_summary_rows
from .normalize import (
    CSV_MISSING,
    CellParser,
    Cells,
    advise,
    as_arrow,
    as_factor,
    as_strings,
    errors_in_column,
    is_text,
    locate,
    mask_words,
    plain_numbers,
)
from .reading import InputTable
from .terminal import note, quote


def match_features(
    table: InputTable, schema: Schema, parser: CellParser, reserved: Collection[int]
) -> dict[Hashable, Cells]:
    """The model's columns. If they have no names, they are those not ``reserved``, in order."""
    check_summary_rows(table, parser)
    if schema.names is None:
        available = sorted(set(range(len(table.names))) - {*reserved, *table.index_columns})
        if len(available) != len(schema.features):
            raise ValueError(
                f"the model takes {format_count(len(schema.features), 'column')} by position, "
                f"but {table.title} has {len(available)}"
            )
        indices = dict(enumerate(available))
    else:
        spellings = {schema.own_name(name): name for name in table.names}
        names = [spellings.get(name, str(name)) for name in schema.names]
        known = set(names)
        indices = {i: table.find(names[i], known) for i in schema.input_columns}
    match = _match_imported if isinstance(schema, ImportedSchema) else _match
    return {
        schema.name(i): match(table, index, schema.features[i], parser)
        for i, index in indices.items()
    }


def match_target(table: InputTable, index: int, feature: Feature, parser: CellParser) -> Cells:
    """The target, in a form that ``feature`` accepts. No model keeps its number format."""
    if feature == NUMBER:
        with errors_in_column(table.names[index]):
            found = parser.read(parser.mask_missing(table.columns[index]))[1]
        feature = NumberFeature(text_format=found if isinstance(found, NumberFormat) else None)
    return _match(table, index, feature, parser)


def _match_imported(table: InputTable, index: int, feature: Feature, parser: CellParser) -> Cells:
    """Other libraries do not record which of their numeric columns held booleans."""
    if isinstance(feature, NumberFeature) and is_text(table.columns[index]):
        cells = mask_words(parser.mask_missing(table.columns[index]), CSV_MISSING)
        words = pc.utf8_lower(cells)
        if set(pc.unique(words).to_pylist()) <= {"true", "false", None}:
            return pc.equal(words, "true")
    return _match(table, index, NUMBER if holds_codes(feature) else feature, parser)


def _match(table: InputTable, index: int, feature: Feature, parser: CellParser) -> Cells:
    name = table.names[index]
    with errors_in_column(name):
        cells = parser.mask_missing(table.columns[index])
        if isinstance(feature, CategoryFeature):
            if is_text(cells) and not table.is_typed:
                words = [word for word in CSV_MISSING if word not in feature.category_codes]
                cells = mask_words(cells, words)
            return _match_categories(name, cells, feature)
        if is_text(cells) and isinstance(feature, NumberFeature | TimeFeature):
            return _read_text(name, cells, feature, parser)
        return cells


def _read_text(
    name: str, cells: Cells, feature: NumberFeature | TimeFeature, parser: CellParser
) -> Cells:
    cells = parser.normalize(cells)
    has_marks = parser.decimal != "." or parser.thousands
    if has_marks and isinstance(feature, NumberFeature) and feature.text_format:
        # The options override the learned decimal mark, since they rewrite numbers with a point.
        feature = replace(feature, text_format=replace(feature.text_format, decimal="."))
    if not feature.has_custom_format and (numbers := plain_numbers(cells)) is not None:
        return numbers
    written = as_factor(cells)
    try:
        column = feature.read(written)
    except UnreadableTextError as error:
        raise _unreadable(error.value, cells, error.expected) from None
    if isinstance(column, FactorColumn) and column.levels:
        if feature == NumberFeature(boolean=True):
            return mask_words(cells, CSV_MISSING)
        kind = "numbers" if isinstance(feature, NumberFeature) else "dates or times"
        raise _unreadable(text.first_unreadable(column), cells, kind)
    is_marker = find_missing(text.without_words(written, text.MISSING_MARKERS))
    _note_unseen(name, cells, find_missing(column) & ~is_marker)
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
        cells = as_strings(column)
    is_new = feature.convert(column)[0] == feature.unseen_code
    are_all_new = 0 < is_new.sum() == len(cells) - cells.null_count
    if are_all_new and not isinstance(read := parse_objects(column), FactorColumn):
        feature.convert(read)  # refuses numbers in place of words
    # A model cannot tell a category that it pooled or omitted from one that it never saw.
    n_values = len(np.unique(column.codes[is_new]))
    if not (feature.n_omitted or feature.pooled):
        _note_unseen(name, cells, is_new)
    elif feature.category_codes and (n_new := feature.min_new_values(n_values)):
        values = format_count(n_new, "value")
        note(f"column {quote(name)} has at least {values} that the model has not seen")
    elif are_all_new and feature.are_surely_new(n_values):
        _note_unseen(name, cells, is_new)
    return cells


def _in_known_spelling(levels: list[str], feature: CategoryFeature) -> list[Any]:
    """An imported model tells case apart. The command strips every cell, so spaces cannot count."""
    fold = str.strip if isinstance(feature, ImportedCategoryFeature) else text.folded
    spellings: dict[str, str | None] = {}
    for category in feature.categories:
        if isinstance(category, str):
            key = fold(category)
            spellings[key] = None if key in spellings else category  # None if ambiguous
    known = feature.category_codes
    return [v if v in known else spellings.get(fold(v)) or v for v in levels]
