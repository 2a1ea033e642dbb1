"""The posterior over structures by sampling, for tables too wide for the exact sum."""

import numpy as np

from bnpost.backends.arviz_diagnostics import diagnose
from bnpost.core import progress
from bnpost.core.arrays import Floats, Ints
from bnpost.core.dag_prior import DagPrior
from bnpost.core.errors import warn
from bnpost.core.graph import Dag, padded
from bnpost.core.mixture import Mixture
from bnpost.dags.candidates import CandidateParentSets
from bnpost.dags.local_score import LocalScore
from bnpost.dags.mcmc.chains import SPENT, Chains, edge_share, edge_weights
from bnpost.dags.ranking import neighbourhood, rank
from bnpost.dags.search.orders import explore
from bnpost.families.protocol import Score
from bnpost.families.state import DRAWS, Diagnostics, Learned, Ranking, Setup

# Chains run until they are this close on every edge, or their work is spent. The work, counted
# by the kernel so that a seed repeats, comes to about 15 ms for each draw asked of a chain.
_CLOSE = 0.04
_WORK_PER_DRAW = 3e6
_STRETCHES = 10  # the fewest

# Past any of these the result is doubted.
_APART = 0.1
_R_HAT = 1.05
_AT_EDGE = 0.1

_RANKED = 200
_FEW_DRAWS = 10
_SPREAD = (
    "The posterior is spread so thinly that the leading structures were seldom or never drawn. "
    "Their probabilities have the right ratios, but may all be far too high."
)


def posterior(scorer: Score, setup: Setup, space: DagPrior) -> Learned:
    """Sample DAGs from P(S | D), with chains that start from searches."""
    pool = CandidateParentSets(LocalScore(scorer, space))
    tops = explore(pool, space.least(), walkers=setup.chains, seed=setup.seed, deadline=np.inf)
    chains = Chains(pool, tops, np.random.default_rng([setup.seed, 1]))
    chains.warm_up()
    cut_short = scorer.spent >= SPENT
    kept, shares = _sample(chains, setup.draws or DRAWS, setup.chains)

    edges = np.array([edge_weights(pool, each) for each in shares])
    at_edge = edge_share(pool, shares.mean(axis=0))
    diagnostics = _diagnostics(pool, kept, float(np.ptp(edges, axis=0).max()))
    doubts = _doubts(diagnostics, at_edge)
    for doubt in doubts:
        warn(doubt)
    mixture = _mixture(pool, kept.reshape(-1, pool.size))
    ranking = _ranking(pool.local, mixture, tops)
    rare = ranking.probability.sum() * kept[..., 0].size < _FEW_DRAWS
    notes = (
        f"MCMC drew {kept.shape[1]:,} structures in each of {len(kept)} chains, so every "
        "probability of an edge or a structure is an estimate. The chains differ by at most "
        f"{diagnostics.edge_disagreement:.3f} on an edge.",
        f"The chains chose among {len(pool):,} candidate parent sets, picked from the data and "
        "widened where the chains leaned on them. No variable spent more than "
        f"{at_edge:.1%} of its time on sets that had not been widened."
        + " The budget of work ended the widening."
        * cut_short,
    )
    return Learned(
        method="mcmc",
        mixture=mixture,
        best=Mixture.of(ranking.dags[:1]),
        ranking=ranking,
        edges=np.minimum(edges.mean(axis=0), 1.0),
        diagnostics=diagnostics,
        notes=(*doubts, *notes, *([_SPREAD] if rare else [])),
    )


def _sample(chains: Chains, draws: int, count: int) -> tuple[Ints, Floats]:
    """Return `draws` evenly spaced graphs of each chain, and each chain's time on each set."""
    pool, budget = chains.pool, _WORK_PER_DRAW * draws * count
    # A stretch is short enough for Ctrl-C however many draws are asked for.
    moves, length = (
        pool.size // 2 + 1,
        int(np.clip(4000 // pool.size, 2, -(-draws // _STRETCHES) + 1)),
    )
    kept, shares, work = [], np.zeros((count, len(pool))), 0
    with progress.task("Sampling structures", budget) as advance:
        while True:
            stretch = chains.advance(length, moves)
            kept.append(stretch.kept)
            shares += stretch.shares
            work += stretch.work
            advance(stretch.work)
            if len(kept) * length >= draws and (work >= budget or len(kept) % _STRETCHES == 0):
                edges = [edge_weights(pool, each / len(kept)) for each in shares]
                close = _CLOSE * min(1.0, (DRAWS / draws) ** 0.5)
                if work >= budget or np.ptp(edges, axis=0).max() <= close:
                    break
    spaced = np.linspace(0, len(kept) * length - 1, draws).astype(np.int64)
    return np.concatenate(kept, axis=1)[:, spaced], shares / len(kept)


def _diagnostics(pool: CandidateParentSets, kept: Ints, apart: float) -> Diagnostics:
    sizes = (pool.parents >= 0).sum(axis=1)
    # Equivalent graphs differ by rounding, which R-hat's ranks would take for movement.
    traces = np.array([pool.scores[kept].sum(axis=-1).round(5), sizes[kept].sum(axis=-1)])
    r_hat, ess = diagnose(traces)
    converged = bool(apart <= _APART and r_hat.max() <= _R_HAT)
    return Diagnostics(("log posterior", "number of edges"), traces, r_hat, ess, apart, converged)


def _doubts(diagnostics: Diagnostics, at_edge: float) -> list[str]:
    doubts = []
    if not diagnostics.converged:
        doubts.append(
            f"The chains disagree: by up to {diagnostics.edge_disagreement:.2f} on the probability "
            f"of an edge, with R-hat up to {diagnostics.r_hat.max():.2f}. Treat edge probabilities "
            "and intervals as rough. More draws, constraints or fewer variables may help."
        )
    if at_edge > _AT_EDGE:
        doubts.append(
            "The cases leave so many parent sets plausible that the sampler's candidates do not "
            "cover them, so weak edges may be understated. Constraints(max_parents=...) or "
            "StructurePrior(sparse=True) narrows them."
        )
    return doubts


def _mixture(pool: CandidateParentSets, kept: Ints) -> Mixture:
    graphs, counts = np.unique(kept, axis=0, return_counts=True)
    used, members = np.unique(graphs, return_inverse=True)
    families = tuple(pool.family(index) for index in used)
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
