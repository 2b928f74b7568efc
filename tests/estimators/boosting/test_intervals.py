"""Boosting's prediction intervals, against fresh rows of known distributions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fasttree as ft
from fasttree._estimators.boosting import intervals
from helpers.intervals import covered, draw


def regressor(**params):
    return ft.GradientBoostingRegressor(**{"n_jobs": 1} | params)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(*draw(12_000))


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.9, 0.99])
def test_fresh_rows_are_covered_with_equal_tails(fitted, coverage):
    X, y = draw(20_000, 1)
    lower, upper = fitted.predict_interval(X, coverage).T
    assert_allclose([np.mean(y < lower), np.mean(y > upper)], (1 - coverage) / 2, atol=0.02)


def test_widths_follow_the_noise(fitted):
    X = draw(2000, 1)[0]
    widths = np.diff(fitted.predict_interval(X)).ravel()
    ratios = widths / (2 * stats.norm.ppf(0.95) * np.exp(X[:, 1]))
    assert np.abs(np.log(ratios)).mean() < 0.15  # a constant width gives 0.5


@pytest.mark.parametrize(
    "params",
    [
        {"loss": "absolute_error"},
        {"loss": "huber"},
        {"loss": "quantile", "alpha": 0.8},
        {"loss": lambda y, predicted: (predicted - y, np.ones(len(y)))},
        {"validation": "last", "validation_fraction": 0.4},
        {"validation": "blocks"},
        {"validation": [(np.arange(2000), np.arange(2000, 4000))]},
        {"n_estimators": 150, "learning_rate": 0.9, "early_stopping": True}
        | {"n_iter_no_change": None, "validation_fraction": 0.4},
    ],
)
def test_every_loss_and_way_of_holding_out(params):
    X, y = draw(10_000, 1)
    assert covered(regressor(**params).fit(*draw(4000)).predict_interval(X, 0.8), y) == (
        pytest.approx(0.8, abs=0.035)
    )


@pytest.mark.parametrize("validation", ["random", "blocks"])
def test_scores_are_those_of_the_kept_rounds(validation, monkeypatch):
    seen, calibrate = [], intervals.calibrate
    monkeypatch.setattr(intervals, "calibrate", lambda *a: seen.append(a[0]) or calibrate(*a))
    monkeypatch.setattr(intervals, "_MAX_LOSS_CHANGE", 0)
    model = regressor(validation=validation).fit(*draw(1000))
    loss = np.mean((seen[0].y - seen[0].scores) ** 2)
    assert loss == pytest.approx(model.validation_loss_[model.n_iter_ - 1], rel=1e-4)


def test_new_groups_are_covered():
    def visits(seed):
        X, y = draw(1500, seed)
        return np.repeat(X, 5, axis=0), np.repeat(y, 5), np.repeat(np.arange(1500), 5)

    X, y, groups = visits(0)
    X_new, y_new = draw(10_000, 1)
    for given in groups, None:  # duplicates are found without being named
        ends = regressor().fit(X, y, groups=given).predict_interval(X_new, 0.8)
        assert covered(ends, y_new) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(("drift", "least", "most"), [(0, 1, 1.05), (1, 1.15, 1.5)])
def test_intervals_widen_only_if_blocks_differ(drift, least, most):
    X, y = draw(4000)
    y += drift * np.repeat(np.resize([-1.5, 0, 1.5], 10), 400)
    model = regressor(validation="blocks")
    widths = np.diff(model.fit(X, y).predict_interval(X, 0.8))
    # The same blocks are held out, but named groups say that the order is not that of time.
    plain = np.diff(model.fit(X, y, groups=np.arange(4000)).predict_interval(X, 0.8))
    assert least - 0.02 < widths.mean() / plain.mean() < most


def test_a_few_outliers_widen_no_interval():
    X, y = draw(4000)
    y[::200] = 1e9
    widths = np.diff(regressor(loss="absolute_error").fit(X, y).predict_interval(X))
    assert widths.max() < 20  # the widest true one is 9


def test_coverage_is_by_weight():
    X, y = draw(8000)
    weights = np.resize([1, 1e-4, 0], len(y))
    y[weights < 1] *= 3
    X_new, y_new = draw(10_000, 1)
    ends = regressor().fit(X, y, weights).predict_interval(X_new, 0.8)
    assert covered(ends, y_new) == pytest.approx(0.8, abs=0.04)


def test_counts_with_an_exposure():
    def counts(seed):
        rng = np.random.default_rng(seed)
        X = {"x": rng.uniform(-1, 1, 6000), "id": rng.integers(40, size=6000).astype(str)}
        offset = rng.uniform(-3, 5, 6000)
        return X, rng.poisson(np.exp(X["x"] + offset)), offset

    (X, y, offset), (X_new, y_new, offset_new) = counts(0), counts(1)
    model = regressor(loss="poisson").fit(X, y, offset=offset)
    ends = model.predict_interval(X_new, offset=offset_new)
    assert ends.min() == 0
    for rows in offset_new < -1, offset_new > 3:
        assert 0.86 < covered(ends[rows], y_new[rows]) < 0.97
    with pytest.raises(ValueError, match="offset"):
        model.predict_interval(X_new)
    named = regressor(loss="poisson").fit(X | {"exposure": offset}, y, offset="exposure")
    assert_allclose(named.predict_interval(X_new | {"exposure": offset_new}), ends)


def test_a_validation_set_calibrates_a_warm_start_too():
    (X, y), (X_val, y_val), (X_new, y_new) = draw(1000), draw(5000, 1), draw(10_000, 2)
    model = regressor(warm_start=True, early_stopping=False)
    for n_rounds in 5, 60:
        model.set_params(n_estimators=n_rounds)
        model.fit(X, y + 9, offset=9, X_val=X_val, y_val=y_val - 4, offset_val=-4)
        ends = model.predict_interval(X_new, offset=-4) + 4
        assert covered(ends, y_new) == pytest.approx(0.9, abs=0.02)
    model.set_params(n_estimators=70, early_stopping=True).fit(X, y, offset=0)
    with pytest.raises(ValueError, match="a warm start needs X_val"):
        model.predict_interval(X_new, offset=0)


def test_files_pickles_and_threads_give_the_same_bits(tmp_path):
    X, y = draw(3000)
    colour = np.array([None, *"abcdefghijklmnopqrstuvwxyz"])[(X[:, 1] * 13 + 13.5).astype(int)]
    table = {"x": np.where(X[:, 2] > 0.9, np.nan, X[:, 0]), "colour": colour}
    model = regressor().fit(table, y)
    model.save(tmp_path / "model")
    expected = model.predict_interval(table)
    others = ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for other in *others, regressor(n_jobs=2).fit(table, y), model.truncate(model.n_iter_):
        assert_array_equal(other.predict_interval(table), expected)
    row = {name: column[7] for name, column in table.items()}
    assert_allclose(model.predict_interval(row), expected[7:8])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array])
def test_sparse_rows(form):
    (X, y), (X_new, y_new) = draw(4000), draw(5000, 1)
    for given in {}, {"X_val": form(X_new), "y_val": y_new}:
        model = regressor().fit(form(X), y, **given)
        assert_array_equal(model.predict_interval(form(X_new)), model.predict_interval(X_new))
        assert covered(model.predict_interval(X_new), y_new) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("factor", [2.0**-300, 2.0**300])
def test_units_do_not_matter(factor):
    X, y = draw(500)
    expected = regressor().fit(X, y).predict_interval(X)
    assert_allclose(regressor().fit(X, y * factor).predict_interval(X) / factor, expected, 1e-5)


def test_constant_targets_and_no_rows():
    X = draw(400)[0]
    model = regressor().fit(X, np.full(400, -2.0))
    assert_allclose(model.predict_interval(X), -2)
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_refusals(fitted):
    X, y = draw(30)
    refitted = regressor().fit(X, y).set_params(n_estimators=5).fit(X, y)
    for model in refitted, fitted.truncate(3):
        with pytest.raises(ValueError, match="early_stopping=True or X_val"):
            model.predict_interval(X)
    with pytest.raises(ValueError, match=r"needs about 199 held-out rows.* calibrated on 30\."):
        regressor().fit(X, y).predict_interval(X, 0.99)
    for coverage in 90, 1, -0.1, np.nan, "0.9":
        with pytest.raises((ValueError, TypeError), match="coverage must"):
            fitted.predict_interval(X, coverage)
    with pytest.raises(ValueError, match="not fitted"):
        regressor().predict_interval(X)


def test_ctrl_c_leaves_no_calibration():
    def interrupt(_):
        raise KeyboardInterrupt

    X, y = draw(300)
    model = regressor().fit(X, y).set_params(callbacks=[interrupt])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.n_iter_ == 1
    with pytest.raises(ValueError, match="Ctrl-C"):
        model.predict_interval(X)


@pytest.mark.parametrize("name", ["knots", "quantiles", "trees", "values"])
def test_a_file_with_a_damaged_calibration_is_refused(fitted, name, tmp_path):
    model = pickle.loads(pickle.dumps(fitted))
    setattr(model, f"_interval_{name}", getattr(model, f"_interval_{name}")[1:])
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="attributes"):
        ft.load(tmp_path / "model")
