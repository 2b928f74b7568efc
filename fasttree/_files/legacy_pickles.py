"""Open pickles from before fasttree pickled by stable names.

Those pickles name private classes that no longer exist. Each such object is unpickled to an inert
`_StandIn`. When the estimator that holds it is reached, its old attributes are converted to the
state that `pickles` defines. So this module knows the old layout, and nothing of the current one.
"""

import dataclasses
import io
import os
import pickle
import struct
import zlib
from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._pickling import find_class, is_fasttree_class
from .pickles import MODEL_KEY, set_state

_FEATURE_FIELDS = (
    *("boolean", "clock", "unit", "ignored", "categories", "omitted_kinds", "ordered", "pooled"),
    *("by_value", "counts", "unnamed_fraction"),
)
_RENAMED_CLASSES = {
    "Labels": "LabelMetrics",
    "Probabilities": "ProbabilityMetrics",
    "Rules": "RuleSequence",
    "not_fitted": "NotFittedError",
}
_RENAMED_FIELDS = {"truth": "y_true", "answers": "y_pred"}
_PUBLIC_MODULES = "audit", "backend", "distributed", "metrics", "plots"
# The attributes that a model file keeps, under the same names.
_SCALARS = "ccp_alpha_", "oob_score_", "n_iter_", "_is_logarithmic"
_ARRAYS = (
    *("estimator_weights_", "estimator_errors_", "oob_importances_", "oob_importances_std_"),
    *("_leaves", "_targets", "_target_weights"),
    *("train_loss_", "validation_loss_", "_gains", "_round_ends", "_validation"),
)


def load_pickle(path: str | os.PathLike[str]) -> Any:
    """Read a pickle that an earlier version of fasttree wrote.

    Use this for an old pickle that `pickle.load` refuses, and then save or pickle the model again.

    **A pickle can run any code when it is loaded. Load only those that you trust.**

    Parameters
    ----------
    path : str or path
        A file from `pickle.dump` or ``joblib.dump``, optionally compressed with zlib or gzip.

    Returns
    -------
    object
        Whatever was pickled. Models may be nested in containers, pipelines or other objects.

    Raises
    ------
    pickle.UnpicklingError
        If the file cannot be read as a pickle.
    """
    with open(path, "rb") as file:
        data = file.read()
    try:
        if data.startswith((b"\x78", b"\x1f\x8b")):  # no pickle starts with either
            data = zlib.decompress(data, zlib.MAX_WBITS | 32)  # 32 accepts both headers
        return _Unpickler(io.BytesIO(data)).load()
    except (EOFError, LookupError, ValueError, struct.error, zlib.error) as error:
        raise pickle.UnpicklingError(
            f"cannot load {os.fspath(path)!r}: it is damaged, is not a pickle, or is compressed "
            f"with neither zlib nor gzip ({error!r})"
        ) from error


class _StandIn:
    """Records the constructor's arguments and the state of an object of an old class."""

    args: tuple[Any, ...]
    state: Any
    cell_reader = None  # a schema cached this method of each feature, so pickles look it up

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _JoblibArrayHeader:
    """Stands in for the object that joblib pickles before an array's bytes."""


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, since only it lets a subclass change what BUILD does."""

    stack: list[Any]
    dispatch: ClassVar[Any] = dict(pickle._Unpickler.dispatch)

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.file = file

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("fasttree."):
            return _find_by_name(module, name) or type(name, (_StandIn,), {})
        if (module, name) == ("joblib.numpy_pickle", "NumpyArrayWrapper"):
            return _JoblibArrayHeader
        return super().find_class(module, name)

    def load_build(self) -> None:
        """Set an object's state. Both are on top of the stack."""
        target, state = self.stack[-2:]
        if isinstance(target, _JoblibArrayHeader):
            self.stack[-2:] = [self._read_joblib_array(state)]
            return
        if any(map(is_fasttree_class, type(target).__mro__)) and not isinstance(target, _StandIn):
            self.stack[-1] = state = _convert_state(target, state)
            if isinstance(state, dict) and any(isinstance(v, _StandIn) for v in state.values()):
                raise pickle.UnpicklingError(
                    f"a {type(target).__name__} holds private objects of fasttree that cannot be "
                    "converted. Open it with pickle.load, under the version that wrote it"
                )
        super().load_build()  # type: ignore[misc]

    dispatch[pickle.BUILD[0]] = load_build

    def _read_joblib_array(self, header: dict[str, Any]) -> Any:
        """Joblib writes an array's bytes straight after its header, outside the pickle stream."""
        if header["dtype"].hasobject:
            return _Unpickler(self.file).load()
        if header.get("numpy_array_alignment_bytes"):
            self.file.read(self.file.read(1)[0])
        array = np.empty(header["shape"], header["dtype"], header["order"])
        self.file.readinto(array.ravel("K").view(np.uint8).data)
        return array


def _find_by_name(module: str, name: str) -> Any:
    """A public class or function, or a class with a stable name, wherever it has moved; or None."""
    package = module.split(".")[1]
    public = import_module(f"fasttree.{package}" if package in _PUBLIC_MODULES else "fasttree")
    return find_class(_RENAMED_CLASSES.get(name, name)) or getattr(public, name, None)


def _convert_state(target: Any, state: Any) -> Any:
    """A state that is already in the current form is returned unchanged."""
    if isinstance(state, tuple) and isinstance(state[0], _StandIn):
        return _convert_predictor(*state)
    if isinstance(state, tuple) and isinstance(state[0], dict):  # with a subclass's __slots__
        state = state[0] | state[1]
    if not isinstance(state, dict):
        return state
    if isinstance(state.get("_matcher"), _StandIn):
        return _convert_rule_list(state)
    if isinstance(state.get("_schema"), _StandIn):
        set_state(target, _convert_estimator(state))
        return dict(vars(target))  # for any __setstate__ of a user's subclass
    if dataclasses.is_dataclass(target) and is_fasttree_class(type(target)):
        return {_RENAMED_FIELDS.get(k) or k.lstrip("_"): value for k, value in state.items()}
    return state


def _convert_estimator(old: dict[str, Any]) -> dict[str, Any]:
    scalars = {name: old[name] for name in _SCALARS if name in old}
    arrays = {name: old[name] for name in _ARRAYS if name in old}
    if "tree_" in old:
        trees = [old.pop("tree_")]
    elif "_grove" in old:
        trees = old.pop("_grove").args[0]
    else:
        trees, arrays = [], _convert_recall_state(**old.pop("_state").state)
    unsaved = {}
    if "_bags" in old:
        unsaved["row_samples"] = [bag and bag.state for bag in old.pop("_bags")]
    if "_fitted_constraints" in old:
        unsaved["monotonic_cst"] = old.pop("_fitted_constraints")
    contents = _convert_trees(old.pop("_schema"), trees)
    contents |= {"classes": old.get("classes_"), "scalars": scalars, "arrays": arrays}
    private = {name for name in (*_SCALARS, *_ARRAYS) if name.startswith("_")}
    attributes = {name: value for name, value in old.items() if name not in private}
    return attributes | {MODEL_KEY: contents | {"rules": [], "unsaved": unsaved}}


def _convert_recall_state(
    encoding: _StandIn, learner: _StandIn, seed: int, n_rows: float, mean_weight: float
) -> dict[str, NDArray[Any]]:
    return {
        "seed": np.array([seed], np.uint64).view(np.int64),
        "rows": np.array([n_rows, mean_weight], np.float64),
        **{name: encoding.state[name] for name in ("places", "scales", "category_features")},
        **learner.args[0],
    }


def _convert_predictor(
    schema: _StandIn, trees: Any, average: bool, votes: Any, n_jobs: int | None
) -> dict[str, Any]:
    if votes is None:
        aggregation = "mean" if average else "sum"
    else:
        aggregation = "vote" if average else "vote_sum"
    model = {"classes": None, "aggregation": aggregation, "tree_weights": votes, "link": "identity"}
    return _convert_trees(schema, trees) | model | {"n_jobs": n_jobs}


def _convert_rule_list(old: dict[str, Any]) -> dict[str, Any]:
    tree, nodes, conditions = old["_matcher"].args
    indices = old["_answers"].astype(np.int64)
    return _convert_trees(old["_schema"], [tree]) | {
        "classes": old["classes_"],
        "scalars": {},
        "arrays": {"nodes": nodes, "conditions": conditions, "class_indices": indices},
        "rules": [rule.__getstate__() for rule in (*old["_rules"], old["_otherwise"])],
        "unsaved": {},
        "n_jobs": old["_n_jobs"],
    }


def _convert_trees(schema: _StandIn, trees: Sequence[Any] | _StandIn) -> dict[str, Any]:
    """Trees and their schema, as a pickle of format 3 holds them."""
    old = schema.state
    packed: dict[str, Any] = {"version": 3, "trees": trees, "derived": None}
    if isinstance(trees, _StandIn):
        names = "arrays", "sizes", "n_features", "n_values"
        packed["trees"] = dict(zip(names, trees.args, strict=True))
    if old["derived"] is not None:
        names = "sources", "starts", "keys", "values"
        packed["derived"] = dict(zip(names, old["derived"].args, strict=True))
    return packed | {
        "names": old["names"],
        "features": list(map(_convert_feature, old["features"])),
        "missing_markers": old["gap_marks"],
        "nonempty_columns": old.get("occupied"),
    }


def _convert_feature(feature: _StandIn) -> dict[str, Any] | None:
    old, kind = feature.state, type(feature).__name__.removesuffix("Feature").lower()
    fields = {"kind": kind, **{name: old[name] for name in _FEATURE_FIELDS if name in old}}
    if kind == "category":
        fields.setdefault("by_value", True)  # as in model files of formats 1 and 2
    if text_format := old.get("text_format"):
        fields["text_format"] = {k: v for k, v in text_format.state.items() if k[0] != "_"}
    return None if fields == {"kind": "number", "boolean": False} else fields
