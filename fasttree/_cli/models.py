"""Build an estimator from ``--model`` and ``--set``."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any

import fasttree as ft

from .._estimators.unknown_parameters import advice
from .terminal import quote, quote_names, suggestion

MODELS = {
    "tree": "DecisionTree",
    "lookahead": "LookaheadTree",
    "c45": "C45",
    "id3": "ID3",
    "forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "bagging": "Bagging",
    "adaboost": "AdaBoost",
    "boosting": "GradientBoosting",
    "recall-tree": "RecallTree",
    "isolation-forest": "IsolationForest",
}
_SUFFIXES = {
    "classification": "Classifier",
    "regression": "Regressor",
    "ranking": "Ranker",
    "survival": "Survival",
    "outliers": "",
}
TASKS = tuple(_SUFFIXES)
_DEFAULT_MODELS = {"ranking": "boosting", "survival": "boosting", "outliers": "isolation-forest"}
_CONSTANTS = {"true": True, "false": False, "none": None}


def find_estimator_classes(name: str) -> dict[str, Any]:
    """The estimator class for each task that a model supports, by its short or class name."""
    wanted = MODELS.get(name.lower(), name).lower().replace("-", "").replace("_", "")
    classes = {
        task: getattr(ft, family + suffix)
        for family in MODELS.values()
        for task, suffix in _SUFFIXES.items()
        if wanted in (family.lower(), (family + suffix).lower()) and family + suffix in dir(ft)
    }
    if not classes:
        hint = suggestion(name, MODELS) or f"The models are {quote_names(MODELS)}"
        raise ValueError(f"there is no model {quote(name)}. {hint}")
    return classes


def resolve_model_and_task(options: Namespace) -> None:
    """Fill in ``--model``, and a ``--task`` that the other options imply."""
    named = list(find_estimator_classes(options.model)) if options.model else []
    if not options.task and options.event:
        options.task = "survival"
    elif not options.task and len(named) == 1 and named[0] in _DEFAULT_MODELS:
        options.task = named[0]
    options.model = options.model or _DEFAULT_MODELS.get(options.task, "tree")
    if not options.target and options.task != "outliers":
        raise ValueError("pass --target COLUMN, the column to predict, or --task outliers")
    if options.event and options.task != "survival":
        raise ValueError(f"--event is for survival, not for --task {options.task}")
    if options.task == "survival" and not options.event:
        raise ValueError("survival needs --event COLUMN, beside the time as --target")
    if options.task == "ranking" and not options.groups:
        raise ValueError("ranking needs --groups COLUMN, the id of each row's query")
    if options.task in _DEFAULT_MODELS and len(options.target) > 1:
        raise ValueError(f"{options.task} takes one --target")


def make_estimator(name: str, task: str, settings: Iterable[str]) -> Any:
    """An estimator with a fixed seed and, if it is a CART tree, cross-validated pruning."""
    model = _default_estimator(name, task)
    defaults: dict[str, object] = {"random_state": 0}
    if type(model).__name__.startswith(MODELS["tree"]):
        defaults["ccp_alpha"] = "cv_1se"
    model.set_params(**{key: defaults[key] for key in defaults.keys() & model.get_params()})

    params = dict(map(_read_setting, settings))
    if "estimator" in model.get_params() and any(key.startswith("estimator") for key in params):
        model.set_params(estimator=_default_estimator(str(params.pop("estimator", "tree")), task))
    for key in params:
        if key.endswith("categorical_features"):
            raise ValueError(f"use --categorical COLUMN in place of --set {key}")
        if key not in model.get_params():
            raise ValueError(_explain_unknown(model, key))
    return model.set_params(**params)


def _explain_unknown(model: Any, key: str) -> str:
    if key.startswith("estimator__") and hasattr(model, "estimator"):
        model, key = model.estimator, key.removeprefix("estimator__")
    known = model.get_params()
    hint = advice(type(model), key) or suggestion(key, known) or f"It has {', '.join(known)}"
    return f"{type(model).__name__} has no parameter {quote(key)}. {hint}"


def _default_estimator(name: str, task: str) -> Any:
    classes = find_estimator_classes(name)
    if task not in classes:
        raise ValueError(f"the model {quote(name)} cannot do {task}; choose another, or a --task")
    return classes[task]()


def _read_setting(setting: str) -> tuple[str, object]:
    """The value is a Python literal, or else a word."""
    from ast import literal_eval

    key, equals, text = map(str.strip, setting.partition("="))
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, such as max_depth=4; got {quote(setting)}")
    try:
        value = literal_eval(text)
    except (SyntaxError, ValueError):
        value = _CONSTANTS.get(text.lower(), text)
    return key.replace("-", "_"), value
