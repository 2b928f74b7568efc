"""By default a tree prints only what matters for rows like its training rows, and that is true."""

import ast
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from fasttree._files.archive import write_model
from helpers.pickle_cases import table

MODELS = Path(__file__).parents[1] / "models"
SINGLE_TREES = {
    "cart": lambda: ft.DecisionTreeClassifier(max_leaf_nodes=40),
    "random": lambda: ft.DecisionTreeClassifier(splitter="random", max_depth=6, random_state=0),
    "regressor": lambda: ft.DecisionTreeRegressor(max_leaf_nodes=40),
    "c45": lambda: ft.C45Classifier(min_samples_leaf=5),
    "id3": lambda: ft.ID3Classifier(n_bins=3, max_depth=3),
}


def draw(seed, n_rows=300):
    """Ages are missing at random, and incomes only where ``debt`` is negative."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": [f"person {i}" for i in range(n_rows)],  # ignored, so columns are renumbered
            "age": np.where(rng.random(n_rows) < 0.05, np.nan, rng.integers(0, 90, n_rows)),
            "debt": rng.integers(-6, 6, n_rows),
            "income": rng.integers(0, 3_000_000, n_rows).astype(float),
            "height": rng.normal(20_000, 15_000, n_rows),
            "job": rng.choice(["a", "b", "c", "d", None], n_rows, p=[0.3, 0.3, 0.2, 0.17, 0.03]),
        }
    )
    X["income"] = X["income"].mask((X["debt"] < 0) & (rng.random(n_rows) < 0.2))
    effects = X["age"] > 40, X["debt"] > 0, X["income"] > 1e6, X["height"] > 0, X["job"] == "a"
    return X, (np.sum(effects, axis=0) + rng.integers(2, size=n_rows)) // 2


def fit(model, *data):
    with pytest.warns(ft.IgnoredColumnsWarning):
        return model.fit(*data)


def read_number(text):
    return float(text.replace(",", ""))


def meets(condition, X):
    """Which rows meet a printed condition, going by the words alone."""
    comparison = condition.removesuffix(" or missing")
    pattern = r"(?:(\S+) < )?(\w+) (<=|>|=|!=|in|not in|is) (.+)"
    lower, name, verb, operand = re.fullmatch(pattern, comparison).groups()
    values = X[name]
    if verb == "is":
        met = values.astype(bool) == (operand == "true") if operand in ("true", "false") else None
        met = operand == "not missing" if met is None else met
    elif verb in ("<=", ">"):
        met = (values <= read_number(operand)) == (verb == "<=")
        met &= lower is None or values > read_number(lower)
    elif verb == "=" and operand[0] != "'":
        met = values == read_number(operand)
    else:
        listed = ast.literal_eval(operand if verb.endswith("in") else f"[{operand}]")
        met = values.isin(listed) == (verb in ("=", "in"))
    return np.where(values.isna(), comparison != condition or operand == "missing", met)


def meets_all(rule, X):
    return np.all([np.ones(len(X), bool), *(meets(each, X) for each in rule.conditions)], axis=0)


def assert_rules_are_true(model, X, **options):
    leaves = model.apply(X)
    for rule in model.to_rules(**options):
        assert (meets_all(rule, X) == (leaves == rule.leaf)).all(), rule


def printed_branches(model):
    """Each node below the root, with its condition in the text."""
    lines, pending = model.to_text().split("\n\n")[0].splitlines(), [*model.tree_.children(0)][::-1]
    for line in lines:
        node = pending.pop()
        pending += [*model.tree_.children(node)][::-1]
        yield node, line.lstrip("| ").partition(": ")[0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", SINGLE_TREES)
def test_rules_select_the_training_rows_of_their_leaves(kind, seed):
    X, y = draw(seed)
    model = fit(SINGLE_TREES[kind](), X, y)
    assert_rules_are_true(model, X)
    assert_rules_are_true(model.prune_cost_complexity(0.005), X)
    assert_rules_are_true(model.collapse([1]), X)
    if kind != "regressor":
        assert_rules_are_true(model.prune_error_based(X, y, confidence=0.01), X)


@pytest.mark.parametrize("kind", SINGLE_TREES)
def test_exact_rules_hold_for_rows_unlike_the_training_rows(kind):
    model, X = fit(SINGLE_TREES[kind](), *draw(0)), draw(1, 1000)[0]
    rng = np.random.default_rng(0)
    X[["age", "debt"]] += rng.random((len(X), 2))
    assert_rules_are_true(model, X.mask(rng.random(X.shape) < 0.1), exact=True)


@pytest.mark.parametrize("alpha", [0, 0.004])
@pytest.mark.parametrize("seed", range(3))
def test_a_split_mentions_missing_values_just_if_a_training_row_had_one_there(seed, alpha):
    X, y = draw(seed)
    model = fit(ft.DecisionTreeClassifier(), X, y).prune_cost_complexity(alpha)
    visits, kinds = model.decision_path(X).toarray() > 0, set()
    for node, condition in printed_branches(model):
        split = model.tree_.parent[node]
        assert (meets(condition, X) & visits[:, split] == visits[:, node]).all()
        has_missing = X.iloc[visits[:, node], model.tree_.feature[split]].isna().any()
        assert bool(re.search("(or|is) missing", condition)) == has_missing
        kinds.add(has_missing)
    assert kinds == {False, True}


def test_even_exact_text_omits_missing_values_that_an_ancestor_ruled_out():
    model = ft.DecisionTreeClassifier().fit({"x": [1, 2, 2, 3, 3, 3, 3]}, list("abbcccc"))
    assert model.to_text(exact=True).splitlines() == [
        "x <= 2.5",
        "|   x <= 1.5: a (100% of 1 row)",
        "|   x > 1.5: b (100% of 2 rows)",
        "x > 2.5 or missing: c (100% of 4 rows)",
    ]
    assert [rule.conditions for rule in model.to_rules()] == [("x <= 1",), ("x = 2",), ("x > 2",)]


@pytest.mark.parametrize("kind", SINGLE_TREES)
def test_a_path_is_true_of_a_row_unlike_the_training_rows(kind):
    model, X = fit(SINGLE_TREES[kind](), *draw(0)), draw(1, 15)[0]
    rng = np.random.default_rng(0)
    X[["age", "debt"]] += rng.choice([0, 0.25], (len(X), 2))
    X = X.mask(rng.random(X.shape) < 0.15)
    for i in range(len(X)):
        for line in model.describe_path(X[i : i + 1]).splitlines()[1:-1]:
            if "so the row" in line:
                break
            assert meets(line.partition(": ")[0], X[i : i + 1]).all(), line


@pytest.mark.parametrize("options", [{}, {"max_rules": 4}, {"exact": True}])
@pytest.mark.parametrize("kind", ["cart", "c45"])
def test_a_printed_rule_list_decides_the_rows_as_the_list_does(kind, options):
    X, y = draw(0)
    rules = fit(SINGLE_TREES[kind](), X, y).simplify_rules(X, y, **options)
    if options.get("exact"):
        X = X.assign(debt=X["debt"] + 0.25).mask(np.random.default_rng(0).random(X.shape) < 0.1)
    first = np.argmax([*(meets_all(rule, X) for rule in rules), np.ones(len(X))], axis=0)
    assert (first == rules.apply(X)).all()
    for position, rule in enumerate([] if options.get("exact") else rules):
        for name in re.findall(
            r"([a-z]\w+) [<=>!in][^()]* or missing", str(rule).removeprefix("if ")
        ):
            assert X[name][first == position].isna().any()


@pytest.mark.parametrize("path", sorted(MODELS.glob("[123]/[CDI]*.ftree")), ids=str)
def test_a_model_from_an_older_file_prints_what_holds_for_any_row(path):
    model = ft.load(path)
    without_commas = re.sub(r"(?<=\d),(?=\d{3})", "", model.to_text())
    shortened = re.compile(r"\{.*\}")
    exact = re.sub(r"(?<=\d),(?=\d{3})", "", model.to_text(exact=True))
    assert shortened.sub("", without_commas) == shortened.sub("", exact)
    X = pd.DataFrame(table(range(100, 200)))
    leaves, names = model.apply(X), ("number", "word", "flag")
    for rule in model.to_rules():
        readable = [each for each in rule.conditions if any(name in each for name in names)]
        assert all(meets(each, X)[leaves == rule.leaf].all() for each in readable)


def test_a_grafted_subtree_is_true_of_the_rows_of_both_models():
    host = ft.DecisionTreeRegressor().fit({"x": [0, 10], "z": [0, 0]}, [0, 1])
    source = ft.DecisionTreeRegressor().fit({"z": [0, 0, 0], "x": [6.2, 6.4, None]}, [2, 3, 3])
    assert "x <= 6.3" in host.graft(2, source).to_text()
    assert host.graft(2, source).to_text().count("or missing") == 1 + bool(
        host.tree_.missing_child[0]
    )


@pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.AdaBoostRegressor])
def test_an_ensembles_trees_print_as_single_trees_do(cls):
    X, y = draw(0)
    model = fit(cls(n_estimators=3, random_state=0), X, y)
    for index, member in enumerate(model.estimators_):
        assert_rules_are_true(member, X)
        assert ft.plots.member(model, index).to_text() == member.to_text()
        assert not re.search(r"debt \S+ \S+(\.5| or missing)", member.to_text())


def test_a_warm_start_prints_what_holds_for_the_rows_of_both_fits():
    earlier, y = pd.DataFrame({"x": [0.25, 0.75, np.nan, 1.25]}), [0, 1, 1, 2]
    model = ft.RandomForestRegressor(1, bootstrap=False, warm_start=True).fit(earlier, y)
    model.set_params(n_estimators=2).fit({"x": [0, 1, 2, 3]}, y)
    assert_rules_are_true(model.estimators_[0], earlier)


def test_rows_without_weight_and_the_form_of_the_table_make_no_difference():
    X, y = np.array([[0.0], [1], [2], [3], [2.5], [np.nan]]), list("aabbab")
    for form in (np.asarray, np.float32, sparse.csr_array):
        model = ft.DecisionTreeClassifier().fit(form(X), y, [1, 1, 1, 1, 0, 0])
        assert [rule.conditions for rule in model.to_rules()] == [("x[0] <= 1",), ("x[0] > 1",)]
        assert "<= 1.5" in model.describe_path(form(np.array([[1.25]])))


@pytest.mark.parametrize("row", [0, 255, 256, 513, 515])
def test_one_missing_value_or_fraction_is_noticed_anywhere(row):
    for value, expected in ((np.nan, "or missing"), (row + 0.25, ".5")):
        X = np.column_stack([np.arange(516.0), np.zeros(516)])
        y, X[row, 0] = X[:, 0] > 300, value
        assert expected in ft.DecisionTreeClassifier().fit(X, y).to_text()
    X[:, 0] += 0.25
    X[row, 0] = np.nan
    assert "or missing" in ft.DecisionTreeClassifier().fit(X, y).to_text()


def test_files_and_pickles_print_the_same(tmp_path):
    model = fit(ft.DecisionTreeClassifier(), *draw(0))
    model.save(tmp_path / "model")
    assert ft.load(tmp_path / "model").to_text() == model.to_text() != model.to_text(exact=True)
    assert pickle.loads(pickle.dumps(model)).to_text() == model.to_text()


@pytest.mark.parametrize(
    "damage",
    [
        {"_complete_columns": np.int32([6])},
        {"_integer_columns": np.zeros(1)},
        {"_splits_with_missing": np.zeros(2, np.uint8)},
    ],
)
def test_a_file_whose_facts_do_not_fit_its_tree_is_refused(damage, tmp_path):
    contents = fit(ft.DecisionTreeClassifier(), *draw(0))._to_contents()
    contents.arrays |= damage
    write_model(tmp_path / "model", contents)
    with pytest.raises(ft.ModelFileError, match="do not match its"):
        ft.load(tmp_path / "model")


@pytest.mark.parametrize("cls", [ft.C45Classifier, ft.ID3Classifier])
def test_the_note_on_missing_values_needs_some_or_a_request(cls):
    X, y = {"sky": ["sun", "rain"] * 4}, ["go", "stay"] * 4
    assert "missing" not in cls().fit(X, y).to_text()
    assert "A missing or un" in cls().fit(X, y).to_text(exact=True)
    assert "missing" in cls().fit({"sky": [None, *X["sky"][1:]]}, y).to_text()


def test_large_numbers_are_written_out_but_years_have_no_comma():
    X = {"year": [2004, 2004, 2007, 2007], "area": [9_000, 31_001, 9_000, 9_000]}
    model = ft.DecisionTreeRegressor().fit(X, [1_100_820.3, 1_200_000, -12_345.67, -12_345.67])
    assert model.to_text().splitlines() == [
        "year <= 2005",
        "|   area <= 20,000: 1,100,820 (1 row)",
        "|   area > 20,000: 1,200,000 (1 row)",
        "year > 2005: -12,345.7 (2 rows)",
    ]
    assert "highest: 1,200,000" in model.to_html()
    assert "area <= 20000.5" in model.to_text(exact=True)


def test_a_long_set_is_shortened_but_names_the_category_of_a_row():
    towns = [f"town {i:02}" for i in range(40)] * 20
    model = ft.DecisionTreeClassifier().fit({"town": towns}, [t < "town 15" for t in towns])
    listed = "{'town 00', 'town 01', 'town 02', 'town 03', 'town 04', ... 10 more}"
    assert f"town in {listed}" in model.to_text()
    assert f"town in {listed}" in str(model.to_rules())
    assert "'town 14'}" in model.to_text(exact=True)
    assert "town in {'town 14', 'town 00'," in model.describe_path({"town": "town 14"})
    assert "town 14" in model.to_html()  # in a tooltip
    assert "town 14" not in model._repr_html_()


def test_a_notebook_shows_only_the_top_of_a_big_tree():
    rng = np.random.default_rng(0)
    deep = ft.DecisionTreeRegressor().fit(rng.random((5000, 3)), rng.random(5000))
    codes = pd.Categorical(np.arange(3000) % 1000)
    wide = ft.ID3Classifier().fit({"x": codes}, codes.codes % 3)
    for model in (deep, wide):
        page = model._repr_html_()
        assert len(page) < 70_000
        assert 100 < page.count("<small>#") <= 200
        assert f"of {model.tree_.n_nodes:,} nodes" in page


def test_every_view_shows_the_rate_of_the_positive_class():
    X, y = draw(0)
    y = np.where(y > 1, "churn", "stay")
    model = fit(ft.DecisionTreeClassifier(max_depth=3), X, y)
    visits = model.decision_path(X).toarray() > 0
    expected = [f"{100 * np.mean(y[rows] == 'churn'):.3g}% churn" for rows in visits.T]
    for view in (model.to_text, model.to_dot, model.to_html):
        found = re.findall(r"(?<!st: )(?<![\d.])[\d.]+% churn", view(positive="churn"))
        assert sorted(found) == sorted(expected)
    for rule in model.to_rules(positive="churn"):
        assert f"then {expected[rule.leaf]} ({rule.support} row" in str(rule)
    last = model.describe_path(X[:1], positive="churn").splitlines()[-1]
    assert last == f"Prediction: {expected[model.apply(X[:1])[0]]}"

    fills = dict(
        re.findall(r'(\d+) \[label=.*fillcolor="#\w{4}(\w\w)', model.to_dot(positive="churn"))
    )
    blues = [int(fills[str(node)], 16) for node in model.tree_.value[:, 0].argsort()]
    assert blues == sorted(blues, reverse=True) != sorted(blues)


def test_a_rate_says_when_it_is_by_weight():
    model = ft.DecisionTreeClassifier().fit([[0], [0]], [False, True], [3, 1])
    assert model.to_text(positive=True) == "all rows: 25% True (by weight, 2 rows)"


def test_the_positive_class_must_be_a_class():
    with pytest.raises(ValueError, match=r"one of the classes \('a', 'b'\); got 'c'"):
        ft.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]).to_text(positive="c")
    with pytest.raises(ValueError, match="class probabilities"):
        ft.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).to_text(positive=1)
