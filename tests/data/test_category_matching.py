"""How later values find the categories of the training table, and what happens if none does."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasttree as ft

UNSEEN = -1


def fitted(categories):
    """It predicts each category's position, and `UNSEEN` for any other."""
    X = {"c": pd.Categorical(pd.Series(categories).reindex(range(-9, len(categories))))}
    if isinstance(categories, list):
        X = {"c": pd.Categorical([None] * 9 + categories, categories=pd.Index(categories, object))}
    y = [UNSEEN] * 9 + list(range(len(categories)))
    return ft.DecisionTreeRegressor().fit(X, y)


@pytest.mark.parametrize(
    ("categories", "value", "expected"),
    [
        (["9E3456", "a"], "9E5000", UNSEEN),
        (["9E3456", "a"], "9e3456 ", 0),
        (["Café", "NA", ""], " CAFE\u0301", 0),
        (["Café", "NA", ""], "na", 1),
        (["Café", "NA", ""], " ", UNSEEN),
        (["9E3456", "7"], np.inf, UNSEEN),
        (["1E-999", "7"], 0, UNSEEN),
        (["inf", "7"], np.inf, 0),
        ([np.inf, 0], "9E5000", UNSEEN),
        ([np.inf, 0], "1E-99999999999999999999999", UNSEEN),
        ([np.inf, 0], "0.0", 1),
        (["3.1", "a"], "3.10", UNSEEN),
        (["3.1", "3.10"], " 3.10", 1),
        (["3.1", "3.10"], 3.1, UNSEEN),
        (["3.10", "a"], 3.1, 0),
        (["01", "a"], "001", UNSEEN),
        (["01", "a"], "1", UNSEEN),
        (["01", "a"], 1, 0),
        (["01", "001"], 1, UNSEEN),
        (["1" * 120, "a"], "1" * 119 + "2", UNSEEN),
        (["9007199254740993", "a"], 2**53, UNSEEN),
        ([2**53, 5], "9007199254740993.0", UNSEEN),
        ([1e23, 5], "1e23", 0),
        ([1, 5], "05", 1),
        ([1, 5], "5.0", 1),
        ([16_777_216, 5], 16_777_217, UNSEEN),
        ([0.5, 5], 0.500000001, UNSEEN),
        ([1.2, 1.200000001], np.float32(1.2), UNSEEN),
        ([1.2, 5], 1.200000001, UNSEEN),
        (["1.2", "a"], np.float32(1.2), 0),
    ],
)
def test_distinct_values_stay_distinct(categories, value, expected):
    model = fitted(categories)
    assert model.predict({"c": value}) == model.predict({"c": [value]}) == [expected]


VALUES = [1.2, 1.6, -0.1, 1 / 3, 2.0]
FORMS = {
    "float64": np.array,
    "float32": np.float32,
    "widened": lambda v: np.float32(v).tolist(),
    "scalars": lambda v: np.array(list(np.float32(v)), object),
    "text": lambda v: list(map(str, v)),
    "categorical": lambda v: pd.Categorical(np.float32(v)),
    "polars": lambda v: pl.Series(v, dtype=pl.Float32),
    "dictionary": lambda v: pa.array(v, pa.float32()).dictionary_encode(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_is_one_category_at_either_precision(dtype, form, tmp_path):
    fitted(np.array(VALUES, dtype)).save(tmp_path / "model")
    model = ft.load(tmp_path / "model")
    assert model.predict({"c": form(VALUES)}).tolist() == [0, 1, 2, 3, 4]
    assert [model.predict({"c": value})[0] for value in VALUES] == [0, 1, 2, 3, 4]


def test_arrow_dictionaries_may_outgrow_their_indices(tmp_path):
    frames = [pd.DataFrame({"c": [f"{p}_{i}" for i in range(100)]}, dtype="category") for p in "ab"]
    for i, frame in enumerate(frames):
        frame.to_parquet(tmp_path / f"{i}.parquet")
    table, y = pq.read_table(tmp_path), np.arange(200)
    assert table["c"].type.index_type == pa.int8()
    model = ft.ID3Classifier().fit(table, y)
    assert model.predict(table).tolist() == model.predict(pd.concat(frames)).tolist() == y.tolist()


MONTHS = pd.Series(pd.period_range("2020-01", periods=4, freq="M")).reindex([0, 1, 2, 3, 9] * 4)
INTERVALS = pd.Series(pd.interval_range(0, 4)).reindex([0, 1, 2, 3, 9] * 4)
PANDAS_TYPES = {
    "period": MONTHS,
    "interval": INTERVALS,
    "categorical period": MONTHS.astype("category"),
    "cut": pd.cut(pd.Series([1, 2, 3, 4, None] * 4), 4),
}


@pytest.mark.parametrize("series", PANDAS_TYPES.values(), ids=PANDAS_TYPES)
@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        lambda X: {"c": pa.array(X["c"])},
        lambda X: pa.concat_tables([pa.table(X[:7]), pa.table(X[7:].reset_index(drop=True))]),
    ],
)
def test_periods_and_intervals_are_read_from_arrow_as_from_pandas(series, convert):
    frame, y = pd.DataFrame({"c": series.array}), [3.0, 1.0, 4.0, 2.0, 9.0] * 4
    expected = ft.DecisionTreeRegressor().fit(frame, y)
    model = ft.DecisionTreeRegressor().fit(convert(frame), y)
    assert model.to_text() == expected.to_text()
    assert model.predict(frame).tolist() == expected.predict(convert(frame)).tolist() == y


def test_periods_and_intervals_are_read_before_pandas_registers_them(tmp_path):
    frame = pd.DataFrame({"month": MONTHS.array, "span": INTERVALS.array})
    frame.to_parquet(tmp_path / "table.parquet")
    program = (
        "import fasttree as ft, pyarrow.parquet as pq\n"
        "table = pq.ParquetFile('table.parquet').read()\n"
        "print(ft.DecisionTreeRegressor().fit(table, [3, 1, 4, 2, 9] * 4).to_text())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    expected = ft.DecisionTreeRegressor().fit(frame, [3, 1, 4, 2, 9] * 4).to_text()
    assert printed.strip() == expected.strip()
