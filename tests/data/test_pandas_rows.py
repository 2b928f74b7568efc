"""A row of a pandas frame is predicted as the frame is, and a column is never taken for one."""

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.pickle_cases import ESTIMATOR_NAMES

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": np.where(rng.random(60) < 0.3, np.nan, rng.normal(size=60)),
        "count": pd.array(rng.choice([1, 2, 3, None], 60), "Int64"),
        "colour": rng.choice(["red", "green", None], 60),
        "day": pd.to_datetime(rng.choice(["2024-01-01", "2024-03-01", None], 60)),
        "is_new": rng.random(60) < 0.5,
    }
)
Y = rng.integers(0, 3, 60)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_a_row_is_predicted_as_it_is_in_its_frame(name):
    model = getattr(ft, name)()
    if "n_estimators" in model.get_params():
        model.set_params(n_estimators=5)
    predict = getattr(model.fit(FRAME, Y), "predict_proba", model.predict)
    shuffled = FRAME.iloc[:12, ::-1].assign(extra=[[1, 2]] * 12)
    outputs = np.concatenate([predict(row) for _, row in shuffled.iterrows()])
    np.testing.assert_allclose(outputs, predict(FRAME[:12]), rtol=1e-12)


def test_whatever_takes_a_dict_takes_a_row():
    model = ft.C45Classifier(pruning=None).fit(FRAME, Y)
    rules, predictor = model.simplify_rules(FRAME, Y), ft.backend.Predictor.of(model)
    for call in (model.apply, model.shap_values, model.describe_path, rules.apply, predictor.apply):
        np.testing.assert_array_equal(call(FRAME.iloc[3]), call(FRAME.iloc[[3]]))


def test_a_column_is_not_taken_for_a_row():
    numbered = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 3)))
    model = ft.DecisionTreeClassifier().fit(numbered, Y)
    assert model.predict(numbered.iloc[7]).tolist() == [Y[7]]

    named = ft.DecisionTreeClassifier().fit(FRAME[["size"]], Y)
    nameless = ft.DecisionTreeClassifier().fit(numbered.to_numpy(), Y)
    for each, column in [(model, numbered[0]), (named, FRAME["size"]), (nameless, numbered[0][:3])]:
        with pytest.raises(ValueError, match=r"got a Series.*to_frame\(\).*\[X\]"):
            each.predict(column)
    assert nameless.predict([numbered.iloc[7]]).tolist() == [Y[7]]
    with pytest.raises(ValueError, match="got a Series"):
        named.fit(FRAME["size"], Y)


def test_a_row_that_lacks_or_repeats_a_name_is_refused():
    model, row = ft.DecisionTreeClassifier().fit(FRAME, Y), FRAME.iloc[0]
    with pytest.raises(ValueError, match=r"lacks columns.*'colour'"):
        model.predict(row.drop("colour"))
    twice = pd.concat([row, pd.Series({"size": 9.0})])
    for given in (twice, [twice]):
        with pytest.raises(ValueError, match="2 columns named 'size'"):
            model.predict(given)
