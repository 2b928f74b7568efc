"""Ensembles keep groups and copies together, in pruning and in out-of-bag figures."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft

RNG = np.random.default_rng(0)
PERSON = RNG.permutation(np.repeat(range(80), 6))
X = RNG.normal(size=(80, 3))[PERSON] + RNG.normal(0, 1e-3, (480, 3))
Y = RNG.integers(0, 2, 80)[PERSON]  # it can be learned only by recognising the person


@pytest.mark.parametrize(
    "model",
    [
        ft.BaggingClassifier(ft.DecisionTreeClassifier(ccp_alpha="cv_1se")),
        ft.BaggingClassifier(ft.C45Classifier(pruning="reduced_error")),
        ft.BaggingRegressor(ft.DecisionTreeRegressor(ccp_alpha="cv")),
        ft.AdaBoostClassifier(ft.DecisionTreeClassifier(ccp_alpha="cv_1se")),
        ft.AdaBoostRegressor(ft.DecisionTreeRegressor(ccp_alpha="cv")),
    ],
    ids=repr,
)
def test_members_hold_out_whole_groups(model):
    def count_leaves(groups):
        model.set_params(n_estimators=3, random_state=0).fit(X, Y, groups=groups)
        return np.mean([tree.n_leaves for tree in model.trees_])

    assert count_leaves(PERSON) < count_leaves(None) / 2


@pytest.mark.parametrize("weights", [None, 1 + np.arange(480) % 2], ids=["", "weights"])
def test_a_row_is_out_of_bag_only_with_its_whole_group(bagged, weights):
    bagged.set_params(n_estimators=40, bootstrap=True, oob_score=True)
    assert bagged.fit(X, Y, weights).oob_score_ > 0.8
    chance = 0.5 if hasattr(bagged, "predict_proba") else 0
    assert bagged.fit(X, Y, weights, groups=PERSON).oob_score_ < chance + 0.2


def test_groups_are_held_out_without_replacement_too():
    model = ft.BaggingClassifier(None, 40, bootstrap=False, max_samples=0.95, oob_score=True)
    assert model.set_params(random_state=0).fit(X, Y, groups=PERSON).oob_score_ < 0.7


@pytest.mark.parametrize("n_copies", [2, 8])
def test_copies_do_not_flatter_out_of_bag_figures(n_copies):
    rng = np.random.default_rng(1)
    rows = rng.permutation(np.repeat(range(200), n_copies))
    model = ft.RandomForestClassifier(oob_score=True, oob_importance=True, random_state=0)
    model.fit(rng.normal(size=(200, 4))[rows], rng.integers(0, 2, 200)[rows])
    assert model.oob_score_ == pytest.approx(0.5, abs=0.1)
    assert np.abs(model.oob_importances_).max() < 0.05


@pytest.mark.parametrize("weights", [None, 1 + np.arange(480) % 2], ids=["", "weights"])
@pytest.mark.parametrize("groups", [None, PERSON], ids=["copies", "groups"])
def test_neither_groups_nor_asking_for_a_score_changes_the_trees(groups, weights):
    copies = np.random.default_rng(2).normal(size=(80, 3))[PERSON]
    model = ft.RandomForestRegressor(40, random_state=0)
    expected = model.fit(copies, Y, weights).predict(X)
    model.set_params(oob_score=True, oob_importance=True).fit(copies, Y, weights, groups=groups)
    assert_array_equal(model.predict(X), expected)
    assert model.oob_score_ < 0.2


def test_the_score_of_groups_is_that_of_new_groups():
    rng = np.random.default_rng(3)
    person = np.r_[np.repeat(range(600), 5), 600:3600]
    traits = rng.normal(size=(3600, 5))
    table, y = traits[person], (traits.sum(axis=1) + rng.normal(size=3600))[person]
    model = ft.RandomForestRegressor(60, max_features=2, oob_score=True, random_state=0)
    model.fit(table[:3000], y[:3000], groups=person[:3000])
    assert model.oob_score_ == pytest.approx(model.score(table[3000:], y[3000:]), abs=0.05)


def test_a_few_copies_leave_no_row_without_a_prediction():
    rng, rows = np.random.default_rng(4), np.r_[:1000, [0] * 7]
    model = ft.RandomForestRegressor(40, oob_score=True, random_state=0)
    model.fit(rng.normal(size=(1000, 3))[rows], rng.normal(size=1000)[rows])
    assert np.isfinite(model.oob_prediction_).all()
