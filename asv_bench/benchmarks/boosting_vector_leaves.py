"""Multiclass gradient boosting, with one tree a round and with one for each class."""

import tempfile
from pathlib import Path

import numpy as np

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem

N_CLASSES = 20


class VectorLeaves(Benchmark):
    param_names = ("multi_strategy",)
    params = (("per_output", "vector"),)

    def setup(self, strategy):
        self.X, values = problem("regression", n_rows=N_ROWS)
        self.y = np.argsort(np.argsort(values)) * N_CLASSES // N_ROWS
        options = {"n_estimators": 20, "multi_strategy": strategy}
        self.model = ensemble("GradientBoosting", "classification", **options).fit(self.X, self.y)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_predict_proba(self, _):
        self.model.predict_proba(self.X)

    def time_predict_one_row(self, _):
        self.model.predict_proba(self.X[:1])

    def track_file_bytes(self, _):
        with tempfile.TemporaryDirectory() as folder:
            self.model.save(path := Path(folder, "model"))
            return path.stat().st_size
