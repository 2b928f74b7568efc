"""Boosting on Dask against LightGBM's and XGBoost's, and trees on Spark against MLlib's.

Each engine has two workers of one thread, and holds the frame in memory before the clock starts.
"""

import functools
import os
import pickle
import sys
from collections import Counter

import dask.dataframe as dd
import lightgbm.dask
import pandas as pd
import pyarrow as pa
import xgboost.dask
from benchmarks import datasets
from results import LossRatio, Report

import distributed
import fasttree as ft
from fasttree.distributed._api import fit_frame, open_frame
from fasttree.distributed._engines import Partitions

from .boosting import XGBOOST_PARAMS, count_rounds, estimator_suffix, loss
from .cart import score_of
from .timing import THREADS, time_interleaved

DATASETS = "adult", "covertype_50k", "diamonds", "flights_delay", "protein_homology"
DATASETS += "generated_regression_200k", "generated_classification_2m"
# Each has too many values for one worker, once its training rows are repeated this many times.
LARGE_DATASETS = {"covertype_50k": 8, "flights_delay": 16}
LARGE_DATASETS |= {"protein_homology": 8, "generated_classification_2m": 1}
DEPTH, N_TREES = 10, 20


def split(name, as_numbers):
    X, y = datasets.load(name)
    X, n = pd.DataFrame(datasets.as_filled_array(X), columns=X.columns) if as_numbers else X, len(y)
    return X[: n * 4 // 5].assign(target=y[: n * 4 // 5]), X[n * 4 // 5 :], y[n * 4 // 5 :]


def dask_client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    client = distributed.Client(n_workers=THREADS, threads_per_worker=1, **options)
    client.run(os.dup2, 2, 1)  # keeps the other libraries' logs out of the printed tables
    return client


def on_workers(client, table):
    pieces = dd.from_pandas(table, npartitions=THREADS).to_delayed()
    placements = zip(pieces, client.nthreads(), strict=True)
    held = [
        client.scatter(piece.compute(scheduler="sync"), workers=[worker])
        for piece, worker in placements
    ]
    return dd.from_delayed(held, meta=table[:0], verify_meta=False)


def boost_fasttree(frame, task, n_rounds):
    model = getattr(ft, "GradientBoosting" + task)(n_estimators=n_rounds, random_state=0)
    return ft.distributed.fit(model, frame, "target")


def boost_lightgbm(frame, task, n_rounds):
    model = getattr(lightgbm.dask, "DaskLGBM" + task)(n_estimators=n_rounds, reg_lambda=1)
    return (
        model.set_params(verbose=-1).fit(frame.drop(columns="target"), frame["target"]).to_local()
    )


def boost_xgboost(frame, task, n_rounds):
    model = getattr(xgboost.dask, "DaskXGB" + task)(n_estimators=n_rounds, **XGBOOST_PARAMS)
    return model.fit(frame.drop(columns="target"), frame["target"])


def compare_dask(names, runs):
    small = dict.fromkeys((*DATASETS[:-1], "fashion_mnist_20k"), 1)
    yield race_on_dask("Boosting on Dask, on one worker", small, names, runs)


def compare_dask_passes(names, runs):
    yield race_on_dask("Boosting on Dask, in passes", LARGE_DATASETS, names, runs)


def race_on_dask(title, copies, names, runs):
    fits = {"fasttree": boost_fasttree, "LightGBM": boost_lightgbm, "XGBoost": boost_xgboost}
    report = Report(
        title, "dataset", "rows", "rounds", "s", "vs LightGBM", "vs XGBoost", "vs faster",
        "loss / LightGBM's",
    )  # fmt: skip
    with dask_client() as client:
        small = on_workers(client, split("generated_regression_1k", False)[0])
        for fit in fits.values():  # a first call imports modules
            fit(small, "Regressor", 1)
        for name in filter(names.__contains__, copies):
            train, X, y = split(name, False)
            train = pd.concat([train] * copies[name], ignore_index=True)
            job = on_workers(client, train), estimator_suffix(y), count_rounds(y)
            seconds, models = time_interleaved(
                {k: functools.partial(f, *job) for k, f in fits.items()}, runs
            )
            ours, peer = (
                loss(y, getattr(models[k], "predict_proba", models[k].predict)(X))
                for k in ("fasttree", "LightGBM")
            )
            own = seconds.pop("fasttree")
            ratios = [each / own for each in seconds.values()]
            sizes = f"{len(train):,}", str(job[2])
            report.add(name, *sizes, f"{own:.1f}", *ratios, min(ratios), LossRatio(ours / peer))
    return report.add_summary()


def grow_fasttree(frame, family, task):
    options = {"n_estimators": N_TREES} if family == "RandomForest" else {}
    model = getattr(ft, family + task)(max_depth=DEPTH, random_state=0, **options)
    return ft.distributed.fit(model, frame, "target")


def grow_mllib(frame, family, task):
    from pyspark.ml import Pipeline, classification, feature, regression

    options = {"labelCol": "target", "maxDepth": DEPTH, "maxBins": 255}
    if family == "RandomForest":
        drawn = "all" if task == "Regressor" else "sqrt"
        options |= {"numTrees": N_TREES, "featureSubsetStrategy": drawn}
    model = getattr(regression if task == "Regressor" else classification, family + task)(**options)
    assembler = feature.VectorAssembler(inputCols=frame.columns[:-1], outputCol="features")
    return Pipeline(stages=[assembler, model]).fit(frame)


def compare_on_spark(family, title, names, runs):
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master(f"local[{THREADS}]").config("spark.driver.memory", "8g")
    builder.config("spark.ui.enabled", False).config("spark.ui.showConsoleProgress", False)
    builder.config("spark.sql.execution.arrow.localRelationThreshold", 0)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")

    def cached(table):
        table = table.set_axis([*(f"x{i}" for i in range(table.shape[1] - 1)), "target"], axis=1)
        frame = spark.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))
        return frame.repartition(THREADS).localCheckpoint()

    def run(name):
        train, X, y = split(name, True)
        job = cached(train), family, estimator_suffix(y)
        fits = {"fasttree": grow_fasttree, "MLlib": grow_mllib}
        seconds, models = time_interleaved(
            {k: functools.partial(f, *job) for k, f in fits.items()}, runs
        )
        X, y = X[:20_000], y[:20_000]
        theirs = (
            models["MLlib"].transform(cached(X.assign(target=y))).select("target", "prediction")
        )
        pairs = (y, models["fasttree"].predict(X.to_numpy())), theirs.toPandas().to_numpy(y.dtype).T
        scores = " / ".join(f"{score_of(*pair):.3f}" for pair in pairs)
        return f"{seconds['fasttree']:.1f}", seconds["MLlib"] / seconds["fasttree"], scores

    run("generated_classification_1k")  # warms up the JVM
    report = Report(title, "dataset", "s", "vs MLlib", "scores")
    for name in filter(names.__contains__, DATASETS):
        report.add(name, *run(name))
    yield report.add_summary()


compare_spark_tree = functools.partial(compare_on_spark, "DecisionTree", "A tree on Spark")
compare_spark_forest = functools.partial(compare_on_spark, "RandomForest", "A forest on Spark")


class Metered(Partitions):
    """Wraps a frame or its partitions to count the passes and the bytes per partition."""

    def __init__(self, inner, meter):
        self.inner, self.meter, self.columns = inner, meter, getattr(inner, "columns", None)

    def partitions(self, columns):
        return Metered(self.inner.partitions(columns), self.meter)

    def release(self):
        self.inner.release()

    def exchange(self, scatter, gather, n_bundles):
        self.meter.update(passes=1, sent=len(pickle.dumps(scatter)))
        self.meter.update(
            moved=self.inner.reduce(lambda p: len(pickle.dumps(scatter(p))), int.__add__)
        )
        return self.inner.exchange(scatter, gather, n_bundles)

    def _keep(self, function):
        self.meter.update(sent=len(pickle.dumps(function)))
        return Metered(self.inner._keep(function), self.meter)

    def _reduce(self, function, combine):
        result = self.inner._reduce(function, combine)
        if not hasattr(result, "sample"):  # the sample is sent once per fit, not per tree
            self.meter.update(passes=1, sent=len(pickle.dumps(function)))
            self.meter.update(returned=len(pickle.dumps(result)))
        return result


def compare_traffic(_names, _runs):
    models = {
        "boosting, 31 leaves": ft.GradientBoostingClassifier(n_estimators=24),
        "tree, depth 10": ft.DecisionTreeClassifier(max_depth=DEPTH),
        "forest of 20, depth 10": ft.RandomForestClassifier(N_TREES, max_depth=DEPTH),
        "forest of 4, full depth": ft.RandomForestClassifier(4),
    }
    report = Report(
        "Network traffic per tree",
        "model", "passes", "kB to each partition", "MB from each", "MB of rows between workers",
    )  # fmt: skip
    with dask_client() as client:
        frame = open_frame(on_workers(client, split("generated_classification_2m", False)[0]))
        for name, model in models.items():
            meter = Counter()
            fit_frame(model.set_params(random_state=0), Metered(frame, meter), "target", None, None)
            units = {"passes": 1, "sent": 1e3, "returned": 1e6, "moved": 1e6}
            n_trees = getattr(model, "n_estimators", 1)
            report.add(name, *(f"{meter[k] / n_trees / unit:.1f}" for k, unit in units.items()))
    yield report
