"""Classifiers of several binary labels."""

import numpy as np

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem

N_LABELS = 10
MODELS = {
    "forest": ("RandomForest", {}),
    "per_output": ("GradientBoosting", {"multi_strategy": "per_output"}),
    "vector": ("GradientBoosting", {"multi_strategy": "vector"}),
}


class SeveralLabels(Benchmark):
    param_names = ("model",)
    params = (tuple(MODELS),)

    def setup(self, name):
        self.X, values = problem("regression", n_rows=N_ROWS)
        noise = np.random.default_rng(0).normal(scale=values.std(), size=(N_ROWS, N_LABELS))
        self.Y = values[:, None] + noise > np.quantile(values, np.linspace(0.5, 0.95, N_LABELS))
        family, options = MODELS[name]
        self.model = ensemble(family, "classification", n_estimators=10, **options)
        self.model.fit(self.X, self.Y)

    def time_fit(self, _):
        self.model.fit(self.X, self.Y)

    def time_predict_proba(self, _):
        self.model.predict_proba(self.X)
