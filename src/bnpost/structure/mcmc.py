"""The posterior over structures by MCMC, for tables too wide for the exact sum.

The chains start from searches, and move among candidate parent sets. The warm-up widens the
candidates until the chains seldom use one whose neighbours are unscored. Tempered chains take part
in it, so that distant modes get candidates too.

Most candidates are seldom used. So each batch of moves sees a random subsample of them: the present
graph's sets, and each other one with a chance of its own. Dividing a set's weight by that chance
makes this a Gibbs step on the graph and the subsample together, and the target stays as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnpost.core import budgets, parallel, progress
from bnpost.core.arrays import Codes, Floats, Ints
from bnpost.core.errors import warn
from bnpost.core.graph import Dag, padded
from bnpost.core.knowledge import DagPrior
from bnpost.core.mixture import Mixture
from bnpost.core.notes import Note
from bnpost.structure.candidates import CandidateParentSets, ParentSets
from bnpost.structure.chains import MAX_GAP, Schedule, Stretch, doubts, run_chains
from bnpost.structure.learned import DRAWS, Learned, Ranking, Settings, neighbourhood, rank
from bnpost.structure.score import LocalScore, Score
from bnpost.structure.search import order_search

# The sets of a variable in a subsample, at most: picked by their usage, and picked evenly.
_BY_USAGE, _EVENLY = 100, 25
_BATCH = 500  # moves on one subsample

# A parent that costs more than this in log score is left out of a widened set's additions.
_MARGIN = 9.0
_ADDITIONS = 48
_MOST_SETS = 400_000
_ROUGH_SETS = (
    1000  # for each variable: a rough score cannot tell more apart, and they slow the chains
)
_ROUNDS = 32
_MOVES = 20  # per variable, chain and round
_TEMPERATURES = (1.0, 1.25, 1.6, 2.5)  # of the chains, in a tempered round

# With a rough score and up to so many variables, chains that disagree get so many times the budget.
_NARROW, _PATIENCE = 45, 3
_CLOSE = 0.04  # the chains run until they are this close on every edge
# Parents that give a table many more rows than there are cases cannot be told apart by them.
_ROWS_PER_CASE, _FEWEST_ROWS = 4, 256

_UNCOVERED = Note(
    "The cases leave so many parent sets plausible that the sampler's candidates do not cover "
    "them, so weak edges may be understated.",
    advice="Constraints(max_parents=...) or StructurePrior(sparse=True) narrows them.",
)
_RANKED = 200
_FEW_DRAWS = 10
_SPREAD = Note(
    "The posterior is spread so thinly that the leading structures were seldom or never drawn. "
    "Their probabilities have the right ratios, but may all be far too high."
)


@dataclass(frozen=True, eq=False)
class DagChain:
    """Its state, and each draw, is the number of every variable's set."""

    sets: ParentSets
    children: Ints
    chances: Floats
    affinities: Floats  # by variable: the cumulative chances that a block grows to each other one

    @classmethod
    def of(cls, candidates: CandidateParentSets, links: Floats) -> "DagChain":
        """Move among the present candidates. `links` says which variables should move together."""
        children = candidates.children
        usage = candidates.usage / np.bincount(children, candidates.usage)[children]
        chances = np.minimum(_BY_USAGE * usage + _EVENLY / np.bincount(children)[children], 1.0)
        affinities = (links + links.T + 0.1 / candidates.size).cumsum(axis=1)
        return cls(candidates.sets(), children, chances, affinities / affinities[:, -1:])

    def tempered(self, temperature: float) -> "DagChain":
        """Return the chain for the posterior to the power 1 / `temperature`."""
        return replace(self, sets=self.sets._replace(scores=self.sets.scores / temperature))

    def subsample(self, state: Ints, rng: np.random.Generator) -> Ints:
        """Draw the sets that a batch of moves sees."""
        seen = rng.random(len(self.chances)) < self.chances
        seen[state] = True
        return np.flatnonzero(seen)

    def block_moves(
        self,
        state: Ints,
        subsample: Ints,
        scores: Floats,
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> tuple[Ints, Floats, float]:
        """Make (draws, moves for each) within a subsample with these scores. See `block_gibbs`."""
        from bnpost.structure.block_gibbs import block_gibbs

        weights = scores - np.log(self.chances[subsample])
        sets = ParentSets(
            np.searchsorted(subsample, self.sets.start), weights, self.sets.parents[subsample]
        )
        kept, shares, steps = block_gibbs(
            sets, np.searchsorted(subsample, state), self.affinities, *shape, rng
        )
        work = budgets.block_moves(steps, len(self.chances), len(subsample))
        return subsample[kept], shares, work

    def walk(
        self, state: Ints, draws: int, thin: int, rng: np.random.Generator
    ) -> tuple[list[Ints], Floats, float]:
        """Return the draws, the share of the time spent on each set, and the work."""
        moves = _BATCH + len(self.chances) // 100
        pieces, at_once = -(-thin // moves), max(1, moves // thin)
        kept: list[Ints] = []
        shares, work = np.zeros(len(self.chances)), 0.0
        while size := min(at_once, draws - len(kept)):
            for _ in range(pieces):
                subsample, shape = self.subsample(state, rng), (size, thin // pieces)
                graphs, used, cost = self.block_moves(
                    state, subsample, self.sets.scores[subsample], shape, rng
                )
                shares[subsample] += used * (size / (draws * pieces))
                state, work = graphs[-1], work + cost
            kept.extend(graphs)
        return kept, shares, work

    def run(
        self, state: Ints, draws: int, thin: int, rng: np.random.Generator
    ) -> Stretch[Ints, Ints]:
        """Keep a graph after every `thin` moves."""
        kept, shares, work = self.walk(state, draws, thin, rng)
        return Stretch(kept[-1], kept, work, edge_weights(self.children, self.sets.parents, shares))

    def traces(self, draws: list[list[Ints]]) -> dict[str, Floats]:
        """Watch the score and the number of edges."""
        kept, sizes = np.array(draws), (self.sets.parents >= 0).sum(axis=1)
        return {
            # Equivalent graphs differ by rounding, which R-hat's ranks would take for movement.
            "log posterior": self.sets.scores[kept].sum(axis=-1).round(5),
            "number of edges": sizes[kept].sum(axis=-1),
        }


class Warmed(NamedTuple):
    """Chains that are ready to be drawn from."""

    chain: DagChain
    states: list[Ints]
    step: float  # the work of one move
    cut_short: bool  # whether the budget ended the widening


def posterior(scorer: Score, setup: Settings, space: DagPrior, rough: bool = False) -> Learned:
    """Sample DAGs from P(S | D), with chains that start from searches. The score may be `rough`."""
    space = within_reach(space, scorer.cases.n)
    draws, rng = setup.draws or DRAWS, np.random.default_rng([setup.seed, 1])
    budget, more = budgets.mcmc(len(space)) * setup.chains / 4, draws / DRAWS
    candidates = CandidateParentSets(LocalScore(scorer, space))
    tops = order_search(
        candidates,
        space.least(),
        walkers=setup.chains,
        seed=setup.seed,
        budget=budgets.MCMC_SEARCH_SHARE * budget,
    )
    most = min(_ROUGH_SETS * len(space), _MOST_SETS) if rough else _MOST_SETS
    warmed = warm_up(
        candidates, tops, budgets.MCMC_WARM_UP_SHARE * budget * max(more, 1), rng, most
    )
    budget *= (1 - budgets.MCMC_WARM_UP_SHARE) * more
    # With a rough score the run starts short, and goes on only while the chains disagree.
    moves = max(candidates.size, 32) // (4 if rough else 1)
    thin = int(np.clip(budget / (draws * setup.chains * warmed.step), 1, moves))
    # With a rough score, or a widening cut short, closer chains would be no nearer the truth.
    gap = (MAX_GAP if rough or warmed.cut_short else _CLOSE) / max(more, 1) ** 0.5
    budget *= _PATIENCE if rough and len(space) <= _NARROW else 1
    schedule = Schedule(draws, warmed.step, budget, thin, warm_up=0.02, gap=gap)
    run = run_chains("Sampling structures", warmed.chain, warmed.states, schedule, rng)

    kept = np.concatenate(run.draws)
    shares = np.bincount(kept.ravel(), minlength=len(candidates)) / len(kept)
    unwidened = _largest_share(candidates, shares * ~candidates.widened)
    warnings = doubts(run.diagnostics)
    if unwidened > 0.1:
        warnings.append(_UNCOVERED)
    for each in warnings:
        if not (rough and each is _UNCOVERED):  # Few candidates are then part of the method.
            warn(each)
    mixture = _mixture(candidates, kept)
    ranking = _ranking(candidates.local, mixture, tops)
    notes = (
        *warnings,
        Note(
            f"MCMC drew {draws:,} structures in each of {setup.chains} chains, so every "
            "probability of an edge or a structure is an estimate. The chains differ by at most "
            f"{run.diagnostics.edge_disagreement:.3f} on an edge."
        ),
        Note(
            f"The chains chose among {len(candidates):,} candidate parent sets, picked from the "
            "data and widened by the neighbours of those in use.",
            ""
            if _UNCOVERED in warnings
            else f" No variable spent more than {unwidened:.1%} of its time on sets that had not "
            "been widened.",
            " The budget of work ended the widening." if warmed.cut_short else "",
        ),
        *row_limit_notes(candidates.local, mixture),
    )
    if ranking.probability.sum() * len(kept) < _FEW_DRAWS:
        notes += (_SPREAD,)
    best = Mixture.of(ranking.dags[:1])
    return Learned("mcmc", mixture, best, ranking, run.edges, None, run.diagnostics, notes)


def warm_up(
    candidates: CandidateParentSets,
    starts: list[Dag],
    budget: float,
    rng: np.random.Generator,
    most: int = _MOST_SETS,
) -> Warmed:
    """Run a chain from each start, and widen the sets in use until they are covered.

    The widening also ends once `candidates.work` is `budget`, or there are `most` sets.
    """
    keys = np.array([candidates.include(dag) for dag in starts])
    # The sets that the search took show which variables should move together.
    searched = np.minimum(
        0.1 * edge_weights(candidates.children, candidates.parents, 1.0 * candidates.widened), 0.3
    )
    links = searched + sum(dag.matrix() for dag in starts) / len(starts)
    candidates.widened[:], moves = False, _MOVES * candidates.size
    covered = 0  # rounds in a row in which the chains kept to widened sets
    cut_short = False
    with progress.task("Choosing candidate parents", _ROUNDS) as advance:
        for turn in range(_ROUNDS):
            tempering = turn % 4 == 1 and turn < _ROUNDS - 8 and not covered
            chain = DagChain.of(candidates, links)
            chains = [chain.tempered(each) for each in _TEMPERATURES] if tempering else [chain]
            states, streams = candidates.locate(keys), rng.spawn(len(keys))
            jobs = [
                (chains[i % len(chains)], state, 1, moves, streams[i])
                for i, state in enumerate(states)
            ]
            kept, used, work = zip(*parallel.run(DagChain.walk, jobs, brief=True), strict=True)
            keys, shares = candidates.keys[np.concatenate(kept)], np.mean(used, axis=0)
            candidates.usage = 0.85 * candidates.usage + 0.15 * shares
            candidates.work += sum(work)
            if not tempering:
                unwidened = _largest_share(candidates, shares * ~candidates.widened)
                covered = covered + 1 if turn > 8 and unwidened < 0.01 else 0
                links = searched + np.sqrt(
                    edge_weights(candidates.children, candidates.parents, shares)
                )
            waiting = np.flatnonzero((shares > 0) & ~candidates.widened)
            if not cut_short:
                wanted = waiting[
                    np.argsort(-shares[waiting], kind="stable")[: 12 * candidates.size]
                ]
                candidates.widen(wanted, margin=_MARGIN, most=_ADDITIONS)
            cut_short = len(candidates) >= most or candidates.work >= budget
            advance(1)
            if covered == 4 or (cut_short and turn >= 8 and turn % 4 == 0):
                break
    step = float(np.mean(work)) / moves
    return Warmed(DagChain.of(candidates, links), list(candidates.locate(keys)), step, cut_short)


def within_reach(space: DagPrior, cases: float) -> DagPrior:
    """Keep a sampler away from tables that have far more rows than there are cases."""
    return replace(space, max_rows=max(_FEWEST_ROWS, int(_ROWS_PER_CASE * cases)))


def edge_weights(children: Ints, parents: Codes, weights: Floats) -> Floats:
    """Sum the weights of the candidate sets that hold each edge, indexed [parent, child]."""
    used, size = np.flatnonzero(weights), children[-1] + 1
    sums = np.zeros((size + 1, size))
    np.add.at(sums, (parents[used], children[used, None]), weights[used, None])
    return sums[:-1]


def _largest_share(candidates: CandidateParentSets, shares: Floats) -> float:
    """Return the largest sum of these shares of time over one variable's sets."""
    return float(np.bincount(candidates.children, shares).max())


def row_limit_notes(local: LocalScore, mixture: Mixture) -> Iterator[Note]:
    """Name the limit on rows, if it kept a parent from any family that was drawn."""
    limit, cards = local.space.max_rows, local.scorer.cards
    if local.rows(padded(mixture.families)[1]).max() * max(cards) > limit:
        yield Note(
            f"The sampler added no parent that would give a table more than {limit:,.0f} rows, "
            "since the cases are too few to tell such parents apart."
        )


def _mixture(candidates: CandidateParentSets, kept: Ints) -> Mixture:
    graphs, counts = np.unique(kept, axis=0, return_counts=True)
    used, members = np.unique(graphs, return_inverse=True)
    families = tuple(candidates.family(index) for index in used)
    members = members.reshape(graphs.shape)
    return Mixture(families, members, counts / counts.sum(), np.zeros_like(members))


def _ranking(local: LocalScore, mixture: Mixture, tops: list[Dag]) -> Ranking:
    """Rank the best structures met, and estimate their probabilities.

    Their ratios are known exactly. Their total is the share of the draws that fell among them,
    or half a draw if none did.
    """
    scores = local.batch(*padded(mixture.families))[mixture.members].sum(axis=1)
    drawn = [mixture.dag(member) for member in np.argsort(-scores, kind="stable")[:_RANKED]]
    dags = neighbourhood(local.scorer, local.space, [*tops, *drawn], _RANKED)
    leaders = np.array([local.dag(dag) for dag in dags])
    evidences = np.array([local.scorer.dag(dag) for dag in dags])
    among = np.flatnonzero(scores >= leaders.min() - 1e-6).tolist()
    seen = {mixture.dag(member): mixture.weights[member] for member in among}
    share = max(sum(seen.get(dag, 0.0) for dag in dags), mixture.weights.min() / 2)
    leaders -= leaders.max()
    return rank(dags, evidences, leaders + np.log(share / np.exp(leaders).sum()))
