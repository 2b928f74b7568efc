"""Growing one CART tree."""

import numpy as np

from .inputs import FORMS, N_ROWS, TASKS, Benchmark, problem, tree

CRITERIA = {
    **dict.fromkeys(["gini", "entropy", "misclassification", "gain_ratio"], "classification"),
    **dict.fromkeys(["squared_error", "poisson", "absolute_error"], "regression"),
}


class _Fit(Benchmark):
    weights = None

    def time_fit(self, *_):
        self.model.fit(self.X, self.y, self.weights)


class Criteria(_Fit):
    param_names = ("criterion", "max_depth")
    params = (list(CRITERIA), [None, 8])

    def setup(self, criterion, max_depth):
        # Gain ratio peels off a few rows at a time, so its full tree takes quadratic work.
        n_rows = 2000 if criterion == "gain_ratio" else 10_000
        self.X, y = problem(CRITERIA[criterion], n_rows=n_rows)
        self.y = np.abs(y).round() if criterion == "poisson" else y
        self.model = tree(CRITERIA[criterion], criterion=criterion, max_depth=max_depth)


class Forms(_Fit):
    param_names = ("task", "form")
    params = (TASKS, FORMS)

    def setup(self, task, form):
        self.X, self.y = problem(task, form)
        self.model = tree(task)


class Weights(_Fit):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        self.X, self.y = problem(task)
        self.weights = np.random.default_rng(0).lognormal(size=N_ROWS)
        self.model = tree(task)


class Threads(_Fit):
    param_names = ("task", "n_jobs")
    params = (TASKS, [1, 2])

    def setup(self, task, n_jobs):
        self.X, self.y = problem(task, n_rows=200_000)
        self.model = tree(task, n_jobs)

    def peakmem_fit(self, *_):
        self.model.fit(self.X, self.y)


class Small(_Fit):
    param_names = ("task", "form")
    params = (TASKS, ["array", "frame"])

    def setup(self, task, form):
        self.X, self.y = problem(task, form, n_rows=150)
        self.model = tree(task, n_jobs=None)


class Quality:
    """Catches a change that gains speed at the cost of accuracy."""

    param_names = ("task", "form")
    params = (TASKS, ["array", "categories"])

    def track_held_out_error(self, task, form):
        model = tree(task, max_depth=8).fit(*problem(task, form))
        return 1 - model.score(*problem(task, form, seed=1))  # asv takes a rise as a regression

    track_held_out_error.unit = "1 - score"
