"""What cross-validated hierarchical shrinkage does to the test loss on the public tables.

    FASTTREE_DATA=folder python asv_bench/shrinkage.py [training rows]

Each table is shuffled and subsampled. The loss is log loss or RMSE, on the next 10,000 rows.
"""

import sys

import numpy as np
import pandas as pd
from benchmarks.datasets import load, public_datasets

import fasttree as ft

N_TRAINING_ROWS, N_TEST_ROWS = 4000, 10_000
IMAGES = "fashion_mnist_20k", "hasy_369", "omniglot_1623"
MODELS = {
    "full tree": ("DecisionTree", {}),
    "16 leaves": ("DecisionTree", {"max_leaf_nodes": 16}),
    "pruned tree": ("DecisionTree", {"ccp_alpha": "cv"}),
    "forest": ("RandomForest", {}),
    "extra trees": ("ExtraTrees", {}),
}


def compute_loss(model, X, y):
    if y.dtype.kind == "f":
        return ft.metrics.rmse(y, model.predict(X))
    is_known = np.isin(y, model.classes_)  # a subsample can lack a rare class
    own = model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y) * is_known]
    return -np.log(own[is_known].clip(1e-15)).mean()


def measure(name, n_rows):
    X, y = load(name)
    test = X[n_rows : n_rows + N_TEST_ROWS], y[n_rows : n_rows + N_TEST_ROWS]
    task = "Regressor" if y.dtype.kind == "f" else "Classifier"
    figures = {}
    for label, (family, params) in MODELS.items():
        model = getattr(ft, family + task)(shrinkage="cv", random_state=0, n_jobs=1, **params)
        model.fit(X[:n_rows], y[:n_rows])
        figures[label] = {
            "plain": compute_loss(model.shrink(0), *test),
            "shrunk": compute_loss(model, *test),
            "strength": model.shrinkage_,
        }
    return ("RMSE" if task == "Regressor" else "log loss", name), pd.DataFrame(figures).stack()


def main():
    n_rows = int(sys.argv[1]) if sys.argv[1:] else N_TRAINING_ROWS
    table = pd.DataFrame(dict(measure(n, n_rows) for n in public_datasets() if n not in IMAGES)).T
    ratios = table["shrunk"] / table["plain"]
    ratios["full / pruned"] = table["shrunk", "full tree"] / table["plain", "pruned tree"]
    print(f"Strengths\n{table['strength'].sort_index()}\n")
    print(f"Shrunk loss over plain loss\n{ratios.sort_index().round(3).to_string()}\n")
    by_loss = ratios.groupby(level=0)
    summary = {
        "geometric mean": by_loss.agg(lambda column: np.exp(np.log(column).mean())),
        "worst": by_loss.max(),
        "tables improved": by_loss.agg(lambda column: (column < 1).sum()),
        "tables made worse": by_loss.agg(lambda column: (column > 1).sum()),
    }
    print(pd.concat(summary).round(3).to_string())


if __name__ == "__main__":
    main()
