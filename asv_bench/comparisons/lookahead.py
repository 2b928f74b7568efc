"""Lookahead trees against ConTree's optimal trees, LicketySPLIT and pruned CART.

The peers are slow, so each runs once, and its results are kept in the temporary folder.
"""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks import datasets
from results import LossRatio, Report

import fasttree as ft
from fasttree._tree.cost_complexity import prune_to_size

from .timing import THREADS, time_interleaved

CACHE = Path(tempfile.gettempdir(), "fasttree_lookahead_peers.json")
DEPTH, MAX_SECONDS, N_THRESHOLDS = 3, 60, 32
MAX_TRAINING_ROWS = MAX_TEST_ROWS = 20_000
LEFT_OUT = {"fashion_mnist_20k", "hasy_369", "omniglot_1623"}  # images, which no small tree fits

# So few training rows that ConTree ends within ten seconds, and its tree is optimal.
TRAINING_ROWS = {
    "adult": 3000,
    "ann_thyroid": 5000,
    "bank_marketing": 2000,
    "connect4": 5000,
    "coupons": 3000,
    "covertype_50k": 800,
    "electricity": 3000,
    "letter": 2000,
    "magic": 2000,
    "online_shoppers": 2000,
    "pendigits": 2000,
    "shuttle": 10_000,
}


def accuracies(model, X, y, n):
    """On the training rows and on the test rows."""
    is_right = model.predict(X[: n + MAX_TEST_ROWS]) == y[: n + MAX_TEST_ROWS]
    return [is_right[:n].mean(), is_right[n:].mean()]


def run_peer(peer, X, y, n):
    """Its seconds and accuracies. LicketySPLIT takes binary columns; making them is not timed."""
    if peer == "ConTree":
        from pycontree import ConTree

        model = ConTree(max_depth=DEPTH, time_limit=MAX_SECONDS)
    else:
        from licketysplit import LicketySPLITClassifier

        model = LicketySPLITClassifier(depth_budget=DEPTH, lambda_leaf=0.0)
        levels = np.arange(1, N_THRESHOLDS + 1) / (N_THRESHOLDS + 1)
        X = np.hstack(
            [x[:, None] <= np.unique(np.quantile(x[:n], levels, method="lower")) for x in X.T]
        )
    start = time.perf_counter()
    model.fit(X[:n], y[:n])
    return [time.perf_counter() - start, *accuracies(model, X, y, n)]


def cached_peer(peer, name, X, y, n):
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if (key := f"{peer}, {name}, {n}") not in cache:
        cache[key] = run_peer(peer, X, y, n)
        CACHE.write_text(json.dumps(cache))
    return cache[key]


def compare_lookahead(_names, runs):
    peers, scores = ("ConTree", "LicketySPLIT"), {}
    report = Report(
        "Fit a lookahead tree of depth 3", "dataset", "rows", "ms", *(f"vs {p}" for p in peers)
    )
    for name, n in TRAINING_ROWS.items():
        frame, y = datasets.load(name)
        X = datasets.as_filled_array(frame)
        ours = ft.LookaheadTreeClassifier(max_depth=DEPTH, n_jobs=THREADS)
        seconds = time_interleaved({"ours": partial(ours.fit, X[:n], y[:n])}, runs)[0]["ours"]
        theirs = [cached_peer(peer, name, X, y, n) for peer in peers]
        report.add(name, f"{n:,}", f"{seconds * 1e3:.1f}", *(t[0] / seconds for t in theirs))
        cart = ft.DecisionTreeClassifier(max_depth=DEPTH).fit(X[:n], y[:n])
        scores[name] = [accuracies(m, X, y, n) for m in (cart, ours)] + [t[1:] for t in theirs]
    yield report.add_summary()

    title = "Training and test accuracy at depth 3, in percent"
    report = Report(title, "dataset", "CART", "lookahead", *peers)
    for name, row in (scores | {"**mean**": np.mean(list(scores.values()), axis=0)}).items():
        report.add(name, *(" / ".join(f"{100 * each:.2f}" for each in pair) for pair in row))
    yield report


def held_out_loss(model, X, y):
    """RMSE, or log loss with probabilities of at least 1e-15."""
    if y.dtype.kind == "f":
        return np.sqrt(np.mean((model.predict(X) - y) ** 2))
    probabilities = (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1)
    return -np.log(np.maximum(probabilities, 1e-15)).mean()


def compare_lookahead_defaults(_names, _runs):
    title = "Test loss of the default lookahead tree over that of CART, pruned to as many leaves"
    report = Report(title, "dataset", "leaves", "default", "without shrinkage")
    for name in sorted({*datasets.public_datasets(), *datasets.public_datasets("more")} - LEFT_OUT):
        X, y = datasets.load(name)
        n, task = min(len(y) * 3 // 4, MAX_TRAINING_ROWS), "Classifier"
        if y.dtype.kind == "f":
            task = "Regressor"
        ours = getattr(ft, f"LookaheadTree{task}")(n_jobs=1).fit(X[:n], y[:n])
        cart = getattr(ft, f"DecisionTree{task}")(n_jobs=1).fit(X[:n], y[:n])
        cart.tree_ = prune_to_size(cart.tree_, ours.get_n_leaves())
        test = X[n : n + MAX_TEST_ROWS], y[n : n + MAX_TEST_ROWS]
        theirs, *losses = (held_out_loss(model, *test) for model in (cart, ours, ours.shrink(0)))
        report.add(name, str(ours.get_n_leaves()), *(LossRatio(each / theirs) for each in losses))
    yield report.add_summary()
