"""Offsets, constraints, scoring, callbacks, continuing and truncation work together."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft


def claims(seed, n_towns, n_rows=1500):
    rng = np.random.default_rng(seed)
    town, age = rng.integers(0, n_towns, n_rows), rng.uniform(18, 80, n_rows)
    X = pd.DataFrame({"town": [f"town {i}" for i in town], "age": age})
    X = X.assign(power=rng.normal(size=n_rows), log_years=rng.uniform(-2, 1, n_rows))
    y = rng.poisson(np.exp(X["log_years"] + np.sin(town) / 2 + (age < 30) + X["power"] / 3))
    X.loc[::13, "power"] = np.nan
    return X, y, rng.uniform(0.5, 2, n_rows)


def fit_twice(n_jobs, path):
    """Fit, save, load, and continue on rows with new towns."""
    rounds, first, second = [], claims(0, 40), claims(1, 55)
    model = ft.GradientBoostingRegressor(
        loss="poisson",
        interaction_cst=[{"town", "age"}],
        scoring="mae",
        callbacks=[lambda info: rounds.append(info.round)],
        n_jobs=n_jobs,
    )
    model.fit(*first, offset="log_years").save(path)
    assert len(rounds) == len(model.train_loss_)
    X_val, y_val, _ = zip(claims(2, 55), claims(3, 40), strict=True)
    continued = ft.load(path).set_params(warm_start=True, callbacks=None)
    continued.fit(*second, offset="log_years", X_val=list(X_val), y_val=list(y_val))
    return model, continued


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return fit_twice(1, tmp_path_factory.mktemp("controls") / "model")


def test_truncating_undoes_continuing(models):
    (model, continued), X = models, claims(4, 60)[0]
    assert continued.n_iter_ > model.n_iter_
    assert_array_equal(continued.truncate(model.n_iter_).predict(X), model.predict(X))


def test_the_offset_and_the_constraint_hold_in_the_continued_model(models):
    model, X = models[1], claims(4, 60)[0]
    longer, stronger = X.assign(log_years=X["log_years"] + 1), X.assign(power=1.5)
    assert_allclose(model.predict(longer), np.e * model.predict(X))
    ratios = model.predict(stronger) / model.predict(X.assign(power=-1.5))
    assert ratios[0] > 1.5
    assert_allclose(ratios, ratios[0])  # whatever the town and the age


def test_every_copy_of_the_continued_model_predicts_the_same(models, tmp_path):
    model, X = models[1], claims(4, 60)[0]
    expected = model.predict(X)
    model.save(tmp_path / "saved")
    others = ft.load(tmp_path / "saved"), pickle.loads(pickle.dumps(model))
    for other in (*others, fit_twice(3, tmp_path / "threads")[1]):
        assert_array_equal(other.predict(X), expected)
    assert_array_equal(model.predict(X.iloc[1].to_dict()), expected[[1]])
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("policies", database)
        assert_allclose(np.ravel(database.execute(model.to_sql("policies")).fetchall()), expected)
