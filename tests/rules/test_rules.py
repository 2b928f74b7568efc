"""Rules mean what they print, and are simplified as C4.5rules prescribes."""

import pickle
import re
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from fasttree._core.data.matrix import Matrix
from fasttree._core.rules.conditions import BranchConditions
from helpers.tables import as_frame, data_file, mixed_numbers, targets_for
from reference.rules import Simplifier, read_rules, rules_met


def mixed_table(seed, n_rows=300):
    """Training rows, their labels, and those rows again with others that hold unseen values."""
    rng = np.random.default_rng(seed)
    numbers, fresh = mixed_numbers(rng, n_rows), mixed_numbers(rng, 300, 7)
    fresh[rng.random(fresh.shape) < 0.05] = np.nan
    later = as_frame(np.vstack([numbers[:300], fresh]), 7)
    return as_frame(numbers), targets_for("gini", rng, numbers, 3), later


def test_rules_read_well():
    X = pd.DataFrame({"sex": ["f"] * 9 + ["m"] * 9, "age": [10, 30, 50] * 6})
    y = np.where((X.sex == "f") & (X.age == 30), "yes", "no")
    rules = ft.C45Classifier().fit(X, y).to_rules()
    assert str(rules).splitlines() == [
        "if sex = 'f' and age <= 10 then no (100% of 3 rows)",
        "if sex = 'f' and 10 < age <= 30 then yes (100% of 3 rows)",
        "if sex = 'f' and age > 30 then no (100% of 3 rows)",
        "if sex = 'm' then no (100% of 9 rows)",
    ]
    rule = rules[1]
    assert isinstance(rule, ft.Rule)
    assert rule.conditions == ("sex = 'f'", "10 < age <= 30")
    assert (rule.prediction, rule.support, rule.confidence, rule.impurity) == ("yes", 3, 1, None)


@pytest.mark.parametrize("seed", range(2))
def test_a_row_meets_the_rule_of_its_leaf_and_no_other(single_tree, seed):
    X, y, later = mixed_table(seed)
    rules = single_tree.fit(X, y).to_rules(exact=True)
    printed, leaves = read_rules(str(rules)), [rule.leaf for rule in rules]
    ends, predictions = single_tree.apply(later), single_tree.predict(later)
    for row, end, prediction in zip(later.to_dict("records"), ends, predictions, strict=True):
        met = [rules[index] for index in rules_met(printed, row)]
        expected = [(end, prediction)] if end in leaves else []
        assert [(rule.leaf, rule.prediction) for rule in met] == expected
    tree = single_tree.tree_
    assert sorted(leaves) == np.flatnonzero((tree.kind == tree.LEAF) & (tree.weight > 0)).tolist()
    assert [rule.support for rule in rules] == pytest.approx(tree.weight[leaves])


def test_unlisted_categories_follow_missing_values():
    model = ft.ID3Classifier().fit({"c": list("aabb")}, [0, 0, 1, 1])
    arrays = {**model.tree_.arrays, "missing_child": model.tree_.missing_child.copy()}
    arrays["missing_child"][0] = 0
    model.tree_ = ft.Tree(arrays, 1, 2)
    assert model.to_rules(exact=True)[0].conditions == ("c != 'b' or missing",)
    assert model.apply({"c": ["z"]}).tolist() == [model.to_rules()[0].leaf]


def test_a_regression_rule_gives_the_impurity():
    model = ft.DecisionTreeRegressor(max_depth=1).fit([[0], [1], [2]], [[0, 5], [10, 1], [14, 1]])
    rule = model.to_rules()[1]
    assert (rule.prediction, rule.support, rule.confidence) == ((12, 1), 2, None)
    assert rule.impurity == pytest.approx(2)
    assert str(rule).endswith("then [12, 1] (2 rows)")


def test_a_lone_leaf_is_a_rule_without_conditions(tree_classifier):
    X, y = [[0]] * 4, ["a", "b", "b", "b"]
    rules = tree_classifier.fit(X, y).simplify_rules(X, y)
    assert str(tree_classifier.to_rules()) == str(rules) == "always b (75% of 4 rows)"
    assert (len(rules), rules.default, rules.predict([[1]]).tolist()) == (0, "b", ["b"])


def test_a_deep_chain_has_one_condition_to_a_rule():
    X, y = np.arange(2001)[:, None], np.arange(2001) % 2
    model = ft.DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 2000
    assert [len(rule.conditions) for rule in model.to_rules()] == [1] * 2001
    assert model.simplify_rules(X, y).score(X, y) >= 0.5


@pytest.mark.parametrize("seed", range(2))
def test_a_rule_list_predicts_and_counts_as_it_prints(tree_classifier, seed):
    X, y, later = mixed_table(seed, 700)
    if "cv" in tree_classifier.get_params():  # which would find little to keep in such noise
        tree_classifier.set_params(max_leaf_nodes=16)
    rules = tree_classifier.fit(X, y).simplify_rules(X, y, exact=True)
    printed = read_rules(str(rules))
    assert len(printed) - 1 == len(rules) > 2
    firsts = [rules_met(printed, row)[0] for row in later.to_dict("records")]
    assert rules.apply(later).tolist() == firsts
    assert rules.predict(later).tolist() == [int(printed[first][1]) for first in firsts]
    for index, rule in enumerate(rules):
        decided = y[rules.apply(X) == index]
        assert rule.support == len(decided)
        assert rule.confidence == pytest.approx(np.mean(decided == rule.prediction))
    assert rules.score(X, y) == np.mean(rules.predict(X) == y)
    copy = pickle.loads(pickle.dumps(rules))
    assert (list(copy), copy.apply(later).tolist()) == (list(rules), firsts)


@pytest.mark.parametrize(
    ("seed", "n_rows", "uses_hill_climbing"),
    [*((seed, 45, False) for seed in range(1, 6)), (6, 130, True), (7, 130, True)],
)
def test_simplification_agrees_with_brute_force(seed, n_rows, uses_hill_climbing):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 3, (n_rows, 5))
    signal = codes[:, :2].max(axis=1) - (codes[:, 2] > 1)
    y = np.where(rng.random(n_rows) < 0.2, codes[:, 4], signal) % 3
    X = pd.DataFrame(np.array(list("pqr"))[codes], columns=list("abcde"))
    X = X.mask(rng.random(X.shape) < 0.03)
    weights = rng.uniform(1, 3, n_rows)  # uneven, so that few choices tie
    model = ft.C45Classifier(pruning=None, min_samples_leaf=1).fit(X, y, weights)
    reference = Simplifier.of_rules(model.to_rules(), X, y, weights)
    assert (max(map(len, reference.candidates.values())) > 10) == uses_hill_climbing
    expected, default = reference.rule_list()
    rules = model.simplify_rules(X, y, weights)
    assert rules.default == default
    assert [(rule.conditions, rule.prediction) for rule in rules] == [
        (tuple(f"{name} = {value!r}" for name, value in rule), label) for rule, label in expected
    ]


def test_weights_count_as_rows():
    X, y, _ = mixed_table(0)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = np.repeat(np.arange(len(y)), counts)
    simplify = ft.C45Classifier(pruning=None).fit(X, y, counts).simplify_rules
    expected = re.sub(r"(\d+) rows?", r"weight \1", str(simplify(X.iloc[repeated], y[repeated])))
    assert str(simplify(X, y, counts)) == expected
    assert str(simplify(X, y, np.full(len(y), 1 / 512))) == str(simplify(X, y))
    assert str(simplify(X, y, counts)) != str(simplify(X, y))
    assert str(simplify(X, y, confidence=0.001)) != str(simplify(X, y))


def test_sparse_rows_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, 2500)
    y = targets_for("gini", rng, X, 3)
    model = ft.DecisionTreeClassifier(n_jobs=1).fit(X, y)
    rules = model.simplify_rules(X, y)
    other = model.set_params(n_jobs=2).simplify_rules(sparse.csc_matrix(X), y)
    assert list(other) == list(rules)
    np.testing.assert_array_equal(other.apply(sparse.csr_matrix(X)), rules.apply(X))


def test_thresholds_are_exact_past_2_to_the_53():
    X, y = {"id": 2**62 + np.arange(40)}, np.arange(40) > 20
    rules = ft.C45Classifier().fit(X, y).simplify_rules(X, y)
    assert f"{2**62 + 20:,}" in str(rules)
    assert rules.score(X, y) == 1
    assert rules.predict({"id": 2**62 + 21}).tolist() == [True]


def test_bad_input_is_rejected():
    X, y, model = [[0], [1]], ["a", "b"], ft.DecisionTreeClassifier()
    for method in (model.to_rules, partial(model.simplify_rules, X, y)):
        with pytest.raises(ft.NotFittedError):
            method()
    model.fit(X, y)
    with pytest.raises(ValueError, match="confidence"):
        model.simplify_rules(X, y, confidence=0.6)
    with pytest.raises(ValueError, match="does not know"):
        model.simplify_rules(X, ["a", "c"])
    with pytest.raises(ValueError, match="RuleList is expecting 1 features"):
        model.simplify_rules(X, y).predict([[0, 1]])


def test_rule_lists_are_shorter_than_pruned_trees_and_as_accurate():
    names = "anneal", "breast-w", "credit-a", "diabetes", "heart-c", "hepatitis", "soybean", "vote"
    paths = [data_file(f"uci/{name}.parquet") for name in names]
    measure = runpy.run_path(Path(__file__).parents[2] / "asv_bench/rule_lists.py")["measure"]
    table = pd.DataFrame(map(measure, paths))
    for source in ("unpruned", "pruned"):
        assert (table[f"{source} rules"] < table["leaves"]).all()
        assert table[f"{source} error"].mean() < table["tree error"].mean() + 1


def test_a_rule_without_conditions_takes_only_the_rows_that_exist():
    """Rows are matched 64 at a time. A write past the last would land in a neighbouring array."""
    tree = ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).tree_
    conditions = BranchConditions(tree._view, np.zeros(1, np.int32), np.zeros(1, np.int32))
    rules, matrix = np.array([[0, -1], [-1, -1]], np.int32), Matrix.from_array(np.c_[[0.0, 1, 0]])
    neighbours = [np.full(3, 7) for _ in range(400)]
    del neighbours[::2]
    found = [conditions.find_first_match(rules, matrix, 1) for _ in range(100)]
    assert np.array_equal(found, [[0, 1, 0]] * 100)
    assert np.array_equal(neighbours, np.full((200, 3), 7))
