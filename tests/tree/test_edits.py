"""Collapsing and grafting change the rows that reach one node, and no others."""

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.tables import SHAPE, assert_same_tree
from helpers.trees import CLASSIFIERS, KINDS, assert_valid_model, estimates, fit, halves


def reaching(model, X):
    return model.decision_path(X).toarray().T > 0


def complete_rows(kind):
    """C4.5 divides the rows that have missing values, so no single node predicts for them."""
    X = halves(kind)[1][0]
    return X.dropna() if kind == "c45" else X


@pytest.mark.parametrize("kind", KINDS)
def test_a_collapsed_node_predicts_for_all_its_rows(kind, tmp_path):
    model, X = fit(kind), complete_rows(kind)
    text, before = model.to_text(), estimates(model, X).reshape(X.shape[0], -1)
    for node in np.random.default_rng(0).choice(np.flatnonzero(model.tree_.n_children), 4):
        edited = model.collapse(node)
        expected = np.where(reaching(model, X)[node, :, None], model.tree_.value[node], before)
        np.testing.assert_array_equal(estimates(edited, X).reshape(before.shape), expected)
    assert_valid_model(edited, X, tmp_path)
    assert model.to_text() == text


def test_any_number_of_nodes_collapse_at_once():
    model = fit("values")
    tree = model.tree_
    collapsed = model.collapse(np.flatnonzero(tree.node_depth >= 2)[::-1])
    assert_same_tree(collapsed.tree_, fit("values", max_depth=2).tree_)
    assert model.collapse([3, 0, 3]).tree_.n_nodes == 1
    for idle in [], np.flatnonzero(tree.kind == tree.LEAF):
        assert_same_tree(model.collapse(idle).tree_, tree)


@pytest.mark.parametrize("kind", KINDS)
def test_grafting_undoes_collapsing(kind):
    model = fit(kind)
    for node in np.flatnonzero(model.tree_.n_children)[:6]:
        restored = model.collapse(node).graft(node, model, node).tree_
        assert_same_tree(restored, model.tree_, restored.arrays.keys() - {"weight"})
        np.testing.assert_allclose(restored.weight, model.tree_.weight)


@pytest.mark.parametrize("kind", KINDS)
def test_a_graft_within_a_model_predicts_as_its_source(kind, tmp_path):
    model, X = fit(kind), complete_rows(kind)
    text, before, paths = model.to_text(), estimates(model, X), reaching(model, X)
    pairs = np.random.default_rng(0).choice(np.flatnonzero(paths.any(axis=1)), (4, 2))
    for node, source_node in [*pairs, (pairs[0, 0], 0)]:  # the last puts the tree inside itself
        edited, alone = model.graft(node, model, source_node), model.graft(0, model, source_node)
        after, inside = estimates(edited, X), paths[node]
        np.testing.assert_array_equal(after[~inside], before[~inside])
        np.testing.assert_array_equal(after[inside], estimates(alone, X)[inside])
        np.testing.assert_array_equal(
            *(e[paths[source_node]] for e in (estimates(alone, X), before))
        )
        assert edited.tree_.weight[node] == model.tree_.weight[node]
        assert_valid_model(edited, X, tmp_path)
    assert model.to_text() == text


@pytest.mark.parametrize("source_kind", ["classes", "c45", "id3"])
@pytest.mark.parametrize("kind", ["classes", "c45", "id3"])
def test_a_graft_is_matched_by_name_and_value(kind, source_kind, tmp_path):
    X, y, _ = halves(kind)[0]
    host = fit(kind, X, np.array(["a", "b", "c"])[y])
    theirs = X[["x6", "x5", "x4", "x0"]].assign(
        x5=X["x5"].cat.reorder_categories([3, 1, 4, 0, 2]), x6=X["x6"].cat.set_categories([2, 0])
    )
    source = fit(source_kind, theirs, np.where(y, "b", "c"), np.full(len(y), 1000))
    assert {0, 1} <= set(source.tree_.feature)
    edited = host.graft(0, source)
    X = halves(kind)[1][0]
    expected = np.pad(source.predict_proba(X), [(0, 0), (1, 0)])
    np.testing.assert_allclose(edited.predict_proba(X), expected)
    np.testing.assert_allclose(edited.tree_.weight, source.tree_.weight / 1000)
    assert_valid_model(edited, X, tmp_path)
    assert_valid_model(host.graft(host.tree_.n_nodes - 1, source, 1), X, tmp_path)


def test_columns_without_names_are_matched_by_position():
    X = np.random.default_rng(0).normal(size=(30, 2))
    host = ft.DecisionTreeRegressor().fit({"b": X[:, 0], "a": X[:, 1]}, X[:, 0])
    source = ft.DecisionTreeRegressor().fit(X, X[:, 1])
    assert_same_tree(host.graft(0, source).tree_, source.tree_, SHAPE)


@pytest.fixture
def with_empty_leaf():
    X = {
        "sky": pd.Categorical(["sun"] * 9 + ["rain"] * 3, ["sun", "rain", "snow"]),
        "wind": [0] * 12,
    }
    model = ft.C45Classifier().fit(X, ["go"] * 9 + ["stay"] * 3)
    assert model.tree_.weight.tolist() == [12, 9, 3, 0]
    return model


def test_a_graft_into_an_empty_leaf_leaves_other_rows_alone(with_empty_leaf, tmp_path):
    source = ft.C45Classifier().fit({"wind": [0] * 100 + [9] * 300}, ["go"] * 100 + ["stay"] * 300)
    edited = with_empty_leaf.graft(3, source)
    X = {"sky": ["snow", "snow", "snow", None], "wind": [0, 9, None, 9]}
    assert edited.predict_proba(X)[:, 0].tolist() == [1, 0, 0.25, 0.75]
    assert edited.tree_.weight.tolist() == [12, 9, 3, 0, 0.25, 0.75]
    assert_valid_model(edited, X, tmp_path)
    for pruned in edited.prune_error_based(), edited.prune_cost_complexity(0.01):
        assert_valid_model(pruned, X, tmp_path)


def test_an_empty_leaf_can_be_grafted(with_empty_leaf, tmp_path):
    X = {"sky": ["rain", None], "wind": [0, 0]}
    for node in 0, 2:
        edited = with_empty_leaf.graft(node, with_empty_leaf, 3)
        assert edited.predict(X).tolist() == ["go", "go"]
        assert_valid_model(edited, X, tmp_path)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_grafted_model_can_be_pruned(kind, tmp_path):
    model, rows = fit(kind), halves(kind)[1]
    model = model.graft(1, fit("c45") if kind == "classes" else model)
    for pruned in (
        model.prune_reduced_error(*rows),
        model.prune_cost_complexity(0.01),
        model.prune_error_based(*rows, subtree_raising=kind != "monotonic"),
    ):
        assert pruned.tree_.n_nodes < model.tree_.n_nodes
        assert_valid_model(pruned, rows[0], tmp_path)


DAYS = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
HOST = {"size": [1, 2], "colour": ["red", "blue"], "day": DAYS, "empty": [None, None]}


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ({"shape": [1, 2]}, ["a", "b"], "splits on 'shape', which the model lacks"),
        ({"size": ["s", "l"]}, ["a", "b"], "'size' is of a different kind"),
        ({"colour": [1, 2]}, ["a", "b"], "'colour' is of a different kind"),
        ({"empty": [1, 2]}, ["a", "b"], "'empty' is of a different kind"),
        ({"day": DAYS + np.timedelta64(1, "s")}, ["a", "b"], "unit of time"),
        ({"colour": ["pink", "teal"]}, ["a", "b"], "category '(pink|teal)' of column 'colour'"),
        ({"size": [1, 2]}, ["a", "z"], "class z"),
        ({"size": [1, 2]}, [0, 1], "class 0"),
        ({"size": [1, 2]}, [0.5, 1.5], "must both classify"),
        ([[1], [2]], ["a", "b"], "same number of columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_subtree_that_does_not_fit_is_refused(X, y, cause):
    host = ft.DecisionTreeClassifier().fit(HOST, ["a", "b"])
    cls = ft.DecisionTreeRegressor if isinstance(y[0], float) else ft.DecisionTreeClassifier
    with pytest.raises(ValueError, match=cause):
        host.graft(1, cls().fit(X, y))


def test_only_the_subtree_has_to_fit():
    host = ft.DecisionTreeClassifier().fit(HOST, ["a", "b"])
    X = {"shape": [0, 0, 0, 1, 1], "size": [1, 2, 1, 1, 2]}
    source = ft.DecisionTreeClassifier().fit(X, list("zzzba"))
    assert host.graft(0, source, 2).predict(HOST).tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        *(
            (lambda m, nodes=nodes: m.collapse(nodes), ValueError, "nodes must.*from 0 to 2")
            for nodes in (-1, [0, 3], 1.0, None, [True, False, True], "1")
        ),
        (lambda m: m.graft(3, m), ValueError, "node must"),
        (lambda m: m.graft(0, m, -1), ValueError, "source_node must"),
        (lambda m: m.graft(0, m.tree_), TypeError, "source must.*got Tree"),
        (lambda m: m.graft(0, type(m)().fit([[0], [1]], np.eye(2))), ValueError, "outputs"),
        (lambda m: m.graft(0, type(m)()), ft.NotFittedError, "not fitted"),
        (lambda m: type(m)().graft(0, m), ft.NotFittedError, "not fitted"),
        (lambda m: type(m)().collapse(0), ft.NotFittedError, "not fitted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call(ft.DecisionTreeRegressor().fit([[0], [1]], [0, 1]))
