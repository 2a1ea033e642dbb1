"""Sample table rows with PyMC, from their priors and their likelihood alone.

`pm.Dirichlet` holds probabilities, which underflow when a pseudo-count is small, and NUTS then
mixes badly with no divergence to warn of it. So the model is written on the log odds of sticks.
Every number enters as `pm.Data`, so problems of one size share the code that Numba keeps on disk.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaln

from bnpost.backends.pymc_session import quiet_pymc
from bnpost.backends.sticks import Sticks, Sums
from bnpost.core import progress
from bnpost.core.arrays import Floats

CHAINS = 4
# Work is counted in leapfrog steps of a small model, each some 70 microseconds. A model of this
# many sticks, or factors in its sums, takes twice as long.
_STEP_STICKS, _STEP_FACTORS = 400, 4000
_STEPS_PER_DRAW = 60  # what each chain may spend, warm-up included, on each draw that is asked for
_LEAST_DRAWS = 20


@dataclass(frozen=True, eq=False)
class Samples:
    """NUTS draws of each cell's log probability, with the axes (chain, draw, cell)."""

    log_cells: Floats
    divergences: int
    wanted: int  # the draws that were asked for

    @property
    def notes(self) -> tuple[str, ...]:
        """Say how the draws were made."""
        chains, draws, _ = self.log_cells.shape
        made = (
            f"PyMC was given the prior and the likelihood, and ran {chains} chains of {draws:,} "
            f"draws by NUTS. Divergent steps: {self.divergences:,}."
        )
        cut = (
            f"The chains stopped short of {self.wanted:,} draws, because their steps were too "
            "costly. A larger draws= lets them work for longer."
        )
        return (made, cut) if draws < self.wanted else (made,)


def sample(sticks: Sticks, *, draws: int, rng: np.random.Generator) -> Samples:
    """Run NUTS (Hoffman and Gelman, 2014) in this process."""
    if sticks.sums is None:
        # The sticks are independent and near unit scale, and a step's cost is mostly Python's.
        # So the chains, each from its own start, move as one vector.
        together = Sticks(sticks.sizes * CHAINS, *np.tile([sticks.prior, sticks.counts], CHAINS))
        # Short trajectories do, unless a stick with next to no weight on either side has a cusp.
        smooth = (sticks.prior + sticks.counts).max(axis=0).min() >= 0.5
        tune, depth = (150, 3 if len(sticks) <= 100 else 4) if smooth else (300, 7)
        z, divergences = _chains(together, 1, tune, draws, depth, rng)
        z = z[0].reshape(-1, CHAINS, len(sticks)).swapaxes(0, 1)
    else:
        z, divergences = _chains(sticks, CHAINS, 700, draws, 7, rng)
    log_odds = _log_odds(z, _coordinates(sticks), lambda x: np.logaddexp(0, x))
    return Samples(sticks.log_cells(log_odds), divergences, draws)


def _chains(
    sticks: Sticks, chains: int, tune: int, draws: int, depth: int, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Return draws (chain, draw, stick) and the divergences. Costly chains end early."""
    factors = 0 if sticks.sums is None else sum(terms.size for terms in sticks.sums.terms)
    cost = 1 + len(sticks) / _STEP_STICKS + factors * np.mean(sticks.sizes) / 2 / _STEP_FACTORS
    budget = _STEPS_PER_DRAW * max(draws, 1000) * CHAINS / chains / cost
    with (
        progress.task("Sampling with PyMC", chains * (tune + draws)) as advance,
        quiet_pymc() as pm,
    ):
        model = _model(pm, sticks, _coordinates(sticks))
        origin = {"z": np.zeros(len(sticks))}
        gradient = model.logp_dlogp_function(ravel_inputs=True, initial_point=origin, mode="NUMBA")
        z, divergences = np.empty((chains, draws, len(sticks))), 0
        # `pm.sample` would swallow Ctrl-C and compile three more functions, so we take the steps.
        for chain, stream in enumerate(rng.spawn(chains)):
            point = {"z": stream.uniform(-2, 2, len(sticks))}
            nuts = pm.NUTS(
                model=model,
                logp_dlogp_func=gradient,
                initial_point=point,
                rng=stream,
                target_accept=0.85,
                max_treedepth=depth,
                early_max_treedepth=min(depth, 6),
            )
            draw, steps = -tune, 0
            while draw < draws and (steps < budget or draw < _LEAST_DRAWS):
                if draw == 0 or (draw < 0 and steps > budget / 2):
                    nuts.stop_tuning()
                    draw = 0
                point, (stats,) = nuts.step(point)
                if draw >= 0:
                    z[chain, draw] = point["z"]
                    divergences += bool(stats["diverging"])
                draw, steps = draw + 1, steps + stats["tree_size"]
                advance(1)
            draws = draw
    return z[:, :draws], divergences


def log_evidence(sticks: Sticks, starts: Floats, rng: np.random.Generator) -> tuple[float, float]:
    """Estimate the log probability of the cases in sequence by SMC, with its standard error.

    `starts` are draws of the sticks' log odds from the prior, with the axes (run, particle, stick).
    """
    runs, particles, _ = starts.shape
    shape = _coordinates(sticks)
    shape[2:] = 0  # Without the stretch, the coordinates are easy to invert.
    with progress.task("Estimating an evidence with PyMC"), quiet_pymc() as pm:
        trace = pm.sample_smc(
            particles,
            model=_model(pm, sticks, shape),
            start=[{"z": (start - shape[0]) / shape[1]} for start in starts],
            chains=runs,
            cores=1,
            random_seed=rng,
            progressbar=False,
            compute_convergence_checks=False,
            return_inferencedata=False,
            compile_kwargs={"mode": "NUMBA"},
        )
    stages = trace.report.log_marginal_likelihood  # NaN at every stage of a run but its last
    estimates = np.array([run[-1] for run in stages])
    # With perfect mixing each stage adds 1 / particles to the variance. Allow four times that.
    variance = max(4 * max(map(len, stages)) / particles, estimates.var(ddof=1) / runs)
    return float(estimates.mean()), float(np.sqrt(variance))


def _coordinates(sticks: Sticks) -> Floats:
    """Choose each stick's centre, scale, and stretch of the left and of the right tail.

    They only set the units in which the sampler moves. The density carries their Jacobian, so
    any choice gives the same posterior.
    """
    weight = sticks.prior + sticks.counts
    bulk = np.maximum(weight, 1)
    stretch = 1 / weight - 1 / bulk
    scale = np.sqrt((1 / bulk).sum(axis=0))
    # Put the density's steep side where the stretch has faded, or steps would diverge on it.
    shift = scale * (np.log1p(stretch[1]) - np.log1p(stretch[0]))
    return np.array([np.log(bulk[0] / bulk[1]) + shift, scale, *stretch])


def _log_odds(z: Any, shape: Any, softplus: Any) -> Any:
    return shape[0] + shape[1] * z - shape[2] * softplus(-z) + shape[3] * softplus(z)


def _model(pm: Any, sticks: Sticks, coordinates: Floats) -> Any:
    import pytensor.tensor as pt

    def data(name: str, rows: Floats) -> list[Any]:
        return [pm.Data(f"{name}_{i}", np.ascontiguousarray(row)) for i, row in enumerate(rows)]

    def log_sticks(z: Any, shape: Any) -> tuple[Any, Any]:
        odds = _log_odds(z, shape, pt.softplus)
        return -pt.softplus(-odds), -pt.softplus(odds)

    def log_prior(z: Any, alpha: Any, beta: Any, constant: Any, *shape: Any) -> Any:
        this, later = log_sticks(z, shape)
        jacobian = shape[1] + shape[2] * pt.sigmoid(-z) + shape[3] * pt.sigmoid(z)
        return alpha * this + beta * later - constant + pt.log(jacobian)

    def origin(z: Any, size: Any, alpha: Any, *rest: Any) -> Any:
        return pt.zeros_like(alpha)

    with pm.Model(model=None, check_bounds=False) as model:
        shape = data("shape", coordinates)
        prior = data("prior", np.array([*sticks.prior, betaln(*sticks.prior)]))
        z = pm.CustomDist(
            "z",
            *prior,
            *shape,
            logp=log_prior,
            support_point=origin,
            signature="(),(),(),(),(),(),()->()",
        )
        this, later = log_sticks(z, shape)
        counts = data("counts", sticks.counts)
        pm.Potential("seen", counts[0] * this + counts[1] * later)
        if sticks.sums is not None:
            pm.Potential("summed", _summed(pm, sticks.sizes, sticks.sums, this, later))
    return model


def _summed(pm: Any, sizes: tuple[int, ...], sums: Sums, this: Any, later: Any) -> Any:
    """Return the log likelihood of the parts of cases whose unseen cells are summed out."""
    import pytensor.tensor as pt

    # A cell's probability is its own stick times the complements of the earlier ones in its row.
    count = sum(sizes) - len(sizes)
    factors: list[list[int]] = []
    for row, size in enumerate(sizes):
        first = len(factors) - row
        for state in range(size):
            own = [first + state] if state < size - 1 else []
            factors.append([*range(count + first, count + first + state), *own])
    products = [
        [factor for cell in completion for factor in factors[cell]]
        for terms in sums.terms
        for completion in terms
    ]
    lengths = np.array([len(terms) for terms in sums.terms])
    places = np.arange(lengths.max())
    real = places < lengths[:, None]
    # Sums of fewer completions are padded with terms of probability zero.
    padded = np.where(real, (lengths.cumsum() - lengths)[:, None] + places, 0)

    logs = pt.concatenate([this, later])[pm.Data("factors", np.concatenate(products))]
    owners = np.repeat(np.arange(len(products)), [len(product) for product in products])
    completions = pm.Data("blank", np.zeros(len(products)))[pm.Data("owners", owners)].inc(logs)
    terms = completions[pm.Data("padded", padded)] + pm.Data("padding", np.where(real, 0, -1e300))
    return pm.Data("weights", sums.weights) * pt.logsumexp(terms, axis=1)
