"""Progress as lines of text, for standard error that goes to a file."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from bnpost.core import progress

PAUSE = 10.0  # seconds between two signs of life


@dataclass(eq=False)
class _Task:
    label: str
    total: float | None
    done: float = 0.0
    began: float = field(default_factory=time.monotonic)

    def advance(self, steps: float) -> None:
        self.done += steps

    def status(self) -> str:
        spent = time.monotonic() - self.began
        if not (self.total and 0 < self.done < self.total):
            return f"{spent:,.0f} s so far"
        share = self.done / self.total
        return f"{share:.0%} done, about {spent * (1 - share) / share:,.0f} s left"


class Log:
    """Names each task when it first starts, and says every few seconds how far the work is."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._named: set[str] = set()
        self._tasks: list[_Task] = []

    @contextmanager
    def task(self, label: str, total: float | None) -> Iterator[progress.Advance]:
        """Follow one task."""
        if label not in self._named:
            self._named.add(label)
            self._write(f"{label}...")
        self._tasks.append(task := _Task(label, total))
        try:
            yield task.advance
        finally:
            self._tasks.remove(task)

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Give signs of life from a thread, since one step of the work may be long."""
        over = threading.Event()

        def beat() -> None:
            while not over.wait(PAUSE):
                if tasks := list(self._tasks):
                    self._write(_line(tasks))

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _line(tasks: list[_Task]) -> str:
    """Follow the outermost task that has made headway, which says most about the wait."""
    timed = next((each for each in tasks if each.total and each.done), tasks[-1])
    around = [
        f"{each.label} (step 1 of {each.total:,.0f})" if each.total else each.label
        for each in tasks[: tasks.index(timed)]
        if each.total or each is tasks[0]
    ]
    return ": ".join(dict.fromkeys([*around, timed.label, timed.status()]))
