"""Default boosting on rows that are not independent, beside LightGBM's and CatBoost's defaults."""

import lightgbm
import numpy as np
from results import Report

from .boosting import (
    estimator_suffix,
    fit_catboost,
    fit_fasttree,
    loss,
    proba_or_predict,
    with_text_categories,
)
from .dependent_datasets import cases
from .timing import THREADS


def loss_ratios(X, y, X_test, y_test):
    """Divide our test loss by LightGBM's, CatBoost's, a constant's and our validation loss."""
    is_regression = estimator_suffix(y) == "Regressor"
    ours = fit_fasttree(X, y, "auto")
    light = (
        getattr(lightgbm, "LGBM" + estimator_suffix(y))(n_jobs=THREADS, verbose=-1)
        .fit(X, y)
        .predict
    )
    cat = fit_catboost(with_text_categories(X), y)
    constant = y.mean() if is_regression else np.bincount(y) / len(y)
    estimates = (
        proba_or_predict(light)(X_test),
        proba_or_predict(cat)(with_text_categories(X_test)),
        np.tile(constant, (len(y_test), 1)),
    )
    expected = ours.__self__.validation_loss_[ours.__self__.n_iter_ - 1]
    others = [
        *(loss(y_test, each) for each in estimates),
        expected ** (0.5 if is_regression else 1),
    ]
    return loss(y_test, proba_or_predict(ours)(X_test)) / np.array(others)


def summarize(ratios):
    pairs = zip(np.exp(np.log(ratios).mean(axis=0)), np.max(ratios, axis=0), strict=True)
    return str(len(ratios)), *(f"{mean:.3f} / {worst:.3f}" for mean, worst in pairs)


def compare_dependent_rows(_names, _runs):
    report = Report(
        "Mean and worst loss ratios on dependent rows", "rows", "datasets", "loss / LightGBM's",
        "loss / CatBoost's", "loss / a constant's", "loss / `validation_loss_`",
    )  # fmt: skip
    all_ratios = []
    for name, loaders in cases().items():
        ratios = [loss_ratios(*load()) for load in loaders.values()]
        report.add(name, *summarize(ratios))
        all_ratios += ratios
    report.add("**all**", *summarize(all_ratios))
    yield report
