"""Pickling by stable names, so that a pickle does not depend on which module defines a class."""

import dataclasses
from importlib import import_module
from typing import Any, SupportsIndex, TypeVar

_Class = TypeVar("_Class", bound=type)

# The picklable classes that `fasttree` does not export. Pickles hold these names, so a name must
# stay even if its class moves.
MODULE_OF_CLASS = {
    "ClassificationReport": "._evaluation.report",
    "ColumnSummary": "._evaluation.description",
    "ConfusionMatrix": ".metrics",
    "Description": "._evaluation.description",
    "Extraction": ".audit",
    "IndirectInfluence": ".audit",
    "LabelMetrics": ".metrics._classification",
    "MultiLabelReport": "._evaluation.multilabel_report",
    "OutlierReport": "._evaluation.outlier_report",
    "PartialDependence": "._explain.partial_dependence",
    "PermutationImportance": "._explain.permutation_importance",
    "Predictor": ".backend",
    "ProbabilityMetrics": ".metrics._probabilities",
    "PruningPath": "._estimators.tree.base",
    "RankingReport": "._evaluation.listwise_report",
    "RegressionReport": "._evaluation.report",
    "RocCurve": ".metrics",
    "RoundInfo": "._estimators.boosting.callbacks",
    "RuleSequence": "._rules.rule",
    "SurvivalReport": "._evaluation.listwise_report",
}


def find_class(name: str) -> Any:
    """The class that pickles and model files call ``name``, or None."""
    found = getattr(import_module(MODULE_OF_CLASS.get(name, "."), "fasttree"), name, None)
    return found if isinstance(found, type) else None


def reconstruct(name: str, *args: Any) -> Any:
    """Create the object that a pickle then fills in.

    Every pickle of a fasttree object refers to this function. There is no need to call it.

    Parameters
    ----------
    name : str
        The name of the object's class.
    *args
        Passed to the class's ``__new__``.

    Returns
    -------
    object
    """
    if (cls := find_class(name)) is None:
        raise ValueError(f"this version of fasttree has no {name}")
    return cls.__new__(cls, *args)


reconstruct.__module__ = "fasttree"


def pickled_by_name(cls: _Class) -> _Class:
    """Make pickles of a class, and of its subclasses in fasttree, refer to `reconstruct`.

    A dataclass without its own ``__getstate__`` is pickled as its fields, named without any leading
    underscore, and so without its cached properties. Put this above ``@dataclass``.
    """
    methods: dict[str, Any] = {"__reduce_ex__": _reduce_by_name}
    if dataclasses.is_dataclass(cls) and "__getstate__" not in vars(cls):
        methods |= {"__getstate__": _get_fields, "__setstate__": _set_fields}
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls


def use_public_module(cls: _Class) -> _Class:
    """Name a class by where users import it, since skops and pickle record its module."""
    if cls.__name__ in import_module("fasttree").__all__:
        cls.__module__ = "fasttree"
    return cls


def is_fasttree_class(cls: type) -> bool:
    """Whether fasttree defines it, as opposed to a user."""
    return cls.__module__.partition(".")[0] == "fasttree"


def _reduce_by_name(self: object, protocol: SupportsIndex) -> Any:
    reduced = object.__reduce_ex__(self, 2)  # (copyreg.__newobj__, (class, *args), state, ...)
    if not is_fasttree_class(type(self)):
        return reduced
    return reconstruct, (type(self).__name__, *reduced[1][1:]), *reduced[2:]


def _get_fields(self: Any) -> dict[str, Any]:
    return {f.name.lstrip("_"): getattr(self, f.name) for f in dataclasses.fields(self)}


def _set_fields(self: Any, state: dict[str, Any]) -> None:
    for field in dataclasses.fields(self):
        key = field.name.lstrip("_")
        if key in state or field.default is dataclasses.MISSING:  # an old pickle lacks new fields
            vars(self)[field.name] = state[key]
