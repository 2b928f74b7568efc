"""Fitting and predicting on a Dask cluster of processes, on loopback."""

import os
import signal
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree.distributed import _boosting, _cart, _schema_inference
from helpers.partitioned import (
    EXACT_MODELS,
    assert_as_good_on_many_categories,
    assert_groups_stay_whole,
    assert_same_model,
    fit_locally,
    raw_table,
    split_unevenly,
)

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

from fasttree.distributed import _dask, _dask_workers  # noqa: E402

MEMORY_LIMIT = 500e6  # of each of two workers, of which Python and pandas take a third

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, memory_limit=MEMORY_LIMIT, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _count_in_passes(monkeypatch):
    """Although these tables are so small that one worker could do it all."""
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    monkeypatch.setattr(_cart, "BUNDLE_BYTES", 20_000)
    monkeypatch.setattr(_dask, "_MAX_DIRECT_PASS_SECONDS", 1000)  # whatever the machine's load


def wait_for_restart(client):
    """A worker registers before its nanny knows of it, and if killed then is not restarted."""
    client.wait_for_workers(2, timeout=60)
    for nanny in client.cluster.workers.values():
        client.sync(nanny.process.running.wait, callback_timeout=60)


def distribute(frames):
    """With text as objects, and categories that differ by partition, as reading files gives."""
    return dd.from_map(pd.DataFrame.copy, frames, meta=frames[0][:0], enforce_metadata=False)


@pytest.mark.parametrize(("task", "model"), EXACT_MODELS, ids=str)
def test_the_model_is_that_of_one_machine(client, task, model):
    frame = raw_table(3000, task)
    fitted = ft.distributed.fit(
        clone(model), distribute(split_unevenly(frame)), "y", sample_weight="w"
    )
    assert_same_model(fitted, fit_locally(clone(model), frame, "w"))


def test_several_outputs_are_fitted_and_get_a_column_each(client):
    frame, targets = raw_table(1000, "values"), ["y", "b"]
    table = dd.from_pandas(frame, npartitions=3)
    model = ft.GradientBoostingRegressor(n_estimators=9, max_depth=2, multi_strategy="vector")
    found = ft.distributed.predict(ft.distributed.fit(clone(model), table, targets), table)
    expected = model.fit(frame.drop(columns=targets), frame[targets]).predict(frame)
    pd.testing.assert_frame_equal(found.compute(), pd.DataFrame(expected))


def test_groups_are_brought_together(client):
    def fit(model, frame, groups):
        frames = [frame[:0], frame[:400], frame[400:]]
        return ft.distributed.fit(model, distribute(frames), "y", groups=groups)

    assert_groups_stay_whole(fit)


def test_many_workers_combine_their_results_as_tasks(client, monkeypatch):
    monkeypatch.setattr(_dask, "_MAX_DIRECT_WORKERS", 1)
    frame = raw_table(1000, "two").drop(columns="w")
    model = ft.GradientBoostingClassifier(n_estimators=2, max_depth=2)
    fitted = ft.distributed.fit(clone(model), dd.from_pandas(frame, npartitions=11), "y")
    assert_same_model(fitted, fit_locally(model, frame))


@pytest.mark.parametrize("fan_in", [1, 2, 8])
def test_the_client_makes_no_pass_for_a_level_of_a_boosted_tree(monkeypatch, fan_in):
    """The workers are threads of this process, so that they see the patches."""
    monkeypatch.setattr(_dask_workers, "FAN_IN", fan_in)
    reduce, jobs = _dask._PersistedPartitions.reduce, []

    def record(parts, function, combine):
        jobs.append((repr(function)[:30], len(parts._keys_by_worker)))
        return reduce(parts, function, combine)

    monkeypatch.setattr(_dask._PersistedPartitions, "reduce", record)
    frame = raw_table(2000, "two").drop(columns="w")
    model = ft.GradientBoostingClassifier(n_estimators=3)
    options = {"processes": False, "dashboard_address": "127.0.0.1:0", "protocol": "inproc://"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with distributed.Client(n_workers=4, threads_per_worker=1, **options):
        fitted = ft.distributed.fit(clone(model), dd.from_pandas(frame, npartitions=12), "y")
    assert_same_model(fitted, fit_locally(model, frame))
    assert sum("'start'" in job and n_workers > 2 for job, n_workers in jobs) >= 4
    assert not any("'report'" in job for job, _ in jobs)


@pytest.mark.parametrize("victim", [min, max], ids=["coordinator", "peer"])
def test_a_worker_that_is_killed_in_mid_tree_changes_nothing(client, monkeypatch, victim):
    wait_for_restart(client)
    frame, coordinate = raw_table(3000, "two"), _dask._PersistedPartitions.coordinate
    process_ids, calls = client.run(os.getpid), []

    def coordinate_and_kill(parts, function):
        calls.append(None)
        if len(calls) != 3:
            return coordinate(parts, function)
        client_id, victim_id = os.getpid(), process_ids[victim(parts._keys_by_worker)]

        def grow_and_kill(peers):
            if os.getpid() != client_id:
                function(peers)  # so that the survivor has made all the tree's splits
                os.kill(victim_id, signal.SIGKILL)
            return function(peers)

        return coordinate(parts, grow_and_kill)

    monkeypatch.setattr(_dask._PersistedPartitions, "coordinate", coordinate_and_kill)
    model, frame = ft.GradientBoostingClassifier(n_estimators=5), frame.drop(columns="w")
    ft.distributed.fit(model, dd.from_pandas(frame, npartitions=6), "y")
    assert_same_model(model, fit_locally(clone(model), frame))
    wait_for_restart(client)
    assert set(client.run(os.getpid).values()) != set(process_ids.values())


def test_its_own_bins_and_many_categories_lose_under_one_per_cent(client, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 10_000)
    assert_as_good_on_many_categories(
        lambda model, seen: ft.distributed.fit(model, dd.from_pandas(seen, npartitions=4), "y")
    )


@pytest.mark.parametrize(
    ("model", "fatal_pass"),
    [
        (ft.GradientBoostingClassifier(n_estimators=12, max_depth=3), 12),
        (ft.DecisionTreeClassifier(), 3),
    ],
    ids=["boosting", "tree"],
)
def test_a_worker_that_is_killed_in_mid_fit_changes_nothing(client, monkeypatch, model, fatal_pass):
    wait_for_restart(client)
    frame, reduce, passes = (
        raw_table(3000, "three").drop(columns="w"),
        _dask._PersistedPartitions._reduce,
        [],
    )

    def reduce_or_kill(parts, *job):
        passes.append(None)
        if len(passes) == fatal_pass:
            os.kill(client.run(os.getpid)[min(parts._keys_by_worker)], signal.SIGKILL)
        return reduce(parts, *job)

    monkeypatch.setattr(_dask._PersistedPartitions, "_reduce", reduce_or_kill)
    ft.distributed.fit(model, dd.from_pandas(frame, npartitions=6), "y")
    assert len(passes) > fatal_pass
    assert_same_model(model, fit_locally(clone(model), frame))
    wait_for_restart(client)


def test_parquet_larger_than_the_workers_memory_trains_with_a_flat_driver(client, tmp_path):
    rng, n_rows, n_columns, n_files = np.random.default_rng(0), 10_000, 200, 66
    frame = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    frame.assign(y=frame["x0"] > frame["x1"]).to_parquet(
        tmp_path / "0.parquet", use_dictionary=False
    )
    for i in range(1, n_files):
        os.link(tmp_path / "0.parquet", tmp_path / f"{i}.parquet")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 2 * MEMORY_LIMIT
    paths, workers, peaks = sorted(map(str, tmp_path.iterdir())), client.nthreads(), []
    for some in paths[:11], paths:
        model = ft.GradientBoostingClassifier(n_estimators=2, max_depth=3)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 2000)
            tracemalloc.start()
            ft.distributed.fit(model, dd.read_parquet(some), "y")
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert model.trees_[0].n_samples[0] == n_rows * n_files
    assert model.score(frame, frame["x0"] > frame["x1"]) > 0.85
    assert peaks[1] < 1.5 * peaks[0] < 100e6
    assert client.nthreads() == workers  # none was restarted


def test_a_bad_cell_is_a_value_error_and_nothing_stays_on_the_workers(client):
    frame = raw_table(100, "values")
    frame.loc[70, "y"] = np.nan
    with pytest.raises(ValueError, match="in one partition, column 'y': y is missing"):
        ft.distributed.fit(ft.DecisionTreeRegressor(), dd.from_pandas(frame, npartitions=3), "y")
    model = ft.GradientBoostingRegressor(n_estimators=9, max_depth=1)
    ft.distributed.fit(model, dd.from_pandas(frame[:70], npartitions=3), "y")
    client.nthreads()  # futures are let go of on the client's own thread, before this is answered
    assert not client.futures


def test_dasks_own_threads_will_do():
    frame, model = raw_table(500, "two"), ft.GradientBoostingClassifier(n_estimators=9, max_depth=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(distributed, "get_client", lambda: int("no client"))
        with dask.config.set(scheduler="threads"):
            ft.distributed.fit(model, distribute(split_unevenly(frame)), "y")
    assert_same_model(model, fit_locally(clone(model), frame))


def test_any_model_predicts_lazily(client, estimator):
    frame = raw_table(300, "three" if hasattr(estimator, "predict_proba") else "values")
    frames, model = split_unevenly(frame), fit_locally(estimator, frame)
    lazy, whole = ft.distributed.predict(model, distribute(frames)), pd.concat(frames)
    expected = model.predict(whole)
    fit_locally(model, frame[:150])
    pd.testing.assert_series_equal(
        lazy.compute(), pd.Series(expected, whole.index, name="prediction")
    )


def test_text_labels_can_be_written_to_parquet(client, tmp_path):
    frame = raw_table(300, "three")
    model = fit_locally(ft.DecisionTreeClassifier(), frame)
    lazy = ft.distributed.predict(model, dd.from_pandas(frame, npartitions=3))
    lazy.to_frame().to_parquet(tmp_path)
    assert_array_equal(pd.read_parquet(tmp_path)["prediction"], model.predict(frame))


def test_probabilities_have_a_column_for_each_class_and_absent_columns_are_named_at_once(client):
    frame = raw_table(300, "three")
    model, table = fit_locally(ft.C45Classifier(), frame), dd.from_pandas(frame, npartitions=3)
    predictions = ft.distributed.predict(model, table, method="predict_proba").compute()
    assert predictions.columns.tolist() == ["high", "low", "middle"]
    assert_array_equal(predictions, model.predict_proba(frame))
    rules = model.simplify_rules(frame, frame["y"])
    assert_array_equal(ft.distributed.predict(rules, table), rules.predict(frame))
    with pytest.raises(ValueError, match="lacks columns that the model was fitted with: 'city'"):
        ft.distributed.predict(model, table.drop(columns="city"))
    with pytest.raises(ft.NotFittedError):
        ft.distributed.predict(clone(model), table)
