"""Cost-complexity pruning and the choice of alpha, against scikit-learn and brute force."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sklearn.tree

import fasttree as ft
from fasttree._data.validation.scheme import assign_stratified_folds
from fasttree._estimators.tree import builder
from helpers.tables import SHAPE, assert_same_tree, tree_for
from helpers.trees import CART, KINDS, fit, halves
from reference.pruning import assert_best_subtree, row_losses, small


@pytest.mark.parametrize(
    ("criterion", "width", "weighted"),
    [
        ("gini", 3, True),
        ("entropy", 2, True),
        ("squared_error", 1, False),
        ("squared_error", 3, True),
        ("absolute_error", 1, True),
        ("poisson", 1, True),
    ],
)
def test_cost_complexity_equals_scikit_learns(criterion, width, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3)).astype(np.float32)
    weights = rng.integers(2**19, 2**21, 150) / 2**20  # exact sums, or theirs splits pure nodes
    model = tree_for(criterion, min_samples_leaf=4)
    y = np.exp(X[:, :width] + rng.normal(size=(150, width)))
    rows = (
        X,
        y.argmax(axis=1) if hasattr(model, "predict_proba") else y,
        weights if weighted else None,
    )
    if criterion == "absolute_error":  # whose splits tie whenever there are two to choose from
        rows = np.repeat(np.eye(30, dtype=np.float32), 5, axis=0), *rows[1:]
    theirs = getattr(sklearn.tree, type(model).__name__)(criterion=criterion, min_samples_leaf=4)
    theirs.set_params(random_state=0)
    expected = theirs.cost_complexity_pruning_path(*rows)
    model.fit(*rows)
    for path in model.cost_complexity_pruning_path(), model.cost_complexity_pruning_path(*rows):
        np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-13)
        np.testing.assert_allclose(path["impurities"], expected.impurities)
    for alpha in expected.ccp_alphas:
        size = theirs.set_params(ccp_alpha=alpha).fit(*rows).tree_.node_count
        assert model.prune_cost_complexity(alpha).tree_.n_nodes == size
        refitted = tree_for(criterion, min_samples_leaf=4, ccp_alpha=alpha).fit(*rows)
        assert (refitted.tree_.n_nodes, refitted.ccp_alpha_) == (size, alpha)


def test_tied_links_collapse_together():
    model = ft.DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 2, 10, 12])
    assert model.cost_complexity_pruning_path().ccp_alphas.tolist() == [0, 0.5, 0.5, 25]
    sizes = [model.prune_cost_complexity(alpha).get_n_leaves() for alpha in (0.49, 0.5, 25, np.inf)]
    assert sizes == [4, 2, 1, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_cost_complexity_finds_the_best_subtree(kind):
    model = small(kind, 0)
    tree, path = model.tree_, model.cost_complexity_pruning_path()
    masses = tree.impurity * tree.weight / tree.weight[0]

    def impurity(kept, node=0):
        if node not in kept:
            return masses[node]
        staying = 1 - tree.weight[tree.children(node)].sum() / tree.weight[node]  # in ID3
        return staying * masses[node] + sum(impurity(kept, c) for c in tree.children(node))

    for alpha in [1e-6, *np.outer(path.ccp_alphas[path.ccp_alphas > 0], [0.99, 1]).flat]:
        assert_best_subtree(
            model.prune_cost_complexity(alpha),
            model,
            lambda kept, a=alpha: impurity(kept) + a * sum(tree.n_children[list(kept)] - 1),
        )
    assert path.impurities[-1] == pytest.approx(tree.impurity[0])


def test_the_path_of_a_copy_ignores_alpha_and_leaves_the_generator_alone():
    rows = halves("values")[0]
    model = ft.DecisionTreeRegressor(max_features=2, random_state=np.random.RandomState(0))
    path = model.set_params(ccp_alpha=1).cost_complexity_pruning_path(*rows)
    assert not hasattr(model, "tree_")
    model.set_params(ccp_alpha=0).fit(*rows)
    np.testing.assert_equal(path, model.cost_complexity_pruning_path())


def both_losses(model, X, y):
    """Each row's error, and its proper score."""
    errors = row_losses(model, model.predict(X), y)
    if not hasattr(model, "classes_"):
        return errors, errors
    return errors, ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1)


def alphas_by_a_plain_loop(grow, X, y, weights, n_folds, seed):
    whole = grow(X, y, weights)
    alphas = whole.cost_complexity_pruning_path().ccp_alphas
    steps = np.unique([float(f"{alpha:.10g}") for alpha in alphas])
    candidates = [*np.sqrt(steps[1:] * steps[:-1]), np.inf]
    folds = assign_stratified_folds(
        weights > 0, y if hasattr(whole, "classes_") else None, n_folds, seed
    )
    losses = np.zeros((len(candidates), 2, n_folds))
    for fold in range(n_folds):
        model, held_out = grow(X, y, weights * (folds != fold)), folds == fold
        for i, alpha in enumerate(candidates):
            by_row = both_losses(model.prune_cost_complexity(alpha), X[held_out], y[held_out])
            losses[i, :, fold] = np.dot(by_row, weights[held_out])
    excess = losses - losses[losses[:, 1].sum(axis=1).argmin()]
    chosen = {}
    for rule, limit in {"cv": 0, "cv_1se": scipy.stats.sem(excess, axis=2)}.items():
        is_as_good = (excess.mean(axis=2) <= limit + 1e-10 * losses[0, 1].mean()).all(axis=1)
        chosen[rule] = min(candidates[np.flatnonzero(is_as_good)[-1]], 2 * steps[-1])
    return chosen


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", CART)
def test_cross_validation_equals_a_plain_loop(kind, seed, tmp_path):
    X, y, weights = halves(kind, seed)[0]
    weights = weights if seed else np.ones(len(y))
    params = {"max_depth": 4, "n_folds": 3, "random_state": seed or None}
    expected = alphas_by_a_plain_loop(lambda *r: fit(kind, *r, **params), X, y, weights, 3, seed)
    for rule, alpha in expected.items():
        model = fit(kind, X, y, weights if seed else None, ccp_alpha=rule, **params)
        assert model.ccp_alpha_ == pytest.approx(alpha)
        assert_same_tree(
            model.tree_, fit(kind, X, y, weights, ccp_alpha=alpha, **params).tree_, SHAPE
        )
    model.save(tmp_path / "model")
    loaded = ft.load(tmp_path / "model")
    assert (loaded.ccp_alpha, loaded.ccp_alpha_) == (rule, model.ccp_alpha_)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
@pytest.mark.parametrize("kind", ["classes", "values"])
def test_fewer_rows_than_folds_are_left_out_one_by_one(kind, n_rows):
    rows = np.arange(n_rows)[:, None], np.arange(n_rows) * 2 // n_rows, np.ones(n_rows)
    expected = 0
    if n_rows > 1:
        expected = alphas_by_a_plain_loop(lambda *r: fit(kind, *r), *rows, n_rows, 0)["cv"]
    assert fit(kind, *rows, ccp_alpha="cv").ccp_alpha_ == pytest.approx(expected)


def test_the_candidate_zero_keeps_the_splits_that_remove_nothing():
    X, y = np.c_[[4, 3, 2, 1, 1, 0, 0, 0, 0, 4, 3, 4]], np.repeat([1, 0, 1, 0], [8, 1, 2, 1])
    rows = X, y, np.ones(12)
    expected = alphas_by_a_plain_loop(lambda *r: fit("misclassification", *r), *rows, 10, 0)
    assert fit("misclassification", X, y, ccp_alpha="cv").ccp_alpha_ == expected["cv"] == 0


def test_a_fold_may_hold_all_the_counts():
    model = fit("counts", np.arange(9)[:, None], np.eye(9)[8], ccp_alpha="cv")
    assert model.predict([[8]]) == pytest.approx(1 / 9)


def test_folds_are_stratified_seeded_and_even():
    labels, eligible = np.arange(103) % 4 // 3, np.arange(103) > 2
    folds = assign_stratified_folds(eligible, labels, 5, 2**40)
    assert (folds[:3] == -1).all()
    assert pd.crosstab(labels[3:], folds[3:]).to_numpy().tolist() == [[15] * 5, [5] * 5]
    assert (folds != assign_stratified_folds(eligible, labels, 5, 0)).any()


def test_cross_validation_encodes_the_table_once(monkeypatch):
    calls, encode = [], builder.encode
    monkeypatch.setattr(builder, "encode", lambda *args: calls.append(1) or encode(*args))
    fit("classes", ccp_alpha="cv")
    assert len(calls) == 1


@pytest.mark.parametrize("seed", [66, 107])  # where alphas that tie are rounded differently
def test_the_rounding_of_tied_links_does_not_move_alpha(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 1))
    y = np.sin(6 * X[:, 0]) + rng.normal(size=150) / 2 > 0
    weights = np.ones(150)
    expected = alphas_by_a_plain_loop(lambda *r: fit("classes", *r), X, y, weights, 4, 0)
    for rule, alpha in expected.items():
        assert fit("classes", X, y, ccp_alpha=rule, n_folds=4).ccp_alpha_ == pytest.approx(alpha)
