"""What every plot shares: the import of matplotlib, axes, fonts, and escaping of users' text.

A plot calls `get_axes`, passes every name through `safe_label`, and returns `set_fonts(ax)`.
"""

from collections.abc import Iterable
from functools import cache

from .._export.conditions import printable
from .._export.style import shorten

try:
    from matplotlib import font_manager, pyplot, rcParams
    from matplotlib.axes import Axes as Axes
    from matplotlib.text import Text
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install "fasttree[plot]"') from error


def get_axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The user's axes, or those of a new figure of this many inches."""
    if ax is None:
        return make_panels(1, 1, size)[0]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be None or one matplotlib Axes; got {type(ax).__name__}")
    return ax


def make_panels(n_panels: int, n_columns: int, size: tuple[float, float]) -> list[Axes]:
    """The axes of a new figure, row by row, each of this many inches."""
    n_columns = min(n_columns, n_panels)
    n_rows = -(-n_panels // n_columns)
    figure = pyplot.figure(figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained")
    panels = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def safe_label(value: object, width: int = 32) -> str:
    """A name on one line of at most ``width`` characters, in which matplotlib sees no markup."""
    text = escape_math(shorten(printable(value), width))
    return f" {text}" if text.startswith("_") else text  # or a legend would leave it out


def escape_math(text: str) -> str:
    """Text in which matplotlib sees no formula."""
    return text.replace("$", r"\$")


def set_fonts(ax: Axes) -> Axes:
    """Give the text on these axes the fonts that its characters need."""
    texts = ax.findobj(Text)
    families = find_fonts(text.get_text() for text in texts)
    for text in texts:
        text.set(fontfamily=families, usetex=False, parse_math=True)
    return ax


def find_fonts(texts: Iterable[str]) -> list[str]:
    """The user's font families, then installed ones to fall back on for characters they lack."""
    families = list(rcParams["font.family"])
    uncovered = {ord(char) for char in set("".join(texts)) if not char.isascii()}
    first_font = font_manager.findfont(font_manager.FontProperties(family=families))
    uncovered -= _font_characters(first_font)
    # Matplotlib's "Last Resort" has a placeholder for every character.
    upright = (
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
    )
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if uncovered and (found := uncovered & _font_characters(font.fname)):
            families.append(font.name)
            uncovered -= found
    return families


@cache
def _font_characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())
