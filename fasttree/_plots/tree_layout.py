"""Which boxes a picture of a tree has, what they say, and where they go. Lengths are in points."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from .._export.diagram import Diagram
from .._export.style import left_to_right, wrap
from .._export.traversal import Branch, walk

_MOST_BOXES = 1000
_PAGE_ENDS, _PAGE_DEPTH = 20, 6  # what "auto" draws at most
_LETTERS_ACROSS = 32

PADDING, BAR, LEADING = 5.0, 5.0, 1.35
_WORD_GAP, _ROW_GAP, _COLUMN_GAP, _NARROWEST = 8.0, 7.0, 36.0, 80.0


class Words(NamedTuple):
    """Some text, and how it is set."""

    text: str
    size: float = 7.5
    is_faint: bool = True


class Line(NamedTuple):
    """What is at each end of one line of a box."""

    left: Words
    right: Words = Words("")

    @property
    def height(self) -> float:
        """With the space above and below."""
        return LEADING * self.left.size


@dataclass(eq=False)
class Box:
    """A node or, if that is None, the branches of its parent that are left out."""

    node: int | None
    depth: int
    n_rows: float
    lines: list[Line]
    children: list["Box"] = field(default_factory=list)
    left: float = 0
    top: float = 0
    width: float = 0

    @property
    def height(self) -> float:
        """That of its lines and its bar."""
        return sum(line.height for line in self.lines) + 2 * PADDING + BAR * (self.node is not None)

    @property
    def middle(self) -> float:
        """Halfway down."""
        return self.top + self.height / 2


def build_boxes(
    diagram: Diagram, top: int, max_depth: int | Literal["auto"] | None, max_branches: int
) -> list[Box]:
    """The boxes, each before its children."""
    tree, sizes = diagram.tree, diagram.outcomes.sizes
    follow = cache(partial(_largest_children, diagram, max_branches))
    depth = _fitting_depth(diagram, top, follow) if max_depth == "auto" else max_depth
    boxes: list[Box] = []
    by_node: dict[int, Box] = {}
    for branch in walk(tree, depth, top, follow):
        node = branch.node
        box = by_node[node] = Box(node, branch.depth, float(sizes[node]), _lines(diagram, branch))
        boxes.append(box)
        if node != top:
            by_node[int(tree.parent[node])].children.append(box)
        if len(boxes) > _MOST_BOXES:
            raise ValueError(
                f"the picture would have over {_MOST_BOXES:,} boxes; lower max_depth or "
                "max_branches, start from another node, or use to_html()"
            )
    for node, box in by_node.items():
        if box.children and (rest := np.setdiff1d(tree.children(node), follow(node))).size:
            n_rows = float(sizes[rest].sum())
            words = f"… {len(rest):,} more branches", diagram.outcomes.describe_size(n_rows)
            boxes.append(Box(None, box.depth + 1, n_rows, [Line(Words(each)) for each in words]))
            box.children.append(boxes[-1])
    return boxes


def place(boxes: list[Box], measure: Callable[[Words], float]) -> tuple[float, float]:
    """Give each depth a column and each subtree a strip of its own. Returns the whole size."""
    widths = [_NARROWEST] * (1 + max(box.depth for box in boxes))
    for box in boxes:
        longest = max(measure(left) + _WORD_GAP + measure(right) for left, right in box.lines)
        widths[box.depth] = max(widths[box.depth], longest + 2 * PADDING)
    lefts = [0, *accumulate(width + _COLUMN_GAP for width in widths)]

    strips: dict[Box, float] = {}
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


def _largest_children(diagram: Diagram, max_branches: int, node: int) -> list[int]:
    """All of them, or as many as leave room for a box that stands for the rest."""
    children = np.array(diagram.tree.children(node), np.intp)
    if len(children) > max_branches:
        by_size = np.argsort(-diagram.outcomes.sizes[children], kind="stable")
        children = np.sort(children[by_size[: max_branches - 1]])
    return list(map(int, children))


def _fitting_depth(diagram: Diagram, top: int, follow: Callable[[int], list[int]]) -> int:
    """The most levels that fit on a page; at least one."""
    level, n_ends = [top], 1
    for depth in range(_PAGE_DEPTH):
        for node in filter(follow, level):
            n_ends += min(len(follow(node)), int(diagram.tree.n_children[node]) - 1)
        if depth and n_ends > _PAGE_ENDS:
            return depth
        level = [child for node in level for child in follow(node)]
    return _PAGE_DEPTH


def _lines(diagram: Diagram, branch: Branch) -> list[Line]:
    test, others = diagram.heading(branch.condition)
    prediction, evidence = diagram.answer(branch.node)
    heading = map(left_to_right, wrap(test, _LETTERS_ACROSS))
    lines = [Line(Words(part, 9.5, is_faint=False)) for part in heading]
    lines[0] = Line(lines[0].left, Words(f"#{branch.node}", 6.5))
    if others:
        lines.append(Line(Words(others)))
    lines.append(Line(Words(prediction, 8.5, is_faint=False), Words(evidence)))
    if branch.is_end and (hidden := diagram.hidden_below(branch.node)):
        lines.append(Line(Words(""), Words(f"{hidden} →")))
    return lines
