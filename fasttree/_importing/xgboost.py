"""XGBoost's JSON document, which its Python objects are read through too."""

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.data.ubjson import parse_ubjson
from .._data.multilabel import MultiLabel
from .._model.link import Link
from .._tree.float32 import widen_bounds
from .._tree.layout import concatenate_ranges
from .boosted import BoostedModel, Categories, find_columns
from .checks import as_integers, check_feature_count, require, unsupported
from .source_trees import Floats, Integers, SourceTrees

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:squaredlogerror"), "identity"),
    **dict.fromkeys(("reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror"), "identity"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    "reg:expectileerror": "identity",
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softmax", "multi:softprob"), "softmax"),
}
_SORTS_QUANTILES = [3, 4]  # from this version on
_COUNTS_BYTES_OF_NAMES = [3, 4]  # earlier ones count characters, and so cut names beyond ASCII


def read_xgboost_object(model: Any, categories: Categories) -> BoostedModel:
    """A ``Booster`` or a scikit-learn wrapper."""
    if not hasattr(model, "get_booster"):
        return _read(parse_ubjson(bytes(model.save_raw("ubj"))), None, categories)
    document = parse_ubjson(bytes(model.get_booster().save_raw("ubj")))
    task = "classifier" if hasattr(model, "predict_proba") else "regressor"
    wrapper = {"_estimator_type": task, "missing": model.missing}
    return _read(document, wrapper | {"classes_": getattr(model, "classes_", None)}, categories)


def read_xgboost(document: Any, categories: Categories) -> BoostedModel:
    """A parsed model file. It predicts as what saved it: a ``Booster``, or a wrapper."""
    document = document.get("Model", document)  # a snapshot also has the training settings
    wrapper = document["learner"].get("attributes", {}).get("scikit_learn")
    return _read(document, None if wrapper is None else dict(json.loads(wrapper)), categories)


def _read(document: Any, wrapper: dict[str, Any] | None, categories: Categories) -> BoostedModel:
    learner, version = document["learner"], list(document["version"])
    booster, params = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise unsupported(f"XGBoost's booster {str(booster['name'])[:40]!r}")
    if (objective := learner["objective"]["name"]) not in _LINKS:
        raise unsupported(f"XGBoost's objective {str(objective)[:40]!r}")
    forest = booster.get("gbtree", booster)["model"]
    records, outputs = forest["trees"], as_integers(_as_floats(forest["tree_info"]), "tree_info")
    tree_weights = booster.get("weight_drop", forest.get("weight_drop", np.ones(len(records))))
    n_trees = int(forest["gbtree_model_param"]["num_trees"])
    require(len(records) == len(outputs) == len(tree_weights) == n_trees, "it lacks some trees")
    n_outputs = max(int(params["num_class"]), int(params.get("num_target", 1)), 1)
    if objective == "reg:expectileerror" and n_outputs > 1:
        raise unsupported("several expectiles in one XGBoost model (expectile_alpha)")
    if wrapper is not None and "best_iteration" in learner["attributes"]:
        n_trees = _count_trees(forest, int(learner["attributes"]["best_iteration"]) + 1, n_outputs)
    if not (records := records[:n_trees]):
        raise unsupported("a model that has no trees")
    n_features = check_feature_count(int(params["num_feature"]))
    require(int(records[0]["tree_param"]["num_feature"]) == n_features, "num_feature varies")

    trees = _read_trees(records)
    trees.values *= _as_single(tree_weights)[: len(records)].repeat(trees.sizes)[:, None]
    has_vector_leaves = trees.values.shape[1] > 1
    is_enough = n_outputs == trees.values.shape[1] if has_vector_leaves else n_outputs <= n_trees
    require(is_enough and n_trees <= len(outputs), "each output must have trees")
    model = BoostedModel(
        "XGBoost",
        objective,
        trees,
        None if has_vector_leaves else outputs[:n_trees],
        _read_initial_scores(params["base_score"], _LINKS[objective], n_outputs),
        n_features,
        tuple(learner.get("feature_names", ())) or None,
        _LINKS[objective],
    )
    _set_classes(model, wrapper or {})
    if objective == "reg:quantileerror" and n_outputs > 1 and version >= _SORTS_QUANTILES:
        levels = learner["objective"]["quantile_loss_param"]["quantile_alpha"]
        model.link, model.quantiles = "sort", np.sort(_as_floats(levels.strip("[]()").split(",")))
    types, encodings = learner.get("feature_types", ()), forest.get("cats", {}).get("enc", ())
    require({len(types), len(encodings)} <= {0, n_features}, "it does not describe each column")
    model.maybe_categorical = [i for i, kind in enumerate(types) if kind == "c"]
    known = {i: _read_names(each, version) for i, each in enumerate(encodings)}
    model.categories = {i: names for i, names in known.items() if names}
    model.categories |= find_columns(categories, model.names, n_features)
    _set_missing(model, (wrapper or {}).get("missing"))
    return model


def _count_trees(forest: Any, n_rounds: int, n_outputs: int) -> int:
    require(n_rounds > 0, "its best_iteration is negative")
    if "iteration_indptr" in forest:
        return max(int(forest["iteration_indptr"][n_rounds]), 0)
    return n_rounds * n_outputs * max(int(forest["gbtree_model_param"]["num_parallel_tree"]), 0)


def _read_initial_scores(text: str, link: Link, n_outputs: int) -> Floats:
    """The file holds one prediction, or one for each output. Those for a softmax are raw scores."""
    scores = _as_single(text.strip("[]").split(","))
    require(len(scores) in (1, n_outputs), "it needs a base_score for each output")
    if link in ("exp", "logistic"):
        scores = np.log(scores if link == "exp" else scores / (1 - scores))
    require(np.isfinite(scores), "its base_score is out of range")
    return np.broadcast_to(scores, n_outputs)


def _set_classes(model: BoostedModel, wrapper: dict[str, Any]) -> None:
    task, n_outputs = wrapper.get("_estimator_type"), len(model.initial_scores)
    if task == "classifier" and model.link not in ("logistic", "softmax"):
        raise unsupported(f"a classifier with the objective {model.objective!r}; pass its Booster")
    is_binary = task == "classifier" or (task is None and model.objective == "binary:logistic")
    if model.link == "logistic" and is_binary and n_outputs > 1:
        model.multilabel = MultiLabel([np.arange(2) for _ in range(n_outputs)])
    elif model.link == "softmax" or is_binary:
        classes = wrapper.get("classes_")  # version 1 encoded labels
        model.link = "softmax"
        model.classes = np.arange(max(n_outputs, 2)) if classes is None else np.array(classes)
        require(model.classes.ndim == 1 and model.classes.dtype != object, "classes_ is not a list")


def _set_missing(model: BoostedModel, missing: float | None) -> None:
    """A wrapper's ``missing`` is a number to treat like NaN, once both are float32."""
    if missing is None or math.isnan(missing):
        return
    trees, value = model.trees, _as_single([missing])
    if trees.is_set.any():
        raise unsupported(f"XGBoost's missing={missing} in a model that has categorical splits")
    model.masked_columns = np.unique(trees.feature[trees.is_split]).tolist()
    model.masked_range = -widen_bounds(-value).item(), widen_bounds(value).item()


def _read_names(encoding: Any, version: list[int]) -> list[Any]:
    """A column's categories: integers, or UTF-8 bytes with offsets. Empty if they are unknown."""
    values = np.asarray(encoding["values"])
    are_integers = values.ndim == 1 and (values.dtype.kind in "iu" or not values.size)
    require(are_integers, "a column's categories must be a list of integers")
    if "offsets" not in encoding or not len(encoding["offsets"]):
        return list(values.tolist())
    data = values.astype(np.uint8).tobytes()
    offsets = as_integers(_as_floats(encoding["offsets"]), "offsets")
    require(offsets[0] == 0 and offsets[-1] <= len(data), "a category's name is out of range")
    require(np.diff(offsets) >= 0, "a category's name is out of range")
    if version < _COUNTS_BYTES_OF_NAMES and not data.isascii():
        return []
    try:
        return [data[start:stop].decode() for start, stop in pairwise(offsets.tolist())]
    except UnicodeDecodeError:  # an earlier version fitted it
        return []


def _as_floats(values: Any) -> Floats:
    floats = np.asarray(values, np.float64)
    if floats.ndim != 1:
        raise ValueError("it is damaged: an array must be a list of numbers")
    return floats


def _as_single(values: Any) -> Floats:
    """JSON holds the shortest decimal of each float32, which is a different double."""
    return _as_floats(values).astype(np.float32).astype(np.float64)


def _join(records: list[Any], key: str, counts: Integers) -> Floats:
    """One field of all the trees, each of which must have its count of numbers."""
    parts = [record.get(key, ()) for record in records]
    require(np.array_equal(list(map(len, parts)), counts), f"a tree's {key} has the wrong length")
    return np.concatenate(list(map(_as_floats, parts)))


def _join_integers(records: list[Any], key: str, counts: Integers) -> Integers:
    return as_integers(_join(records, key, counts), key)


def _read_trees(records: list[Any]) -> SourceTrees:
    sizes = np.array([len(record["left_children"]) for record in records])
    require(sizes > 0, "a tree has no nodes")
    widths = {max(int(record["tree_param"]["size_leaf_vector"]), 1) for record in records}
    if len(widths) > 1:
        raise unsupported("a model in which only some trees have vector leaves")
    width = widths.pop()

    def read(key: str, is_optional: bool = False) -> Floats:
        is_absent = is_optional and key not in records[0]
        return np.zeros(sizes.sum()) if is_absent else _join(records, key, sizes)

    left, right = (as_integers(read(key), key) for key in ("left_children", "right_children"))
    conditions = read("split_conditions").astype(np.float32)
    is_leaf = left == -1
    require(is_leaf | (left > 0), "a node's child is out of range")
    if width == 1:
        values = conditions.astype(np.float64)[:, None]
    elif "leaf_weights" in records[0]:  # a leaf's right child is then its row in these
        n_leaves = np.add.reduceat(is_leaf, np.cumsum(sizes) - sizes, dtype=np.int64)
        vectors = _as_single(_join(records, "leaf_weights", n_leaves * width)).reshape(-1, width)
        rows, counts = right[is_leaf], n_leaves.repeat(n_leaves)
        require((rows >= 0) & (rows < counts) & (sizes < 2 * n_leaves).all(), "a leaf has no value")
        values = np.zeros((len(left), width))
        values[is_leaf] = vectors[rows + (np.cumsum(n_leaves) - n_leaves).repeat(n_leaves)]
    else:
        values = _as_single(_join(records, "base_weights", sizes * width)).reshape(-1, width)
    trees = SourceTrees(
        sizes,
        left,
        right,
        as_integers(read("split_indices"), "split_indices"),
        widen_bounds(np.nextafter(conditions, np.float32("-inf"))),  # XGBoost tests x < condition
        read("default_left") != 0,
        (read("split_type", True) != 0) & ~is_leaf,
        np.zeros(len(left), np.int64),
        _as_single(read("sum_hessian", width > 1)),
        np.where(is_leaf, 0, _as_single(read("loss_changes", width > 1))),
        values,
    )
    if trees.is_set.any():
        _read_category_sets(records, trees)
    return trees


def _read_category_sets(records: list[Any], trees: SourceTrees) -> None:
    """XGBoost lists the categories that go right."""
    n_sets = np.array([len(record["categories_nodes"]) for record in records])
    nodes, firsts, lengths = (
        _join_integers(records, f"categories_{key}", n_sets)
        for key in ("nodes", "segments", "sizes")
    )
    tree = np.arange(len(records)).repeat(n_sets)
    is_valid = (nodes >= 0) & (nodes < trees.sizes[tree]) & (lengths >= 0)
    require(is_valid, "a set of categories is out of range")
    n_codes = np.bincount(tree, lengths, len(records)).astype(np.int64)
    codes = _join_integers(records, "categories", n_codes)
    require((firsts >= 0) & (firsts + lengths <= n_codes[tree]), "a set's segment is out of range")
    nodes += (np.cumsum(trees.sizes) - trees.sizes)[tree]
    require(np.isin(np.flatnonzero(trees.is_set), nodes), "a split has no set of categories")
    lengths *= trees.is_set[nodes]  # a split may have been pruned
    trees.set_nodes = nodes.repeat(lengths)
    trees.set_codes = codes[
        concatenate_ranges(firsts + (n_codes.cumsum() - n_codes)[tree], lengths)
    ]
    trees.swap_children(trees.is_set)
