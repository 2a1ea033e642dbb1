"""Lay a posterior out as a tree of plain values and arrays."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bnpost.formats import states
from bnpost.records.belief import Belief, Diagnostics, Learned, Setup
from bnpost.records.cases import Cases
from bnpost.records.domain import Domain
from bnpost.records.graph import Dag
from bnpost.records.mixture import Mixture
from bnpost.records.priors import K2, BDeu, TablePrior
from bnpost.support.arrays import Floats

Tree = dict[str, Any]


def belief(belief: Belief) -> Tree:
    """Return all that a posterior holds."""
    return {
        "variables": _variables(belief.domain),
        "n": belief.n,
        "cases": None if belief.cases is None else _cases(belief.cases),
        "setup": _setup(belief.setup),
        "learned": _learned(belief.learned),
    }


def _variables(domain: Domain) -> list[Tree]:
    return [
        {"name": domain.names[i], **states.describe(domain.variables[i])} for i in domain.declared
    ]


def _floats(array: Any) -> Floats:
    return np.asarray(array, dtype=np.float64)


def _end_to_end(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)


def _cases(cases: Cases) -> Tree:
    return {
        "codes": cases.codes,
        "weights": cases.weights,
        "intervened": cases.intervened,
        "hidden": cases.hidden,
        "notes": cases.notes,
        "reading": cases.reading.plain(),
    }


def _setup(setup: Setup) -> Tree:
    return {
        "prior": _prior(setup.prior),
        "constraints": asdict(setup.constraints),
        "structure_prior": asdict(setup.structure_prior),
        "method": setup.method,
        "seed": setup.seed,
        "draws": setup.draws,
        "chains": setup.chains,
        "candidates": None if setup.candidates is None else _dags(setup.candidates),
    }


def _prior(prior: TablePrior) -> Tree:
    if isinstance(prior, K2):
        return {"kind": "K2"}
    if isinstance(prior, BDeu):
        return {"kind": "BDeu", "ess": prior.ess}
    return {
        "kind": "BDe",
        "ess": prior.ess,
        "variables": _variables(prior.model.domain),
        "parents": prior.model.dag.parents,
        "tables": _end_to_end(prior.model.tables),
    }


def _graphs(mixture: Mixture) -> Tree:
    return {"families": mixture.families, "members": mixture.members.astype(np.int64, copy=False)}


def _dags(dags: Sequence[Dag]) -> Tree:
    return _graphs(Mixture.of(dags))


def _mixture(mixture: Mixture) -> Tree:
    counts = None
    if mixture.counts is not None:
        counts = {"versions": list(map(len, mixture.counts)), "cells": _end_to_end(mixture.counts)}
    return {
        **_graphs(mixture),
        "weights": _floats(mixture.weights),
        "versions": mixture.versions.astype(np.int64, copy=False),
        "counts": counts,
    }


def _learned(learned: Learned) -> Tree:
    return {
        "method": learned.method,
        "mixture": _mixture(learned.mixture),
        "best": None if learned.best is learned.mixture else _mixture(learned.best),
        "ranking": {
            **_dags(learned.ranking.dags),
            "log_evidence": _floats(learned.ranking.log_evidence),
            "probability": _floats(learned.ranking.probability),
        },
        "edges": _floats(learned.edges),
        "log_total": learned.log_total,
        "diagnostics": None if learned.diagnostics is None else _diagnostics(learned.diagnostics),
        "notes": learned.notes,
    }


def _diagnostics(diagnostics: Diagnostics) -> Tree:
    return {
        "names": diagnostics.names,
        "traces": _floats(diagnostics.traces),
        "r_hat": _floats(diagnostics.r_hat),
        "ess": _floats(diagnostics.ess),
        "edge_disagreement": diagnostics.edge_disagreement,
        "converged": diagnostics.converged,
    }
