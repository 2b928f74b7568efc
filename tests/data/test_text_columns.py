"""The rules for plain text, and for matching categories."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fasttree as ft
from helpers.tables import SHAPE, assert_same_tree, data_file

libraries = pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])


def fit(x, table=dict, **params):
    """A model that predicts each row's position."""
    return ft.DecisionTreeRegressor(**params).fit(table({"x": x}), np.arange(len(x)))


def words(n):
    return [f"word {i}" for i in range(n)]


@libraries
@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["10", " 9 ", "+3", "-2", "007"], [10, 9, 3, -2, 7]),
        (["1e3", ".5", "2.", "-Inf", "infinity", "1E-2"], [1e3, 0.5, 2, -np.inf, np.inf, 0.01]),
        ([str(2**53 + 1), str(2**53), "1.0"], [2**53 + 1, 2**53, 1]),
        ([str(2**64 - 1), str(2**64 - 2)], [2**64 - 1, 2**64 - 2]),
        (
            ["", " ", "NA", "n/a", "#N/A", "<NA>", "NaN", "NaT", "None", "null", None, "2", "10"],
            [np.nan] * 11 + [2, 10],
        ),
    ],
)
def test_numbers_held_as_text(table, texts, numbers):
    model, expected = fit(texts, table), fit(np.array(numbers))
    assert_same_tree(model.tree_, expected.tree_, (*SHAPE, "upper_remainder"))
    np.testing.assert_array_equal(expected.apply(table({"x": texts})), model.apply({"x": numbers}))


def test_a_spreadsheet_mixture_of_numbers_and_text():
    assert_same_tree(fit([1, "10", 2.5, "n/a", b"3"]).tree_, fit([1, 10, 2.5, None, 3]).tree_)


@libraries
@pytest.mark.parametrize(
    "texts",
    [
        ["1", "2", "a", "b"],
        ["NA", "None", "US"],
        ["a", "A", " a"],
        ["0-9", "10-19", "20+"],
        ["2018-19", "2019-20", "decile 10", "market 2000"],
        ["16 GB", "32 GB", "64 GB"],
        [f"{row}{seat}" for row in range(12) for seat in "AB"] * 2,
        ["é", "e", "木"],
        words(10),
        words(11) * 2,
    ],
)
def test_other_text_is_categories(table, texts):
    means = pd.Series(range(len(texts))).groupby(pd.Series(texts)).transform("mean")
    model = fit(texts, table)
    assert model.ignored_features_ == []
    declared = fit(pd.Categorical(texts))
    assert_same_tree(model.tree_, declared.tree_)
    if len(set(texts)) <= 10:  # beyond that a split must also beat chance
        np.testing.assert_allclose(model.predict({"x": texts}), means)


def test_a_missing_value_word_is_missing_unless_it_is_a_category():
    model = fit(["a", "a", "a", None, "none"])
    assert model.predict({"x": ["NA", " null", "NONE", "other"]}).tolist() == [3, 3, 4, 1]


def test_the_name_of_a_target_is_not_taken_for_it():
    with pytest.raises(ValueError, match="y is the text 'y'; pass the column itself"):
        ft.DecisionTreeClassifier().fit({"x": [1, 2], "y": [0, 1]}, "y")


@libraries
def test_blanks_are_missing(table):
    assert_same_tree(fit(["a", "", "b", " \t"], table).tree_, fit(["a", None, "b", None]).tree_)


@libraries
def test_values_that_seldom_repeat_are_left_out_with_one_warning(table):
    X = {
        "name": words(19) + words(9) + [None] * 2,
        "size": list(range(30)),
        "ticket": [f"PC {i}" if i % 5 == 0 else str(i) for i in range(30)],
        "empty": [""] * 30,
    }
    with pytest.warns(ft.IgnoredColumnsWarning, match="'name', 'ticket'") as caught:
        model = ft.DecisionTreeRegressor().fit(table(X), X["size"])
    assert [warning.filename for warning in caught] == [__file__]
    assert model.ignored_features_ == ["name", "ticket"]
    assert model.predict({"size": 7}) == 7


def test_a_table_of_nothing_but_names_is_refused():
    with pytest.raises(ValueError, match="the values of 'x' seldom repeat"):
        fit(words(11))


@pytest.mark.parametrize("texts", [["1", "01", "1.0", "?"], ["", "NA", None], ["1/2/24", "2/1/24"]])
def test_declared_categories_are_taken_as_declared(texts):
    for model in (fit(pd.Categorical(texts)), fit(texts, categorical_features=["x"])):
        np.testing.assert_array_equal(model.predict({"x": texts}), range(len(texts)))


@pytest.mark.parametrize(
    ("categories", "value", "expected"),
    [
        (["oak", "ash"], " OAK ", 0),
        (["oak", "Oak", "ash"], "Oak", 1),
        (["oak", "Oak", "ash"], "OAK", 2),  # ambiguous, so unseen
        (["1", "x"], 1.0, 0),
        ([1, 2], "01", 0),
        ([0.5, 2], "5e-1", 0),
        ([2**53 + 1, 2**53], str(2**53 + 1), 0),
        ([True, False], "TRUE", 0),
        (["True", "False"], True, 0),
        ([None, "ash"], " ", 0),
        ([dt.datetime(2024, 1, 1, 9), dt.datetime(2024, 1, 2)], "2024-01-01 09:00", 0),
        (["2024-01-01 00:00:00", "2024-13-01"], dt.date(2024, 1, 1), 0),
    ],
)
def test_categories_match_exactly_then_inexactly(categories, value, expected):
    # The last category is the heaviest, so it is where an unseen one goes.
    weights = [1] * (len(categories) - 1) + [9]
    model = ft.DecisionTreeRegressor(categorical_features=["x"])
    model.fit({"x": categories}, range(len(categories)), sample_weight=weights)
    assert model.predict({"x": value}) == model.predict({"x": [value]}) == expected


def test_booleans_may_be_spelt_out():
    model = fit([True, False, None])
    assert model.predict({"x": ["false", " TRUE", "NA", 1]}).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (["a", "b"], [0, 1], "the number 0, but held categories"),
        ([1, 2], ["1", "two"], "'two', but held numbers"),
        ([True, False], ["true", "maybe"], "'maybe', but held booleans"),
        ([1, 2], ["2024-01-01"], "datetime values, but held numbers"),
    ],
)
def test_a_column_cannot_change_its_kind(trained, given, message):
    with pytest.raises(ValueError, match=f"column 'x' holds {message}"):
        fit(trained).predict({"x": given})


def test_titanic_read_as_text_gives_the_same_tree():
    path, trees = data_file("csv/titanic_train.csv"), []
    for X in (pd.read_csv(path), pd.read_csv(path, dtype=str, keep_default_na=False)):
        y = X.pop("Survived")
        with pytest.warns(ft.IgnoredColumnsWarning, match=": 'Name', 'Ticket'\\. "):
            trees.append(ft.DecisionTreeClassifier().fit(X, y).tree_)
    assert_same_tree(*trees)
