"""Fitting and predicting on Spark in local mode, on loopback."""

from decimal import Decimal
from operator import add

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree.distributed import _boosting, _boosting_driver, _cart, _schema_inference
from helpers.engines import SPARK_MARKS, spark_session
from helpers.partitioned import (
    EXACT_MODELS,
    assert_as_good_on_many_categories,
    assert_groups_stay_whole,
    assert_same_model,
    fit_locally,
    raw_table,
)

pytestmark = SPARK_MARKS


@pytest.fixture(scope="module")
def spark():
    return spark_session()


def distribute(spark, frame):
    """One partition is empty, and the others lack some classes and categories."""
    table = pa.Table.from_pandas(frame.sort_values("y"), preserve_index=False)
    table = table.set_column(4, "day", table["day"].cast(pa.date32()))
    rows = spark.createDataFrame(table).coalesce(2)
    return rows.union(rows.coalesce(1).where("rand(0) > 1"))


@pytest.mark.parametrize(("task", "model"), EXACT_MODELS, ids=str)
def test_the_model_is_that_of_one_machine(spark, monkeypatch, task, model):
    from fasttree.distributed import _spark

    monkeypatch.setattr(_cart, "BUNDLE_BYTES", 20_000)
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    monkeypatch.setattr(_boosting_driver, "ROUNDS_BETWEEN_CHECKPOINTS", 3)
    monkeypatch.setattr(_spark, "_MAX_LINEAGE", 3)
    frame = raw_table(3000, task).rename(columns={"b": "b.`c"})
    fitted = ft.distributed.fit(clone(model), distribute(spark, frame), "y", sample_weight="w")
    assert_same_model(fitted, fit_locally(clone(model), frame, "w"))
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_an_offset_is_fitted_and_read_again(spark, monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    rng = np.random.default_rng(0)
    X = {"offset": rng.normal(size=500), "x": rng.normal(size=500)}
    y = rng.poisson(np.exp(X["offset"] + X["x"]))
    rows = spark.createDataFrame(pa.table(X | {"y": y})).coalesce(2)
    model = ft.GradientBoostingRegressor(loss="poisson", n_estimators=2, max_leaf_nodes=3)
    fitted = ft.distributed.fit(clone(model), rows, "y", offset="offset")
    found = ft.distributed.predict(fitted, rows).toArrow()
    expected = model.fit(X, y, offset="offset").predict(found)
    np.testing.assert_allclose(found["prediction"], expected, rtol=1e-3)


def test_several_outputs_are_fitted_and_predicted_as_arrays(spark, monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    x, u, v = np.random.default_rng(0).normal(size=(3, 500))
    rows = spark.createDataFrame(pa.table({"x": x, "u": u + x, "v": v - x})).coalesce(2)
    model = ft.GradientBoostingRegressor(n_estimators=1, max_depth=1, multi_strategy="vector")
    found = ft.distributed.predict(ft.distributed.fit(clone(model), rows, ["v", "u"]), rows)
    found = found.toArrow()
    expected = model.fit({"x": x}, np.column_stack([v - x, u + x])).predict(found)
    np.testing.assert_allclose(found["prediction"].to_pylist(), expected, rtol=1e-6)


def test_its_own_bins_and_many_categories_lose_under_one_per_cent(spark, monkeypatch):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 10_000)
    assert_as_good_on_many_categories(
        lambda model, seen: ft.distributed.fit(model, distribute(spark, seen), "y")
    )


def test_groups_are_brought_together_from_partitions_that_are_read_in_pieces(spark, monkeypatch):
    from fasttree.distributed import _spark

    def fit(model, frame, groups):
        rows = spark.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False)).coalesce(2)
        sizes = _spark.SparkFrame(rows).partitions(["y"]).reduce(lambda part: [len(part)], add)
        assert max(sizes) == 400
        return ft.distributed.fit(model, rows, "y", groups=groups)

    monkeypatch.setattr(_spark, "_PIECE_BYTES", 1)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 400)
    try:
        assert_groups_stay_whole(fit)
    finally:
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    assert not spark.sparkContext._jsc.getPersistentRDDs()


def test_a_repeated_column_matters_only_if_the_model_uses_it(spark):
    model, rows = ft.DecisionTreeClassifier().fit({"id": [0, 1]}, ["a", "b"]), spark.range(2)
    scored = ft.distributed.predict(model, rows.selectExpr("1 AS k", "id", "'z' AS k"))
    assert scored.columns == ["k", "id", "k", "prediction"]
    assert scored.collect() == [(1, 0, "z", "a"), (1, 1, "z", "b")]
    with pytest.raises(ValueError, match="2 columns named 'id'"):
        ft.distributed.predict(model, rows.select("id", "id"))


def test_times_that_spark_cannot_hold_and_a_fit_by_connect_are_refused(spark):
    model = ft.DecisionTreeClassifier().fit({"id": [0, 1]}, np.array([1, 2], "M8[ns]"))
    with pytest.raises(ValueError, match="finer than Spark's microseconds"):
        ft.distributed.predict(model, spark.range(2))
    members = {"__module__": "pyspark.sql.connect.dataframe", "columns": ["x", "y"]}
    with pytest.raises(TypeError, match="Spark Connect"):
        ft.distributed.fit(model, type("DataFrame", (), members | {"mapInArrow": None})(), "y")


def test_a_bad_cell_is_a_value_error(spark):
    frame = raw_table(100, "values")
    frame.loc[70, "y"] = np.nan
    with pytest.raises(ValueError, match="in one partition, column 'y': y is missing"):
        ft.distributed.fit(ft.DecisionTreeRegressor(), distribute(spark, frame), "y")


@pytest.mark.parametrize(
    "labels",
    [
        np.uint8([1, 200]),
        np.array([Decimal(1), Decimal(4000)]),
        np.array([5, 10**9], "M8[s]"),
        np.array([1, 2], "m8[D]"),
    ],
)
def test_predictions_have_one_type_whichever_classes_a_partition_gets(spark, labels):
    model = ft.DecisionTreeClassifier().fit({"id": [0, 1]}, labels)
    scored = ft.distributed.predict(model, spark.range(2, numPartitions=2))
    assert [row.prediction for row in scored.collect()] == labels.tolist()


def test_predictions_join_the_frame(spark):
    frame = raw_table(300, "three").assign(**{"row.number": np.arange(300)})
    model = fit_locally(ft.RandomForestClassifier(5), frame)
    scored = ft.distributed.predict(model, distribute(spark, frame))
    scored = ft.distributed.predict(model, scored, method="predict_proba")
    table = scored.toArrow().sort_by([(8, "ascending")])
    assert table.column_names == [*frame.columns, "prediction", "probability"]
    assert_array_equal(table["prediction"], model.predict(frame))
    assert_array_equal(table["probability"].to_pylist(), model.predict_proba(frame))
    with pytest.raises(ValueError, match="already has a column 'prediction'"):
        ft.distributed.predict(model, scored)
