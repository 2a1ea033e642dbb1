"""What goes to standard error: progress, warnings, and refusals in place of tracebacks."""

import io
import re
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from bnpost.cli.log import Log
from bnpost.core import progress
from bnpost.core.errors import BnpostError, BnpostWarning

REFUSED = 1
INTERRUPTED = 130


class _Terminal:
    """Shows bars on a terminal. Anywhere else, such as in a file, it writes lines."""

    def __init__(self, options: Collection[str]) -> None:
        self.options = options
        self.said: set[str] = set()
        self.console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
        )

    def say(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.write(text)

    def write(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def with_flags(self, message: str) -> str:
        """Add the flags for the Python options that a message names, such as ``keep=[...]``."""
        named = dict.fromkeys(re.findall(r"(?<![-\w])(\w+)=", message))
        flags = [f"--{name.replace('_', '-')}" for name in named if name in self.options]
        return f"{message} (On the command line: {', '.join(flags)}.)" if flags else message

    def warning(self, message: Warning | str, *where: Any, **more: Any) -> None:
        self.say(f"warning: {self.with_flags(str(message))}")

    @contextmanager
    def task(self, label: str, total: float | None) -> Iterator[progress.Advance]:
        bar = self.bars.add_task(label, total=total)
        self.bars.start()
        try:
            yield lambda steps: self.bars.advance(bar, steps)
        finally:
            self.bars.remove_task(bar)
            if not self.bars.tasks:
                self.bars.stop()


@contextmanager
def attended(options: Collection[str] = ()) -> Iterator[None]:
    """Run a command for a person at a terminal. `options` are the names that have a flag."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not fail a narrow encoding
    terminal = _Terminal(options)
    log = Log(terminal.write)
    listener = terminal.task if terminal.console.is_interactive else log.task
    try:
        with warnings.catch_warnings(), progress.listening(listener), log.beating():
            warnings.simplefilter("always", BnpostWarning)
            warnings.showwarning = terminal.warning
            yield
    except BnpostError as error:
        terminal.say(f"error: {terminal.with_flags(str(error))}")
        raise typer.Exit(REFUSED) from None
    except KeyboardInterrupt:
        terminal.say("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
