"""Indirect influence: the repair against its definition, and the audit on known proxies."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.metrics import balanced_accuracy_score as balanced_accuracy
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeClassifier

import fasttree as ft
from fasttree.audit import indirect_influence
from helpers.tables import as_frame, data_file, mixed_numbers


def obscured(X, feature, level=1, **options):
    """The table that the function under audit is given."""
    tables, n_rows = [], len(X)

    def record(table):
        tables.append(table)
        return np.zeros(len(table))

    indirect_influence(record, X, np.zeros(n_rows), features=[feature], levels=level, **options)
    return tables[-1][:n_rows]


def test_the_synthetic_experiment():
    rng, i = np.random.default_rng(0), np.arange(6000)
    X = pd.DataFrame({"A": i, "B": 2 * i, "C": -i, "constant": 1, "random": rng.random(6000)})
    y, train = i < 3000, rng.random(6000) < 2 / 3
    model = DecisionTreeClassifier().fit(X[train][["C"]], y[train])
    found = indirect_influence(lambda table: model.predict(table[["C"]]), X[~train], y[~train])
    assert found.baseline > 0.999
    assert [found.influence[name] for name in "ABC"] == pytest.approx([0.5] * 3, abs=0.04)
    assert found.influence["constant"] == 0
    assert found.influence["random"] < 0.03
    assert list(found.influence)[3:] == ["random", "constant"]
    assert found.levels.tolist() == [step / 10 for step in range(11)]
    assert (np.diff(found.scores["C"]) < 0).all()


def test_numbers_move_to_the_median_group():
    X = pd.DataFrame({"g": list("aaabbbccc"), "x": [1, 2, 3, 11, 12, 13, 21, 22, 23]})
    assert obscured(X, "g")["x"].tolist() == [11, 12, 13] * 3
    assert obscured(X, "g", 0.5)["x"].tolist() == [3, 11, 12, 11, 12, 13, 12, 13, 21]


@pytest.mark.parametrize("seed", range(3))
def test_a_full_repair_leaves_every_group_alike(seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(3, 3000, p=[0.45, 0.35, 0.2])
    X = pd.DataFrame(
        {
            "group": np.array(["a", "b", None])[group],
            "number": rng.normal(group),
            "flag": (rng.random(3000) < 0.1 + 0.4 * group).astype(int),
            "incomplete": np.where(rng.random(3000) < 0.3 * group, np.nan, rng.normal(-group)),
            "day": (100 * group + rng.integers(150, size=3000)).astype("M8[D]"),
            "word": np.array(["x", "y", "z", None])[group + rng.integers(2, size=3000)],
        }
    )
    repaired = obscured(X, "group")
    assert repaired.dtypes.equals(X.dtypes)
    assert set(repaired["group"]) == {"a"}
    ranks = repaired.drop(columns="group").rank(pct=True)
    assert np.ptp(ranks.groupby(group).mean(), axis=0).max() < 0.03
    assert np.ptp(ranks.isna().groupby(group).mean(), axis=0).max() < 0.005
    assert np.ptp(pd.crosstab(group, repaired["word"], normalize="index"), axis=0).max() < 0.005
    for rows in (group == 0, group == 1, group == 2):
        order = X["number"][rows].sort_values().index
        assert repaired["number"][order].is_monotonic_increasing


def test_as_few_categories_change_as_can():
    X = pd.DataFrame({"g": ["a"] * 100 + ["b"] * 100, "w": list("x" * 80 + "y" * 100 + "x" * 20)})
    assert (obscured(X, "g")["w"] != X["w"]).sum() == 60
    assert 20 < (obscured(X, "g", 0.5)["w"] != X["w"]).sum() < 40


def test_a_group_of_one_row_does_not_flatten_the_others():
    X = pd.DataFrame({"g": ["common"] * 499 + ["rare"], "x": np.arange(500.0)})
    assert obscured(X, "g")["x"][:499].equals(X["x"][:499])


def test_obscuring_a_constant_changes_nothing():
    X = as_frame(mixed_numbers(np.random.default_rng(0), 300)).assign(constant=7)
    pd.testing.assert_frame_equal(obscured(X, "constant"), X)


def test_a_rare_class_does_not_hide_a_proxy():
    y = np.arange(2000) < 40
    X = pd.DataFrame({"secret": y, "proxy": np.where(y, "p", "q")})
    lost = {
        metric: indirect_influence(lambda t: t["proxy"] == "p", X, y, metric=metric).influence
        for metric in (None, "accuracy")
    }
    assert lost[None]["secret"] > 0.45
    assert lost["accuracy"]["secret"] < 0.05


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    X[:, 1] += 2 * X[:, 0]
    return X, X[:, 1] + rng.normal(size=300)


def test_scores_are_scikit_learns(numbers):
    X, values = numbers
    labels = np.where(values > 2, "high", "low")
    classifier = ft.DecisionTreeClassifier(max_depth=2).fit(X, labels)
    regressor = ft.DecisionTreeRegressor(max_depth=3).fit(X, values)
    cases = [
        (classifier.predict, classifier.predict, labels, balanced_accuracy),
        (classifier.predict_proba, classifier.predict, labels, balanced_accuracy),
        (lambda t: classifier.predict_proba(t), classifier.predict, labels, balanced_accuracy),
        (lambda t: t[:, 1] // 99, lambda t: t[:, 1] // 99, values // 99, balanced_accuracy),
        (regressor.predict, regressor.predict, values, r2_score),
        (regressor.predict, regressor.predict, values.round().astype(int), r2_score),
    ]
    for predict, plain, y, metric in cases:
        expected = indirect_influence(plain, X, y, levels=1, metric=metric)
        found = indirect_influence(predict, X, y, levels=1)
        assert found.baseline == pytest.approx(metric(y, plain(X)))
        assert found.influence == pytest.approx(expected.influence)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.DataFrame,
        scipy.sparse.csr_array,
        np.ndarray.tolist,
        lambda X: pa.table(list(X.T), names=list("abc")),
        lambda X: dict(zip("abc", X.T.tolist(), strict=True)),
    ],
)
def test_the_function_gets_the_type_that_was_given(numbers, convert):
    X, y = numbers
    model, table = ft.DecisionTreeRegressor(max_depth=4).fit(X, y), convert(X)

    def predict(given):
        assert type(given) is type(table)
        return model.predict(given)

    expected = indirect_influence(model.predict, X, y, levels=1).influence
    found = indirect_influence(predict, table, y, levels=1).influence
    assert list(found.values()) == list(expected.values())


def test_a_result_depends_on_neither_the_other_features_nor_the_batches(numbers, monkeypatch):
    X, y = numbers
    whole = indirect_influence(lambda t: t[:, 1], X, y)
    monkeypatch.setattr("fasttree._evaluation.model_adapter._BATCH_CELLS", 3000)
    part = indirect_influence(lambda t: t[:, 1], X, y, features=[1])
    assert list(part.scores) == [1]
    np.testing.assert_array_equal(part.scores[1], whole.scores[1])


def test_text_that_seldom_repeats_is_left_alone_unless_declared():
    X = pd.DataFrame({"name": [f"n{i}" for i in range(40)], "x": np.arange(40)})
    with pytest.warns(ft.IgnoredColumnsWarning):
        assert obscured(X, "x")["name"].equals(X["name"])
    with pytest.warns(ft.IgnoredColumnsWarning), pytest.raises(ValueError, match="'name' is empty"):
        obscured(X, "name")
    assert obscured(X, "name", categorical_features=["name"]).nunique().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predict": "model"}, "or a function"),
        ({"predict": lambda t: [0]}, "expected 300 rows"),
        ({"predict": lambda t: np.full(len(t), np.nan)}, "NaN"),
        ({"predict": lambda t: np.full((len(t), 4), 0.25), "y": [0, 1] * 150}, "of 4 classes"),
        ({"y": ["a", "b"] * 150}, "not a class"),
        ({"y": [1, 2]}, "X has 300 rows"),
        ({"levels": [2]}, "levels must be"),
        ({"features": "ab"}, "features must be"),
        ({"features": [3]}, "not a column"),
        ({"metric": "auc"}, "metric must be"),
    ],
)
def test_bad_input_is_named(numbers, changes, message):
    arguments = {"predict": lambda t: t[:, 0], "X": numbers[0], "y": numbers[1]} | changes
    with pytest.raises((TypeError, ValueError), match=message):
        indirect_influence(**arguments)


def test_the_influence_on_a_loss_is_its_rise(numbers):
    found = indirect_influence(lambda t: t[:, 1], *numbers, metric="rmse")
    assert list(found.influence) == [1, 0, 2]
    assert found.influence[1] == found.scores[1][-1] - found.baseline > 1


def test_the_table_and_the_plot(numbers):
    from matplotlib.figure import Figure

    X = dict(zip([r"$\bad$", "_b", "c"], numbers[0].T, strict=True))
    found = indirect_influence(lambda t: t["_b"], X, numbers[1])
    assert str(found).splitlines()[2].split()[:2] == ["_b", f"{found.influence['_b']:.3f}"]
    ax = found.plot(Figure().add_subplot(), max_features=2)
    ax.figure.draw_without_rendering()
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], [*found.scores.values()])
    names = [text.get_text().split()[0] for text in ax.get_legend().get_texts()]
    assert names == ["_b", r"\$\bad\$", "1"]


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize("name", ["C45", "RandomForest", "GradientBoosting"])
def test_the_raw_titanic_frame(name):
    X = pd.read_csv(data_file("csv/titanic_train.csv"))
    y, model = X.pop("Survived"), getattr(ft, f"{name}Classifier")()
    model.set_params(**{} if name == "C45" else {"n_estimators": 30, "random_state": 0})
    found = indirect_influence(model.fit(X[::2], y[::2]).predict, X[1::2], y[1::2])
    assert next(iter(found.influence)) == "Sex"
    assert found.influence["PassengerId"] < found.influence["Sex"] / 3
    assert found.ignored == ["Name", "Ticket"]


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
def test_a_column_that_the_model_never_saw_matters_in_the_primaries():
    X = pd.read_csv(data_file("csv/obama_clinton_2008.csv"), parse_dates=["ElectionDate"])
    X = X.dropna(subset="TotalVote").drop(columns="TotalVote")
    y = X.pop("Obama") > X.pop("Clinton")
    model = ft.RandomForestClassifier(n_estimators=30, random_state=0)
    model.fit(X[::2].drop(columns="Black"), y[::2])
    X["noise"] = np.random.default_rng(0).random(len(X))
    found = indirect_influence(model.predict, X[1::2], y[1::2], features=["Black", "noise"])
    assert found.influence["Black"] > 0.08 > 0.04 > found.influence["noise"]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_both_audits_ignore_an_empty_column(form):
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[:, 1], y = np.nan, X[:, 0] > 0
    predict = ft.DecisionTreeClassifier().fit(X, y).predict
    found = ft.audit.indirect_influence(predict, form(X), y)
    assert (found.ignored, found.influence[0]) == ([1], 0.5)
    copy = ft.audit.extract_tree(predict, form(X))
    assert copy.ignored == [1]
    assert copy.model.predict(X).tolist() == y.tolist()
    with pytest.raises(ValueError, match="all are empty"):
        ft.audit.extract_tree(predict, form(X * np.nan))
