"""AdaBoost against scikit-learn's, each with its default trees."""

import functools

import sklearn.ensemble
from results import Report

import fasttree as ft

from .forest import EnsembleCase, fit_cells, fit_headings
from .timing import THREADS, time_interleaved

N_ROUNDS = 50


def fit_with(library, X, y, n_rounds, **options):
    cls = library.AdaBoostRegressor if y.dtype.kind == "f" else library.AdaBoostClassifier
    return cls(n_estimators=n_rounds, random_state=0, **options).fit(X, y).predict


def compare_adaboost(names, runs):
    ours = functools.partial(fit_with, ft, n_jobs=THREADS)
    peers = {"scikit-learn": functools.partial(fit_with, sklearn.ensemble)}
    report = Report(
        f"Fit AdaBoost, {N_ROUNDS} rounds", "dataset", "trees kept", *fit_headings(peers)
    )
    for name in names:
        if name.endswith("2m"):  # scikit-learn is far too slow
            continue
        case = EnsembleCase(name, ours, peers, N_ROUNDS)
        seconds, models = time_interleaved(case.fits, runs)
        kept = " / ".join(str(len(models[k].__self__.estimators_)) for k in case.fits)
        report.add(name, kept, *fit_cells(seconds, peers), case.scores(models))
    yield report.add_summary()
