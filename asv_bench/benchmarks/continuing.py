"""Truncating a boosted model, and continuing it on new rows."""

import copy

from .forests import N_ROWS, ensemble
from .inputs import TASKS, Benchmark, problem


class Continuing(Benchmark):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        X, y = problem(task, "categories", n_rows=N_ROWS)
        half = N_ROWS // 2
        self.X, self.y = X[half:], y[half:]
        self.model = ensemble("GradientBoosting", task, n_estimators=50).fit(X[:half], y[:half])

    def time_truncate(self, _):
        self.model.truncate(25)

    def time_continue(self, _):
        copy.copy(self.model).set_params(warm_start=True, n_estimators=60).fit(self.X, self.y)
