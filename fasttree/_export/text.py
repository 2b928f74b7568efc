"""A tree, or one row's decision path, as indented text."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from .._core.data.matrix import Matrix
from .._core.data.row_values import copy_values
from .._core.predict.batch_predict import predict_values
from .._model.seen_values import SeenValues
from .._tree.branches import END, as_branches
from .._tree.tree import Tree
from .conditions import column_name, printable
from .diagram import Diagram
from .node_summary import format_percent, label_at


def tree_to_text(diagram: Diagram, max_depth: int | None) -> str:
    """One line for each branch. It ends in a rate, or in the prediction if it goes no further."""
    lines = []
    for node, depth, condition, is_terminal, _ in diagram.branches(max_depth):
        line = "|   " * (depth - 1) + diagram.condition_text(condition)
        if is_terminal or diagram.positive is not None:
            ellipsis = " ..." if is_terminal and diagram.tree.kind[node] != Tree.LEAF else ""
            lines.append(f"{line}: {diagram.summary.to_text(node)}{ellipsis}")
        elif depth:
            lines.append(line)
    return "\n".join([*lines, "", *diagram.notes] if diagram.notes else lines)


def decision_path_to_text(diagram: Diagram, row: Matrix) -> str:
    """A line for each node that the row reaches, indented wherever it takes several branches."""
    tree, diagram = diagram.tree, _for_row(diagram, row)
    route = cache(partial(_route_row, tree, row))
    lines, fractions, indents = [], {0: 1.0}, {0: ""}
    for node, _, condition, is_terminal, _ in diagram.branches(follow=lambda n: route(n)[0]):
        indent, text = indents[node], diagram.condition_text(condition)
        if node and not route(int(tree.parent[node]))[1]:
            text, indent = f"{format_percent(fractions[node])} as if {text}", indent + "|   "
        lines.append(f"{indents[node]}{text}: {diagram.summary.to_text(node)}")
        if is_terminal:
            continue
        child_fractions, has_one_branch = route(node)
        fractions |= {child: fractions[node] * part for child, part in child_fractions.items()}
        indents |= dict.fromkeys(child_fractions, indent)
        if not has_one_branch:
            name = column_name(diagram.formatter.schema, int(tree.feature[node]))
            cause = "missing" if tree.kind[node] == Tree.THRESHOLD else "missing or has no branch"
            effect = "is divided" if child_fractions else "stops here"
            lines.append(f"{indent}{name} is {cause}, so the row {effect}")
    return "\n".join([*lines, _format_prediction(diagram, row), *diagram.remarks])


def _for_row(diagram: Diagram, row: Matrix) -> Diagram:
    """The diagram with conditions that are true of this row, even if it is unlike any in training.

    A shortened set of categories names the row's own.
    """
    tree, formatter = diagram.tree, diagram.formatter
    columns = np.unique(tree.feature[tree.kind != Tree.LEAF]).astype(np.intp)
    own = SeenValues.scan(row, columns, np.ones(1, bool))
    seen = diagram.seen & own
    if (splits := diagram.seen.splits_with_missing) is not None:
        lacks_value = ~np.isin(tree.feature, list(own.complete_columns))
        seen = replace(seen, splits_with_missing=splits | lacks_value)
    categorical = np.array(
        sorted(own.complete_columns & formatter.schema.categorical.keys()), np.intp
    )
    codes = copy_values(row, None, categorical)[0][:, 0].astype(int)
    first = dict(zip(categorical.tolist(), codes.tolist(), strict=True))
    formatter = replace(formatter, integer_columns=seen.integer_columns, first_categories=first)
    return replace(diagram, seen=seen, formatter=formatter)


def _route_row(tree: Tree, row: Matrix, node: int) -> tuple[dict[int, float], bool]:
    """The fraction of the row that each child gets, and whether its value chose one child."""
    children = np.array(tree.children(node), np.int32)
    rules = np.column_stack((children - children[0], np.full_like(children, END)))
    chosen = as_branches(tree, children).find_first_match(rules, row, 1)[0]
    if chosen < len(children):
        return {int(children[chosen]): 1.0}, True
    if tree.missing_child[node] == Tree.NO_CHILD:
        return {}, False
    children = children[tree.weight[children] > 0]
    child_fractions = tree.weight[children] / tree.weight[children].sum()
    return dict(zip(children.tolist(), child_fractions.tolist(), strict=True)), False


def _format_prediction(diagram: Diagram, row: Matrix) -> str:
    values = predict_values(diagram.tree._compiled, row, 1)[0]
    if diagram.classes is None:
        prediction = diagram.summary.format_values(values)
    elif diagram.positive is not None:
        prediction = diagram.summary.format_rate(values[diagram.positive])
    else:
        label = printable(label_at(diagram.classes, int(values.argmax())))
        prediction = f"{label}, with probability {format_percent(values.max())}"
    return f"Prediction: {prediction}"
