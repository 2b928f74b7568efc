"""Compare rule lists with pruned C4.5 trees on the 38 reference sets, by 10-fold cross-validation.

FASTTREE_DATA=folder python asv_bench/rule_lists.py
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import fasttree as ft

N_FOLDS, MAX_RULES = 10, 10
SOURCES = {"unpruned": None, "pruned": "error_based"}


def stratified_folds(y):
    shuffled = np.random.RandomState(0).permutation(len(y))
    by_class = shuffled[np.argsort(pd.factorize(y)[0][shuffled], kind="stable")]
    return np.argsort(by_class) % N_FOLDS


def measure_fold(X, y, held_out):
    train, test = (X[~held_out], y[~held_out]), (X[held_out], y[held_out])
    trees = {name: ft.C45Classifier(pruning=how).fit(*train) for name, how in SOURCES.items()}
    figures = {
        "leaves": trees["pruned"].get_n_leaves(),
        "leaves with rows": len(trees["pruned"].to_rules()),
        "tree error": 100 * (1 - trees["pruned"].score(*test)),
    }
    for name, tree in trees.items():
        rules = tree.simplify_rules(*train)
        figures |= {f"{name} rules": len(rules), f"{name} error": 100 * (1 - rules.score(*test))}
    short = trees["unpruned"].simplify_rules(*train, max_rules=MAX_RULES)
    cart = ft.DecisionTreeClassifier(max_leaf_nodes=MAX_RULES + 1).fit(*train)
    figures |= {"short rules": len(short), "short error": 100 * (1 - short.score(*test))}
    return figures | {
        "CART leaves": cart.get_n_leaves(),
        "CART error": 100 * (1 - cart.score(*test)),
    }


def measure(path):
    X = pd.read_parquet(path)
    y = X.pop("target")
    folds = stratified_folds(y)
    return pd.DataFrame(measure_fold(X, y, folds == fold) for fold in range(N_FOLDS)).mean()


def main():
    folder = Path(os.environ["FASTTREE_DATA"])
    names = json.loads((folder / "reference/j48/sizes.json").read_text())
    table = pd.DataFrame({name: measure(folder / f"data/uci/{name}.parquet") for name in names}).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(2).to_string())
    for other in ("short", "CART"):
        excess = table[f"{other} error"] - table["tree error"]
        print(f"{other}: at worst {excess.max():+.2f} points ({excess.idxmax()})")
    for source in SOURCES:
        fewer = (table[f"{source} rules"] < table["leaves"]).sum()
        excess = table[f"{source} error"] - table["tree error"]
        print(
            f"From the {source} tree: fewer rules than leaves on {fewer} of {len(table)} sets; "
            f"error {excess.mean():+.2f} points, at worst {excess.max():+.2f} ({excess.idxmax()})"
        )


if __name__ == "__main__":
    main()
