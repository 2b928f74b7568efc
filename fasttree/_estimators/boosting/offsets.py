"""Give the rows of a boosting fit their offsets."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._core.data.matrix import Matrix
from ..._data.offsets import offset_names, read_offset_columns, read_offsets, with_offset
from ..._data.schema import Schema
from ..._fit_data import Dataset, FitData
from .heavy_weights import Floats


def add_training_offsets(
    data: FitData, X: Any, offset: Any, n_scores: int, is_warm: bool
) -> FitData:
    """Read ``fit``'s offset. The columns that it names leave the training matrix."""
    schema, matrix = data.schema, data.rows.matrix
    if is_warm:  # the schema is the fitted model's, and the matrix lacks its offset columns
        _check_same_offset(schema, offset)
    if offset is None:
        return data
    if not is_warm:
        schema = with_offset(schema, offset, n_scores)
    if schema.needs_offset:
        values = read_offsets(offset, X, matrix.n_rows, n_scores)
    elif is_warm:
        values = read_offset_columns(schema, schema.read(X, ""))
    else:
        read = data.schema.used_columns
        values = read_offset_columns(schema, matrix, list(map(read.index, schema.offset_columns)))
        matrix = matrix.select_columns(np.searchsorted(read, schema.used_columns).tolist())
    return data._replace(schema=schema, rows=replace(data.rows, matrix=matrix, offsets=values.T))


def read_validation_offsets(
    data: FitData, X_val: Any, matrix: Matrix, offset_val: Any
) -> Floats | None:
    """A validation set's offsets by score and row: ``offset_val``, or its own offset columns."""
    schema = data.schema
    if data.rows.offsets is None:
        if offset_val is not None:
            raise ValueError("offset_val is given, but offset is not")
        return None
    if offset_val is None and schema.needs_offset:
        raise ValueError("offset is an array, so X_val needs its own: pass offset_val")
    if offset_val is None:
        return read_offset_columns(schema, matrix, where=" of X_val").T
    return read_offsets(offset_val, X_val, matrix.n_rows, len(data.rows.offsets), "offset_val").T


def join_offsets(sets: list[Dataset]) -> Floats | None:
    """The offsets of the training rows and then of each validation set, by score and row."""
    offsets = [each.offsets for each in sets if each.offsets is not None]
    return np.concatenate(offsets, axis=1) if offsets else None


def _check_same_offset(fitted: Schema, offset: Any) -> None:
    """Raise unless a warm start has the kind of offset that the trees so far were fitted on."""
    names = list(map(fitted.name, fitted.offset_columns))
    if (names, fitted.has_offset) != (offset_names(offset), offset is not None):
        kind = "an array as its offset" if fitted.needs_offset else "no offset"
        given = f"the offset {', '.join(map(repr, names))}" if names else kind
        raise ValueError(f"the model was fitted with {given}, so warm_start needs the same")
