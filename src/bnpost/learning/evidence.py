"""log P(D | model), whatever the model and the cases."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from bnpost.inference.averaging import average
from bnpost.inference.rows import answer_rows
from bnpost.inference.targets import Targets
from bnpost.records.cases import Cases
from bnpost.records.domain import Domain
from bnpost.records.graph import Dag, Family
from bnpost.records.mixture import Ensemble
from bnpost.records.model import Model
from bnpost.records.priors import TablePrior
from bnpost.scores import Scorer, pseudo_counts, table_evidence
from bnpost.support.arrays import Floats


def of_structure(cases: Cases, prior: TablePrior, dag: Dag, seed: int) -> float:
    """Integrate a structure's tables out: exactly, or by Cheeseman-Stutz if cells are missing."""
    if cases.complete:
        return Scorer(cases, prior).dag(dag)
    from bnpost.learning import missing

    return missing.log_evidence(cases, prior, dag, seed)


def of_counts(
    domain: Domain, dag: Dag, counts: Mapping[Family, Floats], prior: TablePrior
) -> float:
    """Integrate a structure's tables out, given its families' counts."""
    return math.fsum(
        table_evidence(counts[family], pseudo_counts(prior, domain, *family))
        for family in enumerate(dag.parents)
    )


def of_model(model: Model, cases: Cases) -> float:
    """Return the log likelihood of known tables, with missing cells summed out."""
    ensemble, logs = Ensemble.of(model), np.zeros(len(cases.codes))
    answer = partial(average, ensemble, Targets(()))
    for places, within, block in answer_rows(ensemble, cases.codes, cases.intervened, answer):
        logs[places] = block[0, within]
    return float(cases.weights @ logs)
