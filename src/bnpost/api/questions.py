"""The questions that a Network and a Posterior both answer."""

from collections.abc import Sequence
from typing import Literal

from bnpost.api import queries
from bnpost.api.answer import Answer, Effect
from bnpost.api.findings import Assignment, SoftFindings
from bnpost.api.inquiry import Answerer
from bnpost.support import arguments


class Questions(Answerer):
    """Queries, causes, predictions and diagnosis."""

    def query(
        self,
        targets: str | Sequence[str],
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
        method: Literal["exact", "weighting"] = "exact",
        samples: int = 100_000,
    ) -> Answer:
        """Return the distribution of the targets, with a credible interval for each state.

        The probability is E[P(targets, given)] / E[P(given)] over structures and tables. The
        bounds are quantiles of P(targets | given, tables, structure) under the posterior; for a
        Network they equal the probability.

        Parameters
        ----------
        targets : str or list of str
            One variable, or several for their joint distribution.
        given : dict, optional
            The states that were seen. A binned variable also takes a raw value.
        do : dict, optional
            The states that are set from outside. Each cuts the edges into its variable.
        soft : dict, optional
            Uncertain findings: for a variable, the likelihood of the finding under each state, as
            a dict or a list. A list of these is several independent findings.
        level : float
            The posterior probability that each interval holds.
        draws : int
            How many posterior draws the intervals rest on.
        seed : int, optional
            By default the posterior's own, so that a query repeats.
        method : {"exact", "weighting"}
            Variable elimination, or likelihood weighting for a query too large for it.
        samples : int
            How many samples likelihood weighting takes. Each draw takes a hundredth as many.

        Raises
        ------
        BnpostError
            If the evidence has probability zero, or the query would not fit in memory.
        """
        ids = queries.target_ids(self._domain, targets)
        inquiry = self._inquiry(given, do, soft, level, draws, seed)
        count = arguments.whole("samples", samples, 1)
        if arguments.choice("method", method, ("exact", "weighting")) == "exact":
            return queries.exact(inquiry, ids, self._model)
        return queries.weighted(inquiry, ids, count)

    def marginals(
        self,
        *,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 1000,
        seed: int | None = None,
    ) -> dict[str, Answer]:
        """Return an Answer for every variable, by name, from one pass over the network.

        The options are those of `query`. All the answers come from the same draws.
        """
        return queries.marginals(self._inquiry(given, do, soft, level, draws, seed))

    def effect(
        self,
        target: str,
        *,
        cause: str,
        baseline: object = None,
        given: Assignment | None = None,
        do: Assignment | None = None,
        soft: SoftFindings | None = None,
        level: float = 0.95,
        draws: int = 4000,
        seed: int | None = None,
    ) -> Effect:
        """Return P(target | do(cause = state)) − P(target | do(cause = baseline)) for each state.

        Both terms of a draw use the same structure and tables. The edges are read as causes, and
        no common cause may be hidden. The other options are those of `query`.

        Parameters
        ----------
        target, cause : str
            The variable that is measured, and the one that is set.
        baseline : state, optional
            The state of the cause to compare with; by default its first.
        """
        inquiry = self._inquiry(given, do, soft, level, draws, seed)
        ids = inquiry.open_variable(target, "target"), inquiry.open_variable(cause, "cause")
        return queries.effect(inquiry, *ids, baseline)
