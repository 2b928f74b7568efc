"""What the ranker, the survival model and the isolation forest share with every other estimator."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import estimator_checks

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from helpers.awkward import MISTAKES, SIGNALS, WEIGHTS, N, X, Y
from helpers.commands import refusal, succeed
from helpers.engines import Typed, start
from helpers.tasks import MODELS, fit, scores_of

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": np.where(RNG.random(900) < 0.1, np.nan, RNG.normal(size=900)),
        "shop": RNG.choice([f"shop {i}" for i in range(40)], 900),
        "home": RNG.choice(["own", "rent", "boat"], 900, p=[0.55, 0.4, 0.05]),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 90, 900), "D"),
    }
)
LABELS = ((TABLE["size"] > 1.5) | (TABLE["home"] == "boat")).to_numpy(int)


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.mark.parametrize("name", SIGNALS)
def test_any_difference_is_learned_and_survives_saving(model, name, tmp_path):
    table, weights = SIGNALS[name], None
    if isinstance(model, ft.IsolationForest):
        if "2**53" in name or name.startswith(("large", "the ", "timestamps")):
            pytest.skip("an isolation forest rounds integers to doubles")
        weights = np.where(Y, np.arange(N) < 40, 1.0)  # which makes one group rare
    scores = scores_of(fit(model, table, Y, weights), table)
    assert ft.metrics.roc_auc(Y, scores) > (0.9 if weights is not None else 0.9999)
    model.save(tmp_path / "model")
    for copy in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(scores_of(copy, table), scores)


@pytest.mark.parametrize("name", ["summing to 1", "tiny", "vanishing", "huge"])
def test_only_the_proportions_of_weights_count(model, name):
    expected = scores_of(fit(model, X, Y, np.ones(N)), X)
    assert_allclose(scores_of(fit(model, X, Y, WEIGHTS[name]), X), expected, rtol=1e-6)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_refused_fit_names_the_cause_and_keeps_the_earlier_model(model, name):
    arguments, cause = MISTAKES[name]
    if isinstance(model, ft.IsolationForest) and ("targets" in name or "index" in name):
        pytest.skip("it takes no target")
    if isinstance(model, ft.GradientBoostingSurvival):
        cause = cause.replace("y is missing", "time is missing").replace(
            "y holds", "time (is|holds)"
        )
    expected = scores_of(fit(model, TABLE, LABELS), TABLE)
    with pytest.raises(ValueError, match=cause):
        fit(model, *arguments)
    assert_array_equal(scores_of(model, TABLE), expected)


def test_every_cpu_and_number_of_threads_gives_the_same_bits(model):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(30_000, 4))
    y = (rows[:, 0] + rng.normal(size=len(rows)) > 1).astype(int)
    model.set_params(
        n_estimators=6, **{"max_samples": 2000} if "max_samples" in vars(model) else {}
    )
    found = set()
    try:
        for level in cpu_dispatch.LEVELS:
            cpu_dispatch.use(level)
            found |= {
                scores_of(fit(model.set_params(n_jobs=n), rows, y), rows).tobytes() for n in (1, 3)
            }
    finally:
        cpu_dispatch.use(cpu_dispatch.LEVELS[-1])
    assert len(found) == 1


def test_one_row_and_sparse_rows_are_scored_as_a_batch_is(model):
    scores = scores_of(fit(model, TABLE, LABELS), TABLE)
    assert_array_equal(scores_of(model, TABLE.iloc[5].to_dict()), scores[5:6])
    dense = np.where(X > 0, X, 0)
    fit(model, scipy.sparse.csr_array(dense), Y)
    assert_array_equal(scores_of(model, scipy.sparse.csr_array(dense)), scores_of(model, dense))


def test_shap_values_add_up_and_find_the_cause(model):
    values = fit(model, TABLE, LABELS).shap_values(TABLE)
    total = values.sum(axis=1) + model.expected_value_
    if isinstance(model, ft.IsolationForest):
        total, values = 2.0**-total, -values
    assert_allclose(total, scores_of(model, TABLE), atol=1e-9)
    assert values[TABLE["home"] == "boat"].mean(axis=0).argmax() == 2


@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql", "onnx"])
def test_exports_agree(model, name):
    rows = TABLE[:200].assign(home=lambda t: t["home"].where(t.index % 9 > 0, "tent"))
    fit(model, TABLE, LABELS)
    table = {
        "size": Typed("double", rows["size"].to_numpy()),
        "shop": Typed("text", rows["shop"]),
        "home": Typed("text", rows["home"]),
        "day": Typed("date", rows["day"].dt.date),
    }
    with start(name) as engine:
        found = engine.run(model, table)
    assert_allclose(found.predictions, model.predict(rows), atol=1e-12)
    if isinstance(model, ft.IsolationForest):
        assert_allclose(found.probabilities.ravel(), model.score_samples(rows), rtol=1e-12)


def test_progress_is_shown_on_request(model, capfd):
    fit(model, X, Y)
    assert capfd.readouterr() == ("", "")
    fit(model.set_params(verbose=1), X, Y)
    assert "/20" in capfd.readouterr().err


@pytest.mark.parametrize(
    "check",
    [
        "check_parameters_default_constructible",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_repr",
        "check_estimators_unfitted",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks_that_need_no_target(model, check):
    getattr(estimator_checks, check)(type(model).__name__, model)


COMMANDS = {
    "ranker": (["-t", "label", "--task", "ranking", "--groups", "query"], "ndcg", ["score"]),
    "survival": (["-t", "time", "--event", "event"], "concordance_index", ["risk"]),
    "isolation": (["-t", "label", "-m", "isolation-forest"], "roc_auc", ["outlier", "score"]),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_fits_predicts_and_evaluates(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options, metric, headings = COMMANDS[name]
    own = {"time": 9 - 5 * LABELS + np.arange(900) % 3, "event": np.arange(900) % 4 > 0}
    if name != "survival":
        own = {"label": LABELS} | ({"query": np.arange(900) // 20} if name == "ranker" else {})
    TABLE.assign(**own).to_csv("rows.csv", index=False)
    fitted = succeed("fit", "rows.csv", *options, "--set", "n_estimators=20", "--save", "m.ftree")
    assert metric in fitted.out
    saved, (header, *rows) = ft.load("m.ftree"), succeed("predict", "m.ftree", "rows.csv").rows
    assert header == headings
    assert saved.feature_names_in_.tolist() == list(TABLE)
    assert_allclose([abs(float(row[-1])) for row in rows], abs(scores_of(saved, TABLE)))

    groups = ["--groups", "query"] if name == "ranker" else []
    report = json.loads(succeed("evaluate", "m.ftree", "rows.csv", "--json", *groups).out)
    y = own if name == "survival" else LABELS
    assert report == ft.evaluate(saved, TABLE, y, groups=own.get("query")).to_dict()
    assert report["scores"][metric] > report["baseline"][metric] + 0.05
    assert succeed("export", "m.ftree", "--format", "sql").out.startswith("WITH")
    assert "20 trees" in succeed("show", "m.ftree").out


def test_the_command_finds_outliers_without_a_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = TABLE.copy()
    table.loc[41, ["size", "home"]] = 500, "boat"
    table.to_csv("rows.csv", index=False)
    lines = succeed("fit", "rows.csv", "--task", "outliers", "--save", "m.ftree").out.splitlines()
    first = lines[[line.split()[:2] for line in lines].index(["row", "score"]) + 1]
    assert first.split()[0] == "42"
    assert "one --target" in refusal("evaluate", "m.ftree", "rows.csv")
    assert "--target" in refusal("fit", "rows.csv")
    assert "--groups" in refusal("fit", "rows.csv", "-t", "size", "--task", "ranking")
    assert "--event" in refusal("fit", "rows.csv", "-t", "size", "--task", "survival")
