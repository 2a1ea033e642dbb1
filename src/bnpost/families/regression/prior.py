"""The public prior."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bnpost.core.cases import Cases
from bnpost.core.errors import BnpostError
from bnpost.core.graph import Dag
from bnpost.families.protocol import Observations, Prior, Score

if TYPE_CHECKING:
    from bnpost.families.regression.models import RegressionModels

MOST_VARIABLES = 300
MOST_STATES = 1000
MOST_CELLS = 2**23  # distinct rows × variables


@dataclass(frozen=True)
class Regression(Prior):
    """The prior for real tables: each variable is a flexible regression on its parents.

        p(y | x) ∝ p₀(y) exp( φ(x)ᵀ W ψ(y) )

    φ and ψ are smooth functions of numbers and of ordered states, and contrasts of labels; φ also
    has products of two parents. W is normal, with scales that the cases set. Numbers are not
    binned, and nothing needs tuning. Where a plain table is more probable, it is used instead.

    The evidence is Laplace's approximation. Intervals include an allowance for the model's own
    error, which is learned from how far its answers lie from the counted cases.

    Examples
    --------
    >>> post = learn(cars, prior=Regression())  # doctest: +SKIP
    >>> post.query("mpg", given={"weight": 2600}).mean  # doctest: +SKIP
    """

    kind = "Regression"
    shape_sensitive = allows_for_error = True

    def score(self, cases: Cases) -> Score:
        """Prepare to score families by fitting them."""
        return self.sampled_models(cases).score(cases)

    def local_models(self, cases: Cases) -> "RegressionModels":
        """Make each variable's basis, or refuse cases that are past the limits."""
        from bnpost.families.regression.models import RegressionModels

        _refuse_excess(len(cases.domain), len(cases.weights))
        for variable in cases.domain.variables:
            if len(variable.states) > MOST_STATES and not variable.numeric:
                raise BnpostError(
                    f"{variable.name!r} has {len(variable.states):,} states; the limit under "
                    f"bp.Regression() is {MOST_STATES:,}. Merge some, or leave it out with ignore=."
                )
        if cases.raw is not None:
            _refuse_excess(len(cases.domain), len(cases.raw.weights))
        return RegressionModels.of(Observations.of_numbers(cases))

    def doubts(self, cases: Cases, dag: Dag) -> list[str]:
        """Say where the cases are few, or a variable is all but determined."""
        from bnpost.families.regression.doubts import doubts

        return list(doubts(self.local_models(cases), dag))

    def describe(self) -> str:
        """Say what the prior is, for a reader."""
        return "Regression: each variable is a flexible regression on its parents"

    def resized(self, ess: float) -> Prior:
        """Return the prior under which links are expected to be 1 / √ess times as strong."""
        return self if ess == 1 else _Resized(ess)


@dataclass(frozen=True)
class _Resized(Regression):
    ess: float

    def local_models(self, cases: Cases) -> "RegressionModels":
        from bnpost.families.regression.models import RegressionModels

        return RegressionModels.of(Observations.of_numbers(cases), self.ess**-0.5)


def _refuse_excess(size: int, rows: int) -> None:
    if size > MOST_VARIABLES or size * rows > MOST_CELLS:
        raise BnpostError(
            f"These cases have {size:,} variables and {rows:,} rows; the limits under "
            f"bp.Regression() are {MOST_VARIABLES} variables and {MOST_CELLS:,} cells. Learn from "
            "a sample of the rows or of the columns, or use bp.BDeu(1)."
        )
