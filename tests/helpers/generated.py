"""Boosted models that are given generated features of every kind, in place of choosing them."""

import datetime as dt
from unittest import mock

import numpy as np

from fasttree._core.data.matrix import Matrix
from fasttree._data.features.generated import GeneratedFeatures
from fasttree._estimators.boosting import base

NAMES = ["empty", "price", "area", "age", "job", "ordered", "sent"]
_, PRICE, AREA, AGE, JOB, ORDERED, SENT = range(len(NAMES))


def fit_with(make, model, X, y, values=None, **options):
    """``make`` takes the schema and the table's matrix. ``values`` are cross-fitted ones."""

    def tune(tuner, given, features):
        table = features.schema.with_unused_columns(tuner.rows.matrix)
        generated = make(features.schema, table)
        own = Matrix.from_array(generated.evaluate(table) if values is None else values)
        return given, features.with_generated(generated, own, values is not None)

    with (
        mock.patch.object(base, "runs_pilots", return_value=True),
        mock.patch.object(base.Tuner, "tune", tune),
    ):
        return model.fit(X, y, **options)


def every_kind(schema, matrix):
    features, weights = schema.features, np.ones(matrix.n_rows)
    columns = [PRICE, AREA, AGE, ORDERED]
    return GeneratedFeatures.concatenate(
        [
            GeneratedFeatures.ratios(PRICE, AREA),
            GeneratedFeatures.products(AREA, AGE),
            GeneratedFeatures.sums([PRICE, AGE], [1, 0.37]),
            GeneratedFeatures.sums(columns, [0.1, -2, 0.3, 1e-4], [1, 2, 3, 4]),
            GeneratedFeatures.differences(features, SENT, ORDERED),
            GeneratedFeatures.centered(features, matrix, AGE, JOB, weights, 5),
            GeneratedFeatures.date_parts(features, ORDERED),
            GeneratedFeatures.date_parts(features, SENT),
        ]
    )


def orders(n_rows, seed=0):
    """A table as lists, with None for a missing value; and random targets, so any split may do."""
    rng = np.random.default_rng(seed)
    days = rng.integers(-30_000, 50_000, n_rows).astype("M8[D]")
    columns = [
        np.full(n_rows, None),
        rng.lognormal(size=n_rows),
        rng.integers(0, 9, n_rows) / 3,
        rng.integers(18, 80, n_rows),
        rng.choice(["nurse", *(f"grade {i}" for i in range(40))], n_rows),
        days,
        days.astype("M8[s]") + rng.integers(0, 10**6, n_rows).astype("m8[s]"),
    ]
    X = {
        name: np.where(rng.random(n_rows) < 0.05, None, column.astype(object)).tolist()
        for name, column in zip(NAMES, columns, strict=True)
    }
    return X, rng.normal(size=n_rows)


def awkward_orders(n_rows):
    """Rows with zeros, extreme numbers, an unseen job, and times that are finer than `orders`."""
    X, rng = orders(n_rows, 1)[0], np.random.default_rng(2)
    extremes = [0.0, -0.0, np.inf, -np.inf, 1e308, 1e100, -1e60, 1e-100, 1e-200, 5e-324, 3e38]
    for name in "price", "area":
        X[name][::2] = rng.choice(extremes, n_rows // 2).tolist()
    X["job"][::7] = ["diver"] * len(X["job"][::7])
    times = [dt.time(0), dt.time(12), dt.time(23, 59, 59, 500_000)] * n_rows
    for name in "ordered", "sent":
        X[name] = [
            day and dt.datetime.combine(day, time)
            for day, time in zip(X[name], times, strict=False)
        ]
    return X
