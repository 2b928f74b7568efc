"""From the trees' answers to a prediction, as SQL."""

from collections.abc import Iterable, Sequence

from ..._model.tree_model import TreeModel
from ..._parameters import check_choice
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..common import (
    MEDIAN_FRACTION,
    class_labels,
    input_name,
    is_voting,
    prepare_model,
    required_columns,
    score_divisor,
    tree_weights,
)
from .dialect import Dialect
from .duckdb import DuckDB
from .features import Columns
from .postgresql import PostgreSQL
from .query import SOURCE, Query, Totals, pick
from .sqlite import SQLite
from .trees import blend_of, vector_of, vectors

DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}

_MOST_NODES = 2_000_000  # an engine needs some kilobytes for each
_MOST_ARGUMENTS = 100  # of a function; SQLite allows 127
_LEAST_EXPONENT = -700  # PostgreSQL takes underflow for an error


def to_sql(
    model: TreeModel, dialect_name: str, table: str | Sequence[str], keep: str | Sequence[str]
) -> str:
    """The whole statement."""
    dialect, model = DIALECTS[check_choice("dialect", dialect_name, DIALECTS)], prepare_model(model)
    parts, kept = _names("table", table), _names("keep", keep)
    if not parts:
        raise ValueError("table must have a name")
    if (n_nodes := TreeArrays.of(model.trees).sizes.sum()) > _MOST_NODES:
        raise ValueError(
            f"the model has {n_nodes:,} nodes, but a query may have "
            f"{_MOST_NODES:,}; use fewer or smaller trees, or to_onnx"
        )
    inputs = [input_name(model.schema, column) for column in required_columns(model)]
    _require_distinct(inputs, dialect, "rename one and fit again")

    query = Query(dialect)
    columns = Columns(model, query)
    scores = (_median if model.aggregation == "median" else _pooled)(model, columns, query)
    if model.classes is None:
        outputs = _estimates(model, scores)
    else:
        outputs = _classes(model, class_labels(model.classes), scores, query)
    _require_distinct([*outputs, *kept], dialect, "leave one out of keep")
    for name in kept:
        outputs[dialect.name(name)] = query.read("kept", f"{SOURCE}.{dialect.name(name)}")
    return query.write(".".join(map(dialect.name, parts)), outputs)


def _names(parameter: str, value: object) -> list[str]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{parameter} must be a string or a sequence of strings; got {value!r}")
    return list(map(str, names))


def _require_distinct(names: Iterable[str], dialect: Dialect, advice: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (identity := dialect.identity(name)) in seen:
            raise ValueError(
                f"{dialect.title} cannot tell the columns {seen[identity]!r} and {name!r} apart; "
                + advice
            )
        seen[identity] = name


def _pooled(model: TreeModel, columns: Columns, query: Query) -> list[str]:
    double, totals = query.dialect.double, Totals(query, model.n_scores)
    for tree, vote in zip(model.trees, tree_weights(model).tolist(), strict=True):
        if Tree.EVERY_CHILD not in tree.missing_child:
            answers = vectors(tree)
            if is_voting(model):
                answers = [((max(v, key=lambda entry: entry[1])[0], vote),) for v in answers]
            terms = vector_of(tree, answers, columns, query)
            totals.add(terms, n_columns=len(terms) > 1)
        elif is_voting(model):
            values = blend_of(tree, columns, query)
            best = query.let("class", _first_largest(values, range(len(values)), query))
            totals.add({i: pick(best, {i: double(vote)}, double(0.0)) for i in range(len(values))})
        else:
            totals.add(dict(enumerate(blend_of(tree, columns, query))), tree.n_values)
    if (divisor := score_divisor(model)) == 1:
        return totals.names()
    return [query.let("mean", f"{total} / {double(divisor)}") for total in totals.names()]


def _median(model: TreeModel, columns: Columns, query: Query) -> list[str]:
    double = query.dialect.double
    estimates = [
        query.let("tree", vector_of(t, vectors(t), columns, query)[0]) for t in model.trees
    ]
    rows = ([str(i), double(vote)] for i, vote in enumerate(tree_weights(model).tolist()))
    votes = query.table(["tree", "vote"], rows)
    ballots = (
        f"SELECT {pick('tree', dict(enumerate(estimates)), 'NULL')} AS estimate, vote FROM {votes}"
    )
    running = f"SELECT estimate, sum(vote) OVER (ORDER BY estimate) AS so_far FROM ({ballots}) AS b"
    half = double(MEDIAN_FRACTION * score_divisor(model))
    return [
        query.let("median", f"(SELECT min(estimate) FROM ({running}) AS r WHERE so_far >= {half})")
    ]


def _estimates(model: TreeModel, scores: list[str]) -> dict[str, str]:
    if model.link == "exp":
        scores = [_exp(score) for score in scores]
    if len(scores) == 1:
        return {"prediction": scores[0]}
    return {f"prediction_{i}": score for i, score in enumerate(scores)}


def _classes(
    model: TreeModel, labels: list[object], scores: list[str], query: Query
) -> dict[str, str]:
    dialect = query.dialect
    if len(labels) > len(scores):  # the one score is the log-odds of the second class
        scores = [dialect.double(0.0), *scores]
    prediction = _first_largest(scores, map(dialect.literal, labels), query)
    if model.link == "softmax":
        highest, total = _largest(scores, query), Totals(query, 1)
        factor = "" if model.score_scale == 1 else f" * {dialect.double(model.score_scale)}"
        odds = [query.let("odds", _exp(f"({score} - {highest}){factor}")) for score in scores]
        for each in odds:
            total.add({0: each})
        scores = [f"{each} / {total.names()[0]}" for each in odds]
    return {"prediction": prediction} | {f"probability_{i}": p for i, p in enumerate(scores)}


def _exp(x: str) -> str:
    return f"CASE WHEN {x} < {_LEAST_EXPONENT} THEN 0 ELSE exp({x}) END"


def _largest(values: list[str], query: Query) -> str:
    largest = values[0]
    for i in range(1, len(values), _MOST_ARGUMENTS):
        arguments = ", ".join([largest, *values[i : i + _MOST_ARGUMENTS]])
        largest = query.let("largest", f"{query.dialect.greatest}({arguments})")
    return largest


def _first_largest(values: list[str], results: Iterable[object], query: Query) -> str:
    cases = (f"WHEN {value} THEN {result}" for value, result in zip(values, results, strict=True))
    return f"CASE {_largest(values, query)} {' '.join(cases)} END"
