"""Omit the names of unused categories from a schema, without changing any prediction.

An omitted category keeps its code and gets None as its name, so nothing that refers to categories
by code has to change. Its values are then read as unseen.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.target_encoding import factorize_keys
from .columns import object_array
from .features.categories import (
    CategoryFeature,
    match_key,
    match_keys,
    through_float32,
    unnamed_fraction,
)
from .features.feature_types import Feature
from .parsing import text
from .schema import Schema


def empty_category_masks(schema: Schema) -> dict[int, NDArray[np.bool_]]:
    """For each categorical column, an all-false mask over its categories."""
    return {i: np.zeros(len(f.categories), bool) for i, f in schema.categorical.items()}


def keep_categories(schema: Schema, used: Mapping[int, NDArray[np.bool_]]) -> Schema:
    """The schema for a model that treats every category but the ``used`` ones as unseen."""
    features = list(schema.features)
    for column, is_used in used.items():
        feature = schema.categorical[column]
        is_kept = _must_be_named(feature, is_used, schema.missing_markers)
        features[column] = _omit_others(feature, is_kept)
    return replace(schema, features=tuple(features)) if used else schema


def schemas_match(saved: Schema, whole: Schema) -> bool:
    """Whether two schemas are equal, apart from any categories that the first omits."""
    return saved == whole or (
        (saved.names, len(saved.features)) == (whole.names, len(whole.features))
        and all(map(feature_matches, saved.features, whole.features))
    )


def find_zero_weight_categories(
    matrix: Matrix, weights: NDArray[np.float64] | None, n_categories: NDArray[np.int32]
) -> NDArray[np.int64]:
    """The categories that occur only in rows of weight 0, each as column << 32 | code."""
    found = [np.empty(0, np.int64)]
    if weights is not None and not weights.all():
        for column in np.flatnonzero(n_categories).tolist():
            keys, key_of_row = factorize_keys(matrix, column, -1)
            has_no_weight = np.bincount(key_of_row, weights, len(keys)) == 0
            found.append(column << 32 | keys[has_no_weight & (keys > 0)] - 1)
    return np.concatenate(found)


def pool_zero_weight_categories(
    schema: Schema,
    matrix: Matrix,
    weights: NDArray[np.float64] | None,
    fitted: Schema | None = None,
) -> Schema:
    """Move categories that occur only in rows of weight 0 into their column's pool, if it has one.

    Without a pool they are already treated like unseen values. ``matrix`` has the used columns.
    The categories of the ``fitted`` schema, which this one extends, stay.
    """
    if weights is None or matrix.sparse or schema.is_all_numeric:
        return schema
    features = list(schema.features)
    is_pooled = np.array([getattr(features[i], "pooled", False) for i in schema.used_columns])
    keys = find_zero_weight_categories(matrix, weights, schema.count_categories() * is_pooled)
    indices, codes = np.divmod(keys, 1 << 32)
    for index in np.unique(indices).tolist():
        feature = schema.categorical[schema.used_columns[index]]
        is_kept = np.ones(len(feature.categories), bool)
        is_kept[codes[(indices == index) & (codes > 0)]] = False
        if fitted is not None and (earlier := fitted.categorical.get(schema.used_columns[index])):
            is_kept |= [name in earlier.category_codes for name in feature.categories]
        features[schema.used_columns[index]] = _omit_others(feature, is_kept)
    return replace(schema, features=tuple(features)) if len(keys) else schema


def category_kinds(feature: CategoryFeature) -> set[str]:
    """The kinds of a feature's categories, including the omitted ones."""
    return {*feature.omitted_kinds, *_kinds_among(list(feature.category_codes))}


def _kinds_among(categories: list[Any]) -> set[str]:
    if set(map(type, categories)) == {str}:
        key_types = set(map(type, match_keys(categories)))
        return {"word" if key_type is str else "text" for key_type in key_types}
    return set(map(_kind_of, categories))


def _kind_of(category: Any) -> str:
    if isinstance(category, str):
        return _kinds_among([category]).pop()
    if isinstance(category, float):
        return "float"
    return "integer" if abs(category) < 2**53 else "int64" if abs(category) < 2**63 else "text"


def _has_name(categories: NDArray[np.object_]) -> NDArray[np.bool_]:
    return np.not_equal(categories, np.array(None))  # type: ignore[no-any-return]


def _omit_others(feature: CategoryFeature, is_kept: NDArray[np.bool_]) -> CategoryFeature:
    names = object_array(feature.categories)
    is_dropped = ~is_kept & _has_name(names)
    if not is_dropped.any():
        return feature
    kinds = tuple(sorted({*feature.omitted_kinds, *_kinds_among(names[is_dropped].tolist())}))
    names[is_dropped] = None
    is_named = _has_name(names)
    is_named[0] &= not feature.pooled
    fraction = 1.0 if feature.counts is None else unnamed_fraction(feature.counts, is_named)
    return replace(
        feature, categories=names.tolist(), omitted_kinds=kinds, unnamed_fraction=fraction
    )


def _must_be_named(
    feature: CategoryFeature, is_used: NDArray[np.bool_], markers: tuple[str, ...]
) -> NDArray[np.bool_]:
    """The used categories, and any that would otherwise match one of them or a missing value."""
    if feature.pooled and is_used[0]:  # an omitted one would join the pool
        return np.ones_like(is_used)
    names = object_array(feature.categories)
    codes = np.flatnonzero(_has_name(names))
    key_sets = _match_key_sets(names[codes].tolist())
    # A column of words refuses a boolean unless it has that word.
    reserved: set[object] = {*text.MISSING_WORDS, "true", "false", *map(match_key, markers)}
    reserved.update(*(compress(keys, is_used[codes].tolist()) for keys in key_sets))
    is_named = is_used.copy()
    is_named[:1] |= feature.pooled
    for keys in key_sets:
        is_named[codes] |= np.fromiter(map(reserved.__contains__, keys), bool, len(keys))
    return is_named


def _match_key_sets(categories: list[Any]) -> list[list[Any]]:
    """Categories that share none of these keys cannot match, in Python or in the command."""
    keys = match_keys(categories)
    key_sets = [keys, list(map(text.folded, map(str, categories)))]
    if float in set(map(type, keys)):
        key_sets.append([through_float32(key) if type(key) is float else key for key in keys])
    return key_sets


def feature_matches(saved: Feature, whole: Feature) -> bool:
    """`schemas_match` for one column."""
    if not (isinstance(saved, CategoryFeature) and isinstance(whole, CategoryFeature)):
        return saved == whole
    is_named = _has_name(object_array(saved.categories))
    return len(is_named) == len(whole.categories) and _omit_others(whole, is_named) == saved
