"""Where a regression's posterior is known to be rough. benchmarks/regression.py measures it."""

from collections.abc import Iterator

from bnpost.core.errors import listing, warn
from bnpost.core.graph import Dag
from bnpost.families.regression.models import RegressionModels
from bnpost.families.regression.posterior import LaplacePosterior

_FEW_VALUES, _FEW_CASES = 20, 100
_UNEXPLAINED = 0.2  # the share of a variable's own log evidence that its parents leave
_SECONDS = 1.0  # estimated, for all the fits


def doubts(models: RegressionModels, dag: Dag) -> Iterator[str]:
    """Yield notes on few cases and on separation."""
    observed = models.observed
    scarce = [
        support.variable.name
        for support, gaps in zip(observed.supports, observed.gaps, strict=True)
        if support.has_mean
        and (support.variable.bins or (support.knots % 1).any())
        and observed.weights[~gaps].sum() < _FEW_VALUES
    ]
    if scarce:
        note = (
            f"There are fewer than {_FEW_VALUES} values of {listing(scarce)}. The model allows "
            "none outside their range, so its intervals for them are too narrow."
        )
        warn(note)
        yield note
    if observed.weights.sum() < _FEW_CASES:
        yield (
            f"With fewer than {_FEW_CASES} cases, Laplace's approximation is rough: the end of an "
            "interval may be off by several points."
        )
    if separated := list(_separated(models, dag)):
        yield (
            f"Other variables all but determine {listing(separated)}. Laplace's approximation is "
            "rough there: the log evidence may be off by 2, and the end of an interval by several "
            "points."
        )


def _separated(models: RegressionModels, dag: Dag) -> Iterator[str]:
    for child, parents in enumerate(dag.parents):
        support = models.observed.supports[child]
        if parents and support.discrete and models.seconds(child, parents) * len(dag) < _SECONDS:
            fit, alone = models.fit(child, parents), models.fit(child, ())
            rows = [len(models.observed.rows(child, each)) for each in (parents, ())]
            sharp = fit.log_evidence * rows[1] > _UNEXPLAINED * alone.log_evidence * rows[0]
            if sharp and isinstance(fit.posterior, LaplacePosterior):
                yield support.variable.name
