"""Boosting of several labels, and offsets and metrics with several labels or outputs."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics

import fasttree as ft

every_strategy = pytest.mark.parametrize("strategy", ["per_output", "vector"])
Classifier = partial(ft.GradientBoostingClassifier, n_estimators=10)
Regressor = partial(ft.GradientBoostingRegressor, n_estimators=10)


def make_rows(n_rows=400, seed=0):
    """Features, three unrelated outputs on different scales, their labels, and offsets."""
    rng = np.random.default_rng(seed)
    X, offsets = rng.normal(size=(n_rows, 4)), rng.normal(size=(n_rows, 3))
    values = 2 * X[:, :3] + offsets + rng.logistic(size=(n_rows, 3))
    return X, values * [1, 10, 0.1], (values > [0, 2, -1]).astype(int), offsets


def mean_log_loss(Y, probabilities, sample_weight=None):
    pairs = zip(Y.T, probabilities.T, strict=True)
    return np.mean([metrics.log_loss(*pair, sample_weight=sample_weight) for pair in pairs])


@pytest.mark.parametrize("has_offset", [False, True])
def test_a_tree_for_each_output_is_a_model_for_each(has_offset):
    X, values, Y, offsets = make_rows()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    for make, y, method in (Classifier, Y, "decision_function"), (Regressor, values, "predict"):
        scores = []
        for own in (slice(None), 0, 1, 2):
            offset = offsets[:, own] if has_offset else None
            model = make(max_depth=2).fit(X, y[:, own], weights, offset=offset)
            scores.append(getattr(model, method)(X, offset=offset))
        together, *apart = scores
        assert_allclose(
            *(each / y.std(axis=0) for each in (together, np.transpose(apart))), atol=1e-3
        )


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize(("columns", "expected"), [(range(8), "per_output"), ([0] * 8, "vector")])
def test_auto_takes_vector_leaves_only_if_the_outputs_share_features(has_labels, columns, expected):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 16))
    y = 3 * np.sin(3 * X[:, columns]) + rng.normal(size=(len(X), 8))
    make, y = (Classifier, y > 0) if has_labels else (Regressor, y)
    rounds = []
    model = make(n_estimators="auto", callbacks=[rounds.append]).fit(X, y)
    assert model.params_["multi_strategy"] == expected
    assert len(rounds) == len(model.train_loss_)
    told = make(n_estimators="auto", multi_strategy=expected, n_jobs=1).fit(X, y)
    assert model.validation_loss_.tolist() == told.validation_loss_.tolist()


@every_strategy
def test_losses_and_stages_are_those_of_the_predictions(strategy):
    (X, _, Y, offsets), (X_val, _, Y_val, offsets_val) = make_rows(), make_rows(seed=1)
    model = Classifier(multi_strategy=strategy)
    model.fit(X, Y, offset=offsets, X_val=X_val, y_val=Y_val, offset_val=offsets_val)
    stages = [np.array(p)[..., 1].T for p in model.staged_predict_proba(X_val, offset=offsets_val)]
    assert_allclose(model.validation_loss_, [mean_log_loss(Y_val, p) for p in stages], rtol=1e-5)
    assert_allclose(stages[-1], expit(model.decision_function(X_val, offset=offsets_val)))
    third = list(model.staged_predict(X_val, offset=offsets_val))[2]
    assert (third == model.truncate(3).predict(X_val, offset=offsets_val)).all()
    assert (third == (stages[2] > 0.5)).all()


@every_strategy
def test_a_constant_label_may_vary_in_the_validation_set(strategy):
    X, _, Y, _ = make_rows()
    model = Classifier(multi_strategy=strategy, l2_regularization=0)
    model.fit(X, Y * [1, 0, 0] + [0, 0, 1], X_val=X, y_val=Y)
    assert model.n_iter_ == 10
    assert (model.predict(X)[:, 1:] == [0, 1]).all()
    assert ((model.decision_function(X)[:, 1:] > 0) == [False, True]).all()
    with pytest.raises(ValueError, match=r"label 0 of y_val has a class at row \d+ that is not"):
        model.fit(X, Y, X_val=X, y_val=2 * Y)


@every_strategy
@pytest.mark.parametrize("has_labels", [False, True])
def test_offset_columns_work_with_target_encodings(strategy, has_labels):
    numbers, values, Y, offsets = make_rows()
    X = pd.DataFrame(np.hstack([numbers, offsets]), columns=list("abcdefg"))
    X["id"] = (numbers[:, 0] * 20).round().astype(str)
    make, y = (Classifier, Y) if has_labels else (Regressor, values)
    options = {"multi_strategy": strategy, "target_statistics": True}
    model = make(**options).fit(X.drop(columns="a"), y, offset=list("efg"))
    by_array = make(**options).fit(X[["b", "c", "d", "id"]], y, offset=offsets)
    method = "decision_function" if has_labels else "predict"
    scores = getattr(model, method)(X)
    assert_allclose(scores, getattr(by_array, method)(X, offset=offsets))
    assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, scores, atol=1e-9)
    assert np.corrcoef(scores[:, 0] - offsets[:, 0], numbers[:, 0])[0, 1] > 0.5
    with pytest.raises(ValueError, match=r"offset has 1 column.*needs 3, one for each"):
        model.fit(X, y, offset="e")


def mean_difference(y, predicted, sample_weight):
    return np.average((predicted - y)[:, -1], weights=sample_weight)


@pytest.mark.filterwarnings("ignore:scoring was highest")
@pytest.mark.parametrize(
    ("has_labels", "scoring"),
    [
        *((True, name) for name in ("accuracy", "f1_macro", "roc_auc", "average_precision")),
        *((True, metrics.get_scorer(name)) for name in ("f1_micro", "roc_auc")),
        *((False, name) for name in ("r2", "neg_mean_squared_error", "neg_mean_absolute_error")),
        (False, metrics.get_scorer("neg_root_mean_squared_error")),
        (False, mean_difference),
        (True, mean_difference),
    ],
    ids=lambda value: str(value)[:30],
)
def test_scoring_is_scikit_learns(has_labels, scoring):
    (X, y), (X_val, y_val) = ((r[0], r[1 + has_labels][:, :2]) for r in map(make_rows, (200, 150)))
    weights = np.linspace(1, 2, len(X_val))
    model = (Classifier if has_labels else Regressor)(n_estimators=3, scoring=scoring)
    model.set_params(early_stopping=False).fit(
        X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights
    )
    if scoring is mean_difference:
        predicted = expit(model.decision_function(X_val)) if has_labels else model.predict(X_val)
        expected = scoring(y_val, predicted, weights)
    else:
        expected = metrics.get_scorer(scoring)(model, X_val, y_val, sample_weight=weights)
    assert list(model.validation_history_[0].values())[1][-1] == pytest.approx(expected)
