"""A forest fit that calibrates its intervals, and predicting them."""

import numpy as np

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem


class ForestIntervals(Benchmark):
    param_names = "kind", "grouped"
    params = ("RandomForest", "ExtraTrees"), (False, True)

    def setup(self, kind, grouped):
        self.X, self.y = problem("regression", "categories", n_rows=N_ROWS)
        self.groups = np.arange(N_ROWS) % 200 if grouped else None
        self.model = ensemble(kind, "regression", n_estimators=50)
        self.model.fit(self.X, self.y, groups=self.groups)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y, groups=self.groups)

    def time_predict_interval(self, *_):
        self.model.predict_interval(self.X)
