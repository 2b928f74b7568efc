"""An imported model predicts as XGBoost itself does, whose sums are of float32."""

import json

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
    VALUES,
    rows_at,
    with_other_categories,
)

xgb = pytest.importorskip("xgboost")

pytestmark = [
    pytest.mark.usefixtures("one_openmp_thread"),
    pytest.mark.filterwarnings("ignore:.*is deprecated"),  # dart, gblinear and XGBRFClassifier
]

VERSION = tuple(map(int, xgb.__version__.split(".")[:2]))
QUICK = {"n_jobs": 1, "max_depth": 4, "verbosity": 0}
SEVERAL = np.c_[VALUES, POSITIVE, -VALUES]
LABELS = np.c_[BINARY, CLASSES == 1]
CODES = {"feature_types": list("qqqqc"), "enable_categorical": True}
BOUNDS = {"label_lower_bound": POSITIVE, "label_upper_bound": POSITIVE * 2}
VECTORS = {"multi_strategy": "multi_output_tree"}


def train(X, y, table=(), **params):
    return xgb.train(QUICK | params, xgb.DMatrix(X, y, nthread=1, **dict(table)), 8)


def rows_for(booster):
    document = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = document.get("gbtree", document)["model"]["trees"]
    keys = "split_indices", "split_conditions"
    return rows_at(*(np.concatenate([tree[key] for tree in trees]) for key in keys))


def assert_close(found, expected):
    assert_allclose(found[:, 1] if found.ndim > expected.ndim else found, expected, 3e-6, 3e-6)


def estimate(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize(
    ("y", "params"),
    [
        *((VALUES, {"objective": f"reg:{name}error"}) for name in ("squared", "absolute")),
        (POSITIVE, {"objective": "reg:pseudohubererror", "base_score": 2}),
        *((POSITIVE, {"objective": f"reg:{o}"}) for o in ("squaredlogerror", "gamma", "tweedie")),
        *((POSITIVE, {"objective": name}) for name in ("count:poisson", "survival:cox")),
        (None, {"objective": "survival:aft", "table": BOUNDS}),
        (VALUES, {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}),
        *((CLASSES > 0, {"objective": f"binary:{name}"}) for name in ("logistic", "logitraw")),
        (CLASSES / 3, {"objective": "reg:logistic"}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3, **VECTORS}),
        *(
            (BINARY, {"objective": f"rank:{name}", "table": {"group": [20] * 20}})
            for name in ("pairwise", "ndcg", "map")
        ),
        (SEVERAL, {}),
        (SEVERAL, VECTORS),
        (VALUES, {"booster": "dart", "rate_drop": 0.5}),
        (VALUES, {"tree_method": "exact", "gamma": 20}),  # which keeps pruned nodes
        (VALUES, {"tree_method": "approx", "grow_policy": "lossguide"}),
        (VALUES, {"table": CODES}),
        (VALUES, {"table": CODES, "max_cat_to_onehot": 99}),
        (VALUES, {"gamma": 1e9}),
    ],
    ids=lambda value: str(value)[:70].partition("array")[0] if isinstance(value, dict) else "",
)
def test_both_kinds_of_file_predict_the_same_at_every_threshold(y, params, tmp_path):
    booster = train(NUMBERS, y, **params)
    for name in "model.json", "model.ubj":
        booster.save_model(tmp_path / name)
    model, X = ft.from_model(tmp_path / "model.json"), rows_for(booster)
    assert_array_equal(estimate(ft.from_model(tmp_path / "model.ubj"), X), estimate(model, X))
    types = CODES if params.get("table") is CODES else {}
    for rows in X, X.astype(np.float32), X[:1], X[:7], scipy.sparse.csr_matrix(X):
        assert_close(estimate(model, rows), booster.predict(xgb.DMatrix(rows, **types)))
    if "quantile_alpha" not in params:
        is_classifier = hasattr(model, "classes_")
        raw = model.decision_function(X) if is_classifier else model.predict(X, raw_score=True)
        assert_close(raw, booster.predict(xgb.DMatrix(X, **types), output_margin=True))


@pytest.mark.skipif(VERSION < (3, 4), reason="this XGBoost has no expectiles")
def test_one_expectile_is_imported_and_several_are_refused():
    booster = train(NUMBERS, VALUES, objective="reg:expectileerror", expectile_alpha=0.8)
    assert_close(ft.from_model(booster).predict(NUMBERS), booster.inplace_predict(NUMBERS))
    booster = train(NUMBERS, VALUES, objective="reg:expectileerror", expectile_alpha=[0.2, 0.8])
    with pytest.raises(ValueError, match="does not support several expectiles"):
        ft.from_model(booster)


def test_infinities_and_large_integers():
    source = xgb.XGBRegressor(n_estimators=8, **QUICK).fit(NUMBERS, VALUES)
    X = np.where(COMPLETE[:, :1] > 0, COMPLETE[::-1], np.copysign(np.inf, COMPLETE))
    assert_close(ft.from_model(source).predict(X), source.predict(X))
    X = 2**26 + np.arange(200)[:, None]
    source.fit(X, np.arange(200) / 200)
    for rows in X, pd.DataFrame(X):
        assert_close(ft.from_model(source).predict(rows), source.predict(rows))


def test_categories_of_a_frame_are_matched_by_name():
    source = xgb.XGBRegressor(n_estimators=12, enable_categorical=True, **QUICK)
    model = ft.from_model(source.fit(FRAME, FRAME_VALUES))
    expected = source.predict(FRAME)
    assert_close(model.predict(with_other_categories(FRAME)), expected)
    assert_close(model.predict(FRAME.astype({"town": object, "year": int}).iloc[:, ::-1]), expected)
    assert_close(
        np.array([model.predict(r)[0] for r in FRAME[:9].to_dict("records")]), expected[:9]
    )


def test_names_beyond_ascii_are_right_or_refused():
    """Before version 3.4, XGBoost saves them cut short."""
    X = FRAME[["town"]].assign(town=FRAME["town"].cat.rename_categories({"Oslo": "Tromsø"}))
    source = xgb.XGBRegressor(n_estimators=4, enable_categorical=True, **QUICK).fit(X, FRAME_VALUES)
    named = ft.from_model(source, categories={"town": X["town"].cat.categories})
    assert_close(named.predict(X), source.predict(X))
    if VERSION >= (3, 4):
        assert_close(ft.from_model(source).predict(X), source.predict(X))
    else:
        with pytest.raises(ValueError, match="does not record their names"):
            ft.from_model(source).predict(X)


@pytest.mark.parametrize(
    ("y", "params"),
    [(BINARY, {}), (CLASSES, {}), (CLASSES, {"objective": "multi:softmax"}), (LABELS, {})],
)
def test_a_wrapper_and_its_file_stop_at_the_best_round_and_a_booster_does_not(y, params, tmp_path):
    source = xgb.XGBClassifier(learning_rate=1, early_stopping_rounds=3, **QUICK, **params)
    source.fit(NUMBERS[:300], y[:300], eval_set=[(NUMBERS[300:], y[300:])], verbose=False)
    source.save_model(tmp_path / "model.json")
    for model in ft.from_model(source), ft.from_model(tmp_path / "model.json"):
        assert_array_equal(model.predict(NUMBERS), source.predict(NUMBERS))
        found = model.predict_proba(NUMBERS)
        found = np.array(found)[:, :, 1].T if y is LABELS else found
        assert_close(found, source.predict_proba(NUMBERS))
    booster = source.get_booster()
    expected = booster.predict(xgb.DMatrix(NUMBERS), output_margin=True)
    assert_close(ft.from_model(booster).decision_function(NUMBERS), expected)
    assert np.abs(model.decision_function(NUMBERS) - expected).max() > 0.1


@pytest.mark.parametrize("missing", [0, -1, 0.7])
def test_a_wrapper_s_number_for_missing(missing):
    source = xgb.XGBRegressor(n_estimators=8, missing=missing, **QUICK).fit(NUMBERS, VALUES)
    X = rows_at(range(5), [missing] * 5)
    for rows in X, X.astype(np.float32), pd.DataFrame(X), scipy.sparse.csr_matrix(X):
        assert_close(ft.from_model(source).predict(rows), source.predict(rows))


def test_forests_and_rankers():
    forest = xgb.XGBRFClassifier(n_estimators=5, **QUICK).fit(NUMBERS, CLASSES)
    assert_close(ft.from_model(forest).predict_proba(NUMBERS), forest.predict_proba(NUMBERS))
    ranker = xgb.XGBRanker(n_estimators=5, **QUICK).fit(NUMBERS, CLASSES, group=[20] * 20)
    assert_close(ft.from_model(ranker).predict(NUMBERS), ranker.predict(NUMBERS))


def test_shap_values_and_importances_are_xgboost_s():
    booster = train(NUMBERS, BINARY, objective="binary:logistic", table=CODES)
    model = ft.from_model(booster)
    expected = booster.predict(xgb.DMatrix(NUMBERS, **CODES), pred_contribs=True)
    assert_close(model.shap_values(NUMBERS), expected[:, :-1])
    assert_allclose(model.expected_value_, expected[0, -1], atol=1e-6)
    gains = np.array(list(booster.get_score(importance_type="total_gain").values()))
    assert_close(model.feature_importances_, gains / gains.sum())


def test_what_cannot_be_matched_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="does not support XGBoost's booster 'gblinear'"):
        ft.from_model(train(COMPLETE, VALUES, booster="gblinear"))
    with pytest.raises(ValueError, match="does not support XGBoost's objective 'binary:hinge'"):
        ft.from_model(booster := train(COMPLETE, BINARY, objective="binary:hinge"))
    for form in "text", "json":
        booster.dump_model(tmp_path / "dump", dump_format=form)
        with pytest.raises(ft.ModelFileError, match="from XGBoost's dump_model"):
            ft.from_model(tmp_path / "dump")
    with pytest.raises(ValueError, match="fit"):
        ft.from_model(xgb.XGBRegressor())
