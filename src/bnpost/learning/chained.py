"""Multiple imputation by chained equations (Rubin, 1987; van Buuren, 2007), for any family.

Each variable with missing cells is fitted to its predictors on the rows that show it, parameters
are drawn, and its cells are drawn from those. Every completion is then learned from on its own,
so the doubt about the cells reaches the intervals.
"""

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Floats
from bnpost.families.protocol import SampledModels

_CHAINS = 4
_WARM_UP = 3
_MOST_KEPT = 4  # of each chain
_PASSES = 3  # over the missing cells, for each draw of the parameters
_SECONDS = 12.0  # estimated, of one core


def completions(models: SampledModels, seed: int) -> Floats:
    """Return the values of the missing cells, indexed [completion, cell], the chains in turn."""
    observed = models.observed
    incomplete = np.flatnonzero(observed.gaps.any(axis=1)).tolist()
    started = models.completed(_from_margins(models, np.random.default_rng([seed, 2])))
    predictors = {v: started.predictors(v) for v in incomplete}
    sweeps = _SECONDS / sum(1e-3 + models.seconds(*family) for family in predictors.items())
    chains = _CHAINS if sweeps >= _CHAINS * (_WARM_UP + 1) else 2
    kept = int(np.clip(sweeps / chains - _WARM_UP, 2, _MOST_KEPT))
    jobs = [(models, predictors, kept, [seed, 3, chain]) for chain in range(chains)]
    with progress.task("Filling in the missing cells"), parallel.single_threaded_blas():
        found = np.array(parallel.run(_chain, jobs))
    return found.swapaxes(0, 1).reshape(chains * kept, -1)


def completed(models: SampledModels, values: Floats) -> SampledModels:
    """Return the models for one completion."""
    observed = models.observed
    positions = observed.positions.copy()
    pieces = np.split(values, observed.gaps.sum(axis=1).cumsum()[:-1])
    positions[observed.gaps] = np.concatenate(
        [support.position(piece) for support, piece in zip(observed.supports, pieces, strict=True)]
    )
    return models.completed(positions)


def _from_margins(models: SampledModels, rng: np.random.Generator) -> Floats:
    observed = models.observed
    positions = observed.positions.copy()
    for column, gaps, support in zip(positions, observed.gaps, observed.supports, strict=True):
        column[gaps] = support.quantile(rng.random(gaps.sum()))
    return positions


def _chain(
    models: SampledModels, predictors: dict[int, tuple[int, ...]], kept: int, seed: list[int]
) -> list[Floats]:
    observed, rng = models.observed, np.random.default_rng(seed)
    positions, gaps, found = _from_margins(models, rng), observed.gaps, []
    for _ in range(_WARM_UP + kept):
        filled = models.completed(positions.copy(), unseen=gaps)
        drawn = {v: filled.posterior(v, each).draws(1, rng) for v, each in predictors.items()}
        for v in [*predictors] * _PASSES:
            parents = [positions[p, gaps[v]][np.newaxis] for p in predictors[v]]
            positions[v, gaps[v]] = drawn[v].sample(parents, rng.random((1, gaps[v].sum())))[0][0]
        values = [observed.supports[v].value(positions[v, gaps[v]]) for v in predictors]
        found.append(np.concatenate(values))
    return found[_WARM_UP:]
