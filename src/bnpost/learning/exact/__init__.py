"""The exact posterior over structures, and the proven best structure, from complete cases.

A few variables have their DAGs listed. More go by dynamic programming over subsets: `table` scores
every family, and `sums` adds them up over all DAGs.
"""

from bnpost.learning.exact.learner import optimum, posterior
from bnpost.learning.exact.sums import Sums
from bnpost.learning.exact.table import family_table, prior_table
from bnpost.learning.exact.work import Cost, cost, optimum_cost

__all__ = [
    "Cost",
    "Sums",
    "cost",
    "family_table",
    "optimum",
    "optimum_cost",
    "posterior",
    "prior_table",
]
