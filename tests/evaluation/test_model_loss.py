"""A report shows the loss that its model was fitted to."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from scipy.special import huber
from sklearn import metrics as peer
from sklearn.ensemble import HistGradientBoostingRegressor

import fasttree as ft
from fasttree._cli import main

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 2))
Y = RNG.gamma(2, np.exp(X[:, 0]))
WEIGHTS = RNG.integers(0, 4, len(Y))

booster = partial(ft.GradientBoostingRegressor, n_estimators=10)
forest = partial(ft.RandomForestRegressor, n_estimators=3, random_state=0)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    ("model", "name", "function"),
    [
        (booster(loss="poisson"), "poisson_deviance", peer.mean_poisson_deviance),
        (booster(loss="gamma"), "gamma_deviance", peer.mean_gamma_deviance),
        (
            booster(loss="tweedie", tweedie_power=1.2),
            "tweedie_deviance",
            partial(peer.mean_tweedie_deviance, power=1.2),
        ),
        (
            booster(loss="quantile", alpha=0.8),
            "pinball_loss",
            partial(peer.mean_pinball_loss, alpha=0.8),
        ),
        (booster(loss="absolute_error"), "mae", peer.mean_absolute_error),
        (forest(criterion="poisson"), "poisson_deviance", peer.mean_poisson_deviance),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), "mae", peer.mean_absolute_error),
    ],
)
def test_the_loss_is_beside_that_of_the_best_constant(model, name, function, weights, tmp_path):
    model.fit(X[::2], Y[::2]).save(tmp_path / "model.ftree")
    report = ft.evaluate(ft.load(tmp_path / "model.ftree"), X, Y, sample_weight=weights)
    assert report.loss == name
    assert report[name] == pytest.approx(function(Y, model.predict(X), sample_weight=weights))
    constants = (*Y, np.average(Y, weights=weights))
    best = min(function(Y, np.full_like(Y, each), sample_weight=weights) for each in constants)
    assert report.baseline[name] == pytest.approx(best)
    assert f"The model's loss is {name}" in str(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    assert ft.permutation_importance(
        model, X, Y, metric=name, n_repeats=1, sample_weight=weights
    ).score == pytest.approx(report[name])


def test_huber_loss_has_one_delta_for_the_model_and_the_baseline():
    model = booster(loss="huber", alpha=0.7).fit(X, Y)
    errors, report = Y - model.predict(X), ft.evaluate(model, X, Y)
    delta = np.quantile(np.abs(errors), 0.7, method="inverted_cdf")
    assert report["huber_loss"] == pytest.approx(huber(delta, errors).mean())
    assert report.baseline["huber_loss"] == pytest.approx(huber(delta, Y - np.sort(Y)[74]).mean())


def test_several_outputs_have_a_median_each():
    targets = np.c_[Y, Y + 100]
    model = ft.DecisionTreeRegressor(criterion="absolute_error", max_depth=2).fit(X, targets)
    baseline = ft.evaluate(model, X, targets, sample_weight=np.ones(len(Y))).baseline
    assert baseline["mae"] == pytest.approx(np.abs(Y - np.median(Y)).mean())


@pytest.mark.parametrize(
    "model",
    [
        booster(),
        booster(loss=lambda y, scores: (scores - y, np.ones_like(y))),
        ft.AdaBoostRegressor(n_estimators=2),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.2, max_iter=2),
    ],
)
def test_other_models_have_the_usual_scores(model):
    report = ft.evaluate(model.fit(X, Y), X, Y)
    assert (report.loss, list(report.scores)) == (None, ["rmse", "mae", "r2", "mape"])


def test_an_offset_is_the_same_as_an_array_and_as_a_column():
    offset, table = X[:, 0] / 2, {"a": X[:, 0], "b": X[:, 1]}
    with_column = table | {"offset": offset}
    classifier = partial(ft.GradientBoostingClassifier, n_estimators=3)
    for make, y in ((partial(booster, loss="poisson"), Y), (classifier, Y > 2)):
        by_array = make().fit(table, y, offset=offset)
        expected = ft.evaluate(make().fit(with_column, y, offset="offset"), with_column, y).scores
        assert ft.evaluate(by_array, table, y, offset=offset).scores == pytest.approx(expected)
        with pytest.raises(ValueError, match="Pass offset="):
            ft.evaluate(by_array, table, y)


def test_a_target_outside_the_domain_leaves_the_other_scores():
    report = ft.evaluate(booster(loss="poisson").fit(X, Y), X[:3], [1, -1, 2])
    assert report.to_dict()["scores"]["poisson_deviance"] is None
    assert report["rmse"] > 0
    assert "needs y to be at least 0; row 1 has -1" in str(report)


def test_a_pickle_from_before_reports_had_a_loss_opens():
    report = ft.evaluate(booster().fit(X, Y), X, Y)
    old = ft.reconstruct("RegressionReport")
    old.__setstate__({k: getattr(report, k) for k in ("n_rows", "scores", "baseline", "n_zeros")})
    assert (old.loss, str(pickle.loads(pickle.dumps(old)))) == (None, str(report))


def test_a_loss_with_an_option_filled_in_is_still_a_loss():
    model = booster(loss="quantile", alpha=0.8).fit(X, Y)
    by_name, by_partial = (
        ft.permutation_importance(model, X, Y, metric=metric, random_state=0)
        for metric in ("pinball_loss", partial(ft.metrics.pinball_loss, alpha=0.8))
    )
    assert by_partial.to_dict() == by_name.to_dict()
    assert by_name.importances_mean[0] > 0


def test_the_command_shows_the_loss(tmp_path, capsys):
    data, model = str(tmp_path / "data.csv"), str(tmp_path / "model.ftree")
    np.savetxt(data, np.c_[X, Y], delimiter=",", header="a,b,y", comments="")
    settings = ["--set", "loss=gamma", "--set", "n_estimators=5"]
    main(["fit", data, "--target", "y", "--model", "boosting", "--save", model, *settings])
    assert "gamma_deviance" in capsys.readouterr().out
    main(["evaluate", model, data, "--json"])
    expected = peer.mean_gamma_deviance(Y, ft.load(model).predict(X))
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores["gamma_deviance"] == pytest.approx(expected)
