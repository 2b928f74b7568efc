"""The Spark dialect, run in Spark. FASTTREE_TEST_SPARK_SQL=1 adds Spark to all of test_exports."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.engines import SPARK_MARKS, Typed, assert_agrees, memorising, start

pytestmark = SPARK_MARKS

TEXTS = ["it's", "back\\slash\\", "${spark.master}", "{x}", "東京", "--\n;", "\\u0041"]


@pytest.fixture(params=[True, False], ids=["ansi", "not ansi"])
def spark(request):
    with start("spark") as engine:
        engine.session.conf.set("spark.sql.ansi.enabled", request.param)
        engine.session.conf.set("spark.sql.parser.escapedStringLiterals", not request.param)
        yield engine


def test_boosting_on_every_kind_of_column(spark):
    rng = np.random.default_rng(0)
    a, b, word, hours = *rng.uniform(1, 9, (2, 600)), *rng.integers([[7], [900]], size=(2, 600))
    moments = [dt.datetime(2024, 3, 1) + dt.timedelta(hours=int(i)) for i in hours]
    table = {
        "a `b`": Typed("double", [None, np.nan, *a[2:]]),
        "b.c": Typed("float", np.float32(b)),
        "select": Typed("text", [TEXTS[i] for i in word]),
        "local": Typed("datetime", moments),
        "zoned": Typed("zoned", [m.replace(tzinfo=dt.UTC) for m in reversed(moments)]),
    }
    signal = np.sin(4 * np.log(a / b)) + word % 2 + (hours % 24 > 11) + hours[::-1] / 450
    model = ft.GradientBoostingClassifier(n_estimators=8, max_leaf_nodes=8, generate_features=True)
    model.fit(table, np.where(signal > 2, *TEXTS[:2]))
    assert model.generated_features_
    assert_agrees(spark, model, table)


def test_long_expressions_are_not_compiled_to_java():
    """Spark would run out of memory on a default booster, which is too slow to test."""
    table = {"x": Typed("double", np.arange(300.0))}
    model = memorising(table["x"])
    with start("spark") as spark:
        assert_agrees(spark, model, table, tolerance=0)
        plan = spark.session.sql(f"EXPLAIN CODEGEN {model.to_sql('rows', 'spark')}").first()[0]
    assert "WholeStageCodegen" in plan
    assert "250.5D" not in plan


def test_a_weighted_median(spark):
    table = {"x": Typed("integer", range(40))}
    model = ft.AdaBoostRegressor(n_estimators=7, random_state=0).fit(table, np.sin(table["x"]))
    assert_agrees(spark, model, table, tolerance=0)


@pytest.mark.parametrize(
    ("training", "text"), [([1.0, 2.0], "1d"), ([dt.date(y, 1, 1) for y in (1, 9)], "2024-02-30")]
)
def test_bad_text_is_an_error_and_not_a_missing_value(spark, training, text):
    with pytest.raises(Exception, match=text):
        spark.run(memorising(training), {"x": Typed("text", [text])})


def test_a_timestamp_is_a_local_time_as_in_pandas(spark):
    frame = pd.DataFrame({"x": pd.date_range("2024-01-01", periods=9, freq="h"), "id": range(9)})
    model = memorising(frame["x"])
    spark.session.conf.set("spark.sql.timestampType", "TIMESTAMP_LTZ")
    spark.session.createDataFrame(frame).createOrReplaceTempView("rows")
    query = model.to_sql("rows", "spark", keep="id")
    rows = spark.session.sql(f"SELECT prediction FROM ({query}) ORDER BY id").collect()
    assert [row[0] for row in rows] == list(range(9))


def test_a_name_that_spark_would_change_is_refused():
    with pytest.raises(ValueError, match="substitute a variable"):
        memorising([1, 2]).to_sql("${env:HOME}", "spark")
