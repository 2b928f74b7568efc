"""Read the target columns, and infer the task from them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._data.survival import read_signed_times
from .._data.targets import check_discrete_target
from .._data.validation.scheme import read_groups
from .._evaluation.formatting import format_count, format_name
from .columns import force_use, prepare_column
from .normalize import CellParser, Cells, is_numeric, is_text
from .reading import InputTable
from .terminal import note, quote, quote_names

_MAX_INTEGER_CLASSES = 20


@dataclass(frozen=True)
class Targets:
    """The rows that have every target: their values and their mask. The task has its reason."""

    names: list[str]
    y: Any  # an array, or a table of several labels
    is_known: Cells
    task: str
    reasons: list[str]

    def explain_task(self) -> str:
        """What each target holds."""
        pairs = zip(self.names, self.reasons, strict=True)
        return ", and ".join(f"{format_name(name)} {reason}" for name, reason in pairs)


@dataclass(frozen=True)
class TargetColumn:
    """The non-missing target values, a mask of their rows, and the task with its reason."""

    name: str
    y: NDArray[Any]
    is_known: Cells
    task: str
    reason: str


def read_targets(
    table: InputTable,
    indices: list[int],
    parser: CellParser,
    categorical: Collection[int],
    task: str | None,
) -> Targets:
    """Read one target, or several that are all labels or all numbers to predict.

    Those of survival are the time and the event.
    """
    if task == "survival":
        return _read_survival_targets(table, indices, parser)
    if task == "ranking":
        return replace(read_targets(table, indices, parser, (), "regression"), task=task)
    if task == "outliers" and indices:
        return replace(read_targets(table, indices, parser, (), "classification"), task=task)
    if task == "outliers":
        is_known = np.ones(len(table.columns[0]), bool)
        return Targets([], is_known, pa.array(is_known), task, [])
    columns = [read_target(table, i, parser, i in categorical, task) for i in indices]
    first, names = columns[0], [column.name for column in columns]
    if other := next((column for column in columns if column.task != first.task), None):
        raise ValueError(
            f"the targets need one task, but {quote(first.name)} {first.reason} and "
            f"{quote(other.name)} {other.reason}. Pass --task, or fit a model for each"
        )
    y, is_known = first.y, mask_complete_rows(names, [column.is_known for column in columns])
    if len(columns) > 1:
        kept = (is_known.filter(each.is_known).to_numpy(zero_copy_only=False) for each in columns)
        values = [column.y[rows] for column, rows in zip(columns, kept, strict=True)]
        y = np.column_stack(values) if first.task == "regression" else pa.table(values, names)
    return Targets(names, y, is_known, first.task, [column.reason for column in columns])


def _read_survival_targets(table: InputTable, indices: list[int], parser: CellParser) -> Targets:
    if len(set(indices)) < 2:
        raise ValueError("--event and --target must be different columns")
    names = [table.names[i] for i in indices]
    time, event = (force_use(prepare_column(table, i, parser, False)).cells for i in indices)
    is_known = mask_complete_rows(names, list(map(mask_known_targets, names, (time, event))))
    if not is_numeric(event):
        with suppress(pa.ArrowException):  # the check below names the value
            event = event.cast(pa.string()).cast(pa.bool_())
    y = pa.table({"time": time, "event": event}).filter(is_known)
    try:
        read_signed_times(y, len(y))
    except ValueError as error:
        message = str(error).replace("y's time", f"the target {quote(names[0])}")
        raise ValueError(message.replace("y's event", f"--event {quote(names[1])}")) from None
    return Targets(names, y, is_known, "survival", [])


def read_group_columns(
    table: InputTable, indices: Collection[int], is_known: Cells
) -> NDArray[np.int32] | None:
    """The group of each row that has a target. Values are compared as they are written."""
    if not indices:
        return None
    columns = {table.names[i]: table.columns[i].filter(is_known) for i in sorted(indices)}
    for name, cells in columns.items():
        if n_missing := pc.sum(cells.is_null(nan_is_null=True)).as_py():
            rows = format_count(n_missing, "row")
            raise ValueError(f"--groups {quote(name)} is missing in {rows}")
    return read_groups(pa.table(columns), pc.sum(is_known).as_py())


def mask_complete_rows(names: list[str], masks: list[Cells]) -> Cells:
    """A mask of the rows that have every target."""
    is_complete = reduce(pc.and_, masks)
    if not pc.any(is_complete).as_py():
        raise ValueError(f"no row has all of the targets {quote_names(names)}")
    return is_complete


def read_target(
    table: InputTable, index: int, parser: CellParser, as_categorical: bool, task: str | None
) -> TargetColumn:
    """Read the target, for ``task`` if the user has chosen one."""
    name, written = table.names[index], table.columns[index]
    prepared = prepare_column(table, index, parser, as_categorical)
    cells = force_use(prepared).cells
    is_known = mask_known_targets(name, cells)
    known = cells.filter(is_known)
    is_coded = is_numeric(cells) and is_text(written) and _has_leading_zeros(written)
    inferred, reason = _infer_task(known, is_coded, is_text(prepared.cells))
    if (task := task or inferred) is None:
        raise ValueError(
            f"the target {quote(name)} {reason}. If those are classes, pass --task classification"
        )
    if task == "regression" and not is_numeric(cells):
        raise ValueError(f"regression needs numbers, but the target {quote(name)} {reason}")
    if task == "classification" and not pa.types.is_dictionary(cells.type):
        if is_numeric(cells) and _is_whole(known) and not is_coded:
            known = known if pa.types.is_integer(known.type) else known.cast(pa.int64())
        elif not pa.types.is_boolean(cells.type):
            known = written.cast(pa.string()).filter(is_known)
    if pa.types.is_dictionary(known.type):
        y = np.array(known.dictionary.to_pylist(), object)[known.indices.to_numpy()]
    else:
        y = known.to_numpy(zero_copy_only=False)
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError(f"the target {quote(name)} holds infinity")
    if task == "classification" and y.dtype.kind in "iu":
        _check_discrete(name, y, reason)
    return TargetColumn(name, y, is_known, task, reason)


def _check_discrete(name: str, y: NDArray[Any], reason: str) -> None:
    """The classifiers' check, with advice for the command line."""
    try:
        check_discrete_target(y, np.unique(y), len(y))
    except ValueError:
        raise ValueError(
            f"the target {quote(name)} {reason}, too many for classes. Pass --task regression "
            "or, if they are classes, name it in --categorical"
        ) from None


def mask_known_targets(name: str, cells: Cells) -> Cells:
    """A mask of the rows that have a target. A note counts those that do not."""
    is_known = pc.invert(cells.is_null(nan_is_null=True))
    n_missing = len(cells) - pc.sum(is_known).as_py()
    if n_missing == len(cells):
        raise ValueError(f"the target {quote(name)} has no values")
    if n_missing:
        rows = format_count(n_missing, "row")
        note(f"left out {rows} in which the target {quote(name)} is missing")
    return is_known


def _infer_task(known: Cells, is_coded: bool, seldom_repeats: bool) -> tuple[str | None, str]:
    n_distinct = len(known.unique())
    if seldom_repeats:
        return None, "holds text that seldom repeats"
    if pa.types.is_temporal(known.type):
        return None, "holds dates or times"
    if not is_numeric(known):
        return "classification", f"holds {format_count(n_distinct, 'label')}"
    if not _is_whole(known):
        return "regression", "holds fractions"
    if is_coded:
        codes = format_count(n_distinct, "code")
        return "classification", f"holds {codes}, some with leading zeros"
    are_few = n_distinct <= max(2, min(_MAX_INTEGER_CLASSES, len(known) // 2))
    task = "classification" if are_few else "regression"
    return task, f"holds {format_count(n_distinct, 'distinct whole number')}"


def _is_whole(numbers: Cells) -> bool:
    values = numbers.to_numpy()
    if values.dtype.kind != "f":
        return True
    return bool(((values == np.floor(values)) & (abs(values) < 2**63)).all())


def _has_leading_zeros(cells: Cells) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py())
