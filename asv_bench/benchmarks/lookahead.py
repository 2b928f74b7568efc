"""Lookahead trees."""

import fasttree as ft

from .inputs import FORMS, TASKS, Benchmark, problem

SIZES = {"depth 3": {"max_depth": 3}, "16 leaves": {"max_leaf_nodes": 16}, "cross-validated": {}}


def lookahead_tree(task, **params):
    is_classifier = task == "classification"
    return (ft.LookaheadTreeClassifier if is_classifier else ft.LookaheadTreeRegressor)(**params)


class Lookahead(Benchmark):
    param_names = ("task", "form", "size")
    params = (TASKS, FORMS, list(SIZES))

    def setup(self, task, form, size):
        self.X, self.y = problem(task, form, n_rows=10_000)
        self.model = lookahead_tree(task, n_jobs=1, **SIZES[size])

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)


class LookaheadScaling(Benchmark):
    param_names = ("task", "n_rows")
    params = (TASKS, [100_000, 1_000_000])

    def setup(self, task, n_rows):
        self.X, self.y = problem(task, "array", n_rows=n_rows)
        self.model = lookahead_tree(task, max_depth=4, n_jobs=2)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def peakmem_fit(self, *_):
        self.model.fit(self.X, self.y)
