"""Pack a model into the page, for `assets/ask.js` to answer questions from.

The script gets every member of the mixture: its families' Dirichlet parameters, its weight, and
an order in which to eliminate its variables. It draws the tables itself.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnpost.core.arrays import Floats, Ints
from bnpost.core.domain import Domain
from bnpost.core.graph import Dag
from bnpost.core.mixture import Ensemble, Mixture
from bnpost.display.page import Block, Panel, Paragraph, Section

LEVEL = 0.95
DRAWS = 4000
MAX_STATES = 2000
MAX_NUMBERS = 6_000_000
MAX_BYTES = 5_000_000
MAX_CELLS = 2_000_000  # in the working tables of one network
MAX_WORK = 400_000_000  # cells that one click may visit
FEWER_MEMBERS = 1000


class _TooLargeError(Exception):
    """The model is past a limit. The message says which, for the reader."""


def section(domain: Domain, ensemble: Ensemble, seed: int) -> Section:
    """Return the panel with its instructions, or the reason why it is left out."""
    try:
        blocks = _blocks(domain, ensemble, seed)
    except _TooLargeError as reason:
        text = f"The panel for asking questions is left out, because {reason}."
        blocks = [Paragraph(f"{text} bnpost itself can still be asked, with query.")]
    return Section("Ask the report", blocks)


def _blocks(domain: Domain, ensemble: Ensemble, seed: int) -> list[Block]:
    if sum(domain.cards) > MAX_STATES:
        raise _TooLargeError(
            f"it would have {sum(domain.cards):,} bars (the limit is {MAX_STATES:,})"
        )
    guide = "Choose a state to suppose that you observed it, and every bar moves. Choose it again "
    guide += "to take it back."
    if not ensemble.known:
        guide += f" The dark line on each bar is its {LEVEL:.0%} credible interval."
    small_print = (
        "To observe is to look only at the cases that happen to have a state. To set by "
        "intervention is to force that state on every case, as an experiment would. That reads the "
        "arrows as causes, and assumes that no two variables share a cause that the model lacks."
    )
    try:
        model = _packed(ensemble, seed)
    except _TooLargeError:
        if len(ensemble.mixture) <= FEWER_MEMBERS:
            raise
        model = _packed(replace(ensemble, mixture=_thinned(ensemble.mixture, seed)), seed)
        small_print += (
            f" To stay small and quick, the panel averages over {FEWER_MEMBERS:,} draws from the "
            f"{len(ensemble.mixture):,} networks of the posterior, so a bar may differ from "
            "bnpost's own answer by a few points."
        )
    return [Paragraph(guide), Panel(domain, model), Paragraph(small_print, quiet=True)]


def _thinned(mixture: Mixture, seed: int) -> Mixture:
    """Resample the members systematically."""
    marks = (np.arange(FEWER_MEMBERS) + np.random.default_rng(seed).random()) / FEWER_MEMBERS
    chosen = np.searchsorted(np.cumsum(mixture.weights)[:-1], marks)
    kept, times = np.unique(chosen, return_counts=True)
    return _members(mixture, kept, times / FEWER_MEMBERS)


def _members(mixture: Mixture, kept: Ints, weights: Floats) -> Mixture:
    return replace(
        mixture, members=mixture.members[kept], versions=mixture.versions[kept], weights=weights
    )


def _packed(ensemble: Ensemble, seed: int) -> dict[str, object]:
    # Heavy members first and chains mixed, so that the bars are about right before the end.
    shuffled = np.random.default_rng(seed).permutation(len(ensemble.mixture))
    turn = shuffled[np.argsort(-ensemble.mixture.weights[shuffled], kind="stable")]
    mixture = _members(ensemble.mixture, turn, ensemble.mixture.weights[turn])
    draws = 0 if ensemble.known else DRAWS
    orders = _orders(mixture, ensemble.cards, draws)
    numbers, starts = _numbers(replace(ensemble, mixture=mixture))
    used, members = np.unique(mixture.members, return_inverse=True)
    arrays = {
        "numbers": _text(numbers, "<f8"),
        "weights": _text(mixture.weights, "<f8"),
        "members": _text(members, "<i4"),
        "starts": _text(starts, "<i4"),
        "orders": _text(orders, "<i4"),
    }
    if (size := sum(map(len, arrays.values()))) > MAX_BYTES:
        raise _TooLargeError(f"it would add {size / 1e6:,.0f} MB to this file")
    scopes = [[*map(int, mixture.families[f][1]), int(mixture.families[f][0])] for f in used]
    settings = {"draws": draws, "level": LEVEL, "seed": seed % 2**31}
    return {"cards": ensemble.cards, "families": scopes, **settings, **arrays}


def _numbers(ensemble: Ensemble) -> tuple[Floats, Ints]:
    """Lay the tables end to end, each once, and say where those of each member start."""
    mixture = ensemble.mixture
    starts = np.empty_like(mixture.members)
    tables, end = [], 0
    for family in np.unique(mixture.members).tolist():
        child = mixture.families[family][0]
        users = mixture.members[:, child] == family
        versions, which = np.unique(mixture.versions[users, child], return_inverse=True)
        tables.append(ensemble.parameters(family)[versions].ravel())
        starts[users, child] = end + which * (tables[-1].size // len(versions))
        if (end := end + tables[-1].size) > MAX_NUMBERS:
            raise _TooLargeError(f"the model's tables hold more than {MAX_NUMBERS:,} numbers")
    return np.concatenate(tables), starts


def _orders(mixture: Mixture, cards: Sequence[int], draws: int) -> Ints:
    """Choose each member's order of elimination, unless a click would be too much work."""
    known: dict[Dag, tuple[list[int], int]] = {}
    orders, work = [], 0.0
    for member, weight in enumerate(mixture.weights):
        dag = mixture.dag(member)
        if dag not in known:
            known[dag] = _order(dag, cards)
        order, cells = known[dag]
        work += cells * (1 + weight * draws)
        if cells > MAX_CELLS or work > MAX_WORK:
            raise _TooLargeError(
                "the variables are so tightly linked that a browser would take too long to answer"
            )
        orders.append(order)
    return np.array(orders)


def _order(dag: Dag, cards: Sequence[int]) -> tuple[list[int], int]:
    """Eliminate the variable with the smallest table first. Return the order, and all the cells."""
    near = [{v} for v in range(len(dag))]
    for child, parents in enumerate(dag.parents):
        for v in (*parents, child):
            near[v].update(parents, (child,))
    sizes = {v: math.prod(cards[u] for u in scope) for v, scope in enumerate(near)}
    order, cells = [], 0
    while sizes:
        order.append(gone := min(sizes, key=sizes.__getitem__))
        cells += sizes.pop(gone)
        for v in near[gone] - {gone}:
            near[v] = (near[v] | near[gone]) - {gone}
            sizes[v] = math.prod(cards[u] for u in near[v])
    return order, cells


def _text(array: NDArray[Any], layout: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(layout).tobytes())).decode()
