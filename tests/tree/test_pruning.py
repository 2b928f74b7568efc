"""What every kind of pruning promises, and the merging of leaves."""

import pickle

import numpy as np
import pytest

import fasttree as ft
from helpers.tables import SHAPE, assert_same_tree
from helpers.trees import CLASSIFIERS, KINDS, assert_valid_model, estimates, fit, halves

METHODS = {
    "cost": lambda model, rows: model.prune_cost_complexity(middle_alpha(model)),
    "reduced": lambda model, rows: model.prune_reduced_error(*rows),
    "merge": lambda model, rows: model.merge_leaves(),
    "estimated": lambda model, rows: model.prune_error_based(confidence=0.01),
    "counted": lambda model, rows: model.prune_error_based(*rows, subtree_raising=False),
    "raised": lambda model, rows: model.prune_error_based(*rows),
}


def middle_alpha(model):
    return np.median(model.cost_complexity_pruning_path().ccp_alphas)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, method)
        for kind in KINDS
        for method in list(METHODS)[: 6 - (kind == "monotonic") if kind in CLASSIFIERS else 3]
    ],
)
def test_pruning_gives_a_new_valid_model(kind, method, tmp_path):
    model, rows = fit(kind), halves(kind)[1]
    before = pickle.dumps(model.tree_), repr(model), model.to_text()
    pruned = METHODS[method](model, rows)
    assert pruned is not model
    assert pruned.tree_.n_nodes < model.tree_.n_nodes + (method == "merge")
    assert_valid_model(pruned, rows[0], tmp_path)
    pruned.set_params(max_depth=1)
    assert (pickle.dumps(model.tree_), repr(model), model.to_text()) == before


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_leaf_stays(method, tree_classifier):
    rows = [[0], [0], [0]], [0, 1, 1]
    assert METHODS[method](tree_classifier.fit(*rows), rows).predict([[1]]) == [1]


@pytest.mark.parametrize("method", ["cost", "reduced", "merge"])
@pytest.mark.parametrize("kind", ["monotonic", "monotonic values"])
def test_pruning_keeps_a_monotonic_constraint(kind, method):
    rows = halves(kind)[1]
    pruned = METHODS[method](fit(kind), rows)
    sweep = np.array([estimates(pruned, rows[0].assign(x0=x)) for x in np.linspace(-3, 3, 15)])
    assert (np.diff(sweep if sweep.ndim == 2 else sweep[..., 1], axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("scale", "offset", "weight"),
    [(1e140, 0, 1), (1e-140, 0, 1), (1, 1e9, 1), (1, 0, 1e300), (1, 0, 1e-300), (1, 0, 1e-311)],
)
@pytest.mark.parametrize("method", ["cv", "cv_1se", "reduced"])
def test_scale_and_offset_change_nothing(method, scale, offset, weight):
    def prune(scale, offset, weight):
        train, held_out = [(X, y * scale + offset, w * weight) for X, y, w in halves("values")]
        if method == "reduced":
            return fit("values", *train, min_samples_leaf=5).prune_reduced_error(*held_out).tree_
        return fit("values", *train, min_samples_leaf=5, ccp_alpha=method).tree_

    assert_same_tree(prune(scale, offset, weight), prune(1, 0, 1), SHAPE)


@pytest.mark.parametrize("method", ["cv", "reduced"])
def test_a_large_effect_does_not_hide_a_small_one(method):
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    y = X @ [1e10, 1]
    model = ft.DecisionTreeRegressor(ccp_alpha="cv" if method == "cv" else 0).fit(X, y)
    assert model.prune_reduced_error(X, y).get_n_leaves() == 4


@pytest.mark.parametrize("kind", KINDS)
def test_merging_leaves_keeps_predictions(kind):
    model, X = (
        fit(kind, min_weight_fraction_leaf=0.03) if kind != "c45" else fit(kind),
        halves(kind)[1][0],
    )
    if kind == "c45":
        model, X = model.collapse(np.flatnonzero(model.tree_.node_depth == 3)), X.dropna()
    merged = model.merge_leaves()
    np.testing.assert_array_equal(merged.predict(X), model.predict(X))
    tree = merged.tree_
    predictions = tree.value.argmax(axis=1) if kind in CLASSIFIERS else tree.value
    for node in np.flatnonzero(tree.n_children):
        children = tree.children(node)
        assert tree.n_children[children].any() or (predictions[children] != predictions[node]).any()


def test_leaves_with_one_value_merge():
    model = ft.DecisionTreeRegressor(max_depth=1).fit([[0], [0], [1], [1]], [1, 3, 0, 4])
    assert (model.get_n_leaves(), model.merge_leaves().get_n_leaves()) == (2, 1)


def test_a_chain_2000_deep(tmp_path):
    X, y = np.arange(2001)[:, None], np.arange(2001) % 2
    model = ft.DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2000
    assert model.prune_reduced_error(X, y).get_depth() == 2000
    assert model.merge_leaves().prune_cost_complexity(1e-9).get_depth() == 2000
    assert model.cost_complexity_pruning_path().impurities[-1] == pytest.approx(0.5)
    assert model.prune_error_based(confidence=0.01).get_depth() == 0
    assert model.prune_error_based(X, y, confidence=0.01).get_depth() == 0
    doubled = model.graft(model.tree_.node_depth.argmax(), model)
    assert doubled.get_depth() == 4000
    assert_valid_model(model.collapse(np.flatnonzero(model.tree_.node_depth == 1999)), X, tmp_path)


X, Y = [[0], [1], [2]], ["a", "b", "b"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        *((lambda m, a=a: m.prune_cost_complexity(a), "alpha must") for a in (-1, np.nan, "cv")),
        (lambda m: m.set_params(ccp_alpha="auto").fit(X, Y), "ccp_alpha must.*'cv_1se'"),
        (lambda m: m.set_params(n_folds=1).fit(X, Y), "n_folds must"),
        (lambda m: m.prune_reduced_error(X, Y[:2]), "X has 3 rows"),
        (lambda m: m.prune_reduced_error([[0, 1]], ["a"]), "X has 2"),
        (lambda m: m.prune_reduced_error(X, [0, 1, 1]), "classes are like 'a'"),
        (lambda m: m.prune_reduced_error(X, Y, [0, 0, 0]), "weight of zero"),
        (lambda m: m.prune_reduced_error(np.empty((0, 1)), []), "no rows"),
        (lambda m: m.prune_error_based(confidence=0.6), "confidence must"),
        (lambda m: m.prune_error_based(subtree_raising="no"), "subtree_raising must"),
        (lambda m: m.prune_error_based(X, list("abc")), "class at row 2"),
        (lambda m: m.prune_error_based(X), r"\by\b"),
        (lambda m: m.prune_error_based(y=Y), r"\bX\b"),
        (lambda m: m.prune_error_based(sample_weight=[1, 2, 3]), r"\bX\b"),
        (lambda m: m.cost_complexity_pruning_path(sample_weight=[1, 2, 3]), r"\bX\b"),
        (lambda m: m.set_params(monotonic_cst=[1]).prune_error_based(X, Y), "monotonic_cst"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call(ft.DecisionTreeClassifier().fit(X, Y))


@pytest.mark.parametrize("method", METHODS)
def test_an_unfitted_model_is_not_pruned(method, tree_classifier):
    with pytest.raises(ft.NotFittedError):
        METHODS[method](tree_classifier, (X, Y))
