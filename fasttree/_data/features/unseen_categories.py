"""Warn when a column of a batch to predict holds only unseen categories."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._errors import UnseenCategoriesWarning, warn
from ..columns import ConvertedColumn, FactorColumn, NumberColumn, is_empty
from ..inputs.sources import TableSource
from ..parsing.objects import as_categories, as_text
from ..parsing.text import MISSING_MARKERS, without_words
from .categories import CategoryFeature
from .feature_types import Feature

if TYPE_CHECKING:
    from ..schema import Schema

# Returns a mask of the features, derived ones included, that a model's predictions depend on.
FindUsed: TypeAlias = Callable[[], NDArray[np.bool_]]

_MAX_NAMED = 5
_reported: ContextVar[set[int] | None] = ContextVar("reported", default=None)


@contextmanager
def warn_once_per_column() -> Iterator[None]:
    """Report each column at most once, in a function that predicts many times."""
    token = _reported.set(set() if (outer := _reported.get()) is None else outer)
    try:
        yield
    finally:
        _reported.reset(token)


def warn_unseen_categories(
    schema: "Schema",
    source: TableSource,
    indices: Sequence[int],
    columns: list[ConvertedColumn],
    find_used: FindUsed,
) -> None:
    """One unseen category is normal, but a column of nothing else has probably been recoded."""
    if source.n_rows < 2:
        return
    suspects = {
        i: feature
        for i, feature in enumerate(schema.features)
        if _may_be_all_unseen(feature, columns[i])
    }
    if not suspects:
        return
    is_used, reported = schema.find_needed_columns(find_used()), _reported.get()
    examples = {}
    for i, feature in suspects.items():
        if is_used[i] and i not in (reported or ()):
            column = as_categories(source.column(indices[i]))
            if isinstance(feature, CategoryFeature):
                change = _describe_new_categories(feature, column, columns[i][0])
            else:
                change = _describe_new_labels(column, schema.missing_markers)
            if change:
                examples[i] = f"{schema.name(i)!r} holds {change}"
    if reported is not None:
        reported.update(examples)
    if examples:
        listed = list(examples.values())
        listed = listed if len(listed) <= _MAX_NAMED else [*listed[:_MAX_NAMED], "..."]
        warn(
            f"The model has seen none of the categories in {len(examples)} of its columns, so it "
            f"predicts without them. For example, {'; '.join(listed)}.",
            UnseenCategoriesWarning,
        )


def _may_be_all_unseen(feature: Feature, column: ConvertedColumn) -> bool:
    """Whether several rows are unseen and the rest missing, or no text parsed as a value."""
    if not isinstance(feature, CategoryFeature):  # without a text format, labels raise an error
        has_format = getattr(feature, "text_format", None) is not None
        return has_format and is_empty(NumberColumn(*column[:2]))
    codes, unseen = column[0], feature.unseen_code
    if 0 <= codes[0] != unseen or len(feature.category_codes) <= feature.pooled:
        return False  # usually decided here, without a pass over the rows
    return bool(1 < np.count_nonzero(codes == unseen) == np.count_nonzero(codes >= 0))


def _describe_new_categories(
    feature: CategoryFeature, column: FactorColumn, codes: NDArray[np.int32]
) -> str | None:
    unseen = np.unique(column.codes[codes >= 0])
    if not feature.are_surely_new(len(unseen)):
        return None
    known = next(islice(feature.category_codes, feature.pooled, None))  # not the pool
    return f"{column.levels[unseen[0]]!r} where it held {known!r}"


def _describe_new_labels(column: FactorColumn, markers: tuple[str, ...]) -> str | None:
    """Describe the labels in a column of which no value parsed as a number or time."""
    labels = without_words(as_text(column), MISSING_MARKERS.union(map(str.lower, markers)))
    if np.count_nonzero(labels.codes >= 0) < 2:
        return None
    return f"{labels.levels[labels.codes.max()]!r} where it held numbers or times"
