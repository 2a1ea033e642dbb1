"""Helpers for the tests of reading tables."""

import io
import warnings
from collections import Counter
from pathlib import Path

import bnpost as bp

CASES = Path(__file__).parent / "cases"


def read(data, **options):
    """Read without warnings. Text with a line end in it is a file's content."""
    if isinstance(data, str) and "\n" in data:
        data = io.StringIO(data, newline="")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.BnpostWarning)
        return bp.read_cases(data, **options)


def tally(cases):
    """Count the cases by their states, in the user's column order; None is a missing cell."""
    states = list(cases.states.values())
    counted = Counter()
    for row, weight in zip(cases.codes[:, cases.domain.declared], cases.weights, strict=True):
        counted[tuple(s[c] if c >= 0 else None for s, c in zip(states, row, strict=True))] += weight
    return counted


def assert_same(cases, other):
    # A repr tells 1 from 1.0 and True.
    assert repr(cases.domain.variables) == repr(other.domain.variables)
    assert cases.codes.tolist() == other.codes.tolist()
    assert cases.weights.tolist() == other.weights.tolist()


def said(cases, *words):
    """Tell whether exactly one note has all these words."""
    return sum(all(word in note for word in words) for note in cases.notes) == 1
