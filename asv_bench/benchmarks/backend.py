"""Growing from a table that is already encoded, and predicting from it."""

import numpy as np

from fasttree.backend import Predictor, Table

from .inputs import Benchmark, problem, tree


class Backend(Benchmark):
    def setup(self):
        X, self.y = problem("regression", "categories")
        self.table, self.hessians = Table(X, n_jobs=1), np.ones(len(self.y))
        self.estimator = tree("regression", max_depth=8)
        trees = [self.table.grow_from_gradients(-self.y, self.hessians)] * 20
        self.predictor = Predictor([*trees, self.table.grow(self.estimator, self.y)], self.table)

    def time_grow(self):
        self.table.grow(self.estimator, self.y)

    def time_grow_from_gradients(self):
        self.table.grow_from_gradients(-self.y, self.hessians)

    def time_predict(self):
        self.predictor.predict(self.table)
