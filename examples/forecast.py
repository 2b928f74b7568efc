"""Forecast next week's revenue from earlier weeks, validating and testing on later weeks.

    python examples/forecast.py [FILE]

FILE is a CSV with a row for each store and week: Store, Date (as 2010-02-05) and Weekly_Sales.
Without one, sales are generated.
"""

import sys

import numpy as np
import pandas as pd

import fasttree as ft

WEEK = pd.Timedelta(weeks=1)
N_VALIDATION_WEEKS, N_TEST_WEEKS = 13, 26


def generate(n_stores=20, n_weeks=150):
    rng = np.random.default_rng(0)
    dates = pd.date_range("2021-01-01", periods=n_weeks, freq="7D")
    season = 1 + 0.3 * (dates.month == 12) + 0.1 * (dates.day <= 7)
    sales = (
        rng.lognormal(13, 0.5, (n_stores, 1)) * season * rng.lognormal(0, 0.04, (n_stores, n_weeks))
    )
    index = pd.MultiIndex.from_product([range(n_stores), dates], names=["Store", "Date"])
    return pd.DataFrame({"Weekly_Sales": sales.ravel()}, index).reset_index()


table = pd.read_csv(sys.argv[1], parse_dates=["Date"]) if sys.argv[1:] else generate()
by_week = table.set_index(["Store", "Date"])["Weekly_Sales"]


def sales(weeks_ago):
    """Look up by date, so that an absent week is a missing value and does not shift the lags."""
    return by_week.reindex(
        pd.MultiIndex.from_arrays([table["Store"], table["Date"] - weeks_ago * WEEK])
    ).to_numpy()


# Trees cannot extrapolate, so everything is relative to last week.
last_week, dates = sales(1), table["Date"].dt
X = pd.DataFrame({f"{n} weeks ago": sales(n) / last_week for n in (2, 3, 4, 5, 6, 8, 13)})
X["change a year ago"] = sales(52) / sales(53)
X["a year ago"] = sales(52) / last_week
X = X.assign(store=table["Store"].astype("category"), day=dates.day, day_of_year=dates.day_of_year)
change = pd.Series(sales(0) / last_week)

weeks_left = ((table["Date"].max() - table["Date"]) / WEEK).where(change.notna())
test = weeks_left < N_TEST_WEEKS
train = weeks_left >= N_TEST_WEEKS + N_VALIDATION_WEEKS
validation = change.notna() & ~test & ~train

model = ft.GradientBoostingRegressor(loss="absolute_error", random_state=0)
model.fit(X[train], change[train], X_val=X[validation], y_val=change[validation])

truth, forecast = sales(0)[test], model.predict(X[test]) * last_week[test]
print(f"Stopped after {model.n_iter_} rounds. MAPE over the last {N_TEST_WEEKS} weeks:")
print(f"  boosting   {ft.metrics.mape(truth, forecast):.2%}")
print(f"  last week  {ft.metrics.mape(truth, last_week[test]):.2%}")

# The validation weeks also calibrate the intervals.
lower, upper = model.predict_interval(X[test], coverage=0.8).T * last_week[test]
covered, width = np.mean((lower <= truth) & (truth <= upper)), np.median((upper - lower) / forecast)
print(f"80% intervals held {covered:.0%} of the sales, with a median width of {width:.0%}")
