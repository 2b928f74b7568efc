"""Each member of a bagged model is the single tree of its own rows and columns."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree._core.data.row_sampling import subsample_counts
from fasttree._core.split.splitter import Splitter
from fasttree._estimators.ensemble.sampling import sample_features
from fasttree._estimators.tree import builder
from fasttree._fit_data import Dataset
from fasttree._parameters import draw_seeds, resolve_max_features
from helpers.tables import SHAPE, assert_same_tree, problem_for, targets_for
from helpers.trees import estimates

MEMBERS = [
    ft.DecisionTreeClassifier(),
    ft.DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.01, class_weight={1: 2}),
    ft.DecisionTreeRegressor(),
    ft.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=9),
    ft.ID3Classifier(n_bins=4),
    ft.ID3Classifier(grouping=True),
    ft.C45Classifier(),
    ft.C45Classifier(pruning=None),
]
SAMPLINGS = [
    {},
    {"max_features": 4},
    {"bootstrap": False, "max_samples": 0.6, "bootstrap_features": True},
]
members = pytest.mark.parametrize("member", MEMBERS, ids=repr)


def bagging_of(member, n_estimators=4, **params):
    cls = ft.BaggingClassifier if hasattr(member, "predict_proba") else ft.BaggingRegressor
    return cls(member, n_estimators, random_state=0, **params)


def samples_of(model, X, y):
    """Each member's rows, with repeats, and its columns."""
    (n_rows, n_columns), weights = X.shape, None
    if class_weight := getattr(model.estimator, "class_weight", None):
        weights = np.array([class_weight.get(label, 1.0) for label in y], float)
    seeds, n_drawn = (
        draw_seeds(0, model.n_estimators),
        resolve_max_features(model.max_features, n_columns),
    )
    for i, sample in enumerate(model._row_samples):
        rows = np.repeat(
            range(n_rows), sample.counts(Dataset(None, y, 1, weights)).astype(int) if sample else 1
        )
        yield rows, sample_features(seeds[i], n_drawn, n_columns, model.bootstrap_features)


def assert_members_are_single_trees(model, X, y):
    model.fit(X, y)
    predictions = []
    for tree, (rows, columns) in zip(model.trees_, samples_of(model, X, y), strict=True):
        single = clone(model.estimator)
        if model.bootstrap and hasattr(single, "class_weight"):
            single.class_weight = None  # it has already decided the draws
        single.fit(X.iloc[rows, columns], y[rows])
        assert_array_equal(tree.feature, np.append(columns, -1)[single.tree_.feature])
        assert_same_tree(tree, single.tree_, set(SHAPE) - {"feature"})
        predictions.append(estimates(single, X))
    assert_allclose(estimates(model, X), np.mean(predictions, axis=0), atol=1e-9)


@members
@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_each_member_is_the_single_tree_of_its_sample(monkeypatch, member, sampling):
    def in_order(table, targets, pool, _n_drawn, monotonic_cst, shuffle_features):
        """Ties go to the first column, as in a single tree."""
        return Splitter(table, targets, pool, table.n_columns, monotonic_cst)

    monkeypatch.setattr(builder, "Splitter", in_order)

    def grow_as_one_tree(self, rows, seed, features, _keep_workspace):
        return self.grow(rows, seed, features)

    monkeypatch.setattr(builder.TreeBuilder, "grow_member", grow_as_one_tree)
    assert_members_are_single_trees(bagging_of(member, **sampling), *problem_for(member))


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_shuffling_the_columns_only_breaks_ties(sampling):
    member = ft.DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=0.05)
    assert_members_are_single_trees(bagging_of(member, **sampling), *problem_for(member))


def test_a_c45_member_splits_if_all_its_own_columns_are_many_valued():
    X = pd.DataFrame({"number": np.arange(60), "kind": pd.Categorical(np.arange(60) % 20)})
    model = bagging_of(ft.C45Classifier(), 6, bootstrap=False, max_features=1)
    assert_members_are_single_trees(model, X, np.arange(60) % 2)


def test_equal_columns_share_the_importance():
    x = np.random.default_rng(0).normal(size=100)
    model = bagging_of(ft.DecisionTreeRegressor(), 100).fit(np.c_[x, x], x)
    assert_allclose(model.feature_importances_, 0.5, atol=0.15)


def test_a_member_draws_its_max_features_from_its_own_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 9))
    model = bagging_of(ft.DecisionTreeRegressor(max_features=1), 8, max_features=3)
    y = X.sum(axis=1)
    model.fit(X, y)
    for tree, (_, columns) in zip(model.trees_, samples_of(model, X, y), strict=True):
        assert set(tree.feature) == {-1, *columns}


@pytest.mark.parametrize("n_draws", [1, 30, 100])
def test_draws_without_replacement_are_even(n_draws):
    chosen = np.array([subsample_counts(100, n_draws, seed) for seed in range(2000)])
    fraction = n_draws / 100
    assert set(chosen.flat) <= {0, 1}
    assert (chosen.sum(axis=1) == n_draws).all()
    assert np.abs(chosen.mean(axis=0) - fraction).max() <= 4.5 * np.sqrt(
        fraction * (1 - fraction) / 2000
    )


@members
@pytest.mark.parametrize("sampling", SAMPLINGS[1:], ids=str)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_row_is_scored_only_by_members_that_left_it_out(member, sampling):
    X, y = problem_for(member)
    model = bagging_of(member, oob_score=True, **sampling).fit(X, y)
    unseen = np.array([~np.isin(range(len(y)), rows) for rows, _ in samples_of(model, X, y)])
    predictions = np.array([estimates(each, X).reshape(len(y), -1) for each in model.estimators_])
    with np.errstate(invalid="ignore"):
        expected = np.einsum("tr,trv->rv", unseen, predictions) / unseen.sum(axis=0)[:, None]
    found = getattr(model, "oob_decision_function_", getattr(model, "oob_prediction_", None))
    assert_allclose(found.reshape(expected.shape), expected)


@members
def test_sparse_input_gives_the_dense_model(member):
    X, y = problem_for(member)
    dense = X.to_numpy(float)
    sparse, model = scipy.sparse.csr_array(dense), bagging_of(member, max_features=5)
    expected = estimates(model.fit(dense, y), dense)
    assert_array_equal(estimates(model.fit(sparse, y), sparse), expected)


def test_an_ignored_column_is_never_drawn():
    X = {"name": [f"person {i}" for i in range(100)], "x": np.arange(100)}
    with pytest.warns(ft.IgnoredColumnsWarning):
        model = bagging_of(ft.DecisionTreeRegressor(), max_features=1).fit(X, X["x"])
    assert {tree.feature[0] for tree in model.trees_} == {1}


def test_a_members_declared_categories_apply_unless_the_model_has_its_own():
    x = np.arange(90) % 3
    model = bagging_of(ft.DecisionTreeClassifier(categorical_features=[0]))
    assert model.fit(x[:, None], x == 1).trees_[0].kind[0] == ft.Tree.CATEGORY_SET
    model.set_params(categorical_features=[]).fit(x[:, None], x == 1)
    assert model.trees_[0].kind[0] == ft.Tree.THRESHOLD


def test_a_row_of_no_weight_is_left_out_of_a_full_size_sample():
    model = bagging_of(ft.DecisionTreeRegressor(), bootstrap=False, max_samples=1.0)
    assert model.fit([[0], [1], [2]], [0, 1, 9], [1, 1, 0]).predict([[2]]) == [1]


@pytest.mark.parametrize(
    "member",
    [
        *MEMBERS,
        ft.C45Classifier(pruning="reduced_error"),
        ft.DecisionTreeClassifier(ccp_alpha="cv", splitter="random"),
        ft.DecisionTreeRegressor(criterion="poisson"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("max_samples", [1, 3])
def test_a_sample_may_lack_classes_and_values(member, max_samples, tmp_path):
    X, y = problem_for(member, 30)
    model = bagging_of(member, 8, max_samples=max_samples, max_features=2).fit(X, y.clip(0))
    model.save(tmp_path / "model")
    assert np.isfinite(estimates(model, X)).all()
    assert_array_equal(estimates(ft.load(tmp_path / "model"), X), estimates(model, X))


def test_it_scores_as_scikit_learn_does():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(4000, 6))
    y = targets_for("gini", rng, X / 2, 3)
    ours, theirs = (
        module.BaggingClassifier(n_estimators=30, max_samples=0.5, random_state=0)
        .fit(X[:800], y[:800])
        .score(X[800:], y[800:])
        for module in (ft, sklearn.ensemble)
    )
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"bootstrap": False, "max_samples": 3}, "3 of 2 rows"),
        ({"bootstrap": False, "oob_score": True}, "oob_score needs bootstrap"),
        ({"max_features": 0}, "max_features must"),
        ({"bootstrap_features": "no"}, "bootstrap_features must"),
        ({"estimator": ft.DecisionTreeRegressor()}, "classification tree"),
        ({"estimator": ft.C45Classifier(confidence=2.0)}, "confidence must"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(params, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ft.BaggingClassifier(**params).fit([[0], [1]], [0, 1])
