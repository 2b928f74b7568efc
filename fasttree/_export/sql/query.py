"""A query builder that packs straight-line code into a chain of CTEs, within an engine's limits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .dialect import Dialect

SOURCE = "source"  # the alias of the user's table in the first step

_NAME = re.compile(r"\b[a-z_]+_\d+\b")
# After this many, new columns go to later steps, by when the old ones are unused.
_MAX_LIVE_COLUMNS = 400
_MAX_TERMS = 200  # each deepens an expression, and engines allow a depth of 1000
_MAX_STEPS = 900  # each is a level of the engine's recursion
_MAX_JOINS = 16  # per step; SQLite allows 64
_MAX_CASES = 16  # in one CASE; more keys are found by a join, or by range


@dataclass
class _Cte:
    columns: dict[str, str] = field(default_factory=dict)
    joins: list[str] = field(default_factory=list)


class Query:
    """Each value is named, computed in the earliest possible step, and carried to its last use."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._steps = [_Cte()]
        self._tables: list[str] = []
        self._defined_at: dict[str, int] = {}
        self._last_used: dict[str, int] = {}
        self._earliest = 1

    def read(self, hint: str, expression: str) -> str:
        """Name an expression of the columns of `SOURCE`."""
        return self._define(hint, expression, 0)

    def let(self, hint: str, expression: str) -> str:
        """Name an expression of earlier names."""
        if expression in self._defined_at:
            return expression
        return self._define(hint, expression, self._schedule(expression))

    def table(self, columns: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
        """Define a table of literal rows, and return its name."""
        name = f"fasttree_table{len(self._tables)}"
        values = ",\n  ".join(f"({', '.join(row)})" for row in rows)
        self._tables.append(f"{name}({', '.join(columns)}) AS (VALUES\n  {values}\n)")
        return name

    def lookup(self, key: str, rows: Mapping[str, Sequence[str]], width: int) -> list[str]:
        """Expressions for the row that has a key; NULL if none does."""
        if len(rows) <= _MAX_CASES:
            cases = ([f"WHEN {k} THEN {row[i]}" for k, row in rows.items()] for i in range(width))
            null = "CAST(NULL AS INTEGER)"  # PostgreSQL can take a bare NULL for text
            return [f"CASE {key} {' '.join(each)} END" if rows else null for each in cases]
        key, columns = self.let("key", key), [f"value{i}" for i in range(width)]
        table = self.table(["entry", *columns], ([k, *row] for k, row in rows.items()))
        step = self._schedule(key)
        while len(self._steps[step].joins) == _MAX_JOINS:
            step = self._schedule(key, step + 1)
        self._steps[step].joins.append(f"\nLEFT JOIN {table} ON {table}.entry = {key}")
        return [self._define("found", f"{table}.{column}", step) for column in columns]

    def write(self, table: str, outputs: Mapping[str, str]) -> str:
        """The statement that selects these expressions, which are keyed by their quoted names."""
        order = ""
        if self._tables and self.dialect.joins_reorder_rows:
            order = f"\nORDER BY {self.read('row', 'row_number() OVER ()')}"
        self._schedule(" ".join([*outputs.values(), order]), len(self._steps))
        parts, source = list(self._tables), f"{table} AS {SOURCE}"
        carried: list[str] = []
        for i, step in enumerate(self._steps[:-1]):
            carried = [name for name in carried if self._last_used[name] > i]
            new = {name: sql for name, sql in step.columns.items() if self._last_used[name] > i}
            select = self._select(carried, new or {f"nothing{i}": "0"}, source)
            source, carried = f"fasttree_step{i}", [*carried, *new]
            parts.append(f"{source} AS {self.dialect.step(select + ''.join(step.joins), i)}")
        return "WITH " + ",\n".join(parts) + "\n" + self._select([], outputs, source) + order

    def _select(self, carried: list[str], new: Mapping[str, str], source: str) -> str:
        dialect, width = self.dialect, len(carried) + len(new)
        if width > dialect.max_columns:
            raise ValueError(
                f"the query needs {width:,} columns at once, but {dialect.title} allows "
                f"{dialect.max_columns:,}; use fewer features, classes or trees, or to_onnx"
            )
        lines = [", ".join(carried)] if carried else []
        lines += [f"{dialect.column(expression)} AS {name}" for name, expression in new.items()]
        return "SELECT\n  " + ",\n  ".join(lines) + f"\nFROM {source}"

    def _schedule(self, expression: str, earliest: int = 0) -> int:
        """The step for an expression. A string literal that looks like a name only delays it."""
        used = self._defined_at.keys() & _NAME.findall(expression)
        step = max(earliest, self._earliest, *(self._defined_at[name] + 1 for name in used))
        if step > _MAX_STEPS:
            raise ValueError(
                f"the query needs more than {_MAX_STEPS} nested steps, which is too "
                f"deep for {self.dialect.title}; use fewer or smaller trees, or to_onnx"
            )
        if step == len(self._steps):
            self._steps.append(_Cte())
        for name in used:
            self._last_used[name] = max(self._last_used[name], step)
        return step

    def _define(self, hint: str, expression: str, step: int) -> str:
        name = f"{'_'.join(re.findall('[a-z]+', hint.lower()))[:30] or 'x'}_{len(self._defined_at)}"
        self._steps[step].columns[name] = expression
        self._defined_at[name] = self._last_used[name] = step
        if len(self._defined_at) % _MAX_LIVE_COLUMNS == 0:
            self._earliest = max(len(self._steps) - 1, 1)
        return name


def select_by_index(index: str, options: Mapping[int, str], otherwise: str) -> str:
    """The option for an index, by nested CASEs in logarithmic time. The indices must ascend."""
    if not options:
        return otherwise
    cases = [(i, f"WHEN {index} = {i} THEN {option}") for i, option in options.items()]
    while True:
        groups = [cases[i : i + _MAX_CASES] for i in range(0, len(cases), _MAX_CASES)]
        closed = [f"CASE {' '.join(c for _, c in group)} ELSE {otherwise} END" for group in groups]
        if len(closed) == 1:
            return closed[0]
        lasts = (group[-1][0] for group in groups)
        cases = [(i, f"WHEN {index} <= {i} THEN {c}") for i, c in zip(lasts, closed, strict=True)]


class OrderedSums:
    """Sums whose terms are added in order, so that they round as in prediction."""

    def __init__(self, query: Query, width: int) -> None:
        self._query = query
        self._terms: list[list[str]] = [[] for _ in range(width)]
        self._n_pending_columns = 0

    def add(self, terms: Mapping[int, str], n_columns: int = 1) -> None:
        """Add to some of the sums. The terms need this many columns of their own."""
        for i, term in terms.items():
            self._terms[i].append(term)
        self._n_pending_columns += n_columns
        if max(self._n_pending_columns, *(len(self._terms[i]) for i in terms)) >= _MAX_TERMS:
            self.names()

    def names(self) -> list[str]:
        """The names of the sums so far."""
        names = list(map(self._name, self._terms))
        self._terms, self._n_pending_columns = [[name] for name in names], 0
        return names

    def _name(self, terms: list[str]) -> str:
        query, dialect = self._query, self._query.dialect
        if len(terms) <= 2:
            return query.let("sum", "\n  + ".join(terms) or dialect.double(0.0))
        if dialect.names_each_term:
            terms = [query.let("term", term) for term in terms]
        return query.let("sum", dialect.add_up(terms))
