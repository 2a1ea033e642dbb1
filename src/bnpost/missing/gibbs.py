"""The posterior over one DAG's tables, by Gibbs sampling from the modes that EM found."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpost.core import parallel, progress
from bnpost.core.arrays import Bools, Floats, Ints
from bnpost.core.errors import BnpostError
from bnpost.families.state import Diagnostics, Setup
from bnpost.missing.circuit import Circuit, never_seen
from bnpost.missing.completion import Completion, Slots
from bnpost.missing.em import Estimate
from bnpost.missing.label_switching import Labels
from bnpost.missing.layout import Layout, tally
from bnpost.missing.sweep import sweep_work, sweeps
from bnpost.missing.verdict import judge

_LIGHT = 16  # a row of up to this many cases is sampled case by case
_FEWEST_DRAWS, _MOST_DRAWS = 200, 1000  # per chain, unless the user says
_WATCHED = 24
# In units of `Circuit.work`: the least for a draw, the most for a job, and the aim for a run.
_DRAW, _JOB, _RUN = 1e4, 1e8, 6e8


class Sample(NamedTuple):
    """The counts of each completion that was kept, with the axes (draw, cell)."""

    counts: Floats
    diagnostics: Diagnostics


@dataclass(frozen=True, eq=False)
class _Sampler:
    layout: Layout
    circuit: Circuit
    slots: Slots
    unsettled: Bools
    blank: Completion
    labels: Labels
    watched: Ints  # places among the circuit's log values

    def run(
        self, counts: Floats, draws: int, thin: int, seed: np.random.SeedSequence
    ) -> tuple[Floats, Floats]:
        """Go on from `counts`. Return each draw's counts, and its likelihood and watched values."""
        rng, completion = np.random.default_rng(seed), self.blank.copy()
        kept, traces = np.empty((draws, len(counts))), np.empty((draws, 1 + len(self.watched)))
        for draw in range(draws):
            traces[draw, 0], values, counts = sweeps(
                self.layout, self.circuit, self.slots, self.unsettled, completion, counts, thin, rng
            )
            if self.labels.profiles:
                self.labels.align(completion)
                counts = self.circuit.seen.copy()
                tally(self.layout, *completion, self.unsettled, counts)
            kept[draw], traces[draw, 1:] = counts, values[self.watched]
        return kept, traces


def sample(found: Estimate, setup: Setup, room: int, share: float = 1.0) -> Sample:
    """Run the chains, and run them on with longer strides while they disagree and it is cheap.

    At most `room` counts are kept. `share` scales the effort down for a minor structure.
    """
    seeds = np.random.SeedSequence(setup.seed)
    sampler = _sampler(found, setup, np.random.default_rng(seeds.spawn(1)[0]))
    work = sweep_work(sampler.circuit, sampler.slots)
    wanted = setup.draws or np.clip(_RUN / (work * setup.chains), _FEWEST_DRAWS, _MOST_DRAWS)
    wanted = max(int(wanted * share), min(int(wanted), _FEWEST_DRAWS))
    draws = min(wanted, _draws_that_fit(found, setup, room))
    thin = max(int(_DRAW / work), wanted // draws)
    modes = [found.modes[chain % len(found.modes)] for chain in range(setup.chains)]
    states = [found.expected_counts(mode) for mode in modes]
    while True:
        counts, traces = _advance(sampler, states, draws, thin, seeds)
        diagnostics = judge(_watched(found, counts, traces))
        thin *= 4
        longer = work * thin * draws * setup.chains
        if diagnostics.converged or longer > 8 * _RUN * share or draws * setup.chains < 200:
            return Sample(counts.reshape(-1, counts.shape[-1]), diagnostics)
        states = list(counts[:, -1].copy())


def _sampler(found: Estimate, setup: Setup, rng: np.random.Generator) -> _Sampler:
    cases, layout, circuit = found.cases, found.layout, found.circuit
    slots = Slots.of(cases, found.kept, _LIGHT)
    unsettled, first = circuit.unsettled[slots.origin], Completion.blank(cases, slots)
    sweeps(layout, circuit, slots, unsettled, first, found.expected_counts(found.modes[0]), 1, rng)
    # A hidden variable's tables may wander for ever. What they say of the seen cases may not.
    heaviest = np.argsort(-circuit.ends, kind="stable")[: 8 * bool(never_seen(cases))]
    watched = circuit.sums[heaviest[circuit.ends[heaviest] > 0]]
    labels = Labels.of(cases, setup.prior, first)
    return _Sampler(layout, circuit, slots, unsettled, first, labels, watched)


def _draws_that_fit(found: Estimate, setup: Setup, room: int) -> int:
    cells = len(found.layout.alpha)
    if (draws := room // (cells * setup.chains)) < 4:
        largest = found.cases.domain.names[np.diff(found.layout.start).argmax()]
        raise BnpostError(
            f"With missing cells the tables are held once per draw, and their {cells:,} cells "
            f"would not fit in memory. Give {largest!r} fewer parents, or merge states."
        )
    return draws


def _advance(
    sampler: _Sampler, states: list[Floats], draws: int, thin: int, seeds: np.random.SeedSequence
) -> tuple[Floats, Floats]:
    """Warm each chain up and draw from it, in short jobs. The axes are (chain, draw, ...)."""
    total = draws + draws // 5
    at_once = max(1, int(_JOB / (thin * sweep_work(sampler.circuit, sampler.slots))))
    counts = np.empty((len(states), total, len(states[0])))
    traces = np.empty((len(states), total, 1 + len(sampler.watched)))
    with progress.task("Sampling the missing cells", total) as advance:
        for done in range(0, total, at_once):
            size = min(at_once, total - done)
            jobs = [(state, size, thin, *seeds.spawn(1)) for state in states]
            for chain, result in enumerate(parallel.run(sampler.run, jobs)):
                counts[chain, done : done + size], traces[chain, done : done + size] = result
            states = list(counts[:, done + size - 1])
            advance(size)
    return counts[:, -draws:], traces[:, -draws:]


def _watched(found: Estimate, counts: Floats, traces: Floats) -> dict[str, Floats]:
    """Pick the likelihood, and the count that varies most in each table with no hidden variable."""
    domain, layout, hidden = found.cases.domain, found.layout, set(never_seen(found.cases))
    watched = {"the log likelihood": traces[..., 0]}
    for i in range(1, traces.shape[-1]):
        watched[f"the log probability of common pattern {i}"] = traces[..., i]
    spread = np.sqrt(counts + 1).var(axis=(0, 1))
    tables = [(layout.table(spread, child), child) for child in range(len(domain))]
    for table, child in sorted(tables, key=lambda each: -each[0].max())[:_WATCHED]:
        family = (*found.dag.parents[child], child)
        trace = counts[..., layout.start[child] + table.argmax()]
        if hidden.isdisjoint(family) and np.ptp(trace):
            codes = zip(family, np.unravel_index(table.argmax(), table.shape), strict=True)
            cell = (f"{domain.names[v]}={domain.variables[v].states[code]}" for v, code in codes)
            watched[f"the count of {', '.join(cell)}"] = trace
    return watched
