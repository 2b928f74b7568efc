"""A time means the same whatever its library, unit or zone."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fasttree as ft
from helpers.tables import assert_same_tree

STEPS = [3, -40, None, 0, 19_000, 7, -1]
PARIS = ZoneInfo("Europe/Paris")


def fit(x):
    """A model that predicts each row's position."""
    return ft.DecisionTreeRegressor().fit({"x": x}, np.arange(len(x)))


def each(convert, values, marker=None):
    return [marker if value is None else convert(value) for value in values]


DAYS = each(lambda n: dt.date(1970, 1, 1) + dt.timedelta(n), STEPS)
MOMENTS = each(lambda n: dt.datetime(1970, 1, 1) + dt.timedelta(seconds=n), STEPS)
ZONED = each(lambda moment: moment.replace(tzinfo=dt.UTC).astimezone(PARIS), MOMENTS)
SPANS = each(lambda n: dt.timedelta(seconds=n), STEPS)
CLOCKS = each(lambda n: dt.time(n // 3600 % 24, n // 60 % 60, n % 60), STEPS)


def in_every_library(values):
    arrow = pa.array(values)
    return [
        values,
        pd.Series(values),
        pd.arrays.ArrowExtensionArray(arrow),
        arrow,
        pl.Series(values),
    ]


FORMS = {
    "days": [
        *in_every_library(DAYS),
        *(np.array(DAYS, "M8[D]").astype(t) for t in ("M8[D]", "M8[h]", ">M8[s]", "M8[ns]")),
        np.ma.array(np.array(each(str, DAYS, "2000-01-01T01"), "M8[s]"), mask=pd.isna(DAYS)),
        pa.array(DAYS, pa.date64()),
        pd.PeriodIndex(DAYS, freq="D"),
        list(pd.PeriodIndex(DAYS, freq="D")),
        each(str, DAYS, "NaT"),
        [str(DAYS[0]), np.datetime64(DAYS[1]), "", pd.Timestamp(DAYS[3]), *DAYS[4:]],
    ],
    "moments": [
        *in_every_library(MOMENTS),
        pl.Series(MOMENTS).dt.cast_time_unit("ms"),
        list(np.array(MOMENTS, "M8[ns]")),
        each(pd.Timestamp, MOMENTS, pd.NaT),
        each(str, MOMENTS),
        each(lambda moment: moment.isoformat() + ".000000000", MOMENTS),
    ],
    "zoned": [
        *in_every_library(ZONED),
        pd.Series(ZONED).dt.tz_convert("Asia/Kolkata"),
        each(dt.datetime.isoformat, ZONED),
        each("{}Z".format, MOMENTS),
        each(lambda moment: f"{moment - dt.timedelta(minutes=210)} -0330", MOMENTS),
    ],
    "spans": [
        *in_every_library(SPANS),
        np.array(SPANS, "m8[ms]"),
        each(pd.Timedelta, SPANS),
        each(np.timedelta64, SPANS),
        each(lambda span: span, SPANS, "n/a"),
    ],
    "clocks": [*in_every_library(CLOCKS), pa.array(CLOCKS, pa.time32("s")), each(str, CLOCKS)],
}


@pytest.mark.parametrize(
    ("kind", "index"), [(kind, i) for kind, forms in FORMS.items() for i in range(len(forms))]
)
def test_every_form_gives_the_tree_of_its_ticks(kind, index):
    form, objects = FORMS[kind][index], FORMS[kind][0]
    ticks = each(lambda n: n % 86_400, STEPS) if kind == "clocks" else STEPS
    model = fit(form)
    assert_same_tree(model.tree_, fit(ticks).tree_)
    assert fit(objects).predict({"x": form}).tolist() == list(range(len(STEPS)))
    assert [model.predict({"x": value})[0] for value in objects] == list(range(len(STEPS)))


@pytest.mark.parametrize(
    "form", [np.array, list, pd.Series, pl.Series, pa.array, np.datetime_as_string]
)
def test_nanoseconds_stay_apart(form):
    times = np.datetime64("2024-01-01", "ns") + np.arange(4).astype("m8[ns]")
    model = fit(form(times))
    assert model.predict({"x": times}).tolist() == [0, 1, 2, 3]
    assert [model.predict({"x": pd.Timestamp(time)})[0] for time in times] == [0, 1, 2, 3]


@pytest.mark.parametrize("start", ["1960-01-01", "2024-01-01"])
def test_finer_times_obey_the_printed_threshold(start):
    days = np.datetime64(start) + np.array([0, 5], "m8[D]")
    model, threshold = fit(days), days[0] + np.timedelta64(2, "D")
    assert f"x <= {threshold}" in model.to_text()
    probes = threshold + np.array([-1, 0, 1, 10**14], "m8[ns]")
    assert model.predict({"x": probes}).tolist() == [0, 0, 1, 1]
    assert [model.predict({"x": probe})[0] for probe in probes] == [0, 0, 1, 1]


def test_dates_beyond_the_range_of_the_trained_unit():
    model = fit(np.array([1, 2], "M8[ns]"))
    far = [dt.date(1, 1, 1), dt.date(1500, 1, 1), dt.date(2500, 1, 1), dt.date(9999, 1, 1)]
    assert model.predict({"x": far}).tolist() == [0, 0, 1, 1]


def test_a_timestamp_beyond_the_years_of_datetime():
    far = pd.Timestamp(np.datetime64("12000-01-01", "s"))
    assert fit([dt.date(2024, 1, 1), dt.date(9999, 1, 1)]).predict({"x": far}) == 1


@pytest.mark.parametrize("form", [pa.array, pl.Series])
def test_times_of_day_keep_their_nanoseconds(form):
    clocks = form(pa.array([1, 2, 3], pa.time64("ns")))
    assert fit(clocks).predict({"x": clocks}).tolist() == [0, 1, 2]


def test_the_hour_that_repeats_when_clocks_go_back():
    twice = [dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)]
    assert fit(twice).predict({"x": ["2024-10-27T00:30Z", "2024-10-27T01:30Z"]}).tolist() == [0, 1]


def test_a_number_beside_a_numpy_time_stays_a_number():
    rows = [[np.timedelta64(1, "s"), i] for i in range(3)]
    model = ft.DecisionTreeRegressor().fit(rows, range(3))
    assert model.predict([[dt.timedelta(seconds=1), 2.0]]) == 2


@pytest.mark.parametrize("trained", ["moments", "zoned", "spans", "clocks"])
def test_kinds_of_time_do_not_stand_in_for_each_other(trained):
    model = fit(FORMS[trained][0])
    kinds = MOMENTS, ZONED, SPANS, CLOCKS, STEPS
    for other in (kind for kind in kinds if kind is not FORMS[trained][0]):
        for x in other, other[0]:
            with pytest.raises(ValueError, match=r"column 'x' holds .* when the model was fitted"):
                model.predict({"x": x})


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([MOMENTS[0], ZONED[0]], "mixes different kinds of time"),
        (["2024-01-01T10:00", "2024-01-01T10:00Z"], "mixes times with and without a time zone"),
        (["2024-01-01", "2023-02-29"], "does not exist.*2023-02-29"),
        (["10:00", "10:61"], "does not exist.*10:61"),
        (["2024-01-01T00:00:00.000000001", "3000-01-01"], "outside 1678 to 2261"),
        ([pd.Timestamp(1), dt.date(3000, 1, 1)], "too long a time"),
        ([np.datetime64(1, "ns"), np.datetime64("3000-01-01")], "too long a time"),
        ([dt.time(1), dt.time(1, tzinfo=dt.UTC)], "a zone but no date"),
        (np.array([1, 2], "m8[M]"), "convert it to a unit"),
    ],
)
def test_bad_times(x, message):
    with pytest.raises(ValueError, match=f"column 'x' .*{message}"):
        fit(x)
