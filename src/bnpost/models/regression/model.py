"""The fitted model of regressions."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, cast

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.domain import Variable
from bnpost.core.evidence import Evidence, Finding
from bnpost.core.knowledge import DagPrior, StructurePrior
from bnpost.core.notes import Notes
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed, bearing
from bnpost.models.distribution import Distribution
from bnpost.models.draws import Drawn
from bnpost.models.local import Conditional, Inputs, Local
from bnpost.models.protocol import Effort, Held, Scope
from bnpost.models.regression import grouping, panel
from bnpost.models.regression.columns import Columns
from bnpost.models.regression.conditional import Continuous, Predictor
from bnpost.models.regression.held import pack, unpack
from bnpost.models.regression.local import RegressionModels
from bnpost.models.regression.networks import Networks, Planner
from bnpost.models.regression.oddities import constants
from bnpost.models.sampled.local import SampledModels, Specification
from bnpost.models.sampled.model import SampledModel
from bnpost.render.page import Simulator
from bnpost.structure.knowledge import dag_prior


@dataclass(frozen=True, eq=False)
class RegressionModel(SampledModel):
    """A posterior over structures, in which each variable is a regression on its parents."""

    extrapolation = "The model's lines and curves go on, with doubt that grows with the distance."

    @cached_property
    def planner(self) -> Planner:
        """What chooses each model's inputs."""
        models, setup, mixture = (
            cast(RegressionModels, self.models),
            self.state.setup,
            self.state.learned.mixture,
        )
        space = mixture.edge_probabilities() > 0
        if setup.candidates is None:
            space |= linkable(
                models.columns, dag_prior(self.domain, setup.constraints, StructurePrior())
            ).allowed
        return Planner(models, self.state, space)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.state.held is not None:
            vars(self)["drawn"] = unpack(self.state.held, self.domain)

    @cached_property
    def drawn(self) -> Networks:
        """The draws that answers come from."""
        return self.planner.networks()

    def held(self) -> Held:
        """Return all the draws."""
        return self.state.held or pack(self.drawn)

    @cached_property
    def supports(self) -> tuple[Support, ...]:
        """The values of each variable in the cases."""
        return self.drawn.supports if self.state.held else self.given_models.observed.supports

    def networks(self, causal: bool) -> Drawn:
        """Return the draws for questions about what is seen, or what is set."""
        return self.drawn.setting if causal else self.drawn.seeing

    def distributions(
        self, scopes: Sequence[Scope], rows: Sequence[Evidence], effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Leave a question about the groups to the models in which they have effects."""
        g = self.drawn.group if rows[0].do else self.group
        if g is None:
            return super().distributions(scopes, rows, effort)
        named = any(g in (*row.given, *row.do, *row.soft) for row in rows)
        inner = [scope for scope in scopes if named or g in scope]
        outer = [scope for scope in scopes if scope not in inner]
        found, notes = super().distributions(outer, rows, effort) if outer else ([], ())
        if inner:
            told = [self._with_shared(row, {*chain(*inner)}) for row in rows]
            more, remarks = SampledModel.distributions(self._within, inner, told, effort)
            found, notes = found + more, notes + remarks
        return [found[[*outer, *inner].index(scope)] for scope in scopes], notes

    def _with_shared(self, row: Evidence, asked: set[int]) -> Evidence:
        """Add what a group that is named has throughout."""
        groups = cast(RegressionModels, self.given_models).columns.groups
        if groups is None or (named := (row.given | row.do).get(groups.variable)) is None:
            return row
        value = named.code if named.value is None else named.value
        found = {}
        for place in np.flatnonzero(groups.levels == value).tolist():
            for v in groups.shared.keys() - {*asked, *row.given, *row.do}:
                variable, own = self.domain.variables[v], float(groups.shared[v][place])
                if not np.isnan(own):
                    state = variable.written(own) if variable.numeric else variable.states[int(own)]
                    found[v] = Finding.of(variable, state, measured=True)
        return row.adding(found, {})

    def predictions(
        self, rows: Rows, target: int, effort: Effort
    ) -> Iterator[tuple[Ints, Distribution]]:
        """Give a row of a known group that group's answer, and any other the population's."""
        groups = self.given_models.observed.groups if self.group is not None else None
        if groups is None:
            yield from super().predictions(rows, target, effort)
            return
        known = np.isin(rows.values[:, groups.variable], groups.levels) | (target == self.group)
        for model, places in (
            (self._within, np.flatnonzero(known)),
            (self, np.flatnonzero(~known)),
        ):
            if len(places):
                for some, found in SampledModel.predictions(
                    model, rows.part(places), target, effort
                ):
                    yield places[some], found

    @cached_property
    def _within(self) -> "RegressionModel":
        drawn, model = self.drawn, copy(self)
        vars(model)["drawn"] = replace(
            drawn, seeing=drawn.setting, finals=drawn.pooled or drawn.finals
        )
        return model

    def answers_alone(self, target: int, stated: Any) -> Any:
        """Ask for values of most of the inputs that matter. Sampled ones would mislead."""
        inputs = list(self.drawn.blankets.of([target])[target])
        return 2 * stated[inputs].sum(axis=0) > len(inputs)

    def final(self, target: int) -> Conditional:
        """Return the model of a variable given all the others."""
        return cast(Conditional, self.drawn.finals.of([target])[target])

    def pooled(self, target: int, at: Inputs) -> Local:
        """Return about the mixture of the final model's draws. Of a tilt, their mean will do."""
        if isinstance(final := self.final(target), Continuous) and final.tilt:
            final = replace(final, tilt=final.tilt.mapped(Predictor.averaged))
        return final.given(at).pooled()

    def measuring(self) -> SampledModels:
        """Take a random part of many rows, since every link needs two fits."""
        return cast(RegressionModels, self.models).thinned(self.seed)

    def bearing(self, scope: Scope, rows: Sequence[Evidence]) -> set[int]:
        """Leave out the findings that every allowed graph d-separates from a scope."""
        allowed = self.drawn.allowed
        found = bearing(allowed, Placed.of(self.supports, rows), scope)
        return found.union(*(allowed[v] for v in found))

    @property
    def ranges(self) -> Floats:
        """Outside these a value was taken for a mistake."""
        return self.drawn.ranges

    def specification(self, models: SampledModels, child: int, first: bool) -> Specification:
        """State a variable's family; or, for the target, the model that answers for it."""
        if first and (plan := self.planner.final(child)):
            return cast(RegressionModels, models).specified(plan)
        return super().specification(models, child, first)

    def panel(self) -> Simulator:
        """Give the page the very networks that answers average over."""
        drawn, groups = (
            self.drawn,
            self.given_models.observed.groups if self.group is not None else None,
        )
        if groups:  # The panel is about the population, so their variable has nothing to show.
            g = groups.variable
            few = partial(grouping.thinned, variable=g, levels=groups.levels, sizes=groups.sizes)
            one = Support.of_states(Variable(self.domain.names[g], ("any",)))
            supports = (*drawn.supports[:g], one, *drawn.supports[g + 1 :])
            drawn = replace(
                drawn, supports=supports, seeing=few(drawn.seeing), setting=few(drawn.setting)
            )
        packed = panel.packed(drawn, len(self.domain), self.state.n, self.seed)
        return Simulator.of(__package__, *packed)


def linkable(columns: Columns, space: DagPrior) -> DagPrior:
    """Bar the links of constants and groups, and those that would explain or recall the calendar.

    Nor may what varies within a group lead to what the group shares.
    """
    barred, size = np.zeros(space.allowed.shape, bool), len(space)
    idle = [v for v in constants(columns.observed) if v < size]
    barred[idle] = barred[:, idle] = barred[:, sorted(columns.dated)] = True
    barred[[v for v in columns.dated if columns.observed.supports[v].variable.lag]] = True
    if groups := columns.observed.groups:
        idle = [groups.variable, *groups.copies]
        barred[idle] = barred[:, idle] = True
        barred[
            np.ix_(
                np.array([v for v in range(size) if groups.varies(v)], int),
                np.array([*groups.shared], int),
            )
        ] = True
    return replace(space, allowed=space.allowed & ~barred | space.required)
