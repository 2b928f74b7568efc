"""Reproduce the test errors in Breiman's "Bagging Predictors" (1996) and "Random Forests" (2001).

FASTTREE_DATA=folder python asv_bench/breiman.py

Fails if an error is more than 2.5 points above his. docs/benchmarks.md says where the methods
differ.
"""

import argparse
import functools
import math
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fasttree as ft

TOLERANCE = 2.5  # percentage points

# Per cent, in the order of the methods.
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
NOT_HIS_COLUMNS = {"vowel": ["Train or Test", "Speaker Number", "Sex"]}


def waveform(n_rows, rng):
    """Each class is a random blend of two of three triangular waves, plus noise."""
    peaks = np.array([[6, 14], [6, 10], [14, 10]])
    waves = np.maximum(6 - np.abs(np.arange(21) - peaks[..., None]), 0)
    y, blend = rng.randint(3, size=n_rows), rng.uniform(size=(n_rows, 1))
    return blend * waves[y, 0] + (1 - blend) * waves[y, 1] + rng.normal(size=(n_rows, 21)), y


@functools.cache
def read(name):
    path = Path(os.environ["FASTTREE_DATA"], "data", "uci", f"{FILES.get(name, name)}.parquet")
    X = pd.read_parquet(path).drop(columns=NOT_HIS_COLUMNS.get(name, []))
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


def compare(title, published, fit, n_repeats):
    """Print our mean error and its standard error beside his, and return our excess over his."""
    print(f"\n### {title}\n")
    excess = {}
    for name, his in published.items():
        repeats = pd.DataFrame(errors(fit, name, seed) for seed in range(n_repeats))
        if not excess:
            headings = ["data", *(f"{method} | Breiman" for method in repeats)]
            print(f"| {' | '.join(headings)} |\n|{'---|' * (1 + 2 * len(his))}")
        cells = [name]
        for (method, ours), figure in zip(repeats.items(), his, strict=True):
            cells += [f"{ours.mean():.1f} ± {ours.sem():.1f}", f"{figure:.1f}"]
            excess[f"{method} on {name}"] = ours.mean() - figure
        print(f"| {' | '.join(cells)} |", flush=True)
    return excess


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    n_repeats = parser.parse_args().repeats
    if "FASTTREE_DATA" not in os.environ:
        parser.error("set FASTTREE_DATA to a folder that has data/uci")
    excess = pd.Series(
        compare("Bagging, 1996", BAGGING_1996, fit_1996, n_repeats)
        | compare("Forests and AdaBoost, 2001", FORESTS_2001, fit_2001, n_repeats)
    )
    print(
        f"\nOurs less his: {excess.mean():+.2f} points on average, "
        f"at worst {excess.max():+.2f} ({excess.idxmax()})"
    )
    if misses := list(excess.index[excess > TOLERANCE]):
        sys.exit(f"Over {TOLERANCE} points worse: {'; '.join(misses)}")


if __name__ == "__main__":
    main()
