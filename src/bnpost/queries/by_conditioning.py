"""Shortcuts for networks that are multivariate normal: a number is conditioned, not sampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from bnpost.core.errors import warn
from bnpost.core.finding import Finding
from bnpost.core.numbers import nearest
from bnpost.core.wording import plain
from bnpost.dags import features
from bnpost.families.gaussian.joint import Conditioned
from bnpost.families.gaussian.truncated import Steps
from bnpost.queries import conditioned_rows
from bnpost.queries.by_sampling import Sampling
from bnpost.queries.conditioning import SPREAD, affordable, ends, weighed
from bnpost.queries.question import Sweep
from bnpost.queries.statement import Statement
from bnpost.results.answer import Answer
from bnpost.results.estimate import Distribution
from bnpost.results.normals import NormalDistribution, Normals

_ROUGH = 1000  # with fewer draws than this, an answer says so
_SAMPLES, _FEWEST_SAMPLES = 256, 64  # in each draw, of findings that are ranges


@dataclass(frozen=True, eq=False)
class Conditioning(Sampling):
    """Answers exactly in each draw. Joint targets and diagnoses are left to ancestral sampling."""

    def query(self, ids: tuple[int, ...], method: str, samples: int) -> Answer:
        """Answer for one target that the findings leave open, by the normal's formulas."""
        if len(ids) > 1 or not _suits(self.stated, ids):
            return super().query(ids, method, samples)
        return self._answers(ids)[0]

    def marginals(self) -> dict[str, Answer]:
        """Answer for every variable."""
        exact = [v for v in self.domain.declared if _suits(self.stated, [v])]
        others = [(v,) for v in self.domain.declared if v not in exact]
        answers = [*self._answers(exact), *(self._tallied(others, 2048) if others else ())]
        found = {answer.targets[0]: answer for answer in answers}
        return {name: found[name] for name in self.domain.states()}

    def sweep(self, target: int, v: int, settings: Sequence[Finding], *, causal: bool) -> Sweep:
        """Answer at each value or band of a variable, with the same draws."""
        role = "do" if causal else "given"
        rows = [
            replace(self.stated, **{role: getattr(self.stated, role) | {v: each}})
            for each in settings
        ]
        banded = {each.value is None for each in settings}
        if len(banded) > 1 or not all(_suits(row, [target]) for row in rows):
            return super().sweep(target, v, settings, causal=causal)
        lots = [[row] for row in rows] if any(banded) else [rows]
        parts, remarks = zip(
            *(self._conditioned(lot, [target], len(rows)) for lot in lots), strict=True
        )
        means, sds, logs = zip(*parts, strict=True)
        found = Conditioned(np.concatenate(means, -1), sds[0], np.concatenate(logs, -1))
        notes = dict.fromkeys(note for each in remarks for note in each)
        mixture, no_path = self.posterior.state.learned.mixture, 0.0
        if causal:
            no_path = features.no_path(mixture, v, target, rows[0].do)
        distribution = self._distribution(target, weighed(found, 0))
        return Sweep(distribution, no_path, (*self.beyond(settings), *notes))

    def beyond(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """Warn of values at which the lines are extrapolated."""
        notes = []
        for finding in findings:
            variable, (low, high) = finding.variable, ends(self, finding.variable.name)
            if finding.value is not None and not low <= finding.value <= high:
                span = " to ".join(plain(variable.written(end)) for end in (low, high))
                notes.append(
                    f"{variable.name}={finding.stated} lies outside the range of the cases, "
                    f"{span}. The answer assumes that the model's straight lines hold out there."
                )
                warn(notes[-1])
        return tuple(notes)

    predict = conditioned_rows.predict
    predictive = conditioned_rows.predictive
    by_row = conditioned_rows.by_row
    log_probability = conditioned_rows.log_probability
    impute = conditioned_rows.impute

    def _answers(self, targets: Sequence[int]) -> list[Answer]:
        if not targets:
            return []
        found, notes = self._conditioned([self.stated], targets, len(targets))
        found = Conditioned(found.means[..., 0], found.sds, found.log_weights[..., 0])
        return [
            self.answer([v], self._distribution(v, weighed(found, k)), None, notes)
            for k, v in enumerate(targets)
        ]

    def _distribution(self, target: int, normals: Normals) -> Distribution:
        self.refuse_if_large(self.domain.cards[target] * normals.shares[0].size)
        picks = np.arange(self.draws) % len(normals.shares)
        return NormalDistribution.of(self.support(target), normals, picks)

    def _conditioned(
        self, rows: Sequence[Statement], targets: Sequence[int], answers: int
    ) -> tuple[Conditioned, tuple[str, ...]]:
        """Condition on statements that differ only in their values, for so many `answers`."""
        values, first = np.full((len(self.domain), len(rows)), np.nan), rows[0]
        for k, row in enumerate(rows):
            self.positions(row.only({v for v in {*row.given, *row.soft} if _twice(row, v)}))
            for v, finding in (row.given | row.do).items():
                values[v, k] = np.nan if finding.value is None else finding.value
        ranged = sorted(v for v in {*first.given, *first.soft} if np.isnan(values[v, 0]))
        ranges = {v: _steps(first, v) for v in ranged}
        cut = np.isin(np.arange(len(values)), list(first.do))
        joint, samples = self.posterior.joint, 1
        if ranges:
            samples = 2 ** int(np.log2(max(_SAMPLES / answers**0.5, _FEWEST_SAMPLES)))
        each = joint.seconds(len(targets), len({*first.given, *first.do, *ranged}), len(rows))
        each += 2e-7 * samples * answers * (1 + 2 * len(ranges) / len(targets))
        draws = affordable(self, each)
        notes = [*self.remarks]
        if draws < min(_ROUGH, self.draws):
            notes.append(f"This question is large, so its intervals come from {draws:,} draws.")
        found = joint.given(targets, values, cut, draws, ranges, samples)
        if (logsumexp(found.log_weights, axis=1).std(axis=0) > 2 * SPREAD).any():
            notes.append(
                "The findings are so unusual, or so many, that they would favour a few draws of "
                "the posterior. The draws were weighted more evenly than that."
            )
        return found, tuple(notes)


def _suits(stated: Statement, targets: Sequence[int]) -> bool:
    """Whether nothing is said of the targets, and whatever is set is set to one value."""
    said = {*stated.given, *stated.do, *stated.soft}
    return said.isdisjoint(targets) and all(f.value is not None for f in stated.do.values())


def _twice(stated: Statement, v: int) -> bool:
    """Whether two things are said of a variable, which might then contradict each other."""
    return sum(v in each for each in (stated.given, stated.do, stated.soft)) > 1


def _steps(stated: Statement, v: int) -> Steps:
    """Return the likelihood of what was seen or glimpsed of a variable."""
    variable = stated.domain.variables[v]
    anything = Finding(variable, [], codes=tuple(range(len(variable.states))))
    edges, met = stated.given.get(v, anything).stretches()
    starts = np.append(-np.inf, edges)
    inside = np.append(np.nextafter(edges, -np.inf), np.inf)
    heights = met.astype(np.float64)
    if v in stated.soft:
        heights *= np.exp(stated.soft[v])[nearest(variable, inside)]
    if not heights.any():
        raise stated.only([v]).impossible()
    return Steps.of(np.append(starts, np.inf), heights)
