"""The draws that a regression posterior's answers come from.

Each drawn graph is read as an order, and a variable's model has its parents and, as weak links,
other allowed variables that come before it. There are two sets of networks. *Setting* takes graphs
whose directions owe nothing to the shape of a curve. *Seeing* takes those that fit about as well as
the best, so that their different errors average out. And each variable has a *final* model, given
all that may bear on it, which takes the last step of a question that states most of its inputs.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bnpost.core import budgets
from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.graph import Dag, paths
from bnpost.core.support import Support
from bnpost.models.draws import DRAWS_PER_GRAPH, GRAPHS, Drawn, Lazy, drawn_graphs
from bnpost.models.local import Conditional
from bnpost.models.protocol import PosteriorState
from bnpost.models.regression import grouping
from bnpost.models.regression.coefficients import Allowance
from bnpost.models.regression.design import Plan
from bnpost.models.regression.local import RegressionModels
from bnpost.models.regression.terms import Purpose

_LIKELY = 0.3  # A variable that is this likely to be in the Markov blanket is a strong input.
_MOST_STRONG, _MOST_WEAK = 60, 100
_AS_LABELS = 0.02  # the log evidence for each case that makes whole numbers mere codes
_SEEN_WEAK = 6
_CAUSAL_GRAPHS = 32
_FEWEST_GRAPHS = 4
_TEMPER = 0.05  # of the cases: a loss of so much log evidence counts as one unit
_TURNS = 40
# What the doubt about links is multiplied by in the seeing networks, and in the final models of
# states, since no regression on several inputs is quite right. With it 95% of intervals hold in
# `benchmarks/real_tables.py FOLDER --tables college,wine,bike,abalone,randhie`.
_ALLOWANCE = 1.35
# A model's error stays while its doubt shrinks, so that grows over this range of cases.
_GROWING, _GROWTH = (500, 10_000), 0.13
_SHAPE = 1.4  # the further factor for a number's shape
# And in every other model, since its scales are taken as known. `benchmarks/relations.py` sets it.
_SCALES = 1.07


@dataclass(frozen=True, eq=False)
class Networks:
    """All that questions need. A file holds it, and it is otherwise fitted on first use."""

    supports: tuple[Support, ...]
    ranges: Floats  # [variable, end]: outside these a value is wild
    allowed: tuple[tuple[int, ...], ...]  # each variable's parents in any allowed graph
    seeing: Drawn
    setting: Drawn
    blankets: Lazy[int, tuple[int, ...]]  # the inputs that matter most in each final model
    finals: Lazy[int, Conditional | None]
    group: int | None = None  # the variable whose groups have effects in the setting networks
    # If the groups were stated, the final models in which they have effects.
    pooled: Lazy[int, Conditional | None] | None = None


@dataclass(frozen=True, eq=False)
class Planner:
    """Chooses the inputs of every model that is drawn."""

    models: RegressionModels
    state: PosteriorState
    space: Bools  # the edges that some allowed graph has, indexed [parent, child]

    def networks(self) -> Networks:
        """Draw the graphs, and prepare the fits."""
        models, learned, seed = self.models, self.state.learned, self.state.setup.seed
        series = len(models.observed.supports) > len(self.space)
        size, every = len(self.space), GRAPHS * DRAWS_PER_GRAPH

        groups, stated = models.columns.groups, models.observed.groups
        mixed = models.using(replace(models.observed, groups=groups)) if groups else models

        def draw(plan: Plan, versions: Ints, rng: np.random.Generator) -> Conditional:
            fit = (mixed if plan.purpose == "cause" else models).finished(plan)
            usual = Allowance(_SCALES, _SCALES, _SCALES)
            found = fit.draws(versions, rng, usual if series or stated else self._allowance(plan))
            if groups and plan.purpose == "cause":
                return found.mapped(partial(grouping.resampled, groups, rng))
            return found

        def drawn(graphs: list[Dag], purpose: Purpose, stream: int) -> Drawn:
            plans = self._affordable([self._ordered(dag, purpose, orders) for dag in graphs])
            clock = [Plan(size, ())] * (len(models.observed.supports) - size)
            plans = [[*each, *clock] for each in plans]
            dags = [Dag(tuple(map(self._parents, each))) for each in plans]
            return Drawn.of(
                dags, every // len(dags), lambda k, v: plans[k][v], draw, [seed, stream]
            )

        def final(v: int, grouped: bool = False) -> Conditional | None:
            plan, versions = self.final(v), np.arange(every) // DRAWS_PER_GRAPH
            plan = plan and plan._replace(grouped=grouped and models.is_grouped(v))
            return plan and draw(plan, versions, np.random.default_rng([seed, 15, v]))

        seeing = drawn_graphs(learned.mixture, GRAPHS, seed)
        setting, orders = (
            drawn_graphs(learned.causal or learned.mixture, _CAUSAL_GRAPHS, seed),
            np.random.default_rng([seed, 14]),
        )
        allowed = [
            self._parents(
                Plan(v, tuple(np.flatnonzero(each).tolist()), grouped=mixed.is_grouped(v))
            )
            for v, each in enumerate(self.space.T)
        ]
        return Networks(
            models.observed.supports,
            models.columns.ranges,
            (*allowed, *[()] * (len(models.observed.supports) - size)),
            drawn(self._varied(seeing, orders), "network", 5),
            drawn(setting, "cause", 6),
            Lazy(lambda v: plan.strong if (plan := self.final(v)) else ()),
            Lazy(final),
            groups.variable if groups else None,
            Lazy(partial(final, grouped=True)) if stated else None,
        )

    def _allowance(self, plan: Plan) -> Allowance:
        """Say by how much a model's doubt is widened."""
        columns = self.models.columns
        if plan.purpose == "network":
            more = _ALLOWANCE * float(np.clip(columns.cases, *_GROWING) / _GROWING[0]) ** _GROWTH
            return Allowance(_ALLOWANCE, more, _SHAPE * more)
        several = plan.purpose == "target" and len(plan.strong) > 1
        return Allowance(_SCALES, _ALLOWANCE if several else _SCALES, _SCALES)

    def final(self, v: int) -> Plan | None:
        """Plan a variable's model given the rest, unless experiments leave too few rows."""
        screen, space = self.models.screen, self.space
        if screen.many[v] or screen.by_level[v].max() > _AS_LABELS * self.models.columns.cases:
            return None  # The networks turn the effects of its levels round by Bayes' rule.
        if (groups := self.models.observed.groups) and v == groups.variable:
            return None
        near = space[:, v] | space[v] | space[:, space[v]].any(axis=1)
        candidates = [u for u in np.flatnonzero(near).tolist() if u != v]
        chances, children = self._blankets
        linked = [u for u in candidates if chances[u, v] > _LIKELY]
        first = screen.selected(v, candidates, _MOST_STRONG)
        strong = (*first, *screen.ranked(v, (u for u in linked if u not in first)))[:_MOST_STRONG]
        weak = screen.ranked(v, (u for u in candidates if u not in strong))[:_MOST_WEAK]
        unset = tuple(np.flatnonzero(children[v] > 0.1).tolist())
        plan = Plan(v, strong, weak, "target", True, unset)
        left, whole = (
            self.models.sample(each).weights.sum() for each in (plan, plan._replace(unset=()))
        )
        return plan if left >= whole / 3 else None

    @cached_property
    def _blankets(self) -> tuple[Floats, Floats]:
        """The probability that two variables are linked or share a child, and that of each edge."""
        mixture = self.state.learned.mixture
        shares = np.bincount(
            mixture.members.ravel(),
            np.repeat(mixture.weights, len(self.space)),
            len(mixture.families),
        )
        edges, spouses = mixture.edge_probabilities(), np.zeros(self.space.shape)
        for (_, parents), share in zip(mixture.families, shares, strict=True):
            spouses[np.ix_(np.array(parents, int), np.array(parents, int))] += share
        return np.maximum(edges + edges.T, spouses / 2), edges

    def _varied(self, dags: list[Dag], rng: np.random.Generator) -> list[Dag]:
        """Reverse covered edges (Chickering, 1995) at random, under a tempered evidence."""
        assert self.state.source is not None
        models, found, spent = self.models.thinned(self.state.setup.seed), [], 0.0
        score, marks = models.score(self.state.source), self.models.observed.intervened
        cases = models.columns.cases if models is self.models else models.observed.weights.sum()
        free, heat = self.space & self.space.T, max(_TEMPER * cases, 1.0)
        if marks is not None:
            free &= (
                ~(touched := np.asarray(marks.any(axis=0))[: len(free)]) & ~touched[:, np.newaxis]
            )
        for k, dag in enumerate(dags):
            parents = list(map(set, dag.parents))
            for _ in range(_TURNS):
                edges = ((a, b) for b, each in enumerate(parents) for a in sorted(each))
                if not (
                    covered := [
                        (a, b) for a, b in edges if free[a, b] and parents[b] == parents[a] | {a}
                    ]
                ):
                    break
                a, b = covered[rng.integers(len(covered))]
                four = [
                    (v, tuple(sorted(parents[a] | more)))
                    for v, more in ((a, {b}), (b, set()), (a, set()), (b, {a}))
                ]
                cost = sum(map(score.seconds, four))
                if spent + cost > budgets.REVERSING * (k + 1) / len(dags):
                    continue
                spent += cost
                if rng.logistic() * heat < np.dot([1, 1, -1, -1], score.families(four)):
                    parents[a], parents[b] = parents[a] | {b}, parents[b] - {a}
            found.append(Dag(tuple(tuple(sorted(each)) for each in parents)))
        return found

    def _affordable(self, networks: list[list[Plan]]) -> list[list[Plan]]:
        """Repeat the first networks, if fitting all would take too long."""
        if sum(map(self.models.drawing_seconds, networks[0])) * _FEWEST_GRAPHS > budgets.WEAK_LINKS:
            networks = [list(map(self._trimmed, plans)) for plans in networks]
        fitted, total = set[Plan](), 0.0
        for done, plans in enumerate(networks):
            total += sum(self.models.drawing_seconds(each) for each in plans if each not in fitted)
            if total > budgets.DRAWING and done >= _FEWEST_GRAPHS:
                return [networks[k % done] for k in range(len(networks))]
            fitted.update(plans)
        return networks

    def _trimmed(self, plan: Plan) -> Plan:
        """Keep the weak inputs that are known to come earlier, and the strongest of the others."""
        known = ~self.space[plan.child]
        return plan._replace(
            weak=tuple(v for k, v in enumerate(plan.weak) if k < _SEEN_WEAK or known[v])
        )

    def _ordered(self, dag: Dag, purpose: Purpose, rng: np.random.Generator) -> list[Plan]:
        """Draw an order that fits a graph, and give each variable the allowed ones before it."""
        screen, space = self.models.screen, self.space
        # Where only one direction is allowed, the order follows it if it can.
        edges = dag.matrix()
        reach = paths(edges).copy()
        for parent, child in np.argwhere(space & ~space.T).tolist():
            if not (reach[child, parent] or reach[parent, child]):
                above, below = reach[:, parent].copy(), reach[child].copy()
                above[parent] = below[child] = True
                reach |= np.outer(above, below)
        heights = rng.random(len(dag))
        for child in np.argsort(reach.sum(axis=0), kind="stable").tolist():
            heights[child] = max(
                heights[child], heights[reach[:, child]].max(initial=0) + 1e-6 * rng.random()
            )
        plans, groups = [], self.models.columns.groups if purpose == "cause" else None
        if (
            groups
        ):  # What a group shares comes first, and the group's own effect stands for its name.
            idle = [groups.variable, *groups.copies]
            heights[[*groups.shared]] -= 2
            space, edges = space.copy(), edges & np.less.outer(heights, heights)
            space[idle] = space[:, idle] = edges[idle] = edges[:, idle] = False
        for v in range(len(dag)):
            parents = np.flatnonzero(edges[:, v]).tolist()
            earlier = np.flatnonzero(space[:, v] & (heights < heights[v]) & ~edges[:, v]).tolist()
            weak = screen.ranked(v, earlier)[: _MOST_WEAK if purpose == "cause" else _SEEN_WEAK]
            grouped = groups is not None and groups.varies(v)
            plans.append(Plan(v, screen.ranked(v, parents), weak, purpose, grouped=grouped))
        return plans

    def _parents(self, plan: Plan) -> tuple[int, ...]:
        clock = [len(self.space)] if plan.child in self.models.columns.clocks else []
        groups = self.models.columns.groups
        group = [groups.variable] if plan.grouped and groups else []
        return tuple(sorted({*plan.strong, *plan.weak, *clock, *group}))
