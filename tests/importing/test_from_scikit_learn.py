"""An imported model predicts as scikit-learn itself does."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone

import fasttree as ft
from helpers.imported import (
    BINARY,
    CLASSES,
    COMPLETE,
    FRAME,
    FRAME_VALUES,
    NUMBERS,
    POSITIVE,
    VALUES,
    rows_at,
    with_other_categories,
)

pytestmark = pytest.mark.usefixtures("one_openmp_thread")

WORDS = np.array(["low", "mid", "high"])[CLASSES]
FEW = {"n_estimators": 5, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "min_samples_leaf": 3}


def assert_same(model, source, X):
    for method in "predict", "predict_proba", "decision_function":
        assert hasattr(model, method) == hasattr(source, method)
        if not hasattr(source, method):
            continue
        found, expected = getattr(model, method)(X), getattr(source, method)(X)
        if method == "predict" and hasattr(source, "classes_"):
            assert_array_equal(found, expected)
        else:
            join = np.hstack if isinstance(expected, list) else np.asarray
            assert_allclose(join(found), join(expected), 1e-12, 1e-13)


def rows_for(members, missing):
    columns = np.concatenate([each.tree_.feature for each in members])
    return rows_at(columns, np.concatenate([each.tree_.threshold for each in members]), missing)


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (tree.DecisionTreeClassifier(class_weight={"low": 3}), WORDS),
        (tree.DecisionTreeClassifier(max_leaf_nodes=20, monotonic_cst=[0, 0, 1, 0, 0]), BINARY),
        (tree.DecisionTreeClassifier(max_depth=4), np.c_[BINARY, CLASSES]),
        (tree.DecisionTreeClassifier(max_depth=4), np.c_[BINARY, CLASSES == 1]),
        (tree.DecisionTreeClassifier(), BINARY * 0),
        (tree.ExtraTreeClassifier(random_state=np.random.RandomState(0)), BINARY),
        (tree.DecisionTreeRegressor(ccp_alpha=0.01), np.c_[VALUES, POSITIVE]),
        (tree.ExtraTreeRegressor(criterion="poisson", random_state=0), POSITIVE),
        (ensemble.RandomForestClassifier(**FEW, class_weight="balanced_subsample"), WORDS),
        (ensemble.RandomForestRegressor(**FEW, max_samples=0.5), VALUES),
        (ensemble.ExtraTreesClassifier(**FEW), np.c_[BINARY, CLASSES]),
        (ensemble.ExtraTreesRegressor(**FEW), np.c_[VALUES, POSITIVE]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_trees_and_forests_become_fasttree_s_own(source, y, tmp_path):
    missing = source.monotonic_cst is None
    source = clone(source).fit(NUMBERS if missing else COMPLETE, y)
    model, X = ft.from_model(source), rows_for(getattr(source, "estimators_", [source]), missing)
    assert type(model).__name__ == type(source).__name__.replace(
        "ExtraTreeC", "DecisionTreeC"
    ).replace("ExtraTreeR", "DecisionTreeR")
    for rows in X, X.astype(np.float32), X[:1], scipy.sparse.csr_matrix(np.nan_to_num(X)):
        assert_same(model, source, rows)
    assert_allclose(model.feature_importances_, source.feature_importances_, atol=1e-9)
    model.save(tmp_path / "model")
    assert_same(ft.load(tmp_path / "model"), source, X)
    assert_same(pickle.loads(pickle.dumps(model)), source, X)
    assert clone(model).fit(COMPLETE, y).score(COMPLETE, y) > 0.5


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (ensemble.GradientBoostingClassifier(**FEW), WORDS),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), CLASSES > 0),
        (ensemble.GradientBoostingClassifier(**FEW, init="zero", learning_rate=0), BINARY),
        (ensemble.GradientBoostingClassifier(n_iter_no_change=1, tol=0.1), CLASSES > 0),
        (ensemble.GradientBoostingRegressor(**FEW, subsample=0.5), VALUES),
        (ensemble.GradientBoostingRegressor(**FEW, loss="quantile"), VALUES),
    ],
    ids=lambda value: type(value).__name__,
)
def test_gradient_boosting(source, y):
    model = ft.from_model(source := clone(source).fit(COMPLETE, y))
    assert_same(model, source, rows_for(source.estimators_.ravel(), missing=False))
    assert_allclose(model.feature_importances_, source.feature_importances_, atol=0.01)


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (ensemble.HistGradientBoostingClassifier(**HISTOGRAM), WORDS),
        (ensemble.HistGradientBoostingClassifier(**HISTOGRAM, categorical_features=[4]), BINARY),
        (ensemble.HistGradientBoostingRegressor(**HISTOGRAM, categorical_features=[1, 4]), VALUES),
        (ensemble.HistGradientBoostingRegressor(**HISTOGRAM, loss="gamma"), POSITIVE),
    ],
    ids=lambda value: type(value).__name__,
)
def test_histogram_boosting(source, y):
    model = ft.from_model(source := clone(source).fit(NUMBERS, y))
    thresholds = np.concatenate([each.nodes for (each, *_) in source._predictors])["num_threshold"]
    assert_same(
        model, source, rows_at(np.arange(5).repeat(len(thresholds)), np.tile(thresholds, 5))
    )


def test_histogram_boosting_matches_categories_by_name():
    source = ensemble.HistGradientBoostingRegressor(**HISTOGRAM).fit(FRAME, FRAME_VALUES)
    assert_same(ft.from_model(source), source, with_other_categories(FRAME, ["OSLO", "Cork"]))


def test_an_imported_tree_can_be_read_and_pruned():
    X = FRAME[["net income", "owner"]]
    source = tree.DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, WORDS)
    model = ft.from_model(source)
    assert "net income <= " in model.to_text()
    halves = ft.from_model(tree.DecisionTreeRegressor().fit([[2], [3]], [0, 1]))
    assert "x[0] <= 2.5:" in halves.to_text()
    assert "x[0] <= 2.5000001192092896:" in halves.to_text(exact=True)
    assert_allclose(
        model.shap_values(X).sum(1) + model.expected_value_, source.predict_proba(X), atol=1e-12
    )
    pruned = ft.from_model(clone(source).set_params(ccp_alpha=0.01).fit(X, WORDS))
    assert model.prune_cost_complexity(0.01).to_text() == pruned.to_text()


def test_what_cannot_be_matched_is_refused_by_name():
    boosted = ensemble.GradientBoostingRegressor(**FEW, init=tree.DecisionTreeRegressor())
    with pytest.raises(ValueError, match="an init whose predictions vary, such as DecisionTree"):
        ft.from_model(boosted.fit(COMPLETE, VALUES))
    with pytest.raises(TypeError, match="got sklearn's AdaBoostRegressor"):
        ft.from_model(ensemble.AdaBoostRegressor())
    with pytest.raises(ft.NotFittedError):
        ft.from_model(ensemble.RandomForestRegressor())

    class Doubled(tree.DecisionTreeRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(ValueError, match="a subclass that has its own predict"):
        ft.from_model(Doubled().fit(COMPLETE, VALUES))
