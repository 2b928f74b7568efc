"""Each case mutates an input, and returns whether the result works. Any exception is a failure."""

import copy
import json
import random
import zipfile

import numpy as np
import scipy.sparse
from numpy.testing import assert_array_equal

import fasttree as ft

from . import imported, mutations, trees
from .models import CATEGORICAL, N_ROWS, NUMBERS, exercise

TABLE = ft.backend.Table(NUMBERS, **CATEGORICAL)
PARAMETERS_IN_USE = "n_jobs", "n_probes"  # they are checked when they are used


def run(seed, corpus, path):
    rng = random.Random(seed)
    (case,) = rng.choices(list(CASE_WEIGHTS), CASE_WEIGHTS.values())
    return f"{case.__name__}: {'works' if case(rng, corpus, path) else 'refused'}"


def file_bytes(rng, corpus, path):
    saved = rng.choice(corpus)
    path.write_bytes(mutations.mutate_bytes(rng, saved.data))
    return _load_and_exercise(saved, path)


def header_bytes(rng, corpus, path):
    saved = rng.choice(corpus)
    _pack(path, mutations.mutate_bytes(rng, json.dumps(saved.header).encode()), saved.arrays)
    return _load_and_exercise(saved, path)


def header_values(rng, corpus, path):
    saved = rng.choice(corpus)
    header = saved.header
    if rng.random() < 0.15:
        key = rng.choice(["estimator", "features", "classes", "learnt"])
        header = header | {key: rng.choice(corpus).header[key]}
    else:
        header = mutations.mutate_json(rng, header)
    _pack(path, json.dumps(header), saved.arrays)
    return _load_and_exercise(saved, path)


def file_arrays(rng, corpus, path):
    saved = rng.choice(corpus)
    header, arrays = dict(saved.header), dict(saved.arrays)
    for member in rng.sample(list(arrays), rng.choice([1, 1, 2, 3])):
        group, name = member.split("/")
        if group != "trees" and rng.random() < 0.25:  # the header must agree, or it stops there
            array = arrays[member] = mutations.mutate_layout(
                rng, arrays[member].reshape(header[group][name][1])
            )
            header[group] = header[group] | {name: [array.dtype.str[1:], array.shape]}
        else:
            arrays[member] = mutations.mutate_values(rng, arrays[member])
    _pack(path, json.dumps(header), arrays)
    return _load_and_exercise(saved, path)


def file_trees(rng, corpus, path):
    """Random trees in place of a model's own."""
    saved = rng.choice([each for each in corpus if "n_values" in each.header])
    header = {key: value for key, value in saved.header.items() if key != "packed"}
    widths = header["n_values"]
    is_sum = header["estimator"].startswith(("Gradient", "Imported"))
    dense = header["classes"] is None or (not is_sum and _flip_coin(rng))
    style = {"binary": rng.random() < 0.7, "dense": dense, "invalid": rng.random() < 0.15}
    new = [trees.random_tree(rng, _count_categories(saved), width, **style) for width in widths]
    lengths = {name: [len(tree[name]) for tree in new] for name in new[0]}
    joined = {f"trees/{name}": np.concatenate([tree[name] for tree in new]) for name in new[0]}
    _pack(path, json.dumps(header | {"lengths": lengths}), saved.arrays | joined)
    return _load_and_exercise(saved, path)


def tree_arrays(rng, corpus, path):
    sizes = [5, rng.choice([1, 3])]
    arrays = trees.random_tree(
        rng, [0] * 5, sizes[1], binary=_flip_coin(rng), invalid=rng.random() < 0.3
    )
    name, draw = rng.choice(list(arrays)), rng.random()
    if draw < 0.1:  # sizes between these would be valid, and need much memory
        sizes[_flip_coin(rng)] = rng.choice(
            [-1, 0, 1, 2, 1000, 2**30 - 1, 2**31 - 1, 2**63, 1.5, None]
        )
    else:
        arrays[name] = (mutations.mutate_layout if draw < 0.3 else mutations.mutate_values)(
            rng, arrays[name]
        )
    try:
        tree = ft.Tree(arrays, *sizes)
        assert repr(tree)
        assert tree.value.shape == (tree.n_nodes, tree.n_values)
        predictor = ft.backend.Predictor(tree)
    except (TypeError, ValueError):
        return False
    _check_predictor(rng, predictor, X := np.resize(NUMBERS, (N_ROWS, tree.n_features)))
    assert_array_equal(predictor.predict(scipy.sparse.csr_array(X)), predictor.predict(X))
    return True


def predictor(rng, corpus, path):
    n_values, style = rng.choice([1, 3]), {"binary": rng.random() < 0.7, "dense": _flip_coin(rng)}
    counts = [0, 0, *(len(np.unique(c[~np.isnan(c)])) for c in NUMBERS.T[2:])]
    try:
        members = [
            ft.Tree(
                trees.random_tree(rng, counts, n_values, **style, invalid=rng.random() < 0.1),
                5,
                n_values,
            )
            for _ in range(rng.choice([1, 2, 3]))
        ]
        votes = rng.choices(mutations.FLOATS[3:], k=len(members)) if rng.random() < 0.2 else None
        compiled = ft.backend.Predictor(members, TABLE, average=_flip_coin(rng), votes=votes)
    except ValueError:
        return False
    _check_predictor(rng, compiled, NUMBERS)
    return True


def graft(rng, corpus, path):
    """Between models that may not match, and whose trees may be random."""
    singles = [each for each in corpus if hasattr(each.model, "graft")]
    saved = rng.choice(singles)
    other = saved if rng.random() < 0.7 else rng.choice(singles)
    try:
        target, source = _with_random_tree(rng, saved), _with_random_tree(rng, other)
        node, root = (rng.randrange(-1, model.tree_.n_nodes + 1) for model in (target, source))
        grafted = target.graft(node, source, root)
    except ValueError:
        return False
    exercise(grafted, saved.X, path)
    ft.load(path)
    return True


def assigned_tree(rng, corpus, path):
    saved = rng.choice([each for each in corpus if hasattr(each.model, "tree_")])
    try:
        model = _with_random_tree(rng, saved, invalid_rate=0.5)
    except ValueError:
        return False
    exercise(model, saved.X, path)
    return True


CASE_WEIGHTS = {
    file_bytes: 12,
    header_bytes: 8,
    header_values: 22,
    file_arrays: 28,
    file_trees: 5,
    tree_arrays: 17,
    predictor: 4,
    graft: 2,
    assigned_tree: 2,
    imported.imported_bytes: 6,
    imported.lightgbm_fields: 10,
    imported.xgboost_values: 10,
}


def _flip_coin(rng):
    return rng.random() < 0.5


def _count_categories(saved):
    return [len((feature or {}).get("categories", ())) for feature in saved.header["features"]]


def _with_random_tree(rng, saved, invalid_rate=0.05):
    model, counts = copy.copy(saved.model), _count_categories(saved)
    n_values = model.tree_.n_values + (rng.random() < invalid_rate / 3)
    counts += [0] * 1000 * (rng.random() < invalid_rate / 3)
    style = {
        "binary": _flip_coin(rng),
        "dense": rng.random() < 0.8,
        "invalid": rng.random() < invalid_rate,
    }
    model.tree_ = ft.Tree(trees.random_tree(rng, counts, n_values, **style), len(counts), n_values)
    return model


def _pack(path, header, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", header)
        for name, array in arrays.items():
            archive.writestr(name, array.tobytes())


def _load_and_exercise(saved, path):
    try:
        model = ft.load(path)
    except ft.ModelFileError:
        return False
    X, params = saved.X, vars(saved.model)
    if model._schema != saved.model._schema:  # a column of any kind accepts missing values
        X = np.full((N_ROWS, len(model._schema.features)), np.nan)
        X[:, list(model._schema.offset_columns)] = 0  # except an offset
    vars(model).update({k: params.get(k, 1) for k in PARAMETERS_IN_USE if hasattr(model, k)})
    exercise(model, X, path)
    if hasattr(model, "partial_fit"):
        model.set_params(**saved.model.get_params())
        model.partial_fit(X, np.resize(model.classes_, N_ROWS)).predict(X)
    return True


def _check_predictor(rng, predictor, X):
    members, row = predictor.trees, rng.randrange(N_ROWS)
    predictions = predictor.predict(X)
    assert predictions.shape == (N_ROWS, members[0].n_values)
    assert_array_equal(predictor.predict(X[row : row + 1]), predictions[row : row + 1])
    expected = [trees.traverse(tree, predictor.to_array(X[row : row + 1])[0]) for tree in members]
    assert predictor.apply(X)[row].tolist() == expected
    assert predictor.apply(X[row : row + 1])[0].tolist() == expected
