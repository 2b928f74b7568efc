"""Gradient boosting."""

import tempfile
from pathlib import Path

import numpy as np

import fasttree as ft

from .forests import N_ROWS, Forest, ensemble
from .inputs import TASKS, Benchmark, problem


class FixedRounds(Forest):
    def make(self, task):
        return ensemble("GradientBoosting", task, n_estimators=50)


class Defaults(Benchmark):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        self.X, self.y = problem(task, "categories", n_rows=N_ROWS)
        self.model = ensemble("GradientBoosting", task, n_estimators="auto").fit(self.X, self.y)
        self.row = self.X.iloc[0].to_dict()
        self.model.predict(self.X), self.model.predict(self.row)  # the first calls compile

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_predict(self, _):
        self.model.predict(self.X)

    def time_predict_one_row(self, _):
        self.model.predict(self.row)

    def time_save_and_load(self, _):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model"))
            ft.load(Path(folder, "model"))

    def track_file_bytes(self, _):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(Path(folder, "model"))
            return Path(folder, "model").stat().st_size


class PilotFits(Benchmark):
    """A single round, so that nearly all the time goes into choosing the generated features."""

    param_names = ("rows",)
    params = ((1000, N_ROWS),)

    def setup(self, n_rows):
        self.X, self.y = problem("regression", "categories", n_rows=n_rows)

    def time_fit(self, _):
        ft.GradientBoostingRegressor(n_estimators=1, generate_features=True).fit(self.X, self.y)


class Losses(Benchmark):
    param_names = ("loss",)
    params = (("quantile", "huber", "tweedie"),)

    def setup(self, loss):
        self.X, y = problem("regression", "categories", n_rows=N_ROWS)
        self.y = np.abs(y)
        self.model = ensemble("GradientBoosting", "regression", n_estimators=50, loss=loss)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)


class DependentRows(Benchmark):
    param_names = ("rows",)
    params = (("independent", "twice", "in groups"),)

    def setup(self, rows):
        X, y = problem("classification", "categories", n_rows=N_ROWS)
        chosen = np.arange(N_ROWS) // {"independent": 1, "twice": 2, "in groups": 8}[rows]
        self.X, self.y = X.iloc[chosen], y[chosen]
        if rows == "in groups":
            self.X = self.X.assign(own=np.random.default_rng(0).random(N_ROWS))

    def time_fit(self, _):
        ft.GradientBoostingClassifier().fit(self.X, self.y)

    def time_folds(self, _):
        ft.folds(self.y, X=self.X)
