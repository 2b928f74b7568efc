"""Hierarchical shrinkage: applying a strength, and choosing one."""

import fasttree as ft

from .inputs import TASKS, Benchmark, problem, tree


class Shrinkage(Benchmark):
    param_names = ("task", "model")
    params = (TASKS, ("tree", "forest"))

    def setup(self, task, model):
        self.table = problem(task, "categories", n_rows=20_000)
        forest = ft.RandomForestClassifier if task == "classification" else ft.RandomForestRegressor
        self.model = tree(task) if model == "tree" else forest(20, random_state=0)
        self.model.fit(*self.table)

    def time_shrink(self, *_):
        self.model.shrink(10)

    def time_fit_with_cv(self, *_):
        self.model.set_params(shrinkage="cv").fit(*self.table)
