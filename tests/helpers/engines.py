"""Run an export in each real engine, on a table that is a dict of typed lists."""

import contextlib
import datetime as dt
import os
import shutil
import sqlite3
import sys
from typing import NamedTuple

import numpy as np
import pytest

import fasttree as ft

SQL_TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "text": "TEXT",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "zoned": "TIMESTAMPTZ",
    "time": "TIME",
    "duration": "INTERVAL",
}
TABLE = 'the "rows"; --'
NAT = -(2**63)
SPARK_MARKS = [
    pytest.mark.xdist_group("spark"),
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # it leaves sockets to the collector
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


class Typed(list):
    """A column's values, with None for NULL, and one of SQL_TYPES or a type in SQL."""

    def __init__(self, kind, values):
        super().__init__(values.tolist() if isinstance(values, np.ndarray) else values)
        self.kind = kind


class EngineOutput(NamedTuple):
    predictions: list
    probabilities: np.ndarray


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def load(self, table):
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(TABLE)}")
        columns = ", ".join(
            f"{quoted(name)} {SQL_TYPES.get(c.kind, c.kind)}" for name, c in table.items()
        )
        self.connection.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
        rows = list(zip(*table.values(), strict=True))
        if self.name == "postgresql":
            with self.connection.cursor().copy(f"COPY {quoted(TABLE)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.name == "duckdb":
            import pyarrow as pa

            arrow = pa.table([pa.array(column) for column in table.values()], names=list(table))
            self.connection.from_arrow(arrow).create_view("arrow")
            self.connection.execute(f"INSERT INTO {quoted(TABLE)} FROM arrow")
        else:
            rows = [[str(v) if isinstance(v, dt.date | dt.time) else v for v in r] for r in rows]
            placeholders = ", ".join("?" * len(table))
            self.connection.executemany(
                f"INSERT INTO {quoted(TABLE)} VALUES ({placeholders})", rows
            )

    def run(self, model, table):
        self.load(table | {"position": Typed("integer", range(len(next(iter(table.values())))))})
        cursor = self.connection.execute(model.to_sql(TABLE, dialect=self.name, keep="position"))
        n = sum(column[0].startswith("prediction") for column in cursor.description)
        rows = cursor.fetchall()
        if self.name == "postgresql":  # which stores a row wherever there is room
            rows.sort(key=lambda row: row[-1])
        predictions = [row[0] if n == 1 else row[:n] for row in rows]
        return EngineOutput(predictions, np.array([row[n:-1] for row in rows]))


class Spark:
    name = "spark"

    def __init__(self, session):
        self.session = session

    def run(self, model, table):
        import pyarrow as pa

        table = table | {"position": Typed("integer", range(len(next(iter(table.values())))))}
        types = {"double": pa.float64(), "float": pa.float32(), "integer": pa.int64()}
        types |= {"boolean": pa.bool_(), "text": pa.string(), "date": pa.date32()}
        types |= {"datetime": pa.timestamp("us"), "zoned": pa.timestamp("us", "UTC")}
        types |= {"duration": pa.duration("us")}
        columns = [
            pa.array([v and str(v) for v in c]) if c.kind == "time" else pa.array(c, types[c.kind])
            for c in table.values()
        ]
        frame = self.session.createDataFrame(pa.table(columns, names=list(table)))
        frame.localCheckpoint().createOrReplaceTempView("rows")  # or the optimiser would predict
        result = self.session.sql(model.to_sql("rows", "spark", keep="position"))
        n = sum(name.startswith("prediction") for name in result.columns)
        rows = sorted(result.collect(), key=lambda row: row[-1])
        predictions = [row[0] if n == 1 else row[:n] for row in rows]
        return EngineOutput(predictions, np.array([row[n:-1] for row in rows]))


class Runtime:
    name = "onnx"

    def run(self, model, table, **options):
        import onnx
        import onnxruntime

        exported = model.to_onnx(**options)
        onnx.checker.check_model(exported, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(exported.SerializeToString(), settings)
        feeds = {each.name: _feed(each, table) for each in session.get_inputs()}
        predictions, *probabilities = session.run(None, feeds)
        return EngineOutput(predictions.tolist(), probabilities[0] if probabilities else None)


def _feed(port, table):
    if port.name == "X":
        return np.array(list(table.values()), float).T.copy()
    column = table[port.name]
    if port.type == "tensor(double)":
        return np.array(column, float)
    if port.type == "tensor(string)":
        return np.array([" " if value is None else str(value) for value in column], object)
    return np.array([NAT if value is None else _ticks(value) for value in column], np.int64)


def _ticks(value):
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date(1970, 1, 1), value)
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    if isinstance(value, dt.date):
        return np.datetime64(value, "us").astype(np.int64)
    return value // dt.timedelta(microseconds=1) if isinstance(value, dt.timedelta) else value


def spark_session():
    """Spark in local mode, on loopback."""
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    sql = pytest.importorskip("pyspark.sql")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", False)
    builder.config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1")  # starts sooner
    return builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()


@contextlib.contextmanager
def start(name):
    if name == "onnx":
        pytest.importorskip("onnx")
        pytest.importorskip("onnxruntime")
        yield Runtime()
        return
    if name == "spark":
        session = spark_session().newSession()
        session.conf.set("spark.sql.timestampType", "TIMESTAMP_NTZ")
        session.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
        yield Spark(session)
        return
    if name == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif name == "duckdb":
        connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
    elif address := os.environ.get("FASTTREE_POSTGRESQL"):
        connection = pytest.importorskip("psycopg").connect(address, autocommit=True)
        connection.execute("SET jit = off; SET TIME ZONE 'Asia/Kolkata'")
    else:
        pytest.skip("FASTTREE_POSTGRESQL names no PostgreSQL server; .ci/run starts one")
    with contextlib.closing(connection):
        yield Database(name, connection)


def memorising(column, **params):
    """A tree that tells all of a column's values apart."""
    return ft.DecisionTreeRegressor(**params).fit({"x": column}, np.arange(len(column)) * 1.0)


def assert_agrees(engine, model, table, tolerance=1e-12, **options):
    found = engine.run(model, table, **options)
    X = table if hasattr(model, "feature_names_in_") else list(zip(*table.values(), strict=True))
    if hasattr(model, "classes_"):
        assert found.predictions == model.predict(X).tolist()
        np.testing.assert_allclose(found.probabilities, model.predict_proba(X), rtol=tolerance)
    else:
        expected = model.predict(X)
        slack = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(found.predictions, expected, rtol=0, atol=slack)
