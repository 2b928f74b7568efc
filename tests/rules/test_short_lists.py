"""`simplify_rules(max_rules=...)`."""

import itertools

import numpy as np
import pytest

import fasttree as ft


def draw(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6, (n_rows, 5))
    y = (X[:, 0] + X[:, 1] > 5) + (X[:, 2] + rng.integers(0, 3, n_rows) > X[:, 3] + 2).astype(int)
    return X, y, rng.integers(1, 4, n_rows) if seed % 2 else np.ones(n_rows)


def covers(rule, X):
    text = " and ".join(rule.conditions).replace(" = ", " == ")
    return np.array([eval(text, {"x": row}) for row in X.tolist()])


def accuracy(listed, y, weights):
    """Of (rows covered, class) pairs in order, with the best default."""
    undecided, correct = np.ones(len(y), bool), 0
    for rows, label in listed:
        correct += weights[undecided & rows & (y == label)].sum()
        undecided &= ~rows
    return (correct + np.bincount(y, weights * undecided).max()) / weights.sum()


@pytest.mark.parametrize("max_rules", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_no_choice_and_order_of_the_full_lists_rules_is_better(seed, max_rules):
    X, y, weights = draw(seed)
    model = ft.DecisionTreeClassifier(max_leaf_nodes=20).fit(X, y, weights)
    full = [(covers(rule, X), rule.prediction) for rule in model.simplify_rules(X, y, weights)]
    short = model.simplify_rules(X, y, weights, max_rules=max_rules)
    assert len(short) == max_rules < len(full)
    score = short.score(X, y, weights)
    listed = [(covers(rule, X), rule.prediction) for rule in short]
    assert score == pytest.approx(accuracy(listed, y, weights))
    best = max(accuracy(each, y, weights) for each in itertools.permutations(full, max_rules))
    assert score >= best - 1e-12


def test_a_list_that_is_short_enough_is_unchanged():
    X, y, _ = draw(0)
    model = ft.C45Classifier().fit(X, y)
    full = model.simplify_rules(X, y)
    assert str(model.simplify_rules(X, y, max_rules=len(full))) == str(full)


def test_a_short_list_is_the_same_on_any_threads_and_from_a_file(tmp_path):
    X, y, weights = draw(1, 3000)
    model = ft.DecisionTreeClassifier(max_depth=6, n_jobs=1).fit(X, y)
    rules = model.simplify_rules(X, y, weights / 3, max_rules=5)
    assert str(model.set_params(n_jobs=2).simplify_rules(X, y, weights / 3, max_rules=5)) == str(
        rules
    )
    rules.save(tmp_path / "rules")
    assert (ft.load(tmp_path / "rules").predict(X) == rules.predict(X)).all()


@pytest.mark.parametrize("max_rules", [0, 1.5, "3"])
def test_a_bad_limit_is_refused(max_rules):
    with pytest.raises((TypeError, ValueError), match="max_rules"):
        ft.C45Classifier().fit([[0], [1]], [0, 1]).simplify_rules([[0]], [0], max_rules=max_rules)
