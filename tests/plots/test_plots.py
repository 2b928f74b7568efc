"""ft.plots: what is drawn is compared with scikit-learn's numbers, or with known ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fasttree as ft
from helpers.plotting import MARKUP, assert_apart, awkward, awkward_table, pyplot  # noqa: F401
from helpers.tables import data_file
from helpers.trees import fit, halves


def texts_of(texts):
    return [text.get_text() for text in texts]


def assert_legible(ax):
    """Of all the figure's labels that are within their axes' limits, no two touch."""
    ax.figure.draw_without_rendering()
    texts = []
    for each in ax.figure.axes:
        texts += [*each.texts, *(each.get_legend().texts if each.get_legend() else ())]
        for axis in filter(lambda axis: axis.get_visible(), (each.xaxis, each.yaxis)):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            texts += [axis.label, *(text for t in ticks for text in (t.label1, t.label2))]
    assert_apart(texts, ax.figure)


@pytest.mark.parametrize("kind", ["sparse", "classes"])
def test_roc_curves_have_the_right_areas(kind):
    model, (X, y, _) = fit(kind, max_depth=3), halves(kind)[1]
    ax = ft.plots.roc({MARKUP: ft.evaluate(model, X, y)})
    classes = [1] if len(model.classes_) == 2 else model.classes_
    for line, label, text in zip(ax.lines[1:], classes, ax.get_legend().texts, strict=True):
        area = metrics.roc_auc_score(y == label, model.predict_proba(X)[:, label])
        assert metrics.auc(*line.get_data()) == pytest.approx(area)
        assert f"{area:.3f}" in text.get_text()
    assert_legible(ax)


def test_curves_added_to_the_same_axes_get_new_colours():
    curve = ft.metrics.roc_curve([0, 1], [0.2, 0.7])
    ax = ft.plots.roc(curve, ax=ft.plots.roc(curve))
    assert len({line.get_color() for line in ax.get_legend().get_lines()}) == 2


def test_the_confusion_matrix_has_true_classes_in_rows():
    y, predicted = np.random.default_rng(0).choice(3, (2, 200), p=[0.6, 0.1, 0.3])
    counts = metrics.confusion_matrix(y, predicted)
    matrix = ft.metrics.confusion_matrix(y, predicted)
    ax = ft.plots.confusion_matrix(matrix)
    cells = {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts}
    assert cells == dict(np.ndenumerate(counts))
    ax = ft.plots.confusion_matrix(matrix, max_classes=2)
    merged = metrics.confusion_matrix(y > 0, predicted > 0)
    assert list(map(int, texts_of(ax.texts))) == list(merged.flat)
    assert texts_of(ax.get_yticklabels()) == ["0", "(2 others)"]


def test_many_classes_with_long_names_stay_legible():
    X = awkward_table()[0]
    report = ft.evaluate(awkward("multiway"), X, X["עיר"])
    assert_legible(ft.plots.confusion_matrix(report))
    assert_legible(ft.plots.roc(report))


def test_importances_are_sorted_beside_their_names():
    X, y = awkward_table()
    result = ft.permutation_importance(awkward("values"), X, y, random_state=0)
    for source, values in [
        (awkward("values"), awkward("values").feature_importances_),
        (result, result.importances_mean),
        (dict(zip(X, [1, -2, 3], strict=True)), [1, -2, 3]),
    ]:
        ax = ft.plots.importances(source, max_features=2)
        order = np.argsort(values)[:0:-1]
        assert [bar.get_width() for bar in ax.patches] == [values[i] for i in order]
        assert [w[:3] for w in texts_of(ax.get_yticklabels())] == [X.columns[i][:3] for i in order]
        assert "top 2 of 3" in ax.get_xlabel()
        assert_legible(ax)


def test_partial_dependence_draws_a_missing_value_as_a_horizontal_line():
    X = pd.DataFrame({"a": [3, 1, None, 2], "b": [0.0, 4, 4, 0]})
    result = ft.partial_dependence(lambda X: X["a"].fillna(9) + X["b"], X, "a", individual=True)
    curve, level, _, *rows = ft.plots.partial_dependence(result).lines
    assert curve.get_xydata().tolist() == [[1, 3], [2, 4], [3, 5]]
    assert level.get_ydata()[0] == 11
    assert [row.get_ydata()[0] for row in rows] == [1, 5, 5, 1]


@pytest.mark.parametrize("features", ["when", "wait", "town", ["when", "town"], ["wait", "size"]])
def test_partial_dependence_takes_every_kind_of_column(features):
    n = np.arange(60)
    X = pd.DataFrame({"when": pd.date_range("2020", periods=60), "wait": pd.to_timedelta(n, "h")})
    X = X.assign(size=n / 7, town=[f"{MARKUP} {i % 12}" for i in n]).mask(pd.Series(n == 5), axis=0)
    model = ft.DecisionTreeClassifier().fit(X, np.array(["_a", "b", MARKUP])[n // 20])
    result = ft.partial_dependence(model, X, features)
    assert_legible(ft.plots.partial_dependence(result))
    ax = ft.plots.partial_dependence(result, output="b")
    if ax.images:
        np.testing.assert_array_equal(ax.images[0].get_array().T, result.average[..., 2])
        assert texts_of(ax.get_xticklabels())[-1] == "(missing)"
    with pytest.raises(ValueError, match="output must be one of"):
        ft.plots.partial_dependence(result, output="z")


@pytest.mark.parametrize("kind", ["classes", "values", "c45"])
def test_the_pruning_path_names_an_alpha_that_gives_its_best_tree(kind):
    model, (X, y, _) = fit(kind), halves(kind)[1]
    ax = ft.plots.pruning_path(model, X, y)
    alpha = float(ax.get_legend().texts[0].get_text().partition("=")[2].split()[0])
    assert model.prune_cost_complexity(alpha).score(X, y) == max(ax.lines[0].get_ydata())
    leaves = texts_of(ax.figure.axes[1].get_xticklabels())
    assert (leaves[0], leaves[-1]) == (str(model.get_n_leaves()), "1")
    assert_legible(ax)


@pytest.mark.parametrize("kind", ["values", "leaf"])
def test_the_pruning_path_ends_at_the_roots_impurity(kind):
    ax = ft.plots.pruning_path(awkward(kind))
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(awkward(kind).tree_.impurity[0])
    assert_legible(ax)


def test_history_shows_both_losses_and_where_boosting_stopped():
    X, y, _ = halves("classes")[0]
    model = ft.GradientBoostingClassifier(random_state=0).fit(X, y)
    training, validation, stop = ft.plots.history(model).lines
    np.testing.assert_array_equal(training.get_ydata(), model.train_loss_)
    np.testing.assert_array_equal(validation.get_ydata(), model.validation_loss_)
    assert (training.get_xdata()[0], stop.get_xdata()[0]) == (1, model.n_iter_)
    model = ft.AdaBoostClassifier(n_estimators=5).fit(X, y)
    (errors,) = ft.plots.history(model).lines
    np.testing.assert_array_equal(errors.get_ydata(), model.estimator_errors_)


def test_history_shows_the_metric_or_the_loss_of_each_validation_set():
    X, y, _ = halves("classes")[0]
    model = ft.GradientBoostingClassifier(n_estimators=5, early_stopping=False, scoring="accuracy")
    history = model.fit(X, y, X_val=[X, X], y_val=[y, np.flip(y)]).validation_history_
    for metric, name, first in (None, "accuracy", 0), ("loss", "loss", 1):
        ax = ft.plots.history(model, metric=metric)
        assert name in ax.get_ylabel()
        assert [line.get_label() for line in ax.lines[first:]] == ["validation 0", "validation 1"]
        for line, by_metric in zip(ax.lines[first:], history, strict=True):
            np.testing.assert_array_equal(line.get_ydata(), by_metric[name])
    with pytest.raises(ValueError, match=r"metric must be .*accuracy"):
        ft.plots.history(model, metric="f1")


@pytest.mark.parametrize("name", sorted(set(ft.plots.__all__) - {"member"}))
def test_the_wrong_thing_is_rejected_before_a_figure_is_made(name, pyplot):  # noqa: F811
    with pytest.raises(TypeError, match="got list"):
        getattr(ft.plots, name)(*[[0.5]] * (2 if name == "survival" else 1))
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize(
    "cls", [ft.C45Classifier, ft.RandomForestClassifier, ft.GradientBoostingClassifier]
)
def test_the_raw_titanic_table(cls):
    X = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = X.pop("Survived")
    model = (cls() if cls is ft.C45Classifier else cls(n_estimators=9, random_state=0)).fit(X, y)
    tree = model if cls is ft.C45Classifier else ft.plots.member(model, 1)
    ax = tree.plot(3)
    assert_apart(ax.texts, ax.figure)
    assert "Prediction: " in tree.describe_path(X[5:6])
    assert "Sex" in texts_of(ft.plots.importances(model).get_yticklabels())[:3]
