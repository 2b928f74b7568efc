"""``fasttree fit``."""

import copy
from argparse import Namespace
from typing import Any

import pyarrow as pa

from .._data.inputs.sources import UNNAMED_INDEX
from .._evaluation.description import describe
from .._evaluation.formatting import TextTable, format_count, format_name
from .._evaluation.outlier_report import outlier_report
from .columns import EMPTY, PreparedColumn, check_summary_rows, prepare_features
from .cross_validation import Groups, cross_validate, fit_model, fit_takes
from .model_file import save_model
from .models import find_estimator_classes, make_estimator, resolve_model_and_task
from .normalize import CellParser
from .outliers import describe_outliers
from .output import check_output, check_suffix, split_suffix
from .reading import InputTable, read_table
from .show import overview
from .target import Targets, read_group_columns, read_targets
from .terminal import progress, quote, quote_names

_AN_INDEX, _BY_GROUPS, _BY_DROP = "it is a data frame's index", "by --groups", "by --drop"


def fit(options: Namespace) -> None:
    """Describe the columns, fit, cross-validate, save, and print the model and its scores."""
    if options.folds == 1:
        raise ValueError("--folds must be at least 2, or 0 to skip cross-validation")
    if options.save == "-":
        raise ValueError("--save needs the name of a file")
    check_output(options.save, options.file)
    _check_model_name(options.save)
    resolve_model_and_task(options)
    parser = CellParser(options)
    target, features, groups, offset = _read(options, parser)
    model = make_estimator(options.model, target.task, options.set)
    if offset and not fit_takes(model, "offset"):
        raise ValueError("--offset is for gradient boosting; pass --model boosting")
    used = {name: column for name, column in features.items() if not column.left_out}
    X = pa.table({name: column.cells for name, column in used.items()})
    if len(target.y) < len(X):
        X = X.filter(target.is_known)
    n_groups = len(X) if groups is None else int(groups.max()) + 1
    n_folds = 0 if target.task == "outliers" else options.folds  # its fit reads no target
    if n_folds > n_groups:
        units = format_count(n_groups, "row" if groups is None else "group")
        raise ValueError(f"{units} cannot make {options.folds} folds; see --folds")

    if options.event:
        time, event = map(format_name, target.names)
        print(f"Task: survival, with the time {time} and the event {event}.")
    elif target.task == "outliers":
        print("Task: outlier detection.")
    elif options.task:
        print(f"Task: {target.task} of {', '.join(map(format_name, target.names))}, by --task.")
    else:
        print(f"Task: {target.task}, since {target.explain_task()}. --task overrides this.")
    if offset:
        print(f"Offset: {quote_names(offset)}, added to the raw score and not split on.")
    print(_describe_columns(features, X, len(target.is_known)), end="\n\n", flush=True)
    unfitted = copy.deepcopy(model)
    with progress("Fitting"):
        fit_model(model, X, target.y, groups, offset)
    parts = [overview(model, options, brief=True)]
    if target.task == "outliers":
        parts.append(describe_outliers(model, X, target.is_known))
        parts += [str(outlier_report(model, X, target.y))] if target.names else []
    if n_folds:
        classes = model._get_multilabel() or getattr(model, "classes_", None)
        report = cross_validate(unfitted, X, target.y, groups, offset, classes, options.folds)
        of_groups = "" if groups is None else f" of {format_count(n_groups, 'group')}"
        parts.append(f"Cross-validated in {options.folds} folds{of_groups}: {report}")
    if options.save:  # before printing, which a closed pipe would cut short
        formats = [column.text_format for column in used.values()]
        save_model(model, options.save, target.names, formats, parser.missing)
        parts.append(f"Saved the model as {options.save}")
    print("\n\n".join(parts))


def _check_model_name(path: str | None) -> None:
    if split_suffix(path)[1]:
        raise ValueError(f"cannot write {path!r}: a model file is compressed already. Drop the .gz")
    if split_suffix(path) != (".zip", False):  # a model file is a zip file
        check_suffix(path, "a model file", [".ftree"])


def _read(
    options: Namespace, parser: CellParser
) -> tuple[Targets, dict[str, PreparedColumn], Groups, list[str]]:
    """Read the target, other columns, groups and offset names. The file's text is then freed."""
    tasks = list(find_estimator_classes(options.model))
    table = read_table(options)
    targets = list(
        dict.fromkeys(map(table.find, [*options.target, *filter(None, [options.event])]))
    )
    drop, use, categorical, grouping = (
        set(map(table.find, names))
        for names in (options.drop, options.use, options.categorical, options.groups)
    )
    if grouping.intersection(targets):
        raise ValueError("the target cannot be one of the --groups")
    offsets = list(map(table.find, options.offset))
    if {*targets, *drop, *grouping}.intersection(offsets):
        raise ValueError("--offset cannot be the target, or a column of --drop or --groups")
    use.update(offsets)
    unused = dict.fromkeys(table.index_columns - use, _AN_INDEX)
    unused |= dict.fromkeys(grouping - use, _BY_GROUPS) | dict.fromkeys(drop, _BY_DROP)
    unused = {index: reason for index, reason in unused.items() if index not in targets}
    if name := next(filter(UNNAMED_INDEX.fullmatch, (table.names[i] for i in use - drop)), None):
        raise ValueError(f"no model learns from {quote(name)}; give the index a name to --use it")
    check_summary_rows(table, parser, next(iter(targets), None))
    with progress("Reading the columns"):
        target = read_targets(table, targets, parser, categorical, options.task)
        if target.task not in tasks and not options.task:
            raise ValueError(
                f"the model {quote(options.model)} is for {tasks[0]}, but the target "
                f"{target.reasons[0]}. Choose another, or pass --task {tasks[0]}"
            )
        features = prepare_features(table, parser, targets, unused, use, categorical)
    offset = [table.names[i] for i in offsets]
    for name in offset:
        if reason := features[name].left_out:
            raise ValueError(f"--offset {quote(name)} cannot be used: {reason}")
    if all(column.left_out for column in features.values()):
        names = quote_names(features)
        cause = f"{names} would be left out; see --use" if names else "it has no other"
        raise ValueError(f"{table.title} has no column to learn from: {cause}")
    return target, features, _read_fit_groups(table, grouping, target), offset


def _read_fit_groups(table: InputTable, indices: set[int], target: Targets) -> Groups:
    groups = read_group_columns(table, indices, target.is_known)
    if groups is not None and not groups.any():
        names = quote_names(dict.fromkeys(table.names[i] for i in sorted(indices)))
        raise ValueError(f"--groups {names} puts every row in the same group")
    return groups


def _describe_columns(features: dict[str, PreparedColumn], X: Any, n_rows: int) -> str:
    """A table of every column: its type and missing values, or why it is left out."""
    description = describe(X)
    rows = [["column", "kind", "missing", "distinct", "summary"]]
    for name, column in features.items():
        if column.left_out:
            fields = ["left out", f"{column.cells.null_count:,}", "-", column.left_out]
        else:
            fields = description._row(description[name])[1:]
        rows.append([format_name(name, 60), *fields])
    title = f"Using {X.num_columns:,} of {format_count(len(features), 'column')}, and "
    title += f"{len(X):,} of {format_count(n_rows, 'row')}."
    if {column.left_out for column in features.values()} - {None, _BY_DROP, _BY_GROUPS, EMPTY}:
        title += " --use keeps a column that is left out."
    return f"{title}\n\n{TextTable(rows, left=(0, 1, 4)).text()}"
