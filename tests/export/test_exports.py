"""SQL and ONNX, run in the real engines and compared with the model."""

import copy
import datetime as dt
import functools
import math
import os
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.engines import SPARK_MARKS, TABLE, Typed, assert_agrees, memorising, quoted, start

DATABASES = ["sqlite", "duckdb", "postgresql"]
if os.environ.get("FASTTREE_TEST_SPARK_SQL"):  # it takes minutes; test_spark_sql is the short form
    DATABASES.append(pytest.param("spark", marks=SPARK_MARKS))
AWKWARD = ["it's", 'say "hi"', "back\\slash\\", "Žižkov", "東京", "%s ? :a $1", "--\n;", "sum_1"]
DAY, MICROSECOND = dt.date(2024, 1, 1), dt.timedelta(microseconds=1)
MOMENT = dt.datetime(2024, 6, 1, 10, tzinfo=dt.UTC)


@pytest.fixture(scope="module", params=[*DATABASES, "onnx"])
def engine(request):
    with start(request.param) as started:
        yield started


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    with start(request.param) as started:
        yield started


@pytest.fixture
def runtime():
    with start("onnx") as started:
        yield started


def mixed(seed, n_rows, unseen=()):
    """Every kind of column, each with missing values, and a signal that depends on them all."""
    rng = np.random.default_rng(seed)
    x, count = rng.normal(size=n_rows), rng.integers(9, size=n_rows)
    word, shop, day = (
        rng.integers(n, size=n_rows) for n in (8 + len(unseen), 36 + len(unseen), 30)
    )
    flag, code = rng.random(n_rows) < 0.5, rng.integers(35 + len(unseen), size=n_rows)
    table = {
        'a "size"': Typed("double", x),
        "select": Typed("integer", count),
        "it's\\ 名": Typed("text", [[*AWKWARD, *unseen][i] for i in word]),
        "shop": Typed("text", [f"shop {i}" for i in shop]),
        "code": Typed("integer", code),
        "flag": Typed("boolean", flag),
        "day": Typed("date", [DAY + dt.timedelta(int(i)) for i in day]),
    }
    for column in table.values():
        for row in np.flatnonzero(rng.random(n_rows) < 0.12):
            column[row] = math.nan if column.kind == "double" and row % 2 else None
    signal = x + count / 4 + word % 2 + shop % 3 + code % 2 + flag + day / 15
    return table, signal + rng.normal(size=n_rows) / 3


def c45(**params):
    return ft.C45Classifier(**{"pruning": None} | params)


FEW = {"n_estimators": 5, "random_state": 0}
# A model, and its number of classes or outputs.
MODELS = {
    "cart": (ft.DecisionTreeClassifier(), 3),
    "cart of values": (ft.DecisionTreeRegressor(), 1),
    "cart of outputs": (ft.DecisionTreeRegressor(), 2),
    "many classes": (ft.DecisionTreeClassifier(max_depth=5), 110),
    "id3": (ft.ID3Classifier(), 3),
    "grouped id3": (ft.ID3Classifier(grouping=True), 2),
    "c45": (c45(), 3),
    "pruned c45": (ft.C45Classifier(), 2),
    "bagging": (ft.BaggingRegressor(max_features=0.6, **FEW), 1),
    "bagged c45": (ft.BaggingClassifier(c45(max_depth=2), **FEW), 3),
    "bagged id3": (ft.BaggingClassifier(ft.ID3Classifier(max_depth=2), n_estimators=2), 3),
    "forest": (ft.RandomForestClassifier(n_estimators=6, random_state=0), 4),
    "shallow forest": (ft.RandomForestClassifier(max_depth=3, **FEW), 3),
    "extra trees": (ft.ExtraTreesRegressor(max_depth=5, **FEW), 2),
    "adaboost": (ft.AdaBoostClassifier(), 3),
    "adaboost of two": (ft.AdaBoostClassifier(**FEW), 2),
    "boosted c45": (ft.AdaBoostClassifier(c45(max_depth=2), n_estimators=3), 3),
    "median": (ft.AdaBoostRegressor(random_state=0), 1),
    "boosting": (ft.GradientBoostingClassifier(n_estimators=20), 2),
    "boosting of three": (ft.GradientBoostingClassifier(n_estimators=8), 3),
    "poisson": (ft.GradientBoostingRegressor(loss="poisson", n_estimators=10), 1),
}


@functools.cache
def fitted(kind):
    (model, width), (table, signal) = MODELS[kind], mixed(0, 160)
    if hasattr(model, "predict_proba"):
        y = signal.argsort().argsort() * width // len(signal)
    else:
        y = signal**2 if width == 1 else np.column_stack([signal, np.sin(signal)])
    return model.set_params(categorical_features=["code"], n_jobs=1).fit(table, y)


@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model(engine, kind):
    model = fitted(kind)
    is_exact = not hasattr(model, "n_iter_") and not kind.startswith(("ada", "boosted", "bagging"))
    table = mixed(1, 200, unseen=["new", "newer"])[0]
    assert_agrees(engine, model, table, tolerance=0 if is_exact else 1e-12)


@pytest.mark.parametrize("kind", ["pruned c45", "grouped id3", "cart of outputs"])
def test_any_mixture_of_routes_for_missing_values(engine, kind):
    model, rng = copy.deepcopy(fitted(kind)), np.random.default_rng(0)
    tree = model.tree_
    routes = rng.integers(tree.NO_CHILD, tree.n_children) * (tree.n_children > 0)
    arrays = tree.arrays | {"missing_child": routes.astype(np.int32)}
    model.tree_ = ft.Tree(arrays, tree.n_features, tree.n_values)
    assert_agrees(engine, model, mixed(2, 200, unseen=["new"])[0], tolerance=0)


@functools.cache
def default_boosting():
    table, signal = mixed(0, 200)
    table = {name: table[name] for name in ("shop", "code", "flag")}
    model = ft.GradientBoostingClassifier(categorical_features=["code"], random_state=0, n_jobs=1)
    return model.fit(table, signal > 5)


def test_default_boosting_with_its_derived_columns(engine):
    model = default_boosting()
    assert max(tree.feature.max() for tree in model.trees_) >= model.n_features_in_
    assert_agrees(engine, model, mixed(1, 300, unseen=["new"])[0])


def test_a_default_forest(engine):
    table, signal = mixed(0, 100)
    model = ft.RandomForestClassifier(random_state=0, n_jobs=1).fit(table, signal > 5)
    assert_agrees(engine, model, mixed(1, 100, unseen=["new"])[0], tolerance=0)


def test_more_trees_than_an_engine_has_columns(engine):
    table = {"x": Typed("double", np.arange(30.0))}
    model = ft.RandomForestRegressor(n_estimators=2100, max_depth=1, random_state=0, n_jobs=1)
    assert_agrees(engine, model.fit(table, np.arange(30) // 10), table)


@pytest.mark.parametrize("shape", ["deep", "bushy"])
def test_trees_deeper_than_the_parser_allows(engine, shape):
    n = 1100 if shape == "deep" else 1024
    table = {"x": Typed("double", np.arange(float(n)))}
    model = ft.DecisionTreeClassifier().fit(table, np.arange(n) % 2)
    assert model.tree_.depth > 1000
    model = model if shape == "deep" else memorising(table["x"])
    assert_agrees(engine, model, {"x": Typed("double", table["x"][::11])}, tolerance=0)


def test_values_at_and_beside_each_threshold(engine):
    rng = np.random.default_rng(0)
    values = rng.normal(size=150) * 10.0 ** rng.choice([0, 0, 18, -300, 300, -320], 150)
    model = memorising([*values, math.inf, -math.inf, math.nan])
    bounds = model.tree_.threshold[model.tree_.feature >= 0]
    with np.errstate(over="ignore"):
        probes = [bounds, np.nextafter(bounds, math.inf), np.nextafter(bounds, -math.inf)]
    column = Typed("double", np.concatenate([*probes, [math.inf, -math.inf, math.nan, 0.0]]))
    assert_agrees(engine, model, {"x": column}, tolerance=0)


def test_single_precision_is_not_read_as_its_digits(engine):
    model = ft.C45Classifier().fit({"x": [0.1, 0.1, 0.2, 0.2]}, list("aabb"))
    assert_agrees(engine, model, {"x": Typed("float", np.float32([0.1, 0.05]))})


@pytest.mark.parametrize("base", [2**53, 2**62, 2**63 - 20, 20 - 2**63])
def test_wide_integers(engine, base):
    model = memorising([base + i for i in range(-8, 8, 3)] + [None])
    integers = Typed("integer", [base + i for i in range(-10, 10)] + [0, None])
    assert_agrees(engine, model, {"x": integers}, tolerance=0)
    if engine.name != "onnx":
        doubles = Typed("double", [float(i) for i in integers[:-1]] + [math.nan, 1e300])
        assert_agrees(engine, model, {"x": doubles}, tolerance=0)


def test_columns_declared_as_integers_in_onnx(runtime):
    model = ft.C45Classifier().fit({"x": [2**60] * 2 + [2**61] * 2}, list("aabb"))
    assert_agrees(runtime, model, {"x": Typed("integer", [2**60, 2**60 + 1, None])}, integers=["x"])
    with pytest.raises(ValueError, match="integers names 'y'"):
        model.to_onnx(integers=["y"])
    with pytest.raises(ValueError, match="exceed int64"):
        memorising([2**64 - 9, 2**64 - 5]).to_onnx()


@pytest.mark.parametrize("step", [86_400 * 10**6, 10**6, 1000, 1])
@pytest.mark.parametrize("kind", ["datetime", "zoned", "time", "duration"])
def test_times(engine, kind, step):
    def moment(ticks):
        if kind == "duration":
            return ticks * MICROSECOND
        zone = dt.timezone(dt.timedelta(hours=ticks % 7 - 3)) if kind == "zoned" else None
        found = dt.datetime(1970, 1, 1, tzinfo=zone and dt.UTC) + ticks * MICROSECOND
        return found.time() if kind == "time" else found.astimezone(zone) if zone else found

    model = memorising([moment(i * step) for i in range(-3, 4)] + [None])
    column = Typed(kind, [moment(i * step + j) for i in range(-4, 5) for j in (-1, 0, 1)] + [None])
    if (engine.name, kind) == ("sqlite", "duration"):
        with pytest.raises(ValueError, match="no type for the durations in column 'x'"):
            model.to_sql("t")
    else:
        assert_agrees(engine, model, {"x": column}, tolerance=0)


def test_nanoseconds(engine):
    moments = (1_714_979_289 * 10**9 + np.arange(0, 3000, 333)).view("M8[ns]")
    model = memorising(moments)
    probes = np.concatenate([moments, moments + np.timedelta64(1, "ns")])
    if engine.name == "onnx":
        found = engine.run(model, {"x": Typed("integer", probes.view(np.int64))})
        assert found.predictions == model.predict({"x": probes}).tolist()
    else:
        probes = probes.astype("M8[us]") if engine.name == "postgresql" else probes
        assert_agrees(engine, model, {"x": Typed("text", probes.astype(str))})


SPELLINGS = ["own", " own\t", "OWN", "Rent", "rent ", "oWn", "éa", "ÉA", "", " ", "other", None]


@pytest.mark.parametrize(
    ("categories", "probes"),
    [
        (["own", "RENT", "Éa"], Typed("text", [p for p in SPELLINGS if p != " own\t"] + [" own"])),
        (["own", "Own", "rent", "", "rent "], Typed("text", SPELLINGS)),
        (["own", "rent"], Typed("text", ["", " "])),
        ([f"n{i}" for i in range(300)], Typed("text", [f"N{i}" for i in range(310)])),
        ([0.1 + 0.2, 0.3, 2.0, 0.0], Typed("double", [0.3, 0.1 + 0.2, 2, 7, -0.0, math.nan, None])),
        ([1, 2, 30], Typed("double", [1.0, 1.5, 30.0, math.nan])),
        ([2**60, 2**60 + 1, 5], Typed("integer", [2**60, 2**60 + 1, 2**60 + 2, 5, None])),
        (["01067", "10115", "x"], Typed("text", ["01067", "10115", "X", "3"])),
        (["9E3456", "1E5", "7"], Typed("text", ["9e3456", "9E5000", "1E-999", "100000", "7.0"])),
        (["3.1", "3.10", "01", "x"], Typed("text", ["3.1", " 3.10", "3.100", "1", "01"])),
        ([1.2, 1.6, 5.0], Typed("float", np.float32([1.2, 1.6, 1.3, 5]))),
        (np.float32([1.2, 1.6]).tolist(), Typed("double", [1.2, 1.6, 1.3])),
        ([True, False], Typed("boolean", [True, False, None])),
        (
            [DAY, dt.date(2025, 1, 1)],
            Typed("datetime", [dt.datetime(y, 1, 1) for y in (2024, 2026)]),
        ),
    ],
)
def test_categories_are_matched_as_predict_does(engine, categories, probes):
    column = [*categories, None] * 2
    y = np.arange(len(column)) % (len(categories) + 1)
    for model in ft.DecisionTreeClassifier(), ft.ID3Classifier():
        model.set_params(categorical_features=["x"]).fit({"x": column}, np.minimum(y, y % 7))
        assert_agrees(engine, model, {"x": probes})


def test_letters_beyond_ascii_match_in_any_case(database):
    names = ["São Paulo", "Санкт-Петербург и область", "STRASSE", "ΟΔΟΣ", "Izmir", "Şırnak"]  # noqa: RUF001
    model = ft.ID3Classifier().fit({"x": names}, range(len(names)))
    mixed_case = [
        "".join(c.upper() if i % 2 else c for i, c in enumerate(n.lower())) for n in names
    ]
    probes = [*mixed_case, *map(str.upper, names), "Straße", "οδοσ", "İzmir", "ızmir"]  # noqa: RUF001
    assert_agrees(database, model, {"x": Typed("text", probes)})


def test_numbers_and_text_stand_for_each_other(database):
    postcodes = memorising(["01067", "10115", "80331"], categorical_features=["x"])
    assert_agrees(database, postcodes, {"x": Typed("integer", [1067, 80331, 5])})
    codes = memorising([7, 8, 9], categorical_features=["x"])
    assert_agrees(database, codes, {"x": Typed("text", ["007", "9.0", "8a"])})
    extremes = memorising([0.0, 1.0, math.inf], categorical_features=["x"])
    texts = ["0.0", "1E-999", "9E3456", "inf", "1e99999", "0" * 5000 + "2", "0_1"]
    assert_agrees(database, extremes, {"x": Typed("text", texts)})
    twins = memorising(["1", "01", "2", "x"], categorical_features=["x"])
    assert_agrees(database, twins, {"x": Typed("integer", [1, 2, 3])})
    assert_agrees(database, memorising([1, 9, 20]), {"x": Typed("text", ["10", " 2e1", "-inf"])})
    assert_agrees(database, memorising([True, False]), {"x": Typed("text", ["TRUE", "false"])})


@pytest.mark.parametrize(
    ("training", "given"),
    [
        ([1.0, 2.0], Typed("text", ["1,5"])),
        ([DAY, dt.date(2025, 1, 1)], Typed("text", ["soon"])),
        (["own", "rent"], Typed("integer", [17])),
        ([DAY, dt.date(2025, 1, 1)], Typed("text", ["01/02/2024"])),
        ([DAY, dt.date(2025, 1, 1)], Typed("text", ["2024-06-01 10:00:00+02:00"])),
        ([DAY, dt.date(2025, 1, 1)], Typed("zoned", [MOMENT])),
        ([MOMENT, MOMENT + MICROSECOND], Typed("datetime", [MOMENT.replace(tzinfo=None)])),
    ],
)
def test_input_that_predict_rejects_fails_the_query(database, training, given):
    if (database.name, given.kind) == ("spark", "zoned"):
        pytest.skip("Spark's TIMESTAMP also stands for a datetime without a zone")
    model = memorising(training)
    with pytest.raises(ValueError, match="column 'x'"):
        model.predict({"x": given})
    with pytest.raises(Exception, match=str(given[0])[:10]):
        database.run(model, {"x": given})
    with pytest.raises(Exception, match=r"(?i)column"):
        database.run(model, {"y": given})


FORMATTED = {
    "currency": ([f"${i:,}.50" for i in range(900, 1300, 20)], Typed("double", [950, 1200.5])),
    "decimal comma": ([f"1.{i},5" for i in range(100, 300, 10)], Typed("double", [1150, 1250.5])),
    "unit": ([f"{i} g" for i in range(0, 200, 10)], Typed("integer", [15, 150, None])),
    "day first": ([f"{i:02}/02/2024" for i in range(1, 21)], Typed("date", [DAY.replace(month=2)])),
    "month": ([f"Jan-{i}" for i in range(2010, 2030)], Typed("date", [DAY, None])),
    "quarter": ([f"{i} Q1" for i in range(2010, 2030)], Typed("text", [str(DAY)])),
    "clock": ([f"{i}:50" for i in range(20)], Typed("time", [dt.time(9, 50), dt.time(11)])),
}


@pytest.mark.parametrize("kind", FORMATTED)
def test_a_column_fitted_as_formatted_text_takes_its_plain_type(engine, kind):
    texts, plain = FORMATTED[kind]
    model = memorising(texts)
    assert ft.Tree.THRESHOLD in model.tree_.kind
    if engine.name == "onnx":
        plain = Typed("date", [DAY]) if plain.kind == "text" else plain
    else:
        for text in texts[0], "1.150":
            with pytest.raises(Exception, match="column x must hold"):
                engine.run(model, {"x": Typed("text", [text])})
    assert_agrees(engine, model, {"x": plain}, tolerance=0)


@pytest.mark.parametrize("kind", ["cart", "c45", "id3", "forest", "boosting"])
@pytest.mark.parametrize("column", ["pooled", "ordered"])
def test_pooled_and_ordered_categories(engine, column, kind):
    common = ["small", "medium", "large", "huge", None]
    values, y = common * 20 + [f"rare {i}" for i in range(60)], [0, 1, 0, 1, 1] * 20 + [2] * 60
    if column == "ordered":
        values = pd.Categorical(values, [*common[:-1], *values[100:]], ordered=True)
    model = copy.deepcopy(MODELS[kind][0]).set_params(categorical_features=None)
    model.fit({"x": values}, y)
    probes = Typed("text", [*common, "rare 3", "RARE 4", "new", " Huge", "(other)", "NA"])
    assert_agrees(engine, model, {"x": probes})


@pytest.mark.parametrize("seed", [1, 2, 3])  # in each, some node has a near tie
def test_ties_among_fractional_rows(engine, seed):
    rng = np.random.default_rng(seed)
    table = {name: Typed("integer", rng.integers(4, size=30)) for name in "abc"}
    model = c45(min_samples_leaf=1).fit(table, np.arange(30) % 3)
    probes = np.array([None, 0, 3])[np.indices((3, 3, 3)).reshape(3, -1)]
    table = {name: Typed("integer", values) for name, values in zip("abc", probes, strict=True)}
    assert_agrees(engine, model, table, tolerance=0)


@pytest.mark.parametrize(
    "labels", [AWKWARD, [True, False], [-(2**63), 2**62 + 1], [2.0, 5.0], ["one"]]
)
def test_labels(engine, labels):
    table = {"x": Typed("integer", range(len(labels)))}
    assert_agrees(engine, ft.DecisionTreeClassifier().fit(table, labels), table)


def test_a_model_without_splits(engine, tree_model):
    table = {"x": Typed("double", [1.0] * 4)}
    assert_agrees(engine, tree_model.fit(table, [1] * 4), table)


def test_columns_without_names_and_ignored_ones(engine):
    X = np.random.default_rng(0).normal(size=(30, 3))
    table = {f"x{i}": Typed("double", X[:, i]) for i in range(3)}
    assert_agrees(engine, ft.DecisionTreeRegressor().fit(X, X[:, 2] * X[:, 1]), table)
    with warnings.catch_warnings(action="ignore", category=ft.IgnoredColumnsWarning):
        unused = {"name": [f"person {i}" for i in range(30)], "empty": [None] * 30}
        model = ft.DecisionTreeRegressor().fit(unused | table, X[:, 0])
    assert_agrees(engine, model, table)


@pytest.mark.parametrize("kind", ["c45", "forest", "median", "boosting"])
def test_no_rows(engine, kind):
    table = {name: Typed(column.kind, []) for name, column in mixed(0, 1)[0].items()}
    assert engine.run(fitted(kind), table).predictions == []


@pytest.mark.parametrize("kind", ["forest", "median"])
def test_the_query_keeps_columns_and_nests(database, kind):
    if database.name == "spark":
        pytest.skip("test_spark_sql has Spark's form of this")
    key = 'the "id"'
    model, table = fitted(kind), mixed(1, 20)[0] | {key: Typed("integer", range(20))}
    database.load(table)
    schema = {"postgresql": "pg_temp"}.get(database.name, "temp")
    query = model.to_sql((schema, TABLE), database.name, keep=[key, "shop"])
    outer = f"SELECT prediction, shop FROM ({query}) AS q ORDER BY {quoted(key)} DESC"
    expected = list(zip(model.predict(table).tolist(), table["shop"], strict=True))
    assert database.connection.execute(outer).fetchall() == expected[::-1]


def test_sql_errors():
    model = memorising([1, 2])
    for arguments, options, message in [
        (["t", "mysql"], {}, "dialect must be one of"),
        ([""], {}, "empty name"),
        ([None], {}, "table must be a string"),
        (["t\0"], {}, "NUL"),
        (["t"], {"keep": "Prediction"}, "cannot tell the columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.to_sql(*arguments, **options)
    twins = ft.DecisionTreeRegressor().fit({"a": [0, 0, 1, 1], "A": [0, 1, 0, 1]}, [0, 1, 2, 3])
    with pytest.raises(ValueError, match="DuckDB cannot tell the columns 'a' and 'A'"):
        twins.to_sql("t", "duckdb")
    wide = ft.DecisionTreeRegressor().fit([[0], [1]], np.arange(3400.0).reshape(2, -1))
    with pytest.raises(ValueError, match="PostgreSQL allows 1,664"):
        wide.to_sql("t", "postgresql")
    with pytest.raises(ft.NotFittedError):
        ft.C45Classifier().to_sql("t")


def test_onnx_errors(runtime, monkeypatch):
    model = ft.DecisionTreeRegressor().fit({"prediction": [0, 1]}, [0, 1])
    with pytest.raises(ValueError, match="cannot be called 'prediction'"):
        model.to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"fasttree\[onnx\]"):
        model.to_onnx()
