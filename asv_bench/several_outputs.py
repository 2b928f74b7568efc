"""Compare the default booster with XGBoost and CatBoost on several labels and several outputs.

    python asv_bench/several_outputs.py [--cache FOLDER] [--models NAME ...] [--tables NAME ...]

It reads four of Mulan's tables from data/tasks in the folder FASTTREE_DATA. Every model has its
defaults and one thread. The loss is the mean log loss of a label, or the RMSE over all outputs.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import fasttree as ft

TABLES = "yeast_labels", "emotions_labels", "water_outputs", "fares_outputs"


def with_fasttree(strategy, X, Y, X_test, has_labels):
    options = {"multi_strategy": strategy, "n_jobs": 1}
    if not has_labels:
        return ft.GradientBoostingRegressor(**options).fit(X, Y).predict(X_test)
    by_label = ft.GradientBoostingClassifier(**options).fit(X, Y).predict_proba(X_test)
    return np.column_stack([probabilities[:, 1] for probabilities in by_label])


def with_xgboost(strategy, X, Y, X_test, has_labels):
    import xgboost

    options = {"multi_strategy": strategy, "n_jobs": 1}
    if has_labels:
        return xgboost.XGBClassifier(**options).fit(X, Y).predict_proba(X_test)
    return xgboost.XGBRegressor(**options).fit(X, Y).predict(X_test)


def with_catboost(X, Y, X_test, has_labels):
    import catboost

    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    if has_labels:
        model = catboost.CatBoostClassifier(loss_function="MultiLogloss", **options)
        return model.fit(X, Y).predict_proba(X_test)
    model = catboost.CatBoostRegressor(loss_function="MultiRMSE", **options)
    return model.fit(X, Y).predict(X_test)


MODELS = {
    "fasttree": partial(with_fasttree, "auto"),
    "fasttree-per-output": partial(with_fasttree, "per_output"),
    "fasttree-vector": partial(with_fasttree, "vector"),
    "xgboost-per-output": partial(with_xgboost, "one_output_per_tree"),
    "xgboost-vector": partial(with_xgboost, "multi_output_tree"),
    "catboost": with_catboost,
}


def read_split(table, seed):
    frame = pd.read_parquet(Path(os.environ["FASTTREE_DATA"], f"data/tasks/{table}.parquet"))
    Y = frame.filter(regex="^target_")
    X = frame.drop(columns=Y.columns)
    return train_test_split(X.to_numpy(), Y.to_numpy(), test_size=0.25, random_state=seed)


def measure_loss(model, table, seed, cache):
    X, X_test, Y, Y_test = read_split(table, seed)
    has_labels = table.endswith("labels")
    is_peer = not model.startswith("fasttree")
    path = cache / f"{model}-{table}-{seed}.npy" if cache and is_peer else None
    is_cached = path and path.exists()
    predicted = np.load(path) if is_cached else MODELS[model](X, Y, X_test, has_labels)
    if path and not is_cached:
        np.save(path, predicted)
    if has_labels:
        return log_loss(Y_test.ravel(), predicted.ravel().astype(float))
    return np.sqrt(mean_squared_error(Y_test, predicted))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", type=Path, help="a folder for the other libraries' predictions")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1], help="of the splits")
    args = parser.parse_args()
    losses = {
        model: {
            table: np.mean([measure_loss(model, table, seed, args.cache) for seed in args.seeds])
            for table in args.tables
        }
        for model in args.models
    }
    print(pd.DataFrame(losses).to_string(float_format="{:.4f}".format))
