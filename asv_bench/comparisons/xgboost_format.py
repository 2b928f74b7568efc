"""fasttree's numeric trees as an XGBoost model, which other libraries can read."""

import json

import numpy as np
import xgboost


def float32_thresholds(tree):
    """Return the largest float32 that goes to each node's first child."""
    exact = np.nan_to_num(tree.threshold).clip(-3e38, 3e38)
    near = exact.astype(np.float32)
    return np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)


def as_xgboost_tree(number, tree, value):
    bounds = np.nextafter(float32_thresholds(tree), np.float32(np.inf))
    arrays = {
        "left_children": tree.first_child,
        "right_children": tree.first_child + (tree.first_child > 0),
        "parents": np.where(tree.parent < 0, 2**31 - 1, tree.parent),
        "default_left": (tree.missing_child == 0).astype(int),
        "split_indices": np.maximum(tree.feature, 0),
        "split_conditions": np.where(tree.feature < 0, value[:, 0], bounds),
        "split_type": np.zeros(tree.n_nodes, int),
        "base_weights": value[:, 0],
        "loss_changes": np.zeros(tree.n_nodes),
        "sum_hessian": tree.weight,
    }
    sizes = {"num_nodes": tree.n_nodes, "num_feature": tree.n_features, "size_leaf_vector": 1}
    return {
        "id": number,
        "tree_param": {"num_deleted": "0", **{name: str(size) for name, size in sizes.items()}},
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
        **{name: array.tolist() for name, array in arrays.items()},
    }


def as_xgboost_json(trees, values, n_scores):
    """The trees add to each of the scores in turn."""
    blank = xgboost.DMatrix(np.zeros((2, trees[0].n_features)), [0, 0])
    task = {"objective": "multi:softprob", "num_class": n_scores} if n_scores > 1 else {}
    document = json.loads(xgboost.train(task, blank, len(trees) // n_scores).save_raw("json"))
    members = map(as_xgboost_tree, range(len(trees)), trees, values)
    document["learner"]["gradient_booster"]["model"]["trees"] = list(members)
    return json.dumps(document)
