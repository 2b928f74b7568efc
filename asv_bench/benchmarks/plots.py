"""Plotting and printing a tree of 10,000 nodes."""

import io

from .inputs import TASKS, Benchmark, problem, tree


class Plots(Benchmark):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        from matplotlib import pyplot

        pyplot.switch_backend("agg")
        self.pyplot = pyplot
        X, y = problem(task, "categories", n_rows=100_000)
        self.model = tree(task).set_params(max_leaf_nodes=5000).fit(X, y)
        self.row = X[:1]

    def teardown(self, _):
        self.pyplot.close("all")

    def time_plot(self, _):
        figure = self.model.plot().figure
        figure.savefig(io.BytesIO())
        self.pyplot.close(figure)

    def time_to_html(self, _):
        self.model.to_html()

    def time_to_dot(self, _):
        self.model.to_dot()

    def time_describe_path(self, _):
        self.model.describe_path(self.row)

    def track_html_size(self, _):
        return len(self.model.to_html())

    def track_notebook_size(self, _):
        return len(self.model._repr_html_())

    track_html_size.unit = track_notebook_size.unit = "bytes"
