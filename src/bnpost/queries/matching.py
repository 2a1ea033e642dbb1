"""Hold each answer to the cases that meet its findings, counted with no model."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, chdtrc, xlogy

from bnpost.core.arrays import Codes, Floats
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.errors import warn
from bnpost.core.finding import Finding
from bnpost.core.numbers import as_codes, nearest
from bnpost.core.wording import percent, series
from bnpost.queries.question import Engine, Sweep
from bnpost.queries.statement import Statement
from bnpost.results.answer import Answer
from bnpost.results.matching import Matching

# The chance that cases drawn from the model would contradict an answer, over all of its states.
_FALSE_ALARMS = 0.015
_FEW_CASES = 20
_DEPENDENT = 1e-3
_REMEDY = "prior=bp.Regression() keeps the weak links and the numbers that a table drops."


def all_confronted(question: Engine) -> dict[str, Answer]:
    """Answer for every variable. The false alarms are shared, so that the lot has few."""
    answers = question.marginals()
    return {name: confronted(question, each, len(answers)) for name, each in answers.items()}


def confronted(question: Engine, answer: Answer, among: int = 1) -> Answer:
    """Attach the matching cases to an answer, and say so if they contradict it."""
    stated, cases, measured = question.stated, question.cases, question.measured
    ids = tuple(map(question.domain.id, answer.targets))
    if cases is None or stated.do or stated.soft or set(cases.hidden) & {*ids, *stated.given}:
        return answer
    banded = replace(stated, given={v: _banded(each) for v, each in stated.given.items()})
    widened = [f for v, f in banded.given.items() if f.stated != stated.given[v].stated]
    counts, n = _count(cases, banded, ids, measured)
    bands = series([f"{each.variable.name} {each.stated}" for each in widened])
    matching = Matching(
        (f"A single value stands for its band here: {bands}.",) * bool(widened),
        int(n) if n.is_integer() else n,
        pd.Series(counts / (n or np.nan), answer.probability.index, name="share"),
    )
    # An answer at one value may rightly differ from its band's cases. The band's may not.
    clash = _contradiction(answer, matching, among)
    if clash and widened:
        whole = replace(question, stated=banded).query(ids, "exact", 25_000)
        clash = _contradiction(whole, matching, among)
    notes = (
        [clash + ("" if measured else f" {_REMEDY}")] if clash else _too_narrow(answer, matching)
    )
    if clash:
        warn(notes[0])
    return replace(answer, _matching=matching, _notes=(*answer._notes, *notes))


def unexplained(question: Engine, target: int, cause: int, found: Sweep) -> list[str]:
    """Say why an effect is exactly zero, if the cases show the two variables to be dependent."""
    draws, cases = found.distribution.draws, question.cases
    unmoved = (draws == draws[..., :1]).all(axis=(0, 2)).mean()
    if cases is None or unmoved < (1 + question.level) / 2 or {target, cause} & {*cases.hidden}:
        return []
    counts = _count(cases, replace(question.stated, given={}), (cause, target), False)[0]
    counts = counts.reshape(question.domain.cards[cause], -1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return []
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    deviance = 2 * xlogy(counts, counts / expected).sum()
    if chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), deviance) > _DEPENDENT:
        return []
    first, second = (question.domain.names[v] for v in (cause, target))
    return [
        f"The effect is exactly zero, although {first} and {second} are plainly dependent in the "
        "cases. Either the model left the link out, or it runs the other way or through a common "
        "cause. A zero here is no proof that there is no effect."
    ]


def _banded(finding: Finding) -> Finding:
    """Let a single value stand for its band, or for the nearest state."""
    if finding.value is None:
        return finding
    return Finding.of_code(
        finding.variable, int(nearest(finding.variable, np.array([finding.value]))[0])
    )


def _count(
    cases: Cases, stated: Statement, ids: tuple[int, ...], measured: bool
) -> tuple[Floats, float]:
    """Count the joint states of some variables in the cases that no experiment touched."""
    variables = cases.domain.variables
    if ranged := measured and any(each.ranges for each in stated.given.values()):
        numbers = cases.numbers()
        weights, marks = numbers.weights, numbers.intervened
    else:
        weights, marks = cases.weights, cases.intervened

    def codes(v: int) -> Codes:
        return as_codes(variables[v], numbers.values[:, v]) if ranged else cases.codes[:, v]

    kept = np.ones(len(weights), bool) if marks is None else ~marks.any(axis=1)
    for v, finding in stated.given.items():
        if ranged and variables[v].numeric:
            kept &= finding.holds(numbers.values[:, v], codes(v))
        else:
            kept &= np.append(finding.states(), False)[codes(v)]
    columns = [codes(v) for v in ids]
    for column in columns:
        kept &= column != MISSING
    shape = [len(variables[v].states) for v in ids]
    cells = np.ravel_multi_index([column[kept] for column in columns], shape)
    counts = np.bincount(cells, weights[kept], math.prod(shape)).astype(np.float64)
    return counts, float(counts.sum())


def _contradiction(answer: Answer, matching: Matching, among: int) -> str:
    """Test each state's count against the answer, by the binomial distribution."""
    if not (n := matching.n):
        return ""
    shares, table = matching.table.to_numpy(), answer.table
    chance, hits = np.clip(table["probability"].to_numpy(), 1e-300, 1 - 1e-16), shares * n
    above = betainc(np.maximum(hits, 1e-300), n - hits + 1, chance)
    below = betainc(np.maximum(n - hits, 1e-300), hits + 1, 1 - chance)
    outside = (shares < table["lower"].to_numpy()) | (shares > table["upper"].to_numpy())
    p_values = np.where(outside, 2 * np.minimum(above, below), 1.0)
    if p_values.min() * (1 if len(shares) == 2 else len(shares)) >= _FALSE_ALARMS / among:
        return ""
    worst = len(shares) - 1 if len(shares) == 2 else int(p_values.argmin())
    given, lower, upper = (percent(x) for x in table.iloc[worst, :3])
    return (
        f"The cases contradict this answer beyond chance. {_event(answer, worst)} in "
        f"{matching._counted(worst)} ({percent(shares[worst])}), and the model gives {given} "
        f"({lower} to {upper})."
    )


def _too_narrow(answer: Answer, matching: Matching) -> list[str]:
    """Compare a near certainty with the Jeffreys interval of the few cases behind it."""
    if not 0 < (n := matching.n) <= _FEW_CASES or len(matching.table) < 2:
        return []
    place = int(matching.table.to_numpy().argmax())
    hits = matching.table.iloc[place] * n
    supported = float(betaincinv(hits + 0.5, n - hits + 0.5, (1 - answer.level) / 2))
    if 1 - answer.lower.iloc[place] > (1 - supported) / 10 or set(answer.targets) & set(
        answer.given
    ):
        return []
    return [
        f"This interval is far narrower than its few cases can support. {_event(answer, place)} in "
        f"{matching._counted(place)}, which alone would allow a probability as low as "
        f"{percent(supported)}. The rest comes from the prior and the structure."
    ]


def _event(answer: Answer, place: int) -> str:
    key = answer.probability.index[place]
    states = key if len(answer.targets) > 1 else [key]
    return " and ".join(f"{t} is {s}" for t, s in zip(answer.targets, states, strict=True))
