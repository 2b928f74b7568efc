"""Tables are rebuilt in their own type, with the cells that were asked for."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from fasttree._data.columns import FactorColumn, find_missing
from fasttree._data.inputs.replace_columns import as_array, make_replacer, take_rows
from fasttree._data.parsing.objects import parse_objects
from helpers import forms

FRAME = forms.mixed_frame(40)[0]
ROWS, SOURCE_ROWS = np.array([3, 3, 0, 39]), np.array([1, 7, 7, 20])


def cells(X):
    """Each column's values as fasttree reads them, with None if missing."""
    table, columns = make_replacer(X), []
    for column in map(table.column, range(table.n_columns)):
        column = parse_objects(column) if isinstance(column, FactorColumn) else column
        if isinstance(column, FactorColumn):
            values = np.array([*column.levels, None])[column.codes]
        else:
            values = as_array(column)
            values = values.astype("M8[s]") if values.dtype.kind == "M" else values
        columns.append(np.where(find_missing(column), None, values.astype(object)).tolist())
    return columns


def types(X):
    if isinstance(X, dict):
        return [(type(column), getattr(column, "dtype", None)) for column in X.values()]
    if isinstance(X, list):
        return type(X[0])
    if isinstance(X, pd.DataFrame):
        return X.dtypes.tolist()
    return type(X), X.schema if hasattr(X, "schema") else X.dtype


@pytest.mark.parametrize("form", forms.MIXED)
def test_rows_are_taken_and_values_copied_from_other_rows(form):
    X = forms.MIXED[form](FRAME)
    for index, name in enumerate(FRAME):
        taken = make_replacer(X).take(ROWS, {index: SOURCE_ROWS})
        expected = FRAME.iloc[ROWS].assign(**{name: FRAME[name].array[SOURCE_ROWS]})
        assert (type(taken), types(taken)) == (type(X), types(X))
        assert cells(taken) == cells(expected)
    assert types(take_rows(X, ROWS)) == types(X)
    assert cells(take_rows(X, ROWS)) == cells(FRAME.iloc[ROWS])
    assert cells(X) == cells(FRAME)


@pytest.mark.parametrize("form", forms.MIXED)
def test_new_values_keep_the_dtype_only_if_they_fit_it(form):
    X = forms.MIXED[form](FRAME)
    fitting = {
        "size": np.array([0.5, np.nan, 2, 3]),
        "rooms": np.array([9.0, 8, 7, 6]),
        "town": np.array(["Rye", None, "Ayr", "Ayr"]),
        "day": np.array(["2030-01-01", "NaT", "2030-01-02", "2030-01-03"], "M8[D]"),
        "flag": np.array([True, False, True, True]),
    }
    wider = fitting | {
        "rooms": np.array([0.5, np.nan, 7, 6]),
        "town": np.array(["Somewhere new", "Rye", "Ayr", None]),
        "flag": np.array([True, None, False, True]),
    }
    for columns in (wider, fitting):
        taken = make_replacer(X).take(ROWS, new_values=dict(enumerate(columns.values())))
        assert cells(taken) == cells(columns)
    assert types(taken) == types(X)


@pytest.mark.parametrize("form", forms.NUMERIC)
def test_tables_of_numbers(form):
    numbers = np.random.default_rng(0).choice([0, 0, 1.5, -2, np.nan], (40, 3))
    X, expected = forms.NUMERIC[form](numbers), numbers[ROWS]
    expected[:, 0], expected[:, 2] = numbers[SOURCE_ROWS, 0], [0.1, 0, np.nan, 7]
    taken = make_replacer(X).take(ROWS, {0: SOURCE_ROWS}, {2: expected[:, 2]})
    assert type(taken) is type(X)
    assert cells(taken) == cells(expected)
    assert cells(X) == cells(numbers)


def test_integers_widen_and_never_truncate():
    for X in (np.eye(2, dtype=np.int8), scipy.sparse.eye_array(2, dtype=np.int8, format="csr")):
        for values, dtype in [([3.0, 4.0], np.int8), ([0.5, 300.0], np.float64)]:
            taken = make_replacer(X).take(np.arange(2), new_values={0: np.array(values)})
            assert (taken.dtype, cells(taken)[0]) == (dtype, values)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, forms.NAMED["arrow"]])
def test_times_are_written_to_a_zoned_column_as_utc(convert):
    X = convert(FRAME[["day"]].apply(lambda day: day.dt.tz_localize("Asia/Tokyo")))
    for unit in ("D", "s", "ns"):
        moments = np.array(["2030-01-01"] * 4, f"M8[{unit}]")
        taken = make_replacer(X).take(ROWS, new_values={0: moments})
        assert types(taken) == types(X)
        assert_array_equal(as_array(make_replacer(taken).column(0)), moments)


def test_a_batch_gets_a_fresh_index_but_a_split_keeps_its_own():
    X = forms.NAMED["pandas"](FRAME)
    assert make_replacer(X).take(ROWS).index.tolist() == [0, 1, 2, 3]
    assert take_rows(X, ROWS).index.equals(X.index[ROWS])
