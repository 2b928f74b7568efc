"""Gradient boosting against other libraries at equal settings, and against CatBoost's defaults."""

import functools

import catboost
import daal4py.sklearn.ensemble
import hessboost.sklearn
import lightgbm
import xgboost
from benchmarks import datasets
from results import LossRatio, Report

import fasttree as ft

from .timing import THREADS, time_interleaved

N_ROUNDS, MAX_TREES = 100, 300
# On these CatBoost takes many minutes, or there is almost no loss to compare.
SKIPPED_FOR_DEFAULTS = "connect4", "fashion", "generated", "hasy", "omniglot", "shuttle"
LEAFWISE_PARAMS = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
LEAFWISE_PARAMS |= {"learning_rate": 0.1}
XGBOOST_PARAMS = LEAFWISE_PARAMS | {"enable_categorical": True}
ONEDAL_DEPTH = 5  # it has no limit on leaves
PAUSE = 0.02  # before each timing, so that the last library's threads have stopped spinning


def estimator_suffix(y):
    return "Regressor" if y.dtype.kind == "f" else "Classifier"


def count_rounds(y):
    return max(1, min(N_ROUNDS, MAX_TREES // datasets.trees_per_round(y)))


def fit_fasttree(X, y, n_trees, **options):
    model = getattr(ft, "GradientBoosting" + estimator_suffix(y))(**options)
    return model.set_params(n_estimators=n_trees, n_jobs=THREADS, random_state=0).fit(X, y).predict


def fit_lightgbm(X, y, n_trees, **options):
    model = getattr(lightgbm, "LGBM" + estimator_suffix(y))(reg_lambda=1, verbose=-1, **options)
    return model.set_params(n_estimators=n_trees, n_jobs=THREADS).fit(X, y).predict


def fit_xgboost(X, y, n_trees):
    model = getattr(xgboost, "XGB" + estimator_suffix(y))(**XGBOOST_PARAMS)
    return model.set_params(n_estimators=n_trees, n_jobs=THREADS).fit(X, y).predict


def fit_hessboost(X, y, n_trees):
    model = getattr(hessboost.sklearn, "Hessboost" + estimator_suffix(y))(**LEAFWISE_PARAMS)
    return model.set_params(n_estimators=n_trees, n_jobs=THREADS).fit(X, y).predict


def fit_onedal(X, y, n_trees):
    model = getattr(daal4py.sklearn.ensemble, "GBTDAAL" + estimator_suffix(y))(
        max_iterations=n_trees,
        max_tree_depth=ONEDAL_DEPTH,
        shrinkage=0.1,
        min_observations_in_leaf_node=20,
        n_jobs=THREADS,
    )
    return model.fit(X, y).predict


def with_text_categories(X):
    """CatBoost takes neither missing nor numeric categories."""
    names = X.select_dtypes("category")
    text = X.assign(**{name: X[name].astype(object).fillna("?").astype(str) for name in names})
    return text.astype(dict.fromkeys(names, "category"))


def fit_catboost(X, y):
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": THREADS}
    names = list(X.select_dtypes("category"))
    return (
        getattr(catboost, "CatBoost" + estimator_suffix(y))(cat_features=names, **options)
        .fit(X, y)
        .predict
    )


def fit_tuned_lightgbm(X, y):
    """Use the defaults of Holzmüller et al., with early stopping on a tenth of the rows."""
    names = "learning_rate", "num_leaves", "min_child_samples", "subsample"
    values = (0.05, 100, 3, 0.7) if y.dtype.kind == "f" else (0.04, 50, 40, 0.75)
    model = getattr(lightgbm, "LGBM" + estimator_suffix(y))(**dict(zip(names, values, strict=True)))
    model.set_params(n_estimators=1000, subsample_freq=1, min_child_weight=1e-7)
    n, stop = len(y) * 9 // 10, lightgbm.early_stopping(100, verbose=False)
    model.set_params(n_jobs=THREADS, verbose=-1)
    return model.fit(X[:n], y[:n], eval_set=[(X[n:], y[n:])], callbacks=[stop]).predict


def proba_or_predict(predict):
    return getattr(predict.__self__, "predict_proba", predict)


def loss(y, estimates):
    if y.dtype.kind == "f":
        return ft.metrics.rmse(y, estimates)
    return ft.metrics.log_loss(y, estimates, classes=range(estimates.shape[1]))


def time_predictions(models, X, runs):
    calls = {name: functools.partial(proba_or_predict(model), X) for name, model in models.items()}
    return time_interleaved(calls, 2 * runs + 1)


def compare_boosting(names, runs):
    fits = {
        "fasttree": fit_fasttree,
        "LightGBM": fit_lightgbm,
        "LightGBM, quantised": functools.partial(fit_lightgbm, use_quantized_grad=True),
        "XGBoost": fit_xgboost,
        "hessboost": fit_hessboost,
    }

    def run(name):
        X, y = datasets.load(name)
        X, n = datasets.as_array(X) if name in datasets.GENERATED else X, len(y) * 4 // 5
        n_rounds = count_rounds(y)
        calls = {k: functools.partial(fit, X[:n], y[:n], n_rounds) for k, fit in fits.items()}
        fitting, models = time_interleaved(calls, runs, PAUSE)
        del models["LightGBM, quantised"]
        predicting, estimates = time_predictions(models, X[n:], runs)
        yield str(n_rounds)
        for seconds in (fitting, predicting):
            ours = seconds.pop("fasttree")
            yield from (
                f"{ours * 1e3:.1f}",
                min(seconds.values()) / ours,
                min(seconds, key=seconds.get),
            )
        yield LossRatio(loss(y[n:], estimates["fasttree"]) / loss(y[n:], estimates["LightGBM"]))

    report = Report(
        "Boosting at equal settings", "dataset", "rounds", "fit: ms", "fit: vs fastest",
        "fit: fastest library", "predict: ms", "predict: vs fastest", "predict: fastest library",
        "loss / LightGBM's",
    )  # fmt: skip
    for name in names:
        report.add(name, *run(name))
    yield report.add_summary()


def compare_boosting_onedal(names, runs):
    ours = functools.partial(fit_fasttree, max_depth=ONEDAL_DEPTH, max_leaf_nodes=2**ONEDAL_DEPTH)
    report = Report(
        f"Boosting to depth {ONEDAL_DEPTH}",
        "dataset",
        "rounds",
        "ms",
        "vs oneDAL",
        "loss / oneDAL's",
    )
    for name in names:
        frame, y = datasets.load(name)
        X, n, n_rounds = datasets.as_filled_array(frame), len(y) * 4 // 5, count_rounds(y)
        fits = {"fasttree": ours, "oneDAL": fit_onedal}
        calls = {k: functools.partial(fit, X[:n], y[:n], n_rounds) for k, fit in fits.items()}
        seconds, models = time_interleaved(calls, runs, PAUSE)
        own, peer = (loss(y[n:], proba_or_predict(models[k])(X[n:])) for k in fits)
        ratio = seconds["oneDAL"] / seconds["fasttree"]
        report.add(
            name, str(n_rounds), f"{seconds['fasttree'] * 1e3:.1f}", ratio, LossRatio(own / peer)
        )
    yield report.add_summary()


def compare_boosting_defaults(names, runs):
    def run(name):
        X, y = datasets.load(name)
        n, text = len(y) * 4 // 5, with_text_categories(X)
        calls = {
            "fasttree": functools.partial(fit_fasttree, X[:n], y[:n], "auto"),
            "CatBoost": functools.partial(fit_catboost, text[:n], y[:n]),
        }
        fitting, models = time_interleaved(calls, runs)
        theirs = loss(y[n:], proba_or_predict(models.pop("CatBoost"))(text[n:]))
        models["LightGBM"] = fit_tuned_lightgbm(X[:n], y[:n])
        predicting, estimates = time_predictions(models, X[n:], runs)
        ours = loss(y[n:], estimates["fasttree"])
        return (
            f"{len(models['fasttree'].__self__.trees_):,}",
            f"{fitting['fasttree']:.2f}",
            fitting["CatBoost"] / fitting["fasttree"],
            LossRatio(ours / theirs),
            f"{predicting['fasttree'] * 1e3:.1f}",
            predicting["LightGBM"] / predicting["fasttree"],
            LossRatio(ours / loss(y[n:], estimates["LightGBM"])),
        )

    report = Report(
        "Boosting with default settings", "dataset", "trees", "fit: s", "fit: vs CatBoost",
        "loss / CatBoost's", "predict: ms", "predict: vs tuned LightGBM", "loss / tuned LightGBM's",
    )  # fmt: skip
    for name in names:
        if not name.startswith(SKIPPED_FOR_DEFAULTS):
            report.add(name, *run(name))
    yield report.add_summary()
