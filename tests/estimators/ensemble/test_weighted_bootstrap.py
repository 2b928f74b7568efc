"""Bootstrap samples are drawn by weight, and out-of-bag figures still cover the heavy rows."""

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

import fasttree as ft


def imbalanced(rare):
    X, y = make_classification(
        6000, 6, n_informative=3, weights=[1 - rare], class_sep=0.4, flip_y=rare, random_state=0
    )
    return X[:1000], y[:1000], X[1000:], y[1000:]


@pytest.mark.parametrize("name", ["RandomForest", "ExtraTrees", "Bagging"])
def test_weights_raise_a_rare_classs_recall_as_in_scikit_learn(name):
    X, y, X_test, y_test = imbalanced(0.16)
    weights = compute_sample_weight("balanced", y)

    def recall(library, weights):
        model = getattr(library, f"{name}Classifier")(n_estimators=41, bootstrap=True)
        model.set_params(random_state=0).fit(X, y, sample_weight=weights)
        return recall_score(y_test, model.predict(X_test))

    ours = recall(ft, weights)
    assert ours > recall(ft, None) + 0.08
    assert ours == pytest.approx(recall(sklearn.ensemble, weights), abs=0.05)


def test_balanced_classes_are_drawn_as_their_weights_would_be():
    X, y, X_test, _ = imbalanced(0.16)
    model = ft.RandomForestClassifier(5, random_state=0)
    expected = model.fit(X, y, compute_sample_weight("balanced", y)).predict_proba(X_test)
    assert_allclose(
        model.set_params(class_weight="balanced").fit(X, y).predict_proba(X_test), expected
    )


def test_balanced_evens_the_total_weights_of_the_classes():
    X, y, *_ = imbalanced(0.16)
    model = ft.RandomForestClassifier(1, class_weight="balanced", bootstrap=False)
    assert_allclose(model.fit(X, y, np.where(y, 7, np.arange(1000) % 2)).trees_[0].value[0], 0.5)


def test_on_average_a_row_keeps_its_share_of_the_weight():
    y = np.arange(1000) % 4
    weights = np.array([0, 0.01, 1, 3])[y]  # the second is under the least rate of being drawn
    model = ft.RandomForestClassifier(200, max_depth=1, random_state=0).fit(y[:, None], y, weights)
    fractions = np.mean([tree.value[0] for tree in model.trees_], axis=0)
    assert_allclose(fractions, weights[:4] / weights[:4].sum(), rtol=0.05)


def test_a_row_of_no_weight_is_a_dropped_row():
    X, y, X_test, _ = imbalanced(0.16)
    weights, model = np.arange(1000) % 4, ft.RandomForestClassifier(5, random_state=0)
    kept = weights > 0
    expected = model.fit(X[kept], y[kept], weights[kept]).predict_proba(X_test)
    assert_array_equal(model.fit(X, y, weights).predict_proba(X_test), expected)


def test_one_very_heavy_row_does_not_crowd_out_the_others():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    model = ft.RandomForestClassifier(20, random_state=0).fit(X, X[:, 0] > 0, [1e9] + [1] * 999)
    assert model.score(-X, X[:, 0] < 0) > 0.9


@pytest.mark.filterwarnings("error")
def test_out_of_bag_figures_cover_a_class_that_every_tree_would_draw():
    X, y, X_test, y_test = imbalanced(0.04)
    model = ft.RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0)
    out_of_bag = model.fit(X, y).oob_decision_function_[:, 1]
    assert model.oob_score_ == pytest.approx(model.score(X_test, y_test), abs=0.02)
    held_out = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
    assert roc_auc_score(y, out_of_bag) == pytest.approx(held_out, abs=0.12)


def test_out_of_bag_importance_sees_the_column_of_a_heavy_rare_class():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = X[:, 0] > 1.7
    model = ft.RandomForestClassifier(30, class_weight="balanced", oob_importance=True)
    importances = model.set_params(random_state=0).fit(X, y).oob_importances_
    assert_allclose(importances, [2 * y.mean() * (1 - y.mean()), 0], atol=0.015)


def test_out_of_bag_figures_after_a_warm_start_need_the_same_weights():
    X, y, *_ = imbalanced(0.16)
    model = ft.RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, y, 1 + y)
    with pytest.raises(ValueError, match="same rows and weights"):
        model.set_params(n_estimators=4, oob_score=True).fit(X, y, 2 - y)
