"""What a model file holds, and how that maps to a JSON header and named arrays."""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from .._data.columns import NANOSECONDS, Clock
from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import (
    NUMBER,
    Feature,
    NumberFeature,
    OffsetFeature,
    TimeFeature,
    UnusedFeature,
)
from .._data.features.generated import GeneratedFeatures
from .._data.features.imported import ImportedCategoryFeature, Library, MaskedNumberFeature
from .._data.features.target_encoding import DerivedFeatures
from .._data.imported_schema import ImportedSchema
from .._data.multilabel import MultiLabel
from .._data.parsing.number_format import NumberFormat
from .._data.parsing.time_format import TimeFormat
from .._data.schema import Schema
from .._recall.omitted_categories import omit_unweighted_categories
from .._tree.layout import DTYPES, MAX_NODES, checked_copy
from .._tree.schema_check import check_trees
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .._tree.unused_categories import without_unused_categories
from .packed_trees import pack_trees, unpack_trees
from .values import from_json, to_json

VERSION = 4

_FEATURES: dict[str, type[Feature]] = {
    "number": NumberFeature,
    "time": TimeFeature,
    "category": CategoryFeature,
    "unused": UnusedFeature,
    "offset": OffsetFeature,
    "masked number": MaskedNumberFeature,
    "imported category": ImportedCategoryFeature,
}
_KINDS = {feature: kind for kind, feature in _FEATURES.items()}
_IMPORTED_FEATURES = MaskedNumberFeature, ImportedCategoryFeature
_FLAGS = "boolean", "ignored", "ordered", "pooled", "by_value"
_SUMS_OF_TREES = "GradientBoosting", "Imported"  # how their estimators' names start
_MULTILABEL_ESTIMATORS = [
    f"{family}Classifier"
    for family in ("DecisionTree", "RandomForest", "ExtraTrees", "Bagging", *_SUMS_OF_TREES)
]

# Takes the name of a member, its dtype and its length.
_ArrayReader: TypeAlias = Callable[[str, str, int], NDArray[Any]]


@dataclasses.dataclass
class Contents:
    """A fitted model as data: what `save` writes, and what a pickle holds."""

    estimator: str  # the name of the class
    params: dict[str, Any]
    schema: Schema
    classes: NDArray[Any] | None
    scalars: dict[str, float]
    trees: Sequence[Tree]
    arrays: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)
    target: str | list[str] | None = None  # the target columns, if the command line made the model
    rules: list[Any] = dataclasses.field(default_factory=list)  # the fields of each `Rule`
    unsaved: dict[str, Any] = dataclasses.field(default_factory=dict)  # kept only by pickles
    is_trusted: bool = False  # a pickle's, whose attributes a user may have edited or deleted
    fitted_params: dict[str, Any] | None = None  # boosting's `params_`
    multilabel: MultiLabel | None = None  # in place of `classes`


def encode_contents(contents: Contents) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Build the header, and the arrays by the names of their archive members."""
    schema = _without_unused(contents)
    derived = schema.derived
    groups = {"arrays": contents.arrays, "derived": {} if derived is None else derived.arrays}
    if schema.generated is not None:
        groups["generated"] = schema.generated.arrays
    header = {
        "estimator": contents.estimator,
        "params": _params_to_json(contents.params),
        "names": None if schema.names is None else to_json(list(schema.names)),
        "features": list(map(_feature_to_json, schema.features)),
        "classes": to_json(contents.classes),
        "learnt": {name: to_json(value) for name, value in contents.scalars.items()},
    }
    if schema.needs_offset:
        header["needs_offset"] = True
    if isinstance(schema, ImportedSchema):
        header["library"] = schema.library
    if contents.fitted_params is not None:
        header["fitted_params"] = _params_to_json(contents.fitted_params)
    if (multilabel := contents.multilabel) is not None:
        classes = list(map(to_json, multilabel.classes))
        header["multilabel"] = {"classes": classes, "names": to_json(multilabel.names)}
    if contents.rules:
        header["rules"] = to_json(contents.rules)
    members = {}
    if contents.trees:
        joined = TreeArrays.of(contents.trees)
        if (n_nodes := joined.sizes.sum()) > MAX_NODES:
            raise ValueError(f"the trees have {n_nodes:,} nodes; a file holds {MAX_NODES:,}")
        header["n_values"] = [joined.n_values] * len(joined)
        if contents.estimator.startswith(_SUMS_OF_TREES):
            groups["packed"] = pack_trees(joined)
        else:
            header["lengths"] = {name: joined.lengths(name).tolist() for name in DTYPES}
            members = {f"trees/{name}": joined.arrays[name] for name in DTYPES}
    for group, arrays in groups.items():
        header[group] = {name: [a.dtype.str[1:], a.shape] for name, a in arrays.items()}
        members |= {f"{group}/{name}": array for name, array in arrays.items()}
    return header, members


def _params_to_json(params: dict[str, Any]) -> dict[str, Any]:
    return {name: to_json(value) for name, value in params.items()}


def _params_from_json(data: dict[str, Any]) -> dict[str, Any]:
    return {name: from_json(value) for name, value in data.items()}


def _without_unused(contents: Contents) -> Schema:
    """The schema without the categories that cannot change a prediction."""
    if contents.trees:
        return without_unused_categories(contents.schema, contents.trees)
    return omit_unweighted_categories(contents.schema, contents.arrays)


def decode_contents(header: dict[str, Any], read_array: _ArrayReader) -> Contents:
    """The inverse of `encode_contents`. It raises if the contents are not valid."""
    features = tuple(map(_feature_from_json, header["features"]))
    names = None if header["names"] is None else tuple(from_json(header["names"]))
    if names is not None and not len(names) == len(set(names)) == len(features):
        raise ValueError("its column names do not match its features")
    classes = from_json(header["classes"])
    if classes is not None and not (isinstance(classes, np.ndarray) and classes.ndim == 1):
        raise ValueError("its classes are not an array")
    multilabel = _read_multilabel(header) if "multilabel" in header else None
    arrays, derived = (_read_group(header, read_array, group) for group in ("arrays", "derived"))
    schema = Schema(names, features, DerivedFeatures(**derived) if derived else None)
    if str(header["estimator"]).startswith("Imported"):
        if derived or header["library"] not in get_args(Library):
            raise ValueError("its columns are not those of a library that fasttree imports from")
        schema = ImportedSchema(names, features, library=header["library"])
    elif any(isinstance(feature, _IMPORTED_FEATURES) for feature in features):
        raise ValueError("its columns are those of an imported model")
    if header.get("needs_offset"):
        schema = dataclasses.replace(schema, needs_offset=True)
    if schema.derived is not None:
        n_categories = np.array([len(getattr(feature, "categories", ())) for feature in features])
        if not schema.derived.is_valid(n_categories):
            raise ValueError("its derived columns do not match its table")
    if "generated" in header:
        generated = GeneratedFeatures(**_read_group(header, read_array, "generated"))
        is_boosted = str(header["estimator"]).startswith("GradientBoosting")
        if not (is_boosted and generated and generated.is_valid(features)):
            raise ValueError("its generated features do not match its table")
        schema = dataclasses.replace(schema, generated=generated)
    trees: Sequence[Tree] = ()
    if "n_values" in header or "lengths" in header or "packed" in header:
        trees = _read_trees(header, read_array, schema.n_columns)
        is_sum = str(header["estimator"]).startswith(_SUMS_OF_TREES)
        check_trees(trees, schema, classes is not None, is_sum)
    if schema.has_offset:
        _check_offset(schema, trees, header["estimator"], "_quantiles" in arrays)
    params = _params_from_json(header["params"])
    fitted = _params_from_json(header["fitted_params"]) if "fitted_params" in header else None
    scalars = {name: float(from_json(value)) for name, value in header["learnt"].items()}
    name, rules = str(header["estimator"]), from_json(header.get("rules", []))
    contents = Contents(name, params, schema, classes, scalars, trees, arrays, rules=rules)
    return dataclasses.replace(contents, fitted_params=fitted, multilabel=multilabel)


def _read_multilabel(header: dict[str, Any]) -> MultiLabel:
    multilabel = MultiLabel(*(from_json(header["multilabel"][key]) for key in ("classes", "names")))
    if header["classes"] is not None or not multilabel.is_valid():
        raise ValueError("its labels are not two or more arrays of classes, with distinct names")
    if header["estimator"] not in _MULTILABEL_ESTIMATORS:
        raise ValueError(f"a {header['estimator']} cannot have several labels")
    return multilabel


def _check_offset(schema: Schema, trees: Sequence[Tree], estimator: str, is_shared: bool) -> None:
    scores = [getattr(schema.features[i], "score", None) for i in schema.offset_columns]
    n_columns = TreeArrays.of(trees).n_values if trees and not schema.needs_offset else 0
    n_columns = min(n_columns, 1) if is_shared else n_columns
    if scores != list(range(n_columns)) or not estimator.startswith("GradientBoosting"):
        raise ValueError("its offset does not match its trees")


def _read_group(
    header: dict[str, Any], read_array: _ArrayReader, group: str
) -> dict[str, NDArray[Any]]:
    return {
        name: read_array(f"{group}/{name}", dtype, _count_items(shape)).reshape(shape).copy()
        for name, (dtype, shape) in header[group].items()
    }


def _count_items(shape: list[int]) -> int:
    return math.prod(map(operator.index, shape))  # `index` refuses strings, which `*` would repeat


def _read_trees(header: dict[str, Any], read_array: _ArrayReader, n_columns: int) -> TreeArrays:
    widths = header["n_values"]
    if len(set(widths)) > 1:
        raise ValueError("its trees do not all have the same number of values")
    if "packed" in header:
        arrays, sizes = unpack_trees(_read_group(header, read_array, "packed"))
        if len(sizes) != len(widths):
            raise ValueError("its n_values do not match its trees")
        n_values = operator.index(widths[0])
        arrays = checked_copy(arrays, n_columns, n_values, sizes)
        return TreeArrays(arrays, sizes, n_columns, n_values)
    lengths = header["lengths"]
    for name in DTYPES:
        if len(lengths[name]) != len(widths) or min(lengths[name]) < 0:
            raise ValueError(f"the lengths of {name} do not match its trees")
    arrays = {k: read_array(f"trees/{k}", dtype, sum(lengths[k])) for k, dtype in DTYPES.items()}
    sizes, n_values = np.array(lengths["kind"], np.int64), operator.index(widths[0])
    arrays = checked_copy(arrays, n_columns, n_values, sizes)
    joined = TreeArrays(arrays, sizes, n_columns, n_values)
    for name in DTYPES:
        if joined.lengths(name).tolist() != lengths[name]:
            raise ValueError(f"the lengths of {name} do not match its trees")
    return joined


def feature_to_dict(feature: Feature) -> dict[str, Any]:
    """A feature's kind, and those of its fields that differ from their defaults."""
    return {"kind": _KINDS[type(feature)], **_non_default_fields(feature)}


def feature_from_dict(data: dict[str, Any]) -> Feature:
    """The inverse of `feature_to_dict`, without any checks."""
    fields = dict(data)
    kind = fields.pop("kind")
    if (text_format := fields.get("text_format")) is not None:
        fields["text_format"] = (TimeFormat if kind == "time" else NumberFormat)(**text_format)
    return _FEATURES[kind](**fields)


def _non_default_fields(record: Any) -> dict[str, Any]:
    """A field's default is also its meaning in older files, which lack it."""
    values = ((field, getattr(record, field.name)) for field in dataclasses.fields(record))
    return {
        field.name: _non_default_fields(value) if dataclasses.is_dataclass(value) else value
        for field, value in values
        if isinstance(value, np.ndarray) or value != field.default
    }


def _feature_to_json(feature: Feature) -> Any:
    if feature == NUMBER and feature.text_format is None:  # there can be millions of these
        return None
    fields = feature_to_dict(feature)
    fields.pop("counts", None)  # they would reveal training data
    return {k: value if k == "text_format" else to_json(value) for k, value in fields.items()}


def _feature_from_json(data: Any) -> Feature:
    if data is None:
        return NUMBER
    fields = {k: value if k == "text_format" else from_json(value) for k, value in data.items()}
    feature = feature_from_dict(fields)
    if (text_format := getattr(feature, "text_format", None)) is not None and not (
        text_format.is_valid() and getattr(text_format, "clock", None) == fields.get("clock")
    ):
        raise ValueError("a column has an unknown format of text")
    if not all(isinstance(fields.get(flag, False), bool) for flag in _FLAGS):
        raise ValueError("a column has a flag that is not true or false")
    if isinstance(feature, TimeFeature) and not (
        feature.unit in NANOSECONDS and feature.clock in get_args(Clock)
    ):
        raise ValueError("a time column has an unknown unit or kind")
    if isinstance(feature, CategoryFeature) and not (
        isinstance(feature.categories, list)
        and set(map(type, feature.categories)) <= {str, int, float, bool, type(None)}
        and feature.n_omitted == feature.categories.count(None)
        and type(feature.omitted_kinds) is tuple
        and set(map(type, feature.omitted_kinds)) <= {str}
        and feature.counts is None
        and 0 <= feature.unnamed_fraction <= 1
    ):
        raise ValueError("a column's categories are not a list of distinct values")
    if isinstance(feature, CategoryFeature) and feature.pooled and not feature.categories:
        raise ValueError("a pooled column has no category for its rare values")
    if isinstance(feature, _IMPORTED_FEATURES) and not feature.is_valid():
        raise ValueError("an imported column has invalid codes, or an invalid range")
    return feature
