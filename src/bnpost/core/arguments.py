"""Checks of plain arguments. Each returns the clean value, or refuses it by name."""

import sys
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from bnpost.core.errors import BnpostError, unknown

_LARGEST: Any = sys.float_info.max


def number(name: str, value: object) -> float:
    """Accept a finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(value) <= _LARGEST:
        raise BnpostError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive(name: str, value: object) -> float:
    """Accept a finite number above zero."""
    if (clean := number(name, value)) <= 0:
        raise BnpostError(f"{name} must be above zero, not {value!r}.")
    return clean


def non_negative(name: str, value: object) -> float:
    """Accept a finite number, zero or more."""
    if (clean := number(name, value)) < 0:
        raise BnpostError(f"{name} must be zero or more, not {value!r}.")
    return clean


def fraction(name: str, value: object) -> float:
    """Accept a number strictly between zero and one."""
    if not 0 < (clean := number(name, value)) < 1:
        raise BnpostError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return clean


def whole(name: str, value: object, least: int = 0) -> int:
    """Accept a whole number, `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BnpostError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    """Accept one of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
    return value


def names(name: str, value: object) -> tuple[str, ...]:
    """Accept one variable's name, several, or None for none."""
    if value is None:
        return ()
    if isinstance(value, str) or not isinstance(value, Iterable):
        value = [value]
    # A set has no order of its own, and the hash seed must change no result.
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    for item in items:
        if not isinstance(item, str):
            raise BnpostError(f"{name} takes variable names, which are text, not {item!r}.")
    return tuple(str(item) for item in items)


def pairs(name: str, value: object) -> tuple[tuple[str, str], ...]:
    """Accept (parent, child) pairs, or anything whose `edges` they are; sorted and distinct."""
    value = getattr(value, "edges", () if value is None else value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise BnpostError(f"{name} must be a list of (parent, child) pairs, not {value!r}.")
    found = set()
    for item in value:
        if isinstance(item, str) or not isinstance(item, Sequence) or len(item) != 2:
            raise BnpostError(f"{name} must be a list of (parent, child) pairs; found {item!r}.")
        parent, child = names(name, item)
        found.add((parent, child))
    return tuple(sorted(found))
