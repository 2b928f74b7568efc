"""Graft a subtree of one model onto another, matching features, categories and classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.features.categories import CategoryFeature
from ..._data.features.feature_types import NumberFeature
from ..._data.schema import Schema
from ..._data.targets import match_classes
from ..._model.seen_values import SeenValues
from ..._model.tree_model import TreeModel
from ..._tree import edits
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays


def graft(host: TreeModel, node: int, source: TreeModel, source_node: int) -> TreeModel:
    """Replace a node of the host's one tree by a subtree of the source's."""
    subtree = edits.subtree(source.trees[0], source_node)
    host = replace(host, schema=_with_categories_of(subtree, source.schema, host.schema))
    tree = edits.graft(host.trees[0], node, _translate(subtree, source, host))
    return replace(host, trees=(tree,))


def graft_seen_values(
    host: SeenValues, host_schema: Schema, source: SeenValues, model: TreeModel, source_node: int
) -> SeenValues:
    """A fact about a column that the subtree splits on must hold for both models' rows."""
    columns = set(edits.subtree(model.trees[0], source_node).feature.tolist()) - {-1}

    def in_host(columns: set[int]) -> set[int]:
        return {_match_column(column, model.schema, host_schema) for column in columns}

    return SeenValues(
        host.complete_columns - in_host(columns - source.complete_columns),
        host.integer_columns - in_host(columns - source.integer_columns),
    )


def _with_categories_of(tree: Tree, source: Schema, host: Schema) -> Schema:
    """The host, with the tree's categories in place of any that its model file omitted."""
    features, columns = list(host.features), TreeArrays.of([tree]).category_features()
    for column in np.unique(columns).tolist():
        match = _match_column(column, source, host)
        theirs, ours = source.features[column], features[match]
        if isinstance(theirs, CategoryFeature) and isinstance(ours, CategoryFeature):
            listed = (theirs.categories[i] for i in np.unique(tree.categories[columns == column]))
            new = (name for name in listed if name not in ours.category_codes)
            names = [next(new, None) if name is None else name for name in ours.categories]
            features[match] = replace(ours, categories=names) if ours.n_omitted else ours
    return replace(host, features=tuple(features))


def _translate(tree: Tree, source: TreeModel, host: TreeModel) -> Tree:
    """Renumber the tree's features, categories and classes as the host numbers them."""
    values = _match_values(tree, source.classes, host.classes, host.n_scores)
    features, categories = np.zeros(tree.n_features, np.intp), tree.categories.astype(np.intp)
    columns = TreeArrays.of([tree]).category_features()
    for column in np.unique(tree.feature[tree.kind != Tree.LEAF]).tolist():
        features[column] = _match_column(column, source.schema, host.schema)
        theirs, ours = source.schema.features[column], host.schema.features[features[column]]
        if isinstance(theirs, CategoryFeature) and isinstance(ours, CategoryFeature):
            numbers = np.array([ours.category_codes.get(value, -1) for value in theirs.categories])
            listed = tree.categories[columns == column]
            if (unknown := listed[numbers[listed] < 0]).size:
                raise ValueError(
                    f"the subtree names the category {theirs.categories[unknown[0]]!r} of column "
                    f"{source.schema.name(column)!r}, which the model lacks"
                )
            categories[columns == column] = numbers[listed]
        elif theirs != ours and not type(theirs) is type(ours) is NumberFeature:
            raise ValueError(
                f"column {source.schema.name(column)!r} is of a different kind or unit of time "
                "in the two models"
            )
    return edits.renumbered(
        tree, features, categories, values, (len(host.schema.features), host.n_scores)
    )


def _match_column(column: int, source: Schema, host: Schema) -> int:
    if source.names is None or host.names is None:
        if len(source.features) != len(host.features):
            raise ValueError("without names, the two models must have the same number of columns")
        return column
    if source.names[column] not in host.names:
        raise ValueError(f"the subtree splits on {source.names[column]!r}, which the model lacks")
    return host.names.index(source.names[column])


def _match_values(
    tree: Tree, theirs: NDArray[Any] | None, ours: NDArray[Any] | None, n_values: int
) -> NDArray[np.intp]:
    if theirs is None and ours is None and tree.n_values == n_values:
        return np.arange(n_values)
    if theirs is None or ours is None:
        raise ValueError("the models must both classify, or both have the same number of outputs")
    try:
        indices = match_classes(theirs, ours)
    except ValueError:  # words and numbers
        indices = np.full(len(theirs), -1)
    if (unknown := tree.value_index[indices[tree.value_index] < 0]).size:
        raise ValueError(f"the subtree has the class {theirs[unknown[0]]}, which the model lacks")
    return indices
