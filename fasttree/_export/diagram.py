"""The words and colours of one tree, which every view of it shares."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.tree.subtrees import subtree_sums
from .._data.features.feature_types import NUMBER
from .._data.schema import Schema
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .conditions import Condition, column_name, describe, describe_in_parts, printable
from .node_summary import Outcomes, label_at
from .style import PALETTE, RULE, colour, mix, shorten

_ROUTES = {
    Tree.EVERY_CHILD: "A missing or unseen value goes down every branch of its test, by weight.",
    Tree.NO_CHILD: "A missing or unlisted value gets the answer of all the rows at its test.",
}
_MOST_STRIPES, _MOST_IN_KEY, _BRIEF_ANSWER = 10, 12, 28
_LOW, _HIGH = PALETTE[0], PALETTE[5]


@dataclass(frozen=True, eq=False)
class Diagram:
    """A tree with the names of its columns and classes. ``classes`` is None in regression."""

    tree: Tree
    schema: Schema
    classes: NDArray[Any] | None
    title: str
    remarks: list[str] = field(default_factory=list)  # on what its columns and answers mean
    shown: list[int] = field(default_factory=list)
    class_weight: Any = None

    def showing(self, nodes: list[int]) -> Self:
        """For a view of these nodes, which set the scale of its colours and fill its key."""
        return replace(self, shown=nodes)

    @cached_property
    def outcomes(self) -> Outcomes:
        """What the nodes predict."""
        return Outcomes(self.tree, self.classes, self.class_weight)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader needs to know that no branch says."""
        routes = [note for route, note in _ROUTES.items() if route in self.tree.missing_child]
        return self.remarks + routes

    def words(self, condition: Condition | None) -> str:
        """A branch's condition, exactly."""
        return "all rows" if condition is None else describe(condition, self.schema)

    def heading(self, condition: Condition | None) -> tuple[str, str]:
        """A branch's test in brief, and what else passes it."""
        if condition is None:
            return self.words(None), ""
        return describe_in_parts(condition, self.schema, brief=True)

    def answer(self, node: int) -> tuple[str, str]:
        """A node's prediction in brief, and the rows that it rests on."""
        prediction, evidence = self.outcomes.describe_in_parts(node)
        return shorten(prediction, _BRIEF_ANSWER), evidence

    def hidden_below(self, node: int) -> str:
        """What is left out if a view ends at this node."""
        return f"+{self._subtree_sizes[node] - 1:,.0f} nodes" if self.tree.n_children[node] else ""

    def stripes(self, node: int) -> list[tuple[str, float]]:
        """A bar's colours and lengths: class shares, or an estimate's place among the tree's."""
        if self.classes is None:
            return [(self.colour(node), self._place(node))]
        shares = self._largest_shares(node)
        stripes = [(colour(index), share) for index, share in shares.items()]
        rest = 1 - sum(shares.values())
        return [*stripes, (RULE, rest)] if rest > 1e-6 else stripes

    def colour(self, node: int) -> str:
        """That of the node's class, or of its estimate."""
        if self.classes is None:
            place = self._place(node)
            return mix(RULE, _HIGH if place > 0.5 else _LOW, 0.25 + 1.5 * abs(place - 0.5))
        shares = self._largest_shares(node)
        return colour(max(shares, key=shares.__getitem__))

    def key(self) -> list[tuple[str, str]]:
        """The colours that are shown most, each with its meaning."""
        if self.classes is None:
            which = "" if self.tree.n_values == 1 else " of the first output"
            return [
                (self.colour(node), f"{word}{which}: {self.tree.value[node, 0]:.6g}")
                for word, node in zip(("lowest", "highest"), self._extremes, strict=True)
            ]
        totals: Counter[int] = Counter()
        for node in self.shown:
            totals.update(self._largest_shares(node))
        named = sorted(index for index, _ in totals.most_common(_MOST_IN_KEY))
        labels = (shorten(printable(label_at(self.classes, i)), _BRIEF_ANSWER) for i in named)
        key = list(zip(map(colour, named), labels, strict=True))
        n_others = len(totals) - len(named)
        return [*key, (RULE, f"… {n_others:,} more")] if n_others else key

    def depth_within(self, n_nodes: int) -> int:
        """The depth down to which there are at most this many nodes."""
        totals = np.cumsum(np.bincount(self.tree.node_depth))
        return int(np.searchsorted(totals, n_nodes, side="right")) - 1

    def _largest_shares(self, node: int) -> dict[int, float]:
        """By class, in the classes' order."""
        span = slice(*self.tree.value_start[node : node + 2])
        indices, shares = self.tree.value_index[span], self.tree.value_data[span]
        if len(shares) > _MOST_STRIPES:
            largest = np.sort(np.argsort(-shares, kind="stable")[:_MOST_STRIPES])
            indices, shares = indices[largest], shares[largest]
        return dict(zip(indices.tolist(), shares.tolist(), strict=True))

    def _place(self, node: int) -> float:
        """A node's first estimate, from 0 for the lowest that is shown to 1 for the highest."""
        low, own, high = self.tree.value[[self._extremes[0], node, self._extremes[1]], 0] / 2
        return float((own - low) / (high - low)) if high > low else 0.5  # halves cannot overflow

    @cached_property
    def _extremes(self) -> tuple[int, int]:
        estimates = self.tree.value[self.shown, 0]
        return self.shown[estimates.argmin()], self.shown[estimates.argmax()]

    @cached_property
    def _subtree_sizes(self) -> NDArray[np.float64]:
        return subtree_sums(np.ones(self.tree.n_nodes), self.tree.parent)


def build_diagram(model: TreeModel, index: int, title: str, class_weight: Any = None) -> Diagram:
    """The diagram of one of a model's trees. A tree of a sum shows raw scores, not classes."""
    tree, schema, classes = model.trees[index], model.schema, model.classes
    if model.aggregation != "sum":
        return Diagram(tree, schema, classes, title, class_weight=class_weight)

    of_class = ""
    if len(tree.value_index) == tree.n_nodes and np.ptp(tree.value_index) == 0:  # it has one score
        if classes is not None:
            class_index = 1 if len(classes) > tree.n_values else int(tree.value_index[0])
            of_class = f" of class {printable(label_at(classes, class_index))}"
        one_output = tree.arrays | {"value_index": np.zeros_like(tree.value_index)}
        tree = Tree._from_core(one_output, tree.n_features, 1)
    remarks = [f"This tree's answer is added to the raw score{of_class}."]
    if tree.feature.max() >= len(schema.features):
        remarks.append('"... by A" is a figure of the training rows that share this row\'s A.')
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
