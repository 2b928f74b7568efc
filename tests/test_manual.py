"""The manual agrees with the public API and the benchmark results, and its links resolve."""

import copy
import importlib
import inspect
import re
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import fasttree as ft
from helpers import tasks
from helpers.pickle_cases import ESTIMATOR_NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", REFERENCE, re.MULTILINE))

# What the reference means by a heading, or by a word under "Only in".
FAMILIES = {
    "": "",
    "Every estimator": "",
    "Every estimator but the Recall Tree": "^(?!Recall)",
    "Single trees": "Decision|Lookahead|C45|ID3",
    "Ensembles": "Forest|Extra|Bagging|Boost",
    "The Recall Tree": "Recall",
    "CART": "Decision",
    "forests": "Forest|Extra",
    "bagging": "Bagging",
    "AdaBoost": "AdaBoost",
    "gradient boosting": "Gradient",
    "classifiers": "Classifier",
    "regressors": "Regressor",
    "survival": "Survival",
    "outliers": "Isolation",
}


def rows_of(text):
    """Yield each table row's names, with their parameter lists, and its second cell."""
    for first, second in re.findall(r"^\| (`.*?) \|(.*?)\|", text, re.MULTILINE):
        yield dict(re.findall(r"`([\w.]+)(\(.*?\))?`", first)), second.strip()


def entries_of(text):
    return {name: call for entries, _ in rows_of(text) for name, call in entries.items()}


def is_in_families(estimator, families):
    """In ``families``, a comma means OR and a semicolon means AND."""
    choices = ("|".join(map(FAMILIES.__getitem__, c.split(", "))) for c in families.split("; "))
    return all(re.search(choice, estimator) for choice in choices)


def public_names(module, prefix):
    for name in module.__all__:
        yield f"{prefix}.{name}"
        if inspect.ismodule(inner := getattr(module, name)):
            yield from public_names(inner, f"{prefix}.{name}")


def find(name):
    return reduce(getattr, name.split(".")[1:], ft)


def parameters_of(function):
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return str(inspect.Signature(bare)).replace("'", '"').replace("(/, ", "(")


def assert_signature(member, call):
    """A parameter list that ends in dots need match only the first parameters."""
    if call or inspect.isfunction(member) or inspect.ismethod(member):
        pattern = re.escape(call).replace(re.escape(", ...)"), r"(, .*)?\)")
        assert re.fullmatch(pattern, parameters_of(member)), member


def test_the_reference_lists_the_public_names_and_no_others():
    listed = dict.fromkeys((title.strip("`") for title in SECTIONS), "") | entries_of(REFERENCE)
    listed = {name: call for name, call in listed.items() if name.startswith("ft.")}
    assert listed.keys() == set(public_names(ft, "ft"))
    for name, call in listed.items():
        assert_signature(find(name), call)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_the_reference_lists_an_estimators_members_and_no_others(name):
    model, rng = getattr(ft, name)(), np.random.default_rng(0)
    parameters = model.get_params().keys()
    everything = {"n_estimators": 20, "bootstrap": True, "oob_score": True, "oob_importance": True}
    model.set_params(**{key: everything[key] for key in everything.keys() & parameters})
    model.set_params(**dict.fromkeys(parameters & {"random_state"}, 0))
    model.fit({"x": rng.normal(size=40)}, np.arange(40) % 2)
    listed = {
        member: call
        for title in SECTIONS.keys() & FAMILIES.keys()
        for entries, only in rows_of(SECTIONS[title])
        if is_in_families(name, title) and is_in_families(name, only)
        for member, call in entries.items()
    }
    assert listed.keys() == {member for member in dir(model) if member[0] != "_"} - parameters
    for member, call in listed.items():
        assert_signature(getattr(type(model), member, None), call)


@pytest.mark.parametrize("task", tasks.MODELS)
def test_the_reference_lists_the_members_that_another_task_adds(task):
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    model = tasks.fit(copy.copy(tasks.MODELS[task]), X, y)
    like = ft.BaggingRegressor if task == "isolation" else ft.GradientBoostingRegressor
    listed = {
        member: call
        for entries, only in rows_of(SECTIONS["Ranking, survival and outliers"])
        if is_in_families(type(model).__name__, only)
        for member, call in entries.items()
    }
    added = set(dir(model)) - set(dir(like(n_estimators=2).fit(X, y))) - model.get_params().keys()
    assert listed.keys() == {member for member in added if member[0] != "_"}
    for member, call in listed.items():
        assert_signature(getattr(type(model), member, None), call)


@pytest.mark.parametrize("file", ["lightgbm-4.7-classes.txt", "lightgbm-4.7-frame.txt"])
def test_the_reference_lists_the_members_of_an_imported_model(file):
    model = ft.from_model(ROOT / "tests" / "models" / "imported" / file)
    listed = {
        member
        for title in ("Every estimator", "Every estimator but the Recall Tree", "Imported models")
        for entries, only in rows_of(SECTIONS[title])
        if is_in_families(type(model).__name__, only)
        for member in entries
    }
    members = {member for member in dir(model) if member[0] != "_"} - {"n_jobs"}
    assert members | {"feature_names_in_"} == listed


def test_the_reference_lists_the_members_of_the_other_classes():
    for name in public_names(ft, "ft"):
        cls = find(name)
        if not inspect.isclass(cls) or issubclass(cls, Exception) or hasattr(cls, "get_params"):
            continue
        own = [base for base in cls.__mro__ if base.__module__.startswith("fasttree")]
        members = {member for base in own for member in vars(base)}
        members |= inspect.get_annotations(cls).keys()
        listed = entries_of(SECTIONS[f"`{name}`"])
        assert listed.keys() == {member for member in members if member[0] != "_"}, name
        for member, call in listed.items():
            assert_signature(getattr(cls, member, None), call)


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_index_links_to_every_page():
    index = ROOT / "docs" / "index.md"
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", prose_of(index))}
    assert linked == set(PAGES) - {index, ROOT / "README.md"}


@pytest.fixture
def render(monkeypatch):
    if not (ROOT / "asv_bench").exists():
        pytest.skip("the sdist has no benchmarks")
    monkeypatch.syspath_prepend(ROOT / "asv_bench")
    return importlib.import_module("render")


def test_the_published_figures_match_the_results_file(render):
    tables = render.results.load()
    for page, text in render.render_pages(tables).items():
        assert render.BLOCK.search(text), page.name
        assert page.read_text(encoding="utf-8") == text, "run python asv_bench/render.py"
    assert all(f"### {title}\n" in render.render_appendix(tables) for title in tables)


def test_a_saved_report_replaces_its_table_and_its_headline(render, tmp_path):
    results, path = render.results, tmp_path / "results.json"
    results.write(published := results.load(), path)
    report = results.Report("Fit pruned C4.5", "dataset", "ms", "vs J48")
    report.add("first", "1.0", 2.0)
    report.add("second", "1.0", 8.0)
    results.save(report.add_summary(), "c45", "another machine", path)

    tables = results.load(path)
    assert [title for title in tables if tables[title] != published[title]] == [report.title]
    readme, _, appendix = render.render_pages(tables).values()
    assert re.search(r"Fit pruned C4\.5 \|.*\| 4\.0x \| 2\.0x \|", readme)
    assert "| another machine |" in appendix
