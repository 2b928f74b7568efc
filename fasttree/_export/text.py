"""A tree as indented text."""

from .._tree.tree import Tree
from .diagram import Diagram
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
