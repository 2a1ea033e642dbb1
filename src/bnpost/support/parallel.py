"""Run independent jobs through joblib."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


def run(function: Callable[..., _Result], jobs: Iterable[tuple[Any, ...]]) -> list[_Result]:
    """Call `function` on each tuple of arguments, and return the results in order.

    By default the jobs share all cores as threads, which suits compiled kernels. A
    `joblib.parallel_config` block around the call chooses another count or backend, such as Dask.
    So a job must carry its own seed, change none of its arguments, and be short enough for Ctrl-C.
    """
    import joblib

    every = list(jobs)
    _, configured = joblib.parallel.get_active_backend()
    if len(every) < 2 or configured == 1:
        return [function(*job) for job in every]
    pool = joblib.Parallel(n_jobs=configured or -1, prefer="threads")
    return list(pool(joblib.delayed(function)(*job) for job in every))
