"""What fasttree does with an imported model agrees with the predictions of its source."""

import functools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble

import fasttree as ft
from helpers.commands import refusal, succeed
from helpers.engines import Typed, start
from helpers.imported import (
    BINARY,
    CLASSES,
    FRAME,
    FRAME_VALUES,
    NUMBERS,
    POSITIVE,
    VALUES,
    rows_at,
    with_other_categories,
)

lgb, xgb = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")

pytestmark = pytest.mark.usefixtures("one_openmp_thread")

FEW = {"n_estimators": 4, "max_depth": 4, "n_jobs": 1}
LIGHTGBM = FEW | {"verbose": -1, "min_child_samples": 3, "min_data_per_group": 2, "cat_smooth": 1}
CATEGORIES = {"enable_categorical": True}
WORDS = np.array(["low", "mid", "high"])[CLASSES]
TABLE = FRAME.rename(columns={"net income": "income"})

# One for each link, and for each way of reading a column.
SOURCES = {
    "sigmoid": (lgb.LGBMClassifier(**LIGHTGBM, sigmoid=0.7), NUMBERS, BINARY),
    "one against rest": (lgb.LGBMClassifier(**LIGHTGBM, objective="ova", sigmoid=2), TABLE, WORDS),
    "softplus": (lgb.LGBMRegressor(**LIGHTGBM, objective="xentlambda"), NUMBERS, BINARY),
    "signed square": (lgb.LGBMRegressor(**LIGHTGBM, reg_sqrt=True), NUMBERS, VALUES - 5),
    "zero as missing": (lgb.LGBMRegressor(**LIGHTGBM, zero_as_missing=True), NUMBERS, VALUES),
    "LightGBM's codes": (lgb.LGBMRegressor(**LIGHTGBM), NUMBERS, VALUES),
    "LightGBM's names": (lgb.LGBMRegressor(**LIGHTGBM), TABLE, FRAME_VALUES),
    "logistic": (xgb.XGBRegressor(**FEW, objective="reg:logistic"), NUMBERS, CLASSES / 3),
    "missing=-1": (xgb.XGBRegressor(**FEW, objective="reg:gamma", missing=-1), NUMBERS, POSITIVE),
    "vectors": (xgb.XGBClassifier(**FEW, multi_strategy="multi_output_tree"), NUMBERS, CLASSES),
    "XGBoost's codes": (
        xgb.XGBRegressor(**FEW, **CATEGORIES, feature_types=list("qqqqc")),
        NUMBERS,
        VALUES + NUMBERS[:, 4].clip(0, 1).round().astype(bool) * 3,
    ),
    "XGBoost's names": (xgb.XGBRegressor(**FEW, **CATEGORIES), TABLE, FRAME_VALUES),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=3), TABLE, WORDS),
    "forest": (ensemble.RandomForestClassifier(**FEW, random_state=0), NUMBERS, WORDS),
}


@functools.cache
def fitted(name):
    """The source, the imported model, and rows at its thresholds or with other categories."""
    source, X, y = SOURCES[name]
    options = {"categorical_feature": [4]} if name == "LightGBM's codes" else {}
    model = ft.from_model(source.fit(X, y, **options))
    if X is TABLE:
        if isinstance(source, xgb.XGBModel):  # it misreads integer categories in another order
            return source, model, X
        return source, model, with_other_categories(X, ["OSLO", "Cork"])
    columns = np.concatenate([*(tree.feature for tree in model.trees_), [4] * 40])
    thresholds = np.concatenate([*(tree.threshold for tree in model.trees_), range(40)])
    return source, model, rows_at(columns, thresholds, n_rows=600)


def estimate(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_as_source(found, source, X):
    tolerance = 3e-6 if isinstance(source, xgb.XGBModel) else 1e-12
    assert_allclose(found, estimate(source, X), tolerance, tolerance)


def as_typed(X):
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    kinds = {"town": "text", "size": "text", "year": "integer"}
    return {
        name: Typed(kinds.get(name, "double"), [None if pd.isna(v) else v for v in column])
        for name, column in frame.astype({"owner": float} if "owner" in frame else {}).items()
    }


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql", "onnx"])
def engine(request):
    with start(request.param) as started:
        yield started


@pytest.mark.parametrize("name", SOURCES)
def test_exports(name, engine):
    source, model, X = fitted(name)
    found = engine.run(model, as_typed(X))
    if hasattr(model, "classes_"):
        assert_array_equal(found.predictions, source.predict(X))
    assert_as_source(found.probabilities if hasattr(model, "classes_") else found[0], source, X)


@pytest.mark.parametrize("name", SOURCES)
def test_files_and_pickles_keep_every_bit(name, tmp_path):
    source, model, X = fitted(name)
    assert_as_source(expected := estimate(model, X), source, X)
    model.save(tmp_path / "model")
    for copy in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        assert_array_equal(estimate(copy, X), expected)
        assert_array_equal(copy.shap_values(X), model.shap_values(X))
    predictor = ft.backend.Predictor.of(model)
    assert_array_equal(pickle.loads(pickle.dumps(predictor)).predict(X), predictor.predict(X))


@pytest.mark.parametrize("name", SOURCES)
def test_shap_values_add_up_to_the_raw_scores(name):
    _, model, X = fitted(name)
    scores, X, background = ft.backend.Predictor.of(model).predict(X).squeeze(), X[:50], X[50:70]
    assert_allclose(model.shap_values(X).sum(1) + model.expected_value_, scores[:50], atol=1e-12)
    assert_allclose(model.shap_interaction_values(X).sum(1), model.shap_values(X), atol=1e-12)
    expected = scores[:50] - scores[50:70].mean(axis=0)
    assert_allclose(model.shap_values(X, background).sum(1), expected, atol=1e-12)


@pytest.mark.parametrize("name", SOURCES)
def test_the_command_predicts(name, tmp_path):
    source, model, X = fitted(name)
    model.save(tmp_path / "model")
    pd.DataFrame(X).rename(columns=str).to_parquet(tmp_path / "rows.parquet")
    options = ["--probabilities"] * hasattr(model, "classes_")
    rows = succeed("predict", tmp_path / "model", tmp_path / "rows.parquet", *options).rows
    assert_as_source(np.array(rows)[1:, len(options) :].astype(float).squeeze(), source, X)
    assert "importance" in succeed("show", tmp_path / "model").out
    assert " or missing" in succeed("show", tmp_path / "model", "--tree", 1).out


def test_the_command_takes_lightgbm_s_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = lgb.LGBMRegressor(**LIGHTGBM).fit(FRAME, FRAME_VALUES)
    source.booster_.save_model("model.txt")
    FRAME.assign(y=FRAME_VALUES).iloc[:, ::-1].to_csv("rows.csv", index=False)
    rows = succeed("predict", "model.txt", "rows.csv").rows
    assert_as_source(np.array(rows)[1:, 0].astype(float), source, FRAME)
    assert "rmse" in succeed("evaluate", "model.txt", "rows.csv", "--target", "y", "--json").out
    assert '"net_income"' in succeed("export", "model.txt", "--format", "sql").out
    assert "not a model of fasttree, LightGBM or XGBoost" in refusal("show", "rows.csv")


@pytest.mark.parametrize("name", SOURCES)
def test_evaluation_and_inspection(name):
    source, model, _ = fitted(name)
    _, X, y = SOURCES[name]
    score = ft.evaluate(model, X, y).scores["accuracy" if hasattr(model, "classes_") else "r2"]
    assert score == pytest.approx(source.score(X, y), abs=1e-6)
    assert ft.permutation_importance(model, X, y, n_repeats=1).importances.max() > 0
    assert np.isfinite(ft.partial_dependence(model, X, 1).average).all()


def test_a_tree_prints_xgboost_s_own_conditions():
    source = xgb.XGBRegressor(n_estimators=1, max_depth=1).fit([[0.1], [0.7]] * 9, [0, 1] * 9)
    tree = ft.plots.member(ft.from_model(source), 0)
    assert re.search(r"x\[0\] < 0\.7\b.*\nx\[0\] >= 0\.7\b", tree.to_text())
    assert "x[0] <= 0.69999995827" in tree.to_text(exact=True)


@pytest.mark.parametrize("name", ["LightGBM's names", "XGBoost's codes", "vectors"])
def test_plots(name):
    _, model, X = fitted(name)
    tree = ft.plots.member(model, 1)
    assert tree.plot(ax=Figure().subplots()).texts
    assert "<details" in tree.to_html()
    assert tree.to_dot().startswith("digraph")
    assert ft.plots.importances(model, ax=Figure().subplots()).patches
    dependence = ft.partial_dependence(model, X[:50], 0)
    assert ft.plots.partial_dependence(dependence, ax=Figure().subplots()).lines


def test_a_tree_prints_with_its_categories_and_its_number_for_missing():
    assert "town in {'" in ft.plots.member(fitted("XGBoost's names")[1], 0).to_text()
    assert "-1 counts as missing" in ft.plots.member(fitted("missing=-1")[1], 0).to_text()


def test_an_imported_booster_cannot_be_fitted():
    with pytest.raises(TypeError, match=r"fit a fasttree\.GradientBoostingClassifier"):
        fitted("sigmoid")[1].fit(NUMBERS, BINARY)
