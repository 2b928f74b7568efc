"""SAMME and R2, against scikit-learn and plain loops over single trees."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.base
import sklearn.datasets
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._core.data.row_sampling import weighted_bootstrap_counts
from fasttree._estimators.tree.builder import TreeBuilder
from fasttree._parameters import draw_seeds
from helpers.tables import (
    SHAPE,
    as_frame,
    assert_same_tree,
    mixed_numbers,
    problem_for,
    targets_for,
)

Classifier, Regressor = ft.AdaBoostClassifier, ft.AdaBoostRegressor
both = pytest.mark.parametrize("cls", [Classifier, Regressor])


def assert_same_stages(ours, theirs, method, *arguments):
    stages = [list(getattr(model, f"staged_{method}")(*arguments)) for model in (ours, theirs)]
    assert_allclose(*stages, atol=1e-9)
    assert_array_equal(stages[0][-1], getattr(ours, method)(*arguments))


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")  # weights of zero
@pytest.mark.parametrize(("depth", "rate", "weighted"), [(1, 1, False), (2, 0.4, True)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_samme_equals_scikit_learns(n_classes, depth, rate, weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4)).astype(np.float32)
    y = targets_for("gini", rng, X / 2, n_classes)
    weights = rng.lognormal(size=len(y)) * (rng.random(len(y)) < 0.9) if weighted else None
    limits = {"max_depth": depth, "min_samples_leaf": 20}  # tiny leaves tie between columns
    params = {"n_estimators": 15, "learning_rate": rate, "random_state": 0}
    ours = Classifier(ft.DecisionTreeClassifier(**limits), **params).fit(X, y, weights)
    theirs = sklearn.ensemble.AdaBoostClassifier(
        sklearn.tree.DecisionTreeClassifier(**limits), **params
    ).fit(X, y, weights)
    for name in "estimator_errors_", "estimator_weights_", "feature_importances_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    for method in "predict", "predict_proba", "decision_function":
        assert_same_stages(ours, theirs, method, X)
    assert_same_stages(ours, theirs, "score", X, y, weights)


@pytest.mark.parametrize(
    "member",
    [
        ft.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=4),
        ft.DecisionTreeClassifier(max_depth=2, class_weight={0: 2}),
        ft.C45Classifier(min_samples_leaf=15),
        ft.ID3Classifier(max_depth=2, n_bins=3),
        ft.ID3Classifier(max_depth=2, grouping=True),
    ],
    ids=repr,
)
def test_samme_equals_a_plain_loop_over_single_trees(monkeypatch, member):
    monkeypatch.setattr(TreeBuilder, "grow_member", TreeBuilder.grow)  # as one tree does
    (X, y), (fresh, _) = problem_for(member), problem_for(member, seed=1)
    model = Classifier(member, n_estimators=8).fit(X, y)
    assert not hasattr(member, "tree_")
    assert len(model.trees_) == 8
    weights, votes = np.ones(len(y)), np.zeros((len(fresh), 3))
    for i, staged in enumerate(model.staged_predict(fresh)):
        single = sklearn.base.clone(member).fit(X, y, weights)
        assert_same_tree(model.trees_[i], single.tree_, SHAPE)
        wrong = single.predict(X) != y
        error = np.average(wrong, weights=weights)
        vote = np.log((1 - error) / error * 2)
        assert_allclose([model.estimator_errors_[i], model.estimator_weights_[i]], [error, vote])
        votes += vote * np.eye(3)[single.predict(fresh)]
        assert_array_equal(staged, votes.argmax(axis=1))
        weights = weights * np.exp(vote * wrong)
        weights /= weights.mean()
    assert_allclose(model.decision_function(fresh), 1.5 * votes / votes[0].sum() - 0.5)


class Replay(sklearn.base.RegressorMixin, sklearn.base.BaseEstimator):
    """Whatever it is fitted to, it becomes the next of some fitted models."""

    def __init__(self, take_next):
        self.take_next = take_next

    def fit(self, X, y):
        self.predict = self.take_next().predict
        return self

    def predict(self, X):
        raise NotImplementedError


@pytest.mark.parametrize(("rate", "weighted"), [(1, False), (0.3, True)])
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_r2_weighs_and_combines_its_trees_as_scikit_learn_would(loss, rate, weighted):
    X, y = sklearn.datasets.make_friedman1(400, noise=1, random_state=0)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) if weighted else None
    params = {"n_estimators": 12, "learning_rate": rate, "loss": loss, "random_state": 0}
    ours = Regressor(**params).fit(X, y, weights)
    members = iter(ours.estimators_)
    theirs = sklearn.ensemble.AdaBoostRegressor(Replay(lambda: next(members)), **params)
    theirs.fit(X, y, weights)
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_same_stages(ours, theirs, "predict", X + 0.01)
    assert_same_stages(ours, theirs, "score", X, y, weights)


def test_r2_fits_each_tree_to_rows_drawn_by_the_rounds_weights():
    model = Regressor(n_estimators=8, random_state=0)
    X, y = problem_for(model)
    weights = np.ones(len(y))
    for tree, seed in zip(model.fit(X, y).trees_, draw_seeds(0, 8), strict=True):
        rows = np.repeat(
            range(len(y)), weighted_bootstrap_counts(weights, len(y), seed).astype(int)
        )
        single = ft.DecisionTreeRegressor(max_depth=3).fit(X.iloc[rows], y[rows])
        assert_same_tree(tree, single.tree_, SHAPE)
        losses = np.abs(single.predict(X) - y)
        losses /= losses.max()
        error = np.average(losses, weights=weights)
        weights = weights * (error / (1 - error)) ** (1 - losses)


@pytest.mark.parametrize(
    "weights", [[1], [0, 0, 5, 0], [3, 0, 1, 1e-9, 0, 4, 0], [*[1] * 30, 900, *[1] * 30]], ids=len
)
def test_rows_are_drawn_in_proportion_to_their_weights(weights):
    weights, n_draws = np.array(weights, float), 200_000
    counts, expected = (
        weighted_bootstrap_counts(weights, n_draws, 1),
        weights / weights.sum() * n_draws,
    )
    assert counts.sum() == n_draws
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_r2_scores_as_scikit_learn_does():
    X, y = sklearn.datasets.make_friedman1(3000, 5, noise=1, random_state=0)
    ours, theirs = (
        [
            cls(n_estimators=20, random_state=seed).fit(X[:500], y[:500]).score(X[500:], y[500:])
            for seed in range(5)
        ]
        for cls in (Regressor, sklearn.ensemble.AdaBoostRegressor)
    )
    assert np.mean(ours) == pytest.approx(np.mean(theirs), abs=0.02)


@both
def test_a_perfect_tree_ends_the_rounds(cls):
    model = cls(random_state=0).fit([[0], [1]] * 20, [0, 1] * 20)
    assert (model.estimator_errors_.tolist(), model.estimator_weights_.tolist()) == ([0], [1])


@both
def test_a_useless_first_tree_is_the_model(cls):
    model = cls(random_state=0).fit([[0]] * 400, [0, 1] * 200)
    assert model.estimator_weights_.tolist() == [1]
    assert model.estimator_errors_[0] >= 0.5


@pytest.mark.parametrize("y", [[0] * 7 + [1] * 3, [0] * 5 + [1] * 4 + [2] * 2], ids=len)
def test_a_later_tree_at_chance_is_dropped(y):
    model = Classifier().fit(np.ones((len(y), 1)), y)
    errors = model.estimator_errors_
    assert errors[0] == pytest.approx(np.mean(np.array(y) != 0))
    assert (errors < 1 - 1 / len(set(y)) - 1e-13).all()
    assert len(errors) < 50
    assert model.predict([[1]]) == [0]


def test_a_class_of_no_weight_does_not_raise_the_votes():
    X, y = problem_for(Classifier())
    expected = Classifier(n_estimators=5).fit(X[y < 2], y[y < 2]).estimator_weights_
    assert_allclose(
        Classifier(n_estimators=5).fit(X, y, 1.0 * (y < 2)).estimator_weights_, expected
    )


@both
@pytest.mark.parametrize("rate", [1e-100, 1, 50, 1e6])
@pytest.mark.parametrize(("usual", "odd"), [(1, 1), (1, 1e-310), (1e300, 1e-300), (1e-311, 1e-320)])
def test_extreme_weights_and_rates_leave_a_finite_model(cls, rate, usual, odd):
    X, is_odd = np.arange(40)[:, None], np.arange(40) == 3
    y = (X[:, 0] > 20) | is_odd  # the first tree is wrong about that row alone
    model = cls(n_estimators=6, learning_rate=rate, random_state=0)
    model.fit(X, y * 1, np.where(is_odd, odd, usual))
    assert np.isfinite(model.estimator_weights_).all()
    assert np.isfinite(getattr(model, "predict_proba", model.predict)(X)).all()
    assert model.feature_importances_ == [1]


@both
def test_stages_take_one_row_or_none(cls):
    model = cls(n_estimators=4, random_state=0)
    X, y = problem_for(model)
    stages = np.array(list(model.fit(X, y).staged_predict(X)))
    assert_array_equal(list(model.staged_predict(X.to_dict("records")[0])), stages[:, :1])
    assert_array_equal(list(model.staged_predict(X[:0])), stages[:, :0])


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Classifier(learning_rate=0), [0, 1], "learning_rate must"),
        (Regressor(learning_rate=np.nan), [0, 1], "learning_rate must"),
        (Regressor(loss="huber"), [0, 1], "loss must"),
        (Regressor(), [[0, 1], [1, 0]], "one output; y has 2"),
        (Classifier(ft.DecisionTreeClassifier(max_depth=0)), [0, 1], "max_depth must"),
        (Regressor(ft.C45Classifier()), [0, 1], "regression tree; got fasttree's C45"),
        (Classifier(sklearn.tree.DecisionTreeClassifier()), [0, 1], "got sklearn's"),
        (Classifier(ft.RandomForestClassifier()), [0, 1], "classification tree"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(model, y, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        model.fit([[0], [1]], y)


@pytest.mark.parametrize("member", [None, ft.C45Classifier(max_depth=2)], ids=repr)
def test_few_rows_to_a_class_give_the_same_trees_from_sorted_lists(member, monkeypatch):
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, 600)
    y = targets_for("gini", rng, X, 40)
    model = ft.AdaBoostClassifier(member, n_estimators=6)
    listed = model.fit(as_frame(X), y).trees_
    monkeypatch.setattr("fasttree._estimators.tree.builder._MIN_ROWS_PER_CLASS_FOR_HISTOGRAMS", 0)
    assert len(listed) == 6
    for tree, other in zip(listed, model.fit(as_frame(X), y).trees_, strict=True):
        assert_same_tree(tree, other, SHAPE)


@both
def test_equal_columns_win_ties_equally_often(cls):
    x = np.random.default_rng(0).normal(size=300)
    y = np.sin(3 * x) > 0 if cls is Classifier else np.sin(3 * x)
    models = [cls(random_state=seed).fit(np.c_[x, x, x], y) for seed in range(4)]
    columns = np.concatenate([tree.feature for model in models for tree in model.trees_])
    assert_allclose(np.bincount(columns[columns >= 0]) / np.sum(columns >= 0), 1 / 3, atol=0.1)
    assert not np.array_equal(models[0].feature_importances_, models[1].feature_importances_)


def test_a_classifier_without_a_seed_breaks_ties_as_seed_0_does():
    x = np.random.default_rng(0).normal(size=300)
    models = [Classifier(random_state=s).fit(np.c_[x, x], np.sin(3 * x) > 0) for s in (None, 0)]
    assert_array_equal(*([tree.feature for tree in model.trees_] for model in models))


@pytest.mark.parametrize("n_rounds", [1, 2, 16, 37])
def test_each_stage_of_r2_is_the_model_of_so_many_rounds(monkeypatch, n_rounds):
    monkeypatch.setattr("fasttree._model.tree_model._MAX_LEAVES_AT_ONCE", 1000)  # several blocks
    X, y = sklearn.datasets.make_friedman1(300, noise=1, random_state=0)
    stages = list(Regressor(n_estimators=37, random_state=0).fit(X, y).staged_predict(X))
    shorter = Regressor(n_estimators=n_rounds, random_state=0).fit(X, y)
    assert_array_equal(stages[n_rounds - 1], shorter.predict(X))


def test_equal_columns_of_a_very_wide_table_share_the_trees():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((300, 1500), density=0.01, rng=rng).toarray()
    X[:, 700] = X[:, 701] = rng.normal(size=300)
    y = np.sin(3 * X[:, 700]) > 0
    dense, sparse = (
        ft.AdaBoostClassifier(n_estimators=60).fit(form(X), y)
        for form in (np.asarray, scipy.sparse.csc_array)
    )
    assert dense.feature_importances_[700:702].min() > 0.2
    np.testing.assert_allclose(sparse.feature_importances_, dense.feature_importances_)


@both
def test_assigned_votes_decide_the_predictions(cls):
    X, y = problem_for(cls())
    model = cls(n_estimators=4, random_state=0).fit(X, y)
    last = model.estimators_[3].predict(X)
    assert not np.array_equal(model.predict(X), last)
    model.estimator_weights_ = [1, 1, 1, 9]
    assert_array_equal(model.predict(X), last)
    with pytest.raises(ValueError, match="read-only"):
        model.estimator_weights_[0] = 20
    with pytest.raises(ValueError, match="a positive number for each tree"):
        model.estimator_weights_ = [1, 1, 0, 9]
