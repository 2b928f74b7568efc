"""The columns that gradient boosting splits: the table's own, and statistics of its categories."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._data.features.target_encoding import fit_derived_features
from ..._data.inputs.sources import is_sparse, read_sparse
from ..._data.schema import Schema
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import FitData
from ..._tree.ordinal import with_ranks
from .objectives import Floats, Loss

_MOST_CLASSES_WITH_SHARES = 32


@dataclass(frozen=True, slots=True)
class Columns:
    """``matrix`` has the training rows of the schema's columns that ``features`` lists."""

    schema: Schema
    features: list[int]
    matrix: Matrix
    derived: Matrix | None = None  # for the training rows, without their own targets

    def read_again(self, X: Any) -> Matrix:
        """The training rows, to be predicted as they were fitted."""
        own = replace(self.schema, derived=None).read(X, "")
        return own if self.derived is None else own.hstack(self.derived)

    def read_others(self, X: Any) -> Matrix:
        """Rows to validate on, laid out as ``matrix`` is."""
        if is_sparse(X) != self.matrix.sparse:
            raise ValueError("X and X_val must both be sparse, or both dense")
        if is_sparse(X):
            return read_sparse(X, "csc").select_columns(self.features)
        return with_ranks(self.schema.read(X, "").select_columns(self.features), self.schema)


def choose_columns(
    task: FitData,
    loss: Loss,
    weights: Floats,
    column_sets: list[tuple[int, ...]],
    division: ValidationScheme,
    min_count: int,
    seed: int,
) -> Columns:
    """``column_sets`` are the used columns, alone or in pairs, that get target statistics."""
    schema, rows = task.schema, task.rows
    matrix = with_ranks(rows.matrix, schema)
    if not column_sets:
        return Columns(schema, schema.used_columns, matrix)
    y = rows.y.ravel()
    targets = averager(y[weights > 0], rows.width * rows.classifies, loss)(y)
    tables, own = fit_derived_features(
        rows.matrix, column_sets, targets, weights, division, min_count, seed
    )
    tables = replace(tables, sources=schema.from_used_indices(tables.sources))
    schema, derived = replace(schema, derived=tables), Matrix.from_array(own)
    return Columns(schema, schema.training_columns, matrix.hstack(derived), derived)


def averager(y: NDArray[Any], n_classes: int, loss: Loss) -> Callable[[NDArray[Any]], Floats]:
    """From targets like these to what is averaged, by output and row. Values have 0 classes."""
    if n_classes:
        n_flags = 1 if n_classes == 2 else n_classes * (n_classes <= _MOST_CLASSES_WITH_SHARES)
        return partial(_flags, n_flags)
    tail = 0.05 if loss.family in ("pinball", "huber") else 0  # outliers must not return this way
    return partial(_on_one_scale, *np.quantile(y, [tail, 0.5, 1 - tail]))


def _flags(n_flags: int, labels: NDArray[Any]) -> Floats:
    flags: NDArray[np.bool_] = labels == np.arange(n_flags)[:, None]
    return flags.astype(float)


def _on_one_scale(low: float, centre: float, high: float, y: Floats) -> Floats:
    offsets: Floats = y[None].clip(low, high) - centre
    return offsets / (max(high - centre, centre - low) or 1.0)
