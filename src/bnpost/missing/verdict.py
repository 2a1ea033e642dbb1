"""Judge a sampler's chains, and say what was assumed and approximated."""

from collections.abc import Mapping

import numpy as np

from bnpost.backends.arviz_diagnostics import diagnose
from bnpost.core.arrays import Floats
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.errors import listing
from bnpost.families.state import Diagnostics
from bnpost.missing.circuit import never_seen

_R_HAT, _ESS, _EDGE_GAP = 1.05, 100, 0.2

EVIDENCE = "Log evidences are Cheeseman-Stutz approximations, because some cells are not seen."


def judge(traces: Mapping[str, Floats], edge_disagreement: float | None = None) -> Diagnostics:
    """Diagnose named traces, each with the axes (chain, draw)."""
    values = np.array(list(traces.values()), dtype=np.float64)
    r_hat, ess = diagnose(values)
    agreed = r_hat.max() <= _R_HAT and ess.min() >= _ESS and (edge_disagreement or 0) <= _EDGE_GAP
    return Diagnostics(tuple(traces), values, r_hat, ess, edge_disagreement, bool(agreed))


def doubt(diagnostics: Diagnostics) -> str:
    """Say how chains that did not converge fall short."""
    r_hat, ess, gap = diagnostics.r_hat, diagnostics.ess, diagnostics.edge_disagreement
    edges = "" if gap is None else f"; two chains differ by {gap:.2f} on an edge"
    return (
        f"The chains over the missing cells have not converged: R-hat reaches {r_hat.max():.2f}, "
        f"for {diagnostics.names[r_hat.argmax()]}; the smallest effective sample size is "
        f"{ess.min():.0f}{edges}. Treat the results as rough, or ask for more with draws=."
    )


def assumptions(cases: Cases) -> list[str]:
    """Say what is assumed about the cells that are not seen."""
    hidden, notes = never_seen(cases), []
    gaps = np.delete(cases.codes == MISSING, hidden, axis=1)
    if gaps.any():
        cells, rows = cases.weights @ gaps.sum(axis=1), cases.weights @ gaps.any(axis=1)
        notes.append(
            f"Cells are missing: {cells:,.0f}, in {rows:,.0f} of {cases.n:,} cases. No case is "
            "dropped. They are assumed missing at random: whether a cell is missing may depend on "
            "what was seen, but not on its own value. Otherwise use missing_as_state=."
        )
    if hidden:
        notes.append(
            f"Never seen: {listing(cases.domain.names[v] for v in hidden)}. The cases do not "
            "identify the tables that hold a hidden variable, or what its states mean. Answers "
            "about the seen variables do not depend on how its states are labelled."
        )
    return notes
