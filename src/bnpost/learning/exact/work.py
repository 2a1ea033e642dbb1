"""What the exact method costs, and how its long passes are run.

Estimates are formulas in the size of the problem, never clock readings, so the same problem always
gets the same method. They are for two ordinary cores.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnpost.learning.enumeration import MAX_VARIABLES
from bnpost.records.cases import Cases
from bnpost.records.limits import MAX_TABLE_CELLS
from bnpost.records.priors import NetworkPrior, TablePrior
from bnpost.records.space import Space
from bnpost.support import parallel, progress
from bnpost.support.errors import BnpostError

MAX_SECONDS = 3600
MAX_BYTES = 8 * 2**30
JOB_SECONDS = 0.05
# Jobs between two reports of progress.
_BATCH = 64
# Past this many variables an estimate is astronomical.
_HOPELESS = 40


class Cost(NamedTuple):
    """An estimate from the size of a problem."""

    seconds: float
    bytes: float


def cost(cases: Cases, prior: TablePrior, space: Space) -> Cost:
    """Estimate what the exact posterior needs.

    The passes over 3ⁿ terms are several times quicker than this if the cases show clear
    dependences, and several times slower if they show none.
    """
    best, size = optimum_cost(cases, prior, space), len(space)
    if not MAX_VARIABLES < size <= _HOPELESS:
        return best
    seconds = 1.0 + 2.5e-9 * 3.0**size + 2e-9 * size**2 * 2.0**size
    return Cost(best.seconds + seconds, best.bytes + 4 * size * 2.0**size)


def optimum_cost(cases: Cases, prior: TablePrior, space: Space) -> Cost:
    """Estimate what the proof of the best structure needs."""
    size, rows = len(space), len(cases.weights)
    if size > _HOPELESS:
        return Cost(math.inf, math.inf)
    if size <= MAX_VARIABLES:
        return Cost(0.1, 1e8)
    scoring = len(passes(cases)) * scoring_seconds(cases, prior, space)
    by_row = 40 * size + 8 * max(cases.domain.cards)
    return Cost(
        0.2 + scoring + 5e-10 * size**2 * 2.0**size,
        2e8 + (4 * size + 40) * 2.0**size + by_row * rows,
    )


def refuse_excess(estimate: Cost, size: int, what: str, instead: str) -> None:
    """Refuse work that is past the limits, with its estimate."""
    if estimate.seconds <= MAX_SECONDS and estimate.bytes <= MAX_BYTES:
        return
    needs = (
        f"about {estimate.seconds / 3600:,.1f} hours and {estimate.bytes / 2**30:,.1f} GiB"
        if math.isfinite(estimate.seconds)
        else "more time and memory than any computer has"
    )
    raise BnpostError(
        f"{what} on {size} variables would need {needs}; the limits are 1 hour and "
        f"{MAX_BYTES // 2**30} GiB. Use method={instead!r}, or fewer variables."
    )


def passes(cases: Cases) -> list[list[int]]:
    """Group the variables whose tables learn from the same rows. Each group takes a pass."""
    groups: dict[bytes, list[int]] = {}
    for child in range(len(cases.domain)):
        rows = b"" if cases.intervened is None else cases.intervened[:, child].tobytes()
        groups.setdefault(rows, []).append(child)
    return list(groups.values())


def scoring_seconds(cases: Cases, prior: TablePrior, space: Space) -> float:
    """Estimate one pass over the sets of variables, taking each variable's states as typical."""
    size, rows = len(space), len(cases.weights)
    card = math.exp(np.log(cases.domain.cards).mean())
    choices = Counter(space.allowed.sum(axis=0).tolist())
    seconds = 0.0
    for members in range(1, space.max_parents + 2):
        if (cells := card**members) > MAX_TABLE_CELLS:
            break
        families = sum(
            n * math.comb(each, members - 1) + n * math.comb(each, members)
            for each, n in choices.items()
        )
        sets = min(math.comb(size, members), families)
        if isinstance(prior, NetworkPrior):
            seconds += sets * (5e-5 * size + 5e-9 * members * rows + 2e-8 * cells)
        else:
            # A set's entries also tell apart the variables after its last, size / members or so.
            entries = cells * card ** min(2 * size / members - 2, _HOPELESS)
            seconds += sets * (3e-7 + 4e-9 * min(rows, entries))
    return seconds


def run(
    label: str, function: Callable[..., object], waves: Sequence[list[tuple[Any, ...]]]
) -> None:
    """Run each wave of jobs on this machine's threads, once the one before has finished."""
    with progress.task(label, sum(map(len, waves))) as advance:
        for wave in waves:
            for start in range(0, len(wave), _BATCH):
                advance(len(parallel.run_here(function, wave[start : start + _BATCH])))
