"""One round of the Gibbs sampler over tables and missing cells, for a given DAG."""

import numpy as np

from bnpost.core.arrays import Bools, Codes, Floats
from bnpost.core.compiled import inner, kernel
from bnpost.missing.circuit import Circuit
from bnpost.missing.completion import Completion, Slots, fill
from bnpost.missing.layout import Layout, normalise, tally
from bnpost.missing.passes import upward
from bnpost.missing.urn import margins, stir


def sweep_work(circuit: Circuit, slots: Slots) -> int:
    """Return the cost of a sweep, in the units of `Circuit.work`."""
    return circuit.work() + slots.counted.size + 10 * len(slots.origin) + 40 * len(slots.gaps)


@inner
def _draw_tables(layout: Layout, counts: Floats, rng: np.random.Generator) -> Floats:
    """Draw log tables given counts, by Gamma(a) = Gamma(a + 1) U^(1/a), which cannot underflow."""
    tables = np.zeros(len(counts))
    for cell, alpha in enumerate(layout.alpha):
        shape = alpha + counts[cell]
        tables[cell] = np.log(rng.standard_gamma(shape + 1)) + np.log(1 - rng.random()) / shape
    normalise(layout, tables)
    return tables


@kernel
def sweeps(
    layout: Layout,
    circuit: Circuit,
    slots: Slots,
    unsettled: Bools,
    completion: Completion,
    counts: Floats,
    times: int,
    rng: np.random.Generator,
) -> tuple[float, Floats, Floats]:
    """Draw tables given `counts`, cells given tables, and cells given each other; `times` over.

    `unsettled` is the circuit's, by slot. Change `completion`, and return the last tables' log
    likelihood and log values (see `upward`), and the new counts.
    """
    likelihood, values = 0.0, counts
    for _ in range(times):
        tables = _draw_tables(layout, counts, rng)
        likelihood, values, shares = upward(circuit, layout.cards, tables)
        fill(circuit, layout.cards, shares, slots, completion, rng)
        counts = circuit.seen.copy()
        tally(layout, completion.codes, completion.weights, unsettled, counts)
        stir_all(layout, slots, completion.codes, counts, rng)
    return likelihood, values, counts


@kernel
def stir_all(
    layout: Layout, slots: Slots, codes: Codes, counts: Floats, rng: np.random.Generator
) -> None:
    """Redraw each variable in the one-case slots, with the tables integrated out."""
    totals = margins(layout, counts)
    for variable in range(len(layout.cards)):
        gaps = slots.gaps[slots.first_gap[variable] : slots.first_gap[variable + 1]]
        if len(gaps):
            stir(layout, variable, gaps, codes, slots.counted, counts, totals, rng)
