"""Gradient boosting with an offset."""

import numpy as np

import fasttree as ft

from .forests import N_ROWS
from .inputs import Benchmark, problem


class Offsets(Benchmark):
    def setup(self):
        X, y = problem("regression", "categories", n_rows=N_ROWS)
        rng = np.random.default_rng(0)
        self.X = X.assign(log_exposure=rng.normal(size=len(y)))
        self.y = rng.poisson(np.exp(self.X["log_exposure"] + (y - y.mean()) / y.std() / 2))
        self.model = ft.GradientBoostingRegressor(loss="poisson", n_estimators=50, n_jobs=1)
        self.time_fit()
        self.row = self.X.iloc[0].to_dict()
        self.model.predict(self.X), self.model.predict(self.row)  # the first calls compile

    def time_fit(self):
        self.model.fit(self.X, self.y, offset="log_exposure")

    def time_predict(self):
        self.model.predict(self.X)

    def time_predict_one_row(self):
        self.model.predict(self.row)
