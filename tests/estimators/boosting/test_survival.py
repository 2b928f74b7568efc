"""Cox's gradients, the survival curves and the concordance index, against scikit-survival."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._estimators.boosting.cox import CoxLikelihood
from fasttree._estimators.boosting.early_stopping import LossRows


def problem(n_rows, seed=0):
    """Whole times, many of them tied and some 0. The true risk is the first column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    times, ends = rng.exponential(np.exp(-X[:, 0])), rng.exponential(2, n_rows)
    columns = times < ends, np.floor(20 * np.minimum(times, ends))
    return X, np.rec.fromarrays(columns, names=["event", "time"]).view(np.ndarray)


def find_gradients(y, scores, weights):
    rows = LossRows(np.copysign(y["time"], y["event"] - 0.5), weights, np.zeros((1, len(y)), bool))
    gradients = rows.make_gradients(CoxLikelihood().kernel_args(), 0, scores[None].copy())
    gradients.compute()
    return gradients.values[0, :, 0], gradients.totals[0]


@pytest.mark.parametrize("n_rows", [7, 5000])
def test_gradients_and_loss_are_scikit_survivals(n_rows):
    loss = pytest.importorskip("sksurv.ensemble.survival_loss").CoxPH()
    (X, y), ones = problem(n_rows), np.ones(n_rows)
    (gradients, first), (_, second) = (find_gradients(y, X[:, i], ones) for i in (0, 1))
    assert_allclose(gradients, -loss.gradient(y, X[:, 0].copy()), atol=1e-5)
    expected = loss(y, X[:, 0].copy()) - loss(y, X[:, 1].copy())
    assert first - second == pytest.approx(expected, rel=1e-5)


def test_a_weight_is_a_repeated_row():
    (X, y), weights = problem(300), np.random.default_rng(0).integers(4, size=300)
    rows = np.arange(300).repeat(weights)
    repeated, _ = find_gradients(y[rows], X[rows, 0], np.ones(len(rows)))
    weighted, _ = find_gradients(y, X[:, 0], weights * 1.0)
    assert_allclose(weighted, np.bincount(rows, repeated, 300), atol=1e-5)
    found = ft.metrics.concordance_index(y, X[:, 0], sample_weight=weights)
    assert found == pytest.approx(ft.metrics.concordance_index(y[rows], X[rows, 0]))


def test_curves_are_scikit_survivals_for_the_same_risks():
    coxph = pytest.importorskip("sksurv.linear_model.coxph")
    X, y = problem(400)
    model = ft.GradientBoostingSurvival(n_estimators=20).fit(X, y)
    breslow, times = (
        coxph.BreslowEstimator().fit(model.predict(X), y["event"], y["time"]),
        [9, 0, 3.5],
    )
    expected = [curve(times) for curve in breslow.get_survival_function(model.predict(X[:9]))]
    assert_allclose(model.predict_survival(X[:9], times), expected, rtol=1e-6)


def test_concordance_is_scikit_survivals():
    metrics = pytest.importorskip("sksurv.metrics")
    X, y = problem(600)
    risks = X[:, 0].round(1)
    expected = metrics.concordance_index_censored(y["event"], y["time"], risks)[0]
    assert ft.metrics.concordance_index(y, risks) == pytest.approx(expected)


def test_the_default_finds_the_true_curves():
    (X, y), (fresh, fresh_y) = problem(6000), problem(2000, 1)
    model = ft.GradientBoostingSurvival().fit(X, y)
    truth = np.exp(-np.outer(np.exp(fresh[:, 0]), [0.25, 1]))
    assert np.abs(model.predict_survival(fresh, [4, 19]) - truth).mean() < 0.03
    best = ft.metrics.concordance_index(fresh_y, fresh[:, 0])
    assert ft.evaluate(model, fresh, fresh_y)["concordance_index"] > best - 0.01


@pytest.mark.parametrize("n_events", [1, 3])
@pytest.mark.parametrize("n_rows", [3, 400, 40_000])
def test_the_default_fits_very_few_events(n_rows, n_events):
    X, y = problem(n_rows)
    y["event"] = np.arange(n_rows) < n_events
    curves = ft.GradientBoostingSurvival().fit(X, y).predict_survival(X, [0, 9, 1e9])
    assert ((curves >= 0) & (curves <= 1) & (np.diff(curves, prepend=1) <= 0)).all()


def test_every_form_of_target_gives_the_same_curves_and_a_file_keeps_them(tmp_path):
    X, y = problem(200)
    model, columns = (
        ft.GradientBoostingSurvival(n_estimators=5),
        {"time": y["time"], "event": y["event"]},
    )
    expected = model.fit(X, y).predict_survival(X, [1, 7])
    renamed = y.astype([("died", bool), ("days", float)])
    for form in columns, pd.DataFrame(columns).astype(int), pl.DataFrame(columns), renamed:
        assert_array_equal(model.fit(X, form).predict_survival(X, [1, 7]), expected)
    model.save(tmp_path / "model")
    assert_array_equal(ft.load(tmp_path / "model").predict_survival(X, [1, 7]), expected)


def test_the_plot_draws_each_groups_mean_curve():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    X, y = problem(300)
    model, is_high = ft.GradientBoostingSurvival(n_estimators=9).fit(X, y), X[:, 0] > 0
    ax = ft.plots.survival(model, X, by=np.where(is_high, "high", "low"))
    times, curve = ax.lines[0].get_data()
    assert [line.get_label() for line in ax.lines] == ["high", "low"]
    assert_allclose(curve, model.predict_survival(X[is_high], times).mean(axis=0))
    pyplot.close(ax.figure)


def test_mistakes_are_named():
    X, y = problem(50)
    event, time = y["event"], y["time"]
    for target, message in [
        ({"event": event, "time": time - 1}, "time is negative at row"),
        ({"event": event & False, "time": time}, "no event"),
        ({"event": event + 1, "time": time}, "event is 2 at row"),
        ({"status": event, "time": time}, "'event' and 'time'"),
        (time, "'event' and 'time'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ft.GradientBoostingSurvival().fit(X, target)
    model = ft.GradientBoostingSurvival(n_estimators=4).fit(X, y)
    with pytest.raises(ValueError, match="none may be negative"):
        model.predict_survival(X, [-1])
    with pytest.raises(ValueError, match="truncated model has no survival curves"):
        model.truncate(2).predict_survival(X, [1])
