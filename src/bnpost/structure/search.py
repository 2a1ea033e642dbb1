"""Search for one good structure: over orders of the variables, or by greedy hill climbing.

The search over orders (Teyssier and Koller, 2005) scores only parent sets near those in use. In
each round, walkers improve their orders on the candidate parent sets, and count which sets they
take. Then the candidates are widened around the sets taken most. The best walker takes over the
parts in which others are better, and when that brings nothing the worst starts afresh.

The hill climb is pgmpy's, on our score. It restarts from perturbations of the best graph
(Heckerman, Geiger and Chickering, 1995).
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from bnpost.backends import pgmpy_search
from bnpost.backends.pgmpy_search import pass_seconds
from bnpost.core import budgets, parallel, progress
from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.graph import Dag, Family, padded
from bnpost.core.knowledge import DagPrior
from bnpost.core.notes import Note, Notes
from bnpost.structure.candidates import CandidateParentSets, ParentSets
from bnpost.structure.exact import optimum, optimum_cost
from bnpost.structure.learned import tolerance
from bnpost.structure.score import QUICK, LocalScore, Score

SEARCH_METHODS = ("auto", "exact", "orders", "hill-climb")

_RESTARTS = 3

_KICKS = 4  # per variable, walker and round
_WIDENED = 2  # per variable and round
_ADDITIONS = 8  # kept of each widened set
_PATIENCE = 8  # rounds without a better graph
_ROUNDS = 60
_GROWING = 2  # times the budget, while the graphs still grow


@dataclass(frozen=True)
class Found:
    """A search's best graph, and what to know about it."""

    dag: Dag
    notes: Notes
    work: float = 0.0  # the seconds of a search over orders, by formula


def find(
    scorer: Score,
    space: DagPrior,
    *,
    method: str = "auto",
    seed: int,
    start: Dag | None = None,
    time_limit: float | None = None,
    restarts: int | None = None,
    budget: float = math.inf,
) -> Found:
    """Search complete cases for the most probable structure. `start` must be allowed."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    restarts = _RESTARTS if restarts is None else restarts
    start = start or space.least()
    cheap = min(budgets.EXACT_OPTIMUM, time_limit or math.inf)
    if method == "exact" or (method == "auto" and optimum_cost(scorer, space).seconds <= cheap):
        return Found(optimum(scorer, space), space.notes)

    full, scorer = scorer, scorer.quick(space)
    local = LocalScore(scorer, space)
    candidates = CandidateParentSets(local)
    if method == "hill-climb":
        dag = hill_climb(local, start, restarts=restarts, seed=seed, deadline=deadline)
        notes = ["Hill climbing found this structure; a better one may exist."]
    else:
        dag = order_search(
            candidates, start, walkers=restarts + 1, seed=seed, deadline=deadline, budget=budget
        )[0]
        notes = [
            "A search over orders, with candidate parents chosen from the data, found this "
            "structure; a better one may exist."
        ]
    if method == "auto" and pass_seconds(dag) <= scorer.climbing_patience:
        dag = hill_climb(local, dag, restarts=0, seed=seed, deadline=deadline)
    elif method == "auto":
        notes.append("pgmpy's closing hill climb was skipped: one pass would outlast the search.")
    if scorer is not full:
        notes.append(QUICK)
    if time.monotonic() >= deadline:
        notes.append(f"The time limit of {time_limit:g} s ended the search early.")
    return Found(dag, (*map(Note, notes), *space.notes), candidates.work)


def order_search(
    candidates: CandidateParentSets,
    start: Dag,
    *,
    walkers: int,
    seed: int,
    deadline: float = np.inf,
    budget: float = np.inf,
) -> list[Dag]:
    """Return each walker's graph, best first. The first walker sets out from `start`.

    The search ends early at the clock's `deadline`, or once `candidates.work` reaches `budget`.
    """
    rng = np.random.default_rng(seed)
    candidates.include(start)
    least = candidates.local.space.least()
    orders = [
        _random_topological_order(least if walker else start, rng) for walker in range(walkers)
    ]
    best, idle, rounds = -np.inf, 0, 0
    with progress.task("Searching", _ROUNDS) as advance:
        while True:
            # Kicks wait until the graphs have stopped growing, and thin out as they get dearer.
            share = min(1, 50 * candidates.size / len(candidates)) if rounds else 0
            kicks = int(min(_KICKS * candidates.size, candidates.local.scorer.most_kicks) * share)
            jobs = [(candidates.sets(), order, kicks, int(rng.integers(2**63))) for order in orders]
            walks = parallel.run(_walk, jobs, brief=True)
            candidates.work += budgets.order_search_round(
                walkers, kicks, candidates.size, len(candidates)
            )
            walks.sort(key=lambda walk: -candidates.scores[walk[1]].sum())
            orders, choices = [walk[0] for walk in walks], [walk[1] for walk in walks]
            if rounds and (offspring := _crossover(candidates, choices)) is not None:
                orders[0] = _random_topological_order(candidates.dag(offspring), rng)
                choices[0] = offspring
            score, taken = candidates.scores[choices[0]].sum(), np.unique(choices)
            idle = 0 if score > best + tolerance(score) else idle + 1
            best = max(best, score)
            ended = time.monotonic() >= deadline or candidates.work >= budget * (
                1 if rounds else _GROWING
            )
            if idle >= _PATIENCE or rounds >= _ROUNDS or ended:
                return [candidates.dag(choice) for choice in choices]
            rounds += bool(rounds or candidates.widened[taken].mean() > 0.8)
            if idle and walkers > 1:
                orders[-1] = _random_topological_order(least, rng)
            visits = np.sum([walk[2] for walk in walks], axis=0)
            wanted = _sets_to_widen(candidates, taken, visits, rounds > 0)
            candidates.widen(wanted, margin=0.0, most=_ADDITIONS)
            advance(rounds > 0)


def hill_climb(local: LocalScore, start: Dag, *, restarts: int, seed: int, deadline: float) -> Dag:
    """Climb from `start`, then from random changes to the best top, and return that."""
    rng, score = np.random.default_rng(seed), _Lookup(local, start)
    best = pgmpy_search.climb(score, local.space, start, deadline=deadline)
    for _ in range(restarts):
        if time.monotonic() >= deadline:
            break
        top = pgmpy_search.climb(
            score, local.space, _perturbed(local, best, rng), deadline=deadline
        )
        if local.dag(top) > local.dag(best) + tolerance(local.dag(best)):
            best = top
    return best


def _random_topological_order(dag: Dag, rng: np.random.Generator) -> Ints:
    """Return a random order in which each variable follows its parents."""
    heights = rng.random(len(dag))
    for child in dag.order:
        for parent in dag.parents[child]:
            heights[child] = max(heights[child], heights[parent] + 1e-9)
    return np.argsort(heights)


def _walk(sets: ParentSets, order: Ints, kicks: int, seed: int) -> tuple[Ints, Ints, Floats]:
    from bnpost.structure.order_moves import improve

    return improve(sets, order, kicks, np.random.default_rng(seed))


def _sets_to_widen(
    candidates: CandidateParentSets, taken: Ints, visits: Floats, grown: bool
) -> Ints:
    """Choose the sets to widen: those in the walkers' graphs, then those taken most on the way."""
    visits[candidates.subsets(taken)] += 2
    visits[taken] = np.inf
    waiting = np.flatnonzero((visits > 0) & ~candidates.widened)
    most = max(_WIDENED * candidates.size if grown else 0, int((~candidates.widened[taken]).sum()))
    return waiting[np.argsort(-visits[waiting], kind="stable")[:most]]


def _crossover(candidates: CandidateParentSets, choices: list[Ints]) -> Ints | None:
    """Give the first graph each part in which another is better; None if there is no such part."""
    best = choices[0]
    for other in choices[1:]:
        for part in _differences(candidates, best, other):
            if (candidates.scores[other[part]] - candidates.scores[best[part]]).sum() > 1e-6:
                mixed = best.copy()
                mixed[part] = other[part]
                if _acyclic(candidates.parents[mixed]):
                    best = mixed
    return None if best is choices[0] else best


def _acyclic(parents: Codes) -> bool:
    """Say whether rows of parents, padded with −1, make a DAG.

    This is 16 times as fast as `Dag.order` on 1,000 variables, where a search under BGe makes
    thousands of trials and would take 88 s in place of 54. On 200 variables it saves little.
    """
    from scipy.sparse import csgraph, csr_array

    size, held = len(parents), parents >= 0
    starts = np.append(0, held.sum(axis=1).cumsum())
    edges = csr_array((np.ones(starts[-1]), parents[held], starts), shape=(size, size))
    return bool(csgraph.connected_components(edges, connection="strong")[0] == size)


def _differences(candidates: CandidateParentSets, first: Ints, second: Ints) -> list[list[int]]:
    """Group the variables whose parents differ, joining those between which an edge differs."""
    parts = {v: {v} for v in np.flatnonzero(first != second).tolist()}
    for v in list(parts):
        for u in set(candidates.family(first[v])[1]) ^ set(candidates.family(second[v])[1]):
            if u in parts and parts[u] is not parts[v]:
                joined = parts[u] | parts[v]
                parts.update(dict.fromkeys(joined, joined))
    return [sorted(part) for v, part in parts.items() if v == min(part)]


def _perturbed(local: LocalScore, dag: Dag, rng: np.random.Generator) -> Dag:
    """Reverse about a third of the edges, or drop them where that is not allowed."""
    for parent, child in dag.edges:
        if rng.random() < 1 / 3 and not local.space.required[parent, child]:
            dag = Dag.of(len(dag), set(dag.edges) - {(parent, child)})
            turned = Dag.of(len(dag), [*dag.edges, (child, parent)])
            if parent not in dag.ancestors([child]) and local.gains(dag)[child, parent] > -np.inf:
                dag = turned
    return dag


class _Lookup:
    """Answers pgmpy one family at a time, from batches that hold all additions to a family."""

    def __init__(self, local: LocalScore, start: Dag) -> None:
        self._local = local
        families = list(enumerate(start.parents))
        scores: list[float] = local.batch(*padded(families)).tolist()
        self._scores = dict(zip(families, scores, strict=True))
        self._additions: dict[Family, Floats] = {}

    def __call__(self, child: int, parents: tuple[int, ...]) -> float:
        if (family := (child, parents)) not in self._scores:
            self._scores[family] = self._score(child, parents)
        return self._scores[family]

    def _score(self, child: int, parents: tuple[int, ...]) -> float:
        bases = {(child, parents[:i] + parents[i + 1 :]): extra for i, extra in enumerate(parents)}
        base = next((each for each in bases if each in self._additions), None)
        if base is None:
            # The best known subset is likely the climb's own family, whose additions come next.
            base = max(bases, key=lambda each: self._scores.get(each, -np.inf), default=None)
            if base is None or self._scores.get(base, -np.inf) == -np.inf:
                return float(self._local.batch(*padded([(child, parents)]))[0])
            self._additions[base] = self._local.additions(*padded([base]))[0]
        return float(self._additions[base][bases[base]])
