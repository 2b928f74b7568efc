"""Collect a model's outputs by name, and hash them."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np

import fasttree as ft

from .tables import head

# Single rows, a few rows and blocks of rows take different paths through prediction.
BATCH_SIZES = 1, 5, 20, 300, None
FITTED_ATTRIBUTES = (
    *("classes_", "n_features_in_", "feature_names_in_", "ignored_features_", "n_outputs_"),
    *("ccp_alpha_", "max_features_", "estimator_weights_", "estimator_errors_", "n_iter_"),
    *("validation_", "train_loss_", "validation_loss_", "oob_score_", "oob_decision_function_"),
    *("oob_prediction_", "oob_importances_", "oob_importances_std_", "n_nodes_", "max_depth_"),
)


def format_hashes(outputs):
    items = []
    for name, value in outputs.items():
        digest = hashlib.sha256()
        _update(digest, value)
        items.append(f"{name}={digest.hexdigest()[:8]}")
    return " ".join(items)


def _update(digest, value):
    if isinstance(value, ft.Tree):
        value = value.arrays
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if value.dtype.kind == "f":  # the sign of a NaN depends on the instruction that made it
            value = np.where(np.isnan(value), np.nan, value)
        digest.update(f"{value.dtype.str}{value.shape}".encode() + value.tobytes())
    elif isinstance(value, list | tuple | np.ndarray):
        digest.update(b"[%d" % len(value))
        for item in value:
            _update(digest, item)
    elif isinstance(value, str | bytes | int | float | None):
        digest.update(value if isinstance(value, bytes) else repr(value).encode())
    else:
        raise TypeError(f"cannot hash a {type(value).__name__}")


def _call_each(model, methods, *args):
    return [getattr(model, name)(*args) for name in methods if hasattr(model, name)]


def _unless_refused(method, *args):
    """Some models have no SHAP values or no export."""
    try:
        return method(*args)
    except (TypeError, ValueError):
        return "refused"


def fit_outputs(model, X):
    """The trees, the fitted attributes and the predictions for X."""
    outputs = {"attributes": [getattr(model, name, None) for name in FITTED_ATTRIBUTES]}
    methods = "predict", "predict_proba", "decision_function", "apply", "predict_top_k"
    outputs["predict"] = [_call_each(model, methods, head(X, n)) for n in BATCH_SIZES]
    if hasattr(model, "apply"):
        outputs["trees"] = model.trees_ if hasattr(model, "trees_") else model.tree_
        outputs["importances"] = model.feature_importances_
    return outputs


def model_outputs(model, X):
    """Those, and staged predictions, SHAP values, quantiles and the model file."""
    outputs, few = fit_outputs(model, X), head(X, 40)
    staged = "staged_predict", "staged_predict_proba", "staged_decision_function"
    if stages := _call_each(model, staged, few):
        outputs["staged"] = [list(islice(stage, 12)) for stage in stages]
    if hasattr(model, "shap_values"):
        outputs["shap"] = _unless_refused(
            lambda: [model.shap_values(few), model.shap_values(head(X, 3)), model.expected_value_]
        )
    if getattr(model, "keep_targets", False):
        outputs["quantiles"] = model.predict_quantiles(X, [0.1, 0.5]), model.predict_interval(few)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        outputs["file"] = members | {"model.json": json.loads(members["model.json"])}
        outputs["loaded"] = _call_each(ft.load(path), ["predict", "predict_proba"], few)
    return outputs


def export_outputs(model, X):
    """SQL and ONNX, and a single tree as text."""
    dialects = "sqlite", "duckdb", "postgresql"
    outputs = {
        "sql": [_unless_refused(model.to_sql, "rows", dialect) for dialect in dialects],
        "onnx": _unless_refused(lambda: model.to_onnx().SerializeToString()),
    }
    if hasattr(model, "to_text"):
        path = model.decision_path(head(X, 50))
        outputs["path"] = path.indices, path.indptr, str(model.describe_path(head(X, 1)))
        outputs["text"] = model.to_text(), model.to_text(2)
        outputs["dot"], outputs["html"] = model.to_dot(), model.to_html()
        outputs["rules"] = rule_outputs(model.to_rules())
    return outputs


def rule_outputs(rules):
    fields = "conditions", "prediction", "support", "confidence", "impurity", "leaf"
    return repr(rules), [[getattr(rule, field) for field in fields] for rule in rules]
