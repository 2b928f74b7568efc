"""LightGBM's text format, which its Python objects are read through too."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.link import Link
from .._tree.layout import concatenate_ranges
from .boosted import BoostedModel, Categories, find_columns
from .checks import as_integers, check_feature_count, require, unsupported
from .pandas_categories import match_category_lists
from .source_trees import Floats, Integers, SourceTrees

_ZERO = float(np.float32(1e-35))  # LightGBM reads a number of at most this size as zero
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of `decision_type`; the next two say what is missing
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), "identity"),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), "logistic"),
    "multiclass": "softmax",
    "cross_entropy_lambda": "softplus",
}


def read_lightgbm_object(model: Any, categories: Categories) -> BoostedModel:
    """A ``Booster`` or a scikit-learn wrapper. Its text stops at the best iteration, if any."""
    booster = model if hasattr(model, "model_to_string") else model.booster_
    read = read_lightgbm(booster.model_to_string(), categories)
    if booster is model:
        return read
    if not hasattr(model, "classes_"):
        is_binary = read.objective == "binary"
        return replace(read, link="logistic", classes=None) if is_binary else read
    if read.classes is None and read.link != "logistic":
        raise unsupported(f"a classifier with the objective {read.objective!r}; pass its booster_")
    link: Link = "softmax" if len(read.initial_scores) == 1 else read.link
    return replace(read, link=link, classes=np.array(model.classes_))


def read_lightgbm(text: str, categories: Categories) -> BoostedModel:
    """The text of a model file."""
    body, end, rest = text.replace("\r\n", "\n").partition("\nend of trees\n")
    require(end, "it ends before its last tree does")
    head, *blocks = body.split("\nTree=")
    header, records = _read_fields(head), list(map(_read_fields, blocks))
    if not records:
        raise unsupported("a model that has no trees")
    if any(record.get("is_linear", "0") != "0" for record in records):
        raise unsupported("LightGBM's linear trees (linear_tree)")
    n_features = check_feature_count(int(header["max_feature_idx"]) + 1)
    n_outputs = int(header["num_tree_per_iteration"])
    require(n_outputs > 0 and len(records) % n_outputs == 0, "its last round lacks trees")
    if "tree_sizes" in header:
        require(len(header["tree_sizes"].split()) == len(records), "it lacks some of its trees")
    names, infos = tuple(header["feature_names"].split(" ")), header["feature_infos"].split(" ")
    require(len(names) == len(infos) == n_features, "it does not describe each of its columns")

    trees, missing_types = _read_trees(records)
    if "average_output" in header:  # a random forest
        trees.values /= len(records) // n_outputs
    objective, *options = header.get("objective", "custom").split(" ")
    outputs = np.arange(len(records)) % n_outputs
    model = BoostedModel(
        "LightGBM", objective, trees, outputs, np.zeros(n_outputs), n_features, names
    )
    _set_link(model, options)
    model.masked_columns = _find_masked_columns(trees, missing_types)
    model.masked_range = -_ZERO, _ZERO
    lists = _read_category_lists(rest)
    if categories:
        model.categories = find_columns(categories, names, n_features)
        if len(model.categories) < len(lists):
            raise ValueError(f"categories must give all {len(lists)} columns of a category dtype")
    else:
        model.categories = match_category_lists(lists, infos, names)
    if lists:
        model.maybe_categorical = [i for i, info in enumerate(infos) if info == "none"]
    if names == tuple(f"Column_{i}" for i in range(n_features)):
        model.names = None
    return model


def _read_fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _set_link(model: BoostedModel, options: list[str]) -> None:
    objective, n_outputs = model.objective, len(model.initial_scores)
    if objective not in _LINKS:
        raise unsupported(f"LightGBM's objective {objective[:40]!r}")
    model.link = _LINKS[objective]
    if "sqrt" in options and model.link == "identity":
        model.link = "signed_square"
    if objective in ("binary", "multiclassova"):
        model.link_scale = float(dict(option.partition(":")[::2] for option in options)["sigmoid"])
    if objective == "binary":
        model.link, model.classes = "softmax", np.arange(2)
    if objective.startswith("multiclass"):
        require(f"num_class:{n_outputs}" in options, "each class must have trees")
        model.classes = np.arange(n_outputs)
    else:
        require(n_outputs == 1 or objective == "custom", "its objective has one output")


def _read_category_lists(rest: str) -> list[list[Any]]:
    """What follows the trees. A file that was cut there may have lost its categories."""
    _, key, lists = rest.rpartition("\npandas_categorical:")
    if not key:
        ending = rest.rstrip()
        is_whole = ending.endswith(("end of parameters", "end of parser"))
        has_no_parameters = "\nparameters:" not in rest and rest.endswith("\n")
        is_whole |= has_no_parameters and bool(re.search("feature.importances:", rest))
        require(is_whole, "its end is missing")
    found = (json.loads(lists) if key else None) or []
    require(type(found) is list and set(map(type, found)) <= {list}, "its categories are not lists")
    return found


def _read_numbers(records: list[dict[str, str]], key: str, counts: Integers) -> Floats:
    """One field of all the trees, each of which must have its count of numbers."""
    lines = [record.get(key, "") for record in records]
    found = [line.count(" ") + 1 if line else 0 for line in lines]
    require(np.array_equal(found, counts), f"a tree's {key} has the wrong length")
    words = " ".join(lines).split()
    require(len(words) == counts.sum(), f"a tree's {key} has the wrong length")
    try:
        return np.array(words, np.float64)
    except ValueError:
        raise ValueError(f"it is damaged: a tree's {key} must be numbers") from None


def _read_integers(records: list[dict[str, str]], key: str, counts: Integers) -> Integers:
    return as_integers(_read_numbers(records, key, counts), key)


def _read_trees(records: list[dict[str, str]]) -> tuple[SourceTrees, Integers]:
    """Each tree's splits, and then its leaves. Also returns what each node takes as missing."""
    n_leaves = _read_integers(records, "num_leaves", np.ones(len(records), np.int64))
    leaf_values = _read_numbers(records, "leaf_value", n_leaves)  # so the file bounds n_leaves
    require(n_leaves > 0, "a tree has no leaves")
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    splits = concatenate_ranges(np.cumsum(sizes) - sizes, n_splits)
    leaves = concatenate_ranges(np.cumsum(sizes) - n_leaves, n_leaves)

    def by_node(of_splits: Any, of_leaves: Any = 0) -> Any:
        array = np.empty(sizes.sum(), np.result_type(of_splits, of_leaves))
        array[splits], array[leaves] = of_splits, of_leaves
        return array

    def read_children(key: str) -> Any:
        child, first_leaf = _read_integers(records, key, n_splits), n_splits.repeat(n_splits)
        require(child < first_leaf, "a node's child is out of range")
        return by_node(np.where(child < 0, first_leaf + ~child, child), -1)

    for record in records:
        if record["num_leaves"] == "1" and not record.get("leaf_count"):
            record["leaf_count"] = "0"
    counts = by_node(
        _read_integers(records, "internal_count", n_splits),
        _read_integers(records, "leaf_count", n_leaves),
    )
    decision = by_node(_read_integers(records, "decision_type", n_splits))
    require((decision >= 0) & (decision >> 2 <= _NAN_MISSING), "a split is of an unknown type")
    is_set, missing = (decision & _CATEGORICAL) > 0, decision >> 2
    written = by_node(_read_numbers(records, "threshold", n_splits))
    threshold = np.where(written < 0, np.nextafter(-_ZERO, -1), _ZERO)
    threshold = np.where(np.abs(written) <= _ZERO, threshold, written)
    missing_left = np.where(missing == _NOTHING_MISSING, threshold > 0, decision & _DEFAULT_LEFT)
    trees = SourceTrees(
        sizes,
        read_children("left_child"),
        read_children("right_child"),
        by_node(_read_integers(records, "split_feature", n_splits)),
        threshold,
        (missing_left > 0) & ~is_set,
        is_set,
        counts,
        counts.astype(np.float64),
        by_node(_read_numbers(records, "split_gain", n_splits)),
        by_node(0.0, leaf_values)[:, None],
    )
    _read_category_sets(records, trees, written)
    return trees, missing


def _read_category_sets(records: list[dict[str, str]], trees: SourceTrees, written: Floats) -> None:
    """A categorical split's threshold is the index of a bitset, whose categories go left."""
    splits = np.flatnonzero(trees.is_set)
    tree = np.arange(len(records)).repeat(trees.sizes)[splits]
    n_sets = np.bincount(tree, minlength=len(records))
    in_order = concatenate_ranges(np.zeros_like(n_sets), n_sets)
    require(written[splits] == in_order, "a split does not have its own set of categories")
    n_bounds = n_sets + (n_sets > 0)
    bounds = _read_integers(records, "cat_boundaries", n_bounds)
    firsts = np.cumsum(n_bounds) - n_bounds
    lengths = np.diff(bounds)[firsts[tree] + in_order]
    is_valid = lengths.min(initial=0) >= 0 and not bounds[firsts[tree]].any()
    require(is_valid, "a tree's cat_boundaries must rise from 0")
    n_words = np.bincount(tree, lengths, len(records)).astype(np.int64)
    words = _read_integers(records, "cat_threshold", n_words)
    filled = np.flatnonzero(words)
    bits = np.unpackbits(words[filled].astype("<u4").view(np.uint8), bitorder="little")
    word, bit = np.divmod(np.flatnonzero(bits), 32)
    trees.set_nodes = splits.repeat(lengths)[filled[word]]
    trees.set_codes = 32 * concatenate_ranges(np.zeros_like(lengths), lengths)[filled[word]] + bit


def _find_masked_columns(trees: SourceTrees, missing: Integers) -> list[int]:
    """The columns in which a zero can go another way than its value would."""
    is_numeric = trees.is_split & ~trees.is_set
    differs = is_numeric & (trees.missing_left != (trees.threshold > 0))
    columns = np.unique(trees.feature[differs & (missing == _ZERO_MISSING)])
    if np.isin(trees.feature[differs & (missing == _NAN_MISSING)], columns).any():
        raise unsupported("a column in which only some trees take zero as missing")
    return list(columns.tolist())
