"""Convert a `TreeModel` to SQL: aggregate the trees, then apply the link."""

from collections.abc import Iterable, Sequence
from itertools import cycle, pairwise

from ..._data.multilabel import MultiLabel
from ..._model.link import rank_quantiles
from ..._model.tree_model import TreeModel
from ..._parameters import check_choice
from ..._tree.tree import Tree
from ..common import MEDIAN_FRACTION, ExportModel, class_labels
from .dialect import Dialect
from .duckdb import DuckDB
from .features import SqlFeatures
from .postgresql import PostgreSQL
from .query import SOURCE, OrderedSums, Query, select_by_index
from .spark import Spark
from .sqlite import SQLite
from .trees import node_vectors, predict_fractional, predict_tree

DIALECTS: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgresql": PostgreSQL(),
    "spark": Spark(),
}

_MAX_NODES = 2_000_000  # an engine needs some kilobytes for each
_MAX_ARGUMENTS = 100  # of a function; SQLite allows 127
_MIN_EXPONENT = -700  # PostgreSQL raises an error on underflow


def to_sql(
    model: TreeModel, dialect_name: str, table: str | Sequence[str], keep: str | Sequence[str]
) -> str:
    """One SELECT that predicts for each row of ``table``, and also returns the columns ``keep``."""
    dialect = DIALECTS[check_choice("dialect", dialect_name, DIALECTS)]
    model = ExportModel.of(model)
    parts, kept = _check_names("table", table), _check_names("keep", keep)
    if not parts:
        raise ValueError("table must have a name")
    if (n_nodes := model.trees.sizes.sum()) > _MAX_NODES:
        raise ValueError(
            f"the model has {n_nodes:,} nodes, but a query may have "
            f"{_MAX_NODES:,}; use fewer or smaller trees, or to_onnx"
        )
    inputs = map(model.input_name, model.required_columns())
    _check_distinct(inputs, dialect, "rename one and fit again")

    query = Query(dialect)
    features = SqlFeatures(model, query)
    scores = (_median if model.aggregation == "median" else _aggregate)(model, features, query)
    if offsets := list(map(features.offset, model.schema.offset_columns)):
        pairs = zip(scores, cycle(offsets))  # several quantiles share one
        scores = [query.let("score", f"{score} + {offset}") for score, offset in pairs]
    if model.multilabel is not None:
        outputs = _multilabel_outputs(model, model.multilabel, scores, query)
    elif model.link == "isolation":
        outputs = _outlier_outputs(model, scores[0], query)
    elif model.classes is None:
        outputs = _regression_outputs(model, scores, query)
    else:
        outputs = _class_outputs(model, class_labels(model.classes), scores, query)
    _check_distinct([*outputs, *kept], dialect, "leave one out of keep")
    for name in kept:
        outputs[dialect.name(name)] = query.read("kept", f"{SOURCE}.{dialect.name(name)}")
    return query.write(".".join(map(dialect.name, parts)), outputs)


def _check_names(parameter: str, value: object) -> list[str]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{parameter} must be a string or a sequence of strings; got {value!r}")
    return list(map(str, names))


def _check_distinct(names: Iterable[str], dialect: Dialect, advice: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (key := dialect.name_key(name)) in seen:
            raise ValueError(
                f"{dialect.title} cannot tell the columns {seen[key]!r} and {name!r} apart; "
                + advice
            )
        seen[key] = name


def _aggregate(model: ExportModel, features: SqlFeatures, query: Query) -> list[str]:
    double, sums = query.dialect.double, OrderedSums(query, model.n_scores)
    for tree, weight in zip(model.trees, model.weights.tolist(), strict=True):
        if Tree.EVERY_CHILD not in tree.missing_child:
            vectors = node_vectors(tree)
            if model.is_voting:
                vectors = [((max(v, key=lambda entry: entry[1])[0], weight),) for v in vectors]
            terms = predict_tree(tree, vectors, features, query)
            sums.add(terms, n_columns=int(len(terms) > 1))
        elif model.is_voting:
            values = predict_fractional(tree, features, query)
            best = query.let("class", _argmax(values, range(len(values)), query))
            vote, zero = double(weight), double(0.0)
            sums.add({i: select_by_index(best, {i: vote}, zero) for i in range(len(values))})
        else:
            sums.add(dict(enumerate(predict_fractional(tree, features, query))), tree.n_values)
    if model.divisor == 1:
        return sums.names()
    return [query.let("mean", f"{total} / {double(model.divisor)}") for total in sums.names()]


def _median(model: ExportModel, features: SqlFeatures, query: Query) -> list[str]:
    double = query.dialect.double
    predictions = [
        query.let("tree", predict_tree(t, node_vectors(t), features, query)[0]) for t in model.trees
    ]
    votes, half = list(map(double, model.weights.tolist())), double(MEDIAN_FRACTION * model.divisor)
    if median := query.dialect.weighted_median(predictions, votes, half):
        return [query.let("median", median)]
    weights = query.table(["tree", "vote"], ([str(i), vote] for i, vote in enumerate(votes)))
    prediction = select_by_index("tree", dict(enumerate(predictions)), "NULL")
    pairs = f"SELECT {prediction} AS estimate, vote FROM {weights}"
    running = f"SELECT estimate, sum(vote) OVER (ORDER BY estimate) AS so_far FROM ({pairs}) AS b"
    median = f"(SELECT min(estimate) FROM ({running}) AS r WHERE so_far >= {half})"
    return [query.let("median", median)]


def _apply_link_to_one(model: ExportModel, score: str, query: Query) -> str:
    """The links that take each score on its own. Any other leaves the score as it is."""
    dialect = query.dialect
    match model.link:
        case "exp":
            return _exp(score)
        case "logistic":
            scaled = query.let("scaled", f"{score} * {dialect.double(model.link_scale)}")
            odds = query.let("odds", _exp(f"-abs({scaled})"))
            return f"CASE WHEN {scaled} < 0 THEN {odds} ELSE 1 END / (1 + {odds})"
        case "softplus":
            return f"{dialect.greatest}({score}, 0) + ln(1 + {_exp(f'-abs({score})')})"
        case "signed_square":
            return f"{score} * abs({score})"
    return score


def _regression_outputs(model: ExportModel, scores: list[str], query: Query) -> dict[str, str]:
    scores = [_apply_link_to_one(model, score, query) for score in scores]
    if model.link == "sort":
        ascending = _sort(scores, query)
        scores = [ascending[rank] for rank in rank_quantiles(model.quantiles)]
    elif len(scores) == 1:
        return {"prediction": scores[0]}
    return {f"prediction_{i}": score for i, score in enumerate(scores)}


def _outlier_outputs(model: ExportModel, length: str, query: Query) -> dict[str, str]:
    double = query.dialect.double
    return {
        "prediction": f"CASE WHEN {length} < {double(model.outlier_score)} THEN -1 ELSE 1 END",
        "score": f"-power({double(2.0)}, -{length})",
    }


def _class_outputs(
    model: ExportModel, labels: list[object], scores: list[str], query: Query
) -> dict[str, str]:
    dialect = query.dialect
    if len(labels) > len(
        scores
    ):  # the one score is the second class's log-odds, or its probability
        first = dialect.double(0.0)
        if model.link == "identity":
            first = query.let("first", f"{dialect.double(1.0)} - {scores[0]}")
        scores = [first, *scores]
    prediction = _argmax(scores, map(dialect.literal, labels), query)
    if model.is_one_vs_rest:
        scores = [_apply_link_to_one(model, score, query) for score in scores]
    elif model.link != "identity":
        highest, total = _largest(scores, query), OrderedSums(query, 1)
        factor = "" if model.score_scale == 1 else f" * {dialect.double(model.score_scale)}"
        odds = [query.let("odds", _exp(f"({score} - {highest}){factor}")) for score in scores]
        for each in odds:
            total.add({0: each})
        scores = [f"{each} / {total.names()[0]}" for each in odds]
    return {"prediction": prediction} | {f"probability_{i}": p for i, p in enumerate(scores)}


def _multilabel_outputs(
    model: ExportModel, multilabel: MultiLabel, scores: list[str], query: Query
) -> dict[str, str]:
    predictions: dict[str, str] = {}
    probabilities: dict[str, str] = {}
    for i, (start, stop) in enumerate(pairwise(multilabel.starts)):
        labels = class_labels(multilabel.classes[i])
        own = scores[start:stop] if len(labels) > 1 else [query.dialect.double(1.0)]
        prediction, *by_class = _class_outputs(model, labels, own, query).values()
        predictions[f"prediction_{i}"] = prediction
        probabilities |= {f"probability_{i}_{j}": each for j, each in enumerate(by_class)}
    return predictions | probabilities


def _exp(x: str) -> str:
    return f"CASE WHEN {x} < {_MIN_EXPONENT} THEN 0 ELSE exp({x}) END"


def _sort(values: list[str], query: Query) -> list[str]:
    """An odd-even transposition sort, which takes as many steps as there are values."""
    values, dialect = values.copy(), query.dialect
    for step in range(len(values)):
        for i in range(step % 2, len(values) - 1, 2):
            pair = f"{values[i]}, {values[i + 1]}"
            values[i] = query.let("lower", f"{dialect.least}({pair})")
            values[i + 1] = query.let("upper", f"{dialect.greatest}({pair})")
    return values


def _largest(values: list[str], query: Query) -> str:
    largest = values[0]
    for i in range(1, len(values), _MAX_ARGUMENTS):
        arguments = ", ".join([largest, *values[i : i + _MAX_ARGUMENTS]])
        largest = query.let("largest", f"{query.dialect.greatest}({arguments})")
    return largest


def _argmax(values: list[str], results: Iterable[object], query: Query) -> str:
    cases = (f"WHEN {value} THEN {result}" for value, result in zip(values, results, strict=True))
    return f"CASE {_largest(values, query)} {' '.join(cases)} END"
