"""Readable names for derived features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.feature_types import NUMBER, TimeFeature
from .._data.features.generated import Formula, Kind, ticks_per_day
from .._data.schema import Schema
from .conditions import column_name, printable
from .node_summary import label_at

_MAX_SHOWN_TERMS = 3


def with_derived_names(schema: Schema, classes: NDArray[Any] | None) -> Schema:
    """A schema in which the derived features are named input columns."""
    if schema.n_columns == len(schema.features):
        return schema
    names = [column_name(schema, column) for column in range(len(schema.features))]
    derived = name_generated(schema) + _name_encodings(schema, names, classes)
    return Schema((*names, *derived), schema.features + (NUMBER,) * len(derived))


def name_generated(schema: Schema) -> list[str]:
    """A name for each generated feature."""
    if (generated := schema.generated) is None:
        return []
    names = [column_name(schema, column) for column in range(len(schema.features))]
    found, n_long = [], 0
    for i, formula in enumerate(generated):
        if len(formula.columns) <= _MAX_SHOWN_TERMS:
            found.append(_format_formula(formula, schema, names))
            continue
        n_long += 1
        shares = generated.shares[slice(*generated.starts[i : i + 2])]
        first, second, *rest = (formula.columns[j] for j in np.argsort(-shares, kind="stable"))
        found.append(f"sum{n_long}({names[first]}, {names[second]}, {len(rest)} more)")
    return found


def _format_formula(formula: Formula, schema: Schema, names: list[str]) -> str:
    kind, a, b = formula.kind, names[formula.columns[0]], names[formula.columns[-1]]
    features = [schema.features[column] for column in formula.columns]
    if kind in (Kind.PRODUCT, Kind.RATIO):
        return f"{a} {'*' if kind == Kind.PRODUCT else '/'} {b}"
    if kind == Kind.CENTERED:
        return f"{a} - mean({a} by {b})"
    if kind != Kind.SUM:
        is_zoned = getattr(features[0], "clock", None) == "zoned datetime"
        return f"{kind.name.lower()}({a}{' in UTC' * is_zoned})"
    terms: list[str] = []
    for column, weight, feature in zip(formula.columns, formula.weights, features, strict=True):
        size = f"{abs(weight) * ticks_per_day(feature):.3g}"
        name = f"days({names[column]})" if isinstance(feature, TimeFeature) else names[column]
        terms += "-" if weight < 0 else "+", name if size == "1" else f"{size} * {name}"
    return terms[0].strip("+") + " ".join(terms[1:])


def _name_encodings(schema: Schema, names: list[str], classes: NDArray[Any] | None) -> list[str]:
    if schema.derived is None:
        return []
    n_means = schema.derived.values.shape[1] - 1
    if not n_means:
        return [f"rarity of {names[column]}" for column in schema.derived.sources[:, 0]]
    mean = "scaled mean" if n_means == 1 else "scaled mean of output {}"
    statistics = ["count"] + [
        mean.format(i) if classes is None else f"frequency of {printable(label_at(classes, i))}"
        for i in range(n_means)
    ]
    groups = (" & ".join(names[i] for i in group if i >= 0) for group in schema.derived.sources)
    return [f"{statistic} by {group}" for group in groups for statistic in statistics]
