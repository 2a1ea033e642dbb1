"""The exact posterior over structures, and the proven best structure."""

from typing import NamedTuple

from bnpost.learning import enumeration
from bnpost.records.belief import Learned
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.priors import TablePrior
from bnpost.records.space import Space
from bnpost.scores import Scorer


class Cost(NamedTuple):
    """An estimate from the size of a problem."""

    seconds: float
    bytes: float


def cost(cases: Cases, prior: TablePrior, space: Space) -> Cost:
    """Estimate what `posterior` needs."""
    return Cost(0.1, 1e7) if len(space) <= enumeration.MAX_VARIABLES else Cost(1e9, 1e12)


def optimum_cost(cases: Cases, prior: TablePrior, space: Space) -> Cost:
    """Estimate what `optimum` needs."""
    return cost(cases, prior, space)


def optimum(cases: Cases, prior: TablePrior, space: Space) -> Dag:
    """Return the most probable DAG."""
    return enumeration.posterior(Scorer(cases, prior), space).ranking.dags[0]


def posterior(
    cases: Cases, prior: TablePrior, space: Space, *, draws: int | None, seed: int
) -> Learned:
    """Return the posterior over all allowed DAGs."""
    assert len(space) <= enumeration.MAX_VARIABLES
    return enumeration.posterior(Scorer(cases, prior), space)
