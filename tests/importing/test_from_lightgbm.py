"""An imported model predicts as LightGBM itself does."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.imported import (
    BINARY,
    CLASSES,
    COMPLETE,
    FRAME,
    FRAME_VALUES,
    NUMBERS,
    POSITIVE,
    TOWNS,
    VALUES,
    rows_at,
    with_other_categories,
)

lgb = pytest.importorskip("lightgbm")

QUICK = {"verbose": -1, "n_jobs": 1, "num_leaves": 12, "min_child_samples": 3}
QUICK |= {"min_data_per_group": 2, "cat_smooth": 1}


def train(X, y, n_rounds=8, categorical="auto", group=None, **params):
    table = lgb.Dataset(X, y, categorical_feature=categorical, group=group)
    return lgb.train(QUICK | params, table, n_rounds)


def rows_for(booster):
    pending, splits = [each["tree_structure"] for each in booster.dump_model()["tree_info"]], []
    while pending:
        if "left_child" in (node := pending.pop()):
            pending += node["left_child"], node["right_child"]
            for threshold in str(node["threshold"]).split("||"):
                splits.append((node["split_feature"], float(threshold)))
    return rows_at([column for column, _ in splits], [threshold for _, threshold in splits])


def assert_same(model, booster, X):
    found = getattr(model, "predict_proba", model.predict)(X)
    expected = booster.predict(X, num_threads=1)
    assert_allclose(found[:, 1] if found.ndim > expected.ndim else found, expected, 1e-11, 1e-13)


@pytest.mark.parametrize(
    ("y", "params"),
    [
        *((VALUES, {"objective": name}) for name in ("l2", "l1", "huber", "fair", "quantile")),
        *((POSITIVE, {"objective": name}) for name in ("mape", "poisson", "gamma", "tweedie")),
        *((BINARY, {"objective": name}) for name in ("binary", "xentropy", "xentlambda")),
        (BINARY, {"objective": "binary", "sigmoid": 0.7}),
        (BINARY * 0, {"objective": "binary"}),
        (CLASSES, {"objective": "multiclass", "num_class": 4}),
        (CLASSES, {"objective": "multiclassova", "num_class": 3, "sigmoid": 2}),
        *((CLASSES, {"objective": o, "group": [20] * 20}) for o in ("lambdarank", "rank_xendcg")),
        (VALUES - 4, {"reg_sqrt": True}),
        (VALUES, {"objective": lambda scores, _: (scores - VALUES, np.ones(len(scores)))}),
        (VALUES, {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        (BINARY, {"objective": "binary", "boosting": "rf", "subsample": 0.5, "subsample_freq": 1}),
        (VALUES, {"zero_as_missing": True}),
        (VALUES, {"use_missing": False}),
        (VALUES, {"categorical": [2, 4]}),
        (VALUES, {"categorical": [4], "zero_as_missing": True, "max_cat_to_onehot": 99}),
        (VALUES, {"min_gain_to_split": 1e9}),
    ],
    ids=lambda value: str(value)[:70].partition("<")[0] if isinstance(value, dict) else "",
)
def test_a_file_predicts_the_same_at_every_threshold(y, params, tmp_path):
    booster = train(NUMBERS, y, **params)
    booster.save_model(tmp_path / "model")
    model, X = ft.from_model(tmp_path / "model"), rows_for(booster)
    infinite = np.where(np.abs(X) > 1e29, np.copysign(np.inf, X), X)
    for rows in X, X.astype(np.float32), infinite, X[:1], X[:7]:
        assert_same(model, booster, rows)
    assert_same(model, booster, scipy.sparse.csr_matrix(np.where(np.abs(X) < 1e-30, 0, X)))
    if params.get("boosting") != "rf":  # whose raw scores LightGBM does not average
        is_classifier = hasattr(model, "classes_")
        raw = model.decision_function(X) if is_classifier else model.predict(X, raw_score=True)
        assert_allclose(raw, booster.predict(X, raw_score=True), atol=1e-12)


def test_an_array_of_integers_is_rounded_as_lightgbm_rounds_it():
    X = 2**26 + np.arange(200)[:, None]
    booster = train(X, np.arange(200.0), min_data_in_bin=1)
    for rows in X, pd.DataFrame(X):
        assert_same(ft.from_model(booster), booster, rows)


@pytest.mark.parametrize(
    "params", [{}, {"zero_as_missing": True}, {"categorical": ["town", "year"]}]
)
def test_categories_of_a_frame_are_matched_by_name(params):
    booster = train(FRAME, FRAME_VALUES, 20, **params)
    model, X = ft.from_model(booster), with_other_categories(FRAME, ["OSLO", "Rome", "Cork"])
    assert list(model.feature_names_in_) == ["net_income", "town", "size", "year", "owner"]
    assert_same(model, booster, X)
    expected = booster.predict(X)
    assert_allclose(model.predict(X.astype({"town": object, "year": int}).iloc[:, ::-1]), expected)
    records = X[:30].to_dict("records")
    assert_allclose([model.predict(row)[0] for row in records], expected[:30])
    codes = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)
    assert_same(model, booster, codes)


def test_a_frame_is_refused_where_its_codes_might_differ_from_those_of_training():
    codes = FRAME["town"].cat.codes.to_numpy(float)[:, None]
    booster, X = train(codes, FRAME_VALUES, categorical=[0]), FRAME[["town"]]
    with pytest.raises(ValueError, match="must hold the codes of its categories"):
        ft.from_model(booster).predict(X)
    named = ft.from_model(booster, categories={0: TOWNS})
    assert_allclose(named.predict(X), booster.predict(codes))
    with pytest.raises(ValueError, match="has 2 names of categories, but a split lists the code"):
        ft.from_model(booster, categories={0: TOWNS[:2]})
    with pytest.raises(ValueError, match="LightGBM would use the codes"):
        ft.from_model(train(codes, FRAME_VALUES)).predict(FRAME[["year"]])


def test_a_list_of_categories_that_fits_two_columns_is_not_guessed():
    X = FRAME[["size"]].assign(rooms=COMPLETE[:, 4] % 5)
    booster = train(X, VALUES)
    with pytest.raises(ValueError, match=r"those of column 'size' or 'rooms'\. Pass categories="):
        ft.from_model(booster)
    assert_same(ft.from_model(booster, categories={"size": X["size"].cat.categories}), booster, X)


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("y", [BINARY, CLASSES])
def test_a_wrapper_keeps_its_labels_and_its_best_round(y):
    labels = np.array(["low", "mid", "high"])[y]
    source = lgb.LGBMClassifier(learning_rate=0.9, **QUICK)
    held_out = {"eval_set": [(NUMBERS[300:], labels[300:])]}  # eval_y does not take words
    source.fit(
        NUMBERS[:300], labels[:300], **held_out, callbacks=[lgb.early_stopping(3, False, False)]
    )
    model = ft.from_model(source)
    assert len(model.trees_) == source.best_iteration_ * source.booster_.num_model_per_iteration()
    assert_array_equal(model.predict(NUMBERS), source.predict(NUMBERS))
    assert_allclose(model.predict_proba(NUMBERS), source.predict_proba(NUMBERS), atol=1e-12)


def test_a_booster_that_trained_past_its_best_round_predicts_with_the_best():
    booster = train(NUMBERS, VALUES)
    booster.best_iteration = 3
    assert_same(ft.from_model(booster), booster, NUMBERS)


@pytest.mark.parametrize("objective", ["l2", "binary"])
def test_a_regressor_stays_one(objective):
    source = lgb.LGBMRegressor(n_estimators=4, objective=objective, **QUICK).fit(FRAME, BINARY)
    assert_allclose(ft.from_model(source).predict(FRAME), source.predict(FRAME))


def test_shap_values_and_importances_are_lightgbm_s():
    booster = train(FRAME, CLASSES, objective="multiclass", num_class=3)
    model = ft.from_model(booster)
    expected = booster.predict(FRAME, pred_contrib=True).reshape(len(FRAME), 3, -1)
    assert_allclose(model.shap_values(FRAME), expected[:, :, :-1].swapaxes(1, 2), atol=1e-12)
    assert_allclose(model.expected_value_, expected[0, :, -1])
    gains = booster.feature_importance("gain")
    assert_allclose(model.feature_importances_, gains / gains.sum(), rtol=1e-4)


def test_what_cannot_be_matched_is_refused_by_name():
    with pytest.raises(ValueError, match=r"does not support LightGBM's linear trees \(linear_tree"):
        ft.from_model(train(COMPLETE, VALUES, linear_tree=True))
    with pytest.raises(ValueError, match="a classifier with the objective 'regression'"):
        ft.from_model(lgb.LGBMClassifier(objective="l2", **QUICK).fit(FRAME, BINARY))
    custom = lgb.LGBMClassifier(objective=lambda y, s: (s - y, s * 0 + 1), n_estimators=2, **QUICK)
    with pytest.raises(ValueError, match="a classifier with the objective 'custom'"):
        ft.from_model(custom.fit(FRAME, BINARY))
    with pytest.raises(ValueError, match="fit"):
        ft.from_model(lgb.LGBMRegressor())
