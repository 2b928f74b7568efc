"""A forest is the mean of CART trees on bootstrap samples."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._core.data.row_sampling import bootstrap_counts
from fasttree._estimators.tree import builder, cart
from fasttree._fit_data import Dataset
from helpers.tables import as_frame, assert_same_tree, mixed_numbers, targets_for, tree_for
from reference import cart as reference

TASKS = [("gini", 2), ("entropy", 5), ("squared_error", 1), ("poisson", 1), ("absolute_error", 2)]
tasks = pytest.mark.parametrize(("criterion", "width"), TASKS)


def forest_for(criterion, n_estimators=6, **params):
    classifies = criterion in reference.CLASS_CRITERIA
    cls = ft.RandomForestClassifier if classifies else ft.RandomForestRegressor
    return cls(n_estimators, criterion=criterion, **{"random_state": 0, **params})


def problem(criterion, width, n_rows=600):
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, n_rows, 14)
    return X, targets_for(criterion, rng, X, width)


def outputs(model, X):
    values = getattr(model, "predict_proba", model.predict)(X)
    return values.reshape(len(values), -1)


def plain_leaves(tree, X):
    leaves = np.zeros(len(X), int)
    for node, rows in reference.rows_of_nodes(tree, X).items():
        leaves[rows] = node  # children come after their parents
    return leaves


def draws(model):
    return np.array(
        [
            bootstrap_counts(sample.n_eligible, sample.n_draws, sample.seed)
            for sample in model._row_samples
        ]
    )


@tasks
@pytest.mark.parametrize("weighted", [False, True])
def test_each_tree_is_the_cart_tree_of_its_sample(monkeypatch, criterion, width, weighted):
    splitter = builder.Splitter
    monkeypatch.setattr(builder, "Splitter", lambda *arguments: splitter(*arguments[:-1]))
    X, y = problem(criterion, width)
    w = np.random.default_rng(1).uniform(0.2, 1.8, len(X)) if weighted else np.ones(len(X))
    model = forest_for(criterion, max_features=None, min_samples_leaf=2).fit(as_frame(X, 14), y, w)
    for tree, sample in zip(model.trees_, model._row_samples, strict=True):
        counts = sample.counts(Dataset(None, y, width, w))
        single = tree_for(criterion, min_samples_leaf=2).fit(as_frame(X, 14), y, counts)
        assert_same_tree(tree, single.tree_)


@tasks
@pytest.mark.parametrize("n_rows", [1, 300, 9000])
def test_predictions_are_the_mean_of_the_leaves(criterion, width, n_rows):
    X, y = problem(criterion, width)
    model = forest_for(criterion, min_samples_leaf=2).fit(as_frame(X, 14), y)
    fresh = mixed_numbers(np.random.default_rng(2), n_rows, 14)
    leaves = np.column_stack([plain_leaves(tree, fresh) for tree in model.trees_])
    assert_array_equal(model.apply(as_frame(fresh, 14)), leaves)
    values = [tree.value[column] for tree, column in zip(model.trees_, leaves.T, strict=True)]
    found = outputs(model, as_frame(fresh, 14))
    assert_allclose(found, np.mean(values, axis=0), atol=1e-14)
    if hasattr(model, "classes_"):
        assert_array_equal(model.predict(as_frame(fresh, 14)), found.argmax(axis=1))


@tasks
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_sparse_input_gives_the_dense_forest(criterion, width):
    X, y = problem(criterion, width)
    sparse = scipy.sparse.csr_array(X)
    dense = forest_for(criterion, max_features=3, oob_score=True).fit(X, y)
    model = forest_for(criterion, max_features=3, oob_score=True).fit(sparse, y)
    assert_array_equal(outputs(model, sparse), outputs(dense, X))
    assert model.oob_score_ == dense.oob_score_


def test_draws_are_even_and_independent():
    counts = np.array([bootstrap_counts(1000, 1000, seed) for seed in range(400)])
    assert (counts.sum(axis=1) == 1000).all()
    assert (counts == 0).mean() == pytest.approx(0.999**1000, abs=0.004)
    assert counts.mean(axis=0).std() == pytest.approx(400**-0.5, rel=0.1)


@tasks
def test_a_row_is_scored_only_by_trees_that_left_it_out(criterion, width):
    X, y = problem(criterion, width, 1203)
    with pytest.warns(UserWarning, match="do not have OOB scores") as caught:
        model = forest_for(criterion, 4, oob_score=True).fit(X, y)
    left_out = (draws(model) == 0)[:, :, None]
    assert f"drew {np.sum(~left_out.any(axis=0))} of the 1,203 rows" in str(caught[0].message)
    values = np.array([tree.value[plain_leaves(tree, X)] for tree in model.trees_])
    with np.errstate(invalid="ignore"):
        expected = (values * left_out).sum(axis=0) / left_out.sum(axis=0)
    scored = left_out.any(axis=0).ravel()
    assert 0.1 < 1 - scored.mean() < 0.25
    if hasattr(model, "classes_"):
        found, score = model.oob_decision_function_, np.mean((expected.argmax(1) == y)[scored])
    else:
        found, score = model.oob_prediction_, sklearn.metrics.r2_score(y[scored], expected[scored])
    assert_allclose(found.reshape(expected.shape), expected)
    assert model.oob_score_ == pytest.approx(score)
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_no_row_left_out_is_no_score():
    with pytest.warns(UserWarning, match="No row was left out"):
        assert np.isnan(forest_for("gini", oob_score=True).fit([[1]], [0]).oob_score_)


@pytest.mark.parametrize(("criterion", "width"), [("gini", 3), ("squared_error", 1)])
def test_it_scores_as_scikit_learn_does(criterion, width):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(5000, 6))
    y = targets_for(criterion, rng, X / 2, width).squeeze()
    ours = forest_for(criterion, 40)
    theirs = getattr(sklearn.ensemble, type(ours).__name__)(40, random_state=0)
    scores = [model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) for model in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize(("max_samples", "size"), [(None, 600), (50, 50), (0.25, 150), (2.0, 1200)])
def test_max_samples_is_each_trees_weight(max_samples, size):
    model = forest_for("gini", max_samples=max_samples).fit(*problem("gini", 2))
    assert {tree.weight[0] for tree in model.trees_} == {size}


@pytest.mark.parametrize("bootstrap", [True, False])
def test_balanced_subsample_evens_the_classes_in_every_tree(bootstrap):
    X, _ = problem("gini", 2)
    model = forest_for("gini", class_weight="balanced_subsample", bootstrap=bootstrap)
    model.fit(X, np.arange(len(X)) % 10 == 0)
    assert_allclose([tree.value[0] for tree in model.trees_], 0.5)


def test_a_monotonic_forest_is_monotonic():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(2000, 2))
    model = forest_for("squared_error", monotonic_cst=[1, 0]).fit(X, np.sin(2 * X).sum(axis=1))
    sweeps = [model.predict(np.c_[np.full(200, x), X[:200, 1]]) for x in np.linspace(-3, 3, 40)]
    assert (np.diff(sweeps, axis=0) >= -1e-12).all()
    assert np.ptp(sweeps, axis=0).mean() > 0.5


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_warm_start_ends_where_one_fit_would():
    X, y = problem("gini", 2)
    whole = forest_for("gini", 7, oob_score=True).fit(X, y)
    model = pickle.loads(pickle.dumps(forest_for("gini", 3, warm_start=True).fit(X, y)))
    first = model.trees_[0]
    model.predict(X)
    model.set_params(n_estimators=7, oob_score=True).fit(X, y)
    assert model.trees_[0] is first
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert_array_equal(model.oob_decision_function_, whole.oob_decision_function_)


@pytest.mark.parametrize(
    ("params", "change", "cause"),
    [
        ({"n_estimators": 2}, lambda X, y: (X, y), "6 trees are fitted"),
        ({}, lambda X, y: (X[:, 1:], y), "same columns"),
        ({}, lambda X, y: (X, y + 1), "same classes"),
        ({}, lambda X, y: (X, np.arange(len(y)) % 3), "same classes"),
        ({"oob_score": True}, lambda X, y: (X[1:], y[1:]), "same rows"),
        ({"oob_score": True}, lambda X, y: (X[::-1], y[::-1]), "same rows"),
        ({"oob_importance": True}, lambda X, y: (X[::-1], y[::-1]), "same rows"),
        ({"bootstrap": False, "oob_score": True}, lambda X, y: (X, y), "needs bootstrap"),
        ({"bootstrap": False, "max_samples": 5}, lambda X, y: (X, y), "needs bootstrap"),
        ({"max_samples": 0}, lambda X, y: (X, y), "max_samples must be"),
        ({"n_estimators": 0}, lambda X, y: (X, y), "n_estimators must be"),
    ],
)
def test_a_fit_that_cannot_go_on_names_the_cause(params, change, cause):
    X, y = problem("gini", 2)
    model = forest_for("gini", warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**params).fit(*change(X, y))
    assert len(model.trees_) == 6


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_trees_finished_before_ctrl_c_are_a_model(monkeypatch, n_jobs):
    X, y = problem("gini", 2)
    expected = forest_for("gini", 3).fit(X, y)
    fourth_seed, grow = forest_for("gini", 4).fit(X, y)._row_samples[3].seed + 1, cart.grow_cart

    def grow_three(*arguments):
        if arguments[-1] == fourth_seed:
            raise KeyboardInterrupt
        return grow(*arguments)

    monkeypatch.setattr(cart, "grow_cart", grow_three)
    model = forest_for("gini", 50, n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


@tasks
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_saved_forest_comes_back_whole(criterion, width, tmp_path):
    X, y = problem(criterion, width)
    model = forest_for(criterion, oob_score=True).fit(as_frame(X, 14), y)
    model.save(tmp_path / "forest")
    loaded = ft.load(tmp_path / "forest")
    assert (loaded.get_params(), loaded.oob_score_) == (model.get_params(), model.oob_score_)
    for tree, other in zip(loaded.trees_, model.trees_, strict=True):
        assert_same_tree(tree, other)
