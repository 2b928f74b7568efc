"""Labels, targets and weights in every form, and scores."""

import datetime as dt
import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.class_weight import compute_sample_weight

import fasttree as ft
from helpers.tables import assert_same_tree

N = 60
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 2))
CODES = rng.choice(3, N, p=[0.6, 0.3, 0.1])
WEIGHTS = rng.integers(1, 5, N)
Colour = enum.Enum("Colour", "RED GREEN BLUE")
ZONED = [dt.datetime(2024, 1, day, tzinfo=dt.UTC) for day in (1, 2, 3)]
CLASSES = {
    "integers": [-5, 1, 9],
    "large": [2**62, 2**62 + 1, 2**62 + 2],
    "floats": [0.0, 1.0, 7.0],
    "booleans": [False, True, True],
    "strings": [" a", "10", "NA"],
    "bytes": [b"a", b"b", b"c"],
    "zoned": ZONED,
}


def objects(values):
    return np.fromiter(values, object)


FORMS = [list, objects, pd.Series, pd.Index, pd.array, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", CLASSES.values(), ids=CLASSES)
def test_labels_come_back_as_they_were_given(classes, form):
    y = [classes[code] for code in CODES]
    model = ft.DecisionTreeClassifier().fit(X, form(y))
    assert model.classes_.tolist() == sorted(set(classes))
    predicted = model.predict(X).tolist()
    assert predicted == y
    assert isinstance(predicted[0], type(y[0]))
    assert model.score(X, y) == model.score(X, form(y)) == 1


@pytest.mark.parametrize(
    "classes",
    [[(0, 1), (0, 2), (1, 0)], [1, "1", (1,)], list(Colour), [2**70, 2**70 + 1, 0], [1, 2.0, "a"]],
)
def test_labels_that_only_python_can_hold(classes):
    y = [classes[code] for code in CODES]
    model = ft.DecisionTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.score(X, y) == 1


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "U3", "S3", "M8[D]", "M8[ns]", "m8[s]"])
def test_labels_keep_their_dtype(dtype):
    y = CODES.astype(dtype)
    model = ft.DecisionTreeClassifier().fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y, strict=True)
    assert model.score(X, list(y)) == 1


def test_only_the_categories_that_occur_are_classes():
    y = pd.Categorical.from_codes(CODES, [2.5, 0.5, 1.5, 9.5])
    assert ft.DecisionTreeClassifier().fit(X, y).classes_.tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("classes", [[1, 2, 3], ZONED])
def test_one_column_of_labels_is_flattened_with_a_warning(table, classes):
    y = [classes[code] for code in CODES]
    with pytest.warns(UserWarning, match="column-vector"):
        model = ft.DecisionTreeClassifier().fit(X, table({"y": y}))
    assert model.predict(X).tolist() == y


@pytest.mark.parametrize(
    "form", [*FORMS, tuple, lambda v: list(map(str, v)), lambda v: list(map(Decimal, v))]
)
def test_targets_and_weights_in_any_form(form):
    model = ft.DecisionTreeRegressor(max_depth=3)
    expected = model.fit(X, CODES * 1.0, sample_weight=WEIGHTS * 1.0).tree_
    model.fit(X, form(CODES.tolist()), sample_weight=form(WEIGHTS.tolist()))
    assert_same_tree(model.tree_, expected)


@pytest.mark.parametrize("form", [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_several_outputs_in_any_form(form):
    np.testing.assert_array_equal(ft.DecisionTreeRegressor().fit(X, form(X)).predict(X), X)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 2, "b": 0.5, "c": 0}, {"c": 4}])
def test_class_weights_are_sample_weights(class_weight):
    y = np.array(list("abc"))[CODES]
    model = ft.DecisionTreeClassifier(max_depth=3, class_weight=class_weight).fit(X, y)
    weights = compute_sample_weight(class_weight, y)
    expected = ft.DecisionTreeClassifier(max_depth=3).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_class_weights_multiply_sample_weights_and_may_name_an_absent_class():
    model = ft.DecisionTreeClassifier(class_weight={0: 3, 1: 1, 2: 5})
    model.fit([[0], [0]], [0, 1], sample_weight=[1, 2])
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.6, 0.4]])


@pytest.mark.parametrize(
    "class_weight", ["even", [1, 2], {"0": 2}, {0: -1}, {0: np.nan}, {0: "2"}, {0: 0, 1: 0}]
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        ft.DecisionTreeClassifier(class_weight=class_weight).fit([[0], [1]], [0, 1])


BAD_ANYWHERE = [
    ([1, None], "missing.*row 1"),
    ([1, np.nan], "missing.*row 1"),
    (pd.array([1, None]), "missing.*row 1"),
    (pd.Categorical([1, None]), "missing.*row 1"),
    (pl.Series([True, None]), "missing.*row 1"),
    (np.ma.array([1, 2], mask=[0, 1]), "missing.*row 1"),
    ([1, 2, 3], "shape"),
    (np.ones((2, 1, 1)), "shape"),
    ({0: 1, 1: 2}, "shape"),
    ([[1], [1, 2]], "not a single value"),
    ([1j, 2], "complex"),
    (sparse.csr_array([[1], [2]]), "dense"),
]
NOT_NUMBERS = [(["1", "a"], "'a'"), (["1", "NA"], "missing"), (ZONED[:2], "times")]
CONTINUOUS = [[1, 0.5], objects([1, 0.5]), objects([1, np.inf]), [Decimal("0.5"), Decimal(1)]]


@pytest.mark.parametrize(
    ("y", "message"),
    [*BAD_ANYWHERE, *((y, "holds .*not a class") for y in CONTINUOUS)],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=rf"\by .*{message}"):
        ft.DecisionTreeClassifier().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        *BAD_ANYWHERE,
        *NOT_NUMBERS,
        ([0, -np.inf], "infinity.*row 1"),
        ([0, 1e151], "beyond"),
        ([0, 1e-151], "varies by less"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=f"^y .*{message}"):
        ft.DecisionTreeRegressor().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        *BAD_ANYWHERE,
        *NOT_NUMBERS,
        ([1, -1], "negative at row 1"),
        ([0, 0], "zero"),
        ([1, np.inf], "infinite"),
        ([1e308, 1e308], "too large"),
        (np.eye(2), "one-dimensional"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"^sample_weight .*{message}"):
        ft.DecisionTreeRegressor().fit([[0], [1]], [0, 1], sample_weight=weights)


@pytest.mark.parametrize("model", [ft.DecisionTreeClassifier(), ft.DecisionTreeRegressor()])
def test_the_same_index_in_another_order_is_refused(model):
    frame, y, weights = pd.DataFrame(X), pd.Series(CODES), pd.Series(WEIGHTS)
    for use in (model.fit(frame, y).score, model.fit):
        with pytest.raises(ValueError, match="X and y have the same index"):
            use(frame, y[::-1])
        with pytest.raises(ValueError, match="X and sample_weight have the same index"):
            use(frame, y, sample_weight=weights[::-1])
        with pytest.raises(ValueError, match="y and sample_weight have the same index"):
            use(X, y, sample_weight=weights[::-1])


@pytest.mark.parametrize(
    "index",
    [CODES, pd.MultiIndex.from_arrays([CODES, WEIGHTS]), pd.date_range("2024", periods=N)],
    ids=["resampled", "levels", "dates"],
)
def test_other_indexes_match_by_position(index):
    for left, right in [(index, None), (None, index)]:
        model = ft.DecisionTreeClassifier().fit(pd.DataFrame(X, left), pd.Series(CODES, right))
        np.testing.assert_array_equal(model.predict(X), CODES)


@pytest.mark.parametrize("weights", [None, WEIGHTS, WEIGHTS - 1])
def test_scores_agree_with_scikit_learn(weights):
    classifier = ft.DecisionTreeClassifier(max_depth=2).fit(X, CODES)
    for y in (CODES, CODES + 1, np.ones(N)):  # with a new class, and with classes absent
        expected = accuracy_score(y, classifier.predict(X), sample_weight=weights)
        assert classifier.score(X, y, weights) == pytest.approx(expected)
    for y in (X[:, 0], X, np.c_[X, np.ones(N)]):
        regressor = ft.DecisionTreeRegressor(max_depth=2).fit(X, y)
        for y_true in (y, y[::-1] + 1):
            expected = r2_score(y_true, regressor.predict(X), sample_weight=weights)
            assert regressor.score(X, y_true, weights) == pytest.approx(expected)


def test_scoring_against_labels_of_another_type_is_refused():
    with pytest.raises(ValueError, match="labels like '0', but the classes are like 0"):
        ft.DecisionTreeClassifier().fit(X, CODES).score(X, CODES.astype(str))


@pytest.mark.parametrize("blank", ["", "  "])
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_a_blank_label_is_missing(form, blank):
    with pytest.raises(ValueError, match=r"y is missing \(blank\) in 1 of 3 rows, first at row 1"):
        ft.DecisionTreeClassifier().fit([[0], [1], [2]], form(["a", blank, "b"]))


def test_a_blank_category_that_no_row_holds_is_harmless():
    y = pd.Categorical(["a", "b"], categories=["", "a", "b"])
    assert ft.C45Classifier().fit([[0], [1]], y).classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "form",
    [
        pd.Series,
        pd.Index,
        list,
        pd.Categorical,
        pa.array,
        lambda y: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(y))),
    ],
)
def test_periods_come_back_as_periods(form, tmp_path):
    X, y = [[0], [1], [2]], pd.array(["2021Q2", "2020Q1", "2021Q2"], dtype="period[Q]")
    ft.DecisionTreeClassifier().fit(X, form(y)).save(tmp_path / "model")
    model = ft.load(tmp_path / "model")
    assert model.predict(X).tolist() == list(y)
    assert model.score(X, form(y)) == model.score(X, y.to_timestamp()) == 1


PRICES = np.random.default_rng(0).lognormal(8, 1, 4000).astype(int) + 300


@pytest.mark.parametrize("form", [np.asarray, np.float64, list])
@pytest.mark.parametrize(
    "kind", [ft.C45Classifier, ft.RandomForestClassifier, ft.GradientBoostingClassifier]
)
def test_prices_are_not_classes(kind, form):
    with pytest.raises(ValueError, match="Use a regressor"):
        kind().fit(PRICES[:, None], form(PRICES))


@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical(PRICES),
        PRICES.astype(str),
        np.repeat(np.unique(PRICES)[:1623], 20),
        np.arange(5000, 7000),
        np.random.default_rng(0).integers(0, 2500, 2500),
    ],
    ids=["categorical", "text", "many rows each", "consecutive", "codes, some absent"],
)
def test_many_classes_are_still_classes(y):
    model = ft.DecisionTreeClassifier(max_depth=1).fit(np.arange(len(y))[:, None], y)
    assert model.n_classes_ == len(set(y))


def test_the_recall_tree_takes_any_numbers_as_classes():
    model = ft.RecallTreeClassifier(n_passes=1, random_state=0).fit(PRICES[:, None], PRICES)
    assert model.n_classes_ == len(set(PRICES))
