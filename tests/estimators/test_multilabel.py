"""Several labels: what every classifier that takes them must do."""

import pickle
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, metrics, tree
from sklearn.utils.class_weight import compute_sample_weight

import fasttree as ft
from fasttree._data.multilabel import MultiLabel
from fasttree._files.archive import write_model
from fasttree.distributed._engines import PartitionPredictor

MODELS = {
    "tree": partial(ft.DecisionTreeClassifier, max_depth=4),
    "forest": partial(ft.RandomForestClassifier, 5, max_depth=4, random_state=0),
    "extra": partial(ft.ExtraTreesClassifier, 5, max_depth=4, random_state=0),
    "bagging": partial(ft.BaggingClassifier, n_estimators=3, random_state=0),
    "per_output": partial(ft.GradientBoostingClassifier, n_estimators=8),
    "vector": partial(ft.GradientBoostingClassifier, n_estimators=8, multi_strategy="vector"),
}
BOOSTERS = "per_output", "vector"
every_model = pytest.mark.parametrize("name", MODELS)


def make_labels(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32).astype(float)
    return X, (X[:, :3] + X[:, 3:] + rng.normal(size=(n_rows, 3)) > [0, 1, -1]).astype(int)


def make_table(name):
    """Categories, missing values, and labels of every kind that the model takes."""
    numbers, Y = make_labels()
    X = pd.DataFrame(numbers, columns=list("abcd")).assign(e=np.where(Y[:, 1], "p", "q"))
    X.loc[::7, "a"], X.loc[::3, "e"] = np.nan, "r"
    y = pd.DataFrame({"text": np.where(Y[:, 0], "yes", "no"), "flag": Y[:, 1] > 0, "never": 0})
    if name in ("forest", "bagging"):
        y["size"] = np.array(["s", "m", "l"])[Y[:, 1] + Y[:, 2]]
    return X, y


def assert_same_probabilities(actual, expected, atol=0.0):
    assert isinstance(actual, list)
    for own, other in zip(actual, expected, strict=True):
        assert own.shape == other.shape
        assert_allclose(own, other, rtol=0, atol=atol)


@pytest.mark.parametrize("kind", ["binary", "constant", "multiclass"])
@pytest.mark.parametrize(
    "options",
    [{"max_depth": 3}, {"min_impurity_decrease": 0.008}, {"ccp_alpha": 0.008}],
    ids=str,
)
def test_a_tree_is_scikit_learns(kind, options):
    X, Y = make_labels()
    Y[:, 2] = {"binary": Y[:, 2], "constant": 1, "multiclass": Y[:, 2] + Y[:, 0] + Y[:, 1]}[kind]
    weights = np.random.default_rng(1).uniform(0.5, 2, len(Y))
    ours = ft.DecisionTreeClassifier(**options).fit(X, Y, weights)
    theirs = tree.DecisionTreeClassifier(**options).fit(X, Y, weights)
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 3
    assert (ours.n_outputs_, ours.n_classes_) == (3, theirs.n_classes_.tolist())
    assert [c.tolist() for c in ours.classes_] == [c.tolist() for c in theirs.classes_]
    assert_same_probabilities(ours.predict_proba(X), theirs.predict_proba(X), 1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.tree_.impurity[0], theirs.tree_.impurity[0])
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    if kind != "multiclass":
        assert ours.score(X, Y, weights) == pytest.approx(theirs.score(X, Y, weights))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ties_go_to_the_first_class_and_pure_leaves_are_certain(n_classes):
    X = np.repeat(np.arange(50), 2 * n_classes)[:, None]
    Y = np.column_stack([np.arange(len(X)) % n_classes, X[:, 0] % 7 == 0])
    model = ft.DecisionTreeClassifier().fit(X, Y)
    assert not model.predict(X)[:, 0].any()
    assert_array_equal(model.predict_proba(X)[1][:, 1], Y[:, 1])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesClassifier"])
def test_a_forest_is_as_accurate_as_scikit_learns(name):
    (X, Y), (X_test, Y_test) = make_labels(400), make_labels(1000, 1)
    options = {"min_samples_leaf": 3, "bootstrap": True, "oob_score": True, "random_state": 0}
    ours, theirs = (getattr(each, name)(60, **options).fit(X, Y) for each in (ft, ensemble))
    briers = [
        np.mean((np.array(m.predict_proba(X_test))[..., 1].T - Y_test) ** 2) for m in (ours, theirs)
    ]
    assert briers[0] < 1.03 * briers[1]
    assert ours.oob_decision_function_.shape == theirs.oob_decision_function_.shape
    both = (each.oob_decision_function_.ravel() for each in (ours, theirs))
    assert np.corrcoef(*both)[0, 1] > 0.9
    assert ours.oob_score_ == metrics.accuracy_score(Y, ours.oob_decision_function_.argmax(axis=1))
    members = np.mean([each.predict_proba(X) for each in ours.estimators_], axis=0)
    assert_same_probabilities(ours.predict_proba(X), members, 1e-12)


@every_model
def test_every_spelling_gives_the_same_model(name):
    pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    X, Y = make_labels(120)
    expected = MODELS[name]().fit(X, Y)
    words, columns = np.array(["no", "yes"]), dict(zip("abc", Y.T, strict=True))
    tables = Y.tolist(), Y > 0, Y * 1.0, sparse.csr_array(Y), sparse.coo_matrix(Y), words[Y]
    for y in (*tables, pd.DataFrame(words[Y]), pl.DataFrame(columns), pa.table(columns)):
        model = MODELS[name]().fit(X, y)
        assert_same_probabilities(model.predict_proba(X), expected.predict_proba(X))
        assert_array_equal(model.predict(X), model.classes_[0][expected.predict(X)])
        assert model.score(X, y) == metrics.accuracy_score(Y, expected.predict(X))


@every_model
def test_labels_keep_their_types_and_are_matched_by_name(name):
    X, y = make_table(name)
    model = MODELS[name]().fit(X, y)
    predicted, probabilities = model.predict(X), model.predict_proba(X)
    assert [type(value) for value in predicted[0, :3]] == [str, bool, int]
    assert_array_equal(probabilities[2], np.ones((len(X), 1)))
    assert_same_probabilities(list(map(np.exp, model.predict_log_proba(X))), probabilities, 1e-12)
    assert model.score(X, y.iloc[:, ::-1]) == (predicted == y.to_numpy()).all(axis=1).mean()
    with pytest.raises(ValueError, match="y lacks the label 'flag'"):
        model.score(X, y.rename(columns={"flag": "other"}))
    with pytest.raises(ValueError, match="y has one column; the model has"):
        model.score(X, y["flag"])
    assert model.fit(X, y["flag"]).predict(X).shape == (len(X),)


@pytest.mark.parametrize("name", ["tree", "forest", "vector"])
@pytest.mark.parametrize("class_weight", ["balanced", [{0: 1, 1: 3}, {0: 2, 1: 1}, {0: 1, 1: 1}]])
def test_class_weights_multiply_as_in_scikit_learn(name, class_weight):
    X, Y = make_labels()
    model = MODELS[name](class_weight=class_weight).fit(X, Y)
    expected = MODELS[name]().fit(X, Y, compute_sample_weight(class_weight, Y))
    assert_same_probabilities(model.predict_proba(X), expected.predict_proba(X), 1e-6)


def test_each_sample_is_balanced_for_every_label():
    X, Y = make_labels()
    forest = MODELS["forest"](class_weight="balanced_subsample").fit(X, Y[:, [1, 1]])
    for each in forest.trees_:  # squared weights turn the classes' sizes around
        assert each.value[0, 0] == pytest.approx(1 - Y[:, 1].mean(), abs=0.1)


@every_model
def test_threads_files_and_pickles_change_nothing(name, tmp_path):
    X, y = (pd.concat([each] * 10, ignore_index=True) for each in make_table(name))
    model = MODELS[name](n_jobs=1).fit(X, y)
    model.save(tmp_path / "m.ftree")
    copies = ft.load(tmp_path / "m.ftree"), pickle.loads(pickle.dumps(model))
    for other in (*copies, MODELS[name](n_jobs=3).fit(X, y)):
        assert_same_probabilities(other.predict_proba(X), model.predict_proba(X))
        assert other.predict(X).tolist() == model.predict(X).tolist()
        assert other.score(X, y.iloc[:, ::-1]) == model.score(X, y)


@every_model
def test_shap_values_add_up(name):
    X, y = make_table(name)
    model = MODELS[name]().fit(X, y)
    totals = model.shap_values(X).sum(axis=1) + model.expected_value_
    if name in BOOSTERS:
        assert_allclose(totals, model.decision_function(X), atol=1e-9)
    elif "size" in y:
        assert_allclose(totals, np.hstack(model.predict_proba(X)), atol=1e-9)
    else:
        assert_allclose(totals[:, :2].T, [p[:, 1] for p in model.predict_proba(X)[:2]], atol=1e-9)


@every_model
def test_sql_predicts_the_same(name):
    X, y = make_table(name)
    model = MODELS[name]().fit(X, y)
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        found = pd.read_sql(model.to_sql("t"), database)
    assert found.filter(like="prediction_").to_numpy().tolist() == model.predict(X).tolist()
    by_label = [found.filter(like=f"probability_{i}_").to_numpy() for i in range(y.shape[1])]
    assert_same_probabilities(by_label, model.predict_proba(X), 1e-12)


@every_model
def test_onnx_predicts_the_same(name):
    runtime = pytest.importorskip("onnxruntime")
    X, y = make_table(name)
    model = MODELS[name]().fit(X, y)
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    inputs = {each.name: X[each.name].to_numpy() for each in session.get_inputs()}
    for i, expected in enumerate(model.predict_proba(X)):
        predicted, probabilities = session.run([f"prediction_{i}", f"probabilities_{i}"], inputs)
        assert predicted.tolist() == model.predict(X)[:, i].tolist()
        assert_same_probabilities([probabilities], [expected], 1e-12)


def test_a_tree_is_pruned_and_merged():
    (X, Y), (X_test, Y_test) = make_labels(), make_labels(seed=1)
    full = ft.DecisionTreeClassifier(min_samples_leaf=3).fit(X, Y)
    merged = full.merge_leaves()
    assert merged.get_n_leaves() < full.get_n_leaves()
    assert_array_equal(merged.predict(X_test), full.predict(X_test))

    def brier(model):
        return np.mean((np.array(model.predict_proba(X_test))[..., 1].T - Y_test) ** 2)

    validated = ft.DecisionTreeClassifier(ccp_alpha="cv").fit(X, Y)
    assert brier(full.prune_reduced_error(X_test, Y_test)) < brier(validated) < brier(full)
    for method, call in {
        "graft": lambda: full.graft(1, full),
        "prune_error_based": full.prune_error_based,
        "simplify_rules": lambda: full.simplify_rules(X, Y),
    }.items():
        with pytest.raises(ValueError, match=f"{method} needs a tree of one label; this has 3"):
            call()


@pytest.mark.parametrize("name", ["forest", *BOOSTERS])
def test_a_warm_start_continues_and_takes_no_new_class(name):
    X, Y = make_labels()
    whole = MODELS[name]().fit(X, Y)
    model = MODELS[name]().set_params(n_estimators=2, warm_start=True).fit(X, Y)
    model.set_params(n_estimators=whole.n_estimators).fit(X, Y)
    assert_same_probabilities(model.predict_proba(X), whole.predict_proba(X), 1e-4)
    for other in (Y * [1, 2, 1], Y[:, :2], Y[:, 0]):
        with pytest.raises(ValueError, match=r"warm_start|the model has 3 labels"):
            model.set_params(n_estimators=20).fit(X, other)


@pytest.mark.parametrize(
    "model",
    [
        ft.C45Classifier(),
        ft.ID3Classifier(),
        ft.AdaBoostClassifier(),
        ft.RecallTreeClassifier(),
        ft.BaggingClassifier(ft.C45Classifier()),
    ],
    ids=repr,
)
def test_other_classifiers_refuse(model):
    with pytest.raises(ValueError, match=r"y has 3 columns.*Several labels are for CART"):
        model.fit(*make_labels(30))


@pytest.mark.parametrize(
    ("name", "options", "column", "message"),
    [
        ("tree", {"criterion": "entropy"}, 0, 'y has 4 labels, which needs criterion="gini"'),
        ("tree", {"class_weight": {0: 1}}, 0, "a list with a dict for each"),
        ("tree", {"class_weight": [{}, {}, {5: 1}, {}]}, 0, "label 'c': class_weight names 5"),
        ("tree", {"monotonic_cst": [1, 0, 0, 0]}, 0, "monotonic_cst cannot be used"),
        ("tree", {}, [0, None, 1], r"label 'd': y is missing .* first at row 1"),
        ("tree", {}, [0.5, 1, 2], "label 'd': Unknown label type: continuous"),
        ("vector", {}, [0, 1, 2], "label 'd' has 3 classes, but gradient boosting"),
        ("vector", {"loss": print}, 0, 'y has 4 labels, which needs loss="log_loss"'),
    ],
)
def test_bad_input_leaves_the_model_whole(name, options, column, message):
    X, Y = make_labels(60)
    model = MODELS[name]().fit(X, Y)
    before = model.predict_proba(X)
    y = pd.DataFrame(Y, columns=list("abc")).assign(d=np.resize(column, len(Y)))
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, y)
    assert_same_probabilities(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "make", [MODELS["vector"], partial(tree.DecisionTreeClassifier, max_depth=2)]
)
def test_a_report_has_scikit_learns_scores(make):
    (X, Y), (X_test, Y_test) = make_labels(), make_labels(seed=1)
    model, weights = make().fit(X, Y), np.linspace(1, 2, len(Y))
    report = ft.evaluate(model, X_test, sparse.csr_array(Y_test), sample_weight=weights)
    predicted, positive = model.predict(X_test), np.array(model.predict_proba(X_test))[..., 1].T
    options = {"sample_weight": weights}
    assert report.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(Y_test, predicted, **options),
            "hamming_loss": metrics.hamming_loss(Y_test, predicted, **options),
            "precision": metrics.precision_score(Y_test, predicted, average="macro", **options),
            "recall": metrics.recall_score(Y_test, predicted, average="macro", **options),
            "roc_auc": metrics.roc_auc_score(Y_test, positive, **options),
            "log_loss": metrics.log_loss(
                Y_test.ravel(), positive.ravel(), sample_weight=weights.repeat(3)
            ),
        }
    )
    commonest = np.average(Y_test, axis=0, weights=weights).round()
    baseline = np.average((Y_test == commonest).all(axis=1), weights=weights)
    assert report.baseline["accuracy"] == pytest.approx(baseline)
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


@pytest.mark.parametrize("name", ["forest", "vector"])
def test_a_report_names_the_labels(name):
    X, y = make_table(name)
    model = MODELS[name]().fit(X, y)
    report = ft.evaluate(model, X, y.iloc[:, ::-1])
    assert list(report.per_label) == list(y)
    assert report["accuracy"] == model.score(X, y)
    assert "\nflag " in str(report)
    with pytest.raises(ValueError, match="one label; this has"):
        ft.permutation_importance(model, X, y)


def test_a_tree_is_written_with_each_labels_class():
    X = {"age": [10, 20, 30, 40, 50]}
    y = pd.DataFrame({"adult": ["no", "no", "yes", "yes", "yes"], "<b>": [0, 0, 1, 1, 0]})
    model = ft.DecisionTreeClassifier(max_depth=1).fit(X, y)
    older = "[adult=yes 100%, <b>=1 66.7%]"
    assert model.to_text().splitlines()[1].endswith(f": {older} (3 rows)")
    assert model.describe_path({"age": 45}).endswith(older)
    assert [rule.prediction for rule in model.to_rules()] == [("no", 0), ("yes", 1)]
    assert "&lt;b&gt;=1" in model.to_html()
    assert "adult=yes" in model.to_dot()
    booster = ft.GradientBoostingClassifier(n_estimators=1).fit(X, y)
    assert "raw score of label <b>." in ft.plots.member(booster, 1).to_text()


def test_a_cluster_refuses_to_predict():
    model = MODELS["tree"]().fit(*make_labels(30))
    with pytest.raises(ValueError, match="several labels cannot predict on Dask or Spark"):
        PartitionPredictor(model, "predict", [0, 1, 2, 3])


def test_a_file_with_the_wrong_labels_is_refused(tmp_path):
    contents = MODELS["forest"]().fit(*make_labels(30))._to_contents()
    classes, path = contents.multilabel.classes, tmp_path / "m.ftree"
    for changed in (
        MultiLabel(classes[:2]),
        MultiLabel([*classes[:2], np.arange(3)]),
        MultiLabel([*classes[:2], np.arange(0)]),
        MultiLabel(classes, ("a", "a", "b")),
    ):
        write_model(path, replace(contents, multilabel=changed))
        with pytest.raises(ft.ModelFileError, match="label"):
            ft.load(path)
