"""Run the stages of a report, so that none of them can cost the page."""

import warnings
from collections.abc import Callable
from typing import TypeVar

from bnpost.core import progress
from bnpost.core.errors import BnpostError, BnpostWarning, warn

_Result = TypeVar("_Result")


class Stages:
    """Remembers why each stage that gave no result gave none."""

    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}
        self.refusals: dict[str, BnpostError] = {}
        self.interruption: KeyboardInterrupt | None = None

    def run(self, name: str, work: Callable[[], _Result], *, quiet: bool = True) -> _Result | None:
        """Return the result of a stage, or None. After Ctrl-C no further stage starts.

        A `quiet` stage asks the report's own questions, whose doubts go on the page.
        """
        try:
            if self.interruption is None:
                with progress.task(name), warnings.catch_warnings():
                    if quiet:
                        warnings.simplefilter("ignore", BnpostWarning)
                    return work()
        except KeyboardInterrupt as interruption:
            self.interruption = interruption
        except BnpostError as refusal:
            self.reasons[name], self.refusals[name] = str(refusal), refusal
            return None
        except Exception as fault:
            memory = isinstance(fault, MemoryError)
            self.reasons[name] = "Memory ran out." if memory else "A fault in bnpost stopped it."
            warn(f"{name} failed, and the report goes without it: {fault!r}")
            return None
        self.reasons[name] = "The work was interrupted."
        return None

    def reason(self, name: str) -> str:
        """Say why a stage has no result."""
        return self.reasons.get(name, "This page was saved before that stage had run.")

    def finish(self) -> None:
        """Pass on an interruption, now that the page is safe."""
        if self.interruption is not None:
            raise self.interruption
