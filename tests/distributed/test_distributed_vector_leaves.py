"""Vector leaves and several target columns, on the engine in this process."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree.distributed import _boosting, _schema_inference
from fasttree.distributed._api import fit_frame
from helpers.partitioned import (
    InProcessFrame,
    assert_same_model,
    fit_locally,
    raw_table,
    split_unevenly,
)

TARGETS = ["y", "large", "constant", "tiny"]


@pytest.fixture(autouse=True)
def _boost_in_passes(monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)


def seven_classes(n_rows, **options):
    frame = raw_table(n_rows, "values", steps=1e4, **options)
    return frame.assign(y=np.digitize(frame["y"], [-1, -0.3, 0.3, 0.8, 1.5, 2.5]))


def several_outputs(n_rows, **options):
    frame = raw_table(n_rows, "values", steps=1e4, **options)
    large, tiny = 1e100 * (frame["y"] + frame["flag"]), 1e-100 * np.tanh(frame["b"])
    return frame.assign(large=large, constant=0.1, tiny=tiny)


def classifier(**params):
    return ft.GradientBoostingClassifier(multi_strategy="vector", random_state=0, **params)


def fit_outputs(model, frames, weight=None, groups=None, offset=None):
    return fit_frame(clone(model), InProcessFrame(frames), TARGETS, weight, groups, offset)


def assert_same_bits(model, other):
    assert_same_model(model, other)
    for tree, expected in zip(model.trees_, other.trees_, strict=True):
        assert_array_equal(tree.value, expected.value)


@pytest.mark.parametrize(
    ("weight", "is_stateless", "params"),
    [
        (None, False, {}),
        (None, True, {"max_features": 0.5, "max_thresholds": 8, "min_samples_leaf": 60}),
        (None, True, {"min_split_gain": 1e9}),
        ("w", False, {"l1_regularization": 0.5, "l2_regularization": 2, "max_depth": 3}),
        ("w", False, {"class_weight": "balanced", "interaction_cst": [("a", "city")]}),
    ],
)
def test_many_classes_give_the_model_of_one_machine(weight, is_stateless, params):
    frame, model = seven_classes(1500), classifier(n_estimators=11, **params)
    expected = fit_locally(clone(model), frame, weight)
    InProcessFrame(split_unevenly(frame), is_stateless).fit(model, weight)
    assert len(model.trees_) == 11
    (assert_same_model if weight else assert_same_bits)(model, expected)
    assert_allclose(model.train_loss_, expected.train_loss_, 1e-5)
    assert_allclose(model.feature_importances_, expected.feature_importances_, 1e-6)


def test_each_class_takes_its_offset():
    frame, names = raw_table(800, "three"), ["u", "v", "z"]
    frame[names] = np.random.default_rng(1).normal(size=(800, 3))
    model = classifier(n_estimators=4)
    expected = clone(model).fit(frame.drop(columns="y"), frame["y"], offset=names)
    fit_frame(model, InProcessFrame(split_unevenly(frame)), "y", None, None, names)
    assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), 1e-3)


def test_the_defaults_choose_vector_leaves_and_stop_wherever_the_rows_are():
    frame = seven_classes(6000, n_cities=50)
    seen, held = frame[:1200], frame[1200:]
    model = ft.GradientBoostingClassifier(validation="random", learning_rate=0.3, max_leaf_nodes=6)
    model.set_params(n_iter_no_change=5)
    expected = InProcessFrame([seen]).fit(clone(model))
    assert_same_bits(InProcessFrame(split_unevenly(seen)).fit(model), expected)
    assert model.params_["multi_strategy"] == "vector"
    assert model.n_iter_ == model.validation_loss_.argmin() + 1
    assert len(model.trees_) == model.n_iter_
    own, local = (
        ft.metrics.log_loss(held["y"], each.predict_proba(held))
        for each in (model, fit_locally(clone(model), seen))
    )
    assert own < 1.03 * local


def test_rows_outside_the_subsample_take_the_steps_too():
    frame, model = seven_classes(1000), classifier(n_estimators=10, subsample=0.5)
    InProcessFrame(split_unevenly(frame), is_stateless=True).fit(model)
    assert 400 < model.trees_[0].n_samples[0] < 600
    loss = ft.metrics.log_loss(frame["y"], model.predict_proba(frame))
    assert model.train_loss_[-1] == pytest.approx(loss, rel=1e-5)


def test_a_round_takes_about_a_pass_for_each_level_however_many_classes_there_are():
    frame = raw_table(3000, "values", steps=1e4)
    engine = InProcessFrame(split_unevenly(frame.assign(y=pd.qcut(frame["y"], 40, labels=False))))
    model = engine.fit(classifier(n_estimators=10))
    assert len(engine.log) < sum(tree.depth + 5 for tree in model.trees_)


def test_partitions_with_a_finer_quantization_give_nearly_the_same_steps(monkeypatch):
    frame = seven_classes(2000)
    expected = fit_locally(classifier(n_estimators=5, max_depth=2), frame)  # so no gains tie
    monkeypatch.setattr(_boosting, "MAX_ROWS_FOR_SHARED_SCALE", 0)
    model = InProcessFrame(split_unevenly(frame)).fit(clone(expected))
    assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), 1e-3)


@pytest.mark.parametrize("max_work", [0, np.inf], ids=["in passes", "on one worker"])
@pytest.mark.parametrize(("strategy", "weight"), [("vector", "w"), ("per_output", None)])
def test_several_outputs_give_the_model_of_one_machine(monkeypatch, max_work, strategy, weight):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", max_work)
    frame = several_outputs(1200)
    expected = ft.GradientBoostingRegressor(n_estimators=9, multi_strategy=strategy)
    model = fit_outputs(expected, split_unevenly(frame), weight)
    X = frame.drop(columns=[*TARGETS, weight or "y"])
    expected.fit(X, frame[TARGETS], weight and frame[weight])
    assert_same_model(model, expected)
    assert_allclose(model.predict(frame), expected.predict(frame), 1e-6)
    assert_allclose(model.train_loss_, expected.train_loss_, 1e-5)


@pytest.mark.parametrize("dependence", ["groups", "copies"])
def test_several_outputs_stop_early_with_target_encodings_and_dependent_rows(
    monkeypatch, dependence
):
    frame, groups = several_outputs(1500, n_cities=50), None
    if dependence == "groups":
        frame, groups = frame.assign(w=np.arange(1500) % 200), "w"
    else:
        frame = pd.concat([frame[:750]] * 2).sample(frac=1, random_state=0)
        monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 1000)
    params = {"n_estimators": 6, "early_stopping": True, "target_statistics": True}
    model = ft.GradientBoostingRegressor(multi_strategy="vector", **params)
    model = fit_outputs(model, [frame[:400], frame[400:]], groups=groups)
    assert model._schema.derived.n_columns > len(TARGETS)
    assert (np.diff(model.validation_loss_) < 0).all()
    if groups:
        whole = fit_outputs(model, [frame], groups=groups)
        assert_allclose(model.predict(frame), whole.predict(frame), 1e-6)


def test_a_list_of_one_target_is_that_target():
    frame, model = raw_table(200, "values"), ft.DecisionTreeRegressor(max_depth=2)
    fitted = fit_frame(clone(model), InProcessFrame([frame]), ["y"], None, None)
    assert_same_model(fitted, fit_locally(model, frame))


@pytest.mark.parametrize(
    ("model", "target", "offset", "message"),
    [
        (ft.GradientBoostingClassifier(), TARGETS, None, "GradientBoostingClassifier takes one"),
        (ft.RandomForestRegressor(), TARGETS, None, "4 columns, .* RandomForestRegressor takes"),
        (ft.GradientBoostingRegressor(loss="poisson"), TARGETS, None, 'needs loss="squared_error"'),
        (ft.GradientBoostingRegressor(), TARGETS, "b", "offset needs one output"),
        (ft.GradientBoostingRegressor(), ["y", "tiny", "y"], None, "'y' more than once"),
        (ft.GradientBoostingRegressor(), ["y", "Y"], None, "target must name a column.*got 'Y'"),
        (ft.GradientBoostingRegressor(), [], None, "target must name a column"),
        (ft.GradientBoostingRegressor(), ["y", "a"], None, "column 'a'.*missing"),
        (ft.GradientBoostingRegressor(), ["y", "city"], None, "column 'city'.*must hold numbers"),
    ],
)
def test_targets_that_cannot_be_fitted_are_refused(model, target, offset, message):
    with pytest.raises(ValueError, match=message):
        fit_frame(model, InProcessFrame([several_outputs(100)]), target, None, None, offset)
    assert not model.__sklearn_is_fitted__()
