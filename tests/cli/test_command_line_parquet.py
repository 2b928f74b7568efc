"""The command reads a Parquet file as the library reads the frame that was written to it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasttree as ft
from helpers.commands import refusal, succeed, write

duckdb = pytest.importorskip("duckdb")

FIT = "fit", "-t", "y", "--folds=0", "--set=ccp_alpha=0", "--save=m.ftree"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shuffled_noise():
    """Only the index tells the classes apart."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "y": np.repeat(["a", "b"], 100)})
    return frame.sample(frac=1, random_state=0)


def assert_as_library(frame, path="t.parquet"):
    succeed(*FIT, path)
    expected = ft.DecisionTreeClassifier(random_state=0).fit(frame.drop(columns="y"), frame["y"])
    assert ft.load("m.ftree").to_text() == expected.to_text()
    assert predictions(path) == expected.predict(frame).tolist()


def predictions(path, *options):
    return [row[0] for row in succeed("predict", "m.ftree", path, *options).rows[1:]]


@pytest.mark.parametrize("names", [[None], ["row"], ["row", None]])
def test_the_index_is_left_out(names):
    frame = shuffled_noise()
    frame.index = pd.MultiIndex.from_arrays([frame.index / 2] * len(names), names=names)
    frame.to_parquet("t.parquet")
    assert_as_library(frame)
    assert succeed(*FIT, "t.parquet").out.count("it is a data frame's index") == len(names)


def test_an_unnamed_index_is_left_out_though_polars_dropped_the_metadata():
    shuffled_noise().to_parquet("first.parquet")
    pl.read_parquet("first.parquet").write_parquet("t.parquet")
    assert_as_library(shuffled_noise())
    assert "give the index a name" in refusal(*FIT, "t.parquet", "--use=__index_level_0__")


@pytest.mark.parametrize("read", [pq.read_table, pl.read_parquet])
def test_the_library_leaves_out_an_unnamed_index(read):
    frame = shuffled_noise()
    frame[["x"]].to_parquet("t.parquet")
    model = ft.DecisionTreeClassifier().fit(read("t.parquet"), frame["y"].to_numpy())
    assert model.to_text() == ft.DecisionTreeClassifier().fit(frame[["x"]], frame["y"]).to_text()


@pytest.mark.parametrize("ids", [pd.RangeIndex(900, 500, -2), pd.Index(np.arange(200) ** 2)])
def test_a_named_index_can_be_copied_and_used(ids):
    shuffled_noise().set_axis(ids.rename("row")).to_parquet("t.parquet")
    succeed(*FIT, "t.parquet", "--use=row")
    assert ft.load("m.ftree").feature_names_in_.tolist() == ["x", "row"]
    assert predictions("t.parquet", "--id=row") == list(map(str, ids))


def test_a_model_without_names_skips_the_index():
    frame = shuffled_noise()
    ft.DecisionTreeClassifier().fit(frame[["x"]].to_numpy(), frame["y"]).save("m.ftree")
    frame[["x"]].to_parquet("t.parquet")
    assert predictions("t.parquet") == frame["y"].tolist()


def test_durations_are_the_same_in_any_unit():
    frame = pd.DataFrame({"x": np.array([1, 50, 90_000, 200_000], "m8[s]"), "y": list("abcd")})
    frame.to_parquet("t.parquet")
    assert_as_library(frame)
    frame = frame.astype({"x": "m8[ns]"})
    frame.to_parquet("nanoseconds.parquet")
    duckdb.from_df(frame[["x"]]).to_parquet("intervals.parquet")
    assert predictions("nanoseconds.parquet") == predictions("intervals.parquet") == list("abcd")


@pytest.mark.parametrize("ordered", [False, True])
def test_a_categorical_of_postcodes_stays_one(ordered):
    codes = ["20095", "01067", "80331", "10115"]
    frame = pd.DataFrame({"x": pd.Categorical(codes * 3, codes, ordered), "y": list("abab") * 3})
    frame.astype({"y": "category"}).to_parquet("t.parquet", row_group_size=5)
    assert_as_library(frame)
    assert predictions(write({"x": codes})) == list("abab")


def test_a_categorical_has_missing_values_and_formulas_like_other_text():
    frame = pd.DataFrame({"x": ["=A1", "?", "b", "b", "b"], "y": ["p", "q", "r", " ", None]})
    frame.astype("category").to_parquet("t.parquet")
    result = succeed(*FIT, "t.parquet", "--missing=?")
    assert "3 of 5 rows" in result.out
    assert predictions("t.parquet")[:3] == list("pqr")
    assert predictions("t.parquet", "--id=x")[0] == "'=A1"


def test_names_that_differ_in_case_are_kept():
    frame = pd.DataFrame({"t": [0, 0, 1, 1], "T": [0, 1, 0, 1], "y": list("abcd")})
    frame.to_parquet("t.parquet")
    assert_as_library(frame)


def test_periods_and_intervals_are_read_in_a_process_that_has_not_imported_pandas():
    months, bands = pd.period_range("2024-01", periods=2, freq="M"), pd.interval_range(0, 2)
    frame = pd.DataFrame({"month": months.repeat(6), "band": bands[[0, 1] * 6]})
    frame = frame.assign(y=list("abababcdcdcd"))
    frame.to_parquet("t.parquet")
    assert_as_library(frame)
    environment = os.environ | {"PYTHONPATH": str(Path(ft.__file__).parents[1])}
    command = sys.executable, "-m", "fasttree", "predict", "m.ftree", "t.parquet"
    printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
    assert printed.split()[1:] == frame["y"].tolist()


def test_uuids_are_text_and_months_are_refused():
    key = "123e4567-e89b-12d3-a456-426614174000"
    columns = f"'{key}'::UUID AS key, to_months(i::INT) AS term, i AS x, i % 2 AS y"
    duckdb.sql(f"SELECT {columns} FROM range(4) AS t(i)").to_parquet("t.parquet")
    assert "'term' holds intervals" in refusal(*FIT, "t.parquet")
    succeed(*FIT, "t.parquet", "--drop=term")
    assert predictions("t.parquet", "--id=key") == [key] * 4


def test_a_folder_is_one_table_in_the_order_of_its_parts():
    frame = shuffled_noise().assign(shop=[f"s{i}" for i in range(200)])
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for i in range(20):  # each with its own dictionary, of 8-bit indices
        part = frame[10 * i : 10 * i + 10].astype({"shop": "category"})
        part.to_parquet(f"parts/part.{i}.parquet", index=i > 0)
    succeed(*FIT, "parts")
    assert predictions("parts", "--id=shop") == frame["shop"].tolist()
    assert predictions("parts") == frame["y"].tolist()
    assert "part of the input" in refusal("predict", "m.ftree", "parts", "-o", "parts/o.parquet")
    frame[["x", "y"]].to_parquet("parts/other.parquet")
    assert "has 'shop'" in refusal(*FIT, "parts")


def test_partitions_become_columns():
    frame = pd.DataFrame({"x": 0, "town": ["a/b", "a/b", "c", None], "year": [2020, 2021] * 2})
    frame = pd.concat([frame.assign(y=list("abcd"))] * 3).sort_values("y")
    table = pa.table(frame.to_dict("series"))
    pq.write_to_dataset(table, "parts", ["town", "year"])
    succeed(*FIT, "parts")
    assert ft.load("m.ftree").predict(frame).tolist() == frame["y"].tolist()
    assert set(predictions("parts", "--id=town")) == {"a/b", "c", ""}


def test_what_is_not_a_parquet_table_is_refused():
    assert "cannot read 't.parquet'" in refusal(*FIT, write("x,y\n1,2\n", "t.parquet"))
    Path("parts").mkdir()
    assert "no Parquet files" in refusal(*FIT, "parts")
    write("x,y\n1,2\n", "parts/a.csv")
    assert "a.csv" in refusal(*FIT, "parts")
    Path("parts/_delta_log").mkdir()
    assert "Delta Lake" in refusal(*FIT, "parts")
