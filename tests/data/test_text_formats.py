"""Numbers and times as people write them, and the same reading in every fold and interface."""

import datetime as dt
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score

import fasttree as ft
from fasttree.distributed import _schema_inference
from helpers.commands import refusal, succeed, write
from helpers.engines import Typed, assert_agrees, start
from helpers.partitioned import InProcessFrame, split_unevenly
from helpers.tables import SHAPE, assert_same_tree

RNG = np.random.default_rng(0)
AMOUNTS = np.append(0, RNG.permutation(np.arange(1, 30) ** 4 * 7 + 0.5) * np.resize([1, -1], 29))
WHOLE = RNG.permutation(np.arange(30) ** 3 * 11)
MOMENTS = [dt.datetime(2016, 11, 3) + dt.timedelta(minutes=int(n) * 24_337) for n in range(30)]
DAYS = [moment.date() for moment in MOMENTS]
MONTHS = [dt.date(1998 + n // 12, n % 12 + 1, 1) for n in range(0, 90, 3)]
MONDAYS = [dt.date(2007, 2, 26) + dt.timedelta(weeks=5 * n) for n in range(30)]
CLOCKS = [dt.time(n * 7 % 24, n) for n in range(30)]
SPANS = [dt.timedelta(seconds=n * 97) for n in range(30)]
SWAP = str.maketrans(",.", ".,")


def fit(x, **params):
    """A model that predicts each row's position."""
    return ft.DecisionTreeRegressor(**params).fit({"x": x}, np.arange(len(x)))


def kind_of(x):
    return ft.describe({"x": x})["x"].kind


def strftime(pattern):
    return lambda value: value.strftime(pattern)


FORMATS = {
    "1,234.5": (AMOUNTS, "{:,}".format),
    "1.234,5": (AMOUNTS, lambda n: f"{n:,}".translate(SWAP)),
    "1 234,5": (AMOUNTS, lambda n: f"{n:_}".replace("_", "\u202f").replace(".", ",")),
    "1'234.5": (AMOUNTS, lambda n: f"{n:_}".replace("_", "'")),
    "12,5": (AMOUNTS, lambda n: str(n).translate(SWAP)),
    "950 and 1,234": (WHOLE, "{:,}".format),
    "$1,234": (WHOLE + 1000, "${:,}".format),
    "-$5": (AMOUNTS, lambda n: f"{'-' * int(n < 0)}${abs(n):,.2f}"),
    "($5)": (AMOUNTS, lambda n: f"(${-n:,.2f})" if n < 0 else f"${n:,.2f}"),
    "USD 5": (AMOUNTS, "USD {}".format),
    "1.234,50 €": (AMOUNTS, lambda n: f"{n:,.2f} €".translate(SWAP)),
    "5%": (AMOUNTS, "{}%".format),
    "3750 g": (WHOLE, lambda n: f"{n} g" if n else "0"),
    "5 km/h": (AMOUNTS, "{} km/h".format),
    "1 day": (np.arange(30), lambda n: f"{n} day{'s' * int(n != 1)}"),
    "9/16/2017 7:00": (MOMENTS, lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t:%M}"),
    "16/09/2017 07:00 PM": (MOMENTS, strftime("%d/%m/%Y %I:%M %p")),
    "2017/01/23": (DAYS, strftime("%Y/%m/%d")),
    "23.01.2017": (DAYS, strftime("%d.%m.%Y")),
    "23/01/17": (DAYS, strftime("%d/%m/%y")),
    "23-Jan-17": (DAYS, strftime("%d-%b-%y")),
    "Monday, January 23, 2017": (DAYS, strftime("%A, %B %d, %Y")),
    "23 Jan 2017 08:00 +0100": (
        [t.replace(tzinfo=dt.timezone(dt.timedelta(hours=t.day % 3))) for t in MOMENTS],
        strftime("%d %b %Y %H:%M %z"),
    ),
    "-1 days +23:00:00": ([(s - SPANS[4]) * 100 for s in SPANS], lambda s: str(pd.Timedelta(s))),
    "1 day, 2:00:00": ([(s - SPANS[4]) * 100 for s in SPANS], str),
    "Jan-2018": (MONTHS, strftime("%b-%Y")),
    "Jan-18": (MONTHS, strftime("%b-%y")),
    "2024-12": (MONTHS, strftime("%Y-%m")),
    "12/2024": (MONTHS, strftime("%m/%Y")),
    "1991 Sep": (MONTHS, strftime("%Y %b")),
    "1983 Q1": (MONTHS, lambda day: f"{day.year} Q{day.month // 3 + 1}"),
    "Q1 1983": (MONTHS, lambda day: f"Q{day.month // 3 + 1} {day.year}"),
    "2007 W09": (MONDAYS, strftime("%G W%V")),
    "9:50": (CLOCKS, lambda clock: f"{clock.hour}:{clock:%M}"),
    "9:50 pm": (CLOCKS, lambda clock: f"{clock:%I:%M %p}".lower()),
    "46:53": (SPANS, lambda span: "{}:{:02}".format(*divmod(span.seconds, 60))),
    "27:00:00": (
        [60 * span for span in SPANS],
        lambda span: "{}:{:02}:00".format(*divmod(int(span.total_seconds()) // 60, 60)),
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_read_as_its_values_now_and_later(name, tmp_path):
    values, spell = FORMATS[name]
    texts, values = [*map(spell, values), "?"], [*values, None]
    fit(texts).save(tmp_path / "model")
    model, rows = ft.load(tmp_path / "model"), list(range(len(texts)))
    assert_same_tree(model.tree_, fit(values).tree_, SHAPE)
    assert model.predict({"x": texts}).tolist() == model.predict({"x": values}).tolist() == rows
    assert [model.predict({"x": text})[0] for text in texts] == rows


LABELS = [
    ["0", "1", "2", "3+"],
    ["K", "1", "2", "3"],
    ["4", "f", "r"],
    ["9", "10", "11", "other"],
    ["0-17", "18-25", "55+"],
    ["< 1 year", "1 year", *(f"{n} years" for n in range(2, 10)), "10+ years"],
    ["0%", "10%", "25%"],
    ["1,000", "5,000", "10,000"],
    ["1.2.0", "1.10.0"],
    ["401", "414", "V57", "E878"],
    ["115", "136A"],
    ["1", "2", "a", "b"],
    ["3.1", "3.10", "3.2"],
    ["01", "001", "2"],
    ["2010-11", "2011-12", "2012-13"],
    ["2024-01-01", "2024-01-02", "soon"],
    [*map(str, range(40)), "136A"],
    [*(f"{250 + n / 100:.2f}" for n in range(40)), "V57.1"],
    [*map(str, range(98100, 98140)), "98109-2907"],
    [*map(str, range(40)), "01"],
    [str(10**25 + n) for n in range(3)],
    [f"{row}{seat}" for row in range(30) for seat in "AB"],
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: " ".join(labels[-3:]))
def test_labels_with_digits_are_categories(labels):
    assert_same_tree(fit(labels * 2).tree_, fit(labels * 2, categorical_features=[0]).tree_)


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: labels[-1])
def test_any_part_of_a_column_of_labels_predicts_the_rest(labels):
    for left_out in {0, 1, len(labels) - 1}:
        for part in labels[:left_out] + labels[left_out + 1 :], labels[left_out : left_out + 1]:
            model = fit(part * 2)
            assert np.isfinite([model.predict({"x": label}) for label in labels]).all()


def test_one_code_makes_many_numbers_and_a_word_categories():
    assert kind_of([*map(str, range(40)), "V57", "other"] * 2) == "category"


def test_a_column_of_digits_and_letters_works_in_every_fold():
    x = np.repeat(["1", "2", "a", "b"], [13, 13, 12, 12])
    X, y = pd.DataFrame({"x": np.tile(x, 2)}), np.tile(np.isin(x, ["1", "a"]), 2)
    scores = cross_val_score(ft.DecisionTreeClassifier(), X, y, cv=KFold(5), error_score="raise")
    assert scores.tolist() == [1] * 5


def test_an_unseen_label_among_numbers_is_missing():
    assert fit(["1", "2", None]).predict({"x": ["a", "2", "3+"]}).tolist() == [2, 1, 2]
    assert fit([*map(str, range(40)), None]).predict({"x": ["V57", "7"]}).tolist() == [40, 7]


def test_a_batch_of_labels_in_place_of_numbers_gives_a_warning():
    model = fit(["1", "2", None])
    with pytest.warns(ft.UnseenCategoriesWarning, match="'x' holds 'two' where it held numbers"):
        model.predict({"x": ["one", "two", "?"]})
    assert model.predict({"x": ["?", "NA", None]}).tolist() == [2, 2, 2]


NUMERALS, DATES = list(map(str, AMOUNTS)), [f"{day:%d/%m/%Y}" for day in DAYS]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024', whose day and month could swap"),
        (["1/1/24 9:00", "2/1/24 9:00"], "'2/1/24 9:00', whose day and month could swap"),
        ([f"{day:%y/%m/%d}" for day in DAYS], "whose day and year could swap"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024', whose day and month are not"),
        ([f"{n:,}" for n in WHOLE + 1000], "whose comma could mark thousands or a fraction"),
        ([f"{n:,} €".translate(SWAP) for n in WHOLE], "whose point could mark thousands"),
        *(([*NUMERALS, odd], f"'{odd}', which is not") for odd in ("trace", "<5", "1,5", "5 kg")),
        ([*(f"{n} g" for n in WHOLE), "5 kg"], "'5 kg', which is not written like its many"),
        ([*(f"${n}" for n in WHOLE), "€5"], "'€5', which is not written like its many"),
        ([*(f"{n}%" for n in WHOLE), "0.5"], "'0.5', which is not written like its many"),
        *(([*DATES, odd], f"'{odd}', which is not") for odd in ("soon", "30/02/2017", "17")),
    ],
)
def test_a_true_ambiguity_is_refused_by_name(texts, message):
    with pytest.raises(ValueError, match=f"column 'x' holds .*{message}"):
        fit(texts)


@pytest.mark.parametrize(
    ("trained", "given", "held"),
    [
        (DATES, "12/25/2017", "datetime values with the day first"),
        (DATES[:5], "12/25/2017", "datetime values with the day first"),
        (["1/1/2020", "1/1/2021"], "1/2/2021", "datetime values"),
        (NUMERALS, "twelve", "numbers"),
        (["1.5", "2.5"], "1,5", "numbers"),
        (list(map(str, WHOLE)), "1,234", "numbers"),
        ([f"{n} g" for n in WHOLE], "5 kg", "numbers such as '12.5 g'"),
        (AMOUNTS, "$5", "numbers"),
        (DAYS, "25/12/2017", "datetime values"),
    ],
)
def test_text_in_another_format_is_refused_at_prediction(trained, given, held):
    with pytest.raises(ValueError, match="column 'x' holds") as error:
        fit(trained).predict({"x": given})
    assert f"{given!r}, but held {held} when" in str(error.value)


def test_what_training_did_not_show_is_read_if_it_has_one_reading():
    assert fit(["1", "3", "2000"]).predict({"x": ["2,5", "1,234.5"]}).tolist() == [1, 2]
    assert fit(["2020-01-01", "2020-12-31"]).predict(
        {"x": ["13/1/2020", "12/13/2020"]}
    ).tolist() == [0, 1]


def test_partial_dependence_follows_the_order_of_the_values():
    X = {"x": [f"${n}" for n in range(12)]}
    curve = ft.partial_dependence(fit(X["x"]), X, "x")
    assert curve.grids[0].tolist() == curve.average.ravel().tolist() == list(range(12))


def test_a_far_year_is_a_date():
    assert kind_of(["0001-01-01", "9999-12-31"]) == kind_of(["12/31/9999"]) == "datetime"
    assert kind_of(["1234-5", "1234-6"]) == "category"


def employers(n_rows, tail, seed):
    """Three common employers, whose staff are of class 1 or 2, and unique ones of class 0."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(n_rows) < tail, 0, rng.integers(1, 4, n_rows))
    names = [["", "Acme", "Bolt", "Core"][k] or f"Firm {seed} {i}" for i, k in enumerate(y)]
    return pd.DataFrame({"employer": names}), y.clip(0, 2)


@pytest.mark.parametrize("tail", [0.2, 0.8])
@pytest.mark.parametrize(
    "cls", [ft.DecisionTreeClassifier, ft.C45Classifier, ft.GradientBoostingClassifier]
)
def test_a_long_tail_is_pooled_with_unseen_values(cls, tail, tmp_path):
    cls().fit(*employers(400, tail, 0)).save(tmp_path / "model")
    assert ft.load(tmp_path / "model").score(*employers(400, tail, 1)) == 1
    assert b"Firm" not in zipfile.ZipFile(tmp_path / "model").read("model.json")


def test_a_column_that_is_unique_or_missing_keeps_its_missingness():
    y = np.arange(300) % 3 == 0
    x = [None if flag else f"receipt {i}" for i, flag in enumerate(y)]
    model = ft.DecisionTreeClassifier().fit({"x": x[:150]}, y[:150])
    assert model.score({"x": x[150:]}, y[150:]) == 1


def test_a_pool_takes_the_numbers_of_a_mixed_column():
    x = [None] * 10 + [f"A{i}" if i % 2 else i for i in range(20)]
    model = ft.DecisionTreeClassifier().fit({"x": x}, [value is None for value in x])
    assert model.predict({"x": [99, None, "B7"]}).tolist() == [False, True, False]


@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql", "onnx"])
def test_exports_pool_unseen_values(name):
    model = ft.DecisionTreeClassifier().fit(*employers(100, 0.2, 0))
    with start(name) as engine:
        assert_agrees(engine, model, {"employer": Typed("text", ["Acme", "Core", "new", None])})


@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql"])
@pytest.mark.parametrize(
    ("written", "kind", "misread"),
    [("1.234,5", "double", "1.234"), ("23.01.2017", "date", "01.02.2017")],
)
def test_sql_needs_a_typed_column_for_formatted_text(name, written, kind, misread):
    values, spell = FORMATS[written]
    model = fit(list(map(spell, values)))
    with start(name) as engine:
        assert_agrees(engine, model, {"x": Typed(kind, values)})
        with pytest.raises(Exception, match="must hold"):
            engine.run(model, {"x": Typed("text", [misread])})


def test_partitions_are_read_as_one_table(monkeypatch):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 200)
    X, y = employers(1200, 0.6, 0)
    for name in "1.234,5", "23.01.2017":
        X[name] = sorted(list(map(FORMATS[name][1], FORMATS[name][0])) * 40)
    X["labels"] = np.resize(["3.1", "3.10"], 1200)
    X["receipt"] = [f"r{i}" if i % 2 else None for i in range(1200)]
    model = InProcessFrame(split_unevenly(X.assign(y=y))).fit(ft.DecisionTreeClassifier())
    assert repr(model._schema.features) == repr(
        ft.DecisionTreeClassifier().fit(X, y)._schema.features
    )
    assert model.score(X, y) == 1


class TestCommand:
    FIT = "fit", "table.csv", "-ty", "--set=ccp_alpha=0", "--folds=2", "--save=model.ftree"

    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        pytest.importorskip("duckdb")
        monkeypatch.chdir(tmp_path)

    def predictions(self, x):
        return [float(y) for (y,) in succeed("predict", "model.ftree", write({"x": x})).rows[1:]]

    @pytest.mark.parametrize("name", ["1.234,5", "5%", "23/01/17", "1983 Q1", "46:53"])
    def test_the_model_keeps_the_format(self, name):
        texts = list(map(FORMATS[name][1], FORMATS[name][0]))
        write({"x": texts, "y": range(30)})
        succeed(*self.FIT)
        assert ft.load("model.ftree").predict({"x": texts}).tolist() == list(range(30))
        assert self.predictions(texts[:1]) + self.predictions(texts[1:]) == list(range(30))

    def test_a_point_marks_thousands_if_it_did_in_training(self):
        write({"x": ["1,5", "2,5", "1.200,5", "1.300,5"], "y": [0.5, 0.5, 1.5, 1.5]})
        succeed(*self.FIT)
        assert self.predictions(["1.234"]) == [1.5]

    def test_versions_stay_apart_and_new_codes_are_noted(self):
        write({"x": ["3.1", "3.10"] * 2, "y": [0.5, 1.5] * 2})
        succeed(*self.FIT)
        assert self.predictions(["3.10", "3.1"]) == [1.5, 0.5]
        write({"x": ["401", "414"] * 2, "y": [0.5, 1.5] * 2})
        succeed(*self.FIT)
        noted = succeed("predict", "model.ftree", write({"x": ["401", "V57", "?"]})).err
        assert "has not seen in 1 row, such as 'V57'" in noted

    @pytest.mark.parametrize("tail", [0.2, 0.8])
    def test_a_long_tail_is_pooled(self, tail):
        (X, y), (new, expected) = employers(200, tail, 0), employers(50, tail, 1)
        write({"x": X["employer"], "y": y})
        succeed(*self.FIT)
        assert self.predictions(new["employer"]) == expected.tolist()

    def test_a_target_may_have_a_currency(self):
        write({"x": AMOUNTS, "y": [f"${n:,.2f}" for n in abs(AMOUNTS)]})
        succeed(*self.FIT)
        assert succeed("evaluate", "model.ftree", "table.csv").out.count("30 rows") == 1
        assert self.predictions(AMOUNTS) == abs(AMOUNTS).tolist()

    def test_an_ambiguity_names_its_option(self):
        write({"x": ["01/02/2024", "03/04/2024"], "y": [0, 1]})
        assert "could swap. If it is a date, pass its --date-format" in refusal(*self.FIT)
        write({"x": ["1,5", "2,5"], "z": ["1.200", "950"], "y": [0, 1]})
        assert "--decimal , --thousands ." in refusal(*self.FIT)


@pytest.mark.parametrize(
    ("texts", "change"),
    [
        *((NUMERALS, {"decimal": mark}) for mark in ("x", None)),
        *((NUMERALS, {field: "(1"}) for field in ("prefix", "suffix", "few", "other")),
        *((DATES, {field: "x"}) for field in ("clock", "order", "is_plain", "few")),
    ],
)
def test_a_damaged_format_is_refused(texts, change, tmp_path):
    fit(texts).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["model.json"])
    header["features"][0]["text_format"] |= change
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        for name, data in (members | {"model.json": json.dumps(header)}).items():
            archive.writestr(name, data)
    with pytest.raises(ft.ModelFileError):
        ft.load(tmp_path / "model")
