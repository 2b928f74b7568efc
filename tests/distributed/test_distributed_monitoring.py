"""A distributed fit follows `tol`, and refuses what must run after each round."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree.distributed import _boosting
from fasttree.distributed._api import fit_frame
from helpers.partitioned import InProcessFrame

X = np.random.default_rng(0).normal(size=(600, 2))
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(y=X.sum(axis=1))
FRAME = InProcessFrame([TABLE[:300], TABLE[300:]])


@pytest.mark.parametrize("max_work", [0, _boosting.MAX_WORK_FOR_ONE_WORKER])
def test_tol_stops_the_fit(max_work, monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", max_work)
    model = ft.GradientBoostingRegressor(n_estimators=99, n_iter_no_change=2, tol=0.1)
    losses = fit_frame(model, FRAME, "y", None, None).validation_loss_
    gains = losses[:-2] - np.minimum(losses[1:-1], losses[2:])
    assert gains[-1] <= 0.1 < gains[:-1].min()
    assert_array_equal(model.validation_history_[0]["loss"], losses)


@pytest.mark.parametrize("params", [{"scoring": "mae"}, {"scoring": None}, {"callbacks": [print]}])
def test_scoring_and_callbacks_are_refused_by_name(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))}=.* in a distributed fit"):
        ft.distributed.fit(ft.GradientBoostingRegressor(**params), FRAME, "y")
