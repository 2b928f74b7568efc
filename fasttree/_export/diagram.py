"""The labels and colours of one tree, which its text, DOT, HTML and plot share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.tree.tree_ops import subtree_sums
from .._data.features.imported import MaskedNumberFeature
from .._data.multilabel import MultiLabel
from .._model.seen_values import NOTHING_KNOWN, SeenValues
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .condition_text import ConditionFormatter
from .conditions import Branch, Condition, column_name, iter_branches, printable
from .derived_names import with_derived_names
from .node_summary import NodeLabels, format_number, label_at
from .style import GREY, PALETTE, colour, mix, shorten

_ROUTING_NOTES = {
    Tree.EVERY_CHILD: "A missing or unseen value goes down every branch of its split, by weight.",
    Tree.NO_CHILD: "A missing or unlisted value gets the prediction of the node that splits on it.",
}
_MAX_BAR_SEGMENTS, _MAX_LEGEND_CLASSES, _LABEL_WIDTH = 10, 12, 28
_LOW_COLOUR, _HIGH_COLOUR = PALETTE[0], PALETTE[5]


@dataclass(frozen=True, eq=False)
class Diagram:
    """A tree with the names of its columns and classes. ``classes`` is None in regression."""

    tree: Tree
    formatter: ConditionFormatter
    classes: NDArray[Any] | None
    title: str
    remarks: list[str] = field(default_factory=list)  # on what its features and values mean
    visible_nodes: list[int] = field(default_factory=list)
    class_weight: Any = None
    seen: SeenValues = NOTHING_KNOWN  # conditions need be true only of such rows
    positive: int | None = None  # the index of the class whose rate is shown
    multilabel: MultiLabel | None = None  # in place of `classes`; colours follow the first label
    is_shrunk: bool = False

    def with_options(self, positive: Any = None, exact: bool = False) -> Self:
        """Show the rate of a class, given by its label; or conditions that hold for any row."""
        diagram = self
        if positive is not None:
            diagram = replace(diagram, positive=_find_class(self.classes, positive))
        if exact:
            formatter = ConditionFormatter.exact(self.formatter.schema)
            return replace(diagram, seen=NOTHING_KNOWN, formatter=formatter)
        return diagram

    def with_visible_nodes(self, nodes: list[int]) -> Self:
        """The diagram for a view of these nodes, which determine its colour scale and legend."""
        return replace(self, visible_nodes=nodes)

    @cached_property
    def summary(self) -> NodeLabels:
        return NodeLabels(
            self.tree,
            self.classes,
            self.class_weight,
            self.positive,
            self.is_shrunk,
            self.multilabel,
        )

    @cached_property
    def notes(self) -> list[str]:
        """The footnotes: the remarks, and how missing values are routed if no branch shows it."""
        tree, notes = self.tree, list(self.remarks)
        for route, note in _ROUTING_NOTES.items():
            splits = np.flatnonzero(tree.missing_child == route)
            if any(self.seen.may_be_missing(tree, split) for split in splits.tolist()):
                notes.append(note)
        return notes

    def branches(
        self,
        max_depth: int | None = None,
        root: int = 0,
        follow: Callable[[int], Iterable[int]] | None = None,
    ) -> Iterator[Branch]:
        """The nodes in preorder, with the conditions to print. See `iter_branches`."""
        return iter_branches(self.tree, max_depth, root, follow, self.seen)

    def largest_children(self, max_branches: int, node: int) -> list[int]:
        """All of the children, or the largest ones, leaving one place to stand for the rest."""
        children = np.array(self.tree.children(node), np.intp)
        if len(children) > max_branches:
            by_size = np.argsort(-self.summary.sizes[children], kind="stable")
            children = np.sort(children[by_size[: max_branches - 1]])
        return list(map(int, children))

    def condition_text(self, condition: Condition | None) -> str:
        """A branch's condition in full."""
        return "all rows" if condition is None else self.formatter.to_text(condition)

    def brief_condition(self, condition: Condition | None) -> tuple[str, str]:
        """A branch's comparison in brief, and "or missing" if that applies."""
        if condition is None:
            return self.condition_text(None), ""
        return self.formatter.to_parts(condition, brief=True)

    def brief_prediction(self, node: int) -> tuple[str, str]:
        """A node's prediction in brief, and its support."""
        prediction, support = self.summary.format_parts(node)
        return shorten(prediction, _LABEL_WIDTH), support

    def hidden_nodes_text(self, node: int) -> str:
        """How many nodes are left out if a view ends at this one."""
        return f"+{self._subtree_sizes[node] - 1:,.0f} nodes" if self.tree.n_children[node] else ""

    def bar_segments(self, node: int) -> list[tuple[str, float]]:
        """A bar's colours and lengths: the class probabilities, or the node's relative value."""
        if self._has_colour_scale:
            return [(self.colour(node), self._relative_value(node))]
        probabilities = self._top_probabilities(node)
        segments = [(colour(index), probability) for index, probability in probabilities.items()]
        rest = 1 - sum(probabilities.values())
        return [*segments, (GREY, rest)] if rest > 1e-6 else segments

    def colour(self, node: int) -> str:
        """The colour of the node's class, or of its value or rate."""
        if self.positive is not None:
            return mix(GREY, _HIGH_COLOUR, self._relative_value(node))
        if self.classes is None:
            position = self._relative_value(node)
            extreme = _HIGH_COLOUR if position > 0.5 else _LOW_COLOUR
            return mix(GREY, extreme, 0.25 + 1.5 * abs(position - 0.5))
        probabilities = self._top_probabilities(node)
        return colour(max(probabilities, key=probabilities.__getitem__))

    def legend(self) -> list[tuple[str, str]]:
        """The most prominent colours, each with its label."""
        if self._has_colour_scale:
            which = "" if self.tree.n_values == 1 else " of the first output"
            if self.multilabel is not None:
                classes, name = self.multilabel.classes[0], printable(self.multilabel.name(0))
                label = printable(label_at(classes, -1 if self.multilabel.is_binary else 0))
                which = shorten(f" rate of {label} in label {name}", 2 * _LABEL_WIDTH)
            return [
                (self.colour(node), f"{word}: {self.brief_prediction(node)[0]}")
                if self.positive is not None
                else (self.colour(node), f"{word}{which}: {format_number(self._values[node])}")
                for word, node in zip(("lowest", "highest"), self._extremes, strict=True)
            ]
        assert self.classes is not None
        totals: Counter[int] = Counter()
        for node in self.visible_nodes:
            totals.update(self._top_probabilities(node))
        named = sorted(index for index, _ in totals.most_common(_MAX_LEGEND_CLASSES))
        labels = (shorten(printable(label_at(self.classes, i)), _LABEL_WIDTH) for i in named)
        legend = list(zip(map(colour, named), labels, strict=True))
        n_others = len(totals) - len(named)
        return [*legend, (GREY, f"… {n_others:,} more")] if n_others else legend

    def max_depth_within(self, n_nodes: int) -> int:
        """The greatest depth down to which there are at most this many nodes."""
        totals = np.cumsum(np.bincount(self.tree.node_depth))
        return int(np.searchsorted(totals, n_nodes, side="right")) - 1

    def _top_probabilities(self, node: int) -> dict[int, float]:
        """The largest probabilities, keyed by class index in ascending order."""
        entries = slice(*self.tree.value_start[node : node + 2])
        indices, probabilities = self.tree.value_index[entries], self.tree.value_data[entries]
        if len(probabilities) > _MAX_BAR_SEGMENTS:
            largest = np.sort(np.argsort(-probabilities, kind="stable")[:_MAX_BAR_SEGMENTS])
            indices, probabilities = indices[largest], probabilities[largest]
        return dict(zip(indices.tolist(), probabilities.tolist(), strict=True))

    def _relative_value(self, node: int) -> float:
        """From 0 for the lowest visible value, or for a rate of 0, to 1 for the highest."""
        low, own, high = self._values[[self._extremes[0], node, self._extremes[1]]] / 2
        if self.positive is not None:
            return float(own / high) if high else 0.0
        return float((own - low) / (high - low)) if high > low else 0.5  # halves cannot overflow

    @property
    def _has_colour_scale(self) -> bool:
        return self.classes is None or self.positive is not None

    @property
    def _values(self) -> NDArray[np.float64]:
        """What the colour scale shows: the first output, or the positive class's rate."""
        return self.tree.value[:, 0] if self.positive is None else self.summary.rates

    @cached_property
    def _extremes(self) -> tuple[int, int]:
        values = self._values[self.visible_nodes]
        return self.visible_nodes[values.argmin()], self.visible_nodes[values.argmax()]

    @cached_property
    def _subtree_sizes(self) -> NDArray[np.float64]:
        return subtree_sums(np.ones(self.tree.n_nodes), self.tree.parent)


def build_diagram(
    model: TreeModel,
    index: int,
    title: str,
    class_weight: Any = None,
    seen: SeenValues = NOTHING_KNOWN,
    is_shrunk: bool = False,
) -> Diagram:
    """The diagram of one of a model's trees. A tree of a sum shows raw scores, not classes."""
    tree, schema, classes = model.trees[index], model.schema, model.classes
    if model.aggregation != "sum":
        formatter = ConditionFormatter(with_derived_names(schema, classes), seen.integer_columns)
        return Diagram(
            tree,
            formatter,
            classes,
            title,
            multilabel=model.multilabel,
            class_weight=class_weight,
            seen=seen,
            is_shrunk=is_shrunk,
        )

    of_class = ""
    if len(tree.value_index) == tree.n_nodes and np.ptp(tree.value_index) == 0:  # it has one score
        if classes is not None:
            class_index = 1 if len(classes) > tree.n_values else int(tree.value_index[0])
            of_class = f" of class {printable(label_at(classes, class_index))}"
        elif model.multilabel is not None:
            of_class = f" of label {printable(model.multilabel.name(int(tree.value_index[0])))}"
        elif tree.n_values > 1:
            of_class = f" of output {tree.value_index[0]}"
        one_output = tree.arrays | {"value_index": np.zeros_like(tree.value_index)}
        tree = Tree._from_core(one_output, tree.n_features, 1)
    remarks = [f"This tree's value is added to the raw score{of_class}."]
    if tree.feature.max() >= schema.generated_columns.stop:
        remarks.append('"... by A" is computed from the training rows with the same A.')
    for column in np.intersect1d(tree.feature, range(len(schema.features))).tolist():
        if isinstance(feature := schema.features[column], MaskedNumberFeature):
            number = format_number((feature.low + feature.high) / 2)
            remarks.append(f"In {column_name(schema, column)}, {number} counts as missing.")
    formatter = ConditionFormatter(with_derived_names(schema, classes), seen.integer_columns)
    return Diagram(tree, formatter, None, title, remarks, seen=seen)


def _find_class(classes: NDArray[Any] | None, label: Any) -> int:
    if classes is None:
        raise ValueError("positive needs a tree whose nodes hold class probabilities of one label")
    labels = [label_at(classes, index) for index in range(len(classes))]
    if (np.ndim(label) and not isinstance(label, tuple)) or label not in labels:
        listed = ", ".join(map(repr, labels[:10])) + (", ..." if len(labels) > 10 else "")
        raise ValueError(f"positive must be one of the classes ({listed}); got {label!r}")
    return labels.index(label)
