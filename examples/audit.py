"""Two audits of a lending model, through its prediction function alone."""

import numpy as np

import fasttree as ft


def applicants(n_rows, rng):
    """Made-up people, whose district mostly follows their group."""
    group = rng.choice(["majority", "minority"], n_rows, p=[0.7, 0.3])
    in_the_east = rng.random(n_rows) < np.where(group == "minority", 0.9, 0.1)
    income = rng.lognormal(10.5, 0.4, n_rows).round()
    table = {
        "group": group,
        "district": np.where(in_the_east, "east", rng.choice(["north", "west"], n_rows)),
        "income": income,
        "birth month": rng.integers(1, 13, n_rows),
    }
    score = np.log(income) - 10.3 - 0.7 * (group == "minority") + rng.normal(0, 0.2, n_rows)
    return table, np.where(score > 0, "granted", "refused")


rng = np.random.default_rng(0)
(train, decisions), (test, test_decisions) = applicants(4000, rng), applicants(2000, rng)

del train["group"]
model = ft.DecisionTreeClassifier(min_samples_leaf=100).fit(train, decisions)

print("The model never saw the group, but the district gives it away:\n")
print(ft.audit.indirect_influence(model.predict, test, test_decisions))

print("\nWhat it takes to copy the model from its probabilities:\n")
found = ft.audit.extract_tree(model.predict_proba, train, X_test=test)
print(found)
print(f"\n{found.model.to_text(max_depth=2)}")
