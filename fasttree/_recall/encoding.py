"""How a table's columns become the features of linear models, batch after batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.recall.features import CATEGORY, NUMBER, UNUSED, RowEncoder, update_magnitudes
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import UnusedFeature
from .._data.schema import Schema
from .scaling import COUNT, refine_scales

_DENSE_ENOUGH = 1 / 8  # of a sparse matrix; a dense weight costs far less than a sparse one


@dataclass(frozen=True, eq=False)
class RecallEncoding:
    """Features keep their numbers and places, since weights have been learnt for them."""

    schema: Schema
    places: NDArray[np.int32]  # of each column in the dense vector, or -1
    scales: NDArray[np.float64]
    category_features: NDArray[np.int32]  # by column, then by category

    @classmethod
    def from_first_batch(cls, schema: Schema, matrix: Matrix) -> Self:
        """For a first batch, with no scales yet."""
        n_columns, (kinds, sizes) = len(schema.features), _describe(schema)
        dense = kinds == NUMBER
        for i in np.flatnonzero(kinds == UNUSED).tolist():  # an empty one may have numbers later
            dense[i] = schema.features[i] == UnusedFeature(ignored=False)
        if matrix.sparse and matrix.n_values < _DENSE_ENOUGH * matrix.n_rows * n_columns:
            dense[:] = False
        places = np.where(dense, np.cumsum(dense), -1).astype(np.int32)
        features = 2 * n_columns + np.arange(sizes.sum(), dtype=np.int32)
        return cls(schema, places, np.zeros((n_columns, COUNT + 1)), features)

    @cached_property
    def coder(self) -> RowEncoder:
        """For the kernels."""
        kinds, sizes = _describe(self.schema)
        width = int(self.places.max(initial=0)) // 8 * 8 + 8
        starts = np.append(0, np.cumsum(sizes))
        return RowEncoder(width, kinds, self.places, self.scales, starts, self.category_features)

    @property
    def is_number(self) -> NDArray[np.bool_]:
        """Which columns hold numbers or times."""
        found: NDArray[np.bool_] = _describe(self.schema)[0] == NUMBER
        return found

    def extended(self, schema: Schema) -> Self:
        """For a schema that has all of this one's categories, and perhaps more after them."""
        if schema is self.schema:
            return self
        old, new = _describe(self.schema)[1], _describe(schema)[1]
        ends = np.repeat(np.cumsum(old), new - old)
        added = self.coder.n_features + np.arange(len(ends))
        features = np.insert(self.category_features, ends, added)
        return replace(self, schema=schema, category_features=features)

    def refined(self, matrix: Matrix, rows: NDArray[np.uint32]) -> Self:
        """With the scales that these rows suggest, for columns that have shown few values yet."""
        scales = self.scales.copy()
        if self.places.max() < 0 and self.schema.is_all_numeric:
            update_magnitudes(matrix, rows, scales)
        else:
            refine_scales(scales, matrix, rows, np.flatnonzero(self.is_number))
        return replace(self, scales=scales)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All but the schema."""
        return {name: getattr(self, name) for name in ("places", "scales", "category_features")}


def _describe(schema: Schema) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The kind of each column, and its number of categories."""
    kinds = np.full(len(schema.features), NUMBER, np.uint8)
    sizes = np.zeros(len(kinds), np.int64)
    for i, feature in enumerate(() if schema.is_all_numeric else schema.features):
        if isinstance(feature, CategoryFeature):
            kinds[i], sizes[i] = CATEGORY, len(feature.categories)
        elif isinstance(feature, UnusedFeature):
            kinds[i] = UNUSED
    return kinds, sizes
