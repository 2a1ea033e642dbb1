"""Run independent jobs through joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from bnpost.core import progress

_Result = TypeVar("_Result")

# Jobs between two reports of progress.
_BATCH = 64


def run(
    function: Callable[..., _Result], jobs: Iterable[tuple[Any, ...]], *, brief: bool = False
) -> list[_Result]:
    """Call `function` on each tuple of arguments, and return the results in order.

    By default the jobs share all cores as threads, which suits compiled kernels. A
    `joblib.parallel_config` block around the call chooses another count or backend, such as Dask.
    So a job must carry its own seed, change none of its arguments, and be short enough for Ctrl-C.
    `brief` jobs take less than the 10 ms that joblib's threads spend on waiting for a result.
    """
    import joblib

    every = list(jobs)
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if len(every) < 2 or (brief and getattr(backend, "uses_threads", False)):
        return run_here(function, every)
    pool = joblib.Parallel(n_jobs=_configured_jobs() or -1, prefer="threads")
    return list(pool(joblib.delayed(function)(*job) for job in every))


def run_here(function: Callable[..., _Result], jobs: Iterable[tuple[Any, ...]]) -> list[_Result]:
    """Like `run`, but always on this machine's threads: for brief jobs on large arrays."""
    import joblib

    every = list(jobs)
    wanted = 1 if len(every) < 2 else _configured_jobs() or -1
    threads = wanted if wanted > 0 else max(1, joblib.cpu_count() + 1 + wanted)
    if threads == 1:
        return [function(*job) for job in every]
    with ThreadPoolExecutor(min(threads, len(every))) as pool:
        return list(pool.map(function, *zip(*every, strict=True)))


def run_waves(
    label: str, function: Callable[..., object], waves: Sequence[list[tuple[Any, ...]]]
) -> None:
    """Run each wave of jobs on this machine's threads, once the one before has finished."""
    with progress.task(label, sum(map(len, waves))) as advance:
        for wave in waves:
            for start in range(0, len(wave), _BATCH):
                advance(len(run_here(function, wave[start : start + _BATCH])))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own, while ours are busy with small matrices."""
    libraries = _blas()
    # Inside another such block, restoring what we found would outlast that block's own end.
    if all(each["num_threads"] == 1 for each in libraries.info()):
        yield
    else:
        with libraries.limit(limits=1):
            yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # Numba calls SciPy's BLAS, so that must be loaded too.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _configured_jobs() -> int | None:
    import joblib

    configured: int | None = joblib.parallel.get_active_backend()[1]
    return configured
