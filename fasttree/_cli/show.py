"""``fasttree show`` and ``fasttree export``."""

import io
from argparse import Namespace
from typing import Any

import numpy as np

from .. import plots
from .._evaluation.formatting import TextTable, format_count, format_name, format_score
from .arguments import FORMATS
from .model_file import load_model
from .output import check_output, check_suffix, open_output, split_suffix

_MAX_BRANCHES = 60  # about a page
_MAX_IMPORTANCES = 20
_SUFFIXES = {"txt": "text", "gv": "dot", "htm": "html"}
_BINARY = ("onnx", "png", "pdf")


def show(options: Namespace) -> None:
    """Print a tree, or an ensemble's size and feature importances."""
    model = load_model(options.model).estimator
    if options.rules or options.tree is not None:
        print(_as_text(model, "rules" if options.rules else "text", options))
    else:
        print(overview(model, options, brief=False))


def export(options: Namespace) -> None:
    """Write the model in another format."""
    suffix = split_suffix(options.output)[0].removeprefix(".")
    form = options.format or _SUFFIXES.get(suffix, suffix)
    if form not in FORMATS:
        raise ValueError(f"pass --format, or an --output that ends in one: {', '.join(FORMATS)}")
    if form in ("sql", "onnx") and (options.tree, options.depth) != (None, None):
        raise ValueError(f"{form} holds the whole model, so takes no --tree or --depth")
    if form in ("sql", "onnx") and options.positive is not None:
        raise ValueError(f"{form} gives every class's probability, so takes no --positive")
    check_output(options.output, options.model)
    if _SUFFIXES.get(suffix, suffix) != form:
        suffixes = [".txt", ".md"] if form in ("text", "rules") else [f".{form}"]
        check_suffix(options.output, form, suffixes)
    with open_output(options.output) as file:
        if form in _BINARY and file.isatty():
            raise ValueError(f"{form} is not text; pass --output FILE")
        file.write(_as_bytes(load_model(options.model).estimator, form, options))


def overview(model: Any, options: Namespace, *, brief: bool) -> str:
    """An estimator's parameters and size, and then its tree or its most important features."""
    if hasattr(model, "to_text"):
        tree, depth = model.tree_, options.depth
        size = f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}, depth {tree.depth}"
        if brief and depth is None:
            branches = np.cumsum(np.bincount(tree.node_depth)) - 1
            depth = max(1, int(np.count_nonzero(branches <= _MAX_BRANCHES)) - 1)
        if depth is not None and depth < tree.depth:
            size += f", shown to --depth {depth}"
        return f"{model!r}: {size}\n\n{model.to_text(depth, **_view_options(model, options))}"
    title = repr(model)
    if hasattr(model, "trees_"):
        title += f": {format_count(len(model.trees_), 'tree')}"
    if not hasattr(model, "feature_importances_"):
        return title
    importances, schema = model.feature_importances_, model._get_model().schema
    order = np.argsort(-importances, kind="stable")[: _MAX_IMPORTANCES if brief else None]
    rows = [[format_name(schema.name(i), 60), format_score(importances[i])] for i in order.tolist()]
    return f"{title}\n\n{TextTable([['column', 'importance'], *rows]).text()}"


def _as_bytes(model: Any, form: str, options: Namespace) -> bytes:
    if form == "onnx":
        return bytes(_exporter(model, "onnx")().SerializeToString())
    if form not in ("png", "svg", "pdf"):
        return (_as_text(model, form, options).rstrip("\n") + "\n").encode()
    depth = "auto" if options.depth is None else options.depth
    axes = _select_tree(model, options.tree).plot(depth, **_view_options(model, options))
    picture = io.BytesIO()
    axes.figure.savefig(picture, format=form, dpi=150)
    return picture.getvalue()


def _as_text(model: Any, form: str, options: Namespace) -> str:
    if form == "sql":
        return str(_exporter(model, "sql")(options.table, options.dialect, keep=options.id))
    if form != "rules":
        write = getattr(_select_tree(model, options.tree), f"to_{form}")
        return str(write(options.depth, **_view_options(model, options)))
    if (options.tree, options.depth) != (None, None):
        raise ValueError("rules are of a whole single tree, so take no --tree or --depth")
    return "\n".join(map(str, _exporter(model, "rules")(**_view_options(model, options))))


def _view_options(model: Any, options: Namespace) -> dict[str, Any]:
    """``--positive`` names a class as it is printed, whatever its type."""
    classes = model._get_model().classes  # None in regression, and with several labels
    by_text = {} if classes is None else {str(label): label for label in classes.tolist()}
    return {"positive": by_text.get(options.positive, options.positive), "exact": options.exact}


def _select_tree(model: Any, index: int | None) -> Any:
    if hasattr(model, "to_text") and not index:
        return model
    n_trees = len(getattr(model, "trees_", ()))
    if not n_trees:
        raise ValueError(f"a {type(model).__name__} has no such tree to show")
    if index is None or index >= n_trees:
        raise ValueError(f"the model is an ensemble; choose a --tree from 0 to {n_trees - 1}")
    return plots.member(model, index)


def _exporter(model: Any, name: str) -> Any:
    if not hasattr(model, f"to_{name}"):
        raise ValueError(f"a {type(model).__name__} cannot be written as {name}")
    return getattr(model, f"to_{name}")
