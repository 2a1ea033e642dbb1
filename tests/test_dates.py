"""Dates and durations as people type them."""

import io
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import read, said

import bnpost as bp

pytestmark = pytest.mark.filterwarnings("ignore::bnpost.BnpostWarning")
SHORT = ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d %B %y", "%b %d, %y", "%d%b%y"]


def values(cases):
    rows = cases.numbers()
    return rows.values[:, 0].repeat(rows.weights.astype(int)).tolist()


def moments(cases):
    return [datetime(1970, 1, 1) + timedelta(seconds=each) for each in values(cases)]


@pytest.mark.parametrize("form", SHORT)
@pytest.mark.parametrize(
    "years",
    [[1970], [1955], [2024], [1970, 2024], [1955, 1970, 1999, 2005], range(1925, 2006, 4)],
)
def test_one_century_for_every_spelling(form, years):
    days = [datetime(year, 3, 15) for year in years]
    cases = read({"Born": [day.strftime(form) for day in days]})
    assert moments(cases) == days
    assert said(cases, "two-digit", str(years[0]), str(years[-1]))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(1900, 2030), st.integers(1, 30), st.sampled_from(SHORT))
def test_a_columns_dates_stay_together(first, span, form):
    days = [date(year, 3, 15).strftime(form) for year in (first, first + span)]
    early, late = moments(read({"Day": days}))
    assert (early.year % 100, late.year - early.year) == (first % 100, span)


def test_years_in_full_show_the_century():
    assert [m.year for m in moments(read({"D": ["15/03/1921", "15/03/24"]}))] == [1921, 1924]
    assert not said(read({"D": ["15/03/1921", "15/03/1924"]}), "two-digit")


def test_later_rows_keep_the_century(tmp_path):
    post = bp.fit([], {"Born": [f"15/03/{year}" for year in range(20, 60)]}, prior=bp.BDeu(1))
    later = bp.load_posterior(post.save(tmp_path / "p.bnpost")).update({"Born": ["15/03/19"]})
    assert [moment.year for moment in moments(later.cases)] == list(range(1919, 1960))


@pytest.mark.parametrize(
    "text",
    [
        "15th March 2024",
        "15th of March, 2024",
        "March 15th, 2024",
        "Friday, March 15, 2024",
        "15MAR2024",
        "15/Mar/2024",
        "2024-Mar-15",
        "15. Mar. 2024",
        "15 Mar 2024 at 12:00 AM",
    ],
)
def test_spellings_of_a_day(text):
    assert moments(read({"Day": [text]})) == [datetime(2024, 3, 15)]


def test_words_that_start_like_months_are_no_dates():
    assert read({"Team": ["1 Marketing 20"]}).states == {"Team": ["1 Marketing 20"]}
    for form in ("%d %B %Y", "%b %d, %Y"):
        days = pd.date_range("2024-01-01", periods=12, freq="MS")
        assert moments(read({"Day": days.strftime(form)})) == days.tolist()


@pytest.mark.parametrize("day", ["2024-03-15", "15/03/2024", "Mar 15, 2024"])
@pytest.mark.parametrize(
    ("typed", "iso"),
    [
        ("10:00 UTC+02:00", "10:00+02:00"),
        ("10:00 AM GMT-8", "10:00-08:00"),
        ("10:00 PM gmt+5:30", "22:00+05:30"),
        ("10:00:00 GMT+0100 (Central European Standard Time)", "10:00+01:00"),
        ("10:00 (UTC−03:00)", "10:00-03:00"),
        ("10:00 -0800", "10:00-08:00"),
        ("10:00 UTC", "10:00Z"),
    ],
)
def test_offsets_keep_their_sign(day, typed, iso):
    expected = datetime.fromisoformat(f"2024-03-15T{iso}").astimezone(UTC)
    assert moments(read({"When": [f"{day} {typed}"]})) == [expected.replace(tzinfo=None)]


def test_an_hourly_series_has_no_gap_where_the_clocks_change():
    hours = pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz="Europe/Berlin")
    cases = read({"t": hours.strftime("%Y-%m-%d %H:%M UTC%z"), "x": [0, 1] * 6}, time="t")
    assert (cases.n, cases.notes) == (11, [])


def sheet(cells):
    book = openpyxl.Workbook()
    for cell in ["Took", *cells]:
        book.active.append([cell])
    book.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.mark.slow
def test_many_durations_are_hours():
    hours = [0.25 + 1.75 * i for i in range(30)]
    spans = [timedelta(hours=each) for each in hours]
    frame = pd.DataFrame({"Took": spans})
    typed = {"Took": [f"{int(each)}:{each % 1 * 60:02.0f}" for each in hours]}
    for data in (sheet(spans), frame, frame.to_csv(index=False), typed):
        assert values(cases := read(data)) == hours
        assert said(cases, "as hours")
    post = bp.fit([("Took", "Late")], frame.assign(Late=np.array(hours) > 20), prior=bp.BDeu(1))
    asked = [post.query("Late", given={"Took": v}).probability for v in (50, "50:00", spans[-1])]
    assert [each.tolist() for each in asked] == [asked[0].tolist()] * 3
    assert asked[0][True] > 0.9


def test_few_durations_are_levels_in_order_of_length():
    spans = [timedelta(minutes=each) for each in (-5, 30, 120, 600, 1560)]
    for data, states in [
        (sheet(spans), ["-0:05:00", "0:30:00", "2:00:00", "10:00:00", "26:00:00"]),
        (sheet([time(10), time(9, 30)]), ["09:30:00", "10:00:00"]),
        ({"Took": pd.to_timedelta([10, 2], "D")}, [pd.Timedelta(days=2), pd.Timedelta(days=10)]),
        ({"Took": ["1:00 PM", "9:00 AM", "12:30 AM"]}, ["12:30 AM", "9:00 AM", "1:00 PM"]),
    ]:
        (variable,) = read(data).domain.variables
        assert (list(variable.states), variable.ordered) == (states, True)


def test_minutes_beside_hours_are_not_guessed():
    assert not read({"Took": ["59:30", "1:02:10"]}).domain.variables[0].ordered
