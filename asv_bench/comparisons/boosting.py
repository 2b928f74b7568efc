"""Gradient boosting against LightGBM and XGBoost at equal settings, and CatBoost's defaults."""

import functools

import catboost
import lightgbm
import xgboost
from benchmarks import datasets

import fasttree as ft

from .timing import THREADS, Report, Share, in_turn

N_ROUNDS, MAX_TREES = 100, 300
# CatBoost needs many minutes for each of the others, or they have next to no loss to compare.
NOT_BY_DEFAULT = "connect4", "fashion", "generated", "hasy", "omniglot", "shuttle"


def kind(y):
    return "Regressor" if y.dtype.kind == "f" else "Classifier"


def fit_fasttree(X, y, n_trees):
    model = getattr(ft, "GradientBoosting" + kind(y))
    return model(n_estimators=n_trees, n_jobs=THREADS, random_state=0).fit(X, y).predict


def fit_lightgbm(X, y, n_trees):
    model = getattr(lightgbm, "LGBM" + kind(y))
    return model(n_estimators=n_trees, reg_lambda=1, n_jobs=THREADS, verbose=-1).fit(X, y).predict


def fit_xgboost(X, y, n_trees):
    shape = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    model = getattr(xgboost, "XGB" + kind(y))(learning_rate=0.1, enable_categorical=True, **shape)
    return model.set_params(n_estimators=n_trees, n_jobs=THREADS).fit(X, y).predict


def with_text_categories(X):
    """CatBoost takes neither missing nor numeric categories."""
    names = X.select_dtypes("category")
    text = X.assign(**{name: X[name].astype(object).fillna("?").astype(str) for name in names})
    return text.astype(dict.fromkeys(names, "category"))


def fit_catboost(X, y):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": THREADS}
    names = list(X.select_dtypes("category"))
    return getattr(catboost, "CatBoost" + kind(y))(cat_features=names, **options).fit(X, y).predict


def fit_tuned_lightgbm(X, y):
    """With the defaults of Holzmüller and others, stopped on a tenth of the rows."""
    names = "learning_rate", "num_leaves", "min_child_samples", "subsample"
    values = (0.05, 100, 3, 0.7) if y.dtype.kind == "f" else (0.04, 50, 40, 0.75)
    model = getattr(lightgbm, "LGBM" + kind(y))(**dict(zip(names, values, strict=True)))
    model.set_params(n_estimators=1000, subsample_freq=1, min_child_weight=1e-7)
    n, stop = len(y) * 9 // 10, lightgbm.early_stopping(100, verbose=False)
    model.set_params(n_jobs=THREADS, verbose=-1)
    return model.fit(X[:n], y[:n], eval_set=[(X[n:], y[n:])], callbacks=[stop]).predict


def estimator_of(predict):
    """Probabilities where there are any."""
    return getattr(predict.__self__, "predict_proba", predict)


def loss(y, estimates):
    if y.dtype.kind == "f":
        return ft.metrics.rmse(y, estimates)
    return ft.metrics.log_loss(y, estimates, classes=range(estimates.shape[1]))


def predict_in_turn(models, X, runs):
    calls = {name: functools.partial(estimator_of(model), X) for name, model in models.items()}
    return in_turn(calls, 2 * runs + 1)


def race_boosting(tables, runs):
    fits = {"fasttree": fit_fasttree, "LightGBM": fit_lightgbm, "XGBoost": fit_xgboost}

    def run(name):
        X, y = datasets.load(name)
        X, n = datasets.as_array(X) if name in datasets.GENERATED else X, len(y) * 4 // 5
        n_outputs = 1 if y.dtype.kind == "f" or y.max() < 2 else int(y.max()) + 1
        n_rounds = max(1, min(N_ROUNDS, MAX_TREES // n_outputs))
        calls = {k: functools.partial(fit, X[:n], y[:n], n_rounds) for k, fit in fits.items()}
        fitting, models = in_turn(calls, runs)
        predicting, estimates = predict_in_turn(models, X[n:], runs)
        yield str(n_rounds)
        for seconds in (fitting, predicting):
            ours = seconds.pop("fasttree")
            yield from (
                f"{ours * 1e3:.1f}",
                min(seconds.values()) / ours,
                min(seconds, key=seconds.get),
            )
        yield Share(loss(y[n:], estimates["fasttree"]) / loss(y[n:], estimates["LightGBM"]))

    report = Report(
        "Boosting at equal settings", "table", "rounds", "fit: ms", "vs faster", "which is",
        "predict: ms", "vs faster", "which is", "loss over LightGBM's",
    )  # fmt: skip
    for name in tables:
        report.add(name, *run(name))
    report.close()


def race_boosting_defaults(tables, runs):
    def run(name):
        X, y = datasets.load(name)
        n, text = len(y) * 4 // 5, with_text_categories(X)
        calls = {
            "fasttree": functools.partial(fit_fasttree, X[:n], y[:n], "auto"),
            "CatBoost": functools.partial(fit_catboost, text[:n], y[:n]),
        }
        fitting, models = in_turn(calls, runs)
        theirs = loss(y[n:], estimator_of(models.pop("CatBoost"))(text[n:]))
        models["LightGBM"] = fit_tuned_lightgbm(X[:n], y[:n])
        predicting, estimates = predict_in_turn(models, X[n:], runs)
        ours = loss(y[n:], estimates["fasttree"])
        return (
            f"{len(models['fasttree'].__self__.trees_):,}",
            f"{fitting['fasttree']:.2f}",
            fitting["CatBoost"] / fitting["fasttree"],
            Share(ours / theirs),
            f"{predicting['fasttree'] * 1e3:.1f}",
            predicting["LightGBM"] / predicting["fasttree"],
            Share(ours / loss(y[n:], estimates["LightGBM"])),
        )

    report = Report(
        "Boosting by default", "table", "trees", "fit: s", "vs CatBoost", "loss over CatBoost's",
        "predict: ms", "vs tuned LightGBM", "loss over its",
    )  # fmt: skip
    for name in tables:
        if not name.startswith(NOT_BY_DEFAULT):
            report.add(name, *run(name))
    report.close()
