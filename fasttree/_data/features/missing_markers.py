"""Marks such as ``?`` or ``-999``, which stood for gaps in the file that a model was fitted to."""

from collections.abc import Sequence

import numpy as np

from ..columns import Column, FactorColumn, NumberColumn, find_missing, mask_or_none
from ..parsing import text
from ..parsing.objects import as_categories
from .categories import CategoryFeature
from .feature_types import NUMBER, Feature, NumberFeature, TimeFeature


def numeric_markers(marks: Sequence[str], feature: Feature) -> list[float]:
    """The marks that a feature's numbers can equal, however they are spelt."""
    numbers = [float(mark) for mark in marks if text.NUMBER.fullmatch(mark)]
    if isinstance(feature, CategoryFeature):
        return [number for number in numbers if number not in feature._loose_numbers]
    return numbers if feature == NUMBER else []


def mask_markers(column: Column, marks: Sequence[str], feature: Feature) -> Column:
    """The column with gaps in their place."""
    numbers = numeric_markers(marks, feature)
    if isinstance(feature, CategoryFeature):
        column = as_categories(column)
        if numbers:  # reading every level loosely is slow
            is_mark = [text.loosely(level) in numbers for level in column.levels]
            column = column.without(np.array(is_mark, bool))
    if isinstance(column, FactorColumn):
        column = column.without(np.array([str(v).strip() in marks for v in column.levels], bool))
    if isinstance(feature, NumberFeature | TimeFeature):
        column = feature.read(column)
    if isinstance(column, NumberColumn):
        return NumberColumn(
            column.values, mask_or_none(find_missing(column) | np.isin(column.values, numbers))
        )
    return column
