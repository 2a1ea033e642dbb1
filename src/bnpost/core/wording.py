"""Write numbers and lists for a reader."""

import math
from collections.abc import Sequence
from numbers import Real

_MINUS = str.maketrans("-", "−")


def is_number(value: object) -> bool:
    """Say whether a cell is a quantity."""
    return isinstance(value, Real) and not isinstance(value, bool)


def plain(value: object) -> str:
    """Write a cell: a number to six figures (two decimals at least), anything else as it is."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    if number.is_integer() and abs(number) < 1e15:
        text = f"{int(number):,}"
    else:
        text = f"{number:,.2f}" if 1e4 <= abs(number) < 1e15 else f"{number:,.6g}"
    return text.replace("inf", "∞").translate(_MINUS)


def percent(share: float) -> str:
    """Write a probability so that only the impossible is 0% and only the certain 100%."""
    if share <= 0 or share >= 1:
        return "0%" if share <= 0 else "100%"
    if share < 1e-6:
        return "<0.0001%"
    if share > 0.999:
        return ">99.9%"
    return f"{100 * share:.2g}%" if share < 0.01 else f"{share:.1%}"


def chance(share: float) -> str:
    """Write a posterior probability of a claim: in whole percent, and never as a certainty."""
    if share > 0.99:
        return ">99%"
    return "<1%" if share < 0.01 else f"{share:.0%}"


def points(change: float) -> str:
    """Write a change of probability in percentage points, with its sign."""
    return f"{100 * change:+z.1f}".translate(_MINUS)


def counted(count: float, noun: str) -> str:
    """Write a count and its noun, such as ``1 case`` or ``10,318 cases``."""
    return f"{plain(count)} {noun}{'' if count == 1 else 's'}"


def series(items: Sequence[str], most: int = 6, last: str = "and") -> str:
    """Join items as in ``a, b and c``, and count those past the first few."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else items
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)
