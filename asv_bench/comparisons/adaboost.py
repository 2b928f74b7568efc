"""AdaBoost against scikit-learn's, each with its default trees."""

import functools

import sklearn.ensemble

import fasttree as ft

from .forest import Heat, fit_cells, fit_headings
from .timing import THREADS, Report, in_turn

N_ROUNDS = 50


def fit_with(library, X, y, n_rounds, **options):
    cls = library.AdaBoostRegressor if y.dtype.kind == "f" else library.AdaBoostClassifier
    return cls(n_estimators=n_rounds, random_state=0, **options).fit(X, y).predict


def race_adaboost(tables, runs):
    ours = functools.partial(fit_with, ft, n_jobs=THREADS)
    peers = {"scikit-learn": functools.partial(fit_with, sklearn.ensemble)}
    report = Report(f"Fit AdaBoost, {N_ROUNDS} rounds", "table", "trees kept", *fit_headings(peers))
    for name in tables:
        if name.endswith("2m"):  # the peer is far too slow
            continue
        heat = Heat(name, ours, peers, N_ROUNDS)
        seconds, models = in_turn(heat.fits, runs)
        kept = " / ".join(str(len(models[k].__self__.estimators_)) for k in heat.fits)
        report.add(name, kept, *fit_cells(seconds, peers), heat.scores(models))
    report.close()
