"""Restate one model's tree in the columns, categories and classes of another."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._data.features.categories import CategoryFeature
from ..._data.features.feature_types import NumberFeature
from ..._data.schema import Schema
from ..._data.targets import match_classes
from ..._tree.edits import renumbered
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays

Terms: TypeAlias = tuple[Schema, NDArray[Any] | None]  # with the classes, if there are any


def with_categories_of(tree: Tree, source: Schema, host: Schema) -> Schema:
    """The host, with the tree's categories in place of any that its model file omitted."""
    features, listed_for = list(host.features), TreeArrays.of([tree]).category_features()
    for column in np.unique(listed_for).tolist():
        match = _match_column(column, source, host)
        theirs, ours = source.features[column], features[match]
        if isinstance(theirs, CategoryFeature) and isinstance(ours, CategoryFeature):
            listed = (
                theirs.categories[i] for i in np.unique(tree.categories[listed_for == column])
            )
            new = (name for name in listed if name not in ours.category_codes)
            names = [next(new, None) if name is None else name for name in ours.categories]
            features[match] = replace(ours, categories=names) if ours.n_omitted else ours
    return replace(host, features=tuple(features))


def translate(tree: Tree, source: Terms, host: Terms, n_values: int) -> Tree:
    """The tree for the host, which has ``n_values`` classes or outputs."""
    values = _match_values(tree, source[1], host[1], n_values)
    features, categories = np.zeros(tree.n_features, np.intp), tree.categories.astype(np.intp)
    listed_for = TreeArrays.of([tree]).category_features()
    for column in np.unique(tree.feature[tree.kind != Tree.LEAF]).tolist():
        features[column] = _match_column(column, source[0], host[0])
        theirs, ours = source[0].features[column], host[0].features[features[column]]
        if isinstance(theirs, CategoryFeature) and isinstance(ours, CategoryFeature):
            numbers = np.array([ours.category_codes.get(value, -1) for value in theirs.categories])
            listed = tree.categories[listed_for == column]
            if (lacking := listed[numbers[listed] < 0]).size:
                raise ValueError(
                    f"the subtree names the category {theirs.categories[lacking[0]]!r} of column "
                    f"{source[0].name(column)!r}, which the model lacks"
                )
            categories[listed_for == column] = numbers[listed]
        elif theirs != ours and not type(theirs) is type(ours) is NumberFeature:
            raise ValueError(
                f"column {source[0].name(column)!r} is of a different kind or unit of time in the "
                "two models"
            )
    return renumbered(tree, features, categories, values, (len(host[0].features), n_values))


def _match_column(column: int, source: Schema, host: Schema) -> int:
    if source.names is None or host.names is None:
        if len(source.features) != len(host.features):
            raise ValueError("without names, the two models must have the same number of columns")
        return column
    if source.names[column] not in host.names:
        raise ValueError(f"the subtree tests {source.names[column]!r}, which the model lacks")
    return host.names.index(source.names[column])


def _match_values(
    tree: Tree, theirs: NDArray[Any] | None, ours: NDArray[Any] | None, n_values: int
) -> NDArray[np.intp]:
    if theirs is None and ours is None and tree.n_values == n_values:
        return np.arange(n_values)
    if theirs is None or ours is None:
        raise ValueError("the models must both classify, or both have the same number of outputs")
    try:
        places = match_classes(theirs, ours)
    except ValueError:  # words and numbers
        places = np.full(len(theirs), -1)
    if (lacking := tree.value_index[places[tree.value_index] < 0]).size:
        raise ValueError(f"the subtree has the class {theirs[lacking[0]]}, which the model lacks")
    return places
