"""The metrics by name, a report with the model's own loss, and constructing an estimator."""

import numpy as np

import fasttree as ft

from .inputs import Benchmark


class NamedMetrics(Benchmark):
    params = (["f1", "average_precision", "brier_score", "pinball_loss", "tweedie_deviance"],)
    param_names = ("metric",)

    def setup(self, metric):
        rng = np.random.default_rng(0)
        self.y = rng.integers(2, size=100_000)
        self.predicted = self.y[::-1] if metric == "f1" else rng.uniform(0.01, 1, len(self.y))

    def time_metric(self, metric):
        getattr(ft.metrics, metric)(self.y, self.predicted)


class ModelLoss(Benchmark):
    params = (["poisson", "quantile"],)
    param_names = ("loss",)

    def setup(self, loss):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(20_000, 4))
        self.y = rng.poisson(np.exp(self.X[:, 0]))
        self.model = ft.GradientBoostingRegressor(loss=loss, n_estimators=10).fit(self.X, self.y)

    def time_evaluate(self, loss):
        ft.evaluate(self.model, self.X, self.y)


class Construction(Benchmark):
    def time_construct(self):
        ft.GradientBoostingClassifier(n_estimators=100, max_depth=4)
