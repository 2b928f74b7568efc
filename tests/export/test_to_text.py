"""The printed tree reads well, and with `exact` is true of any row."""

import ast
import datetime as dt
import re
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan

import fasttree as ft


def classify(X, y, **fit):
    return ft.DecisionTreeClassifier().fit(X, list(y), **fit)


def conditions(model):
    return [line.rpartition(": ")[0] for line in model.to_text(exact=True).splitlines()]


@pytest.mark.parametrize(
    ("values", "first", "second"),
    [
        ([0.1, 0.2], "x <= 0.15", "x > 0.15"),
        ([-3, -1], "x <= -2", "x > -2"),
        ([1 + 2**-52, 1 + 2**-51], "x <= 1.0000000000000002", "x > 1.0000000000000002"),
        (np.float32([0.1, 0.2]), "x <= 0.15000000223517418", "x > 0.15000000223517418"),
        ([2**62 + 1, 2**62 + 2], "x <= 4611686018427387905", "x > 4611686018427387905"),
        ([2**64 - 2, 2**64 - 1], "x <= 18446744073709551614", "x > 18446744073709551614"),
        ([-inf, 0], "x <= -inf", "x > -inf"),
        ([False, True], "x is false", "x is true"),
        (["a", "b, c"], "x = 'a'", "x != 'a'"),
        (pd.Categorical([1, 2]), "x = 1", "x != 1"),
        (["2024-02-28", "2024-03-01"], "x <= 2024-02-29", "x > 2024-02-29"),
        (
            np.array([1, 3], "M8[ns]"),
            "x <= 1970-01-01T00:00:00.000000002",
            "x > 1970-01-01T00:00:00.000000002",
        ),
        (
            pd.to_datetime(["2024-01-01 10:00+01:00", "2024-01-01 12:00+01:00"]),
            "x <= 2024-01-01T10:00:00Z",
            "x > 2024-01-01T10:00:00Z",
        ),
        ([dt.time(9), dt.time(10)], "x <= 09:30:00", "x > 09:30:00"),
        ([dt.timedelta(2), dt.timedelta(4)], "x <= 3 days", "x > 3 days"),
    ],
)
def test_a_condition_is_in_the_terms_of_its_column(values, first, second):
    column = pd.Series(values).repeat([4, 6])  # unmet missing values follow the majority
    model = classify(column.to_frame("x"), "aaaabbbbbb")
    assert (
        model.to_text(exact=True)
        == f"{first}: a (100% of 4 rows)\n{second} or missing: b (100% of 6 rows)"
    )


@pytest.mark.parametrize(
    ("values", "labels", "expected"),
    [
        ([1, 3, None], "aba", ["x <= 2 or missing", "x > 2"]),
        ([1, 3, None], "abb", ["x <= 2", "x > 2 or missing"]),
        ([1, 3, None], "aab", ["x is not missing", "x is missing"]),
        (["p", "q", None], "aab", ["x is missing", "x is not missing"]),
    ],
)
def test_the_route_of_missing_values_is_shown(values, labels, expected):
    assert conditions(classify({"x": values * 4}, labels * 4)) == expected


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("größe (m²)", "größe (m²)"),
        ("two\nlines", r"'two\nlines'"),
        (" padded", "' padded'"),
        (("a", 1), "('a', 1)"),
    ],
)
def test_names_and_labels_are_quoted_only_if_they_would_mislead(name, shown):
    model = classify({name: [1, 1, 3]}, [name] * 2 + [name * 2])
    assert (
        model.to_text(exact=True).splitlines()[0]
        == f"{shown} <= 2 or missing: {shown} (100% of 2 rows)"
    )


@pytest.mark.parametrize(
    ("max_depth", "expected"),
    [
        (0, "all rows: c (50% of 6 rows) ..."),
        (
            1,
            """
            x[0] <= 1.5 or missing: a (66.7% of 3 rows) ...
            x[0] > 1.5: c (100% of 3 rows)
            """,
        ),
        (
            None,
            """
            x[0] <= 1.5 or missing
            |   x[1] <= 6 or missing: a (100% of 2 rows)
            |   x[1] > 6: b (100% of 1 row)
            x[0] > 1.5: c (100% of 3 rows)
            """,
        ),
    ],
)
def test_branches_are_indented_and_truncated_at_max_depth(max_depth, expected):
    model = classify([[1, 5], [nan, 5], [1, 7], [2, 5], [2, 7], [2, 7]], "aabccc")
    assert model.to_text(max_depth, exact=True) == dedent(expected).strip()


@pytest.mark.parametrize(
    ("y", "first", "second"),
    [
        ([1 / 3, 20], "0.333333", "20"),
        ([1e9 + 0.25, 1e9 + 0.5], "1,000,000,000.25", "1,000,000,000.5"),
        ([1e-12, 3e-12], "1e-12", "3e-12"),
        ([[1, -2], [0.5, 4]], "[1, -2]", "[0.5, 4]"),
    ],
)
def test_leaf_values_have_enough_digits_to_differ(y, first, second):
    model = ft.DecisionTreeRegressor().fit({"x": [1, 3, 3]}, [*y, y[1]])
    assert (
        model.to_text(exact=True) == f"x <= 2: {first} (1 row)\nx > 2 or missing: {second} (2 rows)"
    )


def test_each_output_has_enough_digits_to_differ():
    model = ft.DecisionTreeRegressor().fit({"x": [1, 3]}, [[1e9 + 1, 0], [1e9 + 2, 0]])
    assert re.findall(r"\[(.*),", model.to_text(exact=True)) == ["1,000,000,001", "1,000,000,002"]


def test_an_impure_leaf_is_never_rounded_to_pure():
    model = classify([[0], [0]], "ab", sample_weight=[1e6, 1])
    assert model.to_text(exact=True) == "all rows: a (99.9% by weight, 2 rows)"


def test_a_long_second_side_is_not_listed():
    values = pd.Categorical([0] * 30 + list(range(1, 15)) * 30)
    model = classify({"x": values}, values == 0)
    assert conditions(model) == ["x = 0", "x != 0 or missing"]


def test_a_chain_deeper_than_the_recursion_limit_is_printed():
    model = classify(np.arange(1500)[:, None], "ab" * 750)
    assert model.get_depth() > 1000
    assert len(model.to_text(exact=True).splitlines()) == model.tree_.n_nodes - 1


def test_bad_calls_are_rejected():
    with pytest.raises(ft.NotFittedError):
        ft.DecisionTreeClassifier().to_text(exact=True)
    with pytest.raises(ValueError, match="max_depth"):
        classify([[1]], "a").to_text(-1)


def draw_columns(rng, n_rows):
    """Python objects, which compare exactly whatever their type."""
    start = dt.datetime(2024, 2, 28, 23)
    columns = {
        "double": (rng.normal(size=n_rows) * 10.0 ** rng.integers(-20, 25, n_rows)).tolist(),
        "decimal": rng.choice([-inf, inf, *np.arange(20) / 10], n_rows).tolist(),
        "huge": (-(2**62) + rng.integers(50, size=n_rows)).tolist(),
        "moment": [start + dt.timedelta(seconds=int(s)) for s in rng.integers(9999, size=n_rows)],
        "flag": (rng.random(n_rows) < 0.5).tolist(),
        "few": rng.choice(list("abcd"), n_rows).tolist(),
        "many": rng.choice(list("abcdefghijklmnopqrstuvwxyz"), n_rows).tolist(),
    }
    return {
        name: [None if rng.random() < 0.1 else value for value in column]
        for name, column in columns.items()
    }


def read_threshold(name, text):
    if name == "moment":
        return dt.datetime.fromisoformat(text)
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text)


def holds(condition, row):
    """Whether a row meets a printed condition, going by the words alone."""
    comparison, *also = condition.split(" or ")
    name, verb, operand = re.fullmatch(r"(\w+) (<=|>|=|!=|in|not in|is) (.+)", comparison).groups()
    value = row[name]
    if value is None:
        return "missing" in also or operand == "missing"
    if verb == "is":
        return {"missing": False, "not missing": True, "true": value, "false": not value}[operand]
    if verb in ("<=", ">"):
        return (value <= read_threshold(name, operand)) == (verb == "<=")
    listed = value in ast.literal_eval(operand if verb.endswith("in") else f"[{operand}]")
    return listed == (verb in ("=", "in"))


def follow(lines, row):
    """The label of every leaf that the row can reach."""
    depth, labels = 0, []
    for indent, condition, label in lines:
        if indent <= depth:
            met = holds(condition, row)
            depth = indent + met
            labels += [int(label)] if met and label else []
    return labels


def around(name, threshold):
    if name == "moment":
        return [threshold + dt.timedelta(microseconds=step) for step in (-1, 0, 1)]
    if name == "huge":
        return [threshold + step for step in (-1, 0, 1)]
    return np.nextafter(float(threshold), [-inf, float(threshold), inf]).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_following_the_text_predicts_as_the_model_does(seed):
    rng = np.random.default_rng(seed)
    columns = draw_columns(rng, 300)
    # An effect of the large set of categories, without which it would earn no split.
    y = rng.integers(4, size=300) + 4 * np.array([(v or "a") < "h" for v in columns["many"]])
    model = ft.DecisionTreeClassifier(categorical_features=["many"]).fit(columns, y)
    assert set(model.tree_.feature) == {-1, *range(len(columns))}
    pattern = re.compile(r"^((?:\|   )*)(.*?)(?:: (\d+) \(.*\))?$", re.MULTILINE)
    lines = [(len(bars) // 4, *rest) for bars, *rest in pattern.findall(model.to_text(exact=True))]

    def as_rows(columns):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    seen = as_rows(columns)
    rows = seen + as_rows(draw_columns(rng, 100))
    rows += [{**row, name: "never seen"} for row in seen[:50] for name in ("few", "many")]
    # Lines come in depth-first order. A row that reaches the node is moved to its threshold.
    tree, visits, pending = model.tree_, model.decision_path(columns).tocsc(), [0]
    for _, condition, _ in [(0, "", ""), *lines]:
        node = pending.pop()
        pending += [tree.first_child[node] + side for side in range(tree.n_children[node])][::-1]
        if match := re.match(r"(\w+) <= (\S+)", condition):
            name, row = match[1], seen[visits.indices[visits.indptr[node]]]
            rows += [
                {**row, name: value} for value in around(name, read_threshold(*match.groups()))
            ]

    for row in rows:
        assert follow(lines, row) == model.predict(row).tolist(), row


def test_an_empty_name_is_quoted():
    assert classify({"": [1, 1, 3]}, "aab").to_text(exact=True).startswith("'' <= 2")
