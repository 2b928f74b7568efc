"""One tree of any ensemble, to be looked at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.feature_types import NUMBER
from .._data.schema import Schema
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .conditions import column_name, printable
from .diagram import Diagram
from .node_summary import label_at


def member_diagram(model: TreeModel, index: int, title: str, class_weight: Any) -> Diagram:
    """The tree at a valid index of a fitted ensemble."""
    tree, schema, classes = model.trees[index], model.schema, model.classes
    if model.aggregation != "sum":
        return Diagram(tree, schema, classes, title, class_weight=class_weight)

    whose = ""
    if classes is not None:
        place = 1 if len(classes) == 2 else int(tree.value_index[0])
        whose = f" of class {printable(label_at(classes, place))}"
    remarks = [f"This tree's answer is added to the raw score{whose}."]
    if tree.feature.max() >= len(schema.features):
        remarks.append('"... by A" is a figure of the training rows that share this row\'s A.')
    one_output = tree.arrays | {"value_index": np.zeros_like(tree.value_index)}
    tree = Tree._from_core(one_output, tree.n_features, 1)
    return Diagram(tree, _naming_derived(schema, classes), None, title, remarks)


def _naming_derived(schema: Schema, classes: NDArray[Any] | None) -> Schema:
    """The schema as if the derived columns were the table's own."""
    if schema.derived is None:
        return schema
    names = [column_name(schema, column) for column in range(len(schema.features))]
    figures = ["count"] + [
        "scaled mean" if classes is None else f"share of {printable(label_at(classes, place))}"
        for place in range(schema.derived.values.shape[1] - 1)
    ]
    groups = (" & ".join(names[i] for i in group if i >= 0) for group in schema.derived.sources)
    derived = [f"{figure} by {group}" for group in groups for figure in figures]
    return Schema((*names, *derived), schema.features + (NUMBER,) * len(derived))
