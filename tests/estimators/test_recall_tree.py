"""RecallTreeClassifier through its public interface."""

import contextlib
import copy
import dataclasses
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import fasttree as ft
from fasttree._files.archive import write_model
from helpers.tables import data_file


def tree(**params):
    return ft.RecallTreeClassifier(**{"n_passes": 3, "random_state": 0, **params})


def clusters(n_classes=200, n_rows=9000, noise=0.4, priors=None):
    rng = np.random.default_rng(0)
    y = rng.choice(n_classes, n_rows, p=priors)
    return rng.normal(size=(n_classes, 16))[y] + rng.normal(0, noise, (n_rows, 16)), y


def held_out_score(model, X, y):
    return model.fit(X[1000:], y[1000:]).score(X[:1000], y[:1000])


X, Y = clusters()
FRAME = pd.DataFrame(X[:, :6]).add_prefix("x").assign(word=[f"w{label % 37}" for label in Y])
FRAME.loc[::7, "x0"] = np.nan


@pytest.fixture(scope="module")
def fitted():
    return tree(max_candidates=12).fit(FRAME, Y)


def test_a_few_candidates_come_close_to_all():
    flat, model = tree(max_depth=0), tree(max_candidates=24)
    assert held_out_score(model, X, Y) > held_out_score(flat, X, Y) - 0.04 > 0.9
    assert (flat.n_nodes_, flat.max_candidates_, model.max_depth_) == (1, 200, 8)
    scores = [model.set_params(n_probes=n).score(X[:1000], Y[:1000]) for n in (1, 2, 8)]
    assert scores[0] < scores[1] < scores[2]


def test_one_against_all_comes_close_to_logistic_regression():
    X, y = clusters(10, 4000, noise=2)
    peer = LogisticRegression().fit(X, y).predict_proba(X)
    assert abs(tree(n_passes=20).fit(X, y).predict_proba(X) - peer).mean() < 0.01


def test_rare_classes_are_reached_beside_common_ones():
    priors = 1 / np.arange(1, 501)
    X, y = clusters(500, 30_000, 0.3, priors / priors.sum())
    assert held_out_score(tree(max_candidates=20, n_probes=1), X, y) > 0.85


def test_hasy_beats_vowpal_wabbits_one_against_all():
    frame = pd.read_parquet(data_file("tables/hasy_369.parquet")).sample(frac=1, random_state=0)
    y, n = frame.pop("target"), len(frame) * 3 // 4
    model = ft.RecallTreeClassifier(random_state=0).fit(frame[:n], y[:n])
    assert model.score(frame[n:], y[n:]) > 0.63


@pytest.mark.parametrize("k", [1, 2, 7, 200])
def test_the_top_classes_are_those_of_the_probabilities(fitted, k):
    rows = FRAME[:500]
    every, (labels, top) = fitted.predict_proba(rows), fitted.predict_top_k(rows, k)
    assert_allclose(every.sum(axis=1), 1)
    assert every.min() > 0
    assert_array_equal(top, -np.sort(-every)[:, :k])
    assert_array_equal(np.take_along_axis(every, labels, 1), top)
    assert np.diff(np.sort(labels)).all()
    assert_array_equal(labels[:, 0], fitted.predict(rows))
    assert_array_equal(fitted.predict_top_k(rows.iloc[7].to_dict(), k)[1], top[7:8])


def test_the_top_classes_take_no_matrix_of_rows_by_classes():
    model = tree().partial_fit(X, Y, classes=range(50_000))
    tracemalloc.start()
    model.predict_top_k(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(X)


RESCALINGS = {
    "any units": lambda X: (X + 1e6) * 10.0 ** np.linspace(-200, 200, 16),
    "one heavy tail": lambda X: 5 + np.exp(4 * X),
    "two heavy tails": lambda X: np.sinh(4 * X),
    "outliers": lambda X: np.where(np.random.default_rng(0).random(X.shape) < 0.002, 1e300, X),
    "dates": lambda X: pd.DataFrame((X * 1e3 + 2e4).astype("i8").view("M8[D]").astype("M8[s]")),
    "sparse, in any units": lambda X: scipy.sparse.hstack(
        [scipy.sparse.csr_array(X * 10.0 ** np.arange(16)), scipy.sparse.csr_array((len(X), 200))]
    ).tocsr(),
}


@pytest.mark.parametrize("rescale", RESCALINGS.values(), ids=RESCALINGS)
def test_columns_need_no_scaling(rescale):
    assert held_out_score(tree(), rescale(X), Y) > 0.9


def test_a_rare_value_is_scaled_though_a_sample_misses_it():
    y = np.isin(np.arange(40_000), [7, 20_001, 31_234])
    table = y[:, None] * 1e-9
    assert_array_equal(tree(class_weight="balanced").fit(table, y).predict(table), y)


@pytest.mark.parametrize("n_empty", [0, 300], ids=["stored densely", "stored sparsely"])
def test_sparse_and_dense_rows_are_interchangeable(n_empty):
    dense = np.hstack([X[:2000] * (abs(X[:2000]) > 1), np.zeros((2000, n_empty))])
    dense[::9, 2] = np.nan
    sparse = scipy.sparse.csr_array(dense)
    models = [tree().partial_fit(sparse, Y[:2000], range(200)) for _ in range(2)]
    models[0].partial_fit(sparse, Y[:2000]), models[1].partial_fit(dense, Y[:2000])
    assert_array_equal(models[0].predict_proba(dense), models[1].predict_proba(sparse))


def test_memory_follows_the_weights_in_use():
    rng, y = np.random.default_rng(0), np.arange(20_000) % 2000
    words = np.sort(y[:, None] * 100 + rng.integers(0, 2, (20_000, 3)) + [0, 2, 4])
    table = scipy.sparse.csr_array((np.ones(60_000), words.ravel(), np.arange(0, 60_001, 3)))
    model = tree().fit(table, y)
    assert model.score(table, y) > 0.8
    assert model._state.learner.n_bytes < 0.03 * 4 * 2000 * table.shape[1]


def test_what_exceeds_memory_is_refused(monkeypatch):
    wide = tree().partial_fit(X[:9], Y[:9], range(200_000))
    with pytest.raises(MemoryError, match=r"Probabilities for 10,000,000 rows.*predict_top_k"):
        wide.predict_proba(np.broadcast_to(0.0, (10_000_000, 16)))
    with pytest.raises(MemoryError, match=r"Weights for 1,000,000 classes.*4,000\.\d GB"):
        tree().partial_fit(np.zeros((1, 1_000_000)), [0], np.arange(1_000_000))
    monkeypatch.setattr("fasttree._recall.state.memory_limit", lambda: 1.2e6)
    with pytest.raises(MemoryError, match="has grown"):
        tree(max_candidates=12).fit(FRAME, Y)


@pytest.mark.parametrize("size", [1, 500])
def test_batches_of_any_size_learn_as_a_fit_does(size):
    X, y = clusters(20, 2000, 0.7)
    X, model = X * 1e5 + 1e7, tree(max_candidates=8)
    for start in range(1000, 2000, size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=range(20))
    once = held_out_score(tree(max_candidates=8, n_passes=1), X, y)
    assert model.score(X[:1000], y[:1000]) > once - 0.04 > 0.8


def test_later_batches_bring_new_categories_classes_and_columns():
    def batch(words, late=None):
        table = {"a": [f"a{w}" for w in words], "b": ["z", "y"] * (len(words) // 2)}
        return table | {"late": late or [None] * len(words)}

    model, first, second = tree(), [5, 6, 7, 8] * 200, [1, 2, 9, 0] * 200
    model.partial_fit(batch(first), first, classes=range(12))
    model.partial_fit(batch(second), second)
    assert_array_equal(model.predict(batch(second)), second)
    assert_array_equal(5 + model.predict_proba(batch(first))[:, 5:9].argmax(axis=1), first)
    third = batch([3] * 800, [1e-5, 1e-5, 2e-5, 2e-5] * 200), [10, 10, 11, 11] * 200
    assert model.partial_fit(*third).score(*third) == 1
    assert model.predict({"a": "a2", "b": "y", "late": None}) == 2


def test_weights_keep_one_scale_across_batches():
    model, table = tree(), np.zeros((500, 1))
    model.partial_fit(table, ["a"] * 500, ["a", "b"], 1.0)
    model.partial_fit(table, ["a", "b"] * 250, sample_weight=[1, 3] * 250)
    assert model.predict_proba(table[:1])[0, 1] == pytest.approx(0.75, abs=0.1)
    model.partial_fit(table, ["a"] * 500, sample_weight=1e-9)
    assert model.predict(table[:1]) == "b"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: tree().partial_fit(X, Y), "classes must be passed"),
        (lambda m: tree().partial_fit(X, Y, 200), "classes must list"),
        (lambda m: tree().partial_fit(X, Y, [1, None]), "classes is not a list"),
        (lambda m: tree(class_weight="balanced").partial_fit(X, Y, Y), "give a dict"),
        (lambda m: m.partial_fit(FRAME, Y, range(201)), "not the same"),
        (lambda m: m.partial_fit(FRAME.assign(word="new"), Y + 1), "y holds 200, which is not"),
        (lambda m: m.partial_fit(FRAME.assign(x1="new"), Y), "column 'x1' holds 'new'"),
        (lambda m: m.partial_fit(FRAME.drop(columns="word"), Y), "lacks.*'word'"),
        (lambda m: m.predict_top_k(FRAME, 201), "k must be an integer from 1 to 200"),
        *[
            (lambda m, name=name, value=value: tree(**{name: value}).fit(X, Y), name)
            for name, value in {
                "n_passes": 0,
                "max_candidates": 0,
                "max_depth": 31,
                "n_probes": 0,
                "learning_rate": 0,
                "bernstein_factor": -1,
            }.items()
        ],
    ],
)
def test_invalid_input_is_explained_and_changes_nothing(fitted, call, cause):
    before = pickle.dumps(fitted._to_contents().arrays), fitted._schema
    with pytest.raises(ValueError, match=cause):
        call(fitted)
    assert (pickle.dumps(fitted._to_contents().arrays), fitted._schema) == before


def test_a_loaded_or_pickled_model_continues_training_identically(tmp_path):
    model = tree(max_candidates=12).fit(FRAME[:4000], Y[:4000])
    model.save(tmp_path / "model")
    saved = set()
    for each in (ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model):
        each.partial_fit(FRAME[4000:].replace("w3", "new"), Y[4000:]).save(tmp_path / "later")
        saved.add((tmp_path / "later").read_bytes())
    assert len(saved) == 1


def test_another_thread_cannot_predict_during_partial_fit(fitted):
    model, table, y = copy.deepcopy(fitted), pd.concat([FRAME] * 5), np.tile(Y, 5)
    stop = threading.Event()

    def learn():
        while not stop.is_set():
            with contextlib.suppress(RuntimeError):  # it may be the one to find the model in use
                model.partial_fit(table, y)

    def ask():
        while not learning.done():
            model.predict(FRAME[:1])

    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(learn)
        try:
            with pytest.raises(RuntimeError, match="another thread"):
                ask()
        finally:
            stop.set()


def test_the_seed_decides_the_order():
    first, again, other = (tree(random_state=s).fit(X, Y).predict_proba(X[:50]) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_progress_is_shown(capfd):
    pytest.importorskip("tqdm")
    tree(verbose=1).fit(X[:50], Y[:50])
    assert "3/3" in capfd.readouterr().err


def damages(array):
    yield from (None, array[:-1], array[None], array.astype("u1"))
    for value in (-2, 0, 2**31 - 1) if array.dtype.kind == "i" else (np.nan, np.inf, -1, 0, 3e38):
        for index in (0, -1):
            damaged = array.copy()
            damaged.flat[index] = value
            yield damaged


def test_damaged_arrays_are_refused_or_harmless():
    table, y = FRAME[:300], Y[:300] % 20
    model = tree(max_candidates=4).fit(table, y)
    contents, n_refused = model._to_contents(), 0
    for name, array in contents.arrays.items():
        for damaged in damages(array):
            arrays = {k: a for k, a in (contents.arrays | {name: damaged}).items() if a is not None}
            twin = copy.copy(model)
            try:
                twin._from_contents(dataclasses.replace(contents, arrays=arrays))
            except ValueError as error:
                n_refused += str(error).startswith("its ")
            else:
                assert damaged.shape == array.shape
                assert np.isfinite(damaged).all()
                proba = twin.partial_fit(table[:40], y[:40]).predict_proba(table[:40])
                assert_allclose(proba.sum(axis=1), 1, err_msg=name)
    assert n_refused > 6 * len(contents.arrays)


def test_a_file_of_the_wrong_kind_is_refused(fitted, tmp_path):
    ours = fitted._to_contents()
    cart = ft.DecisionTreeClassifier(max_depth=1).fit(FRAME, Y)._to_contents()
    for contents in (
        dataclasses.replace(ours, trees=cart.trees),
        dataclasses.replace(ours, estimator=cart.estimator, params=cart.params),
        dataclasses.replace(ours, classes=None),
        dataclasses.replace(ours, arrays=ours.arrays | {"parents": ours.arrays["parents"] * 0}),
    ):
        write_model(tmp_path / "model", contents)
        with pytest.raises(ft.ModelFileError, match=r": its "):
            ft.load(tmp_path / "model")
