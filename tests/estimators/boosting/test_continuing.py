"""Truncating a boosted model, and continuing it on other rows."""

import copy
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.pickle_cases import table as released_table

Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor
RELEASED = sorted((Path(__file__).parents[2] / "models").glob("*/GradientBoosting*.ftree"))
SIZES = ["xs", "s", "m", "l", "xl"]
EFFECTS = np.random.default_rng(0).normal(size=(2, 200))


def problem(seed, first=0, n=1200, sizes=(0, 1, 3)):
    """Shops and towns are numbered from ``first``. Some towns occur once, so are pooled."""
    rng = np.random.default_rng(seed)
    shop, town = first + rng.integers(0, 40, (2, n))
    x, size, is_rare = rng.normal(size=n), rng.choice(sizes, n), rng.random(n) < 0.1
    towns = [f"rare {seed} {i}" if is_rare[i] else f"town {t}" for i, t in enumerate(town)]
    X = pd.DataFrame({"x": x, "shop": [f"shop {s}" for s in shop], "town": towns})
    X["size"] = pd.Categorical.from_codes(size, SIZES, ordered=True).remove_unused_categories()
    X.loc[rng.random(n) < 0.05, "shop"] = None
    y = x + EFFECTS[0, shop] + np.where(is_rare, 2, EFFECTS[1, town]) + size / 2
    return X, y + rng.normal(size=n) / 4


def labels(y):
    return np.array(["a", "b", "c"])[np.digitize(y, [0, 1.5])]


OLD, NEW = problem(1), problem(2, first=20, sizes=range(5))
PROBES = pd.concat([OLD[0][:150], NEW[0][:150], problem(3, first=40, n=150)[0]], ignore_index=True)
QUICK = {"learning_rate": 0.4, "n_iter_no_change": 3}


def reloaded(model, tmp_path):
    model.save(tmp_path / "model")
    return ft.load(tmp_path / "model")


def scores(model, X=PROBES):
    return getattr(model, "decision_function", model.predict)(X)


def assert_is_consistent(model, tmp_path):
    expected = scores(model)
    assert_array_equal(scores(reloaded(model, tmp_path)), expected)
    assert_array_equal(scores(pickle.loads(pickle.dumps(model))), expected)
    explained = model.shap_values(PROBES[::20]).sum(axis=1) + model.expected_value_
    assert_allclose(explained, expected[::20], atol=1e-9)
    database = sqlite3.connect(":memory:")
    PROBES.to_sql("probes", database)
    found = [row[0] for row in database.execute(model.to_sql("probes"))]
    database.close()
    assert found == pytest.approx(model.predict(PROBES).tolist())


@pytest.mark.parametrize("classifies", [False, True])
def test_a_truncated_model_is_a_stage(classifies, tmp_path):
    cls, y = (Classifier, labels(OLD[1])) if classifies else (Regressor, OLD[1])
    model = cls(**QUICK).fit(OLD[0], y)
    stages = list(getattr(model, "staged_decision_function", model.staged_predict)(PROBES))
    for whole in model, reloaded(model, tmp_path):
        for n in 1, 4, len(stages):
            short = whole.truncate(n)
            assert_allclose(scores(short), stages[n - 1], rtol=0, atol=1e-13)
            assert short.n_iter_ == short.params_["n_estimators"] == n
            assert_array_equal(short.validation_loss_, model.validation_loss_[:n])
    assert_is_consistent(model.truncate(4), tmp_path)
    assert_allclose(scores(model), stages[-1], rtol=0, atol=1e-13)


def test_a_truncated_model_has_the_history_of_its_rounds(tmp_path):
    model = Regressor(n_estimators=6, scoring="mae", early_stopping=False)
    model.fit(*OLD, X_val=[NEW[0], OLD[0]], y_val=[NEW[1], OLD[1]])
    found = reloaded(model.truncate(2), tmp_path).validation_history_[1]["mae"]
    assert_array_equal(found, model.validation_history_[1]["mae"][:2])


def test_a_truncated_model_equals_a_shorter_fit():
    params = {"target_statistics": True, "subsample": 0.8}
    short = Regressor(n_estimators=12, **params).fit(*OLD).truncate(5)
    fitted = Regressor(n_estimators=5, **params).fit(*OLD)
    assert_array_equal(scores(short), scores(fitted))
    assert_array_equal(short.train_loss_, fitted.train_loss_)
    assert_allclose(short.feature_importances_, fitted.feature_importances_, rtol=1e-6)


@pytest.mark.parametrize("n_rounds", [0, 4, -1, 1.5, None])
def test_truncate_needs_a_round_that_there_is(n_rounds):
    with pytest.raises((TypeError, ValueError), match="n_rounds"):
        Regressor(n_estimators=3).fit(*OLD).truncate(n_rounds)


@pytest.mark.parametrize("path", RELEASED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_released_file_is_truncated_and_continued(path):
    model, X = ft.load(path), released_table(range(100, 300))
    X = {name: X[name] for name in model.feature_names_in_}
    n, importances, y = model.n_iter_, model.feature_importances_, model.predict(X)[::-1]
    expected = scores(model, X)
    model.set_params(warm_start=True, n_estimators=n + 3).fit(X, y)
    assert model.n_iter_ == n + 3
    assert_array_equal(scores(model.truncate(n), X), expected)
    assert_allclose(model.truncate(n).feature_importances_, importances, atol=1e-9)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("classifies", [False, True])
def test_the_default_model_goes_on_with_new_categories(classifies, is_loaded, tmp_path):
    cls, target = (Classifier, labels) if classifies else (Regressor, np.asarray)
    model = cls(warm_start=True, **QUICK).fit(OLD[0], target(OLD[1]))
    model = reloaded(model, tmp_path) if is_loaded else model
    row = PROBES.iloc[160].to_dict()
    before, expected, expected_row = copy.copy(model), scores(model), scores(model, row)
    reordered = NEW[0][NEW[0].columns[::-1]]
    model.set_params(n_jobs=2).fit(reordered, target(NEW[1]))

    assert_array_equal(scores(model.truncate(before.n_iter_)), expected)
    assert_array_equal(scores(before, row), expected_row)
    assert_allclose(
        model.truncate(before.n_iter_).feature_importances_, before.feature_importances_
    )
    X, y = problem(4, first=20, sizes=range(5))
    assert model.score(X, target(y)) > before.score(X, target(y)) + 0.1
    assert_is_consistent(model, tmp_path)
    before.set_params(n_jobs=1).fit(NEW[0], target(NEW[1]))
    assert_array_equal(scores(before), scores(model))


def test_a_continued_model_exports_to_onnx():
    runtime = pytest.importorskip("onnxruntime")
    model = Regressor(n_estimators=6, target_statistics=True, warm_start=True).fit(*OLD)
    model.set_params(n_estimators=12).fit(*NEW)
    X = PROBES.dropna()
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    found = session.run(None, {name: np.asarray(X[name]) for name in X})[0]
    assert_allclose(found.ravel(), model.predict(X))


@pytest.mark.parametrize("seed", range(4))
def test_every_earlier_fit_stays_as_it_was(seed, tmp_path):
    rng, found = np.random.default_rng(seed), []
    model = Regressor(warm_start=True, target_statistics=seed % 2 == 0)
    for step in range(1, 5):
        sizes = np.sort(rng.choice(5, 3, replace=False))
        X, y = problem(10 * seed + step, rng.integers(40), 800, sizes)
        weights = (X["town"] != X["town"].mode()[0]) * rng.random(len(y))
        model.set_params(n_estimators=4 * step).fit(X, y, weights)
        found.append(scores(model))
        model = reloaded(model, tmp_path) if rng.random() < 0.5 else model
    assert_array_equal(list(model.staged_predict(PROBES))[3::4], found)


@pytest.mark.parametrize("first", [0, 1000, 2000], ids=["same", "overlapping", "new"])
def test_no_row_is_encoded_with_its_own_target(first):
    """With one split a tree, only a leak could fit much of a target that is noise."""
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"id": pd.Categorical(rng.integers(0, 1500, 4000))}), rng.normal(size=4000)
    params = {"max_leaf_nodes": 2, "min_samples_statistic": 1, "learning_rate": 0.5}
    model = Regressor(n_estimators=1, warm_start=True, **params).fit(X[:2000], y[:2000])
    rows = slice(first, first + 2000)
    model.set_params(n_estimators=8).fit(X[rows], y[rows])
    assert model.train_loss_[-1] > 0.85 * y[rows].var()
    n_tables = 1 if first == 0 else 2
    assert len(model._schema.derived.sources) == n_tables
    columns = np.concatenate([tree.feature for tree in model.trees_[1:]])
    assert not np.isin(columns, [1, 2] * (n_tables - 1)).any()


@pytest.mark.parametrize(
    ("declared", "expected"),
    [(SIZES, SIZES), (SIZES[::-1], None), (None, None)],
    ids=["same order", "other order", "text"],
)
def test_a_new_ordered_category_takes_its_declared_place(declared, expected):
    model = Regressor(n_estimators=10, warm_start=True).fit(*OLD)
    sizes, before = NEW[0]["size"].astype(str), scores(model)
    X = NEW[0].assign(size=pd.Categorical(sizes, declared, ordered=True) if declared else sizes)
    feature = model.set_params(n_estimators=12).fit(X, NEW[1])._schema.features[3]
    assert (feature.categories if feature.ordered else None) == expected
    assert_array_equal(scores(model.truncate(10)), before)


def test_a_constrained_column_cannot_gain_a_category():
    model = Regressor(n_estimators=3, monotonic_cst={"size": 1}, warm_start=True).fit(*OLD)
    assert model.set_params(n_estimators=5).fit(*problem(2, first=20)).n_iter_ == 5
    with pytest.raises(ValueError, match="'size', which has a new category"):
        model.set_params(n_estimators=7).fit(*NEW)


def test_auto_cannot_hold_out_the_only_row():
    model = Regressor(n_estimators=3, warm_start=True).fit(*OLD)
    with pytest.raises(ValueError, match="one row"):
        model.set_params(n_estimators="auto").fit(NEW[0][:1], NEW[1][:1])


def test_columns_are_read_as_the_model_reads_them():
    i = np.arange(200)
    old = {
        "day": [f"{13 + k % 9}/0{1 + k % 7}/2020" for k in i],
        "code": [["1", "2", "x"][k % 3] for k in i],
        "gone": i % 5,
        "later": [None] * 200,
    }
    new = {
        "day": [f"0{1 + k % 9}/0{1 + k % 7}/2020" for k in i],  # alone, these are ambiguous
        "code": 1 + i % 3,
        "gone": [None] * 200,
        "later": [["u", "v"][k % 2] for k in i],
    }
    model = Regressor(n_estimators=20, warm_start=True).fit(old, i % 7 + i % 3 + i % 5)
    expected = [model.predict(X) for X in (old, new)]
    y = expected[1] + 10 * (i % 2) + 5 * (i % 3 == 2)
    model.set_params(n_estimators=100).fit(new, y)
    assert_array_equal([model.truncate(20).predict(X) for X in (old, new)], expected)
    assert_allclose(model.predict(new), y, atol=0.1)


@pytest.mark.parametrize("n_estimators", [8, "auto"])
@pytest.mark.parametrize("present", [["a", "c"], ["b"]])
def test_a_class_may_be_absent(present, n_estimators):
    model = Classifier(n_estimators=4, warm_start=True, class_weight="balanced")
    model.fit(OLD[0], labels(OLD[1]))
    rows = np.isin(labels(NEW[1]), present)
    X, y = NEW[0][rows][:200], labels(NEW[1])[rows][:200]
    before = model.score(X, y)
    model.set_params(n_estimators=n_estimators).fit(X, y)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(X, y) > before


def test_auto_stops_on_a_validation_set_and_starts_at_the_first_rate():
    X, y = problem(4, first=20)
    model = Regressor(n_estimators=300, max_leaf_nodes=2, learning_rate=1e-3, warm_start=True)
    model.fit(*OLD).set_params(n_estimators="auto", learning_rate="auto", n_iter_no_change=1)
    fixed = copy.copy(model).set_params(learning_rate=0.025)
    for each in model, fixed:
        each.fit(*NEW, X_val=X, y_val=y)
    assert model.n_iter_ == np.nanargmin(model.validation_loss_) + 1 > 300
    assert np.nanmin(model.validation_loss_) == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert_allclose(scores(model.truncate(301)), scores(fixed.truncate(301)))


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (NEW[0], np.where(NEW[1] > 0, "a", "z"), "the class 'z'"),
        (NEW[0].assign(extra=1), labels(NEW[1]), "lacks 'extra'"),
        (NEW[0].drop(columns="x"), labels(NEW[1]), "lacks columns .* 'x'"),
        (NEW[0].assign(x="word"), labels(NEW[1]), "column 'x' holds 'word'"),
        (NEW[0][:0], [], "0 sample"),
    ],
)
def test_rows_that_cannot_be_added_leave_the_model_whole(X, y, cause):
    model = Classifier(n_estimators=3, warm_start=True).fit(OLD[0], labels(OLD[1]))
    expected = scores(model)
    with pytest.raises(ValueError, match=cause):
        model.set_params(n_estimators=6).fit(X, y)
    assert_array_equal(scores(model), expected)
