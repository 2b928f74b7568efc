"""Graph inputs converted to one matrix of doubles, in which NaN is missing."""

import math
from collections.abc import Collection, Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from ..._data.columns import NANOSECONDS
from ..._data.features.categories import CategoryFeature
from ..._data.features.feature_types import NumberFeature, TimeFeature
from ..._data.features.imported import MaskedNumberFeature, holds_codes
from ..._data.features.missing_markers import numeric_markers
from ..._data.omitted_categories import category_kinds
from ..._tree.layout import THRESHOLD, parents
from ..category_lookup import MISSING, find_codes, loose_texts, numeric_codes
from ..common import ExportModel
from .generated import OnnxGenerator
from .graph import DOUBLE, INT64, Graph, Operand

_MISSING_INTEGER, _LARGEST_INTEGER = -(2**63), 2**63 - 1  # NumPy's NaT is the former
_OR_MISSING = "; the least int64 if missing"
_ORIGINS = {
    "datetime": " since 1970",
    "zoned datetime": " since 1970 in UTC",
    "duration": "",
    "time of day": " since midnight",
}


class FeatureMatrix(NamedTuple):
    """The matrix and, for each node, the matrix column that it splits on and its upper bound."""

    matrix: str
    width: int
    split_columns: NDArray[np.int64]
    upper: NDArray[np.float64]
    offsets: str | None = None  # by row and score


def read_features(
    model: ExportModel, graph: Graph, integers: Collection[Hashable]
) -> FeatureMatrix:
    """Declare the inputs, and gather those that are split on into a matrix."""
    schema, nodes, reader = model.schema, model.trees.arrays, _InputReader(model, graph, integers)
    are_numbers = all(isinstance(schema.features[i], NumberFeature) for i in schema.used_columns)
    if schema.names is None and are_numbers and not reader.integers:
        matrix = graph.input("X", DOUBLE, "numbers; NaN if missing", [len(schema.features)])
        if any(isinstance(feature, MaskedNumberFeature) for feature in schema.features):
            ranges = [getattr(f, "missing_range", (math.inf, -math.inf)) for f in schema.features]
            matrix = _mask_range(graph, matrix, *np.transpose(ranges))
        if schema.generated is not None:
            sources = np.unique(schema.generated.columns).tolist()
            doubles = {i: graph.Gather(matrix, i, axis=1) for i in sources}
            generated = map(
                OnnxGenerator(graph, schema.generated, doubles, {}).define, schema.generated
            )
            matrix = graph.Concat(matrix, graph.stack(list(generated)), axis=1)
        split_columns = np.maximum(nodes["feature"], 0).astype(np.int64)
        return FeatureMatrix(matrix, schema.generated_columns.stop, split_columns, reader.upper)

    columns = {column: reader.read(column) for column in schema.used_columns}
    if schema.generated is not None:
        generator = OnnxGenerator(graph, schema.generated, columns | reader.unranked, reader.ticks)
        columns |= zip(
            schema.generated_columns, map(generator.define, schema.generated), strict=True
        )
    for encoding in model.encodings():
        terms = (graph.Mul(graph.Add(reader.codes[i], 1), f) for i, f in encoding.factors.items())
        key = reduce(graph.Add, terms)
        rows = {each: row for row, each in enumerate(encoding.keys.tolist(), 1)}
        row = graph.lookup(key, rows, np.int64, 0)
        for column, values in zip(encoding.columns, encoding.values.T, strict=True):
            columns[column] = graph.Gather(values, row)
    split_on = np.flatnonzero(model.find_used_features()).tolist() or schema.used_columns[:1]
    matrix = graph.stack([columns[column] for column in split_on])
    offsets = [graph.Unsqueeze(reader.read_offset(i), [1]) for i in schema.offset_columns]
    joined = graph.Concat(*offsets, axis=1) if offsets else None
    split_columns = np.searchsorted(split_on, nodes["feature"])
    return FeatureMatrix(matrix, len(split_on), split_columns, reader.upper, joined)


class _InputReader:
    def __init__(self, model: ExportModel, graph: Graph, integers: Collection[Hashable]) -> None:
        if isinstance(integers, str) or not isinstance(integers, Collection):
            raise ValueError(f"integers must be a list of names or positions; got {integers!r}")
        self._model, self._graph, nodes = model, graph, model.trees.arrays
        self._remainders = nodes["upper_remainder"]
        self.upper = nodes["upper"].copy()
        self.codes: dict[int, str] = {}  # of the categories, by column
        # The int64 inputs that generated features read, in the model's unit, and those as doubles.
        self.ticks: dict[int, str] = {}
        self.unranked: dict[int, str] = {}
        generated = model.schema.generated
        self._sources = set() if generated is None else set(generated.columns.tolist())

        parent = parents(model.trees.first_children(), nodes["n_children"])
        bounded = np.flatnonzero((parent >= 0) & (nodes["kind"][parent] == THRESHOLD))
        self._bounded = bounded[np.argsort(nodes["feature"][parent[bounded]], kind="stable")]
        # The column that each of those nodes bounds.
        self._columns = nodes["feature"][parent[self._bounded]]
        inexact = self._columns[self._remainders[self._bounded] != 0]
        self.integers = set(inexact.tolist()) | set(map(self._find, integers))

    def read(self, column: int) -> str:
        """Declare a column's input, and convert it."""
        feature, name = self._model.schema.features[column], self._model.input_name(column)
        graph = self._graph
        if isinstance(feature, CategoryFeature):
            self.codes[column] = code = self._read_categories(name, feature)
            is_missing = graph.Equal(code, MISSING)
            return graph.Where(is_missing, math.nan, graph.Cast(code, to=DOUBLE))
        if isinstance(feature, TimeFeature):
            unit, word = ("ns", "nano") if feature.unit == "ns" else ("us", "micro")
            graph.input(name, INT64, f"{word}seconds{_ORIGINS[feature.clock]}{_OR_MISSING}")
            return self._rank(column, name, NANOSECONDS[feature.unit] // NANOSECONDS[unit])
        markers = numeric_markers(self._model.schema.missing_markers, feature)
        if column not in self.integers:
            x = graph.input(name, DOUBLE, "numbers; NaN if missing")
            if isinstance(feature, MaskedNumberFeature):
                x = _mask_range(graph, x, *feature.missing_range)
            return self._mask_markers(markers, x, math.nan)
        if isinstance(feature, MaskedNumberFeature):
            raise ValueError(f"column {name!r} takes a number for missing, so it must be a double")
        x = graph.input(name, INT64, "integers" + _OR_MISSING)
        bounds = self.upper[self._nodes_of(column)]
        if ((bounds > 2.0**63) & (bounds < np.inf)).any():
            raise ValueError(f"column {name!r} needs exact integers, but its values exceed int64")
        x = self._mask_markers(_integers_among(markers), x, _MISSING_INTEGER)
        return self._rank(column, x, 1)

    def read_offset(self, column: int) -> str:
        """Declare an offset's input. ONNX cannot raise an error, so a bad value becomes NaN."""
        schema, graph = self._model.schema, self._graph
        x = graph.input(self._model.input_name(column), DOUBLE, "offsets; finite")
        markers = numeric_markers(schema.missing_markers, schema.features[column])
        return self._mask_markers([*markers, math.inf, -math.inf], x, math.nan)

    def _mask_markers(self, markers: Sequence[float], x: str, missing: float) -> str:
        for marker in markers:
            x = self._graph.Where(self._graph.Equal(x, marker), missing, x)
        return x

    def _find(self, item: Hashable) -> int:
        schema = self._model.schema
        names = schema.names or ()
        column = item if isinstance(item, int) else names.index(item) if item in names else -1
        is_input = column in schema.used_columns
        if not (is_input and isinstance(schema.features[column], NumberFeature)):
            raise ValueError(f"integers names {item!r}, which is not a column of numbers")
        return column

    def _nodes_of(self, column: int) -> NDArray[np.intp]:
        return self._bounded[slice(*np.searchsorted(self._columns, [column, column + 1]))]

    def _rank(self, column: int, x: str, factor: int) -> str:
        """An int64 may not fit a double, but its rank among the column's bounds does."""
        graph, nodes = self._graph, self._nodes_of(column)
        is_missing = graph.Equal(x, _MISSING_INTEGER)
        if column in self._sources:
            self.ticks[column] = ticks = graph.divide_down(x, factor)
            self.unranked[column] = graph.Where(is_missing, math.nan, graph.Cast(ticks, to=DOUBLE))
        uppers = np.clip(self.upper[nodes], -(2.0**64), 2.0**64).tolist()
        remainders = self._remainders[nodes].tolist()
        exact = [
            min(max((math.floor(upper) + remainder) * factor, _MISSING_INTEGER), _LARGEST_INTEGER)
            for upper, remainder in zip(uppers, remainders, strict=True)
        ]
        bounds, self.upper[nodes] = np.unique(np.array(exact, np.int64), return_inverse=True)
        rank = graph.Mul(x, 0)
        n_bits = len(bounds).bit_length()
        bounds = np.pad(bounds, (0, (1 << n_bits) - len(bounds)), constant_values=_LARGEST_INTEGER)
        for bit in reversed(range(n_bits)):  # a binary search
            probes = bounds[(1 << bit) - 1 :: 2 << bit]
            is_above = graph.Greater(x, graph.Gather(probes, rank))
            rank = graph.Add(graph.Mul(rank, 2), graph.Cast(is_above, to=INT64))
        return graph.Where(is_missing, math.nan, graph.Cast(rank, to=DOUBLE))

    def _read_categories(self, name: str, feature: CategoryFeature) -> str:
        graph, kinds, unseen_code = self._graph, category_kinds(feature), feature.unseen_code
        marker_texts = self._model.schema.missing_markers
        markers = numeric_markers(marker_texts, feature)
        if kinds <= {"float", "integer"}:
            graph.input(name, DOUBLE, "categories; NaN if missing")
            doubles = numeric_codes(feature) | dict.fromkeys(markers, MISSING)
            key = _whole_codes(graph, name, feature.library) if holds_codes(feature) else name
            code = graph.lookup(key, doubles, np.float64, unseen_code)
            return graph.Where(graph.IsNaN(name), MISSING, code)
        if kinds <= {"integer", "int64"}:
            graph.input(name, INT64, "categories" + _OR_MISSING)
            missing_codes = dict.fromkeys([_MISSING_INTEGER, *_integers_among(markers)], MISSING)
            return graph.lookup(name, feature.category_codes | missing_codes, np.int64, unseen_code)

        graph.input(name, TensorProto.STRING, "categories; a blank that is not one, if missing")
        texts = find_codes(feature, map(str, feature.category_codes))
        unseen = len(feature.categories)
        exact = graph.lookup(name, texts, object, unseen)

        def match_loosely(rows: str) -> str:
            lowered = _stripped(graph, graph.Gather(name, rows), lower=True)
            return graph.lookup(lowered, loose_texts(feature), object, unseen_code)

        code = graph.where_any(graph.Equal(exact, unseen), exact, match_loosely)
        if not marker_texts:
            return code
        is_marker = graph.lookup(_stripped(graph, name), dict.fromkeys(marker_texts, 1), object, 0)
        return graph.Where(graph.Equal(is_marker, 1), MISSING, code)


def _whole_codes(graph: Graph, x: str, library: str) -> str:
    """As `ImportedCategoryFeature.convert_codes`. Any negative code becomes -1."""
    if library == "XGBoost":
        x = graph.Floor(graph.Cast(graph.Cast(x, to=TensorProto.FLOAT), to=DOUBLE))
    return graph.Where(graph.Greater(x, -1.0), graph.Floor(graph.Abs(x)), -1.0)


def _mask_range(graph: Graph, x: str, low: Operand, high: Operand) -> str:
    is_within = graph.And(graph.GreaterOrEqual(x, low), graph.LessOrEqual(x, high))
    return graph.Where(is_within, math.nan, x)


def _stripped(graph: Graph, texts: str, lower: bool = False) -> str:
    # These operators change the shape if there are no rows, or if all of them are blank.
    texts = graph.Concat(texts, np.array(["x"], object), axis=0)
    if lower:  # every system has the locale "C", which changes only ASCII letters
        texts = graph.StringNormalizer(texts, case_change_action="LOWER", locale="C")
    texts = graph.apply("StringSplit", [texts], 2, maxsplit=0)[0]  # not splitting strips spaces
    return graph.Slice(graph.Reshape(texts, [-1]), [0], [-1])


def _integers_among(numbers: list[float]) -> list[int]:
    return [int(n) for n in numbers if n.is_integer() and abs(n) <= _LARGEST_INTEGER]
