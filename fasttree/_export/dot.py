"""A tree in Graphviz's DOT language."""

from .diagram import Diagram
from .style import INK, MUTED, PAPER, RULE, left_to_right, mix, wrap
from .traversal import walk

# Graphviz reads HTML entities and backslash codes even in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_FONT = 'fontname="Helvetica,Arial,sans-serif"'


def tree_to_dot(diagram: Diagram, max_depth: int | None) -> str:
    """A box for each node, named by its number and headed by the condition that leads to it."""
    lines = [
        f'graph [rankdir=LR, ordering=out, {_FONT}, fontsize=10, fontcolor="{MUTED}"]',
        f'node [shape=box, {_FONT}, fontsize=11, fontcolor="{INK}", color="{RULE}"]',
        f'edge [color="{MUTED}", arrowsize=0.6]',
        f"label={_quoted(*diagram.notes)}",
    ]
    branches = list(walk(diagram.tree, max_depth))
    diagram = diagram.showing([branch.node for branch in branches])
    for node, _, condition, is_end in branches:
        test, others = diagram.heading(condition)
        answer, hidden = (
            "{} ({})".format(*diagram.answer(node)),
            diagram.hidden_below(node) * is_end,
        )
        label = _quoted(*wrap(test, 36), others, answer, hidden)
        lines.append(f"{node} [label={label}, {_fill(diagram, node)}]")
        if node:
            lines.append(f"{diagram.tree.parent[node]} -> {node}")
    return "digraph tree {\n" + "".join(f"    {line};\n" for line in lines) + "}\n"


def _quoted(*lines: str) -> str:
    return '"' + "\\n".join(left_to_right(line).translate(_ESCAPES) for line in lines if line) + '"'


def _fill(diagram: Diagram, node: int) -> str:
    """Pale stripes as wide as the class shares. The last takes what is left."""
    *first, last = [(mix(PAPER, colour, 0.4), share) for colour, share in diagram.stripes(node)]
    # Rounded down, as Graphviz objects to a total over 1; it takes 0 to mean "unstated".
    stripes = [f"{colour};{share * 1000 // 1 / 1000}" for colour, share in first if share > 0.002]
    style = "striped" if stripes else "filled"
    return f'style={style}, fillcolor="{":".join([*stripes, last[0]])}"'
