"""Rank the leading structures of a run over incomplete cases."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bnpost.core.graph import Dag
from bnpost.dags.ranking import neighbourhood, rank
from bnpost.families.state import Ranking
from bnpost.missing.em import Estimate
from bnpost.missing.redraw import Odds, mean_probabilities
from bnpost.missing.structural import Searcher

_FEWEST, _MOST = 10, 200
_BUDGET = 4e8  # for the evidences, in units of `Circuit.work`


def leaders(
    searcher: Searcher, start: Estimate, visits: Counter[Dag], odds: Sequence[Odds]
) -> tuple[Ranking, str]:
    """Rank the DAGs that were drawn most and those near `start`. Say how, in a sentence."""
    most = int(np.clip(_BUDGET / searcher.judging_work(start), _FEWEST, _MOST))
    scorer = searcher.prior.score(searcher.expected(start))
    share = 2 * _MOST if odds else most // 2
    near = neighbourhood(scorer, searcher.space, [start.dag], share // 2 if odds else share)
    drawn = sorted(visits, key=lambda dag: (-visits[dag], -scorer.dag(dag)))[:share]
    dags = list(dict.fromkeys([*near, *drawn]))
    if odds:
        with np.errstate(divide="ignore"):
            logs = np.log(mean_probabilities(odds, dags))
        dags = list(rank(dags, np.zeros(len(dags)), logs, most).dags)

    judged = {dag: scored.score for dag in dags if (scored := searcher.judge(dag))}
    judged[start.dag] = start.log_evidence() + searcher.space.weight(start.dag)
    dags, scores = list(judged), np.array(list(judged.values()))
    evidences = scores - [searcher.space.weight(dag) for dag in dags]
    if odds:
        logs = np.log(np.maximum(mean_probabilities(odds, dags), 1e-300))
        how = "its exact probability given the filled cells, averaged over the draws"
    else:
        # A DAG is listed because it was drawn, so its first visit is no sign of its probability.
        repeats = max(sum(max(visits[dag] - 1, 0) for dag in dags), 1)
        logs = scores - np.logaddexp.reduce(scores) + np.log(repeats / visits.total())
        how = "the share of draws that came back to the listed ones, divided by their evidences"
        if repeats < 10:
            how += "; so few came back that it is likely too high"
    return rank(dags, evidences, logs), f"A structure's probability is an estimate: {how}."
