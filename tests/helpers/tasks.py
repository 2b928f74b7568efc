"""The ranker, the survival model and the isolation forest, fitted to labels of 0 and 1."""

import numpy as np
import pandas as pd

import fasttree as ft

MODELS = {
    "ranker": ft.GradientBoostingRanker(n_estimators=20),
    "survival": ft.GradientBoostingSurvival(n_estimators=20),
    "isolation": ft.IsolationForest(n_estimators=20, random_state=0),
}


def fit(model, X, y, weights=None):
    """A row labelled 1 is the more relevant, or has the earlier event."""
    if isinstance(model, ft.GradientBoostingRanker):
        return model.fit(X, y, weights, groups=np.arange(len(y)) // 20)
    if isinstance(model, ft.GradientBoostingSurvival):
        return model.fit(X, pd.DataFrame({"time": abs(2 - y), "event": True}), weights)
    return model.fit(X, sample_weight=weights)


def scores_of(model, X):
    """Higher for a more relevant row, a higher risk or a more unusual row."""
    return -model.score_samples(X) if isinstance(model, ft.IsolationForest) else model.predict(X)
