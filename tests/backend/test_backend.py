"""The backend grows and predicts as the estimators do, and refuses what kernels cannot trust."""

import copy
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import fasttree as ft
from fasttree._estimators.tree import builder
from fasttree.backend import Predictor, Table, with_values
from helpers.forms import MIXED, NUMERIC, mixed_frame
from helpers.tables import assert_same_tree
from helpers.trees import KINDS, estimates, fit, halves

FRAME, VALUES = mixed_frame(200)
LABELS = np.digitize(VALUES, [3, 4.5])
Regressor, Classifier = ft.DecisionTreeRegressor, ft.DecisionTreeClassifier


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_a_tree_is_the_estimators_own(kind):
    (X, y, weights), (new, _, _) = halves(kind)
    model, table = fit(kind), Table(X)
    tree = table.grow(KINDS[kind][0](**KINDS[kind][1]), y, weights)
    assert_same_tree(tree, model.tree_)
    predictor = Predictor(tree, table)
    for rows, given in ((X, table), (new, new), (new, Table(new))):
        assert_array_equal(predictor.predict(given), estimates(model, rows).reshape(len(y), -1))
        assert_array_equal(predictor.apply(given)[:, 0], model.apply(rows))


@pytest.mark.parametrize(
    "model",
    [
        Classifier(max_features=2, random_state=1, class_weight="balanced"),
        Classifier(splitter="random", random_state=2),
        Regressor(ccp_alpha="cv"),
        ft.C45Classifier(pruning="reduced_error", random_state=3),
    ],
    ids=repr,
)
def test_the_estimator_gives_its_parameters_and_stays_unfitted(model):
    tree = Table(FRAME).grow(model, LABELS)
    assert not hasattr(model, "tree_")
    assert_same_tree(tree, copy.copy(model).fit(FRAME, LABELS).tree_)


@pytest.mark.parametrize("form", [*MIXED, *NUMERIC])
def test_every_form_of_table_is_taken(form):
    numbers = FRAME[["size", "rooms"]].to_numpy()
    X = MIXED[form](FRAME) if form in MIXED else NUMERIC[form](numbers)
    table, model = Table(X), Regressor(max_depth=4).fit(X, VALUES)
    predictor = Predictor(table.grow(model, VALUES), table)
    assert_array_equal(predictor.predict(table)[:, 0], model.predict(X))
    if form in NUMERIC:
        assert_allclose(predictor.to_array(X), numbers, rtol=1e-6)


def test_a_table_is_encoded_once(monkeypatch):
    calls, encode = [], builder.encode
    monkeypatch.setattr(builder, "encode", lambda *args: calls.append(1) or encode(*args))
    table = Table(FRAME)
    for depth in range(1, 5):
        table.grow(Regressor(max_depth=depth), VALUES * depth)
    assert len(calls) == 1


def test_every_exact_tree_and_forest_grows_as_a_table_does(monkeypatch):
    monkeypatch.setattr(builder.EncodedData, "_encode", None)
    for cls in Classifier, ft.C45Classifier, ft.RandomForestClassifier, ft.AdaBoostClassifier:
        with pytest.raises(TypeError, match="not callable"):
            cls().fit(FRAME, LABELS)


def test_threads_may_share_a_table():
    table, weights = Table(FRAME), np.random.default_rng(0).poisson(1, (8, 200))
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda w: table.grow(ft.C45Classifier(), LABELS, w), weights))
    for tree, counts in zip(trees, weights, strict=True):
        assert_same_tree(tree, ft.C45Classifier().fit(FRAME, LABELS, counts).tree_)


@pytest.mark.parametrize("model", [Classifier(), ft.C45Classifier()], ids=repr)
def test_features_limit_the_columns(model):
    X = FRAME.assign(empty=np.nan)[["empty", *FRAME]]
    tree = Table(X).grow(model, LABELS, features=[3, 0, 2, 3])
    alone = model.fit(X.iloc[:, 2:4], LABELS).tree_
    assert_array_equal(tree.feature, np.where(alone.feature < 0, -1, alone.feature + 2))
    with pytest.raises(ValueError, match="can learn from"):
        Table(X).grow(model, LABELS, features=[0])


def test_columns_are_described():
    table = Table(FRAME)
    assert (table.n_rows, table.n_features, table.names) == (200, 5, tuple(FRAME))
    assert [table.categories(0), table.categories(2)] == [None, ["Ayr", "Rye", "京都"]]
    rows = Predictor(table.grow(Regressor(), VALUES), table).to_array(FRAME)
    assert_array_equal(rows[:, 2], FRAME["town"].map({"Ayr": 0, "Rye": 1, "京都": 2}))
    assert_array_equal(rows[:, 0], FRAME["size"])


def test_trees_are_averaged_summed_or_polled():
    models = [Classifier(max_depth=1), Classifier(max_depth=3), ft.C45Classifier()]
    table, votes = Table(FRAME), np.array([1, 2.5, 3])
    trees = [table.grow(model, LABELS) for model in models]
    each = np.array([model.fit(FRAME, LABELS).predict_proba(FRAME) for model in models])
    polled = (np.eye(3)[each.argmax(axis=2)] * votes[:, None, None]).sum(axis=0)
    for options, expected in [
        ({}, each.mean(axis=0)),
        ({"average": False}, each.sum(axis=0)),
        ({"votes": votes}, polled / votes.sum()),
        ({"votes": votes, "average": False}, polled),
    ]:
        predictor = Predictor(iter(trees), table, **options)
        assert_allclose(predictor.predict(FRAME), expected)
        assert_allclose(pickle.loads(pickle.dumps(predictor)).predict(FRAME), expected)


def test_the_predictor_of_a_model_predicts_as_it_does(tree_model):
    name, classifies = type(tree_model).__name__, hasattr(tree_model, "predict_proba")
    tree_model.fit(FRAME, LABELS if classifies else VALUES)
    if name in ("AdaBoostRegressor", "RecallTreeClassifier"):
        with pytest.raises(TypeError, match="sums or averages"):
            Predictor.of(tree_model)
        return
    predictor, expected = Predictor.of(tree_model), estimates(tree_model, FRAME).reshape(200, -1)
    tree_model.fit(FRAME[["rooms"]], LABELS)
    predictions = pickle.loads(pickle.dumps(predictor)).predict(FRAME)
    if name == "AdaBoostClassifier":
        assert_allclose(predictions.sum(axis=1), 1)
        assert_array_equal(predictions.argmax(axis=1), expected.argmax(axis=1))
    elif name == "GradientBoostingClassifier":
        assert_allclose(softmax(predictions, axis=1), expected)
    else:
        assert_array_equal(predictions, expected)


def test_a_tree_can_be_given_other_values():
    model = Classifier().fit(FRAME, LABELS)
    values = np.random.default_rng(0).normal(size=(model.tree_.n_nodes, 4))
    for new in values, values[:, 0], np.ones(len(values), int):
        predictions = Predictor(with_values(model.tree_, new), Table(FRAME)).predict(FRAME)
        assert_array_equal(predictions, new[model.apply(FRAME)].reshape(200, -1))


def test_rounding_a_huge_integer_is_refused_only_if_it_could_matter():
    predictor = Predictor.of(Regressor().fit({"id": [2**60, 2**60 + 2]}, [0, 1]))
    assert predictor.to_array({"id": [2**61 + 1]}).tolist() == [[2.0**61]]
    with pytest.raises(ValueError, match=r"'id'.*near a threshold"):
        predictor.to_array({"id": [2**60 + 2]})


TABLE = Table(FRAME)
TREE, CLASS_TREE = TABLE.grow(Regressor(), VALUES), TABLE.grow(Classifier(), LABELS)
MISTAKES = {
    "single trees": lambda: TABLE.grow(ft.RandomForestRegressor(), VALUES),
    "got <class": lambda: TABLE.grow(Regressor, VALUES),
    "to the Table": lambda: TABLE.grow(Regressor(categorical_features=[1]), VALUES),
    "max_depth must": lambda: TABLE.grow(Regressor(max_depth=0), VALUES),
    "X has 200 rows": lambda: TABLE.grow(Regressor(), VALUES[1:]),
    "y is missing": lambda: TABLE.grow(Regressor(), VALUES * np.nan),
    "different orders": lambda: TABLE.grow(Regressor(), pd.Series(VALUES)[::-1]),
    "negative": lambda: TABLE.grow(Regressor(), VALUES, -np.ones(200)),
    "weight of zero": lambda: TABLE.grow(Regressor(), VALUES, np.zeros(200)),
    "features must be": lambda: TABLE.grow(Regressor(), VALUES, features=[5]),
    "features must include": lambda: TABLE.grow(Regressor(), VALUES, features=[]),
    "feature must": lambda: TABLE.categories(-1),
    "n_jobs must": lambda: Table(FRAME, n_jobs=0),
    "cannot be pickled": lambda: pickle.dumps(TABLE),
    "one or more": lambda: Predictor([], TABLE),
    "same n_features and n_values": lambda: Predictor([TREE, CLASS_TREE], TABLE),
    "Predictor.of": lambda: Predictor(Regressor().fit(FRAME, VALUES)),
    "need the Table": lambda: Predictor(TREE),
    "backend.Table; got DataFrame": lambda: Predictor(TREE, FRAME),
    "the table has 4": lambda: Predictor(TREE, Table(FRAME.iloc[:, 1:])),
    "does not match the type": lambda: Predictor(TREE, Table(FRAME.iloc[:, ::-1].assign(town=1))),
    "column lacks": lambda: Predictor(TREE, Table(FRAME.assign(town="Ayr"))),
    "two classes or more": lambda: Predictor(TREE, TABLE, votes=[1]),
    "each of the 1 trees": lambda: Predictor(CLASS_TREE, TABLE, votes=[1, 2]),
    "positive number": lambda: Predictor(CLASS_TREE, TABLE, votes=[np.nan]),
    "not fitted": lambda: Predictor.of(Regressor()),
    "lacks columns": lambda: Predictor(TREE, TABLE).predict(Table(FRAME.iloc[:, 1:])),
    "expecting 5": lambda: Predictor(TREE, TABLE).predict(np.zeros((1, 4))),
    "values has shape": lambda: with_values(TREE, [1.0]),
    "not finite": lambda: with_values(TREE, TREE.value * np.nan),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message]()


def test_a_new_ensemble_method_takes_about_thirty_lines():
    source = Path(__file__).parents[2] / "examples/own_ensemble.py"
    Iterated = runpy.run_path(source)["IteratedBagging"]
    assert source.read_text().partition("class ")[2].partition("\n\n\n")[0].count("\n") < 30
    X, y = mixed_frame(1200)
    train, test = slice(600), slice(600, None)

    def error(model):
        return np.mean((model.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)

    bagging = ft.BaggingRegressor(Regressor(max_depth=3), n_estimators=20, random_state=0)
    assert error(Iterated(n_trees=20, n_stages=1)) == pytest.approx(error(bagging), rel=0.2)
    assert error(Iterated(n_trees=20, n_stages=4)) < error(bagging) / 3


@pytest.mark.parametrize("classifies", [False, True])
def test_a_sum_of_small_trees_is_the_sum_of_their_values(classifies):
    table, fresh = Table(FRAME), mixed_frame(300)[0]
    cls, y = (Classifier, LABELS) if classifies else (Regressor, VALUES)
    trees = [table.grow(cls(max_depth=4, max_features=2, random_state=i), y) for i in range(6)]
    summed = Predictor(trees, table, average=False)
    assert (summed._model.binned is None) == classifies
    assert_array_equal(
        summed.predict(fresh), sum(Predictor(t, table).predict(fresh) for t in trees)
    )
