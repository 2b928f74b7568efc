"""Keep small files of the installed LightGBM and XGBoost, with what they predict.

PYTHONPATH=tests python tests/importing/write_model_files.py
"""

import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import xgboost as xgb

import fasttree as ft
from helpers.imported import BINARY, CLASSES, FRAME, FRAME_VALUES, NUMBERS, POSITIVE, VALUES

FOLDER = Path(__file__).parents[1] / "models" / "imported"
LIGHTGBM = {"n_estimators": 2, "num_leaves": 4, "verbose": -1, "min_data_per_group": 2}
XGBOOST = {"n_estimators": 2, "max_depth": 2, "tree_method": "hist"}
# These are also kept as fasttree saved them, which later releases must open.
CONVERTED = "lightgbm-4.7-classes", "lightgbm-4.7-frame", "xgboost-3.2-vectors"
ROWS = NUMBERS.round(2)
TABLE = FRAME[["net income", "town", "year"]].round(2)


def fit_models():
    """Yield a file's name, the fitted model and its table."""
    many = lgb.LGBMClassifier(**LIGHTGBM, zero_as_missing=True)
    yield "lightgbm-{}-classes.txt", many.fit(ROWS, CLASSES, categorical_feature=[4]), ROWS
    yield "lightgbm-{}-frame.txt", lgb.LGBMRegressor(**LIGHTGBM).fit(TABLE, FRAME_VALUES), TABLE
    dart = xgb.XGBClassifier(**XGBOOST, booster="dart", rate_drop=0.9, base_score=0.3)
    yield "xgboost-{}-dart.json", dart.fit(ROWS, BINARY), ROWS
    stopped = xgb.XGBClassifier(**XGBOOST, early_stopping_rounds=1)
    stopped.fit(ROWS, CLASSES, eval_set=[(ROWS, 2 - CLASSES)], verbose=False)
    yield "xgboost-{}-stopped.ubj", stopped, ROWS
    counts = xgb.XGBRegressor(**XGBOOST, objective="count:poisson", enable_categorical=True)
    yield "xgboost-{}-frame.ubj", counts.fit(TABLE, FRAME_VALUES + 9), TABLE
    if not xgb.__version__.startswith("1."):
        vectors = xgb.XGBRegressor(**XGBOOST, multi_strategy="multi_output_tree")
        yield "xgboost-{}-vectors.json", vectors.fit(ROWS, np.c_[VALUES, POSITIVE]), ROWS


def as_codes(X):
    if isinstance(X, np.ndarray):
        return X
    codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    return X.assign(**codes).to_numpy(float)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, model, X in fit_models():
        library = lgb if name.startswith("lightgbm") else xgb
        path = FOLDER / name.format(library.__version__.rpartition(".")[0])
        if not path.exists():
            (model.booster_ if library is lgb else model).save_model(str(path))
            estimates = getattr(model, "predict_proba", model.predict)(X[:20])
            record = {"rows": as_codes(X[:20]).tolist(), "estimates": estimates.tolist()}
            path.with_suffix(".expected").write_text(json.dumps(record) + "\n")
        if path.stem in CONVERTED and not path.with_suffix(".model").exists():
            ft.from_model(path).save(path.with_suffix(".model"))
