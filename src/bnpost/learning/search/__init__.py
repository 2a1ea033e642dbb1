"""Finding one good structure."""

import math
import time
from dataclasses import dataclass

from bnpost.backends.pgmpy_search import pass_seconds
from bnpost.learning import exact
from bnpost.learning.local import Local
from bnpost.learning.pool import Pool
from bnpost.learning.search.climb import climb
from bnpost.learning.search.orders import explore
from bnpost.records.cases import Cases
from bnpost.records.graph import Dag
from bnpost.records.priors import TablePrior
from bnpost.records.space import Space
from bnpost.scores import Scorer

METHODS = ("auto", "exact", "orders", "hill-climb")

# Estimated seconds that "auto" gives to the exact optimum, and to one pass of pgmpy's climb.
_EXACT_SECONDS = 1.0
_PASS_SECONDS = 1.0
_RESTARTS = 3


@dataclass(frozen=True)
class Found:
    """A search's best graph, and what to know about it."""

    dag: Dag
    notes: tuple[str, ...]


def find(
    cases: Cases,
    prior: TablePrior,
    space: Space,
    *,
    method: str = "auto",
    seed: int,
    start: Dag | None = None,
    time_limit: float | None = None,
    restarts: int | None = None,
) -> Found:
    """Search complete cases for the most probable structure. `start` must be allowed."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    restarts = _RESTARTS if restarts is None else restarts
    start = start or space.least()
    if method == "exact":
        return Found(exact.optimum(cases, prior, space), space.notes)

    local = Local(Scorer(cases, prior), space)
    notes = []
    budget = min(_EXACT_SECONDS, math.inf if time_limit is None else time_limit)
    proven = method == "auto" and exact.optimum_cost(cases, prior, space).seconds <= budget
    if proven:
        dag = exact.optimum(cases, prior, space)
    elif method == "hill-climb":
        dag = climb(local, start, restarts=restarts, seed=seed, deadline=deadline)[0]
        notes.append("Hill climbing found this structure; a better one may exist.")
    else:
        dag = explore(Pool(local), start, walkers=restarts + 1, seed=seed, deadline=deadline)[0]
        notes.append(
            "A search over orders, with candidate parents chosen from the data, found this "
            "structure; a better one may exist."
        )
    if method == "auto" and pass_seconds(dag) <= _PASS_SECONDS:
        dag = climb(local, dag, restarts=0, seed=seed, deadline=deadline)[0]
    elif method == "auto" and not proven:
        notes.append("pgmpy's closing hill climb was skipped: one pass would outlast the search.")
    if not proven and time.monotonic() >= deadline:
        notes.append(f"The time limit of {time_limit:g} s ended the search early.")
    return Found(dag, (*notes, *space.notes))
