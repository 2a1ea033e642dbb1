"""The best structure's posterior in the forms that PyMC and ArviZ take."""

import math
from functools import partial
from typing import Any

import numpy as np

from bnpost.backends import arviz_trees, pymc_models
from bnpost.backends.names import Labels, Names
from bnpost.backends.sticks import Sums
from bnpost.checks.likelihood import MAX_TERMS, Likelihood
from bnpost.core import parallel
from bnpost.core.errors import BnpostError, warn
from bnpost.core.limits import table_shape
from bnpost.families.protocol import Specification
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import ensemble
from bnpost.inference.draws import dirichlet
from bnpost.learning.networks import DrawnPosterior

_CHAINS = 4
MAX_DRAWN_CELLS = 2**27
MAX_MODEL_CELLS = 2**26


def datatree(state: PosteriorState, draws: int, seed: int) -> Any:
    """Draw the tables independently, and lay the draws out as four chains."""
    domain, dag = state.domain, state.learned.ranking.dags[0]
    cells = sum(math.prod(table_shape(domain, *family)) for family in enumerate(dag.parents))
    _refuse_many(draws, cells, "table cells")
    rng, held = np.random.default_rng(seed), ensemble(state, best=True)
    best = held.mixture
    members = rng.choice(len(best), (_CHAINS, draws), p=best.weights)
    tables = [
        dirichlet(held.parameters(family)[best.versions[members, child]], rng)
        for child, family in enumerate(best.members[0])
    ]
    labels = Labels.of(domain, dag)
    return arviz_trees.datatree({labels.table(v): tables[v] for v in labels.order}, labels.coords)


def pymc_model(state: PosteriorState) -> Any:
    """Build the model of the prior and the likelihood, with unseen cells summed out."""
    found = Likelihood.of(state)
    if not found.summed:
        raise BnpostError(
            f"Summing out these missing cells takes more than the limit of {MAX_TERMS:,} terms, "
            "so there is no PyMC model. to_datatree() gives draws of the posterior."
        )
    if (cells := sum(alphas.size for alphas in found.alphas)) > MAX_MODEL_CELLS:
        raise BnpostError(
            f"The tables hold {cells:,} cells; the limit for a PyMC model is {MAX_MODEL_CELLS:,}."
        )
    terms = tuple(found.terms(gap) for gap in found.gaps)
    return pymc_models.model(
        Labels.of(found.domain, found.dag),
        [np.array(alphas) for alphas in found.alphas],
        [found.whole_counts(v) for v in range(len(found.domain))],
        Sums(terms, np.array(list(found.gaps.values()))) if terms else None,
    )


def local_datatree(posterior: DrawnPosterior, draws: int, seed: int) -> Any:
    """Draw the parameters of local models that are not tabular, from each completion in turn."""
    dag, rng, found = posterior.state.learned.ranking.dags[0], np.random.default_rng(seed), {}
    with parallel.single_threaded_blas():
        stated, coords = _stated(posterior)
        sizes = [math.prod(map(len, each.axes().values())) for _, each in stated.values()]
        _refuse_many(draws, sum(sizes), "parameters")
        for v, (names, specification) in stated.items():
            family = v, dag.parents[v]
            # On another completion, the evidence may choose another kind of model.
            first, *others = posterior.versions
            alike = [m for m in others if m.specification(*family).axes() == specification.axes()]
            count = -(-_CHAINS * draws // (1 + len(alike)))
            parts = [each.posterior(*family).draws(count, rng) for each in (first, *alike)]
            values = rng.permutation(np.concatenate(list(map(specification.parameters, parts))))
            found[names] = values[: _CHAINS * draws].reshape(_CHAINS, draws, *values.shape[1:])
    return arviz_trees.datatree(found, coords)


def local_pymc_model(posterior: DrawnPosterior) -> Any:
    """Build the model of the priors and the likelihoods of local models that are not tabular."""
    if posterior.state.learned.completions is not None:
        warn(
            "The PyMC model holds one completion of the missing cells, so it leaves out the doubt "
            "about them. to_datatree() includes that doubt."
        )
    stated, coords = _stated(posterior)
    parts = [partial(specification.declare, names) for names, specification in stated.values()]
    return pymc_models.assembled(coords, parts)


def _stated(
    posterior: DrawnPosterior,
) -> tuple[dict[int, tuple[Names, Specification]], dict[str, list[str]]]:
    """Return each variable's names and specification, and the labels along every axis."""
    dag = posterior.state.learned.ranking.dags[0]
    labels, stated = Labels.of(posterior.state.domain, dag), {}
    coords: dict[str, list[str]] = {}
    for v in labels.order:
        specification = posterior.versions[0].specification(v, dag.parents[v])
        names = labels.local(v, axes := specification.axes())
        stated[v] = names, specification
        coords |= zip(names.dims, axes.values(), strict=True)
    return stated, coords


def _refuse_many(draws: int, size: int, what: str) -> None:
    if size * _CHAINS * draws > MAX_DRAWN_CELLS:
        raise BnpostError(
            f"{_CHAINS} chains of {draws:,} draws of {size:,} {what} pass the limit of "
            f"{MAX_DRAWN_CELLS:,} numbers. At most {MAX_DRAWN_CELLS // size // _CHAINS:,} "
            "draws fit."
        )
