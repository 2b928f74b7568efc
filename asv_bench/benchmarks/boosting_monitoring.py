"""What it costs to watch each round of gradient boosting."""

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem

# The parameters, and the number of validation sets.
CASES = {
    "none": ({}, 1),
    "tol": ({"tol": 1e-9}, 1),
    "metric": ({"scoring": "mae"}, 1),
    "function": ({"scoring": lambda y, predicted: -abs(y - predicted).mean()}, 1),
    "callback": ({"callbacks": [lambda _: False]}, 1),
    "three_sets": ({}, 3),
}


class Monitoring(Benchmark):
    param_names = ("watching",)
    params = (tuple(CASES),)

    def setup(self, name):
        options, n_sets = CASES[name]
        self.X, self.y = problem("regression", "categories", n_rows=N_ROWS)
        n_rows = N_ROWS // 10
        self.sets = {"X_val": [self.X[:n_rows]] * n_sets, "y_val": [self.y[:n_rows]] * n_sets}
        self.model = ensemble("GradientBoosting", "regression", n_estimators=50, **options)

    def time_fit(self, _):
        self.model.fit(self.X, self.y, **self.sets)
