"""Warn of a batch in which a model knows none of a column's categories."""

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

# Flags the columns, derived ones included, that a model's predictions depend on.
FindUsed: TypeAlias = Callable[[], NDArray[np.bool_]]

_MAX_NAMED = 5
_reported: ContextVar[set[int] | None] = ContextVar("reported", default=None)


@contextmanager
def warn_once_per_column() -> Iterator[None]:
    """For a function that predicts many times from one table: each column is reported once."""
    token = _reported.set(set() if (outer := _reported.get()) is None else outer)
    try:
        yield
    finally:
        _reported.reset(token)


def warn_of_unseen(
    schema: "Schema",
    source: TableSource,
    places: Sequence[int],
    columns: list[ConvertedColumn],
    find_used: FindUsed,
) -> None:
    """One new category is ordinary, but a column of nothing else has probably been recoded."""
    if source.n_rows < 2:
        return
    suspects = {
        i: feature
        for i, feature in enumerate(schema.features)
        if _may_be_all_unseen(feature, columns[i])
    }
    if not suspects:
        return
    is_used, reported = schema.attribute_to_sources(find_used().astype(float)) > 0, _reported.get()
    examples = {}
    for i, feature in suspects.items():
        if is_used[i] and i not in (reported or ()):
            column = as_categories(source.column(places[i]))
            if isinstance(feature, CategoryFeature):
                change = _change_of_categories(feature, column, columns[i][0])
            else:
                change = _change_to_labels(column, schema.missing_markers)
            if change:
                examples[i] = f"{schema.name(i)!r} holds {change}"
    if reported is not None:
        reported.update(examples)
    if examples:
        listed = list(examples.values())
        listed[_MAX_NAMED:] = ["..."] * (len(listed) > _MAX_NAMED)
        warn(
            f"The model has seen none of the categories in {len(examples)} of its columns, so it "
            f"predicts without them. For example, {'; '.join(listed)}.",
            UnseenCategoriesWarning,
        )


def _may_be_all_unseen(feature: Feature, column: ConvertedColumn) -> bool:
    if isinstance(feature, CategoryFeature):
        return _is_all_unseen(feature, column[0])
    if getattr(feature, "text_format", None) is None:  # any other refuses labels
        return False
    return is_empty(NumberColumn(*column[:2]))


def _change_of_categories(
    feature: CategoryFeature, column: FactorColumn, codes: NDArray[np.int32]
) -> str | None:
    unseen = np.unique(column.codes[codes >= 0])
    if not feature.are_surely_new(len(unseen)):
        return None
    known = next(islice(feature.category_codes, feature.pooled, None))  # not the pool
    return f"{column.levels[unseen[0]]!r} where it held {known!r}"


def _change_to_labels(column: FactorColumn, marks: tuple[str, ...]) -> str | None:
    """Of a column that gave no number or time."""
    labels = without_words(as_text(column), MISSING_MARKERS.union(map(str.lower, marks)))
    if np.count_nonzero(labels.codes >= 0) < 2:
        return None
    return f"{labels.levels[labels.codes.max()]!r} where it held numbers or times"


def _is_all_unseen(feature: CategoryFeature, codes: NDArray[np.int32]) -> bool:
    """Whether a column has several values, and none that is known."""
    unseen = feature.unseen_code
    if (
        0 <= codes[0] != unseen or len(feature.category_codes) <= feature.pooled
    ):  # without a full pass
        return False
    return bool(1 < np.count_nonzero(codes == unseen) == np.count_nonzero(codes >= 0))
