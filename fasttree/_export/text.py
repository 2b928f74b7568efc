"""A tree, or one row's decision path, as indented text."""

from functools import cache, partial

import numpy as np

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_values
from .._tree.branches import END, as_branches
from .._tree.tree import Tree
from .conditions import column_name, printable
from .diagram import Diagram
from .node_summary import label_at, percent
from .traversal import walk


def tree_to_text(diagram: Diagram, max_depth: int | None) -> str:
    """One line for each branch, ending in the prediction if the branch goes no further."""
    lines = []
    for node, depth, condition, is_end in walk(diagram.tree, max_depth):
        line = "|   " * (depth - 1) + diagram.words(condition)
        if is_end:
            cut_off = "" if diagram.tree.kind[node] == Tree.LEAF else " ..."
            lines.append(f"{line}: {diagram.outcomes.describe(node)}{cut_off}")
        elif depth:
            lines.append(line)
    return "\n".join([*lines, "", *diagram.notes] if diagram.notes else lines)


def decision_path_to_text(diagram: Diagram, row: Matrix) -> str:
    """A line for each node that the row reaches, indented wherever the row is divided."""
    tree = diagram.tree
    onward = cache(partial(_onward, tree, row))
    lines, shares, indents = [], {0: 1.0}, {0: ""}
    for node, _, condition, is_end in walk(tree, follow=lambda n: onward(n)[0]):
        indent, words = indents[node], diagram.words(condition)
        if node and not onward(int(tree.parent[node]))[1]:
            words, indent = f"{percent(shares[node])} as if {words}", indent + "|   "
        lines.append(f"{indents[node]}{words}: {diagram.outcomes.describe(node)}")
        if is_end:
            continue
        parts, is_whole = onward(node)
        shares |= {child: shares[node] * part for child, part in parts.items()}
        indents |= dict.fromkeys(parts, indent)
        if not is_whole:
            name = column_name(diagram.schema, int(tree.feature[node]))
            cause = "missing" if tree.kind[node] == Tree.THRESHOLD else "missing or has no branch"
            effect = "is divided" if parts else "stops here"
            lines.append(f"{indent}{name} is {cause}, so the row {effect}")
    return "\n".join([*lines, _conclusion(diagram, row), *diagram.remarks])


def _onward(tree: Tree, row: Matrix, node: int) -> tuple[dict[int, float], bool]:
    """The part of the row that each child gets, and whether its value chose the child."""
    children = np.array(tree.children(node), np.int32)
    rules = np.column_stack((children - children[0], np.full_like(children, END)))
    chosen = as_branches(tree, children).find_first_match(rules, row, 1)[0]
    if chosen < len(children):
        return {int(children[chosen]): 1.0}, True
    if tree.missing_child[node] == Tree.NO_CHILD:
        return {}, False
    children = children[tree.weight[children] > 0]
    parts = tree.weight[children] / tree.weight[children].sum()
    return dict(zip(children.tolist(), parts.tolist(), strict=True)), False


def _conclusion(diagram: Diagram, row: Matrix) -> str:
    values = predict_values(diagram.tree._compiled, row, 1)[0]
    if diagram.classes is None:
        answer = diagram.outcomes.describe_estimates(values)
    else:
        label = printable(label_at(diagram.classes, int(values.argmax())))
        answer = f"{label}, with probability {percent(values.max())}"
    return f"Answer: {answer}"
