"""Cases under the regression prior, ready to fit any variable to any others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from bnpost.core import budgets
from bnpost.core.cases import Cases
from bnpost.core.graph import Family
from bnpost.models.local import Conditional, Inputs, Observations, Sample
from bnpost.models.regression.columns import Columns
from bnpost.models.regression.design import Design, Plan
from bnpost.models.regression.response import Measure
from bnpost.models.regression.score import RegressionScore
from bnpost.models.regression.screen import Screen
from bnpost.models.regression.surface import surface_for
from bnpost.models.sampled.local import Specification
from bnpost.structure.score import Score

if TYPE_CHECKING:
    from bnpost.models.regression.number_fit import Fit

_CLEARLY = 0.95
_TILTING = 4  # inputs
_THINNED = 6000  # rows
_PREDICTORS, _WEAK_PREDICTORS = 6, 20  # of a variable's missing cells


@dataclass(frozen=True, eq=False)
class RegressionModels:
    """The columns, and the rows that they are fitted to."""

    columns: Columns
    observed: Observations
    strength: float = 1.0  # what the prior scale of every link is multiplied by

    def using(self, observed: Observations) -> "RegressionModels":
        """Return the same prior for other rows."""
        return replace(self, observed=observed)

    def thinned(self, seed: int) -> "RegressionModels":
        """Take a random part of many rows, for fits that are only compared."""
        observed = self.observed
        if len(observed.weights) <= 2 * _THINNED or observed.groups:
            return self
        every = observed.rows(None, range(len(observed.values))).version(0)
        kept = np.random.default_rng([seed, 16]).permutation(len(every.rows))[:_THINNED]
        return self.using(observed.part(every.part(np.sort(kept))))

    def family(self, child: int, parents: Iterable[int]) -> Plan:
        """Plan a variable's model in a network."""
        if child >= (size := len(self.columns.screen.many)):
            return Plan(child, ())
        ranked = self.columns.screen.ranked(child, (v for v in parents if v < size))
        return Plan(child, ranked, grouped=self.is_grouped(child))

    def is_grouped(self, child: int) -> bool:
        """Say whether a variable varies within groups, and so has an effect for each."""
        return self.observed.groups is not None and self.observed.groups.varies(child)

    def marginal(self, child: int, parents: Iterable[int]) -> Plan:
        """Plan a variable's model in a network for what is seen."""
        return self.family(child, parents)._replace(purpose="network", grouped=False)

    def sample(self, plan: Plan) -> Sample:
        """Return the rows that a model is fitted to."""
        sample, marks = (
            self.observed.rows(plan.child, [*plan.strong, *plan.weak], plan.seen),
            self.observed.intervened,
        )
        if self.columns.observed.groups and plan.child == self.columns.observed.groups.variable:
            return sample.part(np.arange(1))  # Its shares are known.
        if plan.purpose == "family":  # Its draws only fill cells.
            sample = sample._replace(scales=None, groups=None)
        if marks is None or not plan.unset:
            return sample
        return sample.part(~marks[np.ix_(sample.rows, np.array(plan.unset))].any(axis=1))

    def fit(self, plan: Plan, design: Design | None = None, choices: Sequence[int] = ()) -> "Fit":
        """Find a model's mode and evidence."""
        from bnpost.models.regression.number_fit import NumberFit
        from bnpost.models.regression.states_fit import StatesFit

        response, sample = self.columns.responses[plan.child], self.sample(plan)
        design = design or Design.of(self.columns, plan)
        if isinstance(response, Measure):
            return NumberFit.of(design, response, self._inputs, sample, self.strength, choices)
        cells = response.cell(self.observed.values[plan.child, sample.rows])
        return StatesFit.of(design, response, self._inputs, sample, cells, self.strength)

    def finished(self, plan: Plan) -> "Fit":
        """Fit a model so that it can be drawn from."""
        from bnpost.models.regression.number_fit import NumberFit, unit_roots

        design = Design.of(self.columns, plan)
        fit = self.fit(plan, design)
        if (
            plan.purpose == "target"
            and fit.features.widths.size
            and (surface := surface_for(design, fit))
        ):
            richer = self.fit(
                plan,
                design.with_surface(surface),
                [fit.choice] if isinstance(fit, NumberFit) else [],
            )
            fit = richer if richer.evidence > fit.evidence else fit
        if not isinstance(fit, NumberFit):
            return fit
        if plan.purpose == "cause" and fit.choice:
            # An effect on the mean must not lean on a transformation that only suits the noise.
            plain = cast(NumberFit, self.fit(plan, design, [0]))
            fit = (
                fit
                if fit.squared_error(self._inputs, plan.child)
                < _CLEARLY * plain.squared_error(self._inputs, plan.child)
                else plain
            )
        ordinary, fit = fit, fit.reweighted()
        if (copies := self.columns.drifting.get(plan.child)) is not None:
            return fit if plan.purpose == "target" else unit_roots(fit, copies)
        if plan.purpose == "cause":
            return fit.with_mean_of(ordinary)
        if plan.purpose == "family" or self.columns.observed.groups:
            return fit
        few = plan._replace(
            strong=(*plan.strong, *plan.weak)[:_TILTING], weak=(), purpose="network", grouped=False
        )
        return fit.tilted(
            Design.of(self.columns, few), self._inputs, self.strength, plan.purpose == "network"
        )

    def posterior(self, child: int, parents: tuple[int, ...]) -> "Fit":
        """Fit one family."""
        return self.finished(self.marginal(child, parents))

    def predictive(self, child: int, parents: tuple[int, ...]) -> Conditional:
        """Return the mode of the fit that scores a family."""
        if (child, parents) not in self._modes:
            self._modes[child, parents] = self.fit(self.family(child, parents)).predictive()
        return self._modes[child, parents]

    @cached_property
    def _modes(self) -> dict[Family, Conditional]:
        return {}

    def evidence(self, child: int, parents: tuple[int, ...]) -> float:
        """Return a family's log evidence."""
        return self.fit(self.family(child, parents)).evidence

    @property
    def screen(self) -> Screen:
        """The cheap guess at which additions help."""
        return self.columns.screen

    def score(self, cases: Cases) -> Score:
        """Prepare to score families by fitting them."""
        return RegressionScore(cases, self)

    def seconds(self, child: int, parents: tuple[int, ...], more_terms: int = 0) -> float:
        """Estimate a family's fit from its size, since a clock would keep a seed from repeating."""
        bases, response, rows = (
            self.columns.bases,
            self.columns.responses[child],
            len(self.observed.weights),
        )
        counts = sorted(
            len(bases[v].levels)
            for v in parents
            if max(v, child) < len(self.screen.many)
            and (self.screen.many[v] or self.screen.by_level[v, child])
        )
        if self.observed.groups and self.is_grouped(child):
            counts.append(len(self.observed.groups.levels))
        terms = (
            1
            + more_terms
            + sum(bases[v].sizes[1] for v in parents)
            + min(len(parents) ** 2, 40)
            + sum(counts[:-1])
        )
        states, levels = (
            response.hurdle if isinstance(response, Measure) else response,
            sum(counts[-1:]),
        )
        seconds = (
            budgets.regression_fit(rows, terms, 0, 1, levels)
            if isinstance(response, Measure)
            else 0.0
        )
        if states.functions:
            blocks, depth = (1, states.functions) if len(states.psi) else (states.functions, 1)
            depth = min(depth, 2) if states.ordered else depth
            seconds += budgets.regression_fit(
                rows, terms * depth, len(states.values), blocks, levels * depth
            )
        return seconds

    def drawing_seconds(self, plan: Plan) -> float:
        """Estimate a model that is fitted to be drawn from."""
        seconds, rows = (
            self.seconds(plan.child, plan.strong, 3 * len(plan.weak) + 30),
            len(self.observed.weights),
        )
        if isinstance(self.columns.responses[plan.child], Measure):
            terms = 30 * min(len(plan.strong) + len(plan.weak), _TILTING)
            return 4 * seconds + 2 * budgets.regression_fit(min(rows, 6000), terms, 12, 1, 0)
        return 3 * seconds + 5e-3

    def predictors(self, child: int) -> tuple[int, ...]:
        """Take the variables that bear most on one, in that order."""
        every: Sequence[int] = range(len(self.screen.many))
        if (groups := self.observed.groups) and child in groups.shared:
            every = sorted(groups.shared.keys() - {*groups.copies})
        chosen = self.screen.selected(child, every, _PREDICTORS)
        rest = self.screen.ranked(child, (v for v in every if v != child and v not in chosen))
        return (*chosen, *rest[:_WEAK_PREDICTORS])

    def filler(self, child: int, predictors: tuple[int, ...]) -> "Fit":
        """Fit a variable on the rows in which it was seen."""
        count = max(len(self.screen.selected(child, predictors, _PREDICTORS)), 1)
        return self.finished(
            Plan(
                child,
                predictors[:count],
                predictors[count:],
                seen=True,
                grouped=self.is_grouped(child),
            )
        )

    def specification(self, child: int, parents: tuple[int, ...]) -> Specification:
        """State a family's prior and likelihood."""
        return self.specified(self.marginal(child, parents))

    def specified(self, plan: Plan) -> Specification:
        """State any model's prior and likelihood."""
        from bnpost.models.regression.specification import specified

        return specified(
            self.finished(plan), [each.variable.name for each in self.observed.supports], plan.child
        )

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs({v: each.reshape(1, -1, 1) for v, each in enumerate(self.observed.values)})
