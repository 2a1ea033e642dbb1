"""Learn a table's bins again from some of its cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Codes, Floats
from bnpost.core.cases import Cases, Rows
from bnpost.core.domain import Domain
from bnpost.core.numbers import nearest
from bnpost.io.tables.batches import ordered_rows
from bnpost.io.tables.cutting import by_quantiles
from bnpost.io.tables.deciding import DEFAULT_BINS
from bnpost.io.tables.plan import Plan
from bnpost.io.tables.table import SourceTable


@dataclass(frozen=True, eq=False)
class Refitter:
    """A table, the cases that `plan` made of all of it, and a variable whose bins must stay."""

    table: SourceTable
    plan: Plan
    whole: Cases
    fixed: int

    @cached_property
    def loose(self) -> dict[int, int]:
        """The variables whose bins came from the cases, and how many bins each was to have."""
        rules = {
            i: self.plan.bins.get(variable.name, DEFAULT_BINS)
            for i, variable in enumerate(self.whole.domain.variables)
            if variable.bins and i != self.fixed and variable.name not in self.plan.known
        }
        return {i: rule for i, rule in rules.items() if isinstance(rule, int)}

    @cached_property
    def _rows(self) -> Rows:
        return ordered_rows(self.table, self.whole.domain, self.whole.reading, ())[0]

    def rows(self) -> Rows:
        """Return the rows in their own order, coded as in the whole table."""
        return self._rows

    def refit(self, codes: Codes, weights: Floats) -> tuple[Domain, Codes]:
        """Learn the bins from rows with these counts, and code every row by them."""
        variables, codes = list(self.whole.domain.variables), codes.copy(order="K")
        for i, count in self.loose.items():
            old, values = variables[i], self._rows.raw[variables[i].name]
            known = ~np.isnan(values)
            if not (old.bins and weights[known].any()):
                continue  # With no case to learn from, any bins give the same answers.
            bins = by_quantiles(values[known], weights[known], count, old.bins.kind)
            states = (*bins.labels(), *old.states[len(old.bins.cuts) + 1 :])
            variables[i] = new = replace(old, states=states, bins=bins)
            codes[:, i] = np.where(known, nearest(new, values), new.blank)
        return replace(self.whole.domain, variables=tuple(variables)), codes
