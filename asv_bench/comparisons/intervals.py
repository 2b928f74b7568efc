"""The percentage of test targets that fall between two of a forest's quantiles."""

import numpy as np
from benchmarks import datasets
from results import Report

import fasttree as ft

COVERAGES = 0.5, 0.8, 0.9, 0.95
MODELS = {
    "forest": ft.RandomForestRegressor(),
    "forest, leaf size 5": ft.RandomForestRegressor(min_samples_leaf=5),
    "extra trees": ft.ExtraTreesRegressor(),
    "extra trees, leaf size 5": ft.ExtraTreesRegressor(min_samples_leaf=5),
}


def fraction_covered(model, X, y, coverage):
    lower, upper = model.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2]).T
    return np.mean((lower <= y) & (y <= upper))


def compare_intervals(names, _runs):
    report = Report("Coverage of prediction intervals", "dataset", "nominal %", *MODELS)
    nominal = " / ".join(f"{100 * coverage:.0f}" for coverage in COVERAGES)
    for name in filter(datasets.public_datasets().__contains__, names):
        X, y = datasets.load(name)
        if y.dtype.kind != "f":
            continue
        n, cells = len(y) * 4 // 5, []
        for model in MODELS.values():
            model.set_params(keep_targets=True, random_state=0).fit(X[:n], y[:n])
            covered = (fraction_covered(model, X[n:], y[n:], coverage) for coverage in COVERAGES)
            cells.append(" / ".join(f"{100 * fraction:.0f}" for fraction in covered))
        report.add(name, nominal, *cells)
    yield report
