"""Race fasttree against its peers and print the tables in docs/benchmarks.md.

Every library gets two threads. Times are medians of runs taken in turn, through the public
call. Models are fitted on four fifths of a table and scored on the rest.
"""

import argparse
import importlib

from benchmarks import datasets

RACES = {
    "fit": "cart",
    "predict": "cart",
    "small": "small",
    "c45": "c45",
    "forest": "forest",
    "forest_predict": "forest",
    "extra_trees": "forest",
    "adaboost": "adaboost",
    "boosting": "boosting",
    "boosting_defaults": "boosting",
    "dependent_rows": "dependent",
    "shap": "shap",
    "scale": "scale",
    "boosting_scale": "scale",
    "forest_scale": "forest_scale",
    "recall": "recall",
    "recall_scale": "recall",
    "wide": "wide",
    "command_line": "wide",
    "afterwards": "wide",
    "dask": "distributed",
    "spark_tree": "distributed",
    "spark_forest": "distributed",
    "traffic": "distributed",
}

if __name__ == "__main__":
    tables = [*datasets.public_tables(), *datasets.GENERATED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--races", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables, metavar="NAME")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for race in arguments.races:
        module = importlib.import_module(f"races.{RACES[race]}")  # only its own peers are needed
        getattr(module, f"race_{race}")(arguments.tables, arguments.runs)
