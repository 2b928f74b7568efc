"""Random forests."""

import fasttree as ft

from .inputs import FORMS, TASKS, Benchmark, problem


class Forest(Benchmark):
    param_names = ("task", "form")
    params = (TASKS, FORMS)

    def setup(self, task, form):
        cls = ft.RandomForestClassifier if task == "classes" else ft.RandomForestRegressor
        self.X, self.y = problem(task, form, n_rows=10_000)
        self.model = cls(10, random_state=0, n_jobs=2).fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)
