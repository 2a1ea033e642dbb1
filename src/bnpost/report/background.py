"""What stands behind the findings: the columns, assumptions, sampler, settings and versions."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np
import pandas as pd

from bnpost.core.cases import Cases
from bnpost.core.domain import Domain
from bnpost.core.knowledge import Constraints, StructurePrior
from bnpost.core.wording import counted, plain, series
from bnpost.display.page import Block, Facts, Figure, Items, Paragraph, Section, Table
from bnpost.families.state import Diagnostics, PosteriorState

_LIBRARIES = ("bnpost", "numpy", "scipy", "pandas", "numba", "pgmpy", "pymc", "arviz-stats")
METHODS = {
    "given": "structure given",
    "selective": "average over selected structures",
    "exact": "exact posterior over structures",
    "mcmc": "structures sampled by MCMC",
}
_KINDS = {"states": "variable", "binned": "variable, cut into ranges", "hidden": "hidden variable"}
_WORST = 8


def data(state: PosteriorState) -> list[Block]:
    """Describe the table that was learned from, without any of its rows."""
    text = f"{counted(state.n, 'case')}. This report holds counts and probabilities, and no rows."
    blocks = [variables(state.domain)] if state.cases is None else columns(state.cases)
    return [Paragraph(text), *blocks]


def columns(cases: Cases) -> list[Block]:
    """Say what became of each column, and list every decision that was made in reading."""
    rows = [
        (name, _KINDS.get(kind, kind), *(None if pd.isna(n) else n for n in counts), detail)
        for name, kind, *counts, detail in cases.summary().itertuples()
    ]
    table = Table(["Column", "Used as", "States", "Blank cells", "Detail"], rows)
    return [table, *([Items(cases.notes)] if cases.notes else [])]


def variables(domain: Domain) -> Table:
    """List each variable's states."""
    rows = [(name, series(list(map(str, each)), most=20)) for name, each in domain.states().items()]
    return Table(["Variable", "States"], rows)


def assumptions(state: PosteriorState, notes: Sequence[str]) -> Section:
    """State what the results take for granted, and every cap and approximation."""
    blocks: list[Block] = [Items(list(_assumed(state.cases)))]
    if notes:
        blocks.append(Section("Notes on the method", [Items(notes)]))
    return Section("Assumptions and notes", blocks)


def _assumed(cases: Cases | None) -> Iterator[str]:
    yield (
        "The cases are independent of one another and come from one unchanging process. The "
        "results describe that process, which need not be a wider population."
    )
    yield (
        "No hidden common cause. Interventions and effects read the arrows as causes, which "
        "assumes that no two variables share a cause outside the model. Probabilities given what "
        "is observed do not need this."
    )
    if cases is not None and not cases.complete:
        yield (
            "Missing at random. No case was dropped for a blank cell. Whether a cell is blank may "
            "depend on what was recorded in that case, but not on the value that is missing. The "
            "data cannot test this."
        )
    if cases is not None and cases.intervened is not None:
        yield (
            "Some cases are experiments. Each is taken to have set its variables outright, and to "
            "have changed nothing else about how the variables depend on one another."
        )


def sampler(diagnostics: Diagnostics) -> Section:
    """Show how well the chains agree."""
    _, chains, draws = diagnostics.traces.shape
    text = f"The posterior was explored by {counted(chains, 'chain')} of {counted(draws, 'draw')}. "
    text += "They agree." if diagnostics.converged else "They have not settled on one result."
    if (gap := diagnostics.edge_disagreement) is not None:
        text += (
            f" On any one arrow, two chains are at most {100 * gap:.1f} percentage points apart."
        )
    worst = np.argsort(-diagnostics.r_hat, kind="stable")[:_WORST]
    rows = [
        (diagnostics.names[i], round(diagnostics.r_hat[i], 3), np.round(diagnostics.ess[i]))
        for i in worst
    ]
    caption = (
        "R-hat is near 1 when the chains agree. The effective draws are what the draws are worth "
        "as independent ones."
    )
    if len(rows) < len(diagnostics.names):
        caption += f" These are the worst of {len(diagnostics.names):,} quantities."
    table = Table(["Quantity", "R-hat", "Effective draws"], rows, caption)
    return Section("The sampler", [Paragraph(text), table, traces(diagnostics)])


def traces(diagnostics: Diagnostics) -> Figure:
    """Plot the chains of the quantities on which they agree least."""
    from bnpost.display import charts

    worst = np.argsort(-diagnostics.r_hat, kind="stable")[:3]
    return Figure(
        charts.chains([diagnostics.names[i] for i in worst], diagnostics.traces[worst]),
        "The path of each chain, for the quantities with the highest R-hat. Chains that agree "
        "overlap in one level band.",
    )


def settings(state: PosteriorState) -> dict[str, str]:
    """Return what is needed to make the same posterior again from the same cases."""
    setup = state.setup
    facts = {
        "Cases": plain(state.n),
        "Method": METHODS[state.learned.method],
        "Prior over tables": setup.prior.describe(),
    }
    if state.learned.method != "given":
        facts["Prior over structures"] = _structure_prior(setup.structure_prior)
        facts["Constraints"] = "; ".join(constraints(setup.constraints, most=1000)) or "none"
    if (total := state.learned.log_total) is not None:
        facts["Log evidence"] = plain(round(total, 2))
    return facts | {"Seed": str(setup.seed)}


def colophon(facts: dict[str, str]) -> Section:
    """Close the report with its settings and the versions of the software."""
    libraries = [f"{name} {version(name)}" for name in _LIBRARIES]
    versions = ", ".join([*libraries, f"Python {platform.python_version()}"])
    return Section("How this was made", [Facts(facts | {"Versions": versions})])


def constraints(known: Constraints, most: int = 3) -> list[str]:
    """Put each kind of constraint into a clause."""
    tiers = ", then ".join(f"({series(tier, most)})" for tier in known.tiers)
    clauses = {
        "no arrow points at {}": series(known.roots, most, "or"),
        "no arrow leaves {}": series(known.leaves, most, "or"),
        "the graph has {}": _edges(known.required, most),
        "the graph lacks {}": _edges(known.forbidden, most),
        "arrows follow the order {}": tiers,
        "at most {} may point at a variable": (
            "" if known.max_parents is None else counted(known.max_parents, "arrow")
        ),
    }
    return [clause.format(names) for clause, names in clauses.items() if names]


def _edges(edges: Sequence[tuple[str, str]], most: int) -> str:
    return series([f"{parent} → {child}" for parent, child in edges], most)


def _structure_prior(prior: StructurePrior) -> str:
    parts = [f"{_edges([edge], 1)} has probability {share:g}" for edge, share in prior.edges]
    if prior.expert is not None:
        graph = _edges(prior.expert, 1000) or "no edges"
        parts.append(
            f"a penalty of {prior.penalty:g} for each difference from a graph with {graph}"
        )
    if prior.sparse:
        parts.append("sparse: each number of parents is about equally likely")
    return "; ".join(parts) or "every allowed structure is equally likely"
