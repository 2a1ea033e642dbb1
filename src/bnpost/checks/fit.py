"""The check of whether a model fits the cases that it was learned from."""

from collections.abc import Iterable

from bnpost.checks.predictive import affordable_cases, affordable_variables, compare_tables
from bnpost.checks.replicates import FromNetworks, FromTables
from bnpost.core import arguments
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import ensemble
from bnpost.learning.networks import DrawnPosterior
from bnpost.results.fit_check import FitCheck


def fit_check(
    state: PosteriorState,
    drawn: DrawnPosterior | None = None,
    *,
    variables: Iterable[str] | None = None,
    draws: int = 200,
    max_cases: int | None = None,
    seed: int = 0,
) -> FitCheck:
    """Compare the one- and two-way tables of a posterior's cases with replicated ones."""
    draws, seed = arguments.whole("draws", draws, 20), arguments.whole("seed", seed)
    if (cases := state.cases) is None:
        raise BnpostError(
            "This posterior holds counts and no cases, so its fit cannot be checked. Fit it to "
            "read_cases(data), or to a sample of the table."
        )
    if not (total := round(cases.n)):
        raise BnpostError("There are no cases to check the fit against.")
    watched = wanted = _watched(cases, variables)
    if variables is None:
        watched = affordable_variables(cases.domain, wanted, draws, seed)
    source = FromTables(ensemble(state), cases) if drawn is None else FromNetworks(drawn)
    if max_cases is None:
        max_cases = affordable_cases(source, cases.domain, watched)
    size = min(total, arguments.whole("max_cases", max_cases, 1))
    table = compare_tables(source, cases.domain, watched, size, draws, seed)
    past = [variable.name for variable in cases.domain.variables if variable.lag]
    if past and variables is None:  # The links within the past are not what was learned.
        within = table["first"].isin(past) & table["second"].isin([*past, ""])
        table = table[~within].reset_index(drop=True)
    notes = _notes(cases, watched, len(wanted), size)
    return FitCheck(notes, table, bool(cases.resembling), state.setup.prior.linear)


def _watched(cases: Cases, variables: Iterable[str] | None) -> tuple[int, ...]:
    domain = cases.domain
    names = domain.names if variables is None else arguments.names("variables", variables)
    watched = {domain.id(name, "variables") for name in names} - set(cases.hidden)
    if not watched:
        raise BnpostError("variables must name at least one variable that is not hidden.")
    return tuple(sorted(watched))


def _notes(cases: Cases, watched: tuple[int, ...], wanted: int, size: int) -> tuple[str, ...]:
    notes = [*cases.resemblance]
    if len(watched) < wanted:
        notes.append(
            f"The check covers {len(watched):,} of the {wanted:,} variables, drawn at random, "
            "because all their two-way tables are too large together. variables=[...] picks others."
        )
    if size < round(cases.n):
        notes.append(
            f"The check uses {size:,} of the {cases.n:,.0f} cases, drawn at random, so it can miss "
            "a faint dependence. A larger max_cases uses more."
        )
    if (cases.weights % 1).any():
        notes.append("The check rounds fractional counts to whole cases.")
    if (cases.codes[:, watched] == MISSING).any():
        notes.append(
            "The replicates lack the same cells as the real cases. If whether a cell is missing "
            "depends on other variables, that too can flag a table of its variable."
        )
    return tuple(notes)
