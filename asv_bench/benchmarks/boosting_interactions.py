"""Gradient boosting with interaction constraints, and its record of the parameters."""

from .forests import N_ROWS, ensemble
from .inputs import Benchmark, problem

CONSTRAINTS = {
    "none": None,
    "no_interactions": "no_interactions",
    "pairwise": "pairwise",
    "sets": [{0, 1, 2}, {2, 3}],
}


class InteractionConstraints(Benchmark):
    param_names = ("interaction_cst",)
    params = (tuple(CONSTRAINTS),)

    def setup(self, name):
        self.X, self.y = problem("regression", "categories", n_rows=N_ROWS)
        options = {"n_estimators": 50, "max_features": 0.5, "interaction_cst": CONSTRAINTS[name]}
        self.model = ensemble("GradientBoosting", "regression", **options).fit(self.X, self.y)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_params(self, _):
        return self.model.params_
