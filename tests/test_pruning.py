"""Every kind of pruning, against scikit-learn, brute force and plain loops."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.model_selection import RepeatedStratifiedKFold
from tables import SHAPE, assert_same_tree, data_file, tree_for
from trees import CART, CLASSIFIERS, KINDS, assert_sound, estimates, fit, halves

import fasttree as ft
from fasttree._data.folds import deal_folds
from fasttree._estimators import training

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


def all_subtrees(tree, node=0):
    """Every way to prune below a node, as the tests that are kept."""
    below = itertools.product(*(all_subtrees(tree, child) for child in tree.children(node)))
    return [(), *((node, *itertools.chain(*kept)) for kept in below if tree.n_children[node])]


def assert_best_subtree(pruned, model, cost):
    """It is the smallest of the subtrees whose tests cost least."""
    tree, subtrees = model.tree_, all_subtrees(model.tree_)
    costs = np.array([cost(set(kept)) for kept in subtrees])
    kept = min(itertools.compress(subtrees, costs <= costs.min() * (1 + 1e-10)), key=len)
    assert_same_tree(pruned.tree_, model.collapse(np.setdiff1d(range(tree.n_nodes), kept)).tree_)


def small(kind, seed):
    """A model with few enough subtrees to list them all."""
    model = fit(kind, *halves(kind, seed)[0], max_depth=4)
    inner = np.flatnonzero(model.tree_.n_children)
    return model.collapse(inner[np.argsort(model.tree_.node_depth[inner], kind="stable")][10:])


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, method)
        for kind in KINDS
        for method in list(METHODS)[: 6 - (kind == "monotonic") if kind in CLASSIFIERS else 3]
    ],
)
def test_pruning_gives_a_new_sound_model(kind, method, tmp_path):
    model, rows = fit(kind), halves(kind)[1]
    before = pickle.dumps(model.tree_), repr(model), model.to_text()
    pruned = METHODS[method](model, rows)
    assert pruned is not model
    assert pruned.tree_.n_nodes < model.tree_.n_nodes + (method == "merge")
    assert_sound(pruned, rows[0], tmp_path)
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


def row_losses(model, predicted, y):
    if hasattr(model, "classes_"):
        return 1.0 * (predicted != y)
    residuals = np.abs(predicted.reshape(y.shape) - y).reshape(len(y), -1)
    return (residuals ** (1 if model.criterion == "absolute_error" else 2)).sum(axis=1)


def alphas_by_a_plain_loop(grow, X, y, weights, n_folds, seed):
    whole = grow(X, y, weights)
    alphas = whole.cost_complexity_pruning_path().ccp_alphas
    steps = np.unique([float(f"{alpha:.10g}") for alpha in alphas])
    candidates = [*np.sqrt(steps[1:] * steps[:-1]), np.inf]
    folds = deal_folds(weights > 0, y if hasattr(whole, "classes_") else None, n_folds, seed)
    losses = np.zeros((len(candidates), len(y)))
    for fold in range(folds.max() + 1):
        model, held_out = grow(X, y, weights * (folds != fold)), folds == fold
        X_out = X[held_out]
        for i, alpha in enumerate(candidates):
            predicted = model.prune_cost_complexity(alpha).predict(X_out)
            losses[i, held_out] = row_losses(model, predicted, y[held_out])
    means = np.average(losses, axis=1, weights=weights)
    variance = np.average((losses[means.argmin()] - means.min()) ** 2, weights=weights)
    error = np.sqrt(variance / np.count_nonzero(weights))
    return {
        rule: min(candidates[np.flatnonzero(means <= limit * (1 + 1e-10))[-1]], 2 * steps[-1])
        for rule, limit in {"cv": means.min(), "cv_1se": means.min() + error}.items()
    }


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


def test_the_candidate_zero_keeps_the_tests_that_remove_nothing():
    X, y = np.c_[[2, 3, 4, 3, 3, 2, 2, 4, 1, 4, 3, 0]], np.repeat([1, 0, 1], [3, 6, 3])
    rows = X, y, np.ones(12)
    expected = alphas_by_a_plain_loop(lambda *r: fit("misclassification", *r), *rows, 10, 0)
    assert fit("misclassification", X, y, ccp_alpha="cv").ccp_alpha_ == expected["cv"] == 0


def test_a_fold_may_hold_all_the_counts():
    model = fit("counts", np.arange(9)[:, None], np.eye(9)[8], ccp_alpha="cv")
    assert model.predict([[8]]) == pytest.approx(1 / 9)


def test_folds_are_stratified_seeded_and_even():
    labels, eligible = np.arange(103) % 4 // 3, np.arange(103) > 2
    folds = deal_folds(eligible, labels, 5, 2**40)
    assert (folds[:3] == -1).all()
    assert pd.crosstab(labels[3:], folds[3:]).to_numpy().tolist() == [[15] * 5, [5] * 5]
    assert (folds != deal_folds(eligible, labels, 5, 0)).any()


def test_cross_validation_encodes_the_table_once(monkeypatch):
    calls, encode = [], training.encode
    monkeypatch.setattr(training, "encode", lambda *args: calls.append(1) or encode(*args))
    fit("classes", ccp_alpha="cv")
    assert len(calls) == 1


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


@pytest.mark.parametrize("seed", [66, 107])  # where alphas that tie are rounded differently
def test_the_rounding_of_tied_links_does_not_move_alpha(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 1))
    y = np.sin(6 * X[:, 0]) + rng.normal(size=150) / 2 > 0
    weights = np.ones(150)
    expected = alphas_by_a_plain_loop(lambda *r: fit("classes", *r), X, y, weights, 4, 0)
    for rule, alpha in expected.items():
        assert fit("classes", X, y, ccp_alpha=rule, n_folds=4).ccp_alpha_ == pytest.approx(alpha)


@pytest.mark.parametrize("method", ["cv", "reduced"])
def test_a_large_effect_does_not_hide_a_small_one(method):
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    y = X @ [1e10, 1]
    model = ft.DecisionTreeRegressor(ccp_alpha="cv" if method == "cv" else 0).fit(X, y)
    assert model.prune_reduced_error(X, y).get_n_leaves() == 4


def test_targets_far_from_the_trees_do_not_overflow():
    X = [[0], [1], [2]]
    model = ft.DecisionTreeRegressor().fit(X[:2], [0, 1e140])
    assert model.prune_reduced_error(X[:1], [1e-140]).get_n_leaves() == 2
    model.fit(X[:2], [0, 1e-100])
    assert model.prune_reduced_error(X, [0, 1e-100, 1e140], [1, 1, 0]).get_n_leaves() == 2


def shares_of_nodes(model, X):
    """How much of each row reaches each node, by the rules that `Tree` documents."""
    tree = model.tree_
    table = X.toarray() if not hasattr(X, "columns") else None
    shares = np.zeros((tree.n_nodes, X.shape[0]))
    shares[0] = 1
    for node in np.flatnonzero(tree.n_children):
        children = np.array(tree.children(node))
        if table is not None or tree.kind[node] == tree.THRESHOLD:
            x = X.iloc[:, tree.feature[node]] if table is None else table[:, tree.feature[node]]
            branch = np.where(
                np.isnan(x), tree.missing_child[node], tree.upper[children].searchsorted(x)
            )
        else:
            x = X.iloc[:, tree.feature[node]].cat.codes.to_numpy()
            lists = np.split(tree.categories, tree.category_start[1:])
            branch = np.full(len(x), tree.missing_child[node])
            if not len(lists[children[-1]]):
                branch[x >= 0] = len(children) - 1
            for i, child in enumerate(children):
                branch[np.isin(x, lists[child])] = i
        for i, child in enumerate(children):
            mixed = (branch == tree.EVERY_CHILD) * tree.weight[child] / tree.weight[children].sum()
            shares[child] = shares[node] * ((branch == i) + mixed)
    return shares


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_reduced_error_finds_the_best_subtree(kind, seed):
    model, (X, y, weights) = small(kind, seed), halves(kind, seed)[1]
    tree, answers = model.tree_, model.tree_.value
    if kind in CLASSIFIERS:
        y, answers = np.where(np.arange(len(y)) % 9, y, 7), answers.argmax(axis=1)  # 7 is unknown
    given, weights = (weights, weights) if seed else (None, 1)
    losses = [row_losses(model, np.broadcast_to(a, y.shape), y) * weights for a in answers]
    shares = shares_of_nodes(model, X)

    def loss(kept, node=0):
        children = list(tree.children(node)) if node in kept else []
        staying = (shares[node] - shares[children].sum(axis=0)).round(12)
        return staying @ losses[node] + sum(loss(kept, child) for child in children)

    assert_best_subtree(model.prune_reduced_error(X, y, given), model, loss)


def test_class_weights_count_in_validation_rows_that_lack_a_class():
    X = [[0], [1], [1], [2], [2], [2]]
    model = ft.DecisionTreeClassifier(class_weight={"a": 1, "b": 1.1}).fit(X, list("abbccc"))
    assert model.prune_reduced_error([[1], [1]], ["b", "c"]).predict([[1]]) == ["b"]
    model.set_params(class_weight={"a": 1, "b": 0.9})
    assert model.prune_reduced_error([[1], [1]], ["b", "c"]).predict([[1]]) == ["c"]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("raising", [False, True])
def test_pruning_c45_later_equals_pruning_it_in_the_fit(raising, seed):
    X, y, weights = halves("c45", seed)[0]
    X = X.fillna({"x1": 0, "x2": 0, "x4": 0, "x6": 0}) if seed % 2 else X  # for tied classes
    rows = X, pd.Categorical(y, [2, 0, 1]), [None, None, weights, weights / 1e3][seed % 4]
    params = {"confidence": [0.25, 0.1, 0.4][seed % 3], "subtree_raising": raising}
    expected, unpruned = ft.C45Classifier(**params).fit(*rows), fit("c45", *rows)
    for given in [rows] if raising else [rows, ()]:
        pruned = unpruned.prune_error_based(*given, **params)
        assert_same_tree(pruned.tree_, expected.tree_, SHAPE)
        np.testing.assert_allclose(pruned.tree_.value, expected.tree_.value)
        assert pruned.to_text() == expected.to_text()


@pytest.mark.parametrize("weight", [1, 1 / 16, 1e-311])
@pytest.mark.parametrize(("n_wrong", "n_leaves"), [(0, 1), (7, 2)])
def test_error_based_pruning_counts_small_weights_as_rows(n_wrong, n_leaves, weight):
    X, y = [[0]] * 8 + [[1]] * 8, [0] * 8 + [0] * (7 - n_wrong) + [1] * (1 + n_wrong)
    model = ft.DecisionTreeClassifier().fit(X, y, weight)
    for given in (), (X, y, weight):
        assert model.prune_error_based(*given, confidence=0.01).get_n_leaves() == n_leaves


@pytest.mark.parametrize("kind", ["classes", "sparse", "c45", "id3", "grouped"])
def test_error_based_pruning_on_foreign_rows_gives_a_sound_model(kind, tmp_path):
    model, rng = fit(kind), np.random.default_rng(0)
    for seed, n_rows in enumerate([1, 2, 10, 40, 200, 200]):
        X, y, _ = halves(kind, seed)[1]
        if kind != "sparse":
            X = X.mask(rng.random(X.shape) < 0.2)
            X["x5"] = X["x5"].cat.rename_categories({0: 10, 1: 11, 2: 12})
        pruned = model.prune_error_based(X[:n_rows], y[:n_rows], confidence=0.5)
        assert_sound(pruned, X, tmp_path)


def test_error_based_pruning_treats_an_unseen_category_as_missing():
    model = ft.C45Classifier().fit({"x": list("aabb")}, list("aabb"))
    for other in "c", None:
        rows = {"x": ["a"] * 4 + ["b"] * 4 + [other] * 20}, ["a"] * 8 + ["b"] * 20
        assert model.prune_error_based(*rows).get_n_leaves() == 1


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
    answers = tree.value.argmax(axis=1) if kind in CLASSIFIERS else tree.value
    for node in np.flatnonzero(tree.n_children):
        children = tree.children(node)
        assert tree.n_children[children].any() or (answers[children] != answers[node]).any()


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
    assert_sound(model.collapse(np.flatnonzero(model.tree_.node_depth == 1999)), X, tmp_path)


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


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize(
    "model",
    [ft.C45Classifier(), *(ft.DecisionTreeClassifier(ccp_alpha=a) for a in ("cv", "cv_1se"))],
    ids=repr,
)
def test_titanic_as_distributed(model):
    whole = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = whole.pop("Survived").to_numpy()
    tidy = whole.drop(columns=["PassengerId", "Name", "Ticket", "Cabin"])
    seeds = [RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=i) for i in range(5)]
    folds = [fold for seed in seeds for fold in seed.split(whole, y)]
    scores = [
        np.mean([model.fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in folds])
        for X in (whole, tidy)
    ]
    assert scores[0] >= max(0.80, scores[1] - 0.01)
