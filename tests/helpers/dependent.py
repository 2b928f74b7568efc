"""Seeded datasets whose rows are not independent."""

import numpy as np
import pandas as pd

import fasttree as ft


def noisy(n_rows, seed=0, n_columns=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] / 2 + 1.5 * rng.normal(size=n_rows) > 0).astype(int)


def people(n_people, seed=0, n_rows_each=8, fixed_target=True):
    """Adjacent rows with six columns that are fixed for each person, and two that are not."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(n_people), n_rows_each)
    traits, own = rng.normal(size=(n_people, 6)), rng.normal(size=(len(person), 2))
    score = (traits[:, 0] + traits[:, 1] / 2 + rng.normal(size=n_people))[person]
    if not fixed_target:
        score = score + rng.normal(size=len(person)) / 2
    return np.c_[traits[person], own], (score > 0).astype(int), person


def towns_and_jobs(n_people, seed=0, fixed_target=True):
    """Five rows per person. Town and job are noise, but together almost identify the person."""
    rng = np.random.default_rng(seed)
    person, skill = np.repeat(np.arange(n_people), 5), rng.normal(size=n_people)
    X = pd.DataFrame(skill[person, None] + rng.normal(size=(len(person), 2)), columns=["a", "b"])
    for name in ("town", "job"):
        X[name] = pd.Categorical(rng.integers(0, 100, n_people)[person], range(100))
    score = (skill + 0.6 * rng.normal(size=n_people))[person]
    return X, score + (not fixed_target) * rng.normal(size=len(person)) / 2 > 0, person


def drifting(n_rows, seed=0):
    """A time series in which three columns and the target's noise drift independently."""
    rng = np.random.default_rng(seed)
    window = np.ones(60) / np.sqrt(60)
    slow = np.array([np.convolve(rng.normal(size=n_rows + 59), window, "valid") for _ in range(4)])
    signal = rng.normal(size=n_rows)
    return np.c_[signal, slow[:3].T], (signal + slow[3] > 0).astype(int)


def log_loss(model, X, y):
    return ft.metrics.log_loss(y, model.predict_proba(X))
