"""Tables for the distributed tests, and an engine that lives in this process."""

import functools
import pickle

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree.distributed._api import fit_frame
from fasttree.distributed._engines import Partitions, with_global_index

UNSAMPLED = {"bootstrap": False, "max_features": None, "random_state": 0}
EXACT_MODELS = [
    ("three", ft.DecisionTreeClassifier()),
    ("values", ft.RandomForestRegressor(3, max_depth=6, **UNSAMPLED)),
    ("three", ft.GradientBoostingClassifier(n_estimators=9, max_depth=2)),
    ("values", ft.GradientBoostingRegressor(n_estimators=2, interaction_cst=[("a", "city")])),
]


def raw_table(n_rows, task, seed=0, n_cities=40, steps=10):
    """Text, dates, missing values and a flag. With few `steps` each number has its own bin."""
    rng = np.random.default_rng(seed)
    a, b = (np.round(rng.normal(size=n_rows) * steps) ** 3 / steps**3 for _ in range(2))
    city, colour = rng.integers(0, n_cities, n_rows), rng.integers(0, 4, n_rows)
    day, flag = rng.integers(0, 90, n_rows), rng.random(n_rows) < 0.3
    signal = np.tanh(a) + np.tanh(a * b) + np.sin(city * 7.0) + (colour == 2) + day / 90 - flag
    noisy = signal + rng.normal(size=n_rows) / 2
    frame = pd.DataFrame(
        {
            "a": np.where(rng.random(n_rows) < 0.1, np.nan, a),
            "b": b,
            "city": np.array([f"city {i}" for i in range(n_cities)], object)[city],
            "colour": np.array(["red", "green", "blue", None], object)[colour],
            "day": np.datetime64("2024-01-01", "us") + day.astype("m8[D]"),
            "flag": flag,
            "w": rng.integers(0, 4, n_rows) * 0.75,
        }
    )
    labels = np.array(["high", "low", "middle"], object)
    targets = {"values": noisy, "two": noisy > 0.5, "three": labels[np.digitize(noisy, [0, 1])]}
    return frame.assign(y=targets[task])


def fit_locally(model, frame, weight=None):
    weights = None if weight is None else frame[weight]
    return model.fit(frame.drop(columns=["y", weight or "y"]), frame["y"], weights)


def assert_same_model(model, other):
    """The same splits in the same nodes, and the same numbers to rounding."""
    assert model._schema.features == other._schema.features
    assert_array_equal(getattr(model, "classes_", 0), getattr(other, "classes_", 0), strict=True)
    trees, others = ([m.tree_] if hasattr(m, "tree_") else m.trees_ for m in (model, other))
    assert len(trees) == len(others)
    for tree, expected in zip(trees, others, strict=True):
        for name, array in expected.arrays.items():
            if name in ("weight", "impurity", "value_data"):
                assert_allclose(tree.arrays[name], array, 1e-6, 1e-9 * abs(array).max(), name)
            else:
                assert_array_equal(tree.arrays[name], array, name, strict=True)


def assert_as_good_on_many_categories(fit):
    frame = raw_table(60_000, "two", n_cities=600, steps=1e4)
    seen, held = frame[:30_000], frame[30_000:]
    model = fit(ft.GradientBoostingClassifier(n_estimators=20, random_state=0), seen)
    own, expected = (each.predict_proba(held) for each in (model, fit_locally(clone(model), seen)))
    assert ft.metrics.log_loss(held["y"], own) < 1.01 * ft.metrics.log_loss(held["y"], expected)
    model = fit(ft.RandomForestClassifier(10, random_state=0), seen)
    own, expected = (
        each.score(held, held["y"]) for each in (model, fit_locally(clone(model), seen))
    )
    assert own > expected - 0.01


def assert_groups_stay_whole(fit):
    """The engine's shuffle and its order of rows give the model of the engine in this process."""
    frame = raw_table(1500, "two", steps=1e6).assign(w=np.arange(1500) % 200).sort_values("y")
    frame = frame.drop(columns="day")  # to which Spark would add a time zone
    params = {"n_estimators": 3, "validation": "blocks", "target_statistics": True}
    model = fit(ft.GradientBoostingClassifier(**params), frame, "w")
    expected = InProcessFrame([frame]).fit(clone(model), groups="w")
    assert_allclose(model.validation_loss_, expected.validation_loss_, 1e-6)
    assert_same_model(model, expected)


def pickled_copy(value):
    return pickle.loads(pickle.dumps(value))


class InProcessPartitions(Partitions):
    """If it `is_stateless`, each job gets a fresh copy of its partition, as on Spark."""

    def __init__(self, parts, is_stateless, log):
        self.parts, self.is_stateless, self.log = parts, is_stateless, log

    def exchange(self, scatter, gather, n_bundles):
        bundles = self._bundles(scatter, n_bundles).parts
        return [pickled_copy(gather)(*numbered) for numbered in enumerate(bundles)]

    def _bundles(self, scatter, n_bundles):
        bundles = [[] for _ in range(n_bundles)]
        for engine in self.map(lambda part: {} if part is None else pickled_copy(scatter)(part)):
            for bundle, piece in engine.items():
                bundles[bundle].append(piece)
        self.log.append("exchange")
        return InProcessPartitions(bundles, self.is_stateless, self.log)

    def release(self):
        self.parts = None

    def _keep(self, function):
        return InProcessPartitions(self.map(pickled_copy(function)), self.is_stateless, self.log)

    def _reduce(self, function, combine):
        self.log.append("reduce")
        return functools.reduce(pickled_copy(combine), self.map(pickled_copy(function))[::-1])

    def map(self, function):
        return [function(pickled_copy(part) if self.is_stateless else part) for part in self.parts]


class InProcessFrame:
    """A `DistributedFrame` whose partitions are these pandas frames."""

    def __init__(self, frames, is_stateless=False):
        self.frames, self.is_stateless, self.log = frames, is_stateless, []
        self.columns = list(frames[0].columns)

    def partitions(self, columns):
        parts = [with_global_index(frame[columns], i) for i, frame in enumerate(self.frames)]
        return InProcessPartitions(parts, self.is_stateless, self.log)

    def fit(self, model, weight=None, groups=None):
        return fit_frame(model, self, "y", weight, groups)


def split_unevenly(frame):
    """Sorted, so that partitions lack some classes and categories; with a tiny and an empty one."""
    frame, n = frame.sort_values(["y", *frame.columns.intersection(["city"])]), len(frame)
    return [frame[i:j] for i, j in [(0, 0), (0, 1), (1, n // 7), (n // 7, n // 2), (n // 2, n)]]
