"""The ranker against LightGBM's lambdarank, and the survival model against XGBoost's Cox."""

import functools
import itertools

import lightgbm
import numpy as np
import xgboost
from results import LossRatio, Report

import fasttree as ft

from . import listwise_datasets as datasets
from .boosting import N_ROUNDS, XGBOOST_PARAMS
from .timing import THREADS, time_interleaved

MAX_ROWS_FOR_ALL_FOLDS = 20_000
STOPPED = {"n_estimators": 2000, "learning_rate": 0.05, "early_stopping_rounds": 50}


def fit_ranker(X, y, queries, **params):
    return ft.GradientBoostingRanker(n_jobs=THREADS, **params).fit(X, y, groups=queries)


def fit_survival(X, y, _, **params):
    return ft.GradientBoostingSurvival(n_jobs=THREADS, **params).fit(X, y)


def sizes_of(queries):
    return np.unique(queries, return_counts=True)[1]


def fit_lightgbm(X, y, queries, held_out=None, **params):
    model, options = lightgbm.LGBMRanker(n_jobs=THREADS, verbose=-1, **params), {}
    if held_out:
        options = {"eval_X": held_out[0], "eval_y": held_out[1], "eval_at": [10]}
        options["eval_group"] = [sizes_of(held_out[2])]
    return model.fit(X, y, group=sizes_of(queries), **options)


def signed_times(y):
    """XGBoost takes a time of 0 as censored, and only the order of the times matters."""
    return (y["time"] + 1) * np.where(y["event"], 1, -1)


def fit_xgboost(X, y, _, held_out=None, **params):
    params |= {"objective": "survival:cox", "enable_categorical": True, "n_jobs": THREADS}
    sets = held_out and [(held_out[0], signed_times(held_out[1]))]
    return xgboost.XGBRegressor(**params).fit(X, signed_times(y), eval_set=sets, verbose=False)


def ndcg(model, X, y, queries):
    return ft.metrics.ndcg(y, model.predict(X), groups=queries)


def concordance(model, X, y, _):
    options = {"output_margin": True} if isinstance(model, xgboost.XGBModel) else {}
    return ft.metrics.concordance_index(y, model.predict(X, **options))


def choose_folds(data):
    n_folds = None if len(data[1]) <= MAX_ROWS_FOR_ALL_FOLDS else 1
    return list(itertools.islice(datasets.split(data), n_folds))


def mean_score(score, fit, folds, first_model):
    models = [first_model, *(fit(*train) for train, _ in folds[1:])]
    return np.mean([score(model, *test) for model, (_, test) in zip(models, folds, strict=True)])


def time_and_score(fits, score, folds, runs):
    """Each fit's seconds on the first fold, and its mean test score."""
    calls = {name: functools.partial(fit, *folds[0][0]) for name, fit in fits.items()}
    seconds, models = time_interleaved(calls, runs)
    return seconds, {name: mean_score(score, fits[name], folds, models[name]) for name in fits}


def report_equal_settings(title, peer, metric, tables, fits, score, runs):
    columns = "dataset", "training rows", "fit: ms", f"fit: vs {peer}", metric, f"{peer}'s"
    report = Report(f"{title} at equal settings", *columns, f"{peer}'s / ours")
    for name, folds in tables:
        seconds, scores = time_and_score(dict(enumerate(fits)), score, folds, runs)
        report.add(
            name, f"{len(folds[0][0][1]):,}", f"{seconds[0] * 1e3:.1f}", seconds[1] / seconds[0],
            f"{scores[0]:.4f}", f"{scores[1]:.4f}", LossRatio(scores[1] / scores[0]),
        )  # fmt: skip
    return report.add_summary()


def report_defaults(title, peer, metric, tables, fit_ours, fit_theirs, score):
    def fit_stopped(*data):
        train, held_out = next(datasets.split(data, n_folds=10))
        return fit_theirs(*train, held_out, **STOPPED)

    fits = {"ours": fit_ours, "default": fit_theirs, "stopped": fit_stopped}
    report = Report(
        f"{title} with its defaults", "dataset", "fit: s", metric, f"default {peer}'s / ours",
        f"stopped {peer}: s", f"stopped {peer}'s / ours",
    )  # fmt: skip
    for name, folds in tables:
        seconds, scores = time_and_score(fits, score, folds, 1)
        default, stopped = (LossRatio(scores[key] / scores["ours"]) for key in list(fits)[1:])
        ours = f"{seconds['ours']:.2f}", f"{scores['ours']:.4f}"
        report.add(name, *ours, default, f"{seconds['stopped']:.2f}", stopped)
    return report.add_summary()


def load_all(names, load):
    return ((name, choose_folds(load(name))) for name in names)


def compare_ranking(_, runs):
    fits = (
        functools.partial(fit_ranker, n_estimators=N_ROUNDS),
        functools.partial(fit_lightgbm, n_estimators=N_ROUNDS, reg_lambda=1),
    )
    tables = load_all(datasets.RANKING, datasets.load_ranking)
    yield report_equal_settings("Ranking", "LightGBM", "NDCG@10", tables, fits, ndcg, runs)


def compare_ranking_defaults(*_):
    tables = load_all(datasets.RANKING[:-1], datasets.load_ranking)
    yield report_defaults("Ranker", "LightGBM", "NDCG@10", tables, fit_ranker, fit_lightgbm, ndcg)


def compare_survival(_, runs):
    fits = (
        functools.partial(fit_survival, n_estimators=N_ROUNDS),
        functools.partial(fit_xgboost, n_estimators=N_ROUNDS, **XGBOOST_PARAMS),
    )
    tables = load_all(datasets.SURVIVAL, datasets.load_survival)
    yield report_equal_settings(
        "Survival", "XGBoost", "concordance", tables, fits, concordance, runs
    )


def compare_survival_defaults(*_):
    tables = load_all(datasets.SURVIVAL[:-1], datasets.load_survival)
    yield report_defaults(
        "Survival model", "XGBoost", "concordance", tables, fit_survival, fit_xgboost, concordance
    )
