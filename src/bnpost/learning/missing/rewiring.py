"""Move the edges of a variable that is often missing, together with its cells.

Filled cells agree with the graph that filled them, so a graph drawn given them seldom differs
there. This Metropolis-Hastings move proposes edges from the cases in which the variable is seen,
fills its cells anew under them, and weighs both states with those cells nearly summed out.
"""

import itertools
from collections.abc import Callable

import numpy as np

from bnpost.learning.missing import graphs, urn
from bnpost.learning.missing.completion import Completion, Slots
from bnpost.learning.missing.layout import Layout
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.priors import TablePrior
from bnpost.records.space import Space
from bnpost.scores import Scorer
from bnpost.support.arrays import Floats

_OFTEN = 0.25
_PROPOSALS = 2


def often_missing(cases: Cases, slots: Slots) -> list[int]:
    """Return the variables whose edges need this move."""
    often = np.diff(slots.first_gap) >= _OFTEN * cases.n
    return [int(v) for v in np.flatnonzero(often)] if len(cases.domain) > 1 else []


def rewire(
    variable: int,
    dag: Dag,
    completion: Completion,
    cases: Cases,
    slots: Slots,
    prior: TablePrior,
    space: Space,
    counted: Callable[[Dag, Completion], tuple[Layout, Floats]],
    rng: np.random.Generator,
) -> tuple[Dag, Completion]:
    """Return the state after the move. `counted` lays a DAG out and counts a completion."""
    gaps = slots.gaps_of(variable)
    weights = completion.weights.copy()
    weights[gaps] = 0
    seen = Scorer(Completion(completion.codes, weights).as_cases(cases, slots), prior)
    proposal = dag
    for _ in range(_PROPOSALS):
        proposal = _propose(variable, proposal, seen, space, rng)
    if proposal == dag:
        return dag, completion

    # The proposal is reversible under the seen cases' posterior, so that is divided out.
    ratio, refilled = seen.dag(dag) - seen.dag(proposal), completion.copy()
    for graph, sign in ((dag, -1), (proposal, 1)):
        layout, counts = counted(graph, completion)
        families = urn.uses(layout, variable)
        state = refilled.codes, slots.counted, counts, urn.margins(layout, counts), rng
        weight = urn.visit(
            layout, variable, families, gaps[::-1].copy(), np.array([urn.TAKE]), *state
        )
        rest = layout.evidence(counts)
        if graph is proposal:
            weight = urn.visit(layout, variable, families, gaps, np.array([urn.DRAW]), *state)
        ratio += sign * (rest + weight)
    return (proposal, refilled) if -rng.exponential() < ratio else (dag, completion)


def _propose(variable: int, dag: Dag, seen: Scorer, space: Space, rng: np.random.Generator) -> Dag:
    """Redraw how a variable is joined to two others, given the cases in which it is seen."""
    others = [int(v) for v in rng.permutation(len(dag)) if v != variable][:2]
    pairs = [(variable, other) for other in others]
    options = [
        graph
        for ways in itertools.product(range(3), repeat=len(pairs))
        if (graph := graphs.rejoined(dag, dict(zip(pairs, ways, strict=True)), space))
    ]
    families = [(v, graph.parents[v]) for graph in options for v in (variable, *others)]
    priors = {family: space.family_weight(*family) for family in set(families)}
    scores = np.add(seen.families(families), [priors[family] for family in families])
    scores = scores.reshape(len(options), -1).sum(axis=1)
    return options[np.argmax(scores + rng.gumbel(size=len(options)))]
