"""Let long work say how far it is. Nothing is shown unless a caller listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send every task that starts inside this block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def task(label: str, total: float | None = None) -> Iterator[Advance]:
    """Announce a piece of work, and yield the function that reports steps done."""
    listener = _listener.get()
    if listener is None:
        yield lambda steps: None
    else:
        with listener(label, total) as advance:
            yield advance
