"""The posterior over structures, tables and missing cells together."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.dag_prior import DagPrior
from bnpost.core.domain import MISSING
from bnpost.core.errors import warn
from bnpost.core.graph import Dag
from bnpost.families.state import Diagnostics, Learned, Setup
from bnpost.missing import graphs, verdict
from bnpost.missing.chain import Chain, Draw, State
from bnpost.missing.circuit import never_seen
from bnpost.missing.completion import Slots
from bnpost.missing.em import Estimate
from bnpost.missing.given import fit
from bnpost.missing.label_switching import Labels
from bnpost.missing.layout import layouts
from bnpost.missing.leaders import leaders
from bnpost.missing.members import MAX_KEPT_CELLS, Members
from bnpost.missing.redraw import redraw_for
from bnpost.missing.rewiring import often_missing
from bnpost.missing.structural import Searcher, completed
from bnpost.missing.sweep import sweep_work

_FEWEST_DRAWS, _MOST_DRAWS = 150, 1000  # per chain, unless the user says
_EXTRA_SLOTS = 20_000  # for listing repeated rows case by case
_WATCHED_PAIRS = 12
# Seconds by formula, never by the clock: the aim for a run, the most for a second one, and a job.
_RUN, _RERUN, _JOB = 3.5, 25.0, 1.0


@dataclass
class _Record:
    """One chain's DAGs and scores, and an even sample of its draws that fits in `room`."""

    room: int
    dags: list[Dag] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    kept: list[Draw] = field(default_factory=list)
    stride: int = 1

    def edges(self) -> Floats:
        """Return the edge probabilities: exact ones given each completion if known, else shares."""
        known = [draw.odds.edges for draw in self.kept if draw.odds]
        total = sum(known or (dag.matrix() for dag in self.dags))
        return np.asarray(total / len(known or self.dags))

    def extend(self, draws: list[Draw]) -> None:
        self.kept += draws[-len(self.dags) % self.stride :: self.stride]
        self.dags += [draw.dag for draw in draws]
        self.scores += [draw.score for draw in draws]
        while len(self.kept) > 1 and self.room < sum(
            draw.counts.size + (draw.odds.table.size if draw.odds else 0) for draw in self.kept
        ):
            self.kept, self.stride = self.kept[::2], 2 * self.stride


def learn(cases: Cases, setup: Setup, space: DagPrior) -> Learned:
    """Sample cells, tables and structure together, from the network that structural EM finds."""
    narrow = graphs.capped(space, cases.domain, space.least())
    searcher = Searcher(cases, setup.prior, narrow, setup.seed)
    start = searcher.alternate().found
    chain, records, diagnostics = _sample(start, setup, searcher.space)

    members, lay_out = Members(), layouts(cases.domain, setup.prior)
    for record in records:
        for draw in record.kept:
            members.add(draw.dag, lay_out(draw.dag), draw.counts, 1 / len(record.kept))
    odds = [draw.odds for record in records for draw in record.kept if draw.odds]
    edges = np.mean([record.edges() for record in records], axis=0)
    visits = Counter(dag for record in records for dag in record.dags)
    # Chains that a hidden variable holds in place say little of which structure is best.
    ranking, how = leaders(searcher, start, visits, [] if never_seen(cases) else odds)
    best = fit(cases, replace(setup, candidates=ranking.dags[:1], draws=setup.draws or 250))

    notes = [
        *verdict.assumptions(cases),
        "Structure, tables and missing cells were sampled together by MCMC, from a structural EM "
        f"start: {len(records)} × {len(records[0].dags):,} draws. Edge probabilities are "
        "estimates.",
        how,
        verdict.EVIDENCE,
        *chain.redraw.notes,
    ]
    if chain.space.max_parents < space.max_parents:
        notes.append(graphs.cap_note(chain.space.max_parents))
    if best.diagnostics and not best.diagnostics.converged:
        notes.insert(0, f"For the best structure's own tables: {verdict.doubt(best.diagnostics)}")
    if not diagnostics.converged:
        notes.insert(0, verdict.doubt(diagnostics))
        warn(notes[0])
    mixture = members.mixture()
    return Learned("mcmc", mixture, best.mixture, ranking, edges, None, diagnostics, tuple(notes))


def _sample(
    start: Estimate, setup: Setup, space: DagPrior
) -> tuple[Chain, list[_Record], Diagnostics]:
    """Run the chains, and run them on with longer strides if they disagree and it is cheap."""
    cases, seeds = start.cases, np.random.SeedSequence(setup.seed)
    rng = np.random.default_rng(seeds.spawn(1)[0])
    slots = Slots.of(cases, np.ones_like(start.kept), _light(cases))
    states = [State(start.dag, completed(start, slots, rng)) for _ in range(setup.chains)]
    first = states[0].completion
    filled = [state.completion.as_cases(cases, slots) for state in states[:2]]
    redraw = redraw_for(filled, setup.prior, space, start.dag, rng)
    chain = Chain(cases, setup.prior, space, slots, Labels.of(cases, setup.prior, first), redraw)

    seconds = 5e-4 + 1e-8 * sweep_work(start.circuit, slots) + redraw.seconds
    seconds += 1e-3 * len(often_missing(cases, slots))
    draws = setup.draws or int(np.clip(_RUN / (seconds * setup.chains), _FEWEST_DRAWS, _MOST_DRAWS))
    thin = 1
    while True:
        states, records = _advance(chain, states, draws, thin, int(_JOB / (seconds * thin)), seeds)
        diagnostics = _judge(records, cases.domain.names)
        thin *= 3
        longer = seconds * thin * draws * setup.chains
        if diagnostics.converged or longer > _RERUN or draws * setup.chains < 200:
            return chain, records, diagnostics


def _light(cases: Cases) -> int:
    """Return the weight up to which all incomplete rows can be listed case by case."""
    weights, rows = np.unique(
        cases.weights[(cases.codes == MISSING).any(axis=1)], return_counts=True
    )
    return int(weights[np.cumsum((weights - 1) * rows) <= _EXTRA_SLOTS].max(initial=1))


def _advance(
    chain: Chain,
    states: list[State],
    draws: int,
    thin: int,
    at_once: int,
    seeds: np.random.SeedSequence,
) -> tuple[list[State], list[_Record]]:
    """Warm each chain up and draw from it, in short jobs."""
    records = [_Record(MAX_KEPT_CELLS // len(states)) for _ in states]
    warm_up = draws // 5
    with progress.task("Sampling structures and missing cells", warm_up + draws) as advance:
        for total, keep in ((warm_up, False), (draws, True)):
            for done in range(0, total, max(at_once, 1)):
                size = min(max(at_once, 1), total - done)
                jobs = [(state, size, thin, *seeds.spawn(1)) for state in states]
                results = parallel.run(chain.run, jobs)
                states = [state for state, _ in results]
                for record, (_, drawn) in zip(records, results, strict=True):
                    record.extend(drawn if keep else [])
                advance(size)
    return states, records


def _judge(records: list[_Record], names: tuple[str, ...]) -> Diagnostics:
    """Watch the score, the number of edges, and the pairs that are most in doubt."""
    shares = np.array([each.edges() for each in records])
    joined = (shares + shares.transpose(0, 2, 1)).mean(axis=0)
    doubt = np.triu(joined * (1 - joined))
    traces = {
        "the log posterior": [each.scores for each in records],
        "the number of edges": [[len(dag.edges) for dag in each.dags] for each in records],
    }
    for place in np.argsort(-doubt, axis=None, kind="stable")[:_WATCHED_PAIRS]:
        a, b = divmod(int(place), len(names))
        if doubt[a, b] > 0.05:
            traces[f"an edge between {names[a]} and {names[b]}"] = [
                [a in dag.parents[b] or b in dag.parents[a] for dag in each.dags]
                for each in records
            ]
    gap = float(np.ptp(shares, axis=0).max())
    return verdict.judge({name: np.array(each, float) for name, each in traces.items()}, gap)
