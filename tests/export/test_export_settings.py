"""An export predicts as the model does under any settings, collation or build of its engine."""

import contextlib
import datetime as dt
import math
import re
import sqlite3
from decimal import Decimal

import numpy as np
import pytest

import fasttree as ft
from fasttree._export.sql.convert import DIALECTS
from helpers.engines import Typed, assert_agrees, memorising, start

CASE_BLIND = "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


def categorical(values):
    """Every category has a branch of its own, so that none passes for an unseen one."""
    return ft.ID3Classifier(categorical_features=["x"]).fit({"x": values}, range(len(values)))


@pytest.mark.parametrize("n_others", [0, 20])  # many categories are joined as a table
@pytest.mark.parametrize(
    ("name", "setting", "kind"),
    [
        ("sqlite", None, "TEXT COLLATE NOCASE"),
        ("sqlite", None, "TEXT COLLATE RTRIM"),
        ("duckdb", None, "TEXT COLLATE NOCASE.NOACCENT"),
        ("duckdb", "SET default_collation = 'nocase'", "TEXT"),
        ("postgresql", None, 'TEXT COLLATE "tr-x-icu"'),
        ("postgresql", f"CREATE COLLATION pg_temp.ci {CASE_BLIND}", "TEXT COLLATE pg_temp.ci"),
    ],
)
def test_collations(name, setting, kind, n_others):
    others = [f"{unit}{i}" for i in range(n_others) for unit in ("mW", "MW")]
    model = categorical(["mW", "MW", "Izmir", "resume", "résumé", "a", "a ", "7", *others])
    probes = ["mW", "MW", "mw", "Izmir", "IZMIR", "RÉSUMÉ", "resume", "a ", "a  ", "MW3", "NULL"]
    with start(name) as database:
        if setting:
            database.connection.execute(setting)
        assert_agrees(database, model, {"x": Typed(kind, probes)})


@pytest.mark.parametrize("style", ["SQL, DMY", "German", "Postgres, MDY"])
def test_datestyle(style):
    days = [dt.date(2024, 2, day) for day in (1, 2, 3)]
    moments = [dt.datetime(2024, 2, 1, hour, 0, 0, 250_000) for hour in (1, 2, 3)]
    with start("postgresql") as database:
        database.connection.execute(f"SET datestyle = '{style}'")
        database.connection.execute("CREATE DOMAIN pg_temp.day AS DATE")
        for kind, values in ("date", days), ("pg_temp.day", days), ("datetime", moments):
            for model in categorical(values), memorising(values):
                assert_agrees(database, model, {"x": Typed(kind, values)})
                assert_agrees(database, model, {"x": Typed("text", list(map(str, values)))})


@pytest.mark.parametrize("n_digits", [-10, 0, 1])
def test_extra_float_digits(n_digits):
    doubles = [0.3, 0.1 + 0.2, -1 / 3, 5e-324, -1.7976931348623157e308, math.inf, 0.0, 7.0]
    singles = np.float32([0.3, -1 / 3, 1234567, 1234568, 1e-45, 3.4e38]).tolist()
    with start("postgresql") as database:
        database.connection.execute(f"SET extra_float_digits = {n_digits}")
        for kind, values in ("double", doubles), ("float", singles):
            probes = Typed(kind, [*values, -0.0, math.nan, None])
            found = database.run(categorical(values), {"x": probes}).predictions
            assert found == categorical(values).predict({"x": probes}).tolist()


@pytest.mark.parametrize(
    "kind", ["UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "HUGEINT", "UHUGEINT", "DECIMAL(9, 2)"]
)
def test_codes_of_any_numeric_type(kind):
    with start("duckdb") as database:
        with pytest.raises(Exception, match="must hold its categories as text, not 17"):
            database.run(categorical(["own", "rent"]), {"x": Typed(kind, [17])})
        for categories in [7, 17, 200], ["007", "017", "x"]:
            assert_agrees(database, categorical(categories), {"x": Typed(kind, [17, 7, 8, None])})


@pytest.mark.parametrize("name", ["duckdb", "postgresql"])
def test_decimal_categories(name):
    values = list(map(Decimal, ["1.10", "2.50", "3.00"]))
    with start(name) as database:
        for model in categorical(values), categorical([1.1, 2.5, 3.0]):
            assert_agrees(database, model, {"x": Typed("DECIMAL(9, 2)", [*values, Decimal(4)])})


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
@pytest.mark.parametrize("name", ["duckdb", "postgresql"])
def test_infinite_times_are_the_earliest_and_the_latest(name, kind):
    zone = dt.UTC if kind == "TIMESTAMPTZ" else None
    model = memorising([*(dt.datetime(year, 1, 1, tzinfo=zone) for year in (2020, 2024)), None])
    with start(name) as database:
        found = database.run(model, {"x": Typed(kind, ["-infinity", "infinity", None])})
    assert found.predictions == [0, 1, 2]


def awkward_doubles():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**64, size=300, dtype=np.uint64).view(float)
    ordinary = rng.normal(size=1500) * 10.0 ** rng.integers(-8, 19, 1500)
    edges = [0.1, 0.5, 1 - 2**-53, 2**-40, 1e15 + 0.5, 1e17, 1e22, 5e-324, 1.7976931348623157e308]
    return [*any_bits[np.isfinite(any_bits)].tolist(), *ordinary.tolist(), *edges]


def test_sqlite_reads_literals_exactly():
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        for value in awkward_doubles():
            (found,) = database.execute(f"SELECT {DIALECTS['sqlite'].double(value)}").fetchone()
            assert (type(found), found) == (float, value)


def test_sqlite_without_long_doubles_reads_literals_exactly():
    """It rounds a literal's digits to a double, and divides that by a power of ten."""
    for value in awkward_doubles():
        literal = DIALECTS["sqlite"].double(value)
        if match := re.fullmatch(r"(-?\d+)\.(\d+)", literal):
            fraction = match[2].rstrip("0")
            assert len(fraction) <= 22  # larger powers of ten are rounded
            assert abs(digits := int(match[1] + fraction)) < 2**63
            assert float(digits) / float(10 ** len(fraction)) == value
        else:
            assert set(re.findall(r"\d*[.e]\d+", literal)) == {"1.0"}


def test_sets_of_categories_do_not_load_in_onnxruntime_before_1_23():
    """Versions 1.21 and 1.22 predict wrongly for them, and read no IR version above 10."""
    pytest.importorskip("onnx")
    assert memorising(["a", "b", "c"]).to_onnx().ir_version == 11
    assert memorising([1, 2, 3]).to_onnx().ir_version == 10
