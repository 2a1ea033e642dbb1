"""The engine for tables: every question is answered by variable elimination."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from bnpost.core.arrays import Floats
from bnpost.core.cases import Rows
from bnpost.core.finding import Finding
from bnpost.core.model import Model
from bnpost.core.support import Support
from bnpost.queries import diagnosis, elimination, prediction
from bnpost.queries.context import QueryContext
from bnpost.queries.question import Engine, Sweep
from bnpost.results.answer import Answer


@dataclass(frozen=True, eq=False)
class Elimination(QueryContext, Engine):
    """A question put to a network's tables, or to a posterior over tables."""

    model: Model | None = None  # if the tables are known
    measured = False

    def support(self, v: int) -> Support:
        """Return a variable's states."""
        return Support.of_states(self.domain.variables[v])

    def query(self, ids: tuple[int, ...], method: str, samples: int) -> Answer:
        """Answer exactly, or by likelihood weighting."""
        if method == "exact":
            return elimination.exact(self, ids, self.model)
        return elimination.weighted(self, ids, samples)

    def sweep(self, target: int, v: int, settings: Sequence[Finding], *, causal: bool) -> Sweep:
        """Answer at several states of a variable, in one elimination."""
        return elimination.sweep(self, target, v, [each.codes[0] for each in settings], causal)

    def predict(self, rows: Rows, target: int, with_bounds: bool) -> pd.DataFrame:
        """Answer for each row."""
        return prediction.predict(self, rows, target, with_bounds)

    def predictive(self, rows: Rows, target: int) -> Floats:
        """Answer for each row, as an array."""
        return self.predict(rows, target, with_bounds=False).to_numpy().T

    marginals = elimination.marginals
    log_probability = prediction.log_probability
    impute = prediction.impute
    explain = diagnosis.explain
    influence = diagnosis.influence
    information = diagnosis.information
    uncertainty = diagnosis.uncertainty
