"""C4.5 against Weka's J48. Needs Java, and Weka's jar at WEKA_JAR or where Debian puts it."""

import os
import tempfile
import time
from pathlib import Path

import jpype
import numpy as np
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, run_in_subprocess, time_interleaved

MAX_SECONDS = 100  # for all the runs on a dataset
WARM_UP_SECONDS = 2


def as_instances(frame, y):
    """Load the data into Weka beforehand, so that reading it is not timed."""
    kinds = [
        f"{{{','.join(map(str, range(len(column.cat.categories))))}}}"
        if column.dtype == "category"
        else "numeric"
        for _, column in frame.items()
    ]
    kinds.append(f"{{{','.join(map(str, range(y.max() + 1)))}}}")
    header = "".join(f"@attribute a{i} {kind}\n" for i, kind in enumerate(kinds))
    cells = datasets.with_codes(frame).astype(float).where(frame.notna()).assign(target=y)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.arff")
        rows = cells.to_csv(header=False, index=False, na_rep="?", float_format="%.17g")
        path.write_text(f"@relation table\n{header}@data\n{rows}")
        reader = jpype.JClass("java.io.FileReader")(str(path))
        instances = jpype.JClass("weka.core.Instances")(reader)
    instances.setClassIndex(frame.shape[1])
    return instances


def measure_dataset(name, runs):
    jar = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
    jpype.startJVM("-Xmx16g", classpath=[jar])
    X, y = datasets.load(name)
    n = len(y) * 4 // 5
    everything, Instances = as_instances(X, y), jpype.JClass("weka.core.Instances")
    train, test = Instances(everything, 0, n), Instances(everything, n, len(y) - n)
    theirs, ours = jpype.JClass("weka.classifiers.trees.J48")(), ft.C45Classifier(n_jobs=THREADS)

    few, start = Instances(everything, 0, min(n, 1000)), time.perf_counter()
    while time.perf_counter() < start + WARM_UP_SECONDS:
        theirs.buildClassifier(few)
    X_train, y_train = X[:n], y[:n]
    calls = {
        "ours": lambda: ours.fit(X_train, y_train),
        "J48": lambda: theirs.buildClassifier(train),
    }
    try:
        seconds, _ = time_interleaved(calls, runs)
    except jpype.JClass("java.lang.OutOfMemoryError"):
        return "J48 needs over 16 GB"
    predicted = [theirs.classifyInstance(test.instance(i)) for i in range(len(y) - n)]
    return [
        f"{seconds['ours'] * 1e3:.1f}",
        seconds["J48"] / seconds["ours"],
        f"{ours.tree_.n_nodes} / {theirs.measureTreeSize():.0f}",
        f"{ours.score(X[n:], y[n:]):.3f} / {np.mean(predicted == y[n:]):.3f}",
    ]


def compare_c45(names, runs):
    report = Report("Fit pruned C4.5", "dataset", "ms", "vs J48", "nodes", "scores")
    for name in names:
        if not name.endswith("2m") and datasets.load(name)[1].dtype.kind != "f":
            cells = run_in_subprocess(measure_dataset, name, runs, limit=MAX_SECONDS)
            cells = cells or f"not finished in {MAX_SECONDS} s"
            report.add(name, *(["", cells, "", ""] if isinstance(cells, str) else cells))
    yield report.add_summary()
