"""The baseline of a model with an offset is that offset plus the best constant."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn import metrics as peer

import fasttree as ft
from fasttree._cli import main

RNG = np.random.default_rng(0)
X, OFFSETS = RNG.normal(size=(300, 2)), RNG.normal(size=(300, 3))
OFFSET, WEIGHTS = OFFSETS[:, 0], RNG.integers(0, 4, 300)
COUNTS = RNG.poisson(np.exp(OFFSET + X[:, 0] / 2))


def lowest(loss, n_constants=1):
    options = {"xatol": 1e-8, "fatol": 1e-10}
    return minimize(loss, np.full(n_constants, 0.3), method="Nelder-Mead", options=options).fun


@pytest.mark.parametrize(
    ("loss", "name", "function"),
    [
        ("squared_error", "rmse", peer.root_mean_squared_error),
        ("absolute_error", "mae", peer.mean_absolute_error),
        ("quantile", "pinball_loss", lambda *a, **k: peer.mean_pinball_loss(*a, **k, alpha=0.9)),
        (
            "poisson",
            "poisson_deviance",
            lambda y, s, **k: peer.mean_poisson_deviance(y, np.exp(s), **k),
        ),
    ],
)
def test_no_constant_beats_a_regressors_baseline(loss, name, function):
    model = ft.GradientBoostingRegressor(loss=loss, n_estimators=3).fit(X, COUNTS, offset=OFFSET)
    report = ft.evaluate(model, X, COUNTS, offset=OFFSET, sample_weight=WEIGHTS)
    best = lowest(lambda constant: function(COUNTS, OFFSET + constant, sample_weight=WEIGHTS))
    assert report.baseline[name] == pytest.approx(best, rel=1e-6)
    assert "The baseline is the offset plus a constant." in str(report)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_constant_beats_a_classifiers_baseline(n_classes):
    scores = OFFSETS if n_classes == 3 else np.c_[0 * OFFSET, OFFSET]
    offset = OFFSETS if n_classes == 3 else OFFSET
    y = (scores + np.arange(n_classes) + RNG.gumbel(size=scores.shape)).argmax(axis=1)
    model = ft.GradientBoostingClassifier(n_estimators=3).fit(X, y, offset=offset)
    report = ft.evaluate(model, X, y, offset=offset, sample_weight=WEIGHTS)

    def log_loss(constants):
        proba = softmax(scores + np.append(0, constants), axis=1)
        return np.average(-np.log(proba[np.arange(len(y)), y]), weights=WEIGHTS)

    assert report.baseline["log_loss"] == pytest.approx(lowest(log_loss, n_classes - 1), rel=1e-6)
    assert report.baseline["roc_auc"] > 0.6
    assert "The baseline is the offset plus a constant." in str(report)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_command_uses_an_offset_column(task, tmp_path, capsys):
    y = COUNTS if task == "regression" else COUNTS.clip(0, 1)
    table = pd.DataFrame({"x": X[:, 0], "offset": OFFSET})
    data, path = str(tmp_path / "data.csv"), str(tmp_path / "model.ftree")
    table.assign(y=y).to_csv(data, index=False)
    options = ["--model", "boosting", "--set", "n_estimators=3", "--offset", "offset", "--task"]
    main(["fit", data, "--target", "y", *options, task, "--save", path])
    assert "The baseline is the offset plus a constant." in " ".join(
        capsys.readouterr().out.split()
    )
    main(["evaluate", path, data, "--json"])
    expected = ft.evaluate(ft.load(path), table, y).baseline
    assert json.loads(capsys.readouterr().out)["baseline"] == pytest.approx(expected)
