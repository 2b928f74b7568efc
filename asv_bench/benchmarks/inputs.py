"""One generated problem in each form that takes its own path through the library."""

import numpy as np
import pandas as pd
import scipy.sparse

import fasttree as ft

from .datasets import generate

N_ROWS = 50_000
TASKS = ["classification", "regression"]
FORMS = ["array", "frame", "categories", "sparse"]


def problem(task, form="array", n_rows=N_ROWS, seed=0):
    X, y = generate(task, n_rows, seed=seed)
    if form == "array":
        return X, y
    if form == "sparse":
        return scipy.sparse.csr_array(X * (np.abs(X) > 1.65)), y  # a tenth is left
    frame = pd.DataFrame(X).add_prefix("x")
    if form == "categories":
        for name, n_categories in zip(frame, [3, 8, 30, 200] * 2, strict=False):
            frame[name] = pd.qcut(frame[name], n_categories, labels=range(n_categories))
    return frame, y


def tree(task, n_jobs=1, **params):
    cls = ft.DecisionTreeClassifier if task == "classification" else ft.DecisionTreeRegressor
    return cls(n_jobs=n_jobs, **params)


class Benchmark:
    """Fewer samples than asv's default, so that the whole suite takes minutes."""

    rounds = 2
    repeat = (3, 10, 0.5)
    warmup_time = 0.05
