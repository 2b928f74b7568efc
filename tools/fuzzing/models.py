"""Small valid models of every kind, and what a working model must be able to do."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import fasttree as ft
from fasttree._core.data.matrix import Matrix
from fasttree._data.features.generated import GeneratedFeatures
from fasttree._estimators.boosting import base

N_ROWS = 80  # enough for the kernels that take rows in blocks
RNG = np.random.default_rng(0)
CODES = RNG.integers(0, [4, 40, 3], (N_ROWS, 3))
NUMBERS = np.where(
    RNG.random((N_ROWS, 5)) < 0.1, np.nan, np.c_[RNG.normal(size=(N_ROWS, 2)), CODES]
)
TABLE = {
    "size": NUMBERS[:, 0],
    "day": np.datetime64("2024-01-01") + CODES[:, 1].astype("m8[D]"),
    "colour": np.array(["red", "green", "blue", None])[CODES[:, 0]],
    "flag": CODES[:, 2] > 0,
    "serial": 2**60 + CODES[:, 1],
}
VALUES = np.nan_to_num(NUMBERS[:, 0]) + CODES[:, 0] % 2 + CODES[:, 1] % 3
CLASSES = np.array(["low", "middle", "high"])[np.digitize(VALUES, [1, 2])]
CATEGORICAL = {"categorical_features": [2, 3, 4]}  # with few categories, and too many for a mask
IMPORTED = Path(__file__).parents[2] / "tests" / "models" / "imported"
IMPORTED_FILES = sorted(p for p in IMPORTED.iterdir() if p.suffix in (".txt", ".json", ".ubj"))


class SavedModel(NamedTuple):
    model: Any
    X: Any
    data: bytes
    header: dict
    arrays: dict  # by member


def _models_and_data():
    few = {"n_estimators": 3, "random_state": 0}
    forest, boosted = few | {"max_depth": 3}, few | {"max_leaf_nodes": 5, "min_samples_leaf": 2}
    encoded, recall = {"target_statistics": True}, {"n_passes": 2, "random_state": 0}
    out_of_bag = {"oob_score": True, "oob_importance": True}
    c45 = ft.C45Classifier(max_depth=2)
    return [
        (ft.DecisionTreeClassifier(max_depth=3, class_weight={"low": 2}), TABLE, CLASSES),
        (ft.DecisionTreeClassifier(max_depth=3, **CATEGORICAL), NUMBERS, VALUES > 1),
        (ft.DecisionTreeRegressor(max_depth=3, **CATEGORICAL), NUMBERS, np.c_[VALUES, -VALUES]),
        (ft.C45Classifier(max_depth=3), TABLE, CLASSES),
        (ft.ID3Classifier(max_depth=2, n_bins=3), NUMBERS, CLASSES),
        (ft.RandomForestClassifier(**forest, **out_of_bag, **CATEGORICAL), NUMBERS, CLASSES),
        (ft.RandomForestRegressor(**forest, keep_targets=True), NUMBERS, VALUES),
        (ft.ExtraTreesClassifier(**forest), TABLE, VALUES > 1),
        (ft.DecisionTreeClassifier(max_depth=3, shrinkage=5), NUMBERS, CLASSES),
        (ft.RandomForestRegressor(**forest, shrinkage=5), NUMBERS, VALUES),
        (ft.ExtraTreesRegressor(**forest, **CATEGORICAL, keep_targets=True), NUMBERS, VALUES),
        (ft.BaggingClassifier(c45, **few), NUMBERS, CLASSES),
        (ft.BaggingRegressor(ft.DecisionTreeRegressor(max_depth=2), **few), NUMBERS, VALUES),
        (ft.AdaBoostClassifier(c45, **few, **CATEGORICAL), NUMBERS, CLASSES),
        (ft.AdaBoostRegressor(**few), NUMBERS, VALUES),
        (ft.GradientBoostingClassifier(**boosted, **encoded, **CATEGORICAL), NUMBERS, CLASSES),
        (ft.GradientBoostingClassifier(**boosted), TABLE, VALUES > 1),
        (ft.GradientBoostingClassifier(**boosted, multi_strategy="vector"), NUMBERS, CLASSES),
        (ft.GradientBoostingClassifier(**boosted), NUMBERS, np.c_[VALUES > 1, VALUES > 2]),
        (ft.DecisionTreeClassifier(max_depth=3), TABLE, np.c_[CLASSES, CLASSES[::-1]]),
        (ft.GradientBoostingRegressor(**boosted), NUMBERS, np.c_[VALUES, -VALUES]),
        (ft.GradientBoostingRegressor(**boosted, **encoded, **CATEGORICAL), NUMBERS, VALUES),
        (ft.GradientBoostingRegressor(**boosted, loss="quantile", alpha=[0.6, 0.4]), TABLE, VALUES),
        (ft.GradientBoostingRegressor(**boosted, loss="poisson"), NUMBERS, np.abs(VALUES)),
        (
            ft.RecallTreeClassifier(**recall, max_candidates=3, **CATEGORICAL),
            NUMBERS,
            CODES[:, 1] % 9,
        ),
        (ft.RecallTreeClassifier(**recall), TABLE, CLASSES),
        (ft.GradientBoostingSurvival(**boosted), TABLE, {"event": VALUES > 1, "time": VALUES**2}),
        (ft.IsolationForest(**few, max_samples=8, **CATEGORICAL), NUMBERS, None),
    ]


def _choose_every_kind(tuner, given, features):
    rows, weights = tuner.rows, tuner.weights
    kinds, columns = GeneratedFeatures, features.schema.features
    parts = [kinds.sums([0, 1, 3], [1, 0.5, -2], 0.0), kinds.products(0, 3), kinds.ratios(3, 0)]
    parts += [kinds.date_parts(columns, 1), kinds.centered(columns, rows.matrix, 0, 2, weights, 2)]
    generated = kinds.concatenate(parts)
    values = Matrix.from_array(generated.evaluate(rows.matrix))
    return given, features.with_generated(generated, values)


def build_corpus(path):
    found = []
    fitted = [(model.fit(X, y), X) for model, X, y in _models_and_data()]
    for tree, X in fitted[0], fitted[3], fitted[4]:
        fitted.append((tree.simplify_rules(X, CLASSES), X))
    X, y = TABLE | {"offset": CODES[:, 2] / 4}, np.abs(VALUES)
    controls = {"n_estimators": 3, "scoring": "mae", "interaction_cst": "pairwise"}
    model = ft.GradientBoostingRegressor(loss="poisson", **controls)
    fitted.append((model.fit(X, y, offset="offset", X_val=[X, X], y_val=[y, y]), X))
    model = ft.GradientBoostingRegressor(n_estimators=4, max_features=0.1, random_state=0)
    with (
        mock.patch.object(base, "runs_pilots", return_value=True),
        mock.patch.object(base.Tuner, "tune", _choose_every_kind),
    ):
        fitted.append((model.fit(TABLE, VALUES), TABLE))
    for name in "lightgbm-4.7-classes.txt", "lightgbm-4.7-frame.txt", "xgboost-3.2-vectors.json":
        model = ft.from_model(IMPORTED / name)
        fitted.append((model, NUMBERS[:, : model.n_features_in_]))
    for model, X in fitted:
        model.save(path)
        exercise(model, X, path)  # so that everything is imported before memory is limited
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("model.json"))
            arrays = {
                name: np.frombuffer(archive.read(name), _dtype_of(name, header))
                for name in archive.namelist()[1:]
            }
        found.append(SavedModel(model, X, path.read_bytes(), header, arrays))
    return found


def _dtype_of(member, header):
    group, name = member.split("/")
    return ft._tree.layout.DTYPES[name] if group == "trees" else header[group][name][0]


def first_row(X):
    return {name: column[0] for name, column in X.items()} if isinstance(X, dict) else X[:1]


def exercise(model, X, path):
    """Use everything that reads the fitted state."""
    estimate = getattr(model, "predict_proba", model.predict)
    batch, single = estimate(X), estimate(first_row(X))
    if isinstance(batch, list):  # of several labels
        batch, single = np.hstack(batch), np.hstack(single)
    assert len(batch) == len(model.predict(X)) == N_ROWS
    assert single.shape == batch[:1].shape
    if isinstance(model, ft.RuleList):
        assert repr(model)
        assert 0 <= model.apply(X).min() <= model.apply(X).max() <= len(model)
    elif hasattr(model, "apply"):
        assert model.apply(X).min() >= 0
        if not isinstance(model, ft.IsolationForest):
            assert len(model.feature_importances_) == model.n_features_in_
        if not isinstance(model, ft.AdaBoostRegressor):
            assert model.shap_values(X).shape[:2] == (N_ROWS, model.n_features_in_)
    if hasattr(model, "to_text"):
        assert model.to_text()
    if getattr(model, "_leaf_targets", None):
        assert np.isin(model.predict_quantiles(X, [0.1, 0.9]), model._leaf_targets.targets).all()
    if hasattr(model, "truncate"):
        assert model.truncate(1).n_iter_ == 1
        assert isinstance(model.validation_history_, list)
    if hasattr(model, "event_times_"):
        assert model.predict_survival(X, [0, 2]).shape == (N_ROWS, 2)
    if hasattr(model, "_interval_knots"):
        assert model.predict_interval(X, 0.5).shape == (N_ROWS, 2)
    model.save(path)
    if hasattr(model, "partial_fit"):
        assert model.predict_top_k(X, 1)[0].shape == (N_ROWS, 1)
