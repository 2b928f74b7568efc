"""Fast, exact decision trees for raw tables."""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

if _find_spec("fasttree._core._cython") is None:
    raise ImportError(
        "fasttree's compiled core is missing: this is a source tree that has not been built. "
        "Run `pip install -e .` in the folder that holds pyproject.toml, or run `pip install .` "
        "there and start Python from another folder."
    )

from ._errors import IgnoredColumnsWarning, ModelFileError, NotFittedError, UnseenCategoriesWarning
from ._version import __version__

# Imported on first use, so that a program pays only for what it needs.
_MODULE_OF_NAME = {
    "AdaBoostClassifier": "._estimators.ensemble.adaboost",
    "AdaBoostRegressor": "._estimators.ensemble.adaboost",
    "BaggingClassifier": "._estimators.ensemble.bagging",
    "BaggingRegressor": "._estimators.ensemble.bagging",
    "C45Classifier": "._estimators.tree.c45",
    "DecisionTreeClassifier": "._estimators.tree.cart",
    "DecisionTreeRegressor": "._estimators.tree.cart",
    "ExtraTreesClassifier": "._estimators.ensemble.forest",
    "ExtraTreesRegressor": "._estimators.ensemble.forest",
    "GradientBoostingClassifier": "._estimators.boosting.estimators",
    "GradientBoostingRegressor": "._estimators.boosting.estimators",
    "ID3Classifier": "._estimators.tree.id3",
    "RandomForestClassifier": "._estimators.ensemble.forest",
    "RandomForestRegressor": "._estimators.ensemble.forest",
    "RecallTreeClassifier": "._estimators.recall_tree",
    "Rule": "._rules.rule",
    "RuleList": "._rules.rule_list",
    "Tree": "._tree.tree",
    "describe": "._evaluation.description",
    "evaluate": "._evaluation.report",
    "folds": "._evaluation.splitting",
    "get_include": ".backend._include",
    "load": "._files.loading",
    "load_pickle": "._files.legacy_pickles",
    "partial_dependence": "._explain.partial_dependence",
    "permutation_importance": "._explain.permutation_importance",
    "reconstruct": "._pickling",
    "train_test_split": "._evaluation.splitting",
}
_SUBMODULES = ("audit", "backend", "distributed", "metrics", "plots")

if TYPE_CHECKING:
    from . import audit, backend, distributed, metrics, plots
    from ._estimators.boosting.estimators import (
        GradientBoostingClassifier,
        GradientBoostingRegressor,
    )
    from ._estimators.ensemble.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from ._estimators.ensemble.bagging import BaggingClassifier, BaggingRegressor
    from ._estimators.ensemble.forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from ._estimators.recall_tree import RecallTreeClassifier
    from ._estimators.tree.c45 import C45Classifier
    from ._estimators.tree.cart import DecisionTreeClassifier, DecisionTreeRegressor
    from ._estimators.tree.id3 import ID3Classifier
    from ._evaluation.description import describe
    from ._evaluation.report import evaluate
    from ._evaluation.splitting import folds, train_test_split
    from ._explain.partial_dependence import partial_dependence
    from ._explain.permutation_importance import permutation_importance
    from ._files.legacy_pickles import load_pickle
    from ._files.loading import load
    from ._pickling import reconstruct
    from ._rules.rule import Rule
    from ._rules.rule_list import RuleList
    from ._tree.tree import Tree
    from .backend._include import get_include
else:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f".{name}", __name__)
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
        module = _import_module(_MODULE_OF_NAME[name], __name__)
        return globals().setdefault(name, getattr(module, name))


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "IgnoredColumnsWarning",
    "ModelFileError",
    "NotFittedError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RecallTreeClassifier",
    "Rule",
    "RuleList",
    "Tree",
    "UnseenCategoriesWarning",
    "__version__",
    "audit",
    "backend",
    "describe",
    "distributed",
    "evaluate",
    "folds",
    "get_include",
    "load",
    "load_pickle",
    "metrics",
    "partial_dependence",
    "permutation_importance",
    "plots",
    "reconstruct",
    "train_test_split",
]
