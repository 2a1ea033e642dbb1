"""Cut points that turn numbers or dates into ordered states."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from numbers import Real
from typing import Literal

import numpy as np

from bnpost.core import spelling

Kind = Literal["number", "date"]
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Bins:
    """Cut points that turn numbers or dates into ordered states.

    State i holds the values in [cuts[i-1], cuts[i]); the first and last are open-ended.
    Dates are cut as seconds since 1970, in UTC if they have a time zone.
    """

    cuts: tuple[float, ...]
    kind: Kind = "number"

    def labels(self) -> tuple[str, ...]:
        """Name the bins, as in ``<20``, ``20 to <30`` and ``>=30``."""
        texts = [_written(cut, self.kind) for cut in self.cuts]
        if not texts:
            return ("any",)
        inner = (f"{low} to <{high}" for low, high in pairwise(texts))
        return (f"<{texts[0]}", *inner, f">={texts[-1]}")


def position(value: object, kind: Kind) -> float | None:
    """Return where a raw value lies on the axis that is cut, or None if it is of another kind."""
    found = _as_number(value) if kind == "number" else _as_seconds(value)
    return None if found is None or math.isnan(found) else found


def _as_number(value: object) -> float | None:
    if isinstance(value, str):
        value = spelling.number(value.strip())
    if isinstance(value, np.float32):
        value = float(str(value))  # 0.7 must not fall below a cut at 0.7
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return None
    return float(value)


def _as_seconds(value: object) -> float | None:
    if not isinstance(value, str | date | np.datetime64):
        return None
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _written(cut: float, kind: Kind) -> str:
    if kind == "date":
        return str(_EPOCH + timedelta(seconds=cut)).removesuffix(" 00:00:00")
    return repr(cut + 0.0).removesuffix(".0")
