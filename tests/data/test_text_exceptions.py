"""One stray text among numbers: a label, a code or a mistake."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

import fasttree as ft
from helpers.commands import loans, refusal, succeed, write

AMOUNTS = [str(1000.5 + 110 * n) for n in range(18)]
RATES = [f"{1.37 * n:.2f}" for n in range(1, 60)]
POSTCODES = [f"{731 * n:05}" for n in range(40)]


def fit(x):
    return ft.DecisionTreeRegressor().fit({"x": x}, np.arange(len(x)))


@pytest.mark.parametrize(
    ("numbers", "odd"),
    [
        *((AMOUNTS, odd) for odd in ("about 2100.5", "$", "21OO.5")),
        *((RATES, odd) for odd in ("1O5.5", "5K", "10-12", "Err:502")),
    ],
)
def test_a_mistake_among_measurements_is_refused(numbers, odd):
    with pytest.raises(ValueError, match="'x' holds") as at_fit:
        fit([*numbers, odd] * 3)
    with pytest.raises(ValueError, match="'x' holds") as at_predict:
        fit(numbers).predict({"x": odd})
    assert repr(odd) in str(at_fit.value)
    assert repr(odd) in str(at_predict.value)


@pytest.mark.parametrize(
    ("numbers", "label"),
    [
        ([str(5 + n / 2) for n in range(16)], "other"),
        (RATES, "V57.1"),
        (POSTCODES, "abroad"),
    ],
)
def test_a_label_is_accepted_whether_or_not_training_had_it(numbers, label):
    assert ft.describe({"x": [*numbers, label] * 3})["x"].kind == "category"
    model = fit(numbers)
    assert model.predict({"x": label}) == model.predict({"x": None})


@pytest.mark.parametrize("pattern", ["1.{}.2", "192.168.{}.7"])
def test_many_dotted_codes_are_categories(pattern):
    codes = [pattern.format(n) for n in range(40)]
    assert ft.describe({"x": codes * 3})["x"].kind == "category"


def test_full_width_digits_are_numbers():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in AMOUNTS[3])
    assert fit(AMOUNTS).predict({"x": wide}) == [3]
    assert fit([*AMOUNTS[:3], wide, *AMOUNTS[4:]]).predict({"x": 1331}) == [3]


def test_a_fold_of_an_object_column_may_hold_only_its_integers():
    values, y = [1, 2] * 8 + ["a", "b"] * 2, np.arange(20) % 2

    def predictions(column):
        with pytest.warns(ft.UnseenCategoriesWarning):
            return cross_val_predict(ft.DecisionTreeRegressor(), pd.DataFrame({"x": column}), y)

    assert predictions(values).tolist() == predictions(list(map(str, values))).tolist()
    with pytest.raises(ValueError, match="holds 'a', but held numbers"):
        ft.DecisionTreeRegressor().fit([{"x": 1}, {"x": 2}], [0, 1]).predict({"x": "a"})


def test_the_command_refuses_mistakes_and_units(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = loans()
    fitting = "fit", "table.csv", "-t", "repaid", "--model", "tree", "--folds", "0"
    write(table)
    succeed(*fitting, "--save", "m.ftree")
    for command in fitting, ("predict", "m.ftree", "table.csv"):
        write(table | {"income": ["about 2100.5", *table["income"][1:]]})
        assert "'about 2100.5' in row 1" in refusal(*command)
        write({name: ["EUR" * (name == "income"), *cells] for name, cells in table.items()})
        assert "'EUR' above columns of numbers" in refusal(*command)

    grades = {"grade": ["K", *"123" * 5], "floor": ["G", *"12345" * 3], "repaid": [*"ny" * 8]}
    write(grades)
    assert "16 of 16 rows" in succeed(*fitting).out
