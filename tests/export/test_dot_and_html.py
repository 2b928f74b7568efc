"""DOT and HTML, read back by parsers."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import fasttree as ft
from helpers.plotting import MARKUP, awkward


class Page(HTMLParser):
    """Each node's row of text, and the node whose element it is inside."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.tips = set(), set(), []
        self.rows, self.parents, self.open_nodes, self.deepest, self.text = {}, {}, [], 0, ""
        self.feed(source)
        assert not self.open_nodes

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()
        self.tips += [value for name, value in attrs if name == "title"]
        if tag in ("summary", "div"):
            self.text = ""

    def handle_data(self, data):
        self.text += data

    def handle_endtag(self, tag):
        if tag in ("summary", "div"):
            node = int(self.text.rpartition("#")[2])
            self.rows[node] = self.text
            self.parents.setdefault(node, self.open_nodes[-1] if self.open_nodes else -1)
            self.open_nodes += [node] * (tag == "summary")
            self.deepest = max(self.deepest, len(self.open_nodes))
        elif tag == "details":
            self.open_nodes.pop()


@pytest.mark.parametrize("kind", ["classes", "multiway", "values", "outputs", "chain", "leaf"])
def test_html_nests_every_node_in_its_parent(kind):
    model = awkward(kind)
    page = Page(model.to_html())
    assert page.parents == dict(enumerate(model.tree_.parent.tolist()))
    assert page.deepest <= 100


def test_names_stay_text_and_nothing_is_fetched_or_run():
    model = awkward("classes")
    source = model._repr_html_()
    page, harmless = Page(source), Page(awkward("chain")._repr_html_())
    assert any(row.startswith(f"{MARKUP} ≤") for row in page.rows.values())
    assert page.tags == harmless.tags
    assert page.attributes <= {"class", "style", "title", "open"}
    assert not re.search(r"<script|url\(|@import|https?:", model.to_html())
    assert source.isascii()


def test_truncated_text_has_a_tooltip():
    model = awkward("values")
    lines = {line.lstrip("| ").partition(": ")[0] for line in model.to_text(3).splitlines()}
    assert {tip.replace("\u200e", "") for tip in Page(model.to_html(3)).tips} == lines


@pytest.mark.parametrize(
    ("bound", "brief"),
    [
        (29.9999999, "29.9999…"),
        (0.000123456789, "0.0001234…"),
        (-1.23456789e-9, "-1.2345…e-09"),
        (1700000000.12345, "1,700,000,000.12345"),
        (2**60 + 1, f"{2**60 + 1:,}"),
    ],
)
def test_a_brief_threshold_is_truncated_and_never_rounded(bound, brief):
    above = bound + abs(bound)
    model = ft.C45Classifier().fit({"x": [bound, bound, above, above]}, [0, 0, 1, 1])
    assert f"x ≤ {brief}\\n" in model.to_dot()


def test_a_notebook_shows_whole_levels_of_a_huge_tree():
    model = ft.DecisionTreeRegressor().fit({"x": np.arange(8192)}, np.arange(8192))
    source = model._repr_html_()
    assert source.count("<small>#") == 2**7 - 1
    assert "Shown to depth 6" in source


def test_an_unfitted_tree_is_displayed_as_its_repr(single_tree):
    assert single_tree._repr_html_() is None
    for method in (single_tree.to_html, single_tree.to_dot):
        with pytest.raises(ft.NotFittedError):
            method()


def test_dot_has_an_edge_for_each_branch():
    model = awkward("values")
    edges = {int(b): int(a) for a, b in re.findall(r"(\d+) -> (\d+);", model.to_dot(4))}
    nodes = np.flatnonzero(model.tree_.node_depth <= 4)[1:]
    assert edges == dict(zip(nodes, model.tree_.parent[nodes], strict=True))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("kind", ["classes", "multiway", "leaf"])
def test_graphviz_reads_dot_without_complaint(kind):
    model = awkward(kind)
    result = subprocess.run(["dot", "-Tjson"], input=model.to_dot().encode(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    boxes = json.loads(result.stdout)["objects"]
    assert len(boxes) == model.tree_.n_nodes
    lines = [step["text"] for box in boxes for step in box["_ldraw_"] if step["op"] == "T"]
    assert any(line.startswith(MARKUP) for line in lines) == (kind == "classes")
