"""The best structure's posterior in the forms that PyMC and ArviZ take."""

import math
from typing import Any

import numpy as np

from bnpost.backends import arviz_trees, pymc_models
from bnpost.backends.names import Labels
from bnpost.backends.sticks import Sums
from bnpost.checks.likelihood import MAX_TERMS, Likelihood
from bnpost.core.errors import BnpostError
from bnpost.core.limits import table_shape
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import ensemble
from bnpost.inference.draws import dirichlet

_CHAINS = 4
MAX_DRAWN_CELLS = 2**27
MAX_MODEL_CELLS = 2**26


def datatree(state: PosteriorState, draws: int, seed: int) -> Any:
    """Draw the tables independently, and lay the draws out as four chains."""
    domain, dag = state.domain, state.learned.ranking.dags[0]
    cells = sum(math.prod(table_shape(domain, *family)) for family in enumerate(dag.parents))
    if cells * _CHAINS * draws > MAX_DRAWN_CELLS:
        raise BnpostError(
            f"{_CHAINS} chains of {draws:,} draws of {cells:,} table cells pass the limit of "
            f"{MAX_DRAWN_CELLS:,} numbers. At most {MAX_DRAWN_CELLS // cells // _CHAINS:,} "
            "draws fit."
        )
    rng, held = np.random.default_rng(seed), ensemble(state, best=True)
    best = held.mixture
    members = rng.choice(len(best), (_CHAINS, draws), p=best.weights)
    tables = [
        dirichlet(held.parameters(family)[best.versions[members, child]], rng)
        for child, family in enumerate(best.members[0])
    ]
    return arviz_trees.datatree(Labels.of(domain, dag), tables)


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
