"""Learn a table's bins again from some of its cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Codes, Floats
from bnpost.core.cases import Cases, Rows
from bnpost.core.domain import Domain
from bnpost.io.tables.batches import ordered_rows
from bnpost.io.tables.coding import Coder
from bnpost.io.tables.deciding import DEFAULT_BINS, decide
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

    def rows(self) -> Rows:
        """Return the rows in their own order, coded as in the whole table."""
        return ordered_rows(self.table, self.whole.domain, self.whole.reading, ())[0]

    def refit(self, codes: Codes, weights: Floats) -> tuple[Domain, Codes]:
        """Learn the bins from rows with these counts, and code every row by them."""
        if not self.loose:
            return self.whole.domain, codes
        variables, codes = list(self.whole.domain.variables), codes.copy(order="K")
        reading = self.table.settled(self.whole.reading)
        for i, count in self.loose.items():
            old = variables[i]
            if not len(seen := np.flatnonzero((weights > 0) & (codes[:, i] != old.blank))):
                continue  # With no case to learn from, any bins give the same answers.
            part, plan = self.table.take(seen), Plan(reading, bins={old.name: count})
            new = decide(part.column(old.name), weights[seen], plan, part).variable or old
            if old.missing_as_state:
                new = replace(new, states=(*new.states, old.states[-1]), missing_as_state=True)
            variables[i] = new
            codes[:, i] = Coder(self.table, reading).codes(self.table.column(old.name), new)
        return replace(self.whole.domain, variables=tuple(variables)), codes
