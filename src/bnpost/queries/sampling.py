"""A question put to drawn networks: likelihood weighting in each, then the model's own error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from bnpost.core.arrays import Bools, Floats
from bnpost.core.errors import warn
from bnpost.core.finding import Finding
from bnpost.core.support import Support, nearest
from bnpost.core.wording import plain
from bnpost.families.ancestral import DrawnNetwork, Given, needed
from bnpost.learning import model_error
from bnpost.learning.networks import DrawnPosterior, for_each
from bnpost.queries.question import Question
from bnpost.queries.statement import Statement

# With more variables than this to sample, a draw gets fewer samples.
_VARIABLES = 7
_FEWEST_SAMPLES = 64

_Result = TypeVar("_Result")


class Pooled(NamedTuple):
    """An answer over cells, pooled from the draws."""

    probability: Floats  # [cell, row]
    draws: Floats  # [cell, drawn network, row]
    halves: Floats  # half the gap between each draw's two half-samples, whose size is its error


@dataclass(frozen=True, eq=False)
class SampledContext(Question):
    """Findings put to a posterior that is drawn as networks."""

    posterior: DrawnPosterior

    def support(self, v: int) -> Support:
        """Return the values that the model gives a variable."""
        return self.posterior.observed.supports[v]

    def networks(self, causal: bool = False) -> Sequence[DrawnNetwork]:
        """Return the draws that suit the question."""
        if causal or self.stated.do:
            return self.posterior.causal_networks
        return self.posterior.networks

    @cached_property
    def given(self) -> Given:
        """The findings, as positions."""
        return self.positions(self.stated)

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        """Say, with a warning, which findings lie beyond the cases."""
        return self.beyond([*self.stated.given.values(), *self.stated.do.values()])

    def beyond(self, findings: Sequence[Finding]) -> tuple[str, ...]:
        """Warn of values and ranges in which no case lies."""
        notes = []
        for finding in findings:
            support = self.support(self.domain.id(finding.variable.name))
            low, high = support.knots[[0, -1]]
            ends = " to ".join(plain(finding.variable.written(end)) for end in (low, high))
            said = f"{finding.variable.name}={finding.stated}"
            if finding.value is not None and not low <= finding.value <= high:
                notes.append(
                    f"{said} lies outside the range of the cases, {ends}. The model does not "
                    "extrapolate, so this is its answer at the nearest end."
                )
            elif finding.value is None and not finding.knots(support).any():
                notes.append(
                    f"No case has {said}; they run from {ends}. This is the model's answer at the "
                    "nearest value."
                )
        for note in notes:
            warn(note)
        return tuple(notes)

    def positions(self, stated: Statement) -> Given:
        """Turn findings into positions, and into supports restricted to what they allow."""
        values, within = {}, {}
        for v in sorted({*stated.given, *stated.do, *stated.soft}):
            support = self.support(v)
            likelihood = (
                np.exp(stated.soft[v])[support.state]
                if v in stated.soft
                else np.ones(len(support.knots))
            )
            points = set()
            for finding in (each[v] for each in (stated.given, stated.do) if v in each):
                if finding.value is None and (met := finding.knots(support)).any():
                    likelihood = likelihood * met
                else:
                    points.add(float(support.position(_nearest_value(finding, support))))
            allowed = np.flatnonzero(likelihood)
            if (
                len(points) > 1
                or not len(allowed)
                or not likelihood[nearest(np.array([*points]))].all()
            ):
                raise stated.only([v]).impossible()
            if points or len(allowed) == 1:
                values[v] = np.array([*points] or allowed, dtype=np.float64)
            else:
                within[v] = support.restricted(likelihood)
        return Given(values, within, {v: np.ones(1, bool) for v in stated.do})

    def each(
        self,
        function: Callable[[DrawnNetwork, Floats], _Result],
        given: Given,
        wanted: Sequence[int],
        *,
        samples: float = 1024,
        causal: bool = False,
    ) -> list[_Result]:
        """Call a function on each network and its uniform numbers. A seed repeats them."""
        networks = self.networks(causal)
        size = sum(len(needed(each.dag, given, wanted)) for each in networks[:8]) / 8
        count = max(samples * min(1.0, _VARIABLES / max(size, 1)), min(samples, _FEWEST_SAMPLES), 2)
        rng = np.random.default_rng([self.seed, 8])
        return for_each(networks, function, 2 ** round(np.log2(count)), rng)

    def pooled(self, logs: Sequence[Floats]) -> Pooled:
        """Pool each network's log P(cell, findings), indexed [cell, draw, row, half]."""
        halves = np.concatenate(logs, axis=1)
        peak = halves.max(axis=(0, 3), keepdims=True)
        if (peak.max(axis=1) == -np.inf).any():
            raise self.stated.impossible()
        halves = np.exp(halves - np.maximum(peak, -1e300)) + 1e-300 * (peak == -np.inf)
        joint = halves.mean(axis=-1)
        total = (joint * np.exp(peak - peak.max(axis=1, keepdims=True))[..., 0]).sum(axis=1)
        draws = joint / joint.sum(axis=0)
        gap = (halves[..., 0] - halves[..., -1]) / 2 / joint.sum(axis=0)
        return Pooled(total / total.sum(axis=0), draws, gap - draws * gap.sum(axis=0))

    def widened(
        self,
        found: Pooled,
        support: Support | None,
        findings: int,
        mixing: Floats | None = None,
        unmoved: Bools | None = None,
    ) -> Floats:
        """Return as many draws as were asked for, each with its own error of the model.

        The spread that sampling alone gave the draws is taken out first. The rows' errors are
        `mixing` times independent ones, and are equal in the networks that are `unmoved`.
        """
        cells, count, rows = found.draws.shape
        self.refuse_if_large(cells * rows)
        spread = found.draws.cumsum(axis=0).var(axis=1).sum()
        noise = (found.halves.cumsum(axis=0) ** 2).mean(axis=1).sum()
        kept = np.sqrt(max(1 - noise / max(spread, 1e-300), 0.25))
        centre = found.probability[:, np.newaxis] * np.ones((1, count, 1))
        if unmoved is not None:
            centre[:, unmoved] = found.probability.mean(axis=1)[:, np.newaxis, np.newaxis]
        # Each graph has its turn before any has a second.
        graphs = len(self.networks())
        picks = np.arange(count).reshape(graphs, -1).T.ravel()[np.arange(self.draws) % count]
        draws = (centre + kept * (found.draws - centre))[:, picks]
        if not (sigma := self.sigma(findings)):
            return np.asarray(draws)
        mixing = np.eye(rows) if mixing is None else mixing
        normals = np.random.default_rng([self.seed, 9]).standard_normal(
            (len(mixing), cells, self.draws)
        )
        errors = np.tensordot(normals, mixing, (0, 0))
        if unmoved is not None:
            errors[:, unmoved[picks]] = errors[:, unmoved[picks], :1]
        return model_error.perturbed(draws, found.probability, sigma, errors, support)

    def sigma(self, findings: int) -> float:
        """Return the standard deviation of the model's error, in units of the target's spread."""
        return self.posterior.model_error * model_error.growth(findings)

    @property
    def findings(self) -> int:
        """The number of variables that the question says something of."""
        return len({*self.stated.given, *self.stated.do, *self.stated.soft})

    def accuracy(
        self, found: Pooled, bands: Floats | None, draws: Floats, findings: int
    ) -> tuple[Floats, list[str]]:
        """Return the Monte Carlo error of each state's probability, and notes on both errors."""
        halves = found.halves
        if bands is not None:
            halves, draws = (np.tensordot(bands.T, each, 1) for each in (halves, draws))
        by_graph = halves.reshape(len(halves), len(self.networks()), -1, halves.shape[-1]).mean(
            axis=2
        )
        error = np.sqrt((by_graph**2).mean(axis=1) / by_graph.shape[1])
        width = np.ptp(np.quantile(draws, [0.025, 0.975], axis=1), axis=0)
        notes = [*self.remarks]
        if (sigma := self.sigma(findings)) and width.any():
            notes.append(
                f"The intervals allow for the model's own error, with σ = {sigma:.2g} of the "
                "target's spread, as learned from the cases."
            )
        each = np.sqrt((halves**2).mean(axis=1)).max(axis=0)
        if (each > width.max(axis=0) / 5 + 1e-6).any() or (error > width / 10 + 1e-4).any():
            notes.append(
                f"The Monte Carlo error is up to {each.max():.2g} in each draw and "
                f"{error.max():.2g} in the answer, so the intervals are rough. In query, more "
                "samples= reduce it."
            )
        return error, notes


def _nearest_value(finding: Finding, support: Support) -> float:
    """Return a finding's value; or, for a range that holds no knot, a value near its middle."""
    if finding.value is not None:
        return finding.value
    ends: tuple[float, ...]
    if finding.ranges:
        ends = finding.ranges[0][:2]
    else:
        assert support.variable.bins is not None
        ends = (-np.inf, *support.variable.bins.cuts, np.inf)[finding.codes[0] :][:2]
    return float(np.clip(ends, support.knots[0], support.knots[-1]).mean())
