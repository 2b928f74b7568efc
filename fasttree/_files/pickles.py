"""The state in a pickle: a model file's contents, as built-in containers and NumPy arrays.

Unlike a file, a pickle keeps every category and accepts any Python object as a label or a name. It
is trusted input, so its trees are not checked against its schema.
"""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

from .._data.features.feature_types import NUMBER
from .._data.features.generated import GeneratedFeatures
from .._data.features.target_encoding import DerivedFeatures
from .._data.imported_schema import ImportedSchema
from .._data.multilabel import MultiLabel
from .._data.schema import Schema
from .._model.tree_model import TreeModel
from .._pickling import is_fasttree_class
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .contents import VERSION, Contents, feature_from_dict, feature_to_dict

MODEL_KEY = "fasttree model"  # not an identifier, so that it cannot clash with an attribute
_CONTENTS_FIELDS = "classes", "scalars", "arrays", "rules", "unsaved", "fitted_params"
_MODEL_FIELDS = "classes", "aggregation", "tree_weights", "link", "quantiles", "link_scale"


def get_state(estimator: Any) -> dict[str, Any]:
    """An estimator's attributes, with its contents in place of fasttree's private ones."""
    state, slots = dict(vars(estimator)), object.__getstate__(estimator)
    if isinstance(slots, tuple):
        state |= slots[1]
    own_classes = list(filter(is_fasttree_class, type(estimator).__mro__))
    if type(estimator).__setstate__ is not own_classes[0].__setstate__:  # type: ignore[attr-defined]
        return state  # a subclass that restores itself expects only attributes
    declared = (name for cls in own_classes for name in inspect.get_annotations(cls))
    private = {name for name in declared if name.startswith("_") and name in state}
    private.discard("_metadata_request")  # scikit-learn's own name
    if private:
        state = {name: value for name, value in state.items() if name not in private}
        state[MODEL_KEY] = pack_contents(estimator._to_contents())
    return state


def set_state(estimator: Any, state: dict[str, Any]) -> None:
    """The inverse of `get_state`."""
    attributes = {name: value for name, value in state.items() if name != MODEL_KEY}
    own_class: Any = next(filter(is_fasttree_class, type(estimator).__mro__))
    vars(estimator).update(own_class._defaults() | attributes)  # an old pickle lacks new parameters
    if MODEL_KEY in state:
        estimator._from_contents(unpack_contents(state[MODEL_KEY], *estimator._class_and_params()))
        if "feature_names_in_" not in attributes:  # users delete it to silence scikit-learn
            vars(estimator).pop("feature_names_in_", None)
    for name, value in attributes.items():  # again, since a user may have edited a fitted attribute
        object.__setattr__(estimator, name, value)


def pack_contents(contents: Contents) -> dict[str, Any]:
    """Everything but the class's name and the parameters."""
    fields = {name: getattr(contents, name) for name in _CONTENTS_FIELDS}
    return _pack_trees(contents.schema, contents.trees) | fields | _pack_labels(contents)


def unpack_contents(state: dict[str, Any], name: str, params: dict[str, Any]) -> Contents:
    """The inverse of `pack_contents`."""
    schema, trees = _unpack_trees(state)
    fields = {field: state[field] for field in _CONTENTS_FIELDS if field in state}
    fields["multilabel"] = _unpack_labels(state)
    return Contents(name, params, schema, trees=trees, is_trusted=True, **fields)


def pack_model(model: TreeModel) -> dict[str, Any]:
    """A model without an estimator."""
    fields = {name: getattr(model, name) for name in _MODEL_FIELDS}
    return _pack_trees(model.schema, model.trees) | fields | _pack_labels(model)


def unpack_model(state: dict[str, Any]) -> TreeModel:
    """The inverse of `pack_model`."""
    fields = {name: state[name] for name in _MODEL_FIELDS if name in state}
    return TreeModel(*_unpack_trees(state), **fields, multilabel=_unpack_labels(state))


def _pack_labels(source: Contents | TreeModel) -> dict[str, Any]:
    multilabel = source.multilabel
    return {} if multilabel is None else {"multilabel": (multilabel.classes, multilabel.names)}


def _unpack_labels(state: dict[str, Any]) -> MultiLabel | None:
    return MultiLabel(*state["multilabel"]) if "multilabel" in state else None


def _pack_trees(schema: Schema, trees: Sequence[Tree]) -> dict[str, Any]:
    """Trees and the schema of their input. No array is copied."""
    packed: Any = trees
    if isinstance(trees, TreeArrays):
        packed = {field.name: getattr(trees, field.name) for field in dataclasses.fields(trees)}
    return {
        "version": VERSION,
        "names": schema.names,
        "features": [None if f is NUMBER else feature_to_dict(f) for f in schema.features],
        "derived": None if schema.derived is None else schema.derived.arrays,
        "missing_markers": schema.missing_markers,
        "nonempty_columns": schema.nonempty_columns,
        "needs_offset": schema.needs_offset,
        "generated": None if schema.generated is None else schema.generated.arrays,
        "trees": packed,
    } | ({"library": schema.library} if isinstance(schema, ImportedSchema) else {})


def _unpack_trees(state: dict[str, Any]) -> tuple[Schema, Sequence[Tree]]:
    if state["version"] > VERSION:
        raise ValueError(f"this pickle has format {state['version']}, which needs a newer fasttree")
    schema = Schema(
        state["names"],
        tuple([NUMBER if f is None else feature_from_dict(f) for f in state["features"]]),
        None if state["derived"] is None else DerivedFeatures(**state["derived"]),
        state["missing_markers"],
        state["nonempty_columns"],
        state.get("needs_offset", False),
        GeneratedFeatures(**state["generated"]) if state.get("generated") else None,
    )
    if "library" in state:
        schema = ImportedSchema(schema.names, schema.features, library=state["library"])
    trees = state["trees"]
    return schema, TreeArrays(**trees) if isinstance(trees, dict) else trees
