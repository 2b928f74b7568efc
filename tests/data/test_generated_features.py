"""The values of generated features, against plain Python and pandas."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fasttree._core.base import cpu_dispatch
from fasttree._core.data.matrix import Matrix
from fasttree._data.features.generated import GeneratedFeatures, Kind
from fasttree._data.schema import infer_schema

EXTREMES = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e300, -1e101, 1e100, 1e-101, 1e-100, 5e-324, 3e38]


def numbers_and_features(n_rows, n_columns=7):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns)) * 10.0 ** rng.integers(-3, 9, n_columns)
    is_extreme = rng.random(X.shape) < 0.2
    X[is_extreme] = rng.choice(EXTREMES, is_extreme.sum())
    a, b = np.divmod(np.arange(9), 3)
    weights = rng.normal(size=(7, n_columns)) * (rng.random((7, n_columns)) < 0.8)
    parts = [
        GeneratedFeatures.sums(np.arange(n_columns), weights, rng.normal(size=n_columns)),
        GeneratedFeatures.products(a, b),
        GeneratedFeatures.sums([[0, 1], [2, 1]], [1, 0.37]),
        GeneratedFeatures.ratios(a, b),
    ]
    return X, GeneratedFeatures.concatenate(parts)


def by_definition(formula, row):
    x = [row[i] for i in formula.columns]
    x = [math.nan if abs(v) > 1e100 else 0.0 if abs(v) < 1e-100 else v for v in x]
    if formula.kind == Kind.SUM:
        result = 0.0
        for value, weight, fill in zip(x, formula.weights, formula.fills, strict=True):
            result += weight * (fill if math.isnan(value) else value)
    else:
        result = x[0] * x[1] if formula.kind == Kind.PRODUCT else x[0] / (x[1] or math.nan)
    return result if abs(result) <= 3.4028234663852886e38 else math.nan


def read_generated(schema, X):
    return schema.read(X, "").to_doubles(list(schema.generated_columns))


@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 7), (4, 7), (5, 7), (300, 7), (70, 600)])
def test_arithmetic_follows_the_definition_on_every_cpu(n_rows, n_columns):
    X, generated = numbers_and_features(n_rows, n_columns)
    formulas = list(generated)
    expected = np.float32([[by_definition(each, row) for each in formulas] for row in X.tolist()])
    for level in cpu_dispatch.LEVELS:  # which ends with the one in use
        cpu_dispatch.use(level)
        np.testing.assert_array_equal(generated.evaluate(Matrix.from_array(X), 2), expected)
    order = np.random.default_rng(0).permutation(len(generated))
    found = generated.select(order).evaluate(Matrix.from_array(X))
    np.testing.assert_array_equal(found, expected[:, order])


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_rows_get_the_values_of_dense_ones(layout):
    from fasttree._core.predict.c_api import matrix_to_doubles

    X, generated = numbers_and_features(50)
    schema = replace(infer_schema(X)[0], generated=generated)
    integers = np.random.default_rng(0).integers(0, 3, X.shape)
    for table in X, integers.astype(np.int8), integers * (2**53 + 1):
        expected, found = (matrix_to_doubles(schema.read(x, "")) for x in (table, layout(table)))
        np.testing.assert_array_equal(found[0], expected[0])
        np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize(("unit", "limit"), [("D", 10**6), ("s", 10**11), ("ns", 2**63 - 1)])
def test_date_parts_are_those_of_pandas(unit, limit):
    ticks = np.random.default_rng(0).integers(-limit, limit, 5000)
    days = ["2000-02-29", "2000-03-01", "1900-03-01", "2100-03-01", "1970-01-01", "2024-01-01"]
    edges = np.array(days, f"M8[{unit}]")
    tick = np.timedelta64(1, unit)
    times = np.concatenate([ticks.view(edges.dtype), edges, edges - tick, edges[:1] + tick])
    times[0] = "NaT"
    schema = infer_schema({"t": times})[0]
    schema = replace(schema, generated=GeneratedFeatures.date_parts(schema.features, 0))
    t = pd.Series(times).dt
    expected = np.column_stack([t.day_of_week, t.day, t.month, t.hour][: 4 - (unit == "D")])
    np.testing.assert_array_equal(read_generated(schema, {"t": times}), expected)


def test_a_time_of_day_does_not_move_a_date_to_the_next_day():
    days = pd.to_datetime(["2024-01-01", "2024-01-31"])
    schema = infer_schema(pd.DataFrame({"x": [1, 2], "t": days}))[0]
    schema = replace(schema, generated=GeneratedFeatures.date_parts(schema.features, 1))
    noon = pd.DataFrame({"x": [1, 2], "t": days + pd.Timedelta(hours=12)})
    assert read_generated(schema, noon).tolist() == [[0, 1, 1], [2, 31, 1]]
    assert read_generated(schema, noon.to_dict("records")[1]).tolist() == [[2, 31, 1]]
    assert schema.read(noon, "").n_columns == schema.n_columns


def test_each_clock_has_its_own_parts_and_differences_are_in_days():
    start = pd.Series(pd.to_datetime(["2024-01-01", "2024-03-01"]))
    end = start + pd.to_timedelta([36, 6], "h")
    X = {"start": start, "end": end, "wait": end - start, "at": end.dt.time}
    X["zoned"] = end.dt.tz_localize("Asia/Tokyo")
    schema = infer_schema(pd.DataFrame(X))[0]
    parts = [GeneratedFeatures.date_parts(schema.features, i) for i in (2, 3, 4)]
    parts.append(GeneratedFeatures.differences(schema.features, 1, 0))
    schema = replace(schema, generated=GeneratedFeatures.concatenate(parts))
    assert schema.generated.is_valid(schema.features)
    found = read_generated(schema, pd.DataFrame(X))
    assert found.tolist() == [[12, 1, 2, 1, 3, 1.5], [6, 3, 29, 2, 21, 0.25]]


def test_rare_unseen_and_missing_categories_get_the_overall_mean():
    jobs = pd.Categorical(["a", "a", "a", "b", "b", "c", "c", None])
    X = pd.DataFrame({"age": [10, 40, np.inf, 50, 50, 70, 1000, 30], "job": jobs})
    (schema, matrix), weights = infer_schema(X), np.array([2.0, 1, 1, 1, 1, 1, 0, 1])
    groups = np.int32([0, 1, 2, 3, 3, 4, 5, 6])
    generated = GeneratedFeatures.centered(schema.features, matrix, 0, 1, weights, 2, groups)
    rows = pd.DataFrame({"age": [0, 0, 0, 0, 0, None], "job": ["a", "b", "c", "new", None, "a"]})
    found = read_generated(replace(schema, generated=generated), rows)[:, 0]
    np.testing.assert_array_equal(found, np.float32([-20, *[-260 / 7] * 4, np.nan]))


def test_a_long_sum_shares_its_credit_by_weight_times_spread():
    sums = GeneratedFeatures.sums([0, 1, 2], [[1, -2, 1], [5, 0, 1]], spreads=[1, 2, 3])
    assert sums.shares.tolist() == [1 / 8, 4 / 8, 3 / 8, 0.5, 0.5]
    assert sums.columns.tolist() == [0, 1, 2, 0, 2]
