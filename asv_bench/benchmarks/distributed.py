"""Fits and predictions on a Dask cluster of two workers."""

import pandas as pd

import fasttree as ft

from .datasets import clusters, generate

MODELS = {
    "tree": ft.DecisionTreeClassifier(max_depth=10),
    "forest": ft.RandomForestClassifier(4, max_depth=10, random_state=0),
    "boosting": ft.GradientBoostingClassifier(n_estimators=10),
}


def start_client():
    from distributed import Client

    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def persist(table):
    import dask.dataframe as dd

    return dd.from_pandas(table, npartitions=2).persist()


class OnDask:
    params = list(MODELS), [20_000, 1_000_000]
    param_names = "model", "rows"
    timeout = 180

    def setup(self, name, n_rows):
        self.client = start_client()
        X, y = generate("classification", n_rows)
        table = pd.DataFrame(X).add_prefix("x")
        self.frame = persist(table.assign(y=y))
        self.model = MODELS[name].fit(table[:20_000], y[:20_000])

    def teardown(self, *_):
        self.client.shutdown()

    def time_fit(self, *_):
        ft.distributed.fit(self.model, self.frame, "y")

    def time_predict(self, *_):
        ft.distributed.predict(self.model, self.frame).sum().compute()


class VectorLeavesOnDask:
    """20 classes and 500,000 rows, which is too many for one worker under either strategy."""

    params = (("per_output", "vector"),)
    param_names = ("multi_strategy",)
    timeout = 180

    def setup(self, strategy):
        self.client = start_client()
        X, y, *_ = clusters(20, rows_each=25_000, noise=2)
        self.frame = persist(pd.DataFrame(X).add_prefix("x").assign(y=y))
        self.model = ft.GradientBoostingClassifier(n_estimators=10, multi_strategy=strategy)

    def teardown(self, _):
        self.client.shutdown()

    def time_fit(self, _):
        ft.distributed.fit(self.model, self.frame, "y")
