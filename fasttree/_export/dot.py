"""A tree in Graphviz's DOT language."""

from .diagram import Diagram
from .style import BACKGROUND, GREY, MUTED_TEXT, TEXT, left_to_right, mix, wrap

# Graphviz reads HTML entities and backslash codes even in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_FONT = 'fontname="Helvetica,Arial,sans-serif"'


def tree_to_dot(diagram: Diagram, max_depth: int | None) -> str:
    """A box for each node, named by its number and headed by the condition that leads to it."""
    lines = [
        f'graph [rankdir=LR, ordering=out, {_FONT}, fontsize=10, fontcolor="{MUTED_TEXT}"]',
        f'node [shape=box, {_FONT}, fontsize=11, fontcolor="{TEXT}", color="{GREY}"]',
        f'edge [color="{MUTED_TEXT}", arrowsize=0.6]',
        f"label={_quote(*diagram.notes)}",
    ]
    branches = list(diagram.branches(max_depth))
    diagram = diagram.with_visible_nodes([branch.node for branch in branches])
    for node, _, condition, is_terminal, _ in branches:
        comparison, or_missing = diagram.brief_condition(condition)
        prediction = "{} ({})".format(*diagram.brief_prediction(node))
        hidden = diagram.hidden_nodes_text(node) if is_terminal else ""
        label = _quote(*wrap(comparison, 36), or_missing, prediction, hidden)
        lines.append(f"{node} [label={label}, {_fill_attributes(diagram, node)}]")
        if node:
            lines.append(f"{diagram.tree.parent[node]} -> {node}")
    return "digraph tree {\n" + "".join(f"    {line};\n" for line in lines) + "}\n"


def _quote(*lines: str) -> str:
    return '"' + "\\n".join(left_to_right(line).translate(_ESCAPES) for line in lines if line) + '"'


def _fill_attributes(diagram: Diagram, node: int) -> str:
    """Pale stripes as wide as the class probabilities. The last takes the remaining width."""
    *first, last = [(mix(BACKGROUND, c, 0.4), width) for c, width in diagram.bar_segments(node)]
    # Rounded down, as Graphviz warns of a total over 1. It reads a width of 0 as unspecified.
    stripes = [f"{colour};{width * 1000 // 1 / 1000}" for colour, width in first if width > 0.002]
    style = "striped" if stripes else "filled"
    return f'style={style}, fillcolor="{":".join([*stripes, last[0]])}"'
