"""Read the later batches of ``partial_fit``, which may have new categories."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import Column, prefix_errors
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import Feature, UnusedFeature, infer_feature
from .._data.features.rare_categories import POOL, find_rare
from .._data.inputs.sources import is_sparse, open_table
from .._data.parsing.objects import as_builtin, as_categories
from .._data.schema import Schema, check_unused_columns, select_columns
from .._data.targets import match_classes, read_labels

_EMPTY = UnusedFeature(ignored=False)


def extend_schema(schema: Schema, X: Any, categorical_features: Any, model_name: str) -> Schema:
    """Append the batch's new categories, and infer the columns that have been empty so far."""
    if schema.is_all_numeric or is_sparse(X):
        return schema
    if isinstance(X, Mapping) and schema.names is not None:  # other keys may hold anything
        X = {name: X[name] for name in schema.names if name in X}
    source = open_table(X)
    indices = schema.find_columns(source, model_name)
    declared = select_columns(categorical_features, schema.names, len(schema.features))
    features: list[Feature] = list(schema.features)
    for i, feature in enumerate(schema.features):
        with prefix_errors(f"column {schema.name(i)!r}"):
            if isinstance(feature, CategoryFeature):
                features[i] = _with_new_categories(feature, source.column(indices[i]))
            elif feature == _EMPTY and indices[i] >= 0:
                features[i] = infer_feature(source.column(indices[i]), i in declared)[0]
    if tuple(features) == schema.features:
        return schema
    extended = replace(schema, features=tuple(features))
    if extended.ignored != schema.ignored:
        check_unused_columns(extended)
    return extended


def _with_new_categories(feature: CategoryFeature, column: Column) -> CategoryFeature:
    column = as_categories(column)
    unknown = feature.convert(column)[0] == feature.unseen_code
    codes = np.unique(column.codes[unknown])
    if feature.pooled:  # rare values stay in the pool, even if the batch is too small for a tail
        counts = column.counts()
        codes = codes[((counts > 1) & ~find_rare(counts))[codes]]
    values = map(column.levels.__getitem__, codes)
    new = sorted((value for value in values if not feature.pooled or value != POOL), key=repr)
    return feature.extended(new) if new else feature


def read_declared_classes(classes: Any) -> NDArray[Any]:
    """The distinct labels of ``classes=``, in order."""
    if isinstance(classes, set | frozenset):
        classes = list(classes)
    if isinstance(classes, str | bytes) or not hasattr(classes, "__len__") or not len(classes):
        raise ValueError(f"classes must list every label that can occur; got {classes!r}")
    try:
        return read_labels(classes, len(classes))[0]
    except ValueError as error:
        raise ValueError(f"classes is not a list of labels: {error}") from None


def encode_labels(y: Any, n_rows: int, known: NDArray[Any]) -> NDArray[np.int32]:
    """Each row's index among the known classes."""
    classes, labels = read_labels(y, n_rows)
    if classes.dtype.kind == known.dtype.kind != "O":  # avoids building a dict of all the classes
        indices = np.searchsorted(known, classes).clip(0, len(known) - 1)
        if (known[indices] == classes).all():
            return indices.astype(np.int32)[labels]
    indices = match_classes(classes, known)
    if indices.min() < 0:
        raise ValueError(
            f"y holds {as_builtin(classes[indices.argmin()])!r}, which is not one of the model's "
            "classes. List them all as classes in the first call to partial_fit"
        )
    return indices.astype(np.int32)[labels]
