"""Add generated features to the training rows of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.row_values import copy_values
from ..._data.columns import ConvertedColumn
from ..._data.extend_schema import find_earlier_codes
from ..._data.features.generated import GeneratedFeatures
from ..._data.schema import Schema
from ..._fit_data import Dataset
from ..._parameters import resolve_monotonic_cst
from ..._tree.recode import recode_generated
from .interactions import resolve_interaction_cst
from .params import UserParams
from .target_encoding import TrainingFeatures


def add_generated_features(
    features: TrainingFeatures,
    rows: Dataset,
    given: UserParams,
    generated: GeneratedFeatures,
    cross_fitted: NDArray[np.float32] | None = None,
) -> TrainingFeatures:
    """Those that the constraints allow. ``cross_fitted`` replaces their values in these rows."""
    is_allowed = find_allowed(generated, features.schema, given)
    if not is_allowed.any():
        return features
    generated = generated.select(is_allowed)
    if cross_fitted is None:
        values = Matrix.from_array(
            generated.evaluate(features.schema.with_unused_columns(rows.matrix))
        )
    else:
        values = Matrix.from_array(cross_fitted).select_columns(np.flatnonzero(is_allowed).tolist())
    return features.with_generated(generated, values, cross_fitted is not None)


def keep_generated_features(features: TrainingFeatures, fitted: Schema, X: Any) -> TrainingFeatures:
    """For a warm start: the model's own, unless the new rows are sparse."""
    generated = recode_generated(fitted.generated, find_earlier_codes(fitted, features.schema))
    if generated is None or features.matrix.sparse:
        return features
    schema = replace(features.schema, generated=generated, derived=None)
    values = schema.read(X, "").select_columns(list(schema.generated_columns))
    return features.with_generated(generated, values)


def find_allowed(
    generated: GeneratedFeatures, schema: Schema, given: UserParams
) -> NDArray[np.bool_]:
    """Flag the features whose sources may interact, and have no monotonic constraint."""
    sources = replace(schema, generated=generated, derived=None).derived_sources
    is_allowed = np.ones(len(generated), bool)
    if (signs := resolve_monotonic_cst(given.monotonic_cst, schema)) is not None:
        is_constrained = np.isin(sources.columns, np.array(schema.used_columns)[signs != 0])
        is_allowed &= ~np.logical_or.reduceat(is_constrained, sources.starts[:-1])
    if interactions := resolve_interaction_cst(given.interaction_cst, schema):
        is_allowed &= np.fromiter(map(interactions.allows, sources.to_lists()), bool)
    return is_allowed


def take_rows(matrix: Matrix, rows: NDArray[np.intp]) -> Matrix:
    """A copy of some rows of a dense matrix, with its numbers as doubles."""
    values, is_categorical = copy_values(
        matrix, rows.astype(np.uint32), np.arange(matrix.n_columns)
    )
    columns: list[ConvertedColumn] = [(each, None, False) for each in values]
    for i in np.flatnonzero(is_categorical).tolist():
        columns[i] = np.nan_to_num(values[i], nan=-1).astype(np.int32), None, True
    return Matrix.from_columns(len(rows), columns)
