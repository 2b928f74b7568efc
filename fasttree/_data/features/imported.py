"""Features that read a column as another library does. Their fields are keys of the model file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeGuard, get_args

import numpy as np
from numpy.typing import NDArray

from ..columns import (
    Column,
    ColumnError,
    ConvertedColumn,
    FactorColumn,
    NumberColumn,
    find_missing,
    is_empty,
    mask_or_none,
)
from ..parsing.objects import parse_objects
from .categories import CategoryFeature
from .feature_types import Feature, NumberFeature

Library: TypeAlias = Literal["LightGBM", "XGBoost", "scikit-learn"]


@dataclass(frozen=True)
class MaskedNumberFeature(NumberFeature):
    """Numbers, of which those from ``low`` to ``high`` are missing."""

    low: float = 0.0
    high: float = 0.0

    @property
    def missing_range(self) -> tuple[float, float]:
        """``low`` and ``high``."""
        return self.low, self.high

    def convert(self, column: Column) -> ConvertedColumn:
        """The column for the core."""
        values, missing, _ = super().convert(column)
        is_masked = (values >= np.float64(self.low)) & (values <= np.float64(self.high))
        return values, mask_or_none(is_masked if missing is None else is_masked | missing), False

    def cell_reader(self, value: object) -> object:  # type: ignore[override]
        """How `read_record` reads one value."""
        if not isinstance(value, int | float):
            return NotImplemented
        return np.nan if self.low <= value <= self.high else value

    def is_valid(self) -> bool:
        """Whether what a model file holds describes a range."""
        return type(self.low) is type(self.high) is float and self.low <= self.high


@dataclass(frozen=True)
class ImportedCategoryFeature(CategoryFeature):
    """Categories, which text must equal exactly.

    If the ``library`` kept their names, each one's index is its code there too. Otherwise the
    categories are that library's codes: those that a split lists, and None for all the others.
    """

    library: Library = "scikit-learn"
    has_names: bool = True

    def convert(self, column: Column) -> ConvertedColumn:
        """The column for the core."""
        if self.has_names:
            return super().convert(column)
        if isinstance(column, FactorColumn) and not column.declared:
            column = parse_objects(column)
        if not (isinstance(column, NumberColumn) or is_empty(column)):
            raise ColumnError(
                f"must hold the codes of its categories, since the {self.library} model does not "
                "record their names. To use names, give them in the order of their codes: "
                "from_model(..., categories={column: names})"
            )
        return self.convert_codes(column)

    def convert_codes(self, column: Column) -> ConvertedColumn:
        """The column for the core, from the library's codes. Both libraries drop a fraction."""
        missing = find_missing(column)
        if not isinstance(column, NumberColumn):
            return np.full(len(missing), -1, np.int32), None, True
        with np.errstate(over="ignore"):
            if self.library == "XGBoost":
                values = np.floor(column.values.astype(np.float32))
            else:
                values = np.trunc(column.values, dtype=np.float64)
        if self.has_names:
            is_known = (values >= 0) & (values < self.unseen_code)
            codes = np.where(is_known, values, self.unseen_code).astype(np.int32)
        else:
            known, own_codes = self._listed_codes
            found = known.searchsorted(values)
            codes = np.where(known[found] == values, own_codes[found], np.int32(self.unseen_code))
        codes[missing] = -1
        return codes, None, True

    def min_new_values(self, n_values: int) -> int:
        """A code that no split lists may have been common in training."""
        return super().min_new_values(n_values) if self.has_names else 0

    def is_valid(self) -> bool:
        """Whether what a model file holds describes such a feature."""
        are_codes = all(type(c) is int and 0 <= c < 2**31 for c in self.category_codes)
        is_known = self.library in get_args(Library) and type(self.has_names) is bool
        return is_known and not self.pooled and (self.has_names or are_codes)

    def _match_inexactly(self, values: list[Any]) -> Iterable[int]:
        for value, code in zip(values, super()._match_inexactly(values), strict=True):
            is_text = 0 <= code < self.unseen_code and isinstance(self.categories[code], str)
            yield self.unseen_code if is_text and isinstance(value, str) else code

    @cached_property
    def _listed_codes(self) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """The library's codes in order, and ours. They end in a NaN, which sorts last."""
        theirs = sorted(self.category_codes)
        ours = [*map(self.category_codes.__getitem__, theirs), -1]
        return np.array([*theirs, np.nan]), np.array(ours, np.int32)


def holds_codes(feature: Feature) -> TypeGuard[ImportedCategoryFeature]:
    """Whether the column holds another library's codes of categories, in place of their names."""
    return isinstance(feature, ImportedCategoryFeature) and not feature.has_names
