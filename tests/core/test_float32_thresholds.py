"""In C4.5 and ID3, one decimal takes one branch, whether it comes as a float32 or a float64."""

import sqlite3

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_iris

import fasttree as ft

MODELS = [
    ft.C45Classifier(),
    ft.C45Classifier(pruning="reduced_error"),
    ft.ID3Classifier(),
    ft.ID3Classifier(grouping=True),
    ft.BaggingClassifier(ft.C45Classifier(), random_state=0),
    ft.AdaBoostClassifier(ft.C45Classifier(), n_estimators=5, random_state=0),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("sign", [1, -1])
def test_both_precisions_get_the_same_predictions(model, dtype, sign):
    X, y = load_iris(return_X_y=True)
    model.fit((sign * X).astype(dtype), y)
    rows = sign * np.random.default_rng(0).integers(1, 80, (3000, 4)) / 10
    np.testing.assert_array_equal(
        model.predict_proba(rows), model.predict_proba(rows.astype(np.float32))
    )


@pytest.mark.parametrize("model", [ft.C45Classifier(), ft.ID3Classifier()], ids=repr)
def test_a_python_float_goes_where_its_float32_went(model):
    values = [0.5, 0.5, 0.7, 0.7, 0.9, 0.9, 0.9, 0.9]
    labels = ["low"] * 4 + ["high"] * 4
    model.fit({"x": np.float32(values)}, labels)
    assert model.predict({"x": values}).tolist() == labels
    assert model.predict({"x": 0.7}) == ["low"]
    assert model.fit(scipy.sparse.csc_array(np.float32([values]).T), labels).predict([[0.7]]) == [
        "low"
    ]


def test_sql_agrees():
    model = ft.C45Classifier().fit({"x": np.float32([0.7, 0.7, 0.9, 0.9])}, list("aabb"))
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t AS SELECT 0.7 AS x UNION ALL SELECT 0.9")
    found = [row[0] for row in database.execute(model.to_sql("t", dialect="sqlite"))]
    database.close()
    assert found == ["a", "b"]


@pytest.mark.parametrize("weight", [0, 1])
def test_a_training_row_between_the_two_forms_keeps_its_side(weight):
    X = {"x": [0.1, 0.1, 0.100000001, 0.2, 0.2]}
    model = ft.C45Classifier().fit(X, list("aabbb"), [2, 2, weight, 2, 2])
    assert model.predict({"x": 0.100000001}) == ["b" if weight else "a"]


def test_other_numbers_stay_exact():
    for low in 16_777_219.0, 1_600_000_100.5, 123_456.781:
        model = ft.C45Classifier().fit({"x": [low, low, low + 500, low + 500]}, list("aabb"))
        assert model.tree_.threshold[0] == low


def test_a_threshold_prints_as_its_decimal():
    for dtype in np.float32, np.float64:
        model = ft.C45Classifier().fit({"x": np.array([0.1, 0.1, 0.2, 0.2], dtype)}, list("aabb"))
        assert model.to_text().startswith("x <= 0.1:")
