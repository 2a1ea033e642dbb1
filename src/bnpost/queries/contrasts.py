"""`effect` and `curve`: one target across the settings of another variable."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.errors import BnpostError
from bnpost.core.finding import Finding
from bnpost.core.support import Support
from bnpost.queries import matching
from bnpost.queries.question import CAUSAL_NOTE, Engine
from bnpost.queries.statement import refuse_several
from bnpost.results.curve import Curve
from bnpost.results.effect import Effect

_FEW_LEVELS = 12
_POINTS = 21


def effect(question: Engine, target: int, cause: int, baseline: object, to: object) -> Effect:
    """Compare the target under each intervention on the cause with that under the baseline."""
    support, measured = _varied(question, target, cause, "cause"), question.measured
    variable, many = support.variable, measured and _has_many_values(support)
    defaults: list[object] = list(variable.states)
    if many:
        low, high = support.quantile(np.array([0.25, 0.75]))
        defaults = _values(support, np.array([low, high]) if low < high else support.extremes)
    base = _setting(support, defaults[0] if baseline is None else baseline, measured, "baseline")
    if to is None:
        wanted = defaults[1:] if many else defaults
        others = [_setting(support, each, measured, "to") for each in wanted]
        others = [each for each in others if each.stated != base.stated]
        others = others or [_setting(support, defaults[0], measured, "to")]
    else:
        others = _settings(support, to, measured, "to")
        if any(each.stated == base.stated for each in others):
            raise BnpostError(
                f"to= names the baseline itself, {base.stated!r}, so there is nothing to compare."
            )
    ends_named = (
        ("lower quartile", "upper quartile") if many and low < high else ("least", "greatest")
    )
    found = question.sweep(target, cause, [base, *others], causal=True)
    notes = [*found.notes, *matching.unexplained(question, target, cause, found)]
    return Effect(
        *question.conditions((target, cause), CAUSAL_NOTE, *notes),
        _cause=variable,
        baseline=base.stated,
        no_path=found.no_path,
        _settings=tuple(each.stated for each in others),
        _distribution=found.distribution,
        _roles=(
            ends_named[0] if many and baseline is None else "",
            ends_named[1] if many and to is None and others[0].stated == defaults[1] else "",
        ),
        _single=len(others) == 1 and (many or to is not None),
    )


def curve(question: Engine, target: int, along: int, at: object, causal: bool) -> Curve:
    """Answer at evenly spaced values of a number, or at each state."""
    support, measured = _varied(question, target, along, "variable of the curve"), question.measured
    if at is None and measured and support.measured and not support.discrete:
        low, high = support.value(support.quantile(np.array([0.01, 0.99])))
        low, high = (low, high) if low < high else support.value(support.extremes)
        grid = np.linspace(low, high, _POINTS)
        at = _values(support, np.unique(np.rint(support.position(grid))))
    elif at is None:
        order = np.argsort(support.knots, kind="stable")
        at = [support.variable.states[code] for code in support.state[order]]
    settings = _settings(support, at, measured, "at")
    found = question.sweep(target, along, settings, causal=causal)
    return Curve(
        *question.conditions((target, along), *[CAUSAL_NOTE] * causal, *found.notes),
        _along=support.variable,
        _settings=tuple(each.stated for each in settings),
        _distribution=found.distribution,
        causal=causal,
    )


def _varied(question: Engine, target: int, v: int, role: str) -> Support:
    support, stated = question.support(v), question.stated
    name = support.variable.name
    if v == target or v in stated.soft or v in stated.given:
        raise BnpostError(f"The {role} {name!r} cannot also be the target, or in soft or given.")
    if len(support.knots) == 1:
        raise BnpostError(f"The {role} {name!r} has only one state, so nothing to compare.")
    return support


def _has_many_values(support: Support) -> bool:
    return support.measured and (not support.discrete or len(support.knots) > _FEW_LEVELS)


def _values(support: Support, positions: Floats) -> list[object]:
    """Return the values at some knots, as a user would write them."""
    return [support.variable.written(value) for value in support.value(positions).tolist()]


def _setting(support: Support, stated: object, measured: bool, where: str) -> Finding:
    return refuse_several(Finding.of(support.variable, stated, measured=measured), where)


def _settings(support: Support, stated: object, measured: bool, where: str) -> list[Finding]:
    several = isinstance(stated, Iterable) and not isinstance(stated, str | bytes | pd.Interval)
    if several and isinstance(stated, tuple) and stated in support.variable.states:
        several = False
    items = list(stated) if several and isinstance(stated, Iterable) else [stated]
    if not items:
        raise BnpostError(f"{where} must name at least one state or value.")
    found = [_setting(support, each, measured, where) for each in items]
    return list({each.stated: each for each in found}.values())
