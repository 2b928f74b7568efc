"""The ONNX graph of the default booster against that of LightGBM's, per tree, in onnxruntime."""

import functools

import lightgbm
import onnxmltools
import onnxruntime
from benchmarks import datasets
from onnxmltools.convert.common.data_types import FloatTensorType
from results import Report

import fasttree as ft

from .timing import THREADS, time_interleaved

MAX_FITTED_ROWS, BATCH_ROWS, SINGLE_ROWS = 20_000, 2000, 100
SKIPPED = "fashion", "generated", "hasy", "omniglot"  # they take minutes to fit


def start(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def feed(column, port):
    if "string" in port.type:
        return column.astype(object).fillna("").astype(str).to_numpy(object)
    return column.to_numpy(float)


def predict(session, inputs, n_calls):
    for _ in range(n_calls):
        session.run(None, inputs)


def run(name, runs):
    frame, y = datasets.load(name)
    X, n = datasets.as_array(frame), min(len(y) * 4 // 5, MAX_FITTED_ROWS)
    suffix = "Regressor" if y.dtype.kind == "f" else "Classifier"
    ours = getattr(ft, f"GradientBoosting{suffix}")(n_jobs=THREADS).fit(frame[:n], y[:n])
    theirs = getattr(lightgbm, f"LGBM{suffix}")(n_jobs=THREADS, verbose=-1)
    categorical = [i for i, dtype in enumerate(frame.dtypes) if dtype == "category"]
    theirs.fit(X[:n], y[:n], categorical_feature=categorical)
    port = "X", FloatTensorType([None, X.shape[1]])
    sessions = {
        "fasttree": start(ours.to_onnx()),
        "LightGBM": start(onnxmltools.convert_lightgbm(theirs, initial_types=[port], zipmap=False)),
    }
    n_trees = {"fasttree": len(ours.trees_), "LightGBM": theirs.booster_.num_trees()}
    yield from map("{:,}".format, n_trees.values())
    for n_rows, n_calls in (BATCH_ROWS, 1), (1, SINGLE_ROWS):
        ports = sessions["fasttree"].get_inputs()
        inputs = {
            "fasttree": {port.name: feed(frame[port.name][-n_rows:], port) for port in ports},
            "LightGBM": {"X": X[-n_rows:]},
        }
        calls = {k: functools.partial(predict, sessions[k], inputs[k], n_calls) for k in sessions}
        seconds, _ = time_interleaved(calls, 2 * runs + 1)
        per_tree = {k: seconds[k] / n_trees[k] for k in seconds}
        yield per_tree["LightGBM"] / per_tree["fasttree"]


def compare_onnx(names, runs):
    report = Report(
        "Predict in onnxruntime with default boosting, per tree",
        "dataset", "trees", "LightGBM's trees", "batch: vs LightGBM", "one row: vs LightGBM",
    )  # fmt: skip
    for name in names:
        if not name.startswith(SKIPPED):
            report.add(name, *run(name, runs))
    yield report.add_summary()
