"""A tree as nested ``<details>`` elements.

They fold with no script and no ids, so they work in untrusted notebooks, any number can share a
page, and a browser lays out only what is open. Colours are inherited or translucent, to suit light
and dark pages alike.
"""

import html
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate

from .conditions import Branch
from .diagram import Diagram
from .style import left_to_right, shorten

_MAX_OPEN_NODES = 40
_MAX_NESTING = 100  # browsers flatten elements that are nested over about 500 deep

_STYLE = """
.fasttree{font:13px/1.75 system-ui,sans-serif;max-width:62em;text-align:left}
.fasttree p{margin:.3em 0}
.fasttree small{font-size:.9em;opacity:.7}
.fasttree section{overflow:auto;border:solid #8884;border-width:1px 0;padding:.3em 0}
.fasttree section :is(summary,div){min-width:min-content}
.fasttree details>:not(summary){margin-left:.45em;padding-left:.6em;border-left:1px solid #8885}
.fasttree summary,.fasttree div{display:flex;gap:.7em;align-items:center;list-style:none}
.fasttree summary::-webkit-details-marker{display:none}
.fasttree summary{cursor:pointer}
.fasttree summary:hover,.fasttree div:hover{background:#8882}
.fasttree summary::before,.fasttree div::before{content:"";flex:none;width:1em;margin-right:-.5em}
.fasttree summary::before{content:"\\25B8"}
.fasttree [open]>summary::before{content:"\\25BE"}
.fasttree span{flex:1;min-width:14em;overflow-wrap:anywhere}
.fasttree i{flex:none;display:inline-block;width:7em;height:.7em;border-radius:2px}
.fasttree p i{width:.7em;margin-right:.35em}
.fasttree p span{display:inline-block;min-width:0;margin-right:1.2em}
.fasttree em{flex:none;width:17em;font-style:normal;overflow-wrap:anywhere}
.fasttree div bdi{font-weight:600}
.fasttree section :is(summary,div)>small{flex:none;width:4em;text-align:right;padding-right:.4em}
.fasttree.ft-cell section{max-height:42em}
""".replace("\n", "")


def tree_to_html(diagram: Diagram, max_depth: int | None) -> str:
    """A complete HTML document, whose tooltips list every category."""
    diagram = replace(diagram, formatter=replace(diagram.formatter, lists_all_categories=True))
    figure = _figure(diagram, list(diagram.branches(max_depth)), "")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta name="color-scheme" content="light dark">\n<link rel="icon" href="data:,">\n'
        f"<title>{_escape(diagram.title)}</title>\n{figure}\n</html>\n"
    )


def tree_to_notebook_html(diagram: Diagram, max_nodes: int) -> str:
    """A notebook's output: the levels that fit in ``max_nodes``, or the root's largest branches."""
    depth = max(diagram.max_depth_within(max_nodes), 1)
    follow = partial(diagram.largest_children, max_nodes)
    return _figure(diagram, list(diagram.branches(depth, follow=follow)), " ft-cell")


def _figure(diagram: Diagram, branches: list[Branch], css_class: str) -> str:
    tree, notes = diagram.tree, diagram.notes
    size = f"nodes: {tree.n_nodes:,}, leaves: {tree.n_leaves:,}, depth: {tree.depth}"
    if len(branches) < tree.n_nodes:
        shown = f"Shown to depth {max(branch.depth for branch in branches)}"
        part = f"{len(branches):,} of {tree.n_nodes:,} nodes"
        notes = [*notes, f"{shown} ({part}); to_html() gives the whole tree."]
    diagram = diagram.with_visible_nodes([branch.node for branch in branches])
    legend = "".join(
        f'<span><i style="background:{colour}"></i>{_escape(label)}</span> '
        for colour, label in diagram.legend()
    )
    return (
        # The last two classes keep a notebook from typesetting what lies between dollar signs.
        f'<article class="fasttree{css_class} tex2jax_ignore mathjax_ignore">'
        f"<style>{_STYLE}</style>\n"
        f"<p><b>{_escape(shorten(diagram.title, 200))}</b> <small>{size}</small></p>\n"
        f"<p>{legend}</p>\n<section>\n{''.join(_nest(diagram, branches))}</section>\n"
        + "".join(f"<p><small>{_escape(note)}</small></p>\n" for note in notes)
        + "</article>"
    )


def _nest(diagram: Diagram, branches: list[Branch]) -> Iterator[str]:
    """Each node inside its parent. A subtree that is too deep for that follows the rest."""
    by_node = {branch.node: branch for branch in branches}
    open_depth, subtree_roots = max(diagram.max_depth_within(_MAX_OPEN_NODES), 1), deque([0])
    while subtree_roots:
        root = subtree_roots.popleft()
        pending: list[Branch | None] = [by_node[root]]  # None closes an element
        while pending:
            branch = pending.pop()
            if branch is None:
                yield "</details>"
            elif branch.is_terminal:
                yield _row("div", diagram, branch, diagram.hidden_nodes_text(branch.node))
            elif branch.depth == by_node[root].depth + _MAX_NESTING:
                subtree_roots.append(branch.node)
                yield _row("div", diagram, branch, f"continued below, as #{branch.node}")
            else:
                yield "<details open>" if branch.depth < open_depth else "<details>"
                remark = f"continued from depth {branch.depth}" if 0 < root == branch.node else ""
                yield _row("summary", diagram, branch, remark)
                children = map(by_node.get, reversed(diagram.tree.children(branch.node)))
                pending += [None, *filter(None, children)]


def _row(tag: str, diagram: Diagram, branch: Branch, remark: str) -> str:
    comparison, or_missing = diagram.brief_condition(branch.condition)
    prediction, support = diagram.brief_prediction(branch.node)
    # Truncated text is given in full in a tooltip.
    condition_tip = _tooltip(diagram.condition_text(branch.condition)) if "…" in comparison else ""
    prediction_tip = _tooltip(diagram.summary.to_text(branch.node)) if "…" in prediction else ""
    aside = " ".join(filter(None, (or_missing, remark and f"({remark})")))
    aside_html = f" <small>{aside}</small>" if aside else ""
    return (
        f"<{tag}><span{condition_tip}>{_escape(comparison)}{aside_html}</span>"
        f'<i style="background:{_bar(diagram.bar_segments(branch.node))}"></i>'
        f"<em{prediction_tip}><bdi>{_escape(prediction)}</bdi> "
        f"<small>({support})</small></em><small>#{branch.node}</small></{tag}>\n"
    )


def _bar(segments: list[tuple[str, float]]) -> str:
    colours, lengths = zip(*segments, strict=True)
    if lengths == (1,):
        return str(colours[0])
    ends = zip(colours, accumulate(lengths), strict=True)
    return f"linear-gradient(90deg,{''.join(f'{c} 0 {end:.1%},' for c, end in ends)}#8883 0)"


def _tooltip(text: str) -> str:
    return f' title="{_escape(text)}"'


def _escape(text: str) -> str:
    """In ASCII, so that a file is right in whatever encoding it is written."""
    return html.escape(left_to_right(text)).encode("ascii", "xmlcharrefreplace").decode()
