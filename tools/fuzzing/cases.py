"""Each case damages something, and says whether the result works. Any exception is a failure."""

import copy
import json
import random
import zipfile

import numpy as np
import scipy.sparse
from numpy.testing import assert_array_equal

import fasttree as ft

from . import mutations, trees
from .models import CODED, N_ROWS, NUMBERS, exercise

TABLE = ft.backend.Table(NUMBERS, **CODED)
PARAMETERS_IN_USE = "n_jobs", "n_probes"  # they are checked when they are used


def run(seed, specimens, path):
    rng = random.Random(seed)
    (case,) = rng.choices(list(SHARES), SHARES.values())
    return f"{case.__name__}: {'works' if case(rng, specimens, path) else 'refused'}"


def file_bytes(rng, specimens, path):
    specimen = rng.choice(specimens)
    path.write_bytes(mutations.of_bytes(rng, specimen.data))
    return _loads(specimen, path)


def header_bytes(rng, specimens, path):
    specimen = rng.choice(specimens)
    _pack(path, mutations.of_bytes(rng, json.dumps(specimen.header).encode()), specimen.arrays)
    return _loads(specimen, path)


def header_values(rng, specimens, path):
    specimen = rng.choice(specimens)
    header = specimen.header
    if rng.random() < 0.15:
        key = rng.choice(["estimator", "features", "classes", "learnt"])
        header = header | {key: rng.choice(specimens).header[key]}
    else:
        header = mutations.of_json(rng, header)
    _pack(path, json.dumps(header), specimen.arrays)
    return _loads(specimen, path)


def file_arrays(rng, specimens, path):
    specimen = rng.choice(specimens)
    header, arrays = dict(specimen.header), dict(specimen.arrays)
    for member in rng.sample(list(arrays), rng.choice([1, 1, 2, 3])):
        group, name = member.split("/")
        if group != "trees" and rng.random() < 0.25:  # the header must agree, or it stops there
            array = arrays[member] = mutations.of_form(
                rng, arrays[member].reshape(header[group][name][1])
            )
            header[group] = header[group] | {name: [array.dtype.str[1:], array.shape]}
        else:
            arrays[member] = mutations.of_values(rng, arrays[member])
    _pack(path, json.dumps(header), arrays)
    return _loads(specimen, path)


def file_trees(rng, specimens, path):
    """Strange trees in the place of a model's own."""
    specimen = rng.choice([each for each in specimens if "lengths" in each.header])
    header, widths = specimen.header, specimen.header["n_values"]
    dense = header["classes"] is None or ("Gradient" not in header["estimator"] and _coin(rng))
    style = {"plain": rng.random() < 0.7, "dense": dense, "wild": rng.random() < 0.15}
    new = [trees.invent(rng, _count_categories(specimen), width, **style) for width in widths]
    lengths = {name: [len(tree[name]) for tree in new] for name in new[0]}
    joined = {f"trees/{name}": np.concatenate([tree[name] for tree in new]) for name in new[0]}
    _pack(path, json.dumps(header | {"lengths": lengths}), specimen.arrays | joined)
    return _loads(specimen, path)


def tree_arrays(rng, specimens, path):
    sizes = [5, rng.choice([1, 3])]
    arrays = trees.invent(rng, [0] * 5, sizes[1], plain=_coin(rng), wild=rng.random() < 0.3)
    name, chance = rng.choice(list(arrays)), rng.random()
    if chance < 0.1:  # between these, much memory is only what was asked for
        sizes[_coin(rng)] = rng.choice([-1, 0, 1, 2, 1000, 2**30 - 1, 2**31 - 1, 2**63, 1.5, None])
    else:
        arrays[name] = (mutations.of_form if chance < 0.3 else mutations.of_values)(rng, arrays[name])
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


def predictor(rng, specimens, path):
    n_values, style = rng.choice([1, 3]), {"plain": rng.random() < 0.7, "dense": _coin(rng)}
    counts = [0, 0, *(len(np.unique(c[~np.isnan(c)])) for c in NUMBERS.T[2:])]
    try:
        members = [
            ft.Tree(
                trees.invent(rng, counts, n_values, **style, wild=rng.random() < 0.1), 5, n_values
            )
            for _ in range(rng.choice([1, 2, 3]))
        ]
        votes = rng.choices(mutations.FLOATS[3:], k=len(members)) if rng.random() < 0.2 else None
        compiled = ft.backend.Predictor(members, TABLE, average=_coin(rng), votes=votes)
    except ValueError:
        return False
    _check_predictor(rng, compiled, NUMBERS)
    return True


def graft(rng, specimens, path):
    """Between models that may not match, and whose trees may be strange."""
    singles = [each for each in specimens if hasattr(each.model, "graft")]
    host = rng.choice(singles)
    donor = host if rng.random() < 0.7 else rng.choice(singles)
    try:
        stock, scion = _with_strange_tree(rng, host), _with_strange_tree(rng, donor)
        node, root = (rng.randrange(-1, model.tree_.n_nodes + 1) for model in (stock, scion))
        grafted = stock.graft(node, scion, root)
    except ValueError:
        return False
    exercise(grafted, host.X, path)
    ft.load(path)
    return True


def assigned_tree(rng, specimens, path):
    specimen = rng.choice([each for each in specimens if hasattr(each.model, "tree_")])
    try:
        model = _with_strange_tree(rng, specimen, wildness=0.5)
    except ValueError:
        return False
    exercise(model, specimen.X, path)
    return True


SHARES = {
    file_bytes: 12,
    header_bytes: 8,
    header_values: 22,
    file_arrays: 28,
    file_trees: 5,
    tree_arrays: 17,
    predictor: 4,
    graft: 2,
    assigned_tree: 2,
}


def _coin(rng):
    return rng.random() < 0.5


def _count_categories(specimen):
    return [len((feature or {}).get("categories", ())) for feature in specimen.header["features"]]


def _with_strange_tree(rng, specimen, wildness=0.05):
    model, counts = copy.copy(specimen.model), _count_categories(specimen)
    n_values = model.tree_.n_values + (rng.random() < wildness / 3)
    counts += [0] * 1000 * (rng.random() < wildness / 3)
    style = {"plain": _coin(rng), "dense": rng.random() < 0.8, "wild": rng.random() < wildness}
    model.tree_ = ft.Tree(trees.invent(rng, counts, n_values, **style), len(counts), n_values)
    return model


def _pack(path, header, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", header)
        for name, array in arrays.items():
            archive.writestr(name, array.tobytes())


def _loads(specimen, path):
    try:
        model = ft.load(path)
    except ft.ModelFileError:
        return False
    X, params = specimen.X, specimen.model.get_params()
    if model._schema != specimen.model._schema:  # whatever a column has become, it may be empty
        X = np.full((N_ROWS, model.n_features_in_), np.nan)
    model.set_params(**{k: params.get(k, 1) for k in PARAMETERS_IN_USE if hasattr(model, k)})
    exercise(model, X, path)
    if hasattr(model, "partial_fit"):
        model.set_params(**params).partial_fit(X, np.resize(model.classes_, N_ROWS)).predict(X)
    return True


def _check_predictor(rng, predictor, X):
    members, row = predictor.trees, rng.randrange(N_ROWS)
    answers = predictor.predict(X)
    assert answers.shape == (N_ROWS, members[0].n_values)
    assert_array_equal(predictor.predict(X[row : row + 1]), answers[row : row + 1])
    expected = [trees.walk(tree, predictor.to_array(X[row : row + 1])[0]) for tree in members]
    assert predictor.apply(X)[row].tolist() == expected
    assert predictor.apply(X[row : row + 1])[0].tolist() == expected
