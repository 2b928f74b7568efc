"""Measure how many held-out targets fall in a forest's prediction intervals.

FASTTREE_DATA=folder python asv_bench/intervals.py
"""

import numpy as np
from benchmarks import datasets

import fasttree as ft

COVERAGES = 0.5, 0.8, 0.9, 0.95
MODELS = {
    "forest": ft.RandomForestRegressor(),
    "forest, leaves of 5": ft.RandomForestRegressor(min_samples_leaf=5),
    "extra trees": ft.ExtraTreesRegressor(),
    "extra trees, leaves of 5": ft.ExtraTreesRegressor(min_samples_leaf=5),
}


def share_covered(model, X, y, coverage):
    lower, upper = model.predict_interval(X, coverage).T
    return np.mean((lower <= y) & (y <= upper))


def main():
    print(f"Per cent covered, for coverage = {' / '.join(map(str, COVERAGES))}\n")
    print(f"| table | {' | '.join(MODELS)} |\n|{'---|' * (1 + len(MODELS))}")
    for name in datasets.public_tables():
        X, y = datasets.load(name)
        if y.dtype.kind != "f":
            continue
        n, cells = len(y) * 4 // 5, [name]
        for model in MODELS.values():
            model.set_params(keep_targets=True, random_state=0).fit(X[:n], y[:n])
            shares = (share_covered(model, X[n:], y[n:], coverage) for coverage in COVERAGES)
            cells.append(" / ".join(f"{100 * share:.0f}" for share in shares))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
