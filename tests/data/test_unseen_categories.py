"""Tables that hold nothing that the model knows: a recoded column, or a row of zeros."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.commands import succeed, write

X = pd.DataFrame(
    {
        "home": ["own", "rent", "free", "rent"] * 15,
        "town": ["north"] * 60,
        "day": np.datetime64("2024-01-01") + np.arange(60).astype("m8[D]"),
        "x": np.arange(60.0),
    }
)
Y = np.array([0, 1, 2, 1] * 15)
RECODED = X.assign(home=["O", "R", "F", None] * 15)
CLASSIFIERS = [
    ft.DecisionTreeClassifier(),
    ft.C45Classifier(),
    ft.RandomForestClassifier(3, random_state=0),
    ft.GradientBoostingClassifier(n_estimators=3, min_samples_leaf=2),
    ft.RecallTreeClassifier(random_state=0),
]


def warnings_of(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    assert all(each.category is ft.UnseenCategoriesWarning for each in caught)
    return caught


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_a_recoded_column_gives_one_warning(model, is_loaded, tmp_path):
    model.fit(X, Y).save(tmp_path / "model")
    model = ft.load(tmp_path / "model") if is_loaded else model
    (warning,) = warnings_of(lambda: model.predict(RECODED))
    assert "'home' holds" in str(warning.message)
    assert warning.filename == __file__
    for ordinary in (
        RECODED[:1],
        RECODED.iloc[0].to_dict(),
        RECODED[2:4],
        pd.concat([RECODED, X[:4]]),
        X.assign(home=None),
        *(X[X["home"] == home] for home in ("own", "rent", "free")),
    ):
        assert not warnings_of(lambda ordinary=ordinary: model.predict(ordinary))


def towns(tail):
    """60 towns of 10 rows, half of which matter, and so many towns of one row."""
    numbers = np.append(np.arange(600) % 60, 60 + np.arange(tail))
    y = (numbers < 60) & (numbers % 2 > 0)
    return pd.DataFrame({"town": [f"town {n}" for n in numbers]}), y


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(("dtype", "tail"), [(object, 0), ("category", 0), (object, 30)])
def test_a_small_recoded_batch_is_noticed_among_unnamed_categories(
    dtype, tail, is_loaded, tmp_path
):
    table, y = towns(tail)
    model = ft.DecisionTreeClassifier().fit(table.astype(dtype), y)
    model.save(tmp_path / "model")
    model = ft.load(tmp_path / "model") if is_loaded else model
    (warning,) = warnings_of(lambda: model.predict("old " + table[:15]))
    assert "holds 'old town 0' where it held 'town" in str(warning.message)
    rng = np.random.default_rng(0)
    for size in [2, 3, 5, 15] * 10:
        batch = table.sample(size, random_state=rng)
        assert not warnings_of(lambda batch=batch: model.predict(batch))
    for _, batch in table.groupby("town"):
        assert not warnings_of(lambda batch=batch: model.predict(batch))


@pytest.mark.parametrize("tail", [0, 30])
def test_the_command_notes_a_small_recoded_batch(tail, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, y = towns(tail)
    file = write(table.assign(y=y).to_dict("list"))
    succeed("fit", file, "-t", "y", "--model", "tree", "--folds", "0", "--save", "m.ftree")
    assert not succeed("predict", "m.ftree", file).err
    recoded = write(("old " + table[:15]).to_dict("list"))
    assert "not seen in 15 rows" in succeed("predict", "m.ftree", recoded).err


def test_a_column_that_no_tree_splits_may_change():
    model = ft.DecisionTreeClassifier().fit(X, Y)
    assert not warnings_of(lambda: model.predict(X.assign(town="south")))


def test_functions_that_predict_many_times_warn_once():
    model = ft.DecisionTreeClassifier().fit(X, Y)
    for call in (
        lambda: ft.evaluate(model, RECODED, Y),
        lambda: ft.permutation_importance(model, RECODED, Y),
        lambda: ft.partial_dependence(model, RECODED, "x"),
        lambda: ft.audit.indirect_influence(model.predict, RECODED, Y),
        lambda: ft.audit.extract_tree(model.predict, RECODED),
    ):
        assert len(warnings_of(call)) == 1


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_one_row_of_zeros_is_predicted(model):
    model.fit(X, Y)
    expected = model.predict_proba({"home": None, "town": None, "day": None, "x": 0})
    np.testing.assert_array_equal(model.predict_proba(np.zeros((1, 4))), expected)
    for mistake in np.zeros((2, 4)), [[0, 0, 0, 1]], X.assign(home=0), X[:1].assign(home=0):
        with pytest.raises(ValueError, match="'home' holds the number 0"):
            model.predict(mistake)


def test_mapie_conformalizes_a_model_of_words():
    regression = pytest.importorskip("mapie.regression")
    model = ft.DecisionTreeRegressor().fit(X, Y)
    conformal = regression.SplitConformalRegressor(model, confidence_level=0.8).conformalize(X, Y)
    np.testing.assert_array_equal(conformal.predict_interval(X)[0], Y)
