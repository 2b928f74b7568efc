"""One tree of any ensemble, to be looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._data.features.feature_types import NUMBER
from .._data.schema import Schema
from .._estimators.boosting.base import Boosted
from .._estimators.ensemble.warm_start import Ensemble
from .._estimators.tree.display import Shown
from .._tree.tree import Tree
from .conditions import column_name, printable
from .diagram import Diagram
from .node_summary import label_at


@dataclass(frozen=True, eq=False, repr=False)
class Member(Shown):
    """A tree of an ensemble, with a single tree's ways of showing itself."""

    _shown: Diagram
    _schema: Schema  # the ensemble's, which works out any derived columns

    def __repr__(self) -> str:
        return f"<{self._shown.title}>"

    def _diagram(self) -> Diagram:
        return self._shown

    def _read(self, X: Any) -> Matrix:
        return self._schema.read(X, self._shown.title)


def member_of(model: Ensemble, index: int) -> Member:
    """The tree at a valid index of a fitted ensemble."""
    tree, schema, classes = model._trees[index], model._schema, getattr(model, "classes_", None)
    title = f"Tree {index} of {model!r}"
    if not isinstance(model, Boosted):
        class_weight = getattr(getattr(model, "estimator", model), "class_weight", None)
        return Member(Diagram(tree, schema, classes, title, class_weight=class_weight), schema)

    whose = ""
    if classes is not None:
        place = 1 if len(classes) == 2 else int(tree.value_index[0])
        whose = f" of class {printable(label_at(classes, place))}"
    remarks = [f"This tree's answer is added to the raw score{whose}."]
    if tree.feature.max() >= len(schema.features):
        remarks.append('"... by A" is a figure of the training rows that share this row\'s A.')
    one_output = tree.arrays | {"value_index": np.zeros_like(tree.value_index)}
    tree = Tree._from_core(one_output, tree.n_features, 1)
    return Member(Diagram(tree, _naming_derived(schema, classes), None, title, remarks), schema)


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
