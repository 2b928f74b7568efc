"""A report that is scored in batches of rows equals the one that is scored at once."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifier

import fasttree as ft
from fasttree._evaluation import batched

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 3)), columns=list("abc"))
Y = np.rint(2 * X["a"] + RNG.normal(size=600)).to_numpy(int)
FOREST = ft.RandomForestClassifier(4, max_depth=4, random_state=0).fit(X[:200], Y[:200])


def force_batches(monkeypatch):
    monkeypatch.setattr(batched, "_CELLS_PER_BATCH", 500)
    monkeypatch.setattr(batched, "_MAX_UNBATCHED_CLASSES", 2)


@pytest.mark.parametrize("weights", [None, RNG.lognormal(size=600) * (Y != 2)], ids=["", "weights"])
@pytest.mark.parametrize(
    "model",
    [FOREST, FOREST.predict_proba, RidgeClassifier().fit(X, Y)],
    ids=["model", "method", "labels"],
)
def test_batches_change_no_score(monkeypatch, model, weights):
    y = np.where(Y == 0, 99, Y)  # one class that the model lacks, and one that no row has
    whole = ft.evaluate(model, X, y, sample_weight=weights)
    force_batches(monkeypatch)
    report = pickle.loads(pickle.dumps(ft.evaluate(model, X, y, sample_weight=weights)))
    assert report.scores == pytest.approx(whole.scores)
    assert report.baseline == pytest.approx(whole.baseline)
    for name, values in whole.per_class.items():
        assert_allclose(report.per_class[name], values, err_msg=name)


def test_errors_of_batched_reports_name_the_cause(monkeypatch):
    force_batches(monkeypatch)
    with pytest.raises(ValueError, match="too many to keep"):
        _ = ft.evaluate(FOREST, X, Y).roc_curves
    with pytest.raises(ValueError, match="X has 600 rows, but y has 500"):
        ft.evaluate(FOREST, X, Y[:500])


def test_many_classes_take_less_memory_than_their_probabilities():
    y = np.arange(9000) % 3000
    model = ft.DecisionTreeClassifier().fit(y[:, None], y)
    tracemalloc.start()
    report = ft.evaluate(model, y[:, None], y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report["accuracy"], report["roc_auc"]) == (1, pytest.approx(1))
    assert peak < 8 * 9000 * 3000 / 2
