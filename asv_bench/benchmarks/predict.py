"""Predicting with a fully grown tree."""

from .inputs import FORMS, TASKS, Benchmark, problem, tree


class Batch(Benchmark):
    param_names = ("task", "form", "n_jobs")
    params = (TASKS, FORMS, [1, 2])

    def setup(self, task, form, n_jobs):
        self.model = tree(task, n_jobs).fit(*problem(task, form, n_rows=10_000))
        self.X, _ = problem(task, form, seed=1)

    def time_predict(self, *_):
        self.model.predict(self.X)


class OneRow(Benchmark):
    param_names = ("task", "form")
    params = (TASKS, ["array", "dict", "frame"])

    def setup(self, task, form):
        X, y = problem(task, "frame", n_rows=10_000)
        self.model = tree(task).fit(X, y)
        self.row = {"array": X[:1].to_numpy(), "dict": X.iloc[0].to_dict(), "frame": X[:1]}[form]

    def time_predict(self, *_):
        self.model.predict(self.row)
