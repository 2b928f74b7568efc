"""What each command does."""

import gzip
import io
import json
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_predict

import fasttree as ft
from fasttree._cli import models, terminal
from helpers.commands import loans, refusal, run, succeed, write
from helpers.tables import data_file

pytest.importorskip("duckdb")

FIT = "fit", "table.csv", "--target", "repaid"
QUICK = "--folds", 0, "--save", "m.ftree"
PREDICT = "predict", "m.ftree", "table.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(loans())


def python(*arguments, **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(ft.__file__).parents[1])}
    return subprocess.run([sys.executable, *arguments], env=environment, timeout=120, **streams)


def test_the_titanic_files_become_a_submission_in_two_commands():
    train, test = (data_file(f"csv/titanic_{part}.csv") for part in ("train", "test"))
    succeed("fit", train, "--target", "Survived", "--save", "m.ftree")
    succeed("predict", "m.ftree", test, "--id", "PassengerId", "--output", "submission.csv")
    submission, passengers = pd.read_csv("submission.csv"), pd.read_csv(test)
    assert list(submission) == ["PassengerId", "Survived"]
    assert submission["PassengerId"].equals(passengers["PassengerId"])
    assert (submission["Survived"] == ft.load("m.ftree").predict(passengers)).all()
    assert (submission["Survived"] == (passengers["Sex"] == "female")).mean() > 0.9


def test_fit_reports_how_it_read_each_column():
    table = loans()
    table["income"][:3] = "", "NA", "null"
    table["home"][5], table["repaid"][7] = "NA", ""
    result = succeed("fit", write(table), "-t", "repaid")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    for start in (
        "Task: classification, since repaid holds 2 labels",
        "Using 3 of 5 columns, and 59 of 60 rows",
        "id left out 0 - it numbers the rows",
        "name left out 0 - its values seldom repeat",
        "income number 3",
        "home category 1 3",
        "opened datetime 0",
        "Cross-validated in 5 folds: 59 rows",
    ):
        assert any(line.startswith(start) for line in lines), start
    assert "left out 1 row in which the target 'repaid' is missing" in result.err


def test_the_model_and_its_report_are_those_of_the_library():
    table = loans()
    table["repaid"][::7] = ["no"] * 9
    out = succeed("fit", write(table), "-t", "repaid", "--save", "m.ftree").out
    frame = pd.read_csv("table.csv")
    X, y = frame[["income", "home", "opened"]], frame["repaid"]
    model = ft.DecisionTreeClassifier(ccp_alpha="cv_1se", random_state=0).fit(X, y)
    assert model.to_text() in out
    assert ft.load("m.ftree").to_text() == model.to_text()
    predicted = cross_val_predict(model, X, y, cv=ft.folds(y, X=X, random_state=0))
    accuracy = f"accuracy {metrics.accuracy_score(y, predicted):.4f}"
    assert accuracy in " ".join(out.split())


def test_every_estimator_can_be_chosen_and_gives_the_same_file_each_time(estimator):
    name = type(estimator).__name__
    offered = [models.find_estimator_classes(short).values() for short in models.MODELS]
    assert any(type(estimator) in classes for classes in offered)
    target = "repaid" if name.endswith("Classifier") else "income"
    small = ["--set", "n_estimators=3"] * ("n_estimators" in estimator.get_params())
    for path in "m.ftree", "again.ftree":
        succeed("fit", "table.csv", "-t", target, "-m", name, *small, "--folds", 2, "--save", path)
    assert Path("m.ftree").read_bytes() == Path("again.ftree").read_bytes()
    header, *rows = succeed(*PREDICT).rows
    expected = ft.load("m.ftree").predict(pd.read_csv("table.csv"))
    assert (header, rows) == ([target], [[str(value)] for value in expected])
    assert name in succeed("show", "m.ftree").out


@pytest.mark.parametrize(
    ("values", "options", "task", "first"),
    [
        (range(20), [], "classification", "0"),
        (range(21), [], "regression", "0.0"),
        (range(21), ["--task", "classification"], "classification", "0"),
        ([0, 1], ["--task", "regression"], "regression", "0.0"),
        (["1.0", "0"], [], "classification", "1"),
        (["1.50", "2"], [], "regression", "1.5"),
        (["1.50", "2"], ["--task", "classification"], "classification", "1.50"),
        (["007", "010"], [], "classification", "007"),
        (["TRUE", "FALSE"], [], "classification", "TRUE"),
        (["NA", "EU"], ["--categorical", "y"], "classification", "NA"),
        (
            ["2024-01-01", "2024-01-02"],
            ["--task", "classification"],
            "classification",
            "2024-01-01",
        ),
    ],
)
def test_the_task_follows_the_rule_and_labels_come_back_as_written(values, options, task, first):
    write({"x": list(range(len(values))) * 3, "y": list(values) * 3})
    out = succeed("fit", "table.csv", "-t", "y", "--set", "ccp_alpha=0", *QUICK, *options).out
    assert out.startswith(f"Task: {task}")
    assert succeed(*PREDICT).rows[1] == [first]
    scores = json.loads(succeed("evaluate", "m.ftree", "table.csv", "--json").out)["scores"]
    assert scores["accuracy" if task == "classification" else "r2"] == 1


def test_prices_are_classes_only_if_they_are_declared_categorical():
    write({"x": [0, 1] * 600, "y": range(10_000, 22_000, 10)})
    command = "fit", "table.csv", "-t", "y", "--task=classification", "--set=ccp_alpha=0", *QUICK
    assert "--categorical" in refusal(*command)
    succeed(*command, "--categorical=y")


def test_a_column_of_unseen_categories_gets_one_note():
    succeed(*FIT, *QUICK)
    assert not succeed(*PREDICT).err
    write(loans() | {"home": ["boat", "tent", "van"] * 20})
    assert succeed(*PREDICT).err.count("'home'") == 1


def test_a_class_that_a_fold_never_saw_is_scored():
    table = loans()
    table["repaid"][0] = "maybe"
    assert "3 classes" in succeed("fit", write(table), "-t", "repaid").out


def test_parameters_and_columns_can_be_chosen():
    settings = "n_estimators=2", "estimator=c45", "estimator__max_depth=1", "bootstrap=false"
    options = [f"--set={setting}" for setting in settings]
    columns = "--drop", "opened", "--use", "id", "--use", "name", "--categorical", "income"
    succeed(*FIT, *QUICK, "--model", "bagging", *options, *columns)
    model = ft.load("m.ftree")
    assert (model.n_estimators, model.bootstrap) == (2, False)
    assert repr(model.estimator) == "C45Classifier(max_depth=1)"
    assert model.feature_names_in_.tolist() == ["id", "name", "income", "home"]
    assert ft.backend.Predictor.of(model).categories(2) is not None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit table.csv -t repayd", "Did you mean 'repaid'?"),
        ("fit table.csv -t repaid --drop incme", "Did you mean 'income'?"),
        ("fit table.csv -t repaid -m forrest", "Did you mean 'forest'?"),
        ("fit table.csv -t repaid --set maxdepth=2", "Did you mean 'max_depth'?"),
        ("fit table.csv -t repaid --set max_depth=deep", "max_depth"),
        ("fit table.csv -t repaid --set max_depth", "NAME=VALUE"),
        ("fit table.csv -t repaid --task regression", "regression needs numbers"),
        ("fit table.csv -t income -m c45", "is for classification"),
        ("fit table.csv -t name", "seldom repeats"),
        ("fit table.csv -t repaid --folds 61", "60 rows cannot make 61 folds"),
        ("fit table.csv -t repaid --save ./table.csv", "would replace the input"),
        ("fit table.csv -t repaid --save nowhere/m", "folder is missing"),
        ("fit table.csv", "pass --target COLUMN"),
        ("fit absent.csv -t repaid", "'absent.csv': No such file"),
        ("predict table.csv m.ftree", "not a model"),
        ("predict m.ftree table.csv -o m.ftree", "would replace the input"),
        ("predict m.ftree table.csv --id repaid", "2 columns 'repaid'; see --name"),
        ("export m.ftree", "--format"),
        ("export m.ftree -f sql --depth 1", "whole model"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(arguments, cause):
    if "m.ftree" in arguments:
        succeed(*FIT, *QUICK)
    assert cause in refusal(*arguments.split())


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    assert 'pip install "fasttree[cli]"' in refusal(*FIT)


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_a_run_that_fails_while_writing_leaves_the_old_file(error, status, monkeypatch):
    succeed(*FIT, *QUICK)
    write("old", "out")

    def fail(_):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    for command in (
        (*FIT, "--folds=0", "--save"),
        (*PREDICT, "-o"),
        ("export", "m.ftree", "-fdot", "-o"),
    ):
        result = run(*command, "out")
        assert (result.status, result.err.count("\n")) == (status, 1)
    assert Path("out").read_text() == "old"
    assert sorted(os.listdir()) == ["m.ftree", "out", "table.csv"]


def test_predictions_keep_their_ids_in_each_format():
    succeed(*FIT, *QUICK)
    options = "--id", "id", "--id", "name", "--probabilities", "--name", "guess"
    probabilities = ft.load("m.ftree").predict_proba(pd.read_csv("table.csv"))
    for name, read in {
        "out.csv": lambda path: pd.read_csv(path, dtype={"id": str}),
        "out.tsv": lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t"),
        "out.csv.gz": lambda path: pd.read_csv(path, dtype={"id": str}),
        "out.TSV.GZ": lambda path: pd.read_csv(path, dtype={"id": str}, sep="\t"),
        "out.parquet": pd.read_parquet,
    }.items():
        succeed(*PREDICT, *options, "-o", name)
        written = read(name)
        assert list(written) == ["id", "name", "guess", "probability_no", "probability_yes"]
        assert written[["id", "name"]].to_dict("list") == {k: loans()[k] for k in ("id", "name")}
        np.testing.assert_allclose(written.iloc[:, 3:], probabilities)


@pytest.mark.parametrize(
    ("command", "names"),
    [
        (" ".join(PREDICT) + " -o", "o.xlsx o.json o.feather o.csv.bz2 o.csv.zip o.xlsx.gz"),
        (" ".join(FIT) + " --save", "o.onnx o.pkl o.json o.csv o.ftree.gz"),
        ("export m.ftree -f sql -o", "o.png o.html o.sql.xz o.xlsx"),
        ("export m.ftree -o", "o.jpg o.sql.zip"),
    ],
)
def test_a_name_that_implies_another_format_is_refused(command, names):
    succeed(*FIT, *QUICK)
    for name in names.split():
        message = refusal(*command.split(), name)
        assert name in message or "--format" in message
        assert not os.path.exists(name)


def test_an_export_is_compressed_if_its_name_says_so():
    succeed(*FIT, *QUICK)
    succeed("export", "m.ftree", "-o", "m.sql.gz")
    succeed("export", "m.ftree", "-f", "sql", "-o", "m.txt")
    assert gzip.decompress(Path("m.sql.gz").read_bytes()) == Path("m.txt").read_bytes()


def test_text_stays_text_in_a_spreadsheet_and_ids_stay_whole():
    formulas = ["=1+1", "@SUM(A1:A2)", "-2+3", "+A1*2"]
    harmless = ["-12", "-1.5e+10", "+44 20 7946", "-x7_Yz", "@ann", "-", "007", "a=b", 'a "b"\nc']
    ids = formulas + harmless
    write({"=id": ids, "x": [1] * len(ids), "y": ["=A1"] * len(ids)})
    succeed("fit", "table.csv", "-t", "y", *QUICK)
    result = succeed(*PREDICT, "--id", "=id")
    expected = ["'=id", *(f"'{text}" for text in formulas), *harmless]
    assert [row[0] for row in result.rows] == expected
    assert result.rows[1][1] == "'=A1"
    assert "--verbatim" in result.err
    assert [row[0] for row in succeed(*PREDICT, "--id", "=id", "--verbatim").rows[1:]] == ids


def test_evaluate_agrees_with_scikit_learn():
    succeed(*FIT, *QUICK, "--set", "max_depth=1")
    table = loans()
    predicted = ft.load("m.ftree").predict(table)
    expected = metrics.accuracy_score(["maybe", *table["repaid"][2:]], predicted[1:])
    table["repaid"] = ["", "maybe", *map(str.upper, table["repaid"][2:])]
    result = succeed("evaluate", "m.ftree", write(table), "--json")
    assert json.loads(result.out)["scores"]["accuracy"] == pytest.approx(expected)
    assert "'maybe'" in result.err


def test_a_model_from_python_works_too():
    X, y = np.arange(12).reshape(6, 2), np.arange(12).reshape(6, 2) / 4
    ft.DecisionTreeRegressor().fit(X, y).save("m.ftree")
    write({"a": [0], "key": ["k"], "b": [1]})
    rows = succeed(*PREDICT, "--id", "key").rows
    assert rows == [["key", "prediction_0", "prediction_1"], ["k", "0.0", "0.25"]]
    assert "2 columns by position" in refusal(*PREDICT)
    assert "--target" in refusal("evaluate", "m.ftree", "table.csv")


def test_a_rule_list_is_refused():
    X, y = {"x": [0, 0, 1, 1]}, [0, 0, 1, 1]
    ft.C45Classifier().fit(X, y).simplify_rules(X, y).save("m.ftree")
    assert "holds a rule list" in refusal(*PREDICT)


def test_show_and_export_give_what_the_methods_give():
    succeed(*FIT, *QUICK)
    model = ft.load("m.ftree")
    assert model.to_text(1) in succeed("show", "m.ftree", "--depth", 1).out
    assert succeed("show", "m.ftree", "--rules").out.strip() == str(model.to_rules())
    for name, text in {"t.dot": model.to_dot(), "t.HTML": model.to_html()}.items():
        succeed("export", "m.ftree", "-o", name)
        assert Path(name).read_text("utf-8").strip() == text.strip()
    options = {"positive": model.classes_[1], "exact": True}
    flags = "--positive", model.classes_[1], "--exact"
    assert model.to_text(**options) in succeed("show", "m.ftree", *flags).out
    assert model.to_text(**options) in succeed(*FIT, *QUICK, "--depth", 99, *flags).out
    assert str(model.to_rules(**options)) in succeed("export", "m.ftree", "-f", "rules", *flags).out
    assert "one of the classes" in refusal("show", "m.ftree", "--positive", "no such class")

    succeed(*FIT, *QUICK, "-m", "forest", "--set", "n_estimators=2")
    second = ft.load("m.ftree").estimators_[1].to_text()
    assert succeed("show", "m.ftree", "--tree", 1).out.strip() == second
    assert "--tree from 0 to 1" in refusal("export", "m.ftree", "-f", "dot")


def test_exported_sql_predicts_as_the_command_does():
    succeed(*FIT, *QUICK, "--drop", "opened")
    query = succeed("export", "m.ftree", "-f", "sql", "--table", "loans").out
    database = sqlite3.connect(":memory:")
    pd.read_csv("table.csv").to_sql("loans", database)
    predicted = pd.read_sql(query, database)["prediction"]
    database.close()
    assert [[label] for label in predicted] == succeed(*PREDICT).rows[1:]


def test_onnx_and_pictures_are_exported():
    onnx, pyplot = pytest.importorskip("onnx"), pytest.importorskip("matplotlib.pyplot")
    succeed(*FIT, *QUICK)
    succeed("export", "m.ftree", "-o", "m.onnx")
    onnx.checker.check_model("m.onnx")
    succeed("export", "m.ftree", "-o", "m.png")
    assert pyplot.imread("m.png").std() > 0


def test_the_progress_bar_appears_before_any_step_ends(monkeypatch):
    shown = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "Fitting" in text:
                shown.set()

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(terminal, "PROGRESS_DELAY", 0.01)
    with terminal.progress("Fitting"):
        assert shown.wait(60)


def test_help_imports_nothing_heavy():
    result = python("-X", "importtime", "-m", "fasttree", "fit", "--help", capture_output=True)
    assert b"--target" in result.stdout
    imported = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert "fasttree._cli" in imported
    assert not imported & {"numpy", "narwhals", "duckdb", "pyarrow", "tqdm"}


@pytest.mark.skipif(os.name != "posix", reason="pipes close differently")
def test_standard_input_is_read_and_a_closed_pipe_is_no_error():
    succeed(*FIT, *QUICK)
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"input": Path("table.csv").read_bytes(), "stdout": writer, "stderr": subprocess.PIPE}
    result = python("-m", "fasttree", "predict", "m.ftree", "-", **streams)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_consecutive_years_are_not_row_numbers():
    years = np.arange(1980, 2020)
    table = {"year": years, "row": years - 1979, "user_id": years, "y": 2.5 * years}
    out = " ".join(succeed("fit", write(table), "-t", "y", "--folds=0").out.split())
    assert "Using 1 of 3 columns, and 40 of 40 rows. --use keeps a column that is left out" in out
    assert "year <= 1999 " in out
