"""Offsets, raw scores, and the starting score and link of a custom objective."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import expit, softmax
from sklearn.pipeline import make_pipeline

import fasttree as ft
from fasttree import GradientBoostingClassifier as Classifier
from fasttree import GradientBoostingRegressor as Regressor
from helpers.engines import start

N = 600


def make(kind, n=N):
    """A table whose first columns are offsets, the target, and the value of ``offset``."""
    rng = np.random.default_rng(0)
    x, offsets = rng.normal(size=n), rng.normal(size=(n, 3))
    names = ["o", "p", "q"] if kind == "multi" else ["o"]
    X = pd.DataFrame(offsets[:, : len(names)] + 3, columns=names)
    X["x"] = np.where(rng.random(n) < 0.1, np.nan, x)
    X["town"] = rng.choice([f"t{i}" for i in range(40)], n)
    if kind == "multi":
        return X, (offsets + np.outer(x, [1, 0, -1]) + rng.gumbel(size=(n, 3))).argmax(1), names
    if kind == "binary":
        return X, rng.random(n) < expit(x + offsets[:, 0] - 1), "o"
    return X, rng.poisson(np.exp(x / 2 + offsets[:, 0])).astype(float), "o"


def estimator(kind, **params):
    params = {"n_estimators": 8, "target_statistics": True} | params
    return Classifier(**params) if kind in ("binary", "multi") else Regressor(loss=kind, **params)


def output(model, X, **keywords):
    return getattr(model, "predict_proba", model.predict)(X, **keywords)


def raw(model, X, **keywords):
    if isinstance(model, Classifier):
        return model.decision_function(X, **keywords)
    return model.predict(X, raw_score=True, **keywords)


KINDS = ["squared_error", "poisson", "binary", "multi"]


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile"])
def test_additive_offset_is_a_fit_to_the_differences(loss):
    X, y, _ = make(loss)
    offset = X.pop("o").mul(64).round().to_numpy()
    model = estimator(loss).fit(X, y + offset, offset=offset)
    plain = estimator(loss).fit(X, y)
    np.testing.assert_allclose(model.predict(X, offset=0), plain.predict(X), atol=1e-5)
    np.testing.assert_allclose(model.train_loss_, plain.train_loss_, rtol=1e-5)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_categories_are_encoded_by_their_rates(loss, power):
    X, y, _ = make(loss)
    y, exposure = y + 1, np.exp(X.pop("o"))
    model = estimator(loss).fit(X, y, offset=np.log(exposure))
    rates = estimator(loss).fit(X, y / exposure, exposure ** (2 - power))
    found, expected = (each._schema.derived.values for each in (model, rates))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["binary", "multi"])
def test_an_encoding_does_not_repeat_the_offset(kind):
    rng = np.random.default_rng(0)
    town, width = rng.integers(40, size=8000), 3 if kind == "multi" else 2
    offsets = rng.normal(size=(40, width))[town]
    y = (offsets + rng.gumbel(size=offsets.shape)).argmax(1)
    X, offset = {"town": pd.Categorical(town), "x": rng.random(8000)}, offsets
    if kind == "binary":
        offset = offsets[:, 1] - offsets[:, 0]
    means = estimator(kind).fit(X, y, offset=offset)._schema.derived.values[:, 1:]
    assert means.std() < 0.05 < 0.15 < estimator(kind).fit(X, y)._schema.derived.values[:, 1].std()


@pytest.mark.parametrize("kind", KINDS)
def test_the_start_reproduces_the_weighted_totals(kind):
    X, y, name = make(kind)
    weights = np.random.default_rng(1).integers(3, size=N)
    model = estimator(kind, n_estimators=1, learning_rate=1e-9).fit(X, y, weights, offset=name)
    actual = np.eye(y.max() + 1)[y * 1] if kind in ("binary", "multi") else y
    np.testing.assert_allclose(weights @ output(model, X), weights @ actual, rtol=1e-3)


def test_the_default_model_matches_the_total_and_stops_on_the_offset_loss():
    X, y, name = make("poisson")
    assert Regressor(loss="poisson").fit(X, y, offset=name).predict(X).sum() == pytest.approx(
        y.sum()
    )
    offset = X.pop("o")
    validation = {"X_val": X[400:], "y_val": y[400:], "offset_val": offset[400:]}
    model = Regressor(loss="poisson").fit(X[:400], y[:400], offset=offset[:400], **validation)
    deviance = ft.metrics.poisson_deviance(y[400:], model.predict(X[400:], offset=offset[400:]))
    assert model.validation_loss_[model.n_iter_ - 1] == pytest.approx(deviance, rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_and_an_array_give_one_model(kind):
    X, y, name = make(kind)
    rest, offset = X.drop(columns=name), X[name]
    by_name = estimator(kind, n_jobs=1).fit(X, y, offset=name)
    by_array = estimator(kind, n_jobs=2).fit(rest, y, offset=offset)
    expected = output(by_array, rest, offset=offset)
    np.testing.assert_array_equal(output(by_name, X), expected)
    np.testing.assert_array_equal(output(by_name, rest, offset=offset), expected)
    np.testing.assert_array_equal(output(by_array, X, offset=name), expected)
    np.testing.assert_array_equal(output(by_name, X.iloc[3].to_dict()), expected[3:4])
    np.testing.assert_array_equal(output(by_name, X.iloc[3]), expected[3:4])
    np.testing.assert_allclose(raw(by_name, X), raw(by_name, rest, offset=0) + offset)
    assert by_name.score(X, y) == by_array.score(rest, y, offset=offset)
    assert by_name.feature_importances_[0] == 0
    stages = getattr(by_array, "staged_predict_proba", by_array.staged_predict)(rest, offset=offset)
    np.testing.assert_allclose(list(stages)[-1], expected)
    for model, table, scores in (
        (by_name, X, raw(by_name, X)),
        (by_array, rest, raw(by_name, X, offset=0)),
    ):
        total = model.shap_values(table).sum(axis=1) + model.expected_value_
        np.testing.assert_allclose(total, scores, atol=1e-6)
    if kind == "multi":
        np.testing.assert_allclose(softmax(raw(by_name, X), axis=1), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_exports_read_the_column(kind, tmp_path):
    X, y, name = make(kind)
    model = estimator(kind).fit(X, y, offset=name)
    expected = output(model, X).reshape(N, -1)
    model.save(tmp_path / "m.ftree")
    for copy in ft.load(tmp_path / "m.ftree"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(output(copy, X).reshape(N, -1), expected)

    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    found = np.array(database.execute(model.to_sql("t")).fetchall(), float)
    np.testing.assert_allclose(found[:, -expected.shape[1] :], expected)
    database.execute("UPDATE t SET o = NULL")
    with pytest.raises(sqlite3.Error, match="finite offsets"):
        database.execute(model.to_sql("t")).fetchall()
    database.close()

    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect() as database:
        database.register("t", X)
        found = np.array(database.execute(model.to_sql("t", "duckdb")).fetchall(), float)
        np.testing.assert_allclose(found[:, -expected.shape[1] :], expected)
        database.register("t", X.assign(o=np.inf))
        with pytest.raises(duckdb.Error, match="finite offsets"):
            database.execute(model.to_sql("t", "duckdb")).fetchall()

    session = pytest.importorskip("onnxruntime").InferenceSession(
        model.to_onnx().SerializeToString()
    )
    found = session.run(None, {column: X[column].to_numpy() for column in X})[-1]
    np.testing.assert_allclose(found.reshape(N, -1), expected, rtol=1e-5)


def test_postgresql_reads_the_column():
    X, y, name = make("poisson")
    model = estimator("poisson").fit(X, y, offset=name)
    with start("postgresql") as engine:
        run = engine.connection.execute
        run("CREATE TEMP TABLE t AS SELECT 1.5::float8 AS o, 0.5::float8 AS x, 't1' AS town")
        expected = model.predict({"o": 1.5, "x": 0.5, "town": "t1"})
        np.testing.assert_allclose(run(model.to_sql("t", "postgresql")).fetchone(), expected)
        run("UPDATE t SET o = NULL")
        with pytest.raises(pytest.importorskip("psycopg").Error, match="finite offsets"):
            run(model.to_sql("t", "postgresql"))


def test_tools_that_pass_only_the_table():
    X, y, name = make("poisson")
    model = estimator("poisson").fit(X, y, offset=name)
    assert ft.evaluate(model, X, y).scores["r2"] == pytest.approx(model.score(X, y))
    assert ft.permutation_importance(model, X, y, random_state=0).importances[0].min() > 0


def test_the_defaults_for_rare_events():
    X, y, name = make("poisson")
    chosen = Regressor(loss="poisson").fit(X, 1.0 * (y > 8), offset=name).params_
    assert (chosen["max_leaf_nodes"], chosen["max_thresholds"]) == (2, None)
    assert Regressor(loss="poisson").fit(X, y, offset=name).params_["max_thresholds"] == 16


def test_a_pipeline_routes_the_offset():
    X, y, _ = make("poisson")
    offset = X.pop("o")
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(estimator("poisson")).fit(X, y, offset=offset)
        found = pipeline.predict(X, offset=offset)
    np.testing.assert_array_equal(found, pipeline[-1].predict(X, offset=offset))


def test_an_array_offset_is_never_forgotten(tmp_path):
    X, y, _ = make("binary")
    offset = X.pop("o")
    fitted = estimator("binary").fit(X, y, offset=offset)
    fitted.save(tmp_path / "m.ftree")
    for model in fitted, ft.load(tmp_path / "m.ftree"), pickle.loads(pickle.dumps(fitted)):
        for method in model.predict, model.predict_log_proba, model.staged_predict:
            with pytest.raises(ValueError, match="offset=0"):
                list(method(X))
    for refused in (
        lambda: ft.evaluate(model, X, y),
        lambda: model.to_sql("t"),
        lambda: ft.backend.Predictor.of(model),
        lambda: model.set_params(warm_start=True, n_estimators=9).fit(X, y),
    ):
        with pytest.raises(ValueError, match="offset"):
            refused()
    assert model.set_params(warm_start=False).fit(X, y).predict(X).shape == (N,)


@pytest.mark.parametrize("kind", KINDS)
def test_warm_start(kind):
    X, y, name = make(kind)
    params = {"target_statistics": False}
    model = estimator(kind, n_estimators=4, warm_start=True, **params).fit(X, y, offset=name)
    model.set_params(n_estimators=8).fit(X, y, offset=name)
    whole = estimator(kind, **params).fit(X, y, offset=name)
    np.testing.assert_allclose(output(model, X), output(whole, X), rtol=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"offset": np.zeros(3)}, "offset has shape"),
        ({"offset": np.zeros((N, 2))}, "offset has 2 column"),
        ({"offset": np.full(N, np.nan)}, "offset is missing"),
        ({"offset": np.full(N, -np.inf)}, "exposure of 0"),
        ({"offset": pd.Series(np.zeros(N))[::-1]}, "same index in different orders"),
        ({"offset": "absent"}, "not a column of X"),
        ({"offset": "town"}, "must hold numbers"),
        ({"offset": "x"}, "'x' is missing"),
        ({"offset": np.arange(N)}, "logarithm of an exposure"),
    ],
)
def test_a_bad_offset_leaves_the_model_whole(arguments, message):
    X, y, name = make("poisson")
    model = estimator("poisson", n_estimators=2).fit(X, y, offset=name)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, **arguments)
    np.testing.assert_array_equal(model.predict(X), before)


def test_bad_offsets_of_other_rows():
    X, y, name = make("poisson")
    model = estimator("poisson", n_estimators=2).fit(X, y, offset=name)
    for table, message in (
        (X.drop(columns="o"), "lacks"),
        ({"o": None, "x": 1, "town": "t1"}, "'o'"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(table)
    for arguments, message in (
        ({"offset": X["o"], "X_val": X}, "pass offset_val"),
        ({"offset_val": X["o"], "X_val": X}, "offset is not"),
        ({"offset": name, "X_val": X.assign(o=np.nan)}, "'o' of X_val is missing"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, y_val=y, **arguments)


def poisson_objective(**attributes):
    def objective(y, scores):
        return np.exp(scores) - y, np.exp(scores)

    vars(objective).update(attributes)
    return objective


def test_a_custom_link_is_saved(tmp_path):
    X, y, name = make("poisson")
    model = estimator(poisson_objective(link="log")).fit(X, y, offset=name)
    unlinked = estimator(poisson_objective()).fit(X, y, offset=name)
    np.testing.assert_allclose(raw(model, X), unlinked.predict(X), atol=1e-3)
    model.save(tmp_path / "m.ftree")
    np.testing.assert_allclose(ft.load(tmp_path / "m.ftree").predict(X), np.exp(raw(model, X)))


def test_a_custom_starting_score():
    X, y, name = make("poisson")
    best = np.log(y.sum() / np.exp(X[name]).sum())
    for given, expected in (
        (None, best),
        (-2, -2),
        (lambda y, w, offset: -offset.mean(), -X.o.mean()),
    ):
        loss = poisson_objective(link="log", init_score=given)
        model = estimator(loss, n_estimators=1, learning_rate=1e-9).fit(X, y, offset=name)
        np.testing.assert_allclose(raw(model, X, offset=0), expected, atol=1e-6)
    for attributes in {"init_score": np.nan}, {"init_score": [1, 2]}, {"link": "probit"}:
        with pytest.raises(ValueError, match=f"loss.{next(iter(attributes))}"):
            estimator(poisson_objective(**attributes)).fit(X, y)


@pytest.mark.parametrize("on_one_worker", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_distributed(kind, on_one_worker, monkeypatch):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    if not on_one_worker:
        monkeypatch.setattr("fasttree.distributed._boosting.MAX_WORK_FOR_ONE_WORKER", 0)
    X, y, name = make(kind)
    X["town"] = X["town"].astype("category")
    params = {"n_estimators": 2, "max_leaf_nodes": 3, "target_statistics": on_one_worker}
    with dask.config.set(scheduler="synchronous"):
        frame = dd.from_pandas(X.assign(y=y), npartitions=2)
        model = ft.distributed.fit(estimator(kind, **params), frame, "y", offset=name)
        found = ft.distributed.predict(model, frame).compute()
    local = estimator(kind, **params).fit(X, y, offset=name)
    np.testing.assert_array_equal(found, model.predict(X))
    if on_one_worker:  # the halves differ, so only the encodings can be compared
        encodings = (np.sort(each._schema.derived.values, axis=0) for each in (model, local))
        np.testing.assert_allclose(*encodings, atol=1e-5)
    else:
        np.testing.assert_allclose(raw(model, X), raw(local, X), atol=1e-3)


def test_the_command(tmp_path, capsys):
    main = pytest.importorskip("fasttree._cli").main
    X, y, name = make("poisson")
    table, saved, written = (str(tmp_path / each) for each in ("t.csv", "m.ftree", "p.csv"))
    X.assign(y=y).to_csv(table, index=False)
    fit = ["fit", table, "-t", "y", "--task", "regression", "--offset", name, "--folds", "2"]
    options = ["--set", "loss=poisson", "--set", "n_estimators=3", "--save", saved]
    assert not main([*fit, "-m", "boosting", *options])
    assert not main(["predict", saved, table, "-o", written])
    expected = Regressor(loss="poisson", n_estimators=3).fit(X, y, offset=name).predict(X)
    np.testing.assert_allclose(pd.read_csv(written)["y"], expected)
    assert main(fit)
    assert "--offset is for gradient boosting" in capsys.readouterr().err


def test_each_validation_set_has_its_own_offset():
    X, y, _ = make("poisson")
    offset, parts = X.pop("o"), (slice(300, 450), slice(450, None))
    given = {"X_val": X, "y_val": y, "offset_val": offset}
    sets = {name: [values[part] for part in parts] for name, values in given.items()}
    model = estimator("poisson", scoring="mae", early_stopping=False, target_statistics=False)
    model.fit(X[:300], y[:300], offset=offset[:300], **sets)
    for history, part in zip(model.validation_history_, parts, strict=True):
        predicted = model.predict(X[part], offset=offset[part])
        assert history["mae"][-1] == pytest.approx(ft.metrics.mae(y[part], predicted))
    stage = list(model.staged_predict(X, offset=offset))[2]
    np.testing.assert_array_equal(model.truncate(3).predict(X, offset=offset), stage)
    with pytest.raises(ValueError, match="offset=0"):
        model.truncate(3).predict(X)


@pytest.mark.parametrize("constraints", [{"exposure": -1}, [0, 1]])
def test_a_constraint_on_the_offset_column_is_refused(constraints):
    table, y = {"x": np.arange(40.0), "exposure": np.arange(40.0) % 3}, np.arange(40.0)
    model = ft.GradientBoostingRegressor(n_estimators=2, monotonic_cst=constraints)
    with pytest.raises(ValueError, match="constrains 'exposure', which is the offset"):
        model.fit(table, y, offset="exposure")
    model.set_params(monotonic_cst=[1, 0]).fit(table, y, offset="exposure")
