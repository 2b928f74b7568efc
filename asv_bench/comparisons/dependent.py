"""Default boosting on rows that are not independent, beside LightGBM's and CatBoost's defaults."""

import lightgbm
import numpy as np
from benchmarks.dependent_tables import cases

from .boosting import estimator_of, fit_catboost, fit_fasttree, kind, loss, with_text_categories
from .timing import THREADS


def loss_ratios(X, y, X_test, y_test):
    """Our test loss over LightGBM's, CatBoost's, a constant's and our own validation loss."""
    is_regression = kind(y) == "Regressor"
    ours = fit_fasttree(X, y, "auto")
    light = getattr(lightgbm, "LGBM" + kind(y))(n_jobs=THREADS, verbose=-1).fit(X, y).predict
    cat = fit_catboost(with_text_categories(X), y)
    constant = y.mean() if is_regression else np.bincount(y) / len(y)
    estimates = (
        estimator_of(light)(X_test),
        estimator_of(cat)(with_text_categories(X_test)),
        np.tile(constant, (len(y_test), 1)),
    )
    expected = ours.__self__.validation_loss_[ours.__self__.n_iter_ - 1]
    others = [
        *(loss(y_test, each) for each in estimates),
        expected ** (0.5 if is_regression else 1),
    ]
    return loss(y_test, estimator_of(ours)(X_test)) / np.array(others)


def print_row(name, ratios):
    means = np.exp(np.log(ratios).mean(axis=0))
    cells = [
        f"{mean:.3f} / {worst:.3f}" for mean, worst in zip(means, np.max(ratios, 0), strict=True)
    ]
    print(f"| {name} | {len(ratios)} | {' | '.join(cells)} |", flush=True)


def race_dependent_rows(_tables, _runs):
    print("| rows | tables | over LightGBM's | over CatBoost's | over a constant's |", end="")
    print(f" over `validation_loss_` |\n|{'---|' * 6}")
    everything = []
    for name, tables in cases().items():
        ratios = [loss_ratios(*case()) for case in tables.values()]
        print_row(name, ratios)
        everything += ratios
    print_row("**all**", everything)
