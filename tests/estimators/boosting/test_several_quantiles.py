"""Gradient boosting of several quantiles in one model, whose predictions never cross."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.metrics import d2_pinball_score, make_scorer, mean_absolute_error, mean_pinball_loss

import fasttree as ft
from fasttree._cli import main
from fasttree.backend import Predictor
from helpers.engines import Typed, assert_agrees, start
from helpers.partitioned import InProcessFrame

ALPHA = [0.55, 0.9, 0.1, 0.5]  # in no order, and with two that often cross
ASCENDING = np.argsort(ALPHA)
Regressor = partial(ft.GradientBoostingRegressor, loss="quantile", alpha=ALPHA)
each_strategy = pytest.mark.parametrize("strategy", ["per_output", "vector"])


def table(n_rows=600, seed=0):
    """The first column moves the targets, and the second spreads them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + np.where(X[:, 1] > 0, 2, 0.3) * rng.normal(size=n_rows)


def pinball(y, predicted, weights=None, alpha=ALPHA):
    pairs = zip(predicted.T, alpha, strict=True)
    return np.mean([mean_pinball_loss(y, p, alpha=a, sample_weight=weights) for p, a in pairs])


def crosses(predicted):
    return (np.diff(predicted[:, ASCENDING]) < 0).any()


@pytest.fixture(scope="module")
def fitted():
    """Averaged models on categories, missing values, weights and an offset column."""
    X, y = table()
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 2] > 1, np.nan, X[:, 1])})
    frame["town"], frame["base"] = [f"t{i % 50}" for i in range(len(y))], 10 * X[:, 2]
    y = y + frame["base"].to_numpy()
    model = Regressor(
        n_estimators=12, learning_rate=0.5, early_stopping=True, target_statistics=True
    )
    model.fit(frame, y, np.arange(len(y)) % 3, offset="base")
    assert crosses(model.predict(frame, raw_score=True))
    return model, frame, y


def test_predictions_are_the_raw_scores_sorted(fitted):
    model, X, _ = fitted
    predicted, raw = model.predict(X), model.predict(X, raw_score=True)
    assert_array_equal(predicted[:, ASCENDING], np.sort(raw))
    stages = list(model.staged_predict(X))
    assert not any(map(crosses, stages))
    assert_allclose(stages[-1], predicted, atol=1e-12)
    assert_allclose(model.truncate(2).predict(X), stages[1], atol=1e-12)
    assert model.predict(X.iloc[:0]).shape == (0, 4)
    assert_array_equal(model.predict(X.iloc[5].to_dict()), predicted[5:6])


def test_a_tree_for_each_quantile_equals_separate_fits():
    (X, y), weights = table(), np.arange(600) % 3
    separate = [Regressor(alpha=a, n_estimators=5).fit(X, y, weights).predict(X) for a in ALPHA]
    model = Regressor(n_estimators=5, multi_strategy="per_output").fit(X, y, weights)
    assert_allclose(model.predict(X, raw_score=True).T, separate, atol=1e-9)


def test_a_vector_leaf_holds_each_quantile_of_its_residuals():
    (X, y), weights = table(120), np.arange(120) % 3 + 1
    model = Regressor(n_estimators=4).fit(X, y, weights)
    assert len(model.trees_) == 4
    residuals = y[:, None] - list(model.staged_predict(X, raw_score=True))[-2]
    leaves = model.apply(X)[:, -1]
    for leaf in np.unique(leaves):
        own, own_weights = residuals[leaves == leaf], weights[leaves == leaf]
        for step, values, alpha in zip(
            model.trees_[-1].value[leaf] * 10, own.T, ALPHA, strict=True
        ):
            slack = abs(step) * 2**-11  # a step has 13 bits
            assert np.average(values < step - slack, weights=own_weights) <= alpha + 1e-6
            assert np.average(values <= step + slack, weights=own_weights) >= alpha - 1e-6


def test_the_sample_of_a_large_leaf_respects_weights():
    """A twentieth of the rows have half of the weight, in one of two large leaves."""
    rng = np.random.default_rng(0)
    X, is_heavy = np.arange(8000)[:, None] % 2, np.arange(8000) % 40 == 1
    y, weights = rng.random(8000) + is_heavy, np.where(is_heavy, 19, 1)
    model = Regressor(alpha=[0.25, 0.75], n_estimators=100).fit(X, y, weights)
    assert_allclose(model.predict([[0], [1]]), [[0.25, 0.75], [0.5, 1.5]], atol=0.08)


def test_it_learns_a_spread_that_does_not_move_the_median():
    X, y = table(3000)
    model = Regressor(alpha=[0.1, 0.9], n_estimators=60, max_leaf_nodes=2).fit(X, y - X[:, 0])
    expected = np.outer([0.3, 2], norm.ppf([0.1, 0.9]))
    assert_allclose(model.predict([[0, -1, 0], [0, 1, 0]]), expected, rtol=0.25)


def test_it_is_as_accurate_as_separate_fits():
    (X, y), (X_test, y_test) = table(1500), table(3000, 1)
    separate = np.column_stack([Regressor(alpha=a).fit(X, y).predict(X_test) for a in ALPHA])
    model = Regressor().fit(X, y)
    assert model.params_["multi_strategy"] == "vector"
    assert pinball(y_test, model.predict(X_test)) < 1.01 * pinball(y_test, separate)


def test_quantiles_within_a_run_of_tied_targets_stay_on_it():
    X, y = table(2000)
    y = np.where(X[:, 0] > 0.8, 5 + y, 0)
    predicted = Regressor().fit(X, y).predict([[-1, 0, 0], [1.5, -1, 0]])
    assert_array_equal(predicted[0, ASCENDING[:3]], 0)
    assert predicted[0, 1] < 0.05  # the 0.9 quantile starts above 6
    assert_allclose(predicted[1], 6.5 + 0.3 * norm.ppf(ALPHA), atol=0.5)
    assert (Regressor().fit(X, 0 * y + 7).predict(X) == 7).all()


@each_strategy
def test_losses_metrics_and_callbacks_are_of_the_sorted_predictions(strategy):
    (X, y), seen, weights = table(), [], np.arange(100) % 3 + 1
    options = {"n_estimators": 6, "learning_rate": 0.8, "early_stopping": False}
    model = Regressor(**options, multi_strategy=strategy, scoring="pinball_loss")
    model.set_params(callbacks=[lambda info: seen.append(info.validation[1]["loss"])])
    parts = slice(400, 500), slice(500, 600)
    sets = {"X_val": [X[p] for p in parts], "y_val": [y[p] for p in parts]}
    model.fit(X[:400], y[:400], **sets, sample_weight_val=[weights, weights])
    assert crosses(model.predict(X, raw_score=True))
    stages = list(model.staged_predict(X))
    assert_allclose(model.train_loss_, [pinball(y[:400], s[:400]) for s in stages], 1e-5)
    for part, history in zip(parts, model.validation_history_, strict=True):
        expected = [pinball(y[part], stage[part], weights) for stage in stages]
        assert_allclose([history["loss"], history["pinball_loss"]], [expected, expected], 1e-5)
    assert_allclose(seen, expected, 1e-5)


def test_other_metrics_score_the_central_quantile_and_functions_get_all():
    (X, y), alpha = table(), [0.9, 0.4]
    loss = partial(pinball, alpha=alpha)
    for scoring, function in [
        ("mae", lambda y, predicted: mean_absolute_error(y, predicted[:, 1])),
        ("neg_mean_squared_error", lambda y, predicted: -np.mean((y - predicted[:, 1]) ** 2)),
        (None, loss),
        (lambda y, predicted: -loss(y, predicted), lambda *both: -loss(*both)),
        (make_scorer(ft.metrics.pinball_loss, alpha=alpha), loss),
    ]:
        model = Regressor(alpha=alpha, n_estimators=1, scoring=scoring).fit(X, y, X_val=X, y_val=y)
        _, values = model.validation_history_[0].values()
        assert values[0] == pytest.approx(function(y, model.predict(X)))


def test_score_and_reports(fitted):
    (X, y), weights = table(), np.arange(600) % 3
    model = Regressor(n_estimators=10).fit(X, y)
    predicted, report = model.predict(X), ft.evaluate(model, X, y, sample_weight=weights)
    constants = np.quantile(y.repeat(weights), ALPHA, method="inverted_cdf")
    baseline = pinball(y, np.tile(constants, (600, 1)), weights)
    assert report.loss == "pinball_loss"
    assert report["pinball_loss"] == pytest.approx(pinball(y, predicted, weights))
    assert report.baseline["pinball_loss"] == pytest.approx(baseline)
    assert report["mae"] == pytest.approx(ft.metrics.mae(y, predicted[:, 3], sample_weight=weights))
    assert model.score(X, y, weights) == pytest.approx(1 - report["pinball_loss"] / baseline)
    assert ft.permutation_importance(model, X, y, n_repeats=1).metric == "pinball_loss"
    report = ft.evaluate(*fitted)
    assert report["pinball_loss"] < report.baseline["pinball_loss"] < 1
    with pytest.raises(ValueError, match=r"alpha has 2 quantile.*predicted has 4"):
        ft.metrics.pinball_loss(y, predicted, alpha=[0.1, 0.9])


def test_a_list_of_one_quantile_gives_one_column():
    X, y = table()
    model = Regressor(alpha=np.array([0.8]), n_estimators=5).fit(X, y)
    expected = Regressor(alpha=0.8, n_estimators=5).fit(X, y).predict(X)
    assert_allclose(model.predict(X), expected[:, None], atol=1e-9)
    assert list(model.staged_predict(X))[-1].shape == (600, 1)
    assert model.score(X, y) == pytest.approx(d2_pinball_score(y, expected, alpha=0.8), abs=1e-4)


@each_strategy
def test_an_offset_is_added_to_every_quantile(strategy):
    (X, y), offset = table(), np.arange(600) % 7 * 4.0
    model = Regressor(n_estimators=3, multi_strategy=strategy)
    expected = model.fit(X, y).predict(X) + offset[:, None]
    found = model.fit(X, y + offset, offset=offset).predict(X, offset=offset)
    assert pinball(y + offset, found) == pytest.approx(pinball(y + offset, expected), rel=0.01)
    assert_allclose(model.predict(X, offset=0) + offset[:, None], found)
    with pytest.raises(ValueError, match="offset has 4 column"):
        model.predict(X, offset=found)


@each_strategy
def test_threads_do_not_change_the_bits(strategy):
    (X, y), weights = table(20_000), np.arange(20_000) % 5
    model = Regressor(n_estimators=4, multi_strategy=strategy, subsample=0.8)
    found = [model.set_params(n_jobs=n).fit(X, y, weights).predict(X) for n in (1, 2, 3)]
    assert_array_equal(found[1:], [found[0]] * 2)


@each_strategy
def test_warm_start_goes_on_as_one_fit_would(strategy):
    X, y = table()
    make = partial(Regressor, multi_strategy=strategy, learning_rate=0.5)
    model = make(n_estimators=3, warm_start=True).fit(X, y)
    model.set_params(n_estimators=6).fit(X, y)
    expected = make(n_estimators=6).fit(X, y).predict(X)
    assert_allclose(model.predict(X), expected, atol=1e-3)
    for other in {"alpha": sorted(ALPHA)}, {"alpha": 0.5}, {"alpha": 0.5, "loss": "huber"}:
        with pytest.raises(ValueError, match="warm_start needs the same list of quantiles"):
            model.set_params(n_estimators=7, **other).fit(X, y)


def test_files_and_pickles_keep_the_quantiles_that_were_fitted(fitted, tmp_path):
    model, X, _ = fitted
    changed = pickle.loads(pickle.dumps(model)).set_params(alpha=0.5)
    changed.save(tmp_path / "model")
    assert_array_equal(ft.load(tmp_path / "model").predict(X), model.predict(X))
    for invalid in [0.1, 0.9], [0.1, 0.1, 0.5, 0.9], [0.1, 0.5, 0.9, np.nan]:
        changed._quantiles = np.array(invalid)
        changed.save(tmp_path / "model")
        with pytest.raises(ValueError, match="attributes"):
            ft.load(tmp_path / "model")


def test_shap_values_add_up_to_the_raw_scores(fitted):
    model, X, _ = fitted
    total = model.shap_values(X).sum(axis=1) + model.expected_value_
    assert_allclose(total, model.predict(X, raw_score=True), atol=1e-9)


@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql", "onnx"])
def test_exports(fitted, name):
    model, X, _ = fitted
    values = X.astype(object).where(X.notna(), None)
    columns = {key: Typed("text" if key == "town" else "double", values[key]) for key in X}
    with start(name) as engine:
        assert_agrees(engine, model, columns)
        assert not crosses(np.array(engine.run(model, columns).predictions))
        if name == "onnx":
            assert engine.run(model, {key: [] for key in X}).predictions == []


def test_the_backend_sorts():
    X, y = table()
    model = Regressor(n_estimators=5, learning_rate=0.8).fit(X, y)
    assert crosses(model.predict(X, raw_score=True))
    assert_array_equal(pickle.loads(pickle.dumps(Predictor.of(model))).predict(X), model.predict(X))


def test_the_command(tmp_path, capsys):
    X, y = table(200)
    data, path, output = (str(tmp_path / name) for name in ("in.csv", "model.ftree", "out.csv"))
    frame = pd.DataFrame(X.round(3), columns=["a", "b", "c"])
    frame.assign(y=y).to_csv(data, index=False)
    settings = [f"--set={each}" for each in ("loss=quantile", f"alpha={ALPHA}", "n_estimators=5")]
    main(["fit", data, "--target", "y", "--model", "boosting", *settings, "--save", path])
    assert "pinball_loss" in capsys.readouterr().out
    main(["evaluate", path, data, "--json"])
    expected = ft.load(path).predict(frame)
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores["pinball_loss"] == pytest.approx(pinball(y, expected))
    main(["predict", path, data, "--output", output])
    assert list(pd.read_csv(output)) == ["y_0", "y_1", "y_2", "y_3"]
    assert_allclose(pd.read_csv(output), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alpha": []}, "alpha must list from 1 to 1000 quantiles; got 0"),
        ({"alpha": np.linspace(0.1, 0.9, 1001)}, "got 1001"),
        ({"alpha": [0.1, 0.5, 0.1]}, "alpha repeats the quantile 0.1"),
        ({"alpha": [0.5, 1]}, "each quantile in alpha must be a number from"),
        ({"alpha": [0, 0.5]}, "each quantile in alpha"),
        ({"alpha": [np.nan]}, "each quantile in alpha"),
        ({"alpha": ["0.5"]}, "each quantile in alpha"),
        ({"alpha": [[0.1, 0.9]]}, "each quantile in alpha"),
        ({"alpha": {0.1, 0.9}}, "alpha must be a number"),
        ({"loss": "huber"}, 'a list as alpha needs loss="quantile"'),
        ({"loss": "squared_error"}, 'a list as alpha needs loss="quantile"'),
        ({"monotonic_cst": [1, 0, 0]}, "monotonic_cst cannot be used with .* quantiles"),
    ],
)
def test_bad_parameters_leave_the_model_whole(params, message):
    X, y = table(100)
    model = Regressor(n_estimators=2).fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(X, y)
    assert_array_equal(model.predict(X), expected)


def test_what_is_not_supported_is_refused_by_name(fitted):
    model, X, y = fitted
    with pytest.raises(ValueError, match="predict_interval needs a model of one"):
        model.predict_interval(X)
    with pytest.raises(ValueError, match="y has 2 outputs"):
        Regressor().fit(X, np.c_[y, y])
    with pytest.raises(ValueError, match="loss='quantile' cannot be used in a distributed fit"):
        ft.distributed.fit(Regressor(), InProcessFrame([X.assign(y=y)]), "y")
