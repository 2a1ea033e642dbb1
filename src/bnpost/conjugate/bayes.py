"""Bayes' rule over a few hypotheses, and the reading of labelled numbers."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import softmax

from bnpost.core import arguments
from bnpost.core.domain import State
from bnpost.core.errors import BnpostError, listing, unknown, warn

Labelled: TypeAlias = "Mapping[Any, float] | pd.Series[Any]"


def bayes_rule(prior: Labelled, likelihood: Labelled) -> "pd.Series[float]":
    """Return the probability of each hypothesis, given what was seen.

    P(H | D) = P(D | H) P(H) / Σ P(D | H′) P(H′)

    Parameters
    ----------
    prior : dict or Series
        P(H) for each hypothesis. Values that do not sum to 1 are rescaled, with a warning.
    likelihood : dict or Series
        P(D | H) for the same hypotheses. These need not sum to 1.

    Examples
    --------
    >>> after = bayes_rule({"spy": 0.001, "local": 0.999}, {"spy": 0.9, "local": 0.01})
    >>> print(f"{after['spy']:.4f}")
    0.0826
    """
    before = labelled("prior", prior, arguments.non_negative)
    chances = labelled("likelihood", likelihood, arguments.non_negative)
    refuse_others(chances, before, "hypothesis", "likelihood")
    if absent := [name for name in before if name not in chances]:
        raise BnpostError(f"likelihood has no value for {listing(absent)}.")
    with np.errstate(divide="ignore"):
        joint = np.log(list(before.values())) + np.log([chances[name] for name in before])
    if not np.isfinite(joint).any():
        raise BnpostError("What was seen is impossible under every hypothesis the prior allows.")
    if not math.isclose(total := sum(before.values()), 1, abs_tol=1e-6):
        warn(f"The prior sums to {total:g}, not 1, so it was rescaled.")
    return pd.Series(softmax(joint), index=labels(before), name="posterior")


def labelled(
    name: str, values: Labelled, accept: Callable[[str, object], float]
) -> dict[State, float]:
    """Accept a dict or a Series of numbers, each of which passes `accept`."""
    if not isinstance(values, Mapping | pd.Series):
        raise BnpostError(f"{name} must be a dict of name to number, not {values!r}.")
    clean: dict[State, float] = {}
    for key, value in values.items():
        if key in clean:
            raise BnpostError(f"{name} has {key!r} twice.")
        clean[key] = accept(f"{name}[{key!r}]", value)
    return clean


def refuse_others(given: Collection[State], known: Collection[State], kind: str, name: str) -> None:
    """Refuse the first of the given labels that is not known."""
    for key in given:
        if key not in known:
            raise unknown(kind, key, known, name)


def labels(keys: Collection[State]) -> "pd.Index[Any]":
    """Make an index in which each label keeps its type, tuples too."""
    return pd.Index(list(keys), dtype=object, tupleize_cols=False)
