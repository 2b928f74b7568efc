"""Every form of a table gives the model that its plainest form gives."""

import datetime as dt
import enum
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fasttree as ft
from helpers.tables import SHAPE, assert_same_tree

N = 90
rng = np.random.default_rng(0)
Y = rng.normal(size=N)
WHOLE = rng.integers(0, 20, (N, 3))
IS_MISSING = rng.random((N, 3)) < 0.2
WITH_NAN = np.where(IS_MISSING, np.nan, WHOLE)
WORDS = np.array(["ash", "birch", "cedar", "oak"])


def fit(X, y=Y, **params):
    return ft.DecisionTreeRegressor(**params).fit(X, y)


def assert_reads_as(X, numbers, **params):
    """`numbers` is a float64 array, which reaches the core as it is."""
    model, expected = fit(X), fit(numbers, **params)
    assert expected.get_n_leaves() > 1
    assert_same_tree(model.tree_, expected.tree_, SHAPE)
    np.testing.assert_array_equal(model.predict(X), expected.predict(numbers))


def cases(**named):
    return pytest.mark.parametrize("form", named.values(), ids=named)


def with_missing(values, column=0, marker=None):
    return [
        marker if flag else value for value, flag in zip(values, IS_MISSING[:, column], strict=True)
    ]


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[:] = array
    return shifted


@pytest.mark.parametrize("dtype", [*"bBhHiIqQefdgOUST", ">i2", ">u8", ">f2", ">f4", ">f8"])
def test_arrays_of_any_dtype_and_layout(dtype):
    X = WHOLE.astype(dtype)
    forms = [X, np.asfortranarray(X), X[::-1, ::-1].copy()[::-1, ::-1], X.repeat(2, 1)[:, ::2]]
    forms += [np.broadcast_to(X, X.shape)] + ([] if dtype in "OT" else [unaligned(X)])
    plain = fit(WHOLE.astype(float))
    for form in forms:
        assert_reads_as(form, WHOLE.astype(float))
        np.testing.assert_array_equal(plain.predict(form), plain.predict(WHOLE.astype(float)))
    assert_reads_as(np.ma.array(X, mask=IS_MISSING), WITH_NAN)


@cases(
    lists=WITH_NAN.tolist(),
    tuples=tuple(map(tuple, WITH_NAN)),
    row_arrays=list(WITH_NAN),
    masked_rows=list(np.ma.array(WHOLE, mask=IS_MISSING)),
    row_series=[row[::-1] if i else row for i, row in pd.DataFrame(WITH_NAN).iterrows()],
    nones=np.where(IS_MISSING, None, WHOLE).tolist(),
    matrix=WITH_NAN.view(np.matrix),
    structured=np.rec.fromarrays(WITH_NAN.T, formats="f2,>f8,f4"),
    masked_structured=np.ma.array(
        np.rec.fromarrays(WHOLE.T, formats="i1,u8,f4"), mask=list(map(tuple, IS_MISSING))
    ),
    records=[{"c": None} | dict(zip("cba", row, strict=True)) for row in WITH_NAN],
    mapping=MappingProxyType(dict(zip("abc", WITH_NAN.T, strict=True))),
    pandas=pd.DataFrame(WITH_NAN),
    polars=pl.DataFrame(WITH_NAN),
    record_batch=pa.record_batch(list(WITH_NAN.T.copy()), names=list("abc")),
)
def test_containers(form):
    assert_reads_as(form, WITH_NAN)


def frame_of(column):
    if isinstance(column, pl.Series):
        return pl.DataFrame({"x": column})
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"x": column})
    return {"x": column} if isinstance(column, list) else pd.DataFrame({"x": column})


INTEGERS = with_missing(WHOLE[:, 0].tolist())
FLAGS = with_missing((WHOLE[:, 0] > 9).tolist())
TEXTS = with_missing(WORDS[WHOLE[:, 0] % 4].tolist())
PANDAS_NUMBERS = "Int8 UInt64 Float32 object string int16[pyarrow] double[pyarrow]"
POLARS_NUMBERS = pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2), pl.String


@cases(
    **{f"pandas {t}": pd.Series(INTEGERS, dtype="Int64").astype(t) for t in PANDAS_NUMBERS.split()},
    **{f"polars {t}": pl.Series(INTEGERS).cast(t) for t in POLARS_NUMBERS},
    **{f"arrow {t}": pa.array(INTEGERS).cast(t) for t in ("u1", "i8", "f2", "f8", "string")},
    arrow_decimal=pa.array(INTEGERS, pa.decimal128(9, 2)),
    chunked=pa.chunked_array([pa.array([7, *INTEGERS[:9]])[1:], INTEGERS[9:]]),
    sparse=pd.arrays.SparseArray(WITH_NAN[:, 0], fill_value=0),
    sparse_integers=pd.arrays.SparseArray(WITH_NAN[:, 0]).astype(pd.SparseDtype(int, np.nan)),
    decimals=with_missing(map(Decimal, WHOLE[:, 0].tolist()), marker=Decimal("nan")),
    fractions=with_missing(map(Fraction, WHOLE[:, 0].tolist()), marker=pd.NA),
    scalars=with_missing(WHOLE[:, 0].astype("f4"), marker=np.float32("nan")),
)
def test_number_columns(form):
    assert_reads_as(frame_of(form), WITH_NAN[:, :1])
    assert_reads_as({"x": form}, WITH_NAN[:, :1])


@cases(
    list=FLAGS,
    missing_words=with_missing(FLAGS, marker="n/a"),
    nullable=pd.array(FLAGS, "boolean"),
    arrow_backed=pd.array(FLAGS, "bool[pyarrow]"),
    polars=pl.Series(FLAGS),
    arrow=pa.array(FLAGS),
)
def test_boolean_columns(form):
    assert_reads_as(frame_of(form), np.array(FLAGS, float)[:, None])


@cases(
    list=TEXTS,
    bytes=[text and text.encode() for text in TEXTS],
    **{t: pd.Series(TEXTS, dtype=t) for t in ("object", "string[python]", "string[pyarrow]")},
    category=pd.Categorical(TEXTS),
    arrow_backed=pd.array(TEXTS, pd.ArrowDtype(pa.string())),
    arrow_backed_codes=pd.arrays.ArrowExtensionArray(pa.array(TEXTS).dictionary_encode()),
    polars=pl.Series(TEXTS),
    polars_categorical=pl.Series(["elm", *TEXTS], dtype=pl.Categorical)[1:],
    polars_enum=pl.Series(TEXTS, dtype=pl.Enum(WORDS.tolist())),
    **{f"arrow {t}": pa.array(TEXTS, t) for t in ("string", "large_string", "string_view")},
    arrow_from_polars=pa.chunked_array(pl.Series(TEXTS, dtype=pl.Categorical)),
    arrow_null_level=pa.array(TEXTS).dictionary_encode("encode"),
    arrow_chunks=pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (TEXTS[:3], TEXTS[3:])]
    ),
    arrow_chunks_null_level=pa.chunked_array(
        [pa.array(part).dictionary_encode("encode") for part in (TEXTS[:30], TEXTS[30:])]
    ),
)
def test_category_columns(form):
    means = pd.Series(Y).groupby(pd.Series(TEXTS), dropna=False).transform("mean")
    for model in (fit(frame_of(form)), fit({"x": TEXTS})):
        for X in (frame_of(form), {"x": form}, {"x": TEXTS}):
            np.testing.assert_allclose(model.predict(X), means)
        assert model.predict({"x": form[:0]}).shape == (0,)


COLUMNS = {
    "size": with_missing((WHOLE[:, 1] / 4).tolist(), 1),
    "wood": TEXTS,
    "dry": with_missing((WHOLE[:, 2] > 9).tolist(), 2),
    "cut": with_missing([dt.datetime(2024, 1, 1 + day) for day in rng.integers(0, 9, N)], 1),
    "count": rng.integers(0, 5, N).tolist(),
}
RECORDS = pa.table(COLUMNS).to_pylist()
LIBRARIES = {
    "dict": COLUMNS,
    "records": RECORDS,
    "rows": [list(record.values()) for record in RECORDS],
    "pandas": pd.DataFrame(COLUMNS),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "arrow_backed": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": pd.DataFrame(COLUMNS).to_numpy(),
    "polars": pl.DataFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
}


@cases(**LIBRARIES)
def test_fit_in_one_library_and_predict_in_any(form):
    numbers = pd.DataFrame(COLUMNS)
    numbers["wood"] = numbers["wood"].map(dict(zip(WORDS, range(4), strict=True)))
    numbers["cut"] = (numbers["cut"] - pd.Timestamp(0)).dt.days
    numbers = numbers.to_numpy(float)
    expected = fit(numbers, max_depth=6, categorical_features=[1]).predict(numbers)
    model = fit(form, max_depth=6)
    for name, X in LIBRARIES.items():
        np.testing.assert_array_equal(model.predict(X), expected, name)
    np.testing.assert_array_equal([model.predict(row)[0] for row in RECORDS], expected)


class Grade(int, enum.Enum):
    LOW = 1


CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), np.float32("nan"), "", " ", "NA"),
    *(0, 1, 3, -1, 2.5, True, np.True_, np.inf, -np.inf, 2**53 + 1, 2**64, 10**400, 1j, Grade.LOW),
    *(np.int8(3), np.uint64(2**63), np.float16(2), np.float32(1), np.float64(3), Decimal(3)),
    *("oak", " OAK", np.str_("ash"), b"ash", "elm", "3", "true", "2024-01-05"),
    *(dt.date(2024, 1, 5), dt.datetime(2024, 1, 4, 12), dt.datetime(2024, 1, 4, tzinfo=dt.UTC)),
    *(pd.Timestamp("2024-01-04 00:00:00.000000001"), np.datetime64("2024-01"), dt.time(3)),
    *(np.datetime64(1, "ps"), np.timedelta64(3, "ns"), np.timedelta64(3, "D"), dt.timedelta(3)),
]


def outcome(model, X):
    try:
        return model.apply(X).tolist()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("name", [*COLUMNS, "grade"])
def test_one_row_agrees_with_a_table_of_one_row(name):
    model = fit({name: COLUMNS.get(name, pd.Categorical(COLUMNS["count"]))})
    for cell in CELLS:
        expected = outcome(model, [{name: cell}])
        assert outcome(model, {name: cell, "spare": [{}, {}]}) == expected, cell
        assert outcome(model, {name: [cell]}) == expected, cell
        assert isinstance(expected, list) or expected.startswith(f"column {name!r}")


@cases(pandas=pd.DataFrame, polars=pl.DataFrame, arrow=pa.table, dict=dict)
def test_columns_match_by_name(form):
    for columns in (COLUMNS, dict(zip("abc", WITH_NAN.T, strict=True))):
        model = fit(form(columns))
        backwards = dict(reversed(columns.items()))
        for X in (backwards, {"spare": [[1, 2]] * N} | backwards):
            np.testing.assert_array_equal(model.predict(form(X)), model.predict(form(columns)))
    with pytest.raises(ValueError, match=r"lacks columns.*'a'\. Is 'A' meant"):
        model.predict(form({"A": Y, "b": Y, "c": Y}))


def test_repeated_names_matter_only_where_they_are_used():
    model = fit({"a": Y})
    X = pd.DataFrame(np.c_[-Y, Y, -Y], columns=list("bab"))
    np.testing.assert_array_equal(model.predict(X), Y)
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        model.predict(X.set_axis(list("aab"), axis=1))


@pytest.mark.parametrize("heavy", ["a", "b"])
def test_unseen_and_missing_values_take_the_heavier_child(heavy):
    y = np.array([1.0, 1, 2, 2])
    weights = [3, 3, 1, 1] if heavy == "a" else [1, 1, 3, 3]
    declared = pd.Categorical(list("aabb"), list("cba"))
    for x, probes in [(list("aabb"), ["z", None]), (declared, ["c", "z", None]), (y, [None])]:
        model = ft.DecisionTreeRegressor().fit({"x": x}, y, sample_weight=weights)
        assert set(model.predict({"x": probes})) == {1 if heavy == "a" else 2}


@pytest.mark.parametrize(
    ("names", "selection"),
    [
        (["a", "b"], ["b"]),
        (["a", "b"], np.array([1])),
        (["a", "b"], np.array([False, True])),
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]), [("a", 2)]),
    ],
)
def test_categorical_features(names, selection):
    X, odd = pd.DataFrame(WHOLE[:, :2] % 6, columns=names), WHOLE[:, 1] % 2
    model = fit(X, odd, max_depth=1, categorical_features=selection)
    np.testing.assert_array_equal(model.predict(X.to_numpy(float)), odd)


@pytest.mark.parametrize("selection", ["a", ["z"], [3], [-1], [True], [[0]], {0: False}, 1])
def test_bad_categorical_features(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        fit(WHOLE, categorical_features=selection)


@cases(
    nones=[None] * N,
    floats=np.full(N, np.nan),
    words=["", "NA"] * (N // 2),
    times=np.full(N, "NaT", "M8[s]"),
    categorical=pd.Categorical([None] * N),
    polars=pl.Series([None] * N, dtype=pl.Categorical),
    arrow=pa.nulls(N),
)
def test_empty_columns(form):
    np.testing.assert_array_equal(fit({"x": form, "y": Y}).predict({"y": Y}), Y)
    for name in ("size", "cut"):
        model = fit({name: COLUMNS[name]})
        np.testing.assert_allclose(model.predict({name: form}), Y[IS_MISSING[:, 1]].mean())


MOSTLY_ZERO = np.where(WHOLE < 12, 0, WITH_NAN - 15)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_sparse_formats(layout, kind):
    whole = np.nan_to_num(MOSTLY_ZERO)
    for dense in (MOSTLY_ZERO, MOSTLY_ZERO.astype("f4"), whole.astype("i1"), whole > 0):
        X = getattr(sparse, f"{layout}_{kind}")(dense)
        assert_reads_as(X, dense.astype(float))
        np.testing.assert_array_equal(fit(X).predict(dense), fit(dense).predict(X))


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_duplicates_zeros_and_disorder_are_read_and_left_alone(layout):
    lines = MOSTLY_ZERO if layout == "csr" else MOSTLY_ZERO.T
    n_lines, width = lines.shape
    data = np.c_[lines[:, ::-1] - 1, np.ones_like(lines)].ravel()
    indices = np.tile(np.r_[np.arange(width)[::-1], np.arange(width)], n_lines)
    parts = data.copy(), indices.copy(), np.arange(n_lines + 1) * 2 * width
    X = getattr(sparse, f"{layout}_array")(parts, shape=MOSTLY_ZERO.shape)
    assert_reads_as(X, MOSTLY_ZERO)
    np.testing.assert_array_equal(X.data, data)
    np.testing.assert_array_equal(X.indices, indices)


@pytest.mark.parametrize(
    ("layout", "part", "index", "value"),
    [
        ("csr", "indices", 0, 3),
        ("csc", "indices", 0, -1),
        ("csr", "indptr", 1, 10**6),
        ("csr", "indptr", -1, 0),
        ("csc", "indptr", -1, 10**6),
        ("coo", "row", 0, 10**8),
        ("coo", "col", 0, -(10**8)),
        ("lil", "rows", MOSTLY_ZERO.any(axis=1).argmax(), None),
    ],
)
def test_malformed_sparse(layout, part, index, value):
    X = sparse.coo_array(MOSTLY_ZERO).asformat(layout)
    array = getattr(X, part)
    array[index] = [10**8] * len(array[index]) if value is None else value
    for use in (fit, fit(MOSTLY_ZERO).predict):
        with pytest.raises(ValueError, match="malformed sparse"):
            use(X)


def test_sparse_has_no_categories():
    with pytest.raises(ValueError, match="categorical_features cannot be used with sparse"):
        fit(sparse.csr_array(MOSTLY_ZERO), categorical_features=[0])
    with pytest.raises(ValueError, match="sparse, but the model has columns that are not numbers"):
        fit(WHOLE, categorical_features=[0]).predict(sparse.csr_array(MOSTLY_ZERO))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "Expected a 2D array"),
        (pd.Series([1, 2]), "Expected a 2D array"),
        (np.zeros((2, 1, 1)), "Expected a 2D array"),
        ([[1, 2], [3]], "row 1 of X"),
        ([[1, [2, 3]], [3]], "row 1 of X"),
        ([{"a": 1}, [2]], "mixes dicts"),
        ({"a": [1, 2], "b": [1]}, "column 'b' has 1 rows"),
        ({"a": [1, 2], "b": 1}, "column 'b' has a single value"),
        ({"a": np.eye(2)}, "column 'a' must be one-dimensional"),
        ({"a": {0: 5, 1: 3}}, "column 'a' is a dict"),
        ({"a": map(str, [5, 3])}, "column 'a' is a map"),
        ({"a": {5, 3}}, "column 'a' is a set"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2])[::-1]}, "'a' and 'b' have the same index"),
        ({"a": [[1], [2]]}, "column 'a' holds something that is not a single value"),
        (pl.DataFrame({"a": [[1], [2]]}), "column 'a' has dtype List"),
        ({"a": [1j, None]}, "column 'a' holds complex"),
        ({"a": [2**70, 2**70 + 1]}, "column 'a' holds numbers that differ only"),
        ({"a": [1, 10**400]}, "column 'a' holds a number too large"),
        ({"a": [None, None]}, "no column to learn from"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), "2 columns named 'a'"),
        (pa.table([[1, 2], [1, 2]], names=["a", "a"]), "'a'"),
        (sparse.coo_array((2, 10**8 + 1)), "the limits are"),
        (np.broadcast_to(0.0, (10**9 + 1, 1)), "the limits are"),
        (pl.LazyFrame({"a": [1, 2]}), "lazy frame"),
        ("table.csv", "got str"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(X, [0, 1])
