"""``fasttree fit``."""

import copy
from argparse import Namespace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._data.inputs.sources import UNNAMED_INDEX
from .._data.validation.scheme import read_groups
from .._evaluation.description import describe
from .._evaluation.formatting import TextTable, format_count, format_name
from .columns import (
    BY_DROP,
    EMPTY,
    Taken,
    refuse_totals,
    refuse_units,
    take_features,
    with_text_formats,
)
from .cross_validation import Groups, cross_validate, fit_in_groups
from .model_file import Saved
from .models import classes_named, make_model
from .normalize import Spelling
from .output import check_output, check_suffix, split_suffix
from .reading import Table, read_table
from .show import overview
from .target import Target, take_target
from .terminal import listing, quote, working

_AN_INDEX, _BY_GROUPS = "it is a data frame's index", "by --groups"


def fit(options: Namespace) -> None:
    """Say how the file was read, fit, cross-validate, save, and print the model and its scores."""
    if options.folds == 1:
        raise ValueError("--folds must be at least 2, or 0 to skip cross-validation")
    if options.save == "-":
        raise ValueError("--save needs the name of a file")
    check_output(options.save, options.file)
    _check_model_name(options.save)
    spelling = Spelling.of(options)
    name, target, features, groups = _read(options, spelling)
    model = make_model(options.model, target.task, options.set)
    X = pa.table({name: taken.cells for name, taken in features.items() if not taken.left_out})
    if len(target.y) < len(X):
        X = X.filter(target.is_known)
    if options.folds > len(X):
        raise ValueError(
            f"{format_count(len(X), 'row')} cannot make {options.folds} folds; see --folds"
        )
    if groups is not None and options.folds > (n_groups := int(groups.max()) + 1):
        raise ValueError(
            f"{format_count(n_groups, 'group')} cannot make {options.folds} folds; see --folds"
        )

    print(f"Task: {target.task}{_why(options, name, target)}")
    print(_columns(features, X, len(target.is_known)), end="\n\n", flush=True)
    unfitted = copy.deepcopy(model)
    with working("Fitting"):
        fit_in_groups(model, X, target.y, groups)
    parts = [overview(model, options.depth, briefly=True)]
    if options.folds:
        classes = getattr(model, "classes_", None)
        report = cross_validate(unfitted, X, target.y, groups, classes, options.folds)
        of_groups = "" if groups is None else f" of {format_count(n_groups, 'group')}"
        parts.append(f"Cross-validated in {options.folds} folds{of_groups}: {report}")
    if options.save:  # before printing, which a closed pipe would cut short
        model._schema = with_text_formats(model._schema, features)
        Saved(model, name, spelling.missing).write(options.save)
        parts.append(f"Saved the model as {options.save}")
    print("\n\n".join(parts))


def _check_model_name(path: str | None) -> None:
    if split_suffix(path)[1]:
        raise ValueError(f"cannot write {path!r}: a model file is compressed already. Drop the .gz")
    if split_suffix(path) != (".zip", False):  # which a model file is
        check_suffix(path, "a model file", [".ftree"])


def _read(options: Namespace, spelling: Spelling) -> tuple[str, Target, dict[str, Taken], Groups]:
    """The target's name, the target, the other columns and the groups. The text is then let go."""
    tasks = list(classes_named(options.model))
    table = read_table(options)
    place = table.find(options.target)
    drop, use, categorical, grouping = (
        set(map(table.find, names))
        for names in (options.drop, options.use, options.categorical, options.groups)
    )
    if place in grouping:
        raise ValueError("the target cannot be one of the --groups")
    unused = dict.fromkeys(table.indexes - use, _AN_INDEX)
    unused |= dict.fromkeys(grouping - use, _BY_GROUPS) | dict.fromkeys(drop, BY_DROP)
    unused.pop(place, None)
    for name in filter(UNNAMED_INDEX.fullmatch, (table.names[i] for i in use - drop)):
        raise ValueError(f"no model learns from {quote(name)}; give the index a name to --use it")
    refuse_units(table, spelling)
    refuse_totals(table, spelling)
    with working("Reading the columns"):
        target = take_target(table, place, spelling, place in categorical, options.task)
        if target.task not in tasks and not options.task:
            raise ValueError(
                f"the model {quote(options.model)} is for {tasks[0]}, but the target "
                f"{target.reason}. Choose another, or pass --task {tasks[0]}"
            )
        features = take_features(
            table, spelling, place, drop=unused, use=use, categorical=categorical
        )
    features |= {table.names[i]: Taken(table.columns[i], why) for i, why in unused.items()}
    if all(taken.left_out for taken in features.values()):
        cause = (
            f"{listing(features)} would be left out; see --use" if features else "it has no other"
        )
        raise ValueError(f"{table.title} has no column to learn from: {cause}")
    return table.names[place], target, features, _number_groups(table, grouping, target)


def _number_groups(table: Table, places: set[int], target: Target) -> Groups:
    """For the rows that have a target. Values are compared as they are written."""
    if not places:
        return None
    columns = {table.names[i]: table.columns[i].filter(target.is_known) for i in sorted(places)}
    for name, cells in columns.items():
        if n_missing := pc.sum(cells.is_null(nan_is_null=True)).as_py():
            raise ValueError(
                f"--groups {quote(name)} is missing in {format_count(n_missing, 'row')}"
            )
    groups = read_groups(pa.table(columns), len(target.y))
    if groups is not None and not groups.any():
        raise ValueError(f"--groups {listing(columns)} puts every row in the same group")
    return groups


def _why(options: Namespace, name: str, target: Target) -> str:
    if options.task:
        return f" of {format_name(name)}, by --task."
    return f", since {format_name(name)} {target.reason}. --task overrides this."


def _columns(features: dict[str, Taken], X: Any, n_rows: int) -> str:
    """Every column, however many: its kind and its gaps, or why it is left out."""
    description = describe(X)
    rows = [["column", "kind", "missing", "distinct", "summary"]]
    for name, taken in features.items():
        if taken.left_out:
            facts = ["left out", f"{taken.cells.null_count:,}", "-", taken.left_out]
        else:
            facts = description._row(description[name])[1:]
        rows.append([format_name(name, 60), *facts])
    title = f"Using {X.num_columns:,} of {format_count(len(features), 'column')}, and "
    title += f"{len(X):,} of {format_count(n_rows, 'row')}."
    if any(taken.left_out not in (None, BY_DROP, _BY_GROUPS, EMPTY) for taken in features.values()):
        title += " --use keeps a column that is left out."
    return f"{title}\n\n{TextTable(rows, left=(0, 1, 4)).text()}"
