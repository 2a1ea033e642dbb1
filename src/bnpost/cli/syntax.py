"""Read what is typed after a flag: lists, edges, findings and questions."""

import csv
import math
import re
from collections.abc import Iterable
from itertools import pairwise

import pandas as pd

from bnpost.core.domain import Domain, Variable
from bnpost.core.errors import BnpostError

Texts = Iterable[str] | None
Query = tuple[list[str], dict[str, object], dict[str, object]]


def items(texts: Texts) -> list[str]:
    """Split at commas. As in CSV, double quotes keep a comma inside an item."""
    rows = csv.reader((" ".join(text.splitlines()) for text in texts or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def edges(flag: str, texts: Texts) -> list[tuple[str, str]]:
    """Read ``A->B, B->C``, or ``A->B->C``."""
    pairs: list[tuple[str, str]] = []
    for item in items(texts):
        path = [name.strip() for name in re.split("->|→", item)]
        if len(path) < 2 or not all(path):
            raise BnpostError(f"{flag} takes edges in quotes, such as 'A->B,B->C', not {item!r}.")
        pairs.extend(pairwise(path))
    return pairs


def named(flag: str, texts: Texts, example: str) -> dict[str, str]:
    """Read each ``NAME=VALUE``."""
    found = {}
    for text in texts or ():
        if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*(\S.*)", text)):
            raise BnpostError(f"{flag} takes a name and a value, such as {example}, not {text!r}.")
        if match[1] in found:
            raise BnpostError(f"{flag} names {match[1]!r} twice.")
        found[match[1]] = match[2]
    return found


def state_words(text: str) -> dict[str, str]:
    """Read ``0:died, 1:lived``. A state may hold colons, and its words may not."""
    pairs = [item.rpartition(":") for item in items([text])]
    if not all(state.strip() and words.strip() for state, _, words in pairs):
        raise BnpostError(f"--state-labels takes NAME=STATE:WORDS,STATE:WORDS, not {text!r}.")
    return {state.strip(): words.strip() for state, _, words in pairs}


def count_or_items(text: str) -> int | list[str]:
    """Read ``4`` as a number of things, and ``a,b`` or ``4,`` as a list of them."""
    return int(text) if text.strip().isdecimal() else items([text])


def number(flag: str, text: str) -> float:
    """Read a number."""
    try:
        return float(text)
    except ValueError:
        raise BnpostError(f"{flag} needs a number, not {text!r}.") from None


def variables(flag: str, texts: Iterable[str], domain: Domain) -> list[str]:
    """Read the names of variables. One that stands alone may have commas in it."""
    names = (name for text in texts for name in ([text] if text in domain.names else items([text])))
    return [domain.names[domain.id(name, flag)] for name in names]


def findings(flag: str, texts: Texts, domain: Domain) -> dict[str, object]:
    """Read ``A=a, B=b``. A finding that stands alone may have commas in it."""
    found: dict[str, object] = {}
    for text in texts or ():
        name, value = _finding(flag, text, domain)
        whole = name in domain.names and domain.variables[domain.id(name)].match(value) is not None
        for item in [text] if whole else items([text]):
            name, text = _finding(flag, item, domain)
            state = finding(domain.variables[domain.id(name, flag)], text)
            if found.setdefault(name, state) != state:
                raise BnpostError(f"{flag} gives {name!r} two states.")
    return found


def finding(variable: Variable, text: str) -> object:
    """Read a state or a number; a range such as ``18..65`` or ``65..``; or a list, ``4+5+6``."""
    if variable.numeric and (number := variable.number(text)) is not None:
        return variable.written(number)
    if variable.match(text) is None:
        low, dots, high = (part.strip() for part in text.partition(".."))
        if "+" in text.strip("+") and not re.search(r"\d[eE]\+\d", text):
            return [finding(variable, part.strip()) for part in text.split("+")]
        if dots and (low or high) and (variable.numeric or variable.bins):
            return _interval(variable, low, high)
    return variable.parse(text)


def _interval(variable: Variable, low: str, high: str) -> object:
    """Return the range that holds both its ends. An end that is left out is open."""
    start = variable.number(low) if low else -math.inf
    end = variable.number(high) if high else math.inf
    if start is None or end is None or start > end:
        raise BnpostError(
            f"A range of {variable.name!r} needs two rising values or one, as in 18..65 or 65.., "
            f"not {low}..{high}."
        )
    if variable.bins and variable.bins.kind == "date":
        first = pd.Timestamp(start, unit="s") if low else pd.Timestamp.min
        last = pd.Timestamp(end, unit="s") if high else pd.Timestamp.max
        return pd.Interval(first, last, closed="both")
    return pd.Interval(start, end, closed="both")


def _finding(flag: str, text: str, domain: Domain) -> tuple[str, str]:
    """Split at the equals sign that ends a variable's name, as either side may hold others."""
    splits = [(text[:i].strip(), text[i + 1 :].strip()) for i, c in enumerate(text) if c == "="]
    if not splits:
        raise BnpostError(f"{flag} takes VARIABLE=STATE, not {text!r}.")
    return next((split for split in reversed(splits) if split[0] in domain.names), splits[0])


def question(text: str, domain: Domain) -> Query:
    """Read ``A, B | C=c, do(D=d)`` as targets, what is given, and what is set."""
    targets, _, terms = (text, "", "") if text in domain.names else text.partition("|")
    action = re.compile(r"(?:^|,)\s*do\((.*?)\)\s*(?=,|$)")
    seen = action.sub("", terms).strip(", ")
    return (
        variables("--query", [targets.strip()], domain),
        findings("--query", [seen] if seen else [], domain),
        findings("--query", action.findall(terms), domain),
    )
