"""The Titanic's passengers as distributed: ids, names, tickets and cabins do no harm."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold

import fasttree as ft
from helpers.tables import data_file


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize(
    ("model", "min_score", "n_seeds"),
    [
        (ft.C45Classifier(), 0.80, 5),
        (ft.DecisionTreeClassifier(ccp_alpha="cv"), 0.80, 5),
        (ft.DecisionTreeClassifier(ccp_alpha="cv_1se"), 0.80, 5),
        (ft.RandomForestClassifier(random_state=0), 0.81, 2),
        (ft.GradientBoostingClassifier(random_state=0), 0.82, 2),
    ],
    ids=repr,
)
def test_the_raw_table_scores_as_well_as_a_tidied_one(model, min_score, n_seeds):
    whole = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = whole.pop("Survived").to_numpy()
    has_cabin = whole["Cabin"].notna()  # which is all that a model keeps of that column
    tidy = whole.drop(columns=["PassengerId", "Name", "Ticket"]).assign(Cabin=has_cabin)
    seeds = (
        RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=i) for i in range(n_seeds)
    )
    folds = [fold for seed in seeds for fold in seed.split(whole, y)]
    scores = [
        np.mean([model.fit(X.iloc[a], y[a]).score(X.iloc[b], y[b]) for a, b in folds])
        for X in (whole, tidy)
    ]
    assert scores[0] >= max(min_score, scores[1] - 0.01)
