"""Compare fasttree with other libraries, by the method in docs/benchmarks.md.

The results are printed. With --save they also replace those in results.json, from which render.py
writes the manual's figures.
"""

import argparse
import importlib

import results
from benchmarks import datasets

# Each module of comparisons/ has a generator of reports, `compare_NAME`, for each of its names.
MODULES = {
    "cart": "fit predict",
    "c45": "c45",
    "lookahead": "lookahead lookahead_defaults",
    "forest": "forest forest_predict extra_trees",
    "adaboost": "adaboost",
    "isolation": "isolation isolation_quality",
    "boosting": "boosting boosting_onedal boosting_defaults",
    "many_classes": "many_classes",
    "wide": "wide",
    "listwise": "ranking ranking_defaults survival survival_defaults",
    "dependent": "dependent_rows",
    "imported": "imported own_compiled",
    "onnx": "onnx",
    "shap": "shap",
    "shap_kinds": "shap_interactions shap_interventional",
    "recall": "recall recall_scaling",
    "distributed": "dask dask_passes spark_tree spark_forest traffic",
    "inputs": "inputs command_line large_tree",
    "small": "small",
    "sweep": "sweep",
    "scaling": "scaling boosting_scaling",
    "forest_scaling": "forest_scaling",
    "many_cores": "many_cores",
    "intervals": "intervals",
    "audits": "influence influence_speed primaries extraction surrogates",
    "breiman": "breiman",
}
COMPARISONS = {name: module for module, names in MODULES.items() for name in names.split()}


def main():
    names = datasets.all_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparisons", nargs="*", help=f"by default all: {' '.join(COMPARISONS)}")
    parser.add_argument("--datasets", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--save", metavar="HARDWARE", help="a description of this machine")
    arguments = parser.parse_args()
    if unknown := set(arguments.comparisons) - set(COMPARISONS):
        parser.error(f"unknown comparisons: {' '.join(sorted(unknown))}")
    if arguments.save and (arguments.datasets != names or not datasets.public_datasets()):
        parser.error("--save needs all the datasets: set FASTTREE_DATA, and omit --datasets")
    for name in arguments.comparisons or COMPARISONS:
        # Imported here so that only the libraries of the chosen comparisons have to be installed.
        module = importlib.import_module(f"comparisons.{COMPARISONS[name]}")
        for report in getattr(module, f"compare_{name}")(arguments.datasets, arguments.runs):
            if arguments.save:
                results.save(report, name, arguments.save)


if __name__ == "__main__":
    main()
