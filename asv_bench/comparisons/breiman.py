"""Reproduce the test errors in Breiman's "Bagging Predictors" (1996) and "Random Forests" (2001).

It fails if an error is over 2.5 points above his. docs/benchmarks.md says how the methods differ.
"""

import functools
import math
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from results import Report

import fasttree as ft

N_REPEATS = 100
TOLERANCE = 2.5  # percentage points

# The published errors in percent, in the order of the methods.
BAGGING_1996 = {
    "waveform": (29.1, 19.3),
    "breast cancer": (5.9, 3.7),
    "ionosphere": (11.2, 7.9),
    "diabetes": (25.3, 23.9),
    "glass": (30.4, 23.6),
}
FORESTS_2001 = {
    "glass": (22.0, 20.6, 21.2),
    "breast cancer": (3.2, 2.9, 2.7),
    "diabetes": (26.6, 24.2, 24.3),
    "sonar": (15.6, 15.9, 18.0),
    "vowel": (4.1, 3.4, 3.3),
    "ionosphere": (6.4, 7.1, 7.5),
    "vehicle": (23.2, 25.8, 26.4),
    "German credit": (23.5, 24.4, 26.2),
    "image": (1.6, 2.1, 2.7),
    "votes": (4.8, 4.1, 4.6),
}
FILES = {
    "breast cancer": "breast-w",
    "German credit": "credit-g",
    "image": "segment",
    "votes": "vote",
}
OMITTED_COLUMNS = {"vowel": ["Train or Test", "Speaker Number", "Sex"]}


def waveform(n_rows, rng):
    """Each class is a random blend of two of three triangular waves, plus noise."""
    peaks = np.array([[6, 14], [6, 10], [14, 10]])
    waves = np.maximum(6 - np.abs(np.arange(21) - peaks[..., None]), 0)
    y, blend = rng.randint(3, size=n_rows), rng.uniform(size=(n_rows, 1))
    return blend * waves[y, 0] + (1 - blend) * waves[y, 1] + rng.normal(size=(n_rows, 21)), y


@functools.cache
def read(name):
    path = Path(os.environ["FASTTREE_DATA"], "data", "uci", f"{FILES.get(name, name)}.parquet")
    X = pd.read_parquet(path).drop(columns=OMITTED_COLUMNS.get(name, []))
    return X, X.pop("target")


def split(name, seed):
    """Training and test rows."""
    rng = np.random.RandomState(seed)
    if name == "waveform":
        return waveform(300, rng), waveform(1500, rng)
    X, y = read(name)
    held_out = rng.permutation(len(y)) < round(len(y) / 10)
    return (X[~held_out], y[~held_out]), (X[held_out], y[held_out])


def fit_1996(X, y, **options):
    return {
        "single tree": ft.DecisionTreeClassifier(ccp_alpha="cv", **options).fit(X, y),
        "50 bagged trees": ft.BaggingClassifier(n_estimators=50, **options).fit(X, y),
    }


def fit_2001(X, y, **options):
    forests = [
        ft.RandomForestClassifier(max_features=n_drawn, oob_score=True, **options).fit(X, y)
        for n_drawn in (1, int(math.log2(X.shape[1]) + 1))
    ]
    member = ft.DecisionTreeClassifier(min_samples_leaf=5)  # a perfect tree would end the rounds
    return {
        "AdaBoost": ft.AdaBoostClassifier(member, **options).fit(X, y),
        "forest, selection": max(forests, key=lambda forest: forest.oob_score_),
        "forest, F = 1": forests[0],
    }


def errors(fit, name, seed):
    train, test = split(name, seed)
    models = fit(*train, random_state=seed, n_jobs=1)
    return {method: 100 * (1 - model.score(*test)) for method, model in models.items()}


def compare_breiman(_names, _runs):
    excess = {}
    for title, published, fit in (
        ("Bagging, 1996: test error in percent", BAGGING_1996, fit_1996),
        ("Forests and AdaBoost, 2001: test error in percent", FORESTS_2001, fit_2001),
    ):
        report = None
        for name, figures in published.items():
            repeats = pd.DataFrame(errors(fit, name, seed) for seed in range(N_REPEATS))
            columns, cells = [], []
            for (method, ours), figure in zip(repeats.items(), figures, strict=True):
                columns += method, "Breiman"
                cells += f"{ours.mean():.1f} ± {ours.sem():.1f}", f"{figure:.1f}"
                excess[f"{method} on {name}"] = ours.mean() - figure
            report = report or Report(title, "dataset", *columns)
            report.add(name, *cells)
        yield report
    excess = pd.Series(excess)
    print(f"\nExcess error: {excess.mean():+.2f} points on average, at worst {excess.max():+.2f}")
    if misses := list(excess.index[excess > TOLERANCE]):
        sys.exit(f"Over {TOLERANCE} points worse: {'; '.join(misses)}")
