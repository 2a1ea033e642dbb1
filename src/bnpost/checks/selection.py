"""Which rows of a network's tables PyMC samples, and which probabilities are compared."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from bnpost.backends.sticks import Sticks, Sums
from bnpost.checks.claims import cell_log_odds, tested_cells
from bnpost.checks.likelihood import Gap, Likelihood, Row
from bnpost.core.arrays import Floats, Ints

MAX_STICKS = 1000
_CHOSEN_STICKS = 400
_MOST_GAPS = 20
_MOST_NAMED = 40


@dataclass(frozen=True, eq=False)
class Selection:
    """Rows to compare, and rows to sample: those, and all that a sum over unseen cells links."""

    likelihood: Likelihood
    compared: list[Row]
    sampled: list[Row]  # sorted

    @classmethod
    def of(cls, likelihood: Likelihood, most: int, rng: np.random.Generator) -> "Selection":
        """Choose up to `most` rows. If unseen cells link too many, their tables are left out."""
        cards = likelihood.domain.cards
        linked = set().union(
            *(likelihood.rows(likelihood.terms(g).ravel()) for g in likelihood.gaps)
        )
        if sum(cards[child] - 1 for child, _ in linked) > MAX_STICKS:
            likelihood, linked = likelihood.unsummed(), set()
        # A row from each table in turn, and in a table first the rows that have cases.
        queues = []
        for child in rng.permutation(_tables(likelihood)).tolist():
            filled, height = likelihood.filled[child], likelihood.height(child)
            others = rng.choice(height, min(height, most), replace=False)
            rows = np.append(rng.permutation(filled), others[~np.isin(others, filled)])[:most]
            queues.append([(child, row) for row in rows.tolist()])
        chosen = [row for turn in zip_longest(*queues) for row in turn if row][:most]
        sizes = np.cumsum([cards[child] - 1 for child, _ in chosen])
        chosen = chosen[: max(1, int(np.searchsorted(sizes, _CHOSEN_STICKS, side="right")))]
        place = {child: i for i, child in enumerate(likelihood.domain.declared)}
        chosen.sort(key=lambda row: (place[row[0]], row[1]))
        return cls(likelihood, chosen, sorted(linked.union(chosen)))

    @cached_property
    def _numbers(self) -> Ints:
        return self.likelihood.cells(self.sampled)

    def _places(self, cells: Ints) -> Ints:
        """Renumber cells of the whole network as cells of the sampled rows."""
        return np.searchsorted(self._numbers, cells)

    @cached_property
    def cells(self) -> list[int]:
        """The compared cells, as places among the sampled ones."""
        rows = (self._places(self.likelihood.cells([row])) for row in self.compared)
        return [int(row[state]) for row in rows for state in tested_cells(len(row))]

    @cached_property
    def _gaps(self) -> list[Gap]:
        """The commonest sums over hidden variables, which renaming hidden states leaves alone."""
        gaps, hidden = self.likelihood.gaps, self.likelihood.hidden
        summed = [gap for gap in gaps if hidden.intersection(gap.unseen)]
        return sorted(summed, key=lambda gap: -gaps[gap])[:_MOST_GAPS]

    @cached_property
    def names(self) -> list[str]:
        """The compared probabilities: cells, then sums."""
        of, names = self.likelihood, []
        for row in self.compared:
            states = tested_cells(of.domain.cards[row[0]])
            names += [of.spell(row[0], of.given(row) | {row[0]: state}) for state in states]
        for gap in self._gaps:
            factors = (of.spell(child, dict(gap.seen)) for child in gap.children)
            names.append(f"Σ {' '.join(factors)}")
        return names

    def sticks(self) -> Sticks:
        """Return what PyMC is told."""
        of = self.likelihood
        terms = tuple(self._places(of.terms(gap)) for gap in of.gaps)
        rows = [of.row(row) for row in self.sampled]
        return Sticks.of(
            [alphas for alphas, _ in rows],
            [counts for _, counts in rows],
            Sums(terms, np.array(list(of.gaps.values()))) if terms else None,
        )

    def log_odds(self, log_cells: Floats) -> Floats:
        """Turn draws of the sampled cells (last axis) into draws of `names` (first axis)."""
        ends = np.cumsum([self.likelihood.domain.cards[child] for child, _ in self.sampled])
        rows = [cell_log_odds(row) for row in np.split(log_cells, ends[:-1], axis=-1)]
        parts = [np.concatenate(rows, axis=-1)[..., self.cells]]
        for gap in self._gaps:
            terms = self._places(self.likelihood.terms(gap))
            products = sum(log_cells[..., column] for column in terms.T)
            log = np.minimum(np.logaddexp.reduce(products, axis=-1, keepdims=True), -1e-15)
            parts.append(log - np.log(-np.expm1(log)))
        return np.moveaxis(np.concatenate(parts, axis=-1), -1, 0)

    def notes(self) -> list[str]:
        """Say which rows were compared."""
        of, taken = self.likelihood, Counter(child for child, _ in self.compared)
        total = sum(of.height(v) for v, card in enumerate(of.domain.cards) if card > 1)
        if len(self.compared) == total:
            return [f"Every table row was compared with the samples: {total:,} in all."]
        parts = [f"{of.domain.names[v]} {n} of {of.height(v):,}" for v, n in taken.items()]
        if len(parts) > _MOST_NAMED:
            parts = [f"from {len(parts):,} of the {len(of.domain):,} tables"]
        notes = [
            f"Only {len(self.compared):,} of the {total:,} table rows were compared with the "
            f"samples ({', '.join(parts) or 'none'}). The check's table names each of them."
        ]
        if self._gaps:
            notes.append(
                "A hidden variable's states can swap names, so tables that involve one were "
                f"compared through {len(self._gaps)} sums over its states."
            )
        return notes


def _tables(likelihood: Likelihood) -> list[int]:
    """Return the variables whose tables can be compared cell by cell."""
    barred = likelihood.hidden if likelihood.summed else likelihood.blank
    return [
        child
        for child, parents in enumerate(likelihood.dag.parents)
        if 1 < likelihood.domain.cards[child] <= MAX_STICKS
        and not barred.intersection((child, *parents))
    ]
