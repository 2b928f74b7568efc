"""Cases that damage the files of LightGBM and XGBoost that the tests keep."""

import copy
import json

import numpy as np

import fasttree as ft
from fasttree._core.data.ubjson import parse_ubjson

from . import mutations
from .models import IMPORTED_FILES, N_ROWS, NUMBERS, exercise

LIGHTGBM = [path.read_text().split("\n") for path in IMPORTED_FILES if path.suffix == ".txt"]
XGBOOST = [
    json.loads(json.dumps(parse(path.read_bytes()), default=np.ndarray.tolist))
    for suffix, parse in [(".json", json.loads), (".ubj", parse_ubjson)]
    for path in IMPORTED_FILES
    if path.suffix == suffix
]
WORDS = ["", "none", "[0:1]", "0:1", "binary", "sigmoid:0", "sqrt", "num_class:0", "[[[]]]", "{}"]


def imported_bytes(rng, corpus, path):
    return _import_and_exercise(
        path, mutations.mutate_bytes(rng, rng.choice(IMPORTED_FILES).read_bytes())
    )


def lightgbm_fields(rng, corpus, path):
    lines = rng.choice(LIGHTGBM).copy()
    for _ in range(rng.choice([1, 1, 2, 3])):
        i = rng.randrange(lines.index("end of trees") if "end of trees" in lines else len(lines))
        key, equals, values = lines[i].partition("=")
        words, draw = values.split(" "), rng.random()
        if draw < 0.1:
            lines[i] = rng.choice(rng.choice(LIGHTGBM))
        elif draw < 0.2 and lines[-2].startswith("pandas_categorical:[["):
            key, _, lists = lines[-2].partition(":")
            lines[-2] = f"{key}:{json.dumps(mutations.mutate_json(rng, json.loads(lists)))}"
        else:
            choices = rng.choice(
                [words, range(-5, 12), mutations.INTEGERS, mutations.FLOATS, WORDS]
            )
            words[rng.randrange(len(words))] = str(rng.choice(choices))
            lines[i] = key + equals + " ".join(words)
    return _import_and_exercise(path, "\n".join(lines).encode())


def xgboost_values(rng, corpus, path):
    """Every value is as likely to change as any other, however deep it lies."""
    document = copy.deepcopy(rng.choice(XGBOOST))
    for _ in range(rng.choice([1, 1, 2, 3])):
        container, key = rng.choice(list(_find_values(document)))
        is_text = isinstance(container[key], str) and rng.random() < 0.7  # as parameters are
        changed = copy.deepcopy(mutations.mutate_json(rng, 1 if is_text else container[key]))
        container[key] = str(changed) if is_text else changed
    return _import_and_exercise(path, json.dumps(document).encode())


def _find_values(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from _find_values(value)


def _import_and_exercise(path, data):
    path.write_bytes(data)
    try:
        model = ft.from_model(path)
    except ft.ModelFileError:
        return False
    exercise(model, np.resize(NUMBERS, (N_ROWS, model.n_features_in_)), path)
    ft.load(path)
    return True
