"""A quick model of each family, with the options that allocate most, and rows for it."""

from functools import partial

import numpy as np

import fasttree as ft

METHODS = "predict", "shap_values", "predict_quantiles"
CODED = {"categorical_features": [2, 3]}
FEW = {"n_estimators": 3, "random_state": 0, **CODED}
FAMILIES = {
    "cart": partial(ft.DecisionTreeClassifier, max_depth=6, ccp_alpha=1e-6, **CODED),
    "lookahead": partial(ft.LookaheadTreeClassifier, max_leaf_nodes=5, **CODED),
    "c45": partial(ft.C45Classifier, max_depth=3, **CODED),
    "id3": partial(ft.ID3Classifier, max_depth=2, **CODED),
    "forest": partial(
        ft.RandomForestRegressor, max_depth=4, oob_score=True, keep_targets=True, **FEW
    ),
    "extra trees": partial(ft.ExtraTreesClassifier, max_depth=4, **FEW),
    "bagging": partial(ft.BaggingClassifier, ft.C45Classifier(max_depth=2), **FEW),
    "adaboost": partial(ft.AdaBoostClassifier, **FEW),
    "boosting": partial(
        ft.GradientBoostingClassifier, max_leaf_nodes=6, target_statistics=True, **FEW
    ),
    "averaged boosting": partial(
        ft.GradientBoostingRegressor, learning_rate=1.0, n_iter_no_change=1, random_state=0
    ),
    "recall tree": partial(
        ft.RecallTreeClassifier, n_passes=1, max_candidates=2, random_state=0, **CODED
    ),
}


def problem(n_rows):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(n_rows, 2)), rng.integers(0, [4, 40, 9], (n_rows, 3))]
    y = (X[:, 0] > 0) + (X[:, 3] % 2 == 0).astype(int) + (rng.random(n_rows) < 0.2)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y
