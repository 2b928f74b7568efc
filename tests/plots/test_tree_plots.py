"""plot(), checked against the bounding boxes of what was drawn."""

import re
import subprocess
import sys
import warnings

import numpy as np
import pytest

import fasttree as ft
from fasttree._export.style import shorten
from helpers.plotting import assert_apart, awkward, drawn, pyplot  # noqa: F401


def node_ids_in(ax):
    return [int(t.get_text()[1:]) for t in ax.texts if re.fullmatch(r"#\d+", t.get_text())]


def assert_neat(ax):
    """No label touches another, no box touches another, and each box holds its own labels."""
    assert_apart(ax.texts, ax.figure)
    outlines = [path for path in ax.collections[0].get_paths() if len(path) > 10]
    boxes = [path.get_extents().transformed(ax.transData) for path in outlines]
    assert len(boxes) >= len(node_ids_in(ax))
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for words, extent in drawn(ax.texts):
        for box in filter(extent.overlaps, boxes):
            assert all(box.contains(*corner) for corner in extent.corners()), words


@pytest.mark.parametrize("kind", ["classes", "multiway", "values", "outputs", "chain", "leaf"])
def test_labels_stay_in_their_boxes(kind):
    assert_neat(awkward(kind).plot())


@pytest.mark.parametrize(("size", "dpi"), [((6, 4), 150), ((20, 9), 72)])
def test_the_plot_scales_to_the_axes_that_it_is_given(size, dpi, pyplot):  # noqa: F811
    figure, ax = pyplot.subplots(figsize=(3, 3), dpi=dpi)
    assert awkward("classes").plot(ax=ax) is ax
    figure.set_size_inches(size)
    assert_neat(ax)


def test_every_node_is_drawn_in_order_with_its_text():
    X = {"sky": ["sun", "cloud", "rain"] * 12, "wind": [5] * 18 + [30] * 18}
    y = [
        "stay" if sky == "rain" or wind > 20 else "play"
        for sky, wind in zip(*X.values(), strict=True)
    ]
    model = ft.C45Classifier(pruning=None).fit(X, y)
    ax = model.plot()
    assert sorted(node_ids_in(ax)) == list(range(model.tree_.n_nodes))
    down = [text.get_text() for text in sorted(ax.texts, key=lambda text: text.get_position()[1])]
    assert [words for words in down if "sky" in words or "wind >" in words] == [
        *("sky = 'cloud'", "sky = 'rain'", "sky = 'sun'", "wind > 5")
    ]
    assert {"wind ≤ 5", "100% of 18 rows", "66.7% of 36 rows"} <= set(down)


def test_what_is_left_out_is_counted():
    model = awkward("values")
    ax = model.plot(2)
    assert model.tree_.node_depth[node_ids_in(ax)].max() == 2
    hidden = re.findall(r"\+([\d,]+) nodes", " ".join(text.get_text() for text in ax.texts))
    assert sum(int(n.replace(",", "")) for n in hidden) + 7 == model.tree_.n_nodes


def test_the_smallest_branches_share_a_box():
    model = awkward("multiway")
    ax = model.plot(1, max_branches=4)
    sizes = np.sort(model.tree_.weight[model.tree_.children(0)])
    assert sorted(model.tree_.weight[node_ids_in(ax)[1:]]) == sizes[-3:].tolist()
    texts = {text.get_text() for text in ax.texts}
    assert {"… 37 more branches", f"{sizes[:-3].sum():.0f} rows"} <= texts
    assert len(node_ids_in(model.plot(1, max_branches=None))) == 41


def test_a_plot_can_start_from_any_node():
    model = awkward("chain")
    node = int(np.flatnonzero((model.tree_.node_depth == 900) & (model.tree_.n_children > 0))[0])
    assert node_ids_in(model.plot(1, node=node)) == [node, *model.tree_.children(node)]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_depth": None}, ValueError, "over 1,000 boxes.*to_html"),
        ({"max_depth": "all"}, ValueError, "max_depth must be"),
        ({"max_depth": -1}, ValueError, "max_depth must be"),
        ({"node": 10**6}, ValueError, "node must be"),
        ({"max_branches": 1}, ValueError, "max_branches must be"),
        ({"ax": [1]}, TypeError, "ax must be"),
    ],
)
def test_bad_options_are_rejected(options, error, message, pyplot):  # noqa: F811
    with pytest.raises(error, match=message):
        awkward("chain").plot(**options)
    assert not pyplot.get_fignums()


def test_letters_that_the_first_font_lacks_come_from_another():
    name = "\u1d81\u2a0c\u23b0"  # matplotlib ships these in its STIX fonts
    ax = ft.DecisionTreeClassifier().fit({name: [1, 2]}, [0, 1]).plot()
    with warnings.catch_warnings(action="error"):  # it warns of each missing glyph
        ax.figure.draw_without_rendering()
    assert len(ax.texts[0].get_fontfamily()) > 1


def test_shortening_keeps_both_ends_and_counts_wide_letters_twice():
    assert shorten("abcdefghij", 10) == "abcdefghij"
    assert shorten("abcdefghijk", 10) == "abcdef…ijk"
    assert shorten("一二三四五六", 10) == "一二三…六"


def test_without_matplotlib_only_drawing_fails_and_it_says_what_to_install():
    script = """
import sys; sys.modules["matplotlib"] = None
import fasttree as ft
model = ft.C45Classifier().fit({"x": [1, 2]}, [0, 1])
print(len(model.to_html() + model.to_dot()), ft.plots.roc)
model.plot()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout
    assert result.stderr.endswith('pip install "fasttree[plot]"\n')
