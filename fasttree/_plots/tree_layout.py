"""The layout of a tree plot: its boxes, their text and their positions. Lengths are in points."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from .._export.conditions import Branch
from .._export.diagram import Diagram
from .._export.style import left_to_right, wrap

_MAX_BOXES = 1000
_AUTO_MAX_LEAVES, _AUTO_MAX_DEPTH = 20, 6  # limits for max_depth="auto"
_WRAP_WIDTH = 32

PADDING, BAR_HEIGHT, LINE_SPACING = 5.0, 5.0, 1.35
_WORD_GAP, _ROW_GAP, _COLUMN_GAP, _MIN_BOX_WIDTH = 8.0, 7.0, 36.0, 80.0


class TextSpan(NamedTuple):
    """Some text, and its style."""

    text: str
    size: float = 7.5
    is_muted: bool = True


class BoxLine(NamedTuple):
    """The left-aligned and the right-aligned text of one line of a box."""

    left: TextSpan
    right: TextSpan = TextSpan("")

    @property
    def height(self) -> float:
        """With the space above and below."""
        return LINE_SPACING * self.left.size


@dataclass(eq=False)
class NodeBox:
    """The box of a node or, if ``node`` is None, of its parent's omitted branches."""

    node: int | None
    depth: int
    n_rows: float
    lines: list[BoxLine]
    children: list["NodeBox"] = field(default_factory=list)
    left: float = 0
    top: float = 0
    width: float = 0

    @property
    def height(self) -> float:
        bar_height = 0 if self.node is None else BAR_HEIGHT
        return sum(line.height for line in self.lines) + 2 * PADDING + bar_height

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


def build_boxes(
    diagram: Diagram, top: int, max_depth: int | Literal["auto"] | None, max_branches: int
) -> list[NodeBox]:
    """The boxes, each before its children."""
    tree, sizes = diagram.tree, diagram.summary.sizes
    follow = cache(partial(diagram.largest_children, max_branches))
    depth = _auto_depth(diagram, top, follow) if max_depth == "auto" else max_depth
    boxes: list[NodeBox] = []
    by_node: dict[int, NodeBox] = {}
    for branch in diagram.branches(depth, top, follow):
        node = branch.node
        lines = _box_lines(diagram, branch)
        box = by_node[node] = NodeBox(node, branch.depth, float(sizes[node]), lines)
        boxes.append(box)
        if node != top:
            by_node[int(tree.parent[node])].children.append(box)
        if len(boxes) > _MAX_BOXES:
            raise ValueError(
                f"the plot would have over {_MAX_BOXES:,} boxes; lower max_depth or "
                "max_branches, start from another node, or use to_html()"
            )
    for node, box in by_node.items():
        if box.children and (rest := np.setdiff1d(tree.children(node), follow(node))).size:
            n_rows = float(sizes[rest].sum())
            texts = f"… {len(rest):,} more branches", diagram.summary.format_size(n_rows)
            lines = [BoxLine(TextSpan(each)) for each in texts]
            boxes.append(NodeBox(None, box.depth + 1, n_rows, lines))
            box.children.append(boxes[-1])
    return boxes


def lay_out_boxes(
    boxes: list[NodeBox], measure: Callable[[TextSpan], float]
) -> tuple[float, float]:
    """Give each depth a column and each subtree a strip of its own. Returns the whole size."""
    widths = [_MIN_BOX_WIDTH] * (1 + max(box.depth for box in boxes))
    for box in boxes:
        longest = max(measure(left) + _WORD_GAP + measure(right) for left, right in box.lines)
        widths[box.depth] = max(widths[box.depth], longest + 2 * PADDING)
    lefts = [0, *accumulate(width + _COLUMN_GAP for width in widths)]

    strips: dict[NodeBox, float] = {}
    for box in reversed(boxes):
        strips[box] = max(box.height + _ROW_GAP, sum(map(strips.__getitem__, box.children)))
    starts = {boxes[0]: 0.0}
    for box in boxes:
        heights = [strips[child] for child in box.children]
        first = starts[box] + (strips[box] - sum(heights)) / 2
        starts.update(zip(box.children, accumulate(heights, initial=first), strict=False))
    for box in reversed(boxes):
        box.left, box.width, box.top = lefts[box.depth], widths[box.depth], starts[box]
        if box.children:  # level with their middle, as far as the strip allows
            wanted = (box.children[0].middle + box.children[-1].middle - box.height) / 2
            box.top = min(max(wanted, box.top), box.top + strips[box] - box.height - _ROW_GAP)
    return lefts[-1] - _COLUMN_GAP, strips[boxes[0]] - _ROW_GAP


def _auto_depth(diagram: Diagram, top: int, follow: Callable[[int], list[int]]) -> int:
    """The greatest depth that fits on a page; at least 1."""
    level, n_leaves = [top], 1
    for depth in range(_AUTO_MAX_DEPTH):
        for node in filter(follow, level):
            n_leaves += min(len(follow(node)), int(diagram.tree.n_children[node]) - 1)
        if depth and n_leaves > _AUTO_MAX_LEAVES:
            return depth
        level = [child for node in level for child in follow(node)]
    return _AUTO_MAX_DEPTH


def _box_lines(diagram: Diagram, branch: Branch) -> list[BoxLine]:
    comparison, or_missing = diagram.brief_condition(branch.condition)
    prediction, support = diagram.brief_prediction(branch.node)
    heading = map(left_to_right, wrap(comparison, _WRAP_WIDTH))
    lines = [BoxLine(TextSpan(part, 9.5, is_muted=False)) for part in heading]
    lines[0] = BoxLine(lines[0].left, TextSpan(f"#{branch.node}", 6.5))
    if or_missing:
        lines.append(BoxLine(TextSpan(or_missing)))
    lines.append(BoxLine(TextSpan(prediction, 8.5, is_muted=False), TextSpan(support)))
    if branch.is_terminal and (hidden := diagram.hidden_nodes_text(branch.node)):
        lines.append(BoxLine(TextSpan(""), TextSpan(f"{hidden} →")))
    return lines
