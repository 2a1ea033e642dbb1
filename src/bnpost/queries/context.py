"""A question put to tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpost.core.arrays import Floats, Ints
from bnpost.core.mixture import Ensemble
from bnpost.inference import averaging
from bnpost.inference.evidence import Evidence
from bnpost.inference.targets import Targets
from bnpost.queries.findings import Findings
from bnpost.queries.question import Question


@dataclass(frozen=True, eq=False)
class QueryContext(Question):
    """Findings put to an ensemble of tables."""

    ensemble: Ensemble

    @cached_property
    def findings(self) -> Findings:
        """The findings, as codes and likelihoods."""
        return Findings.of(self.stated)

    def average(self, targets: Targets, evidence: Evidence) -> Floats:
        """Return the predictive log P(targets, evidence) by (cell, row), or refuse the findings."""
        logs = averaging.average(self.ensemble, targets, evidence)
        if logs.max() == -np.inf:
            raise self.findings.culprits(self.ensemble).impossible()
        return logs

    def pick(self, cells: int) -> Ints:
        """Pick a member for each draw of an answer of this size."""
        self.refuse_if_large(cells)
        return averaging.pick(self.ensemble, self.draws, self.rng)

    def draw(
        self, logs: Floats, targets: Targets, evidence: Evidence, *, whole: bool = False
    ) -> Floats:
        """Return draws by (cell, draw, row) of the answer whose average is `logs`."""
        if self.ensemble.known:
            return logs[:, np.newaxis]
        picked = self.pick(logs.size)
        return averaging.draw(self.ensemble, picked, targets, evidence, self.rng, whole=whole)
