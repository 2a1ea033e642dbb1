"""log P(D | model), whatever the model and the cases."""

import math
from collections.abc import Mapping

from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.domain import Domain
from bnpost.core.graph import Dag, Family
from bnpost.core.mixture import Ensemble
from bnpost.core.model import Model
from bnpost.families.protocol import Prior
from bnpost.families.tables.dense import table_evidence
from bnpost.inference.rows import log_probabilities
from bnpost.learning import chained, history, imputed


def of_structure(cases: Cases, prior: Prior, dag: Dag, seed: int) -> float:
    """Integrate a structure's tables out: exactly, or by Cheeseman-Stutz if cells are missing."""
    if cases.reading.lags:
        dag = history.grafted(cases.domain, dag, history.links(cases, prior))
    if cases.complete:
        return prior.score(cases).dag(dag)
    if not prior.tabular:
        models = prior.sampled_models(cases)
        return imputed.log_evidences(
            cases, models, chained.completions(models, seed)[0], [dag], seed
        )[0]
    from bnpost import missing

    return missing.log_evidence(cases, prior, dag, seed)


def of_counts(domain: Domain, dag: Dag, counts: Mapping[Family, Floats], prior: Prior) -> float:
    """Integrate a structure's tables out, given its families' counts."""
    return math.fsum(
        table_evidence(counts[family], prior.pseudo_counts(domain, *family))
        for family in enumerate(dag.parents)
    )


def of_model(model: Model, cases: Cases) -> float:
    """Return the log likelihood of known tables, with missing cells summed out."""
    logs = log_probabilities(Ensemble.of(model), cases.codes, cases.intervened)
    return float(cases.weights @ logs)
