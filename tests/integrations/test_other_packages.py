"""MLflow, skops and MAPIE, on local files."""

import importlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import fasttree as ft

pytestmark = pytest.mark.xdist_group("mlflow")  # it is slow to import

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.normal(size=900), "home": RNG.choice(["own", "rent", "other"], 900)})
Y = X["size"] + (X["home"] == "rent") + RNG.normal(size=900) / 2
LABELS = np.where(Y > 0.3, "high", "low")


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")  # mlflow-skinny has no database
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    module = pytest.importorskip("mlflow")
    importlib.import_module("fasttree.mlflow")
    with module.start_run():
        yield module


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_mlflow_logs_and_loads_with_its_default_settings(mlflow):
    model = ft.GradientBoostingClassifier(n_estimators=5).fit(X, LABELS)
    uri = ft.mlflow.log_model(model).model_uri
    assert_array_equal(ft.mlflow.load_model(uri).predict_proba(X), model.predict_proba(X))
    assert_array_equal(mlflow.pyfunc.load_model(uri).predict(X), model.predict(X))
    folder = Path(mlflow.artifacts.download_artifacts(uri))
    assert [path.name for path in (folder / "data").iterdir()] == ["model.ftree"]
    assert "fasttree" in (folder / "requirements.txt").read_text()


@pytest.mark.filterwarnings("ignore:::mlflow")
@pytest.mark.parametrize("example", [None, X[:5]], ids=["no example", "example"])
def test_a_served_classifier_gives_probabilities_on_request(mlflow, example):
    model = ft.DecisionTreeClassifier(max_depth=3).fit(X, LABELS)
    logged = ft.mlflow.log_model(model, input_example=example, extra_pip_requirements=["polars"])
    served = mlflow.pyfunc.load_model(logged.model_uri)
    assert_array_equal(served.predict(X), model.predict(X))
    assert_array_equal(served.predict(X, params={"probabilities": True}), model.predict_proba(X))
    assert served.get_raw_model().to_text() == model.to_text()


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_mlflow_logs_a_pipeline_through_skops(mlflow):
    pytest.importorskip("skops")
    pipeline = make_pipeline(ft.GradientBoostingRegressor(n_estimators=5)).fit(X, Y)
    with pytest.raises(TypeError, match=r"not a Pipeline.*mlflow\.sklearn"):
        ft.mlflow.log_model(pipeline)
    trusted = ["fasttree.GradientBoostingRegressor"]
    logged = mlflow.sklearn.log_model(
        pipeline, name="model", skops_trusted_types=trusted, pip_requirements=["fasttree"]
    )
    assert_array_equal(mlflow.sklearn.load_model(logged.model_uri).predict(X), pipeline.predict(X))


def test_skops_needs_only_public_types_trusted(estimator):
    skops = pytest.importorskip("skops.io")
    table = X.assign(day=pd.date_range("2020-01-01", periods=len(X)))[:320]
    estimator.fit(table, (LABELS if hasattr(estimator, "predict_proba") else Y)[:320])
    trusted = [f"fasttree.{type(estimator).__name__}", "fasttree.Tree"]
    loaded = skops.loads(skops.dumps(estimator), trusted=trusted)
    assert_array_equal(loaded.predict(table), estimator.predict(table))


def test_skops_stores_an_imported_model():
    skops = pytest.importorskip("skops.io")
    model = ft.from_model(Path(__file__).parents[1] / "models/imported/lightgbm-4.7-classes.txt")
    loaded = skops.loads(skops.dumps(model), trusted=["fasttree.ImportedClassifier"])
    rows = np.random.default_rng(0).normal(size=(20, model.n_features_in_))
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("method", ["Split", "Cross"])
@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
def test_mapie_covers_rows_with_text_categories(method, task):
    is_regression = task == "Regressor"
    module = pytest.importorskip(f"mapie.{'regression' if is_regression else 'classification'}")
    model, y = (
        getattr(ft, f"GradientBoosting{task}")(n_estimators=20),
        Y if is_regression else LABELS,
    )
    if method == "Split":
        conformal = getattr(module, f"SplitConformal{task}")(model.fit(X[:300], y[:300]))
        conformal.conformalize(X[300:600], y[300:600])
    else:
        conformal = getattr(module, f"CrossConformal{task}")(model, random_state=0)
        conformal.fit_conformalize(X[:600], y[:600])
    if is_regression:
        lower, upper = conformal.predict_interval(X[600:])[1][..., 0].T
        is_covered = (lower <= y[600:]) & (y[600:] <= upper)
    else:
        sets = conformal.predict_set(X[600:])[1][..., 0]
        is_covered = np.where(y[600:] == "high", *sets.T)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.06)
