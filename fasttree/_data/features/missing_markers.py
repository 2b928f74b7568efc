"""Missing-value markers such as ``?`` or ``-999``, which the command's ``--missing`` records."""

from collections.abc import Sequence

import numpy as np

from ..columns import Column, FactorColumn, NumberColumn, find_missing, mask_or_none
from ..parsing import text
from ..parsing.objects import as_categories
from .categories import CategoryFeature
from .feature_types import NUMBER, Feature, NumberFeature, TimeFeature


def numeric_markers(markers: Sequence[str], feature: Feature) -> list[float]:
    """The markers that are numbers and that count as missing in this feature."""
    numbers = [float(marker) for marker in markers if text.NUMBER.fullmatch(marker)]
    if isinstance(feature, CategoryFeature):
        return [number for number in numbers if number not in feature.index.by_key]
    return numbers if feature == NUMBER else []


def mask_markers(column: Column, markers: Sequence[str], feature: Feature) -> Column:
    """The column with its markers as missing values."""
    numbers = numeric_markers(markers, feature)
    if isinstance(feature, CategoryFeature):
        column = as_categories(column)
        if numbers:  # parsing every level is slow
            words = text.normalize_words(map(str, column.levels))
            column = column.drop_levels(text.flags(lambda w: text.parse_word(w) in numbers, words))
    if isinstance(column, FactorColumn):
        texts = map(str.strip, map(str, column.levels))
        column = column.drop_levels(text.flags(markers.__contains__, texts))
    if isinstance(feature, NumberFeature | TimeFeature):
        column = feature.read(column)
    if isinstance(column, NumberColumn):
        missing = find_missing(column) | np.isin(column.values, numbers)
        return NumberColumn(column.values, mask_or_none(missing))
    return column
