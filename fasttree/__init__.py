"""Fast, exact decision trees for raw tables."""

from importlib.util import find_spec as _find_spec

if _find_spec("fasttree._core.growth") is None:
    raise ImportError(
        "fasttree's compiled core is missing: this is a source tree that has not been built. "
        "Run `pip install -e .` in the folder that holds pyproject.toml, or run `pip install .` "
        "there and start Python from another folder."
    )

from ._errors import IgnoredColumnsWarning, ModelFileError, NotFittedError
from ._estimators.c45 import C45Classifier
from ._estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from ._estimators.id3 import ID3Classifier
from ._estimators.loading import load
from ._rules.rule import Rule
from ._rules.rule_list import RuleList
from ._tree.tree import Tree
from ._version import __version__

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ID3Classifier",
    "IgnoredColumnsWarning",
    "ModelFileError",
    "NotFittedError",
    "Rule",
    "RuleList",
    "Tree",
    "__version__",
    "load",
]
