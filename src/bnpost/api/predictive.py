"""The check of whether a model fits the cases that it was learned from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import pandas as pd

from bnpost.checks.predictive import affordable_cases, compare_tables
from bnpost.core import arguments
from bnpost.core.cases import Cases
from bnpost.core.domain import MISSING
from bnpost.core.errors import BnpostError
from bnpost.core.wording import counted
from bnpost.families.state import PosteriorState
from bnpost.families.tables.parameters import ensemble
from bnpost.results.noted import Noted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class FitCheck(Noted):
    """How the real one- and two-way tables compare with those of replicated cases."""

    _table: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """A row per table, the worst first.

        `first` and `second` are the variables (`second` is "" in a one-way table), and `cases`
        counts the cases that show them. `discrepancy` is the real table's deviance G², `expected`
        its mean in the replicates, and `limit` the value above which it is `flagged`. `p_value`
        is the share of replicates that are as far off; `adjusted` is the share in which any table
        is. `cell` is the cell furthest off, with its `observed` and `predicted` counts.
        """
        return self._table.copy()

    @property
    def missed(self) -> list[tuple[str, ...]]:
        """The variables of each flagged table, the worst first."""
        flagged = self._table[self._table["flagged"]]
        pairs = zip(flagged["first"], flagged["second"], strict=True)
        return [(first, second) if second else (first,) for first, second in pairs]

    @property
    def verdict(self) -> Literal["fits", "misfit"]:
        """Whether no table is flagged ("fits"), or some are ("misfit")."""
        return "misfit" if self._table["flagged"].any() else "fits"

    @property
    def summary(self) -> str:
        """The verdict in plain words."""
        tables = counted(len(self._table), "one- and two-way table")
        if not (missed := self.missed):
            return f"Cases drawn from the posterior look like the real ones in {tables}."
        kind = "dependence between" if len(missed[0]) == 2 else "distribution of"
        worst = self._table.iloc[0]
        return (
            f"The model fails to reproduce {len(missed):,} of {tables}. The worst is the {kind} "
            f"{' and '.join(missed[0])}: {worst['cell']} occurs in "
            f"{counted(worst['observed'], 'case')}, and the model expects "
            f"{worst['predicted']:,.1f}."
        )

    def plot(self) -> "Figure":
        """Draw the worst tables' discrepancies beside what chance allows."""
        from bnpost.report import validation

        return validation.fit_figure(self._table)

    def __repr__(self) -> str:
        return f"FitCheck({self.verdict}). {self.summary}"

    def _repr_html_(self) -> str:
        from bnpost.api import display

        return display.html(self)


def fit_check(
    state: PosteriorState,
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
    watched = _watched(cases, variables)
    if max_cases is None:
        max_cases = affordable_cases(cases.domain, watched)
    size = min(total, arguments.whole("max_cases", max_cases, 1))
    table = compare_tables(ensemble(state), cases, watched, size, draws, seed)
    return FitCheck(_notes(cases, watched, size), table)


def _watched(cases: Cases, variables: Iterable[str] | None) -> tuple[int, ...]:
    domain = cases.domain
    names = domain.names if variables is None else arguments.names("variables", variables)
    watched = {domain.id(name, "variables") for name in names} - set(cases.hidden)
    if not watched:
        raise BnpostError("variables must name at least one variable that is not hidden.")
    return tuple(sorted(watched))


def _notes(cases: Cases, watched: tuple[int, ...], size: int) -> tuple[str, ...]:
    notes = []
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
