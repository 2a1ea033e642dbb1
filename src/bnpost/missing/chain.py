"""A Markov chain over the DAG, its tables and the missing cells."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.graph import Dag
from bnpost.families.protocol import Prior
from bnpost.missing.circuit import Circuit, TooEntangledError, counted_cells, plan_all
from bnpost.missing.completion import Completion, Slots
from bnpost.missing.label_switching import Labels
from bnpost.missing.layout import Layout, evidence, layouts, tally
from bnpost.missing.redraw import Odds, Redraw
from bnpost.missing.rewiring import Counter, Rewiring, often_missing
from bnpost.missing.sweep import stir_all, sweeps

# Sweeps over the cells for each draw of the DAG, which costs more.
_SWEEPS = 2


class State(NamedTuple):
    """Where a chain stands."""

    dag: Dag
    completion: Completion


class Draw(NamedTuple):
    """What is kept of a state."""

    dag: Dag
    counts: Floats
    score: float  # log P(completed cases | S) + log P(S)
    odds: Odds | None


@dataclass(frozen=True, eq=False)
class Chain:
    """All that the chains share."""

    cases: Cases
    prior: Prior
    space: DagPrior
    slots: Slots
    labels: Labels
    redraw: Redraw

    def run(
        self, state: State, draws: int, thin: int, seed: np.random.SeedSequence
    ) -> tuple[State, list[Draw]]:
        """Take `draws` × `thin` steps, and keep every `thin`-th state."""
        rng, (dag, completion) = np.random.default_rng(seed), state
        cases, slots, completion = self.cases, self.slots, completion.copy()
        counted, often, kept = self._counter(), often_missing(cases, slots), []
        planned: tuple[Dag, Circuit | None] | None = None
        weight = lru_cache(2**14)(self.space.family_weight)
        rewiring = Rewiring(cases, slots, self.prior, weight, counted, self.redraw.admits, rng)
        for _ in range(draws):
            for _ in range(thin):
                for variable in often:
                    dag, completion = rewiring.move(variable, dag, completion)
                layout, counts = counted(dag, completion)
                if planned is None or planned[0] != dag:
                    planned = dag, self._plan(layout)
                self._refill(planned[1], layout, counts, completion, rng)
                dag, odds = self.redraw.draw(completion.as_cases(cases, slots), dag, rng)
            self.labels.align(completion)
            layout, counts = counted(dag, completion)
            score = evidence(layout, counts) + sum(weight(*each) for each in enumerate(dag.parents))
            kept.append(Draw(dag, counts, score, odds))
        return State(dag, completion), kept

    def _counter(self) -> Counter:
        lay_out = layouts(self.cases.domain, self.prior)
        whole = np.delete(np.arange(len(self.cases.codes)), self.slots.rows)
        codes, weights = self.cases.codes[whole], self.cases.weights[whole]
        marks = counted_cells(self.cases)[whole]

        @lru_cache(maxsize=4)
        def fixed(dag: Dag) -> tuple[Layout, Floats]:
            layout = lay_out(dag)
            counts = np.zeros(len(layout.alpha))
            tally(layout, codes, weights, marks, counts)
            return layout, counts

        def counted(dag: Dag, completion: Completion) -> tuple[Layout, Floats]:
            layout, counts = fixed(dag)
            counts = counts.copy()
            tally(layout, *completion, self.slots.counted, counts)
            return layout, counts

        return counted

    def _plan(self, layout: Layout) -> Circuit | None:
        try:
            return plan_all(self.cases, layout)
        except TooEntangledError:
            return None

    def _refill(
        self,
        circuit: Circuit | None,
        layout: Layout,
        counts: Floats,
        completion: Completion,
        rng: np.random.Generator,
    ) -> None:
        """Draw the missing cells jointly or, under a DAG too dense for that, one at a time."""
        if circuit is None:
            stir_all(layout, self.slots, completion.codes, counts, rng)
        else:
            unsettled = circuit.unsettled[self.slots.origin]
            sweeps(layout, circuit, self.slots, unsettled, completion, counts, _SWEEPS, rng)
