"""Boosting with ten classes or more: the time to reach LightGBM's test loss."""

import functools
import itertools
import math
import time

import lightgbm
import numpy as np
import xgboost
from benchmarks import datasets
from results import LossRatio, Report
from scipy.special import softmax

import fasttree as ft

from .timing import THREADS, time_interleaved

N_ROUNDS, MAX_ROUNDS = 100, 2000
# The first rows and classes that are kept of each shuffled table, since the peers take so long.
TABLES = {
    "letter": (None, None),
    "pendigits": (None, None),
    "texture": (None, None),
    "mfeat_factors": (None, None),
    "fashion_mnist_20k": (2500, None),
    "hasy_369": (10_000, None),
    "omniglot_1623": (None, 150),
}


def load(name):
    """X and y for training, then X and y for testing, of the classes that training has."""
    (X, y), (n_rows, n_classes) = datasets.load(name), TABLES[name]
    rows = np.flatnonzero(y < (n_classes or math.inf))[:n_rows]
    train, test = np.split(rows, [len(rows) * 4 // 5])
    X, classes = datasets.as_array(X), np.unique(y[train])
    test = test[np.isin(y[test], classes)]
    return X[train], classes.searchsorted(y[train]), X[test], classes.searchsorted(y[test])


def log_loss(y, proba):
    return ft.metrics.log_loss(y, proba, classes=range(proba.shape[1]))


def lightgbm_rounds(X, y, X_test):
    """After each round, yield a function that predicts. Without the penalty, it can diverge."""
    params = {"objective": "multiclass", "num_class": y.max() + 1, "lambda_l2": 1}
    params |= {"num_threads": THREADS, "verbose": -1}
    booster, scores = lightgbm.Booster(params, lightgbm.Dataset(X, y, params=params)), 0

    def predict(round_):
        nonlocal scores
        scores += booster.predict(X_test, round_, 1, raw_score=True, num_threads=THREADS)
        return softmax(scores, axis=1)

    for round_ in range(N_ROUNDS):
        booster.update()
        yield functools.partial(predict, round_)


def xgboost_rounds(strategy, X, y, X_test):
    """Likewise."""
    params = {"objective": "multi:softprob", "num_class": y.max() + 1, "multi_strategy": strategy}
    params |= {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    params |= {"learning_rate": 0.1, "nthread": THREADS}
    train, test = xgboost.QuantileDMatrix(X, y, max_bin=255), xgboost.DMatrix(X_test)
    booster = xgboost.Booster(params, [train, test])
    for round_ in itertools.count():
        booster.update(train, round_)
        yield functools.partial(booster.predict, test)


def trace(rounds, y_test):
    """Yield the training time so far and the test loss, which is not timed, after each round."""
    seconds, start = 0, time.perf_counter()
    for predict in rounds:
        seconds += time.perf_counter() - start
        yield seconds, log_loss(y_test, predict())
        start = time.perf_counter()


PEERS = {
    "LightGBM": lightgbm_rounds,
    "XGBoost": functools.partial(xgboost_rounds, "one_output_per_tree"),
    "XGBoost, vector leaves": functools.partial(xgboost_rounds, "multi_output_tree"),
}


def race_peers(X, y, X_test, y_test):
    """LightGBM's lowest loss, the peer that reaches it soonest, and the rounds that it needs."""
    times, losses = np.transpose(list(trace(lightgbm_rounds(X, y, X_test), y_test)))
    target, fastest, limit = losses.min(), ("LightGBM", losses.argmin() + 1), times[losses.argmin()]
    for name in list(PEERS)[1:]:
        for n_rounds, (seconds, loss) in enumerate(trace(PEERS[name](X, y, X_test), y_test), 1):
            if seconds > limit:
                break
            if loss <= target:
                fastest, limit = (name, n_rounds), seconds
    return target, *fastest


def fit_peer(name, n_rounds, X, y):
    return list(itertools.islice(PEERS[name](X, y, X[:1]), n_rounds))


def fit_fasttree(n_rounds, X, y):
    model = ft.GradientBoostingClassifier(n_estimators=n_rounds, multi_strategy="vector")
    return model.set_params(n_jobs=THREADS).fit(X, y)


def count_rounds(target, X, y, X_test, y_test):
    """The rounds that vector leaves need to reach the target, or all of them if they do not."""
    model = ft.GradientBoostingClassifier(n_estimators=MAX_ROUNDS, multi_strategy="vector")
    model.set_params(n_jobs=THREADS, early_stopping=False)
    model.set_params(callbacks=[lambda info: info.validation[0]["loss"] <= target])
    return model.fit(X, y, X_val=X_test, y_val=y_test).n_iter_


def compare_many_classes(names, runs):
    def run(name):
        X, y, X_test, y_test = data = load(name)
        target, peer, peer_rounds = race_peers(*data)
        n_rounds = count_rounds(target, *data)
        calls = {
            "fasttree": functools.partial(fit_fasttree, n_rounds, X, y),
            peer: functools.partial(fit_peer, peer, peer_rounds, X, y),
        }
        seconds, models = time_interleaved(calls, runs)
        return (
            f"{len(y):,} x {X.shape[1]}",
            f"{y.max() + 1:,}",
            str(n_rounds),
            f"{seconds['fasttree'] * 1e3:.0f}",
            seconds[peer] / seconds["fasttree"],
            f"{peer}, {peer_rounds} rounds",
            LossRatio(log_loss(y_test, models["fasttree"].predict_proba(X_test)) / target),
        )

    report = Report(
        "Boosting with ten classes or more", "dataset", "training table", "classes", "rounds",
        "fit: ms", "fit: vs fastest", "fastest library", "loss / LightGBM's",
    )  # fmt: skip
    for name in TABLES:
        if name in names or name in datasets.public_datasets("more"):
            report.add(name, *run(name))
    yield report.add_summary()
