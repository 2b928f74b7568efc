"""Files and exports name no category that cannot change a prediction, and lose nothing by it."""

import json
import re
import zipfile
from functools import partial

import numpy as np
import pytest

import fasttree as ft
from fasttree._export.sql.convert import DIALECTS

FEW = {"n_estimators": 4, "random_state": 0, "n_jobs": 1}
MODELS = {
    "cart": partial(ft.DecisionTreeClassifier, max_depth=3),
    "c45": partial(ft.C45Classifier, pruning=None),
    "pruned c45": ft.C45Classifier,
    "id3": partial(ft.ID3Classifier, max_depth=2),
    "grouped id3": partial(ft.ID3Classifier, grouping=True),
    "forest": partial(ft.RandomForestClassifier, max_depth=2, **FEW),
    "extra trees": partial(ft.ExtraTreesClassifier, max_depth=2, **FEW),
    "bagged c45": partial(ft.BaggingClassifier, ft.C45Classifier(), **FEW),
    "boosted c45": partial(ft.AdaBoostClassifier, ft.C45Classifier(max_depth=1), **FEW),
    "boosting": partial(ft.GradientBoostingClassifier, **FEW),
    "target encoding": partial(ft.GradientBoostingClassifier, target_statistics=True, **FEW),
    "recall tree": partial(ft.RecallTreeClassifier, n_passes=2, random_state=0),
}


def problem(seed=0, n_rows=600):
    """Shops from 24 on occur only in rows of weight 0."""
    rng = np.random.default_rng(seed)
    shop, town, x = rng.integers(30, size=n_rows), rng.integers(5, size=n_rows), rng.random(n_rows)
    X = {"shop": [f"shop{i:02}" for i in shop], "town": [f"town{i}" for i in town], "x": x}
    return X, shop % 3 + town % 2 + x + rng.random(n_rows) > 2.5, (shop < 24) * 1.0


def probes():
    shops = [*(f"shop{i:02}" for i in range(31)), " SHOP03", "Shop28", None]
    rows = [
        (s, t, x) for s in shops for t in (*map("town{}".format, range(6)), None) for x in (0, 1)
    ]
    return dict(zip(["shop", "town", "x"], map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def reload(tmp_path):
    def reload(model):
        model.save(tmp_path / "model.ftree")
        with zipfile.ZipFile(tmp_path / "model.ftree") as archive:
            reload.header = archive.read("model.json").decode()
        return ft.load(tmp_path / "model.ftree")

    return reload


def all_that_is_written(model, reload):
    reload(model)
    texts = [reload.header]
    if hasattr(model, "to_sql"):
        pytest.importorskip("onnx")
        texts += [model.to_sql("t", dialect) for dialect in DIALECTS]
        texts.append(model.to_onnx().SerializeToString().decode("latin-1"))
    if hasattr(model, "to_text"):
        texts += model.to_text(), model.to_dot(), model.to_html(), str(model.to_rules())
    return "\n".join(texts).lower()


def test_a_column_that_is_not_used_is_not_named(reload):
    X = {"x": np.arange(200.0), "mail": [f"user{i % 20}@example.org" for i in range(200)]}
    model = ft.DecisionTreeClassifier(max_depth=1).fit(X, X["x"] > 99)
    assert "example.org" not in all_that_is_written(model, reload)
    assert (reload(model).predict(X) == (X["x"] > 99)).all()


@pytest.mark.parametrize("kind", MODELS)
def test_zero_weight_rows_are_not_named(kind, reload):
    model = MODELS[kind]().fit(*problem())
    named = set(map(int, re.findall(r"shop(\d\d)", all_that_is_written(model, reload))))
    assert named
    assert max(named) < 24


@pytest.mark.parametrize("kind", MODELS)
def test_zero_weight_rows_join_the_pool_of_rare_values(kind, reload):
    shops = ["big"] * 200 + [f"rare{i}" for i in range(100)] + ["secret"] * 30
    X, y = {"shop": shops}, np.arange(330) // 200
    model = MODELS[kind]().fit(X, y, np.array(shops) != "secret")
    assert "secret" not in all_that_is_written(model, reload)
    probes = {"shop": ["big", "rare1", "secret", "new"]}
    found = reload(model).predict_proba(probes)
    assert np.array_equal(found, model.predict_proba(probes))
    assert (found[1] == found[2:]).all()


@pytest.mark.filterwarnings("ignore::fasttree.UnseenCategoriesWarning")
@pytest.mark.parametrize(
    "kind", ["cart", "forest", "extra trees", "id3", "boosting", "target encoding"]
)
def test_each_name_sends_some_row_another_way_than_an_unseen_one(kind, reload):
    model = MODELS[kind]().fit(*problem()[:2])
    named = set(re.findall(r"shop\d\d", all_that_is_written(model, reload)))
    towns = [*map("town{}".format, range(6)), None]
    rest = {"town": np.repeat(towns, 201), "x": np.tile(np.linspace(0, 1, 201), len(towns))}

    def leaves(shop):
        return model.apply(rest | {"shop": [shop] * len(rest["x"])}).tolist()

    shops = map("shop{:02}".format, range(30))
    assert named == {shop for shop in shops if leaves(shop) != leaves("new")}


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_predicts_the_same(kind, reload):
    model, X = MODELS[kind]().fit(*problem()), probes()
    loaded, header = reload(model), reload.header
    assert None in json.loads(header)["features"][0]["categories"]
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    for row in {"shop": "shop27", "town": "town1", "x": 0.5}, {"shop": None, "town": "?", "x": 0}:
        assert np.array_equal(loaded.predict_proba(row), model.predict_proba(row))
    if hasattr(model, "shap_values"):
        assert np.array_equal(loaded.shap_values(X), model.shap_values(X))
    assert all_that_is_written(loaded, reload) == all_that_is_written(model, reload)
    assert reload.header == header


@pytest.mark.parametrize(
    ("used", "unused", "others"),
    [
        ("mW", ["MW", "secret"], ["mw", " MW"]),
        ("a", ["NA", "none", "secret"], ["na", "None", ""]),
        ("a", ["7", "secret"], [7, 8]),
        ("01", ["001", "secret"], [1, "1"]),
        (1.2, [1.2 + 1e-12, 77.25], [float(np.float32(1.2)), "1.2"]),
        ("2024-01-01", ["2024-01-01T00:00", "secret"], ["2024-01-01 00:00:00"]),
        ("a", ["true", "secret"], [True]),
        (True, [False], [0, 1, "false"]),
    ],
)
def test_an_omitted_category_is_not_taken_for_another(used, unused, others, reload):
    column = [used, None] * 2 + unused * 6
    model = ft.DecisionTreeRegressor(categorical_features=["x"])
    model.fit({"x": column}, [9, 5] * 2 + [0] * 6 * len(unused))
    loaded = reload(model)
    assert not re.search(r"secret|77\.25", reload.header)
    for value in used, None, *unused, *others:
        assert loaded.predict({"x": [value]}) == model.predict({"x": [value]})


def test_words_that_were_omitted_still_refuse_numbers(reload):
    model = ft.DecisionTreeRegressor().fit({"x": [0, 1], "c": ["a", "a"]}, [0, 1])
    with pytest.raises(ValueError, match="column 'c' holds the number"):
        reload(model).predict({"x": [0], "c": [17]})


@pytest.mark.parametrize("pruning", [None, "error_based"])
def test_c45_has_no_branch_for_zero_weight_rows(pruning):
    X, y, weights = problem()
    others = {name: np.array(column)[weights > 0] for name, column in X.items()}
    weighted, removed = (ft.C45Classifier(pruning=pruning) for _ in range(2))
    weighted.fit(X, y, weights), removed.fit(others, y[weights > 0])
    ft.Tree(weighted.tree_.arrays, 3, 2)
    assert weighted.to_text() == removed.to_text()
    assert np.array_equal(weighted.predict_proba(probes()), removed.predict_proba(probes()))


@pytest.mark.parametrize("kind", ["forest", "boosting", "target encoding"])
def test_warm_start_continues_from_a_file(kind, reload):
    model = MODELS[kind](warm_start=True).fit(*problem())
    loaded = reload(model)
    X, y, weights = problem()
    renamed = X | {"shop": [name.replace("shop", "store") for name in X["shop"]]}
    if kind == "forest":
        with pytest.raises(ValueError, match="same columns, categories"):
            loaded.set_params(n_estimators=8).fit(renamed, y, weights)
    for each in model, loaded:
        each.set_params(n_estimators=8).fit(X, y, weights)
    assert np.array_equal(loaded.predict_proba(probes()), model.predict_proba(probes()))


def test_partial_fit_continues_from_a_file(reload):
    model = MODELS["recall tree"]().fit(*problem())
    loaded = reload(model)
    for each in model, loaded:
        each.partial_fit(*problem(1)[:2])
    assert np.array_equal(reload(loaded).predict_proba(probes()), model.predict_proba(probes()))


def test_a_loaded_tree_can_be_pruned_and_grafted(reload):
    X, y, _ = problem()
    stump, source = ft.DecisionTreeClassifier(max_depth=1).fit(X, y), MODELS["id3"]().fit(X, y)
    grafted, from_files = stump.graft(1, source), reload(stump).graft(1, reload(source))
    for edit in (
        reload,
        lambda model: reload(model).prune_reduced_error(*problem(1)[:2]),
        lambda model: reload(model).prune_error_based(X, y),
    ):
        found, expected = edit(from_files), edit(grafted)
        assert np.array_equal(found.predict_proba(probes()), expected.predict_proba(probes()))
    assert np.array_equal(from_files.predict_proba(probes()), grafted.predict_proba(probes()))
    cart = MODELS["cart"]().fit(X, y)
    pruned = (each.prune_reduced_error(*problem(1)[:2]) for each in (cart, reload(cart)))
    assert len({each.to_text() for each in pruned}) == 1
