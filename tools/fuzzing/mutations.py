"""Random edits of bytes, JSON and arrays. Each returns a copy."""

import copy

import numpy as np

INTEGERS = [-(2**63), -(2**31), -2, -1, 0, 1, 2, 3, 28, 29, 255, 2**15, 2**24, 2**30]
INTEGERS += [2**31 - 2, 2**31 - 1, 2**31, 2**32, 2**40, 2**63 - 1]
FLOATS = [0.0, -0.0, -1.0, 0.5, 5e-324, 1e-300, 1e-38, 1e15, 2.0**53, 1e38, 1e300, 1.7e308, -1e308]
FLOATS += [np.inf, -np.inf, np.nan]
ODD_JSON_VALUES = [
    *(None, True, "", "a", "auto", "f4", "f8", "i4", "i8", "u1", "O", "category", "unused", 10**30),
    *([], [[]], [0], [-1, -1], [0, 2**40], ["a", 2**31], [[0], 2**31], {}, {"tuple": []}),
    {"kind": "unused", "ignored": True},
    {"kind": "category", "categories": []},
    {"kind": "time", "clock": "duration", "unit": "ns"},
    {"float": "nan"},
    {"decimal": "1e999999999"},
    {"decimal": "sNaN"},
    {"fraction": [{"decimal": "1e999999999"}, 1]},
    {"array": ["<i8", []]},
    {"array": ["|O", [[], None, {"dict": []}]]},
    {"array": ["<U80000000", ["a", "b", "c"]]},
    {"scalar": ["<M8", [1]]},
    [{"array": ["<U10000000", ["a"]]}] * 30,
]


def mutate_bytes(rng, data):
    data, start = bytearray(data), rng.randrange(len(data) or 1)
    size = rng.choice([1, 2, 4, 8, 64])
    match rng.randrange(5):
        case 0 if data:
            data[start] ^= 1 << rng.randrange(8)
        case 1:
            data[start : start + size] = rng.choice([b"\0", b"\xff", b"9"]) * size
        case 2:
            data[start : start + size] = rng.randbytes(size)
        case 3:
            del data[start : rng.choice([start + size, None])]
        case _:
            data[start:start] = data[rng.randrange(len(data) or 1) :][:size]
    return bytes(data)


def mutate_json(rng, node, depth=0):
    if isinstance(node, dict | list) and node and (not depth or rng.random() < 0.9):
        node, keys = copy.copy(node), list(node) if isinstance(node, dict) else range(len(node))
        key, draw = rng.choice(keys), rng.random()
        if draw < 0.04:
            del node[key]
        elif draw < 0.08 and isinstance(node, list):
            node.append(node[key])
        elif draw < 0.12:
            node[key] = node[rng.choice(keys)]
        else:
            node[key] = mutate_json(rng, node[key], depth + 1)
        return node
    if type(node) is int and rng.random() < 0.5:
        return node + rng.choice([-1, 1])
    return rng.choice(rng.choice([INTEGERS, FLOATS, ODD_JSON_VALUES, ODD_JSON_VALUES]))


def mutate_values(rng, array):
    """With the same shape and dtype."""
    array = array.copy()
    if not (flat := array.reshape(-1)).size:
        return array
    i, j = rng.randrange(flat.size), rng.randrange(flat.size)
    extreme = np.array(rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
    match rng.randrange(7):
        case 0:
            flat[i] = flat[j]
        case 1:
            flat[[i, j]] = flat[[j, i]]
        case 2:
            flat[i : i + 1] += np.array(rng.choice([-1, 1])).astype(array.dtype)
        case 3:
            flat[:] = extreme.astype(array.dtype)
        case 4:
            flat.view(np.uint8)[rng.randrange(flat.nbytes)] ^= 1 << rng.randrange(8)
        case _:
            flat[i] = extreme.astype(array.dtype)
    return array


def mutate_layout(rng, array):
    """With another shape or dtype."""
    match rng.randrange(4):
        case 0:
            return array.astype(rng.choice(["u1", "i2", "i4", "i8", "f4", "f8"]))
        case 1:
            return rng.choice([array[None], array.T, array.ravel(), np.resize(array, ())])
        case _:
            axis, shape = rng.randrange(array.ndim or 1), list(array.shape or [1])
            shape[axis] = rng.choice([0, 1, shape[axis] + 1, abs(shape[axis] - 1), 2 * shape[axis]])
            return np.resize(array, shape)
