"""Gradient boosting of several quantiles in one model."""

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem


class SeveralQuantiles(Benchmark):
    param_names = ("multi_strategy", "n_quantiles")
    params = (("per_output", "vector"), (3, 9))

    def setup(self, strategy, n_quantiles):
        self.X, self.y = problem("regression", n_rows=N_ROWS)
        alpha = [(i + 1) / (n_quantiles + 1) for i in range(n_quantiles)]
        options = {"loss": "quantile", "alpha": alpha, "multi_strategy": strategy}
        self.model = ensemble("GradientBoosting", "regression", n_estimators=20, **options)
        self.model.fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)
