"""A file as people save it gives the clean file's result, or one line that names the cause."""

import bz2
import csv
import gzip
import os
import sys
import threading
import unicodedata
from decimal import Decimal
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fasttree as ft
from fasttree._cli.normalize import _finite_numbers
from fasttree._data.parsing.text import NUMBER
from helpers.commands import as_csv, loans, refusal, succeed, write

pytest.importorskip("duckdb")

CLEAN = as_csv(loans())
HEADER, FIRST, REST = CLEAN.split("\n", 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitting(name, *options):
    quick = "--folds", 0, "--set", "ccp_alpha=0", "--save", "m.ftree"
    return "fit", name, "--target", "repaid", *quick, *options


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The clean file's model, what fitting it printed, and its predictions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("clean"))
        printed = succeed(*fitting(write(CLEAN))).out
        predicted = succeed("predict", "m.ftree", "table.csv", "--id", "id").out
        return Path("m.ftree").absolute(), printed, predicted


def assert_as_clean(clean, name, *options):
    model, printed, predicted = clean
    assert succeed(*fitting(name, *options)).out == printed
    assert succeed("predict", model, name, "--id", "id", *options).out == predicted


def rewritten(name, rewrite, **dialect):
    table = loans()
    return as_csv(table | {name: list(map(rewrite, table[name]))}, **dialect)


def with_cell(name, value):
    table = loans()
    table[name][40] = value
    return as_csv(table)


def day_first(date):
    return "/".join(reversed(date.split("-")))


def german(number):
    return f"{float(number):,}".translate(str.maketrans(",.", ".,"))


SAME = {
    "semicolons": as_csv(loans(), delimiter=";"),
    "tabs": as_csv(loans(), delimiter="\t"),
    "all quoted": as_csv(loans(), quoting=csv.QUOTE_ALL),
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5).replace("s\n", "s\r", 5),
    "empty rows": f"{HEADER}\n\n{FIRST}\n   \n{REST},,,,,\n\n",
    "closing separators": CLEAN.replace("\n", ",\n"),
    "outer spaces": rewritten("home", " {} ".format),
    "one in capitals": CLEAN.replace(",own,", ",OWN.,", 1),
    "one accent apart": CLEAN.replace("café", unicodedata.normalize("NFD", "café"), 1),
    "joined": f"{HEADER}\n{FIRST}\n{HEADER}\n{REST}{HEADER}\n",
    "joined with byte-order marks": f'\ufeff{HEADER}\n{FIRST}\n\ufeff"id"{HEADER[2:]}\n{REST}',
    "sep line": "sep=;\r\n" + as_csv(loans(), delimiter=";"),
    "sep line of another mark": '\ufeff"sep=^"\n' + as_csv(loans(), delimiter="^"),
    "joined with sep lines": f"sep=,\n{HEADER}\n{FIRST}\nsep=,\n{HEADER}\n{REST}",
    "indented": CLEAN.replace("\n", "\n  "),
    "exponents": rewritten("income", lambda number: f"{float(number):+E}"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_same_result(variant, clean):
    assert SAME[variant] != CLEAN
    assert_as_clean(clean, write(SAME[variant]))


AMBIGUOUS = {
    "title": ("Loans\n\n" + CLEAN, "--skip", ["--skip=2"]),
    "title in a sheet": ("Loans,,,,,\n,,,,,\n" + CLEAN, "--skip", ["--skip=2"]),
    "colons": (as_csv(loans(), delimiter=":"), "--separator", ["--separator=:"]),
}


@pytest.mark.parametrize("variant", AMBIGUOUS)
def test_an_ambiguous_variant_asks_for_the_option_that_reads_it(variant, clean):
    text, flag, options = AMBIGUOUS[variant]
    assert flag in refusal(*fitting(write(text)))
    assert flag in refusal("predict", clean[0], "table.csv")
    assert_as_clean(clean, "table.csv", *options)


FORMATTED = {
    "decimal commas": (
        rewritten("income", lambda number: number.replace(".", ","), delimiter=";"),
        ["--decimal=,"],
    ),
    "thousands": (rewritten("income", lambda n: f"{float(n):,}"), ["--thousands=,"]),
    "both marks": (rewritten("income", german), ["--decimal=,", "--thousands=."]),
    "day first": (rewritten("opened", day_first), ["--date-format=%d/%m/%Y"]),
}


@pytest.mark.parametrize("variant", FORMATTED)
def test_an_option_reads_a_file_that_is_written_unlike_the_training_file(variant, clean):
    text, options = FORMATTED[variant]
    assert_as_clean(clean, write(text), *options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, clean):
    assert "--encoding" in refusal(*fitting(write(CLEAN, encoding=encoding)))
    assert_as_clean(clean, "table.csv", "--encoding", encoding)


TOTAL = sum(map(float, loans()["income"]))
REFUSED = {
    "impossible date": (with_cell("opened", "2024-02-30"), "'opened' holds a date or time that"),
    "joined in another order": (
        CLEAN + as_csv(dict(reversed(loans(4).items()))),
        "row 61 is a second header",
    ),
    "joined with another name": (
        CLEAN + CLEAN.replace("home", "house", 1),
        "row 61 is a second header",
    ),
    "only empty cells": (",,\n,,\n", "no rows"),
    "totals": (f"{CLEAN},Total,{TOTAL},,,\n", "sums the others"),
    "short row": (f"{CLEAN}060,Lee\n", "line 62, '060,Lee', has fewer cells"),
    "cut off": (f"{CLEAN}060,Lee,1", "line 62"),
    "cut off in quotes": (f'{CLEAN}060,Lee,1,own,2024-01-01,"n', "quote"),
    "long row": (f"{CLEAN}{FIRST},1\n", "has more cells than the 6 expected"),
    "comment": (f"{CLEAN}# the end\n", "line 62"),
    "open quote": (f'{CLEAN}060,"Lee,1,own,2024-01-01,no\n', "quote"),
    "name twice": (CLEAN.replace("name", "income", 1), "2 columns named 'income'"),
    "no header": (REST, "has no column"),
    "no rows": (HEADER, "no rows"),
    "nothing": ("", "no rows"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_a_faulty_variant_is_refused_with_the_cause(variant, clean):
    text, cause = REFUSED[variant]
    assert cause in refusal(*fitting(write(text)))
    assert cause in refusal("predict", clean[0], "table.csv")


@pytest.mark.parametrize("names", ["AB", "01"])
def test_a_row_of_data_that_looks_like_the_header_is_kept(names):
    rows = [",".join(row) for row in product(names, repeat=2)] * 3
    write("\n".join([",".join(names), *rows]))
    result = succeed("fit", "table.csv", "-t", names[1], "--folds=0")
    assert "12 of 12 rows" in result.out


def test_lines_are_counted_from_the_sep_line(clean):
    assert_as_clean(clean, write(f"sep=,\n{CLEAN}"), "--skip=1")
    assert "line 63" in refusal(*fitting(write(f"sep=,\n{CLEAN}060,Lee\n")))


@pytest.mark.parametrize("separator", ",;\t")
def test_the_lines_of_a_quoted_cell_are_kept_as_written(separator, clean):
    table = loans()
    table["name"][:4] = "a\n  b\n   \n c", 'say "x",\n  "y"', "a\nsep=;\nb", "INCHES"
    text = as_csv(table, delimiter=separator).replace("INCHES", '5" pipe')
    table["name"][3], table["name"][9] = '5" pipe', "c\n  d"
    text = text.replace('"Lee, J. A."', "Lee, J. A.").replace("Lee, J. A.", '"c\n  d"')
    write(f"sep={separator}\n{text}   \n")
    rows = succeed("predict", clean[0], "table.csv", "--id", "name").rows
    assert [row[0] for row in rows[1:]] == table["name"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_standard_input_may_be_gzipped_or_parquet(compress, clean, monkeypatch):
    for contents in CLEAN.encode(), pd.DataFrame(loans()).to_parquet():
        reader, writer = os.pipe()
        Path("piped").write_bytes(compress(contents))
        feeder = threading.Thread(target=feed, args=(writer, compress(contents)))
        feeder.start()
        with open(reader) as stdin:
            monkeypatch.setattr(sys, "stdin", stdin)
            assert succeed(*fitting("-")).out == clean[1]
        feeder.join()
        assert_as_clean(clean, "piped")


def feed(pipe, contents):
    with open(pipe, "wb") as file:
        file.write(contents)


def test_other_compression_and_a_cut_off_gzip_file_are_named():
    Path("table.csv.bz2").write_bytes(bz2.compress(CLEAN.encode()))
    assert ".bz2 archive" in refusal(*fitting("table.csv.bz2"))
    Path("table.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20])
    assert "Compressed file ended" in refusal(*fitting("table.csv.gz"))


def test_the_index_that_pandas_writes_to_csv_is_left_out(clean):
    frame = pd.DataFrame(loans()).set_axis(np.arange(60) % 30)
    frame.to_csv("once.csv")
    pd.read_csv("once.csv").to_csv("twice.csv", index=False)
    for name in "once.csv", "twice.csv":
        assert "it is a data frame's index" in succeed(*fitting(name)).out
        assert Path("m.ftree").read_bytes() == clean[0].read_bytes()


@pytest.mark.parametrize("stray", ["withheld", "5 kg", "about 2"])
def test_a_stray_value_among_many_numbers_is_refused_with_its_row(stray):
    table = loans() | {"income": [str(n + 0.5) for n in range(60)]}
    succeed(*fitting(write(table)))
    table["income"][40] = stray
    assert f"'{stray}' in row 41" in refusal(*fitting(write(table)))
    assert f"'{stray}' in row 41" in refusal("predict", "m.ftree", "table.csv")


def test_numbers_among_many_missing_markers_are_not_categories():
    write({"x": ["?"] * 20 + ["1", "2", "3"] * 2, "repaid": ["yes", "no"] * 13})
    assert "1 to 3" in succeed(*fitting("table.csv")).out


def test_a_point_is_not_read_as_the_decimal_mark_if_that_is_a_comma():
    write("x;repaid\n1.234;yes\n2.500;no\n")
    assert "--thousands ." in refusal(*fitting("table.csv", "--decimal=,"))


def test_nothing_is_decided_from_the_first_rows_alone():
    start = "x,repaid\n" + "1,yes\n2,no\n" * 15_000
    assert "category" in succeed(*fitting(write(start + "some,no\n"))).out
    assert "line 30002" in refusal(*fitting(write(start + '"3,no\n4,no\n')))
    assert "1 to 2.5" in succeed(*fitting(write(start + '"2.5",no\n'))).out


def test_predict_reads_a_column_as_it_was_read_in_training():
    codes, sizes = ["007", "7", "A1", "B2", "C3"], ["1", "2", "3", "4", "-999"]
    write({"code": codes * 2, "size": sizes * 2, "repaid": list("abcde") * 2})
    succeed(*fitting("table.csv", "--missing=-999", "--drop", "size"))
    result = succeed("predict", "m.ftree", write("CODE\n7\n007\n8\n9\n"))
    assert result.rows[1:3] == [["b"], ["a"]]
    assert "has at least 1 value that the model has not seen" in result.err

    write({"size": sizes * 2, "repaid": list("abcde") * 2})
    succeed(*fitting("table.csv", "--missing=-999"))
    for cells in "-999.0\n-999", "NA\n\nNA":
        assert set(succeed("predict", "m.ftree", write(f"size\n{cells}\n")).out.split()[1:]) == {
            "e"
        }


def test_codes_in_place_of_words_are_refused(clean):
    write(rewritten("home", len))
    assert "but held categories such as" in refusal("predict", clean[0], "table.csv")


def test_one_column_does_not_stand_in_for_two():
    ft.DecisionTreeRegressor().fit({"x": [1, 2], "X": [3, 4]}, [0, 1]).save("m.ftree")
    assert "no column 'X'" in refusal("predict", "m.ftree", write("x,z\n1,2\n"))


@pytest.mark.parametrize(
    "cells",
    [
        [
            "0.1",
            "-1e-320",
            "1.7976931348623157e308",
            "+.5",
            "2.",
            "-inf",
            "NaN",
            "0.30000000000000004",
        ],
        [str(2**63 - 1 - i * i) for i in range(8)],
        ["2024-03-01T10:00:00+01:00", "2024-03-01T09:30:00Z", "NA"],
        ["09:30", "09:30:01.5", ""],
        ["2024-03-01", "2024-03-01 00:00:01", "1500-01-01"],
    ],
)
def test_cells_are_read_exactly_as_the_library_reads_them(cells):
    labels = list("abcdefgh")[: len(cells)]
    succeed(*fitting(write({"x": cells, "repaid": labels})))
    expected = ft.DecisionTreeClassifier().fit({"x": cells}, labels)
    assert ft.load("m.ftree").to_text() == expected.to_text()
    assert succeed("predict", "m.ftree", "table.csv").out.split()[1:] == labels


def test_arrow_reads_no_finite_number_that_the_library_would_not():
    words = ["".join(w) for n in range(1, 5) for w in product("01.e+-xd_ ", repeat=n)]
    read = [word for word in words if _finite_numbers(pa.array([word])) is not None]
    assert "1e-1" in read
    assert all(map(NUMBER.fullmatch, read))


def test_parquet_and_gzip_give_the_same_result(clean):
    frame = pd.DataFrame(loans()).astype({"opened": "M8[ns]"})
    for income in frame["income"].astype(np.float32), frame["income"].map(Decimal):
        frame.assign(income=income).to_parquet("table.PARQUET")
        assert_as_clean(clean, "table.PARQUET")
    Path("table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_as_clean(clean, "table.csv.gz")


def test_booleans_may_be_typed_in_one_file_and_text_in_the_other():
    flags = pd.DataFrame({"x": [True, False] * 2, "repaid": [False, True] * 2})
    flags.to_parquet("table.parquet")
    flags.to_csv("table.csv", index=False)
    for first, second in ("table.csv", "table.parquet"), ("table.parquet", "table.csv"):
        succeed(*fitting(first))
        assert succeed("predict", "m.ftree", second).out.split()[1:] == ["False", "True"] * 2
        assert '"accuracy": 1.0' in succeed("evaluate", "m.ftree", second, "--json").out[:50]


@pytest.mark.skipif(os.name != "posix", reason="Windows forbids some of these names")
@pytest.mark.parametrize("name", ["t[1]", "t*", "it's?", "home=hut/t", "file:/t", "~/t"])
def test_a_name_is_only_ever_that_of_one_local_file(name, clean):
    pd.DataFrame({"decoy": [1]}).to_parquet("t1.parquet")
    Path(name).parent.mkdir(exist_ok=True)
    pd.DataFrame(loans()).to_parquet("draft")
    os.rename("draft", f"{name}.parquet")
    assert succeed(*fitting(f"{name}.parquet".replace(":/", "://"))).out == clean[1]


def test_an_accent_matches_in_either_unicode_form():
    model = ft.DecisionTreeClassifier().fit({"x": ["café", "bar", "bar"]}, ["a", "b", "b"])
    assert model.predict({"x": unicodedata.normalize("NFD", "café")}) == ["a"]


def with_first_row(row, amount="{}.5", n_columns=4):
    rows = [[amount.format(i * 7 % 30), "ab"[i % 2], str(i + 1), str(i % 7)] for i in range(40)]
    lines = [["amount", "label", "id", "rate"], row.split(","), *rows]
    return write("".join(",".join(line[:n_columns]) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("row", "amount"),
    [("$,,,%", "{}.5"), ("-,,,-", "{}.5"), ("-,,", "{}.5"), ("kg,", "{}.5"), ("USD,,", "${}.50")],
)
def test_a_row_of_units_is_refused(row, amount):
    file = with_first_row(row, amount, row.count(",") + 1)
    assert "row of units" in refusal("fit", file, "--target", "label")


def test_a_row_of_dashes_is_refused_for_training_though_other_rows_have_dashes():
    file = Path(with_first_row("-,,,-"))
    file.write_text(file.read_text() + "-,a,41,-\n")
    assert "row of units" in refusal("fit", file, "--target", "label")
    succeed(
        "fit",
        write(file.read_text().replace("-,,,-\n", ""), "clean.csv"),
        "-t",
        "label",
        "--save",
        "m",
    )
    assert len(succeed("predict", "m", file).rows) == 1 + 42


@pytest.mark.parametrize(
    ("row", "options"), [("NA,,,?", []), ("-,a,,-", []), ("-,,,-", ["--missing=-"])]
)
def test_a_first_row_of_missing_values_is_not_taken_for_units(row, options):
    result = succeed("fit", with_first_row(row), "--target", "label", "--folds", 0, *options)
    assert "of 41 rows" in result.out


def test_points_that_could_all_mark_thousands_need_an_option():
    days = [803, 994, *range(1250, 9000, 310)]
    write({"days": [f"{n:,}".replace(",", ".") for n in days], "late": [n > 999 for n in days]})
    fit = "fit", "table.csv", "-t", "late", "--folds=0"
    assert "'days' holds '1.250' beside '803'" in refusal(*fit)
    assert "803 to 8690" in succeed(*fit, "--decimal=,", "--thousands=.").out
    assert "1.25 to 994" in succeed(*fit, "--thousands=,").out
