"""A boosting fit that calibrates its intervals, and predicting them."""

import fasttree as ft

from .forests import N_ROWS
from .inputs import Benchmark, problem


class BoostingIntervals(Benchmark):
    def setup(self):
        self.X, self.y = problem("regression", "categories", n_rows=N_ROWS)
        self.model = ft.GradientBoostingRegressor().fit(self.X, self.y)

    def time_fit(self):
        ft.GradientBoostingRegressor().fit(self.X, self.y)

    def time_predict_interval(self):
        self.model.predict_interval(self.X)
