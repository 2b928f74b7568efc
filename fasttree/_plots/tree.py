"""A tree as boxes, joined by bands as thick as their rows."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from .._export.diagram import Diagram
from .._export.style import PAPER, mix
from .canvas import INK, MUTED, RULE, Axes, axes, fonts_for, literal
from .tree_layout import BAR, LEADING, PADDING, Box, Words, place

# isort: split
# After the canvas, which explains how to install matplotlib.
from matplotlib.collections import PatchCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

_MARGIN, _THICKEST, _SWATCH = 8.0, 26.0, 8.0
_SLACK = 1.04  # fitting letters to pixels can widen them
_MOST_INCHES = 80  # a larger picture is scaled down, to bound the memory of its pixels


class _Label(Text):
    """Text whose size is in the units of the axes, so that it fits its box at any scale."""

    def __init__(self, x: float, y: float, words: Words, side: str, fonts: list[str]) -> None:
        colour = MUTED if words.is_faint else INK
        super().__init__(x, y, literal(words.text), color=colour, fontfamily=fonts, ha=side)
        self.set(size=words.size, usetex=False, parse_math=True, in_layout=False, zorder=3)
        self._units = words.size

    def draw(self, renderer: Any) -> None:
        pixels = abs(self.get_transform().get_matrix()[0, 0]) * self._units
        size = pixels / renderer.points_to_pixels(1)
        if size >= 1:  # matplotlib would enlarge anything smaller
            self.get_fontproperties().set_size(size)
            super().draw(renderer)


def draw_tree(diagram: Diagram, boxes: list[Box], ax: Axes | None) -> Axes:
    """Draw the boxes, with a key and the tree's notes beneath them."""
    diagram = diagram.showing([box.node for box in boxes if box.node is not None])
    key = diagram.key()
    said = [words.text for box in boxes for line in box.lines for words in line]
    fonts = fonts_for([*said, *diagram.notes, *(label for _, label in key)])

    @cache
    def measure(words: Words) -> float:
        font = FontProperties(family=fonts, size=words.size)
        return _SLACK * text_to_path.get_text_width_height_descent(words.text, font, False)[0]

    width, height = place(boxes, measure)
    patches = [patch for box in boxes for patch in _bands(diagram, box, boxes[0].n_rows)]
    patches += [patch for box in boxes for patch in _card(diagram, box)]
    labels = [_Label(*label, fonts) for box in boxes for label in _lettering(box)]

    entries = [(colour, Words(label, 8.5, is_faint=False)) for colour, label in key]
    notes = [Words(note) for note in diagram.notes]
    width = max([width, *map(measure, notes), *(measure(w) + 2 * _SWATCH for _, w in entries)])
    x, height = 0.0, height + 2.5 * _SWATCH
    for colour, words in entries:
        length = 1.5 * _SWATCH + measure(words)
        if x + length > width:
            x, height = 0, height + LEADING * words.size
        patches.append(Rectangle((x, height + 1), _SWATCH, -_SWATCH, color=colour, linewidth=0))
        labels.append(_Label(x + 1.5 * _SWATCH, height, words, "left", fonts))
        x += length + 1.5 * _SWATCH
    for words in notes:
        height += 1.2 * LEADING * words.size
        labels.append(_Label(0, height, words, "left", fonts))

    ax = _sheet(ax, width, height)
    ax.add_collection(PatchCollection(patches, match_original=True), autolim=False)
    for label in labels:
        ax.add_artist(label)
    return ax


def _sheet(ax: Axes | None, width: float, height: float) -> Axes:
    """Blank axes that count down the page; in points, if they are ours to size."""
    across, down = width + 2 * _MARGIN, height + 2 * _MARGIN
    points_per_inch = max(72, across / _MOST_INCHES, down / _MOST_INCHES)
    sheet = axes(ax, (across / points_per_inch, down / points_per_inch))
    limits = {"xlim": (-_MARGIN, width + _MARGIN), "ylim": (height + _MARGIN, -_MARGIN)}
    sheet.set(**limits, aspect="equal", xticks=[], yticks=[], facecolor=PAPER)
    sheet.spines[:].set_visible(False)
    return sheet


def _card(diagram: Diagram, box: Box) -> Iterator[Patch]:
    """The outline, tinted if the picture ends there, and the bar."""
    fill, edge = PAPER, RULE
    if box.node is not None and not box.children:
        fill, edge = (mix(PAPER, diagram.colour(box.node), share) for share in (0.12, 0.7))
    corner, shape = (box.left, box.top), "round,pad=0,rounding_size=3"
    dashes = "--" if box.node is None else "-"
    yield FancyBboxPatch(corner, box.width, box.height, shape, fc=fill, ec=edge, lw=0.7, ls=dashes)
    if box.node is None:
        return
    x, y, length = box.left + PADDING, box.top + box.height - PADDING, box.width - 2 * PADDING
    yield Rectangle((x, y), length, 1 - BAR, color=mix(PAPER, RULE, 0.4), linewidth=0)
    for colour, share in diagram.stripes(box.node):
        yield Rectangle((x, y), share * length, 1 - BAR, color=colour, linewidth=0)
        x += share * length


def _bands(diagram: Diagram, box: Box, all_rows: float) -> Iterator[Patch]:
    """They leave the box side by side, and curve to the middle of each child."""
    thicknesses = [_THICKEST * child.n_rows / (all_rows or 1) for child in box.children]
    x0, y = box.left + box.width, box.middle - sum(thicknesses) / 2
    for child, thickness in zip(box.children, thicknesses, strict=True):
        x1, y0, y1, half = child.left, y + thickness / 2, child.middle, thickness / 2
        lean = half * math.tanh((y1 - y0) / (x1 - x0))  # or a steep band would be pinched
        upper, lower = (
            [(x0, y0 + offset), (bend, y0 + offset), (bend, y1 + offset), (x1, y1 + offset)]
            for offset, bend in ((-half, (x0 + x1) / 2 + lean), (half, (x0 + x1) / 2 - lean))
        )
        codes = [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO, *[Path.CURVE4] * 3]
        colour = mix(PAPER, RULE if child.node is None else diagram.colour(child.node), 0.45)
        yield PathPatch(Path(upper + lower[::-1], codes), color=colour, linewidth=0.9)
        y += thickness


def _lettering(box: Box) -> Iterator[tuple[float, float, Words, str]]:
    y = box.top + PADDING - 1
    for line in box.lines:
        baseline, y = y + line.left.size, y + line.height
        if line.left.text:
            yield box.left + PADDING, baseline, line.left, "left"
        if line.right.text:
            yield box.left + box.width - PADDING, baseline, line.right, "right"
