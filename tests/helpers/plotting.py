"""Awkward models to draw, and checks on what matplotlib really drew."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest

import fasttree as ft

MARKUP = '<b>$x_$</b> &amp; "\\N'
LONG = "a name that goes on and on and on, well past any box, part "


@pytest.fixture(autouse=True)
def pyplot():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    yield pyplot
    pyplot.close("all")


@functools.cache
def awkward_table():
    """Its letters are all in the font that matplotlib ships."""
    rng, n_rows = np.random.default_rng(0), 600
    towns = rng.integers(0, 40, n_rows)
    X = pd.DataFrame(
        {
            MARKUP: rng.normal(size=n_rows),
            LONG + "1": rng.normal(size=n_rows) * 1e-7,
            "עיר": [f"Город {'Ш' * (town % 30)}{town}" for town in towns],
        }
    )
    return X, X[MARKUP] + X[LONG + "1"] * 1e7 + towns % 3


@functools.cache
def awkward(kind):
    X, y = awkward_table()
    if kind == "classes":
        labels = np.array([MARKUP, "_hidden", "W" * 80])[np.digitize(y, [0, 2])]
        return ft.DecisionTreeClassifier(max_leaf_nodes=7).fit(X, labels)
    if kind == "multiway":
        return ft.C45Classifier().fit(X, X["עיר"])
    if kind == "outputs":
        return ft.DecisionTreeRegressor(max_depth=2).fit(X, np.outer(y, np.arange(1, 9)))
    if kind == "chain":
        return ft.DecisionTreeClassifier().fit({"x": np.arange(1200)}, np.arange(1200) % 2)
    return ft.DecisionTreeRegressor().fit(X, y * (kind != "leaf"))


def drawn(texts):
    """The words and the bounding box of each text that shows."""
    return [
        (text.get_text(), text.get_window_extent())
        for text in texts
        if text.get_text() and text.get_visible()
    ]


def assert_apart(texts, figure):
    figure.draw_without_rendering()
    boxes = drawn(texts)
    assert boxes
    for words, box in boxes:
        assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), words
    for (words, box), (others, other) in itertools.combinations(boxes, 2):
        assert not box.fully_overlaps(other), (words, others)
