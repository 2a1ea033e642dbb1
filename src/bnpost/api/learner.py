"""One call from cases to a posterior, for those who learn many times with the same options."""

from collections.abc import Callable
from functools import partial

from bnpost.api.learn import fit, learn
from bnpost.api.posterior import Posterior
from bnpost.core.cases import Cases
from bnpost.core.errors import BnpostError
from bnpost.core.knowledge import Constraints, StructurePrior
from bnpost.families.protocol import Prior


def learner(
    structure: object,
    prior: Prior | None,
    constraints: Constraints | None,
    structure_prior: StructurePrior | None,
    method: str,
    seed: int,
) -> Callable[[Cases], Posterior]:
    """Return `fit` if there is a structure and `learn` if not, with these options."""
    if structure is None:
        return partial(
            learn,
            prior=prior,
            constraints=constraints,
            structure_prior=structure_prior,
            method=method,
            seed=seed,
        )
    if constraints is not None or structure_prior is not None or method != "auto":
        raise BnpostError(
            "With structure= no structure is learned, so constraints, structure_prior and method "
            "have no use. Drop them, or drop structure."
        )
    return partial(fit, structure, prior=prior, seed=seed)
