"""Model files that also hold the options of ``fit`` that later commands need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._data.features.feature_types import NumberFeature, TimeFeature
from .._data.parsing.format_inference import TextFormat
from .._data.schema import Schema
from .._files.archive import write_model
from .._files.loading import estimator_from_contents
from .._importing.from_model import read_any_model


class SavedModel(NamedTuple):
    """An estimator, the schema that it reads tables with, and the names of its targets."""

    estimator: Any
    schema: Schema
    targets: list[str]  # empty if the command did not fit it


def save_model(
    estimator: Any,
    path: str,
    targets: list[str],
    formats: Sequence[TextFormat | None],
    markers: Sequence[str],
) -> None:
    """Write a file that `fasttree.load` reads too, for a model that reads the file's own text.

    The estimator was fitted to parsed columns, so its schema lacks their ``formats`` and markers.
    """
    contents = estimator._to_contents()
    features = tuple(
        replace(feature, text_format=text_format)  # type: ignore[arg-type]
        if isinstance(feature, NumberFeature | TimeFeature)
        else feature
        for feature, text_format in zip(contents.schema.features, formats, strict=True)
    )
    schema = replace(contents.schema, features=features, missing_markers=tuple(markers))
    target = targets[0] if len(targets) == 1 else targets or None
    write_model(path, replace(contents, schema=schema, target=target))


def load_model(path: str) -> SavedModel:
    """Read the file of any estimator, or one of LightGBM or XGBoost."""
    contents = read_any_model(path, {})
    if contents.estimator == "RuleList":
        raise ValueError(f"{path!r} holds a rule list, which only fasttree.load opens")
    targets = [contents.target] if isinstance(contents.target, str) else contents.target or []
    return SavedModel(estimator_from_contents(contents, path), contents.schema, targets)
