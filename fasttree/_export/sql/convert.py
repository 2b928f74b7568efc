"""From the trees' answers to a prediction, as SQL."""

from collections.abc import Iterable, Sequence

from ..._tree.tree import Tree
from ..blueprint import MEDIAN_SHARE, Blueprint
from .dialect import Dialect
from .features import Columns
from .query import SOURCE, Query, Totals, pick
from .trees import blend_of, vector_of, vectors

_MOST_NODES = 2_000_000  # an engine needs some kilobytes for each
_MOST_ARGUMENTS = 100  # of a function; SQLite allows 127
_LEAST_EXPONENT = -700  # PostgreSQL takes underflow for an error


def to_sql(
    model: Blueprint, dialect: Dialect, table: str | Sequence[str], keep: str | Sequence[str]
) -> str:
    """The whole statement."""
    parts, kept = _names("table", table), _names("keep", keep)
    if not parts:
        raise ValueError("table must have a name")
    if (n_nodes := model.trees.sizes.sum()) > _MOST_NODES:
        raise ValueError(
            f"the model has {n_nodes:,} nodes, but a query may have "
            f"{_MOST_NODES:,}; use fewer or smaller trees, or to_onnx"
        )
    _require_distinct(map(model.name, model.needed), dialect, "rename one and fit again")

    query = Query(dialect)
    columns = Columns(model, query)
    scores = (_median if model.pooling == "median" else _pooled)(model, columns, query)
    outputs = (_predict_values if model.classes is None else _classes)(model, scores, query)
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


def _pooled(model: Blueprint, columns: Columns, query: Query) -> list[str]:
    double, totals = query.dialect.double, Totals(query, model.trees.n_values)
    for tree, vote in zip(model.trees, model.votes.tolist(), strict=True):
        if Tree.EVERY_CHILD not in tree.missing_child:
            answers = vectors(tree)
            if model.pooling == "vote":
                answers = [((max(v, key=lambda entry: entry[1])[0], vote),) for v in answers]
            terms = vector_of(tree, answers, columns, query)
            totals.add(terms, n_columns=len(terms) > 1)
        elif model.pooling == "vote":
            values = blend_of(tree, columns, query)
            best = query.let("class", _first_largest(values, range(len(values)), query))
            totals.add({i: pick(best, {i: double(vote)}, double(0.0)) for i in range(len(values))})
        else:
            totals.add(dict(enumerate(blend_of(tree, columns, query))), tree.n_values)
    if model.divisor == 1:
        return totals.names()
    return [query.let("mean", f"{total} / {double(model.divisor)}") for total in totals.names()]


def _median(model: Blueprint, columns: Columns, query: Query) -> list[str]:
    double = query.dialect.double
    estimates = [
        query.let("tree", vector_of(t, vectors(t), columns, query)[0]) for t in model.trees
    ]
    rows = ([str(i), double(vote)] for i, vote in enumerate(model.votes.tolist()))
    votes = query.table(["tree", "vote"], rows)
    ballots = (
        f"SELECT {pick('tree', dict(enumerate(estimates)), 'NULL')} AS estimate, vote FROM {votes}"
    )
    running = f"SELECT estimate, sum(vote) OVER (ORDER BY estimate) AS so_far FROM ({ballots}) AS b"
    half = double(MEDIAN_SHARE * model.divisor)
    return [
        query.let("median", f"(SELECT min(estimate) FROM ({running}) AS r WHERE so_far >= {half})")
    ]


def _predict_values(model: Blueprint, scores: list[str], query: Query) -> dict[str, str]:
    if model.link == "exp":
        scores = [_exp(score) for score in scores]
    if len(scores) == 1:
        return {"prediction": scores[0]}
    return {f"prediction_{i}": score for i, score in enumerate(scores)}


def _classes(model: Blueprint, scores: list[str], query: Query) -> dict[str, str]:
    dialect = query.dialect
    if model.is_log_odds:
        scores = [dialect.double(0.0), *scores]
    prediction = _first_largest(scores, map(dialect.literal, model.labels), query)
    if model.link == "softmax":
        highest, total = _largest(scores, query), Totals(query, 1)
        factor = "" if model.sharpness == 1 else f" * {dialect.double(model.sharpness)}"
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
