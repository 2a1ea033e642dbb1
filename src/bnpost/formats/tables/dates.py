"""Dates written as text."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bnpost.support.arrays import Floats
from bnpost.support.errors import BnpostError

_TIME = r"(?:(?:T|,? )\d\d?:\d\d.{0,22})?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?" + _TIME)
# With a year of two digits only slashes will do: 1.2.24 and 1-2-24 are as often codes.
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)(?:\2\d{4}|/\d\d)" + _TIME)
_IN_WORDS = re.compile(
    rf"(?:\d\d?\.?[- ]{_MONTH}[- ](?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}}){_TIME}", re.IGNORECASE
)


def is_date(text: str) -> bool:
    """Tell whether a text has the shape of a date."""
    return any(shape.fullmatch(text) for shape in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS))


def day_comes_first(name: str, texts: Sequence[str]) -> bool | None:
    """Tell from dates like 31/01/2024 whether the day is first; None if there are none such."""
    found = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    if not found:
        return None
    day = next((match[0] for match in found if int(match[1]) > 12), None)
    month = next((match[0] for match in found if int(match[3]) > 12), None)
    if day and month:
        raise BnpostError(
            f"{name!r} has dates with the day first ({day}) and with the month first ({month}). "
            "Write them all one way."
        )
    if not (day or month or found[0][2] == "."):
        raise BnpostError(
            f"The dates of {name!r}, such as {found[0][0]}, could have the day or the month "
            "first. Say which with day_first=True or day_first=False."
        )
    return not month


def seconds(moments: object) -> Floats:
    """Return datetimes as seconds since 1970, and NaN for NaT."""
    return (np.asarray(moments, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def parse(texts: Sequence[str], day_first: bool) -> Floats:
    """Return dates as seconds since 1970, and NaN for the other texts."""
    found = np.full(len(texts), np.nan)
    iso = [i for i, text in enumerate(texts) if _YEAR_FIRST.fullmatch(text)]
    found[iso] = _parse([texts[i] for i in iso], "ISO8601", day_first=False)
    # pandas swaps day and month without a word when the order asked for is impossible.
    month = 3 if day_first else 1
    others = [
        i
        for i, text in enumerate(texts)
        if ((m := _YEAR_LAST.fullmatch(text)) and int(m[month]) <= 12) or _IN_WORDS.fullmatch(text)
    ]
    found[others] = _parse([texts[i] for i in others], "mixed", day_first=day_first)
    return found


def _parse(texts: list[str], form: str, *, day_first: bool) -> Floats:
    moments = pd.to_datetime(texts, format=form, dayfirst=day_first, utc=True, errors="coerce")
    return seconds(moments.tz_localize(None))
