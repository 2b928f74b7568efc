"""Input columns converted to features, and branch conditions on them, as SQL."""

import math
from collections.abc import Mapping
from typing import Any

from ..._data.columns import NANOSECONDS
from ..._data.features.categories import CategoryFeature
from ..._data.features.feature_types import NumberFeature, TimeFeature
from ..._data.features.imported import ImportedCategoryFeature, MaskedNumberFeature, holds_codes
from ..._data.features.missing_markers import numeric_markers
from ..category_lookup import MISSING, case_folds, exact_texts, loose_texts, numeric_codes
from ..common import EncodingTable, ExportModel
from ..conditions import CategorySet, Condition, Interval
from .dialect import double_at_most
from .generated import SqlGenerator
from .query import SOURCE, Query

_MAX_NODES_WITH_HOISTING = 4000
_MAX_NESTED_CALLS = 8  # SQLite's parser has a small stack
_MAX_IN_LIST = 2  # for each longer IN, SQLite builds an index; from 6, DuckDB plans a join


class SqlFeatures:
    """Numbers and times, in which NULL is missing, and category codes, which are never NULL."""

    def __init__(self, model: ExportModel, query: Query) -> None:
        self._model, self._query, self._dialect = model, query, query.dialect
        self._is_large = model.trees.sizes.sum() > _MAX_NODES_WITH_HOISTING
        self._ticks_per_unit: dict[int, int] = {}
        self._integers: dict[int, str] = {}
        self._tokens: dict[int, str] = {}
        self._names = {column: self._read(column) for column in model.required_columns()}
        generator, schema = SqlGenerator(query, self._names, self._ticks_per_unit), model.schema
        for column, formula in zip(schema.generated_columns, schema.generated or (), strict=True):
            self._names[column] = generator.define(formula)
        for encoding in model.encodings():
            self._encode_targets(encoding)

    def to_sql(self, condition: Condition) -> str:
        """True for the rows that meet a condition; false or NULL for the others."""
        if isinstance(condition, Interval):
            return self._is_within(condition)
        column, categories = condition.column, sorted(condition.categories)
        if condition.missing != condition.negated:
            categories.append(MISSING)
        name, negated = self._names[column], condition.negated
        if not categories:
            return f"{name} IS NOT NULL" if negated else f"{name} IS NULL"
        if len(categories) == 1:
            return f"{name} {'<>' if negated else '='} {categories[0]}"
        if len(categories) <= _MAX_IN_LIST:
            return f"{name} {'NOT IN' if negated else 'IN'} ({', '.join(map(str, categories))})"
        if column not in self._tokens:
            self._tokens[column] = self._query.let(name, f"',' || {name} || ','")
        token = self._tokens[column]
        members = self._constant(f"',{','.join(map(str, categories))},'", token)
        return f"{self._dialect.find}({members}, {token}) {'=' if negated else '>'} 0"

    def matches_no_branch(self, branches: list[Any]) -> str:
        """True for the rows that match no branch of a split that has none for missing values."""
        column = branches[0].column
        if isinstance(branches[0], Interval):
            return f"{self._names[column]} IS NULL"
        if branches[-1].negated:
            return self.to_sql(CategorySet(column, frozenset(), False, True))
        categories = frozenset().union(*(branch.categories for branch in branches))
        return self.to_sql(CategorySet(column, categories, True, True))

    def offset(self, column: int) -> str:
        """An offset column, which raises an error where it is missing or infinite."""
        dialect, x = self._dialect, self._names[column]
        message = dialect.text(f"column {self._model.input_name(column)} must hold finite offsets")
        # The message depends on the row, or a planner could raise it before reading any.
        error = dialect.raise_error(f"{message} || coalesce(', not ' || {dialect.as_text(x)}, '')")
        is_finite = f"abs({x}) < {dialect.double(math.inf)}"
        return f"CASE WHEN {is_finite} THEN {x} ELSE {error} END"

    def _is_within(self, interval: Interval) -> str:
        column, comparisons = interval.column, []
        if interval.lower is not None:
            comparisons.append(self._compare(column, ">", interval.lower))
        if interval.upper < math.inf:
            comparisons.append(self._compare(column, "<=", interval.upper))
        name = self._names[column]
        predicate = " AND ".join(comparisons) or f"{name} IS NOT NULL"
        return f"{predicate} OR {name} IS NULL" if interval.missing else predicate

    def _compare(self, column: int, operator: str, bound: float) -> str:
        name, dialect = self._names[column], self._dialect
        if column in self._ticks_per_unit and abs(bound) <= 2**64:
            ticks = math.floor(bound) * self._ticks_per_unit[column]
            return f"{name} {operator} {self._constant(dialect.integer(ticks), name)}"
        threshold = self._constant(dialect.double(double_at_most(bound)), name)
        predicate = f"{name} {operator} {threshold}"
        if not 2**53 <= abs(bound) <= 2**64 or column >= len(self._model.schema.features):
            return predicate
        if column not in self._integers:
            as_integer = dialect.exact_integer(self._source(column))
            self._integers[column] = self._query.read(name, as_integer)
        integer = self._integers[column]
        exact = self._constant(dialect.integer(int(bound)), integer)
        return f"coalesce({integer} {operator} {exact}, {predicate})"

    def _constant(self, literal: str, column: str) -> str:
        return self._dialect.unhoisted(literal, column) if self._is_large else literal

    def _source(self, column: int) -> str:
        schema, dialect = self._model.schema, self._dialect
        # Unqualified, SQLite would take the name of an absent column for a string.
        x = f"{SOURCE}.{dialect.name(self._model.input_name(column))}"
        if not schema.missing_markers:
            return x
        markers = ", ".join(map(dialect.text, schema.missing_markers))
        predicate = f"trim({dialect.as_text(x)}) IN ({markers})"
        if numbers := numeric_markers(schema.missing_markers, schema.features[column]):
            literals = ", ".join(map(dialect.double, numbers))
            predicate += f" OR {dialect.number_or_null(x)} IN ({literals})"
        return f"(CASE WHEN {predicate} THEN NULL ELSE {x} END)"

    def _read(self, column: int) -> str:
        feature, dialect = self._model.schema.features[column], self._dialect
        x, name = self._source(column), self._model.input_name(column)
        if holds_codes(feature):
            return self._read_codes(x, name, feature)
        if isinstance(feature, CategoryFeature):
            return self._read_categories(x, name, feature)
        if isinstance(feature, TimeFeature):
            ticks, unit = dialect.ticks(x, feature, name)
            self._ticks_per_unit[column] = NANOSECONDS[feature.unit] // NANOSECONDS[unit]
            return self._query.read(name, ticks)
        if feature == NumberFeature(boolean=True):
            text = f"lower(trim({dialect.as_text(x)}))"
            x = f"CASE {text} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {text} END"
            return self._query.let(name, dialect.number(self._query.read(name, x), name))
        number = dialect.number(x, name)
        if isinstance(feature, NumberFeature) and feature.has_custom_format:
            # In the training column's format, the text 1.234 may have meant 1234.
            is_valid = f"{x} IS NULL OR {dialect.is_number(x)}"
            error = dialect.reject_value(x, name, "a numeric type")
            number = f"CASE WHEN {is_valid} THEN {number} ELSE {error} END"
        number = self._query.read(name, number)
        if isinstance(feature, MaskedNumberFeature):
            low, high = map(dialect.double, feature.missing_range)
            masked = f"CASE WHEN {number} NOT BETWEEN {low} AND {high} THEN {number} END"
            return self._query.let(name, masked)
        return number

    def _read_codes(self, x: str, name: str, feature: ImportedCategoryFeature) -> str:
        """As `ImportedCategoryFeature.convert_codes`."""
        query, double = self._query, self._dialect.double
        number = query.read(name, self._dialect.number(x, name))
        value = query.let(name, f"CASE WHEN {number} > -1 AND {number} < {2**31} THEN {number} END")
        if feature.library == "XGBoost":
            # Veltkamp's splitting rounds to the 24 bits of a float32, but does not underflow.
            scaled = query.let(name, f"{value} * {double(2.0**29 + 1)}")
            whole = f"floor({scaled} - ({scaled} - {value}) + {double(2.0**-150)})"
        else:
            whole = f"floor(abs({value}))"
        found = self._match(query.let(name, whole), numeric_codes(feature))
        code = f"coalesce({found}, {feature.unseen_code})"
        return query.let(name, f"CASE WHEN {number} IS NULL THEN {MISSING} ELSE {code} END")

    def _read_categories(self, x: str, name: str, feature: CategoryFeature) -> str:
        query, dialect = self._query, self._dialect
        kind, text, doubles = dialect.type_of(x), dialect.as_text(x), numeric_codes(feature)
        is_nan = f"{kind} IN ({dialect.float_types}) AND lower({text}) IN ('nan', '-nan')"
        cases = [f"WHEN {x} IS NULL OR {is_nan} THEN NULL"]
        session_types = dialect.session_dependent_types
        rejected = [f"{kind} IN ({session_types})"] if session_types else []
        if feature._is_words and not doubles:
            rejected.append(dialect.is_number(x))  # they are probably codes
        if rejected:
            error = dialect.reject_value(x, name, "its categories as text")
            cases.append(f"WHEN {' OR '.join(rejected)} THEN CAST({error} AS {dialect.text_type})")
        text = query.read(name, f"CASE {' '.join(cases)} ELSE {text} END")

        loose = loose_texts(feature)
        exact = {
            spelling: code
            for spelling, code in exact_texts(feature).items()
            if not spelling.isascii() or loose.get(spelling.lower().strip(" ")) != code
        }
        matches = [self._match(text, exact)] if exact else []
        matches.append(self._match(self._fold_case(text, feature), loose))
        unseen = str(feature.unseen_code)
        cases = [f"WHEN {text} IS NULL THEN {MISSING}"]
        if not feature._is_words or doubles:
            value = query.read(name, dialect.number_or_null(x))
            by_value = self._match(value, doubles)
            # A number is matched by value, unless only its digits tell it from the next integer.
            is_number = query.read(name, dialect.is_number(x))
            is_exact = f"{value} > {-(2**53)} AND {value} < {2**53}"
            cases.append(f"WHEN {is_number} AND {is_exact} THEN coalesce({by_value}, {unseen})")
            typed = feature.numeric_codes(as_text=True)
            by_typed = by_value if typed == doubles else self._match(value, typed)
            # Text such as 1E-999 is a code, though a cast would make it zero or infinity.
            extremes = ", ".join(map(dialect.double, (0.0, math.inf, -math.inf)))
            first_digit = f"substr({dialect.trim}({text}, ' +-.0'), 1, 1)"
            is_code = f"{value} IN ({extremes}) AND {first_digit} BETWEEN '1' AND '9'"
            cases_by_type = f"WHEN {is_number} THEN {by_value} WHEN NOT ({is_code}) THEN {by_typed}"
            matches.append(f"CASE {cases_by_type} END")
        cases.append(f"ELSE coalesce({', '.join(matches)}, {unseen})")
        return query.let(name, f"CASE {' '.join(cases)} END")

    def _fold_case(self, text: str, feature: CategoryFeature) -> str:
        """Stripped, and in lower case. Only ASCII letters are left to the engine."""
        dialect = self._dialect
        for i, pair in enumerate(case_folds(feature).items(), 1):
            text = f"replace({text}, {', '.join(map(dialect.text, pair))})"
            text = text if i % _MAX_NESTED_CALLS else self._query.let("folded", text)
        return dialect.lower(f"{dialect.trim}({text}, {dialect.spaces})")

    def _match(self, key: str, codes: Mapping[Any, int]) -> str:
        rows = {self._dialect.literal(value): [str(code)] for value, code in codes.items()}
        return self._query.lookup(key, rows, 1)[0]

    def _encode_targets(self, encoding: EncodingTable) -> None:
        key = " + ".join(
            f"CAST({self._names[source]} + 1 AS BIGINT) * {factor}"
            for source, factor in encoding.factors.items()
        )
        defaults, *values = ([*map(self._dialect.double, row)] for row in encoding.values.tolist())
        rows = dict(zip(map(str, encoding.keys.tolist()), values, strict=True))
        found = self._query.lookup(key, rows, len(defaults))
        for column, value, default in zip(encoding.columns, found, defaults, strict=True):
            self._names[column] = self._query.let("derived", f"coalesce({value}, {default})")
