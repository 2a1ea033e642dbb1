"""Run independent jobs through joblib, and long stages in processes of their own."""

import gc
import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import cache
from typing import Any, TypeVar, cast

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
def beside(work: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Start work in a forked process, and yield the function that waits for its result.

    This suits work that spends its time in Python, such as imports. Where a fork is not safe, or
    there is one core, the function does the work itself. The process ends with the block.
    """
    import joblib

    threads = getattr(joblib.parallel.get_active_backend(prefer="threads")[0], "uses_threads", 0)
    cores = joblib.effective_n_jobs(_configured_jobs() or -1) if threads else 1
    if sys.platform != "linux" or cores < 2 or multiprocessing.current_process().daemon:
        yield work
        return
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def child() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        ours.close()
        gc.freeze()  # Collecting would touch, and so copy, every page of the parent.
        gc.set_threshold(100_000)
        try:
            theirs.send((Context().run(work), None))  # A fresh context has no progress listener.
        except BaseException as fault:
            with suppress(OSError):
                theirs.send((None, fault))

    def result() -> _Result:
        try:
            found, fault = ours.recv()
        except EOFError:
            raise MemoryError("The process of a stage was killed.") from None
        if fault is not None:
            raise fault
        return cast(_Result, found)

    process = context.Process(target=child, daemon=True)
    with warnings.catch_warnings():
        # The other threads only show progress, and the child takes none of their locks.
        warnings.simplefilter("ignore", DeprecationWarning)
        process.start()
    theirs.close()
    try:
        yield result
    finally:
        process.kill()
        process.join()
        ours.close()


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
