"""The isolation forest, against scikit-learn's and on raw tables."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import fasttree as ft
from fasttree._core.ensemble.small_samples import draw_by_weight, draw_uniformly
from fasttree._estimators.isolation.train import IsolationGrower

RNG = np.random.default_rng(0)
X = np.vstack([RNG.normal(size=(1900, 6)), RNG.uniform(-3.5, 3.5, (100, 6))])
IS_OUTLIER = np.arange(2000) >= 1900
TABLE = pd.DataFrame(
    {
        "amount": RNG.normal(100, 10, 2000),
        "shop": RNG.choice(["north", "south", "web"], 2000, p=[0.5, 0.49, 0.01]),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 300, 2000), "D"),
    }
)


@pytest.mark.filterwarnings("ignore:.*does not inherit from `sklearn.base.BaseEstimator`")
def test_estimator_checks_pass():
    results = check_estimator(ft.IsolationForest(n_estimators=12), on_skip=None, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert {name: e for name, e in failed.items() if "weight_equivalence" not in name} == {}
    assert "check_outliers_train" in {r["check_name"] for r in results}


def test_scores_are_close_to_scikit_learns():
    ours, theirs = (
        cls(n_estimators=300, random_state=0).fit(X).score_samples(X)
        for cls in (ft.IsolationForest, sklearn.ensemble.IsolationForest)
    )
    assert np.corrcoef(ours, theirs)[0, 1] > 0.97
    assert np.median(ours) == pytest.approx(np.median(theirs), abs=0.01)
    areas = [sklearn.metrics.roc_auc_score(IS_OUTLIER, -scores) for scores in (ours, theirs)]
    assert areas[0] > areas[1] - 0.005


@pytest.mark.parametrize(
    "change",
    [{"shop": "web"}, {"shop": "moon"}, {"shop": None}, {"amount": 900.0}, {"amount": None},
     {"day": pd.Timestamp("2090-01-01")}],
    ids=str,
)  # fmt: skip
def test_one_odd_value_makes_a_row_unusual_and_shap_names_it(change):
    model = ft.IsolationForest(random_state=0).fit(TABLE)
    row = {"amount": 100.0, "shop": "north", "day": pd.Timestamp("2024-06-01")}
    assert (model.predict(row), model.predict(row | change)) == (1, -1)
    assert [TABLE.columns[model.shap_values(row | change).argmin()]] == list(change)


def test_an_unseen_category_is_more_unusual_than_a_rare_one():
    model = ft.IsolationForest(random_state=0).fit(TABLE)
    rows = TABLE.iloc[[0] * 3].assign(shop=["moon", "web", "north"])
    assert (np.diff(model.score_samples(rows)) > 0).all()


def test_contamination_is_the_fraction_that_is_flagged():
    model = ft.IsolationForest(contamination=0.05, random_state=0)
    assert (model.fit_predict(X) == -1).sum() == 100
    model.offset_ = -0.45
    assert_array_equal(model.predict(X) == -1, model.score_samples(X) < -0.45)


def test_a_warm_start_grows_the_same_forest():
    whole = ft.IsolationForest(n_estimators=9, random_state=0).fit(TABLE)
    model = ft.IsolationForest(n_estimators=4, random_state=0, warm_start=True).fit(TABLE)
    model.set_params(n_estimators=9).fit(TABLE)
    assert_array_equal(model.score_samples(TABLE), whole.score_samples(TABLE))


def test_each_tree_sees_only_its_rows_and_columns():
    weights = np.arange(2000) % 2
    model = ft.IsolationForest(n_estimators=5, max_samples=50, max_features=2, random_state=0)
    model.fit(X, sample_weight=weights)
    drawn = model.trees_, model.estimators_samples_, model.estimators_features_
    for tree, rows, features in zip(*drawn, strict=True):
        assert len(set(rows)) == 50
        assert weights[rows].all()
        assert set(tree.feature) - {-1} == set(features)
        is_leaf = tree.feature < 0
        counts = np.bincount(tree.apply(X[rows]), minlength=tree.n_nodes)
        assert_array_equal(counts[is_leaf], tree.n_samples[is_leaf])
    lengths = np.mean([member.predict(X) for member in model], axis=0)
    assert_allclose(-(2**-lengths), model.score_samples(X))


def test_rows_are_drawn_with_the_right_probabilities():
    uniform = np.bincount(np.concatenate([draw_uniformly(5, 2, seed) for seed in range(4000)]))
    assert_allclose(uniform / 4000, 0.4, atol=0.03)
    weights = np.array([1.0, 1.0, 2.0])
    drawn = [draw_by_weight(weights, weights.cumsum(), 2, seed) for seed in range(4000)]
    assert_allclose(np.bincount(np.concatenate(drawn)) / 4000, [7 / 12, 7 / 12, 5 / 6], atol=0.03)


def test_ctrl_c_keeps_the_finished_trees(monkeypatch):
    grow, grown = IsolationGrower._grow_tree, []

    def interrupt_the_fourth(*arguments):
        if len(grown) == 3:
            raise KeyboardInterrupt
        grown.append(grow(*arguments))
        return grown[-1]

    expected = ft.IsolationForest(n_estimators=3, random_state=0).fit(X).score_samples(X)
    monkeypatch.setattr(IsolationGrower, "_grow_tree", interrupt_the_fourth)
    model = ft.IsolationForest(random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    assert_array_equal(model.score_samples(X), expected)


@pytest.mark.parametrize("labels", [(False, True), (0, 1), (1, -1)], ids=str)
def test_the_report_matches_scikit_learns_metrics(labels):
    model, weights = ft.IsolationForest(random_state=0).fit(X), 1 + np.arange(2000) % 3
    report = ft.evaluate(model, X, np.array(labels)[IS_OUTLIER * 1], sample_weight=weights)
    for name, score in report.scores.items():
        found = model.predict(X) < 0 if name in ("precision", "recall") else -model.score_samples(X)
        metric = getattr(sklearn.metrics, f"{name}_score")
        assert score == pytest.approx(metric(IS_OUTLIER, found, sample_weight=weights))
    assert "2,000 rows, 100 outliers" in str(report)


def test_mistakes_are_named():
    for params in {"contamination": 0.7}, {"max_samples": 0}, {"max_features": 0}:
        with pytest.raises(ValueError, match=next(iter(params))):
            ft.IsolationForest(**params).fit(X)
    model = ft.IsolationForest(n_estimators=2).fit(X)
    with pytest.raises(ValueError, match="must mark each outlier"):
        ft.evaluate(model, X, np.where(IS_OUTLIER, "yes", "no"))
    with pytest.raises(ValueError, match="both outliers and other rows"):
        ft.evaluate(model, X, np.ones(2000))
