"""A probability is printed as a percentage of the rows only where it is one."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import fasttree as ft
from helpers.tables import with_depth

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
Y = np.where(RNG.random(400) < 0.05 + 0.3 * (X[:, 0] > 0), "bad", "good")
X[::9, 0] = np.nan
OF_ROWS, OF_WEIGHT = r"% of [\d.]+ rows?", r"% by weight|% of weight"


def views(model):
    ax = model.plot()
    yield " ".join(text.get_text() for text in ax.texts)
    plt.close(ax.figure)
    yield from (model.to_text(), model.to_dot(), model.to_html(), model.describe_path(X[1:2]))
    yield str(model.to_rules())


@pytest.mark.parametrize("given", ["class_weight", "sample_weight"])
def test_weighted_percentages_are_marked_in_every_view(tree_classifier, given, tmp_path):
    model = with_depth(tree_classifier, 1)
    if given == "class_weight":
        model.set_params(class_weight="balanced").fit(X, Y)
    else:
        model.fit(X, Y, compute_sample_weight("balanced", Y))
    model.save(tmp_path / "model")
    for text in views(ft.load(tmp_path / "model")):
        assert re.search(OF_WEIGHT, text)
        assert not re.search(f"(?<!100){OF_ROWS}", text)


def test_unweighted_percentages_are_of_rows_in_every_view(tree_classifier):
    for text in views(with_depth(tree_classifier, 1).fit(X, Y)):
        assert re.search(OF_ROWS, text)
        assert not re.search(OF_WEIGHT, text)


def test_simplified_rules_say_that_they_count_weight():
    model = ft.DecisionTreeClassifier(max_depth=1, class_weight="balanced").fit(X, Y)
    text = str(model.simplify_rules(X, Y))
    assert re.search(OF_WEIGHT, text)
    assert not re.search(OF_ROWS, text)


def test_a_value_that_a_constraint_has_adjusted_is_called_a_probability():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(400, 2))
    labels = rng.random(400) < 0.5 + 0.4 * np.sin(rows.sum(axis=1))
    model = ft.DecisionTreeClassifier(max_depth=4, monotonic_cst=[1, 0]).fit(rows, labels)
    leaves = model.apply(rows)
    moved = [
        rule
        for rule in model.to_rules()
        if not np.isclose(rule.confidence, np.mean(labels[leaves == rule.leaf] == rule.prediction))
    ]
    assert moved
    assert all("(probability " in str(rule) for rule in moved)
