"""How a table's columns become the features of the linear models, from one batch to the next."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.recall.features import CATEGORY, NUMBER, UNUSED, RowEncoder, update_magnitudes
from .._data.features.feature_types import UnusedFeature
from .._data.schema import Schema
from .scaling import COUNT, refine_scales

_MIN_DENSITY = 1 / 8  # from which sparse input gets dense weights, which are much cheaper


@dataclass(frozen=True, eq=False)
class RecallEncoding:
    """A feature's index never changes, since it has weights. Fields are model-file keys."""

    schema: Schema
    places: NDArray[np.int32]  # each column's index in the dense vector, or -1
    scales: NDArray[np.float64]
    category_features: NDArray[np.int32]  # by column, then by category

    @classmethod
    def from_first_batch(cls, schema: Schema, matrix: Matrix) -> Self:
        """Lay out the features. The scales are estimated later."""
        n_columns, (kinds, sizes) = len(schema.features), _kinds_and_sizes(schema)
        dense = kinds == NUMBER
        for i in np.flatnonzero(kinds == UNUSED).tolist():  # an empty one may have numbers later
            dense[i] = schema.features[i] == UnusedFeature(ignored=False)
        if matrix.sparse and matrix.n_values < _MIN_DENSITY * matrix.n_rows * n_columns:
            dense[:] = False
        places = np.where(dense, np.cumsum(dense), -1).astype(np.int32)
        features = 2 * n_columns + np.arange(sizes.sum(), dtype=np.int32)
        return cls(schema, places, np.zeros((n_columns, COUNT + 1)), features)

    @cached_property
    def coder(self) -> RowEncoder:
        """The encoding in the form that the core takes."""
        kinds, sizes = _kinds_and_sizes(self.schema)
        width = int(self.places.max(initial=0)) // 8 * 8 + 8
        starts = np.append(0, np.cumsum(sizes))
        return RowEncoder(width, kinds, self.places, self.scales, starts, self.category_features)

    @property
    def is_number(self) -> NDArray[np.bool_]:
        """A mask of the columns that hold numbers or times."""
        found: NDArray[np.bool_] = _kinds_and_sizes(self.schema)[0] == NUMBER
        return found

    def extended(self, schema: Schema) -> Self:
        """For a schema that has all of this one's categories, and perhaps more after them."""
        if schema is self.schema:
            return self
        old, new = _kinds_and_sizes(self.schema)[1], _kinds_and_sizes(schema)[1]
        ends = np.repeat(np.cumsum(old), new - old)
        added = self.coder.n_features + np.arange(len(ends))
        features = np.insert(self.category_features, ends, added)
        return replace(self, schema=schema, category_features=features)

    def refined(self, matrix: Matrix, rows: NDArray[np.uint32]) -> Self:
        """Update the scales from these rows, for columns that have had few values so far."""
        scales = self.scales.copy()
        if self.places.max() < 0 and self.schema.is_all_numeric:
            update_magnitudes(matrix, rows, scales)
        else:
            refine_scales(scales, matrix, rows, np.flatnonzero(self.is_number))
        return replace(self, scales=scales)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Everything except the schema, under the model file's keys."""
        return {name: getattr(self, name) for name in ("places", "scales", "category_features")}


def _kinds_and_sizes(schema: Schema) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The kind of each column, and its number of categories."""
    kinds = np.full(len(schema.features), NUMBER, np.uint8)
    sizes = np.zeros(len(kinds), np.int64)
    if not schema.is_all_numeric:
        kinds[[isinstance(feature, UnusedFeature) for feature in schema.features]] = UNUSED
    for i, feature in schema.categorical.items():
        kinds[i], sizes[i] = CATEGORY, len(feature.categories)
    return kinds, sizes
