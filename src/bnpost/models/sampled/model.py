"""The fitted model of a posterior that is drawn as networks, and asked by likelihood weighting."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np
from scipy.special import logsumexp

from bnpost.core import numbers, parallel, progress
from bnpost.core.arrays import Bools, Codes, Floats, Ints
from bnpost.core.cases import Rows
from bnpost.core.counts import count
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError, warn
from bnpost.core.evidence import Evidence
from bnpost.core.graph import Dag
from bnpost.core.known_tables import KnownTables
from bnpost.core.notes import Note, Notes, Phrase
from bnpost.core.support import Support
from bnpost.models.ancestral import Placed
from bnpost.models.comparison import Outcome
from bnpost.models.distribution import Distribution, bounds
from bnpost.models.draws import DRAWS_PER_GRAPH, GRAPHS, Drawn, drawn_graphs
from bnpost.models.local import Conditional, Inputs, Local
from bnpost.models.pooling import Part, Pool
from bnpost.models.protocol import BestStates, Cells, Effort, Filling, LearnedModel, Scope, Source
from bnpost.models.sampled import imputation
from bnpost.models.sampled.local import SampledModels, Specification
from bnpost.models.sampled.prior import SampledPrior
from bnpost.models.strength import link_strength, most_probable_families
from bnpost.models.weighting import Finals, Weighting

_ROW_SAMPLES, _SKETCHED_GRAPHS, _SKETCHED_SAMPLES = 64, 8, 64
_BLOCK = 2**21  # states × draws × samples × rows at once
_TABLE_DRAWS, _TABLE_WORK, MOST_TABLE_CELLS = 400, 2**21, 2**17
_POINTS = 16  # that stand for a band of a parent in a table
_TABULATED = (
    "This tabulates each variable's model over the bands of its numbers, so it is an "
    "approximation. The posterior's own answers use the values themselves."
)


@dataclass(frozen=True, eq=False)
class SampledModel(LearnedModel):
    """All that follows from local models that can be drawn from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.state.source is None:
            raise BnpostError("it lacks some of its cases")

    @cached_property
    def given_models(self) -> SampledModels:
        """The prior, and the cases as they were given."""
        assert self.state.source is not None
        return cast(SampledPrior, self.state.setup.prior).local_models(self.state.source)

    @cached_property
    def models(self) -> SampledModels:
        """The prior, and all the completions of the cases."""
        models, filled = self.given_models, self.state.learned.completions
        if not (cells := models.observed.gaps.sum()):
            return models
        filled = imputation.completions(models, self.seed)[0] if filled is None else filled
        if not len(filled) or filled.shape[1] != cells or not np.isfinite(filled).all():
            raise BnpostError("The posterior lacks some of its cases.")
        return models.using(models.observed.completed(filled))

    @cached_property
    def supports(self) -> tuple[Support, ...]:
        """The values of each variable in the cases."""
        return self.given_models.observed.supports

    def support(self, v: int) -> Support:
        """Return the values that the model gives a variable."""
        return self.supports[v]

    def draw(self, graphs: int, draws: int) -> Drawn:
        """Draw graphs, and prepare to fit each family once."""
        models = self.models
        dags = drawn_graphs(self.state.learned.mixture, graphs, self.seed)
        return Drawn.of(
            dags,
            draws,
            lambda k, v: (v, dags[k].parents[v]),
            lambda family, *how: models.posterior(*family).draws(*how),
            [self.seed, 5],
        )

    def networks(self, causal: bool) -> Drawn:
        """Return the draws for questions about what is seen, or what is set."""
        return self._networks

    @cached_property
    def _networks(self) -> Drawn:
        return self.draw(4 * GRAPHS, DRAWS_PER_GRAPH // 4)

    def answers_alone(self, target: int, stated: Any) -> Any:
        """Say whether a target has a final model, and enough of its inputs have values.

        `stated` marks the variables that have, along its first axis.
        """
        return np.zeros(stated.shape[1:], bool)

    def final(self, target: int) -> Conditional:
        """Return the model of a variable given all the others."""
        raise NotImplementedError

    def pooled(self, target: int, at: Inputs) -> Local:
        """Return about the mixture of the final model's draws."""
        raise NotImplementedError

    def finals(self, targets: Iterable[int], given: Placed) -> Finals:
        """Return the models that take the last step of a question."""
        stated = np.isin(np.arange(len(self.supports)), [*given.fixed])
        return {
            v: self.final(v)
            for v in sorted(targets)
            if not given.cut and self.answers_alone(v, stated)
        }

    def bearing(self, scope: Scope, rows: Sequence[Evidence]) -> set[int]:
        """Return the variables whose findings can bear on a scope."""
        return set(range(len(self.domain)))

    def weighting(self, causal: bool, effort: Effort) -> Weighting:
        """Prepare to ask the networks."""
        return Weighting(self.supports, self.networks(causal), effort, self.state.n)

    def distributions(
        self, scopes: Sequence[Scope], rows: Sequence[Evidence], effort: Effort
    ) -> tuple[list[Distribution], Notes]:
        """Weigh samples in each network, with the same random numbers for every row."""
        asked, groups = self.weighting(bool(rows[0].do), effort), defaultdict(list)
        Placed.of(self.supports, rows)  # This refuses findings that contradict each other.
        said = {v for row in rows for v in (*row.given, *row.soft)}
        for scope in scopes:
            groups[frozenset(said & self.bearing(scope, rows))].append(scope)
        found, notes = dict[Scope, Distribution](), list[Note]()
        for kept, some in groups.items():
            given = Placed.of(self.supports, [row.only({*kept}) for row in rows])
            # Of several joint targets, only a variable that they share takes a step of its own.
            lasts = {*chain(*some)} if max(map(len, some)) == 1 else {*some[0]}.intersection(*some)
            answers, remarks = asked.distributions(some, given, self.finals(lasts, given))
            found |= dict(zip(some, answers, strict=True))
            notes += remarks
        return [found[scope] for scope in scopes], tuple(notes)

    def predictions(
        self, rows: Rows, target: int, effort: Effort
    ) -> Iterator[tuple[Ints, Distribution]]:
        """Ask the target's own model, and the networks too where a row lacks some of its inputs."""
        support, values = self.support(target), self.placed(rows)
        new = np.zeros(len(rows.codes), bool) if rows.new is None else rows.new.any(axis=1)
        stated = (
            ~np.isnan(values) if rows.new is None else ~np.isnan(values) | self._lines(rows.new)
        )
        alone = self.answers_alone(target, stated)
        whole = (
            alone & stated[sorted(self.final(target).needs)].all(axis=0) if alone.any() else alone
        )
        sketched, width = (
            alone & ~new & (effort.draws == 1),
            1 if support.continuous else support.size,
        )

        def size(causal: bool, row: int) -> int:
            quick = not causal and (whole[row] or sketched[row])
            return width * 256 * (2 if quick else _ROW_SAMPLES // 4) + effort.draws * len(
                support.variable.states
            )

        for places, given in self._blocks(rows, values, 4 * alone + 2 * whole + new, size):
            finals = {target: self.final(target)} if alone[places[0]] and not given.cut else {}
            if finals and whole[places[0]]:
                at, draws = Inputs(given.values), GRAPHS * DRAWS_PER_GRAPH
                if effort.draws == 1:
                    local, draws = self.pooled(target, at), 1
                else:
                    local = finals[target].given(at)
                parts = [Part(local, np.ones((1, 1, 1)))]
            elif finals and sketched[places[0]]:
                asked = self.weighting(False, effort)
                parts, draws = (
                    asked.sketch(
                        target, given, finals[target], _SKETCHED_GRAPHS, _SKETCHED_SAMPLES
                    ),
                    asked.drawn.draws,
                )
            else:
                asked = self.weighting(bool(given.cut), effort)
                (parts,), draws = (
                    asked.parts([(target,)], given, finals, _ROW_SAMPLES),
                    asked.drawn.draws,
                )
            pool = Pool(parts, draws, len(places), effort.draws, False, cases=self.state.n)
            yield places, pool.distribution(support)

    def log_probability(self, rows: Rows) -> Floats:
        """Return a density where a row has measured numbers."""
        values, logs = self.placed(rows), np.empty(len(rows.codes))
        whole = np.asarray(~np.isnan(values).any(axis=0))
        for places, given in self._blocks(
            rows,
            values,
            whole.astype(np.int64),
            lambda _, row: 512 if whole[row] else 256 * _ROW_SAMPLES,
        ):
            found = self.weighting(bool(given.cut), Effort(1, self.seed)).log_evidence(
                given, _ROW_SAMPLES
            )
            logs[places] = logsumexp(found, axis=0) - np.log(len(found))
        return logs

    def placed(self, rows: Rows) -> Floats:
        """Return the rows' values, indexed [variable, row], with any times last."""
        times = np.full(len(rows.codes), np.nan) if rows.times is None else rows.times
        return np.vstack([rows.values.T, times])[: len(self.supports)]

    def _lines(self, marks: Bools) -> Bools:
        return np.pad(marks.T, ((0, len(self.supports) - marks.shape[1]), (0, 0)))

    def _blocks(
        self, rows: Rows, values: Floats, kinds: Ints, size: Callable[[bool, int], int]
    ) -> Iterator[tuple[Ints, Placed]]:
        """Yield blocks of rows that are of one kind, and in which the same variables were set."""
        cuts = (
            np.zeros((len(kinds), 1), bool)
            if rows.intervened is None
            else rows.intervened & (rows.codes != MISSING)
        )
        keys = numbers.ranks([(kinds, 8), *((each, 2) for each in cuts.T)], len(kinds))
        with progress.task("Answering for each row", len(kinds)) as advance:
            for group in (np.flatnonzero(keys == key) for key in np.unique(keys)):
                cut = frozenset(np.flatnonzero(cuts[group[0]]).tolist())
                step = max(_BLOCK // size(bool(cut), group[0]), 1)
                for places in np.split(group, range(step, len(group), step)):
                    given = Placed.of_rows(values[:, places], cut)
                    yield (
                        places,
                        given
                        if rows.new is None
                        else self._with_new(given, values[:, places], rows.new[places]),
                    )
                    advance(len(places))

    def _with_new(self, given: Placed, values: Floats, new: Bools) -> Placed:
        """Let a label that was never seen be another of those that were, in each draw."""
        found, count = dict(given.values), GRAPHS * DRAWS_PER_GRAPH
        for v in np.flatnonzero(new.any(axis=0)).tolist():
            knots, rng = self.support(v).knots, np.random.default_rng([self.seed, 13, v])
            labels = rng.permutation(np.resize(rng.permutation(knots), count))
            found[v] = np.where(new[:, v], labels[:, np.newaxis], values[v])[..., np.newaxis]
        return replace(given, values=found)

    def fillings(self, rows: Rows, variables: Sequence[int]) -> dict[int, Filling]:
        """Fill a measured number with its mean, and anything else with its likeliest state."""
        found = {}
        for v in variables:
            blank, variable = rows.part(rows.blank[:, v]), self.domain.variables[v]
            shares = np.empty((len(blank.codes), len(variable.states)))
            means = np.empty(len(shares))
            for places, each in self.predictions(blank, v, Effort(1, self.seed)):
                shares[places] = each.by_state()[0].T
                means[places] = each.mean()[0] if variable.numeric else 0.0
            chosen = [variable.states[code] for code in shares.argmax(axis=1)]
            if variable.numeric and variable.bins:
                chosen = list(map(variable.written, means.tolist()))
            found[v] = Filling(chosen, shares)
        return found

    def most_probable(self, variables: Scope, evidence: Evidence, effort: Effort) -> BestStates:
        """Search a weighted sample."""
        return self.weighting(bool(evidence.do), effort).most_probable(variables, evidence)

    def variances(
        self, target: int, evidence: Evidence, effort: Effort
    ) -> tuple[list[Source], Notes]:
        """Give each variable the variance of the answer when only its parameters are drawn."""
        given = Placed.of(self.supports, [evidence.only(self.bearing((target,), [evidence]))])
        finals = self.finals([target], given)
        within, between = self.weighting(bool(given.cut), effort).variances(target, given, finals)
        observed = self.given_models.observed
        seen, words = ~observed.gaps @ observed.weights, Phrase("(its parameters)")
        sources = [
            Source(name, words, seen[v], within[v]) for v, name in enumerate(self.domain.names)
        ]
        if any(differ := (len(self.state.learned.mixture) > 1, bool(observed.gaps.any()))):
            sources.append(Source.between(between, *differ))
        note = Note(
            "The variances come from a few draws of each graph's parameters, so they are rough."
        )
        return [each for each in sources if each.variance > 1e-14], (note,)

    def replicates(
        self, count: int, size: int, rng: np.random.Generator, forced: Floats | None
    ) -> list[Codes]:
        """Take all the sets from one graph, since most of the cost is that of a first set."""
        networks = self.networks(False).networks()
        network, at = networks[rng.integers(len(networks))], Inputs({})
        draws = np.resize(rng.permutation(network.draws), count)
        for v in network.dag.order:
            local = network.conditionals[v].take(draws).given(at)
            values = local.sample(rng.standard_normal((count, 1, size)))[0]
            if forced is not None and v < len(forced):
                values = np.where(np.isnan(forced[v]), values, forced[v])
            at.set(v, values)
        codes = [self.support(v).codes(at.values[v][:, 0]) for v in range(len(self.domain))]
        return list(np.stack(codes, axis=1).astype(np.int16))

    def measuring(self) -> SampledModels:
        """Return the models in which links are measured."""
        return self.models

    def strengths(self, edges: Sequence[tuple[int, int]]) -> list[tuple[float, int]]:
        """Measure each link in the most probable family that has it."""
        mixture = self.state.learned.mixture
        places, models = most_probable_families(mixture), self.measuring()

        def measure(parent: int, child: int) -> tuple[float, int]:
            place = places.get((parent, child))
            others = [] if place is None else [v for v in mixture.families[place][1] if v != parent]
            return link_strength(models, parent, child, others)

        with parallel.single_threaded_blas():
            return parallel.run_here(measure, edges)

    def table(self, child: int, level: float) -> Cells:
        """Tabulate draws of the variable's model over the bands."""
        draws, parents = self._tabulated(child), self.state.learned.ranking.dags[0].parents[child]
        warn(_TABULATED)
        unknown = np.full(draws.shape[1:], np.nan)
        counts = unknown if self.cases is None else count(self.cases, child, parents)
        return Cells(counts, draws.mean(axis=0), *bounds(draws[np.newaxis], level)[:, 0])

    def mean_tables(self) -> KnownTables:
        """Tabulate every variable's model over the bands."""
        for child in range(len(self.domain)):
            self._table_cells(child)
        tables = tuple(self._tabulated(child).mean(axis=0) for child in range(len(self.domain)))
        warn(_TABULATED)
        return KnownTables(self.domain, self.state.learned.ranking.dags[0], tables)

    def _tabulated(self, child: int) -> Floats:
        """Average over each parent's values in its band, with the axes (draw, *parents, child)."""
        parents = self.state.learned.ranking.dags[0].parents[child]
        rng, cards = np.random.default_rng([self.seed, 10, child]), self.domain.cards
        draws = max(16, min(_TABLE_DRAWS, _TABLE_WORK // self._table_cells(child)))
        with parallel.single_threaded_blas():
            drawn = self.models.posterior(child, parents).draws(np.arange(draws) // 2, rng)
        count = _POINTS if any(self.supports[v].continuous for v in drawn.needs) else 1
        shape, shares = [cards[v] for v in parents], (np.arange(count) + 0.5) / count
        points = {v: self.support(v).band_points(rng.permutation(shares)) for v in parents}
        others = {
            v: self.supports[v].quantile(shares).reshape(1, 1, -1) for v in drawn.needs - {*parents}
        }
        tables, step = [], max(_BLOCK // (draws * count * cards[child]), 1)
        for rows in np.split(every := np.arange(math.prod(shape)), range(step, len(every), step)):
            codes = zip(parents, np.unravel_index(rows, shape) if shape else (), strict=True)
            local = drawn.given(Inputs(others | {v: points[v][k][np.newaxis] for v, k in codes}))
            pool = Pool([Part(local, np.ones((1, 1, 1)))], draws, len(rows), draws, False)
            tables.append(pool.distribution(self.support(child)).by_state()[1])
        return np.moveaxis(np.concatenate(tables, axis=2), 0, -1).reshape(draws, *shape, -1)

    def _table_cells(self, child: int) -> int:
        domain, parents = self.domain, self.state.learned.ranking.dags[0].parents[child]
        if (cells := math.prod(domain.cards[v] for v in (*parents, child))) > MOST_TABLE_CELLS:
            raise BnpostError(
                f"The table of {domain.names[child]!r} given its {len(parents)} parents would have "
                f"{cells:,} cells; the limit for tabulating its model is {MOST_TABLE_CELLS:,}. "
                "Learn with Constraints(max_parents=...), use fewer bins, or ask with query."
            )
        return cells

    def specification(self, models: SampledModels, child: int, first: bool) -> Specification:
        """State a variable's model in the best structure, or the one that answers for `first`."""
        return models.specification(child, self.state.learned.ranking.dags[0].parents[child])

    def cross_check(self, *, first: int | None, rows: int, draws: int, seed: int) -> Outcome:
        """Sample as many variables' models as time allows."""
        from bnpost.models.sampled.cross_check import check

        return check(self, first=first, draws=draws, seed=seed)

    def to_pymc(self) -> Any:
        """State every variable's prior and likelihood."""
        from bnpost.models.sampled.cross_check import pymc_model

        return pymc_model(self)

    def to_datatree(self, draws: int, seed: int) -> Any:
        """Draw the parameters, from each completion of the cases in turn."""
        from bnpost.models.sampled.cross_check import datatree

        return datatree(self, draws, seed)

    def refit_seconds(self, dags: Sequence[Dag]) -> float:
        """Estimate filling in the cases, and scoring and drawing these structures."""
        models, size = self.given_models, len(self.domain)
        families = sorted({family for dag in dags for family in enumerate(dag.parents)})
        gaps = np.flatnonzero(models.observed.gaps.any(axis=1)).tolist()
        filling = sum(1e-3 + models.seconds(v, models.predictors(v)) for v in gaps)
        fits = sum(models.seconds(*family) for family in families)
        return 1.0 + 0.02 * size + 12 * filling + fits * (4 if gaps else 2)
