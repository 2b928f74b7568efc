"""Every feature on each form of input, at three sizes, to find what scales badly. Needs Linux."""

import ctypes
import functools
import runpy
import sys
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
from benchmarks import datasets
from results import Report

import fasttree as ft

from .scaling import megabytes
from .timing import THREADS, time_interleaved

SIZES = 300, 10_000, 100_000
N_COLUMNS, N_SPARSE_COLUMNS = 16, 1000
FORMS = "array", "pandas", "polars", "sparse"


class Table:
    """One table's input and targets. Frames have text, dates and missing values."""

    def __init__(self, form, n_rows, folder):
        rng, self.n_rows, self.folder = np.random.default_rng(0), n_rows, folder
        X, self.values = datasets.generate("regression", n_rows, N_COLUMNS)
        self.labels, self.groups = (self.values > 0).astype(int), rng.permutation(n_rows) // 10
        self.classes = np.argsort(np.argsort(self.values)) * 20 // n_rows
        self.X = X
        if form == "sparse":
            shape, density = (n_rows, N_SPARSE_COLUMNS), N_COLUMNS / N_SPARSE_COLUMNS
            rest = scipy.sparse.random_array(shape, density=density, rng=rng, dtype=np.float32)
            self.X = scipy.sparse.hstack([scipy.sparse.csr_array(X[:, :5].clip(0)), rest], "csr")
        elif form != "array":
            frame = pd.DataFrame(X).add_prefix("x")
            for name, n_levels in ("x2", 5), ("x3", 50), ("x9", 500):
                frame[name] = "k" + pd.qcut(frame[name], n_levels, labels=False).astype(str)
            frame["x4"] = frame["x4"].mask(rng.random(n_rows) < 0.1)
            frame["x10"] = pd.to_datetime(rng.integers(18_000, 19_000, n_rows), unit="D")
            self.X = frame if form == "pandas" else pl.from_pandas(frame)

    def fit(self, name, y=None, fit_params=(), **params):
        """The call that fits a model."""
        model = getattr(ft, name)(**params)
        known = model.get_params()
        shared = {"n_jobs": THREADS, "random_state": 0}
        model.set_params(**{key: value for key, value in shared.items() if key in known})
        if y is None:
            y = self.values if name.endswith("Regressor") else self.labels
        return functools.partial(model.fit, self.X, y, **dict(fit_params))

    def boost(self, y=None, fit_params=(), kind="Regressor", **params):
        return self.fit("GradientBoosting" + kind, y, fit_params, n_estimators=30, **params)

    @functools.cached_property
    def tree(self):
        return self.fit("DecisionTreeClassifier")()

    @functools.cached_property
    def forest(self):
        return self.fit("RandomForestRegressor", n_estimators=10, max_depth=8, keep_targets=True)()

    @functools.cached_property
    def booster(self):
        return self.boost(kind="Classifier")()

    def saved(self):
        self.tree.save(self.folder / "tree.ftree")
        return self.folder / "tree.ftree"

    def command(self, *words):
        """The command's work, without starting Python. The file is written once."""
        if not (path := self.folder / f"{self.n_rows}.csv").exists():
            self.X.assign(y=self.labels).to_csv(path, index=False)
        words = [word.format(data=path, folder=self.folder) for word in words]

        def run():
            with (
                mock.patch.object(sys, "argv", ["fasttree", *words]),
                mock.patch.object(sys, "exit") as exit_,
                redirect_stdout(StringIO()),
                redirect_stderr(StringIO()) as errors,
            ):
                runpy.run_module("fasttree", run_name="__main__")
            if exit_.called and any(exit_.call_args.args):
                raise RuntimeError(errors.getvalue())

        return run


def call(function, *arguments, **options):
    return functools.partial(function, *arguments, **options)


# Each gives the call to time. What it does first, such as fitting a model, is not timed.
FEATURES = {
    "CART": lambda t: t.fit("DecisionTreeClassifier"),
    "CART, regression": lambda t: t.fit("DecisionTreeRegressor"),
    "CART, absolute error": lambda t: t.fit(
        "DecisionTreeRegressor", criterion="absolute_error", max_depth=8
    ),
    "CART, cross-validated": lambda t: t.fit("DecisionTreeClassifier", ccp_alpha="cv"),
    "C4.5": lambda t: t.fit("C45Classifier"),
    "ID3": lambda t: t.fit("ID3Classifier"),
    "lookahead tree": lambda t: t.fit("LookaheadTreeClassifier"),
    "forest": lambda t: t.fit("RandomForestClassifier", n_estimators=4),
    "forest, out of bag": lambda t: t.fit(
        "RandomForestClassifier", n_estimators=4, oob_score=True, oob_importance=True
    ),
    "forest, shrinkage": lambda t: t.fit(
        "RandomForestRegressor", n_estimators=4, max_depth=10, shrinkage="cv"
    ),
    "extra trees": lambda t: t.fit("ExtraTreesClassifier", n_estimators=4),
    "bagging": lambda t: t.fit("BaggingClassifier", n_estimators=2),
    "AdaBoost": lambda t: t.fit("AdaBoostClassifier", n_estimators=10),
    "isolation forest": lambda t: t.fit("IsolationForest"),
    "Recall Tree": lambda t: t.fit("RecallTreeClassifier", t.classes),
    "boosting": lambda t: t.boost(),
    "boosting, defaults": lambda t: t.fit("GradientBoostingClassifier"),
    "boosting, groups": lambda t: t.boost(None, {"groups": t.groups}, early_stopping=True),
    "boosting, 20 classes": lambda t: t.boost(t.classes, (), "Classifier", multi_strategy="vector"),
    "boosting, 2 outputs": lambda t: t.boost(np.c_[t.values, t.labels]),
    "boosting, 3 quantiles": lambda t: t.boost(loss="quantile", alpha=[0.1, 0.5, 0.9]),
    "boosting, offset": lambda t: t.boost(t.classes, {"offset": t.values / 9}, loss="poisson"),
    "ranker": lambda t: t.boost(t.classes // 5, {"groups": t.groups}, "Ranker"),
    "survival": lambda t: t.boost({"event": t.labels, "time": t.classes + 1.0}, (), "Survival"),
    "predict, tree": lambda t: call(t.tree.predict, t.X),
    "predict, forest": lambda t: call(t.forest.predict, t.X),
    "predict, boosting": lambda t: call(t.booster.predict_proba, t.X),
    "predict_interval": lambda t: call(t.forest.predict_interval, t.X),
    "predict_quantiles": lambda t: call(t.forest.predict_quantiles, t.X, [0.1, 0.9]),
    "decision_path": lambda t: call(t.tree.decision_path, t.X),
    "staged_predict": lambda t: lambda: list(t.booster.staged_predict(t.X)),
    "SHAP": lambda t: call(t.booster.shap_values, t.X[: t.n_rows // 10]),
    "SHAP, interventional": lambda t: call(
        t.booster.shap_values, t.X[: t.n_rows // 10], t.X[:100]
    ),
    "evaluate": lambda t: call(ft.evaluate, t.booster, t.X, t.labels),
    "permutation importance": lambda t: call(
        ft.permutation_importance, t.booster, t.X, t.labels, n_repeats=1
    ),
    "partial dependence": lambda t: call(ft.partial_dependence, t.booster, t.X, 0),
    "describe": lambda t: call(ft.describe, t.X),
    "folds": lambda t: lambda: list(ft.folds(t.labels, X=t.X)),
    "train_test_split": lambda t: call(ft.train_test_split, t.X, t.labels),
    "pruning path": lambda t: t.tree.cost_complexity_pruning_path,
    "error-based pruning": lambda t: call(t.tree.prune_error_based, t.X, t.labels),
    "rule list": lambda t: call(
        t.fit("DecisionTreeClassifier", max_leaf_nodes=200)().simplify_rules, t.X, t.labels
    ),
    "to_text": lambda t: t.tree.to_text,
    "to_sql": lambda t: call(t.booster.to_sql, "t"),
    "to_onnx": lambda t: t.tree.to_onnx,
    "save": lambda t: call(t.tree.save, t.folder / "saved.ftree"),
    "load": lambda t: call(ft.load, t.saved()),
    "command: fit": lambda t: t.command(
        "fit", "{data}", "--target", "y", "--save", "{folder}/command.ftree"
    ),
    "command: predict": lambda t: t.command(
        "predict", "{folder}/command.ftree", "{data}", "--output", "{folder}/out.csv"
    ),
    "command: evaluate": lambda t: t.command("evaluate", "{folder}/command.ftree", "{data}"),
}  # fmt: skip


def measure(run, runs):
    """The median seconds, and the peak megabytes of the first call."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, first = megabytes("VmRSS"), time_interleaved({"run": run}, 1)[0]["run"]
    peak = max(megabytes("VmHWM") - before, 0)
    return time_interleaved({"run": run}, runs)[0]["run"] if first < 0.1 else first, peak


def compare_sweep(_names, runs):
    report = Report("Every feature and form of input", "feature", *FORMS)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tables = {form: [Table(form, n, Path(folder)) for n in SIZES] for form in FORMS}

        def run(feature, form):
            if feature.startswith("command") and form != "pandas":  # which is written as CSV
                return ""
            FEATURES[feature](tables[form][0])()  # a first call imports modules
            found = [measure(FEATURES[feature](table), runs) for table in tables[form]]
            times = " / ".join(f"{seconds * 1e3:.{int(seconds < 0.01)}f}" for seconds, _ in found)
            return f"{times} ms, {found[-1][1]:.0f} MB"

        for feature in FEATURES:
            report.add(feature, *(run(feature, form) for form in FORMS))
    yield report
