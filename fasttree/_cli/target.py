"""The column to predict, and the task that it implies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._data.targets import check_discrete_target
from .._evaluation.formatting import format_count
from .columns import in_use, take_column
from .normalize import Cells, Spelling, is_numeric, is_text
from .reading import Table
from .terminal import note, quote

MOST_WHOLE_CLASSES = 20


@dataclass(frozen=True)
class Target:
    """The answers of the rows that have one, which rows those are, and the task with its reason."""

    y: NDArray[Any]
    is_known: Cells
    task: str
    reason: str


def take_target(
    table: Table, place: int, spelling: Spelling, as_written: bool, task: str | None
) -> Target:
    """Read the target, for ``task`` if the user has chosen one."""
    name, written = table.names[place], table.columns[place]
    taken = take_column(table, place, spelling, as_written)
    cells = in_use(taken).cells
    is_known = known_answers(name, cells)
    known = cells.filter(is_known)
    is_coded = is_numeric(cells) and is_text(written) and _has_leading_zeros(written)
    implied, reason = _implied_task(known, is_coded, is_text(taken.cells))
    if task is None and implied is None:
        raise ValueError(
            f"the target {quote(name)} {reason}. If those are classes, pass --task classification"
        )
    if task == "regression" and not is_numeric(cells):
        raise ValueError(f"regression needs numbers, but the target {quote(name)} {reason}")
    task = task or implied
    assert task is not None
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
        _refuse_amounts(name, y, reason)
    return Target(y, is_known, task, reason)


def _refuse_amounts(name: str, y: NDArray[Any], reason: str) -> None:
    """As a classifier would, but with advice that can be followed on the command line."""
    try:
        check_discrete_target(y, np.unique(y), len(y))
    except ValueError:
        raise ValueError(
            f"the target {quote(name)} {reason}, which look like amounts. Pass --task regression "
            "or, if they are classes, name it in --categorical"
        ) from None


def known_answers(name: str, cells: Cells) -> Cells:
    """Which rows have a target. The user is told of those that do not."""
    is_known = pc.invert(cells.is_null(nan_is_null=True))
    n_missing = len(cells) - pc.sum(is_known).as_py()
    if n_missing == len(cells):
        raise ValueError(f"the target {quote(name)} has no values")
    if n_missing:
        note(
            f"left out {format_count(n_missing, 'row')} in which the target {quote(name)} is missing"
        )
    return is_known


def _implied_task(known: Cells, is_coded: bool, seldom_repeats: bool) -> tuple[str | None, str]:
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
        return (
            "classification",
            f"holds {format_count(n_distinct, 'code')}, some with leading zeros",
        )
    are_few = n_distinct <= max(2, min(MOST_WHOLE_CLASSES, len(known) // 2))
    task = "classification" if are_few else "regression"
    return task, f"holds {format_count(n_distinct, 'distinct whole number')}"


def _is_whole(numbers: Cells) -> bool:
    values = numbers.to_numpy()
    return values.dtype.kind != "f" or bool(
        ((values == np.floor(values)) & (abs(values) < 2**63)).all()
    )


def _has_leading_zeros(cells: Cells) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, r"^0\d+$")).as_py())
