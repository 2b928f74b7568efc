"""The tree plot: a box for each node, joined by bands whose width shows the number of rows."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from .._export.diagram import Diagram
from .._export.style import BACKGROUND, GREY, MUTED_TEXT, TEXT, mix
from .canvas import Axes, escape_math, find_fonts, get_axes
from .tree_layout import BAR_HEIGHT, LINE_SPACING, PADDING, NodeBox, TextSpan, lay_out_boxes

# isort: split
# After the canvas, which explains how to install matplotlib.
from matplotlib.collections import PatchCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

_MARGIN, _MAX_BAND_WIDTH, _SWATCH = 8.0, 26.0, 8.0  # in points; a swatch is a legend's square
_TEXT_WIDTH_FACTOR = 1.04  # font hinting can widen text
_MAX_INCHES = 80  # a larger figure is scaled down, to bound the memory of its pixels


class _ScaledText(Text):
    """Text whose size is in the units of the axes, so that it fits its box at any scale."""

    def __init__(self, x: float, y: float, span: TextSpan, side: str, fonts: list[str]) -> None:
        colour = MUTED_TEXT if span.is_muted else TEXT
        super().__init__(x, y, escape_math(span.text), color=colour, fontfamily=fonts, ha=side)
        self.set(size=span.size, usetex=False, parse_math=True, in_layout=False, zorder=3)
        self._units = span.size

    def draw(self, renderer: Any) -> None:
        pixels = abs(self.get_transform().get_matrix()[0, 0]) * self._units
        size = pixels / renderer.points_to_pixels(1)
        if size >= 1:  # matplotlib would enlarge anything smaller
            self.get_fontproperties().set_size(size)
            super().draw(renderer)


def draw_tree(diagram: Diagram, boxes: list[NodeBox], ax: Axes | None) -> Axes:
    """Draw the boxes, with a legend and the tree's notes beneath them."""
    diagram = diagram.with_visible_nodes([box.node for box in boxes if box.node is not None])
    legend = diagram.legend()
    texts = [span.text for box in boxes for line in box.lines for span in line]
    fonts = find_fonts([*texts, *diagram.notes, *(label for _, label in legend)])

    @cache
    def measure(span: TextSpan) -> float:
        font = FontProperties(family=fonts, size=span.size)
        width = text_to_path.get_text_width_height_descent(span.text, font, False)[0]
        return _TEXT_WIDTH_FACTOR * width

    width, height = lay_out_boxes(boxes, measure)
    patches = [patch for box in boxes for patch in _band_patches(diagram, box, boxes[0].n_rows)]
    patches += [patch for box in boxes for patch in _box_patches(diagram, box)]
    labels = [_ScaledText(*label, fonts) for box in boxes for label in _text_positions(box)]

    entries = [(colour, TextSpan(label, 8.5, is_muted=False)) for colour, label in legend]
    notes = [TextSpan(note) for note in diagram.notes]
    width = max([width, *map(measure, notes), *(measure(w) + 2 * _SWATCH for _, w in entries)])
    x, height = 0.0, height + 2.5 * _SWATCH
    for colour, span in entries:
        length = 1.5 * _SWATCH + measure(span)
        if x + length > width:
            x, height = 0, height + LINE_SPACING * span.size
        patches.append(Rectangle((x, height + 1), _SWATCH, -_SWATCH, color=colour, linewidth=0))
        labels.append(_ScaledText(x + 1.5 * _SWATCH, height, span, "left", fonts))
        x += length + 1.5 * _SWATCH
    for span in notes:
        height += 1.2 * LINE_SPACING * span.size
        labels.append(_ScaledText(0, height, span, "left", fonts))

    ax = _blank_axes(ax, width, height)
    ax.add_collection(PatchCollection(patches, match_original=True), autolim=False)
    for label in labels:
        ax.add_artist(label)
    return ax


def _blank_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Blank axes whose y runs downwards. In a new figure their unit is the point."""
    full_width, full_height = width + 2 * _MARGIN, height + 2 * _MARGIN
    points_per_inch = max(72, full_width / _MAX_INCHES, full_height / _MAX_INCHES)
    blank = get_axes(ax, (full_width / points_per_inch, full_height / points_per_inch))
    limits = {"xlim": (-_MARGIN, width + _MARGIN), "ylim": (height + _MARGIN, -_MARGIN)}
    blank.set(**limits, aspect="equal", xticks=[], yticks=[], facecolor=BACKGROUND)
    blank.spines[:].set_visible(False)
    return blank


def _box_patches(diagram: Diagram, box: NodeBox) -> Iterator[Patch]:
    """The outline, tinted if the plot ends there, and the bar."""
    fill, edge = BACKGROUND, GREY
    if box.node is not None and not box.children:
        fill, edge = (mix(BACKGROUND, diagram.colour(box.node), tint) for tint in (0.12, 0.7))
    corner, shape = (box.left, box.top), "round,pad=0,rounding_size=3"
    dashes = "--" if box.node is None else "-"
    yield FancyBboxPatch(corner, box.width, box.height, shape, fc=fill, ec=edge, lw=0.7, ls=dashes)
    if box.node is None:
        return
    x, y, length = box.left + PADDING, box.top + box.height - PADDING, box.width - 2 * PADDING
    yield Rectangle((x, y), length, 1 - BAR_HEIGHT, color=mix(BACKGROUND, GREY, 0.4), linewidth=0)
    for colour, fraction in diagram.bar_segments(box.node):
        yield Rectangle((x, y), fraction * length, 1 - BAR_HEIGHT, color=colour, linewidth=0)
        x += fraction * length


def _band_patches(diagram: Diagram, box: NodeBox, all_rows: float) -> Iterator[Patch]:
    """The bands leave the box side by side, and curve to the middle of each child."""
    thicknesses = [_MAX_BAND_WIDTH * child.n_rows / (all_rows or 1) for child in box.children]
    x0, y = box.left + box.width, box.middle - sum(thicknesses) / 2
    for child, thickness in zip(box.children, thicknesses, strict=True):
        x1, y0, y1, half = child.left, y + thickness / 2, child.middle, thickness / 2
        lean = half * math.tanh((y1 - y0) / (x1 - x0))  # or a steep band would be pinched
        upper, lower = (
            [(x0, y0 + offset), (bend, y0 + offset), (bend, y1 + offset), (x1, y1 + offset)]
            for offset, bend in ((-half, (x0 + x1) / 2 + lean), (half, (x0 + x1) / 2 - lean))
        )
        codes = [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO, *[Path.CURVE4] * 3]
        colour = mix(BACKGROUND, GREY if child.node is None else diagram.colour(child.node), 0.45)
        yield PathPatch(Path(upper + lower[::-1], codes), color=colour, linewidth=0.9)
        y += thickness


def _text_positions(box: NodeBox) -> Iterator[tuple[float, float, TextSpan, str]]:
    y = box.top + PADDING - 1
    for line in box.lines:
        baseline, y = y + line.left.size, y + line.height
        if line.left.text:
            yield box.left + PADDING, baseline, line.left, "left"
        if line.right.text:
            yield box.left + box.width - PADDING, baseline, line.right, "right"
