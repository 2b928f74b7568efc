"""SHAP values against XGBoost and the shap package, which are both given fasttree's own trees.

The models are therefore identical, and the values are compared too. The shap package has one
thread. XGBoost cannot represent multiclass leaves, so it is omitted for such trees and forests.
"""

import functools

import numpy as np
import shap
import xgboost
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, time_interleaved
from .xgboost_format import as_xgboost_json, float32_thresholds

MAX_FITTED_ROWS = 10_000
MIN_ROWS, MAX_ROWS = 32, 2000


def fit(kind, X, y, **params):
    cls = getattr(ft, kind + ("Regressor" if y.dtype.kind == "f" else "Classifier"))
    return cls(n_jobs=THREADS, random_state=0, **params).fit(X, y)


def fit_boosting(X, y):
    """About 100 trees in all, however many classes there are."""
    n_rounds = max(1, round(100 / datasets.trees_per_round(y)))
    size = {"max_depth": 6, "max_leaf_nodes": 64, "min_samples_leaf": 1}
    return fit("GradientBoosting", X, y, n_estimators=n_rounds, **size)


# The number is rows times leaves, chosen so that the slower peer takes about a second.
MODELS = {
    "100 boosted trees of depth 6": (fit_boosting, 6e6),
    "a fully grown tree": (functools.partial(fit, "DecisionTree"), 5e5),
    "a forest of 10": (functools.partial(fit, "RandomForest", n_estimators=10), 5e5),
}


def with_shap(trees, values):
    members = [
        {
            "children_left": tree.first_child,
            "children_right": tree.first_child + (tree.first_child > 0),
            "children_default": tree.first_child + tree.missing_child,
            "features": tree.feature,
            "thresholds": float32_thresholds(tree).astype(float),
            "values": value,
            "node_sample_weight": tree.weight,
        }
        for tree, value in zip(trees, values, strict=True)
    ]
    explainer = shap.TreeExplainer({"trees": members})
    return functools.partial(explainer.shap_values, check_additivity=False)


def with_xgboost(trees, values, n_scores):
    booster = xgboost.Booster(
        model_file=bytearray(as_xgboost_json(trees, values, n_scores), "ascii")
    )
    booster.set_param("nthread", THREADS)

    def explain(X):
        found = booster.predict(xgboost.DMatrix(X, nthread=THREADS), pred_contribs=True)
        return found[..., :-1].swapaxes(1, -1)

    return explain


def run(name, fit_model, work, runs):
    frame, y = datasets.load(name)
    X = datasets.as_array(frame)
    n_fitted = min(len(y) * 4 // 5, MAX_FITTED_ROWS)
    model = fit_model(X[:n_fitted], y[:n_fitted])
    trees = model.trees_ if hasattr(model, "trees_") else [model.tree_]
    n_leaves = sum(tree.n_leaves for tree in trees)
    X = X[n_fitted:][: int(np.clip(work / n_leaves, MIN_ROWS, MAX_ROWS))]

    # The peers get only the second of two classes, and shap only the sum of boosting's scores.
    is_boosted, first = fit_model is fit_boosting, int(trees[0].n_values == 2)
    values = [
        t.value_data[:, None] if is_boosted else t.value[:, first:] / len(trees) for t in trees
    ]
    calls = {"fasttree": model.shap_values, "shap": with_shap(trees, values)}
    if values[0].shape[1] == 1:
        calls["XGBoost"] = with_xgboost(trees, values, trees[0].n_values if is_boosted else 1)
    for call in calls.values():  # the first call includes set-up
        call(X[:1])
    seconds, found = time_interleaved(
        {k: functools.partial(call, X) for k, call in calls.items()}, runs
    )

    ours, our_seconds = np.atleast_3d(found.pop("fasttree")), seconds.pop("fasttree")
    ours = ours[:, :, first:]
    expected = {"XGBoost": ours, "shap": ours.sum(axis=2, keepdims=True) if is_boosted else ours}
    difference = max(np.abs(np.atleast_3d(found[peer]) - expected[peer]).max() for peer in found)
    ratios = (
        seconds[peer] / our_seconds if peer in seconds else "" for peer in ("XGBoost", "shap")
    )
    return (
        f"{n_leaves:,}", f"{len(X):,}", f"{our_seconds * 1e3:.1f}", *ratios,
        min(seconds.values()) / our_seconds, f"{difference / np.abs(ours).max():.0e}",
    )  # fmt: skip


def compare_shap(names, runs):
    for title, (fit_model, work) in MODELS.items():
        report = Report(
            f"SHAP values of {title}",
            "dataset", "leaves", "rows", "ms", "vs XGBoost", "vs shap", "vs faster",
            "largest difference",
        )  # fmt: skip
        for name in names:
            if not name.endswith("2m"):  # only the first rows are used
                report.add(name, *run(name, fit_model, work, runs))
        yield report.add_summary()
