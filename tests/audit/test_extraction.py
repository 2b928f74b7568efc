"""Model extraction, evaluated on rows that the audit never saw."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn import tree as sklearn_tree

import fasttree as ft
from fasttree.audit import extract_tree
from helpers.tables import as_frame, data_file, mixed_numbers, targets_for


def problem(seed, n_rows=1500, n_categories=5, criterion="squared_error", width=1):
    """A frame with missing values and categories, its targets, and fresh rows."""
    rng = np.random.default_rng(seed)
    numbers = mixed_numbers(rng, 2 * n_rows, n_categories)
    X, y = as_frame(numbers, n_categories), targets_for(criterion, rng, numbers, width).squeeze()
    return X[:n_rows], y[:n_rows], X[n_rows:]


def counted(predict):
    def count(table):
        count.sizes.append(len(table))
        return predict(table)

    count.sizes = []
    return count


@pytest.mark.parametrize(("seed", "n_categories", "width"), [(0, 5, 1), (1, 40, 1), (2, 12, 2)])
def test_a_tree_is_copied_leaf_for_leaf(seed, n_categories, width):
    X, y, fresh = problem(seed, n_categories=n_categories, width=width)
    model = ft.DecisionTreeRegressor(max_leaf_nodes=300).fit(X, y)
    predict = counted(model.predict)
    found = extract_tree(predict, X)
    assert (found.method, found.exact, found.model.get_n_leaves()) == ("path-finding", True, 300)
    np.testing.assert_array_equal(found.model.predict(X), model.predict(X))
    assert np.mean(found.model.predict(fresh) == model.predict(fresh)) > 0.995
    assert found.n_queries == sum(predict.sizes) == sum(found.queries.values()) < 45_000
    assert len(predict.sizes) < 300
    assert found.agreement > 0.995


def test_leaves_that_no_given_row_reaches_are_found():
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(4000, 4))
    model = sklearn_tree.DecisionTreeRegressor(max_leaf_nodes=200, random_state=0)
    model.fit(X, rng.normal(size=4000))
    diagonal = np.repeat(np.arange(20)[:, None], 4, axis=1)
    copy = extract_tree(model.predict, diagonal).model
    everywhere = np.indices([20] * 4).reshape(4, -1).T
    np.testing.assert_array_equal(copy.predict(everywhere), model.predict(everywhere))
    assert copy.get_n_leaves() == 200


def test_a_scikit_learn_tree_with_missing_values_in_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    X[np.arange(1000), rng.integers(4, size=1000)] = np.nan
    model = sklearn_tree.DecisionTreeRegressor(max_leaf_nodes=100, random_state=0)
    found = extract_tree(model.fit(X, rng.normal(size=1000)).predict, X)
    np.testing.assert_array_equal(found.model.predict(X), model.predict(X))
    assert found.model.get_n_leaves() == 100


@pytest.mark.parametrize(
    "model", [ft.C45Classifier(min_samples_leaf=6), ft.DecisionTreeClassifier(min_samples_leaf=6)]
)
def test_probabilities_are_copied_though_leaves_share_or_average_them(model):
    X, y, fresh = problem(0, 1000, criterion="gini", width=5)
    model.fit(X, np.array(list("abcde"))[y])
    found = extract_tree(model.predict_proba, X, X_test=fresh)
    np.testing.assert_array_equal(found.model.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(found.model.predict(X), model.predict(X))
    assert found.exact
    is_same = np.isclose(found.model.predict_proba(fresh), model.predict_proba(fresh)).all(axis=1)
    assert is_same[fresh.notna().all(axis=1)].mean() > 0.98
    assert found.agreement == is_same.mean()
    assert found.fidelity == found.model.score(fresh, model.predict(fresh))


def test_dates_booleans_and_extreme_numbers_in_polars(tmp_path):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {
            "day": rng.integers(90, size=300).astype("M8[D]"),
            "moment": (17 * 10**17 + rng.integers(50, size=300)).astype("M8[ns]"),
            "flag": rng.choice([True, False, None], 300).tolist(),
            "word": rng.choice(["a", "b", "c", None], 300).tolist(),
            "huge": np.uint64(2**63) + rng.integers(9, size=300).astype(np.uint64),
            "far": rng.choice([-np.inf, np.inf, 1e308, *rng.random(20)], 300),
            "single": rng.random(300, np.float32),
        }
    )
    model = ft.DecisionTreeRegressor(max_leaf_nodes=120).fit(X, rng.normal(size=300))

    def predict(table):
        assert table.schema == X.schema
        return model.predict(table)

    copy = extract_tree(predict, X).model
    copy.save(tmp_path / "copy.ftree")
    loaded = ft.load(tmp_path / "copy.ftree")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.to_text() == copy.to_text()
    assert len(copy.to_rules()) == 120


def test_the_copy_has_the_rows_statistics_and_brief_thresholds():
    X = {"x": np.random.default_rng(0).random(200)}
    copy = extract_tree(lambda t: np.where(t["x"] <= 0.3, "low", "high"), X).model
    n_low = np.sum(X["x"] <= 0.3)
    assert copy.tree_.threshold[0] == 0.3
    rules = [(rule.prediction, rule.support) for rule in copy.to_rules()]
    assert rules == [("low", n_low), ("high", 200 - n_low)]
    assert copy.tree_.impurity[0] == pytest.approx(2 * n_low * (200 - n_low) / 200**2)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_array, np.ndarray.tolist, pd.DataFrame])
def test_the_function_gets_the_type_that_was_given(convert):
    rng = np.random.default_rng(0)
    X = convert(rng.normal(size=(100, 3)).clip(0))
    model = ft.DecisionTreeRegressor(max_leaf_nodes=20).fit(X, rng.normal(size=100))

    def predict(table):
        assert type(table) is type(X)
        return model.predict(table)

    np.testing.assert_array_equal(extract_tree(predict, X).model.predict(X), model.predict(X))


def test_integers_are_labels_unless_the_task_is_regression():
    X = np.arange(30).reshape(-1, 1)
    assert extract_tree(lambda t: t[:, 0] // 10, X).model.classes_.tolist() == [0, 1, 2]
    copy = extract_tree(lambda t: t[:, 0] // 10, X, task="regression").model
    assert isinstance(copy, ft.DecisionTreeRegressor)


def test_a_function_may_change_the_table_that_it_is_given():
    X = pd.DataFrame({"x": np.arange(20)})
    assert extract_tree(lambda t: t.pop("x") > 5, X, X_test=X).agreement == 1
    assert ft.audit.indirect_influence(lambda t: t.pop("x") > 5, X, X["x"] > 5).baseline == 1


def test_a_constant_function_is_one_leaf():
    found = extract_tree(lambda table: [2.5] * len(table), [[1, "a"], [2, "b"]])
    assert (found.model.get_n_leaves(), found.exact, found.agreement) == (1, True, 1)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (ft.RandomForestClassifier(n_estimators=20, random_state=0), "predict"),
        (ft.RandomForestRegressor(n_estimators=20, random_state=0), "predict"),
        (ft.GradientBoostingClassifier(n_estimators=30, random_state=0), "predict_proba"),
        (linear_model.LogisticRegression(), "predict"),
        (linear_model.Ridge(), "predict"),
    ],
)
def test_a_surrogate_beats_a_tree_fitted_to_the_given_rows(model, method, tmp_path):
    rng = np.random.default_rng(0)
    X, fresh = np.split(rng.normal(size=(3500, 5)), [500])
    y, classifies = X.sum(axis=1) + rng.normal(size=500), hasattr(model, "predict_proba")
    model.fit(X, y > 0 if classifies else y)
    found = extract_tree(getattr(model, method), X, X_test=fresh, max_leaf_nodes=128)
    assert (found.method, found.model.get_n_leaves()) == ("surrogate", 128)
    cls = sklearn_tree.DecisionTreeClassifier if classifies else sklearn_tree.DecisionTreeRegressor
    sklearn_copy = cls(max_leaf_nodes=128, random_state=0).fit(X, model.predict(X))
    found.model.save(tmp_path / "copy.ftree")
    fidelity = ft.load(tmp_path / "copy.ftree").score(fresh, model.predict(fresh))
    assert found.fidelity == pytest.approx(fidelity)
    assert (
        fidelity
        > max(sklearn_copy.score(fresh, model.predict(fresh)), found.baseline_fidelity) + 0.01
    )


@pytest.mark.parametrize("budget", [10, 200, 700, 2000, 3000, 6000])
def test_the_budget_is_kept(budget):
    X, y, _ = problem(0, 500)
    model = ft.DecisionTreeRegressor(max_leaf_nodes=50).fit(X, y)
    predict = counted(model.predict)
    found = extract_tree(predict, X, max_queries=budget)
    assert found.n_queries == sum(predict.sizes) <= budget
    assert found.exact == np.allclose(found.model.predict(X), model.predict(X))
    assert found.exact or budget < 6000


def test_a_function_of_an_ignored_column_is_not_called_exact():
    X = pd.DataFrame({"name": [f"n{i}" for i in range(40)], "x": [0, 1] * 20})
    with pytest.warns(ft.IgnoredColumnsWarning):
        found = extract_tree(lambda t: t["name"].str.len(), X, max_queries=1000)
    assert (found.exact, found.ignored) == (False, ["name"])
    assert "exact on the given rows      no" in str(found)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predict": "model"}, "or a function"),
        ({"predict": lambda t: None}, "expected 5 rows"),
        ({"predict": lambda t: np.full(len(t), np.inf)}, "NaN or infinite"),
        ({"predict": lambda t: [None] * len(t)}, "missing"),
        ({"predict": lambda t: np.ones((len(t), len(t)))}, "from its first predictions"),
        ({"predict": lambda t: np.full((len(t), 2), 0.5), "classes": [1, 2, 3]}, "for 3 classes"),
        ({"X": scipy.sparse.csr_array((5, 10**6))}, "up to 4,096 columns"),
        ({"max_queries": 3}, "max_queries must be"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes must be"),
        ({"X_test": np.ones((20, 3)), "max_queries": 20}, "leaves none"),
        ({"X_test": np.ones((20, 2))}, "2 features"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"predict": lambda t: t[:, 0], "X": np.arange(15.0).reshape(5, 3)} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        extract_tree(**arguments)


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize("name", ["C45", "RandomForest", "GradientBoosting"])
def test_the_raw_titanic_frame(name):
    X = pd.read_csv(data_file("csv/titanic_train.csv"))
    y, model = X.pop("Survived"), getattr(ft, f"{name}Classifier")()
    model.set_params(**{} if name == "C45" else {"n_estimators": 30, "random_state": 0})
    model.fit(X[::2], y[::2])
    found = extract_tree(model.predict_proba, X[::2], X_test=X[1::2], max_queries=50_000)
    assert found.exact == (name == "C45")
    assert found.fidelity >= max(found.baseline_fidelity, 0.9)
