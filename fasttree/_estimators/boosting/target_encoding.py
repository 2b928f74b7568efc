"""Target encoding: the features that boosting derives from high-cardinality categories."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._data.features.generated import GeneratedFeatures
from ..._data.features.target_encoding import fit_derived_features
from ..._data.inputs.sources import is_sparse, read_sparse
from ..._data.schema import Schema
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset
from ..._tree.ordinal import with_ranks
from .classification_objectives import class_probabilities
from .heavy_weights import Floats
from .objectives import ListwiseObjective, Objective

_MAX_ENCODED_CLASSES = 32


@dataclass(frozen=True, slots=True)
class TrainingFeatures:
    """The training rows of the schema's training columns."""

    schema: Schema
    matrix: Matrix
    derived: Matrix | None = None  # cross-fitted, so that no row sees its own target

    def without_encodings(self) -> "TrainingFeatures":
        """Only the table's own columns. There must be no generated features yet."""
        own = self.matrix.select_columns(list(range(len(self.schema.used_columns))))
        return TrainingFeatures(replace(self.schema, derived=None), own)

    def with_generated(
        self, generated: GeneratedFeatures, values: Matrix, is_cross_fitted: bool = False
    ) -> "TrainingFeatures":
        """Add generated features, given their values in these rows. There must be none yet."""
        schema, derived = replace(self.schema, generated=generated), self.derived
        all_derived = values if derived is None else values.hstack(derived)
        own = self.without_encodings().matrix
        return TrainingFeatures(
            schema, own.hstack(all_derived), all_derived if is_cross_fitted else derived
        )

    def read_training_rows(self, X: Any, schema: Schema) -> Matrix:
        """Read the training rows again, for a schema that ends in these cross-fitted features."""
        matrix = schema.read(X, "")
        if self.derived is None:
            return matrix
        others = list(range(schema.n_columns - self.derived.n_columns))
        return matrix.select_columns(others).hstack(self.derived)

    def read_validation_rows(self, X: Any) -> Matrix:
        """Read a validation set in the layout of ``matrix``."""
        if is_sparse(X) != self.matrix.sparse:
            raise ValueError("X and X_val must both be sparse, or both dense")
        columns = self.schema.training_columns
        if is_sparse(X):
            return read_sparse(X, "csc").select_columns(columns)
        return with_ranks(self.schema.read(X, "").select_columns(columns), self.schema)


def add_target_encodings(
    schema: Schema,
    rows: Dataset,
    weights: Floats,
    objective: Objective,
    column_sets: list[tuple[int, ...]],
    scheme: ValidationScheme,
    min_count: int,
    seed: int,
) -> TrainingFeatures:
    """``column_sets`` are the used columns, alone or in pairs, that get target encodings."""
    matrix = with_ranks(rows.matrix, schema)
    if not column_sets:
        return TrainingFeatures(schema, matrix)
    targets, weights = transform_targets(rows, weights, objective)
    tables, cross_fitted = fit_derived_features(
        rows.matrix, column_sets, targets, weights, scheme, min_count, seed
    )
    tables = replace(tables, sources=schema.from_used_indices(tables.sources))
    derived = Matrix.from_array(cross_fitted)
    return TrainingFeatures(replace(schema, derived=tables), matrix.hstack(derived), derived)


def transform_targets(
    rows: Dataset, weights: Floats, objective: Objective
) -> tuple[Floats, Floats]:
    """What a derived feature is fitted to, by output and row, and the weights for that."""
    y, offsets, counts = rows.squeezed_y, rows.offsets, weights > 0
    if isinstance(objective, ListwiseObjective):
        y, offsets = objective.stand_in_targets(rows, weights), None
    sample = y[counts], None if offsets is None else offsets[:, counts]
    transform = TargetTransform(*sample, rows.width * rows.classifies, objective)
    return transform(y, weights, offsets)


def find_encoded_columns(fitted: Schema, schema: Schema) -> list[tuple[int, ...]]:
    """The ``column_sets`` of a fitted model, among the used columns of a later fit's schema."""
    used = schema.used_columns
    sources = [] if fitted.derived is None else fitted.derived.sources.tolist()
    column_sets = (tuple(used.index(column) for column in pair if column >= 0) for pair in sources)
    return list(dict.fromkeys(column_sets))  # each warm start on other rows has repeated them


class TargetTransform:
    """Maps targets like a sample's to what is averaged. Regression has 0 classes.

    Under an offset, a category's mean is of what the offset leaves unexplained.
    """

    def __init__(
        self, y: NDArray[Any], offsets: Floats | None, n_classes: int, objective: Objective
    ) -> None:
        self._n_classes, self._objective = n_classes, objective
        if not n_classes:
            tail = 0.05 if objective.is_robust else 0
            y = y if offsets is None else objective.remove_offsets(y, offsets)[0]
            self._quantiles = np.quantile(y, [tail, 0.5, 1 - tail], axis=0)

    def __call__(
        self, y: NDArray[Any], weights: Floats, offsets: Floats | None
    ) -> tuple[Floats, Floats]:
        """The values by output and row, and their weights."""
        if self._n_classes:
            return self._class_indicators(y, offsets), weights
        if offsets is not None:
            y, factors = self._objective.remove_offsets(y, offsets)
            weights = weights * factors
        low, center, high = self._quantiles
        spread = np.maximum(high - center, center - low)
        values = (y.clip(low, high) - center) / np.where(spread > 0, spread, 1.0)
        return np.ascontiguousarray(np.atleast_2d(values.T)[:_MAX_ENCODED_CLASSES]), weights

    def _class_indicators(self, labels: NDArray[Any], offsets: Floats | None) -> Floats:
        n_classes = self._n_classes
        n_indicators = 1 if n_classes == 2 else n_classes * (n_classes <= _MAX_ENCODED_CLASSES)
        indicators: Floats = (labels == np.arange(n_indicators)[:, None]).astype(float)
        if offsets is None or not n_indicators:
            return indicators
        expected = class_probabilities(self._objective.intercept, offsets)
        return indicators - (1 - expected if n_classes == 2 else expected)  # of two, the first
