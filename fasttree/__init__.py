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

# Each name is imported on first use, so that a program pays only for what it needs. Type checkers
# and editors read the imports below instead, in which `as` marks a name as public.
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
    "GradientBoostingRanker": "._estimators.boosting.ranker",
    "GradientBoostingRegressor": "._estimators.boosting.estimators",
    "GradientBoostingSurvival": "._estimators.boosting.survival",
    "ID3Classifier": "._estimators.tree.id3",
    "IgnoredColumnsWarning": "._errors",
    "ImportedClassifier": "._estimators.imported",
    "ImportedRegressor": "._estimators.imported",
    "IsolationForest": "._estimators.isolation.forest",
    "LookaheadTreeClassifier": "._estimators.tree.lookahead",
    "LookaheadTreeRegressor": "._estimators.tree.lookahead",
    "ModelFileError": "._errors",
    "NotFittedError": "._errors",
    "RandomForestClassifier": "._estimators.ensemble.forest",
    "RandomForestRegressor": "._estimators.ensemble.forest",
    "RecallTreeClassifier": "._estimators.recall_tree",
    "Rule": "._rules.rule",
    "RuleList": "._rules.rule_list",
    "Tree": "._tree.tree",
    "UnseenCategoriesWarning": "._errors",
    "__version__": "._version",
    "describe": "._evaluation.description",
    "evaluate": "._evaluation.evaluate",
    "folds": "._evaluation.splitting",
    "from_model": "._importing.from_model",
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
    from . import audit as audit
    from . import backend as backend
    from . import distributed as distributed
    from . import metrics as metrics
    from . import plots as plots
    from ._errors import IgnoredColumnsWarning as IgnoredColumnsWarning
    from ._errors import ModelFileError as ModelFileError
    from ._errors import NotFittedError as NotFittedError
    from ._errors import UnseenCategoriesWarning as UnseenCategoriesWarning
    from ._estimators.boosting.estimators import (
        GradientBoostingClassifier as GradientBoostingClassifier,
    )
    from ._estimators.boosting.estimators import (
        GradientBoostingRegressor as GradientBoostingRegressor,
    )
    from ._estimators.boosting.ranker import GradientBoostingRanker as GradientBoostingRanker
    from ._estimators.boosting.survival import GradientBoostingSurvival as GradientBoostingSurvival
    from ._estimators.ensemble.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from ._estimators.ensemble.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from ._estimators.ensemble.bagging import BaggingClassifier as BaggingClassifier
    from ._estimators.ensemble.bagging import BaggingRegressor as BaggingRegressor
    from ._estimators.ensemble.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from ._estimators.ensemble.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from ._estimators.ensemble.forest import RandomForestClassifier as RandomForestClassifier
    from ._estimators.ensemble.forest import RandomForestRegressor as RandomForestRegressor
    from ._estimators.imported import ImportedClassifier as ImportedClassifier
    from ._estimators.imported import ImportedRegressor as ImportedRegressor
    from ._estimators.isolation.forest import IsolationForest as IsolationForest
    from ._estimators.recall_tree import RecallTreeClassifier as RecallTreeClassifier
    from ._estimators.tree.c45 import C45Classifier as C45Classifier
    from ._estimators.tree.cart import DecisionTreeClassifier as DecisionTreeClassifier
    from ._estimators.tree.cart import DecisionTreeRegressor as DecisionTreeRegressor
    from ._estimators.tree.id3 import ID3Classifier as ID3Classifier
    from ._estimators.tree.lookahead import LookaheadTreeClassifier as LookaheadTreeClassifier
    from ._estimators.tree.lookahead import LookaheadTreeRegressor as LookaheadTreeRegressor
    from ._evaluation.description import describe as describe
    from ._evaluation.evaluate import evaluate as evaluate
    from ._evaluation.splitting import folds as folds
    from ._evaluation.splitting import train_test_split as train_test_split
    from ._explain.partial_dependence import partial_dependence as partial_dependence
    from ._explain.permutation_importance import permutation_importance as permutation_importance
    from ._files.legacy_pickles import load_pickle as load_pickle
    from ._files.loading import load as load
    from ._importing.from_model import from_model as from_model
    from ._pickling import reconstruct as reconstruct
    from ._rules.rule import Rule as Rule
    from ._rules.rule_list import RuleList as RuleList
    from ._tree.tree import Tree as Tree
    from ._version import __version__ as __version__
    from .backend._include import get_include as get_include
else:
    __all__ = sorted([*_MODULE_OF_NAME, *_SUBMODULES])

    def __dir__() -> list[str]:
        return __all__

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f".{name}", __name__)
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module 'fasttree' has no attribute {name!r}")
        module = _import_module(_MODULE_OF_NAME[name], __name__)
        return globals().setdefault(name, getattr(module, name))
