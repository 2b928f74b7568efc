"""Extend a fitted model's schema to later training rows, which may have new categories."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .columns import Column, FactorColumn, prefix_errors
from .features.categories import CategoryFeature
from .features.feature_types import Feature, UnusedFeature, infer_feature
from .features.missing_markers import mask_markers
from .features.rare_categories import POOL, find_rare
from .inputs.sources import is_sparse, open_table
from .omitted_categories import feature_matches
from .parsing.objects import as_categories
from .schema import Schema, check_shape, check_unused_columns, infer_schema, select_columns

_EMPTY = UnusedFeature(ignored=False)
# A category that leaves a pool gets a copy of each split entry and encoding that the pool has, so
# only the most frequent do. The encodings of pairs grow with the product of two such numbers.
_MAX_UNPOOLED, _MAX_UNPOOLED_IF_PAIRED = 254, 64

# Takes a column's index, its feature and its new rows, and whether `categorical_features` names it.
_Extender: TypeAlias = Callable[[int, CategoryFeature, Column, bool], CategoryFeature]


def _append_categories(
    _: int, feature: CategoryFeature, column: Column, __: bool
) -> CategoryFeature:
    new = _find_new_categories(feature, as_categories(column))
    return feature.extended(new) if new else feature


def extend_schema(
    schema: Schema,
    X: Any,
    categorical_features: Any,
    model_name: str,
    extend: _Extender = _append_categories,
) -> Schema:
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
                column = source.column(indices[i])
                if schema.missing_markers:
                    column = mask_markers(column, schema.missing_markers, feature)
                features[i] = extend(i, feature, column, i in declared)
            elif feature == _EMPTY and indices[i] >= 0:
                features[i] = infer_feature(source.column(indices[i]), i in declared)[0]
    if tuple(features) == schema.features:
        return schema
    extended = replace(schema, features=tuple(features))
    if extended.ignored != schema.ignored:
        check_unused_columns(extended)
    return extended


def read_later_table(
    fitted: Schema, X: Any, categorical_features: Any, model_name: str
) -> tuple[Schema, Matrix]:
    """`infer_schema` for the rows that a model goes on with. They are read as it would read them.

    The schema has no derived features, and may number the categories differently: see
    `find_earlier_codes`.
    """
    schema = replace(fitted, derived=None, generated=None, nonempty_columns=None)
    if is_sparse(X):
        schema.read(X, model_name, ordered=False)  # for its checks
        inferred, matrix = infer_schema(X, categorical_features)
        return replace(schema, nonempty_columns=inferred.nonempty_columns), matrix

    source = open_table(X)
    check_shape(source.n_rows, source.n_columns)
    schema.find_columns(source, model_name)  # a misspelt column gets the better message here
    if schema.names is not None and source.names is not None:
        known = set(schema.names)
        if added := [name for name in source.names if name not in known]:
            raise ValueError(f"warm_start cannot add a column, and the model lacks {added[0]!r}")
    pairs = [] if fitted.derived is None else fitted.derived.sources.tolist()
    paired = {column for pair in pairs if pair[1] >= 0 for column in pair}

    def extend(i: int, feature: CategoryFeature, column: Column, declared: bool) -> CategoryFeature:
        limit = _MAX_UNPOOLED_IF_PAIRED if i in paired else _MAX_UNPOOLED
        return _merge_categories(feature, column, declared, limit)

    schema = extend_schema(schema, X, categorical_features, model_name, extend)
    matrix, used = schema.read(X, model_name), schema.used_columns
    return schema, matrix if len(used) == matrix.n_columns else matrix.select_columns(used)


def find_earlier_codes(earlier: Schema, later: Schema) -> dict[int, NDArray[np.int32]]:
    """For each column that changed, the code that ``earlier`` reads each later category as.

    A category that it does not know gets the pool's code if there is a pool, and otherwise -1.
    """
    found = {}
    for i, feature in earlier.categorical.items():
        names = later.categorical[i].categories
        if names != feature.categories:
            codes = [feature.category_codes.get(name, -1) for name in names]
            found[i] = np.array(codes, np.int32)
            if feature.pooled:
                found[i][(found[i] < 0) & np.array([name is not None for name in names])] = 0
    return found


def _find_new_categories(
    feature: CategoryFeature, column: FactorColumn, max_unpooled: int | None = None
) -> list[Any]:
    unknown = feature.convert(column)[0] == feature.unseen_code
    codes = np.unique(column.codes[unknown])
    if feature.pooled:  # rare values stay in the pool, even if the batch is too small for a tail
        counts = column.counts()
        codes = codes[((counts > 1) & ~find_rare(counts))[codes]]
        codes = codes[np.argsort(-counts[codes], kind="stable")[:max_unpooled]]
    values = map(column.levels.__getitem__, codes)
    return sorted((value for value in values if not feature.pooled or value != POOL), key=repr)


def _merge_categories(
    feature: CategoryFeature, column: Column, declared: bool, max_unpooled: int
) -> CategoryFeature:
    """The feature with the column's new categories. It shares no index with the one given."""
    if feature.n_omitted:  # on the same rows, the categories that a file omits get their old codes
        whole = infer_feature(column, declared)[0]
        if isinstance(whole, CategoryFeature) and feature_matches(feature, whole):
            names = [name for name in whole.category_codes if name not in feature.category_codes]
            if (_read_names(feature, names) == feature.unseen_code).all():
                return replace(whole, by_value=feature.by_value)
    column = as_categories(column)
    if not (new := _find_new_categories(feature, column, max_unpooled)):
        return feature
    in_order = _insert_in_order(feature, column) if feature.ordered and column.ordered else None
    categories = in_order or feature.categories + new
    return replace(feature, categories=categories, ordered=bool(in_order), counts=None)


def _read_names(feature: CategoryFeature, names: list[Any]) -> NDArray[Any]:
    return feature.convert(FactorColumn(np.arange(len(names), dtype=np.int32), names))[0]


def _insert_in_order(feature: CategoryFeature, column: FactorColumn) -> list[Any] | None:
    """Put each new category after the known one that precedes it; None if the orders conflict."""
    codes = _read_names(feature, column.levels)
    is_new = codes == feature.unseen_code
    known = codes[~is_new & (codes >= 0)]
    if not len(known) or (np.diff(known) <= 0).any():
        return None
    previous = np.maximum.accumulate(np.where(is_new, -1, codes))[is_new]
    ranks = np.append(np.arange(len(feature.categories)), previous)
    names = feature.categories + [column.levels[i] for i in np.flatnonzero(is_new)]
    return [names[i] for i in np.argsort(ranks, kind="stable")]
