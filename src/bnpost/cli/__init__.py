"""The command line. Nothing here imports NumPy or pandas until a command runs."""

import atexit
import gc
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the one in `sys.argv`, and exit with its status."""
    if arguments is None:
        # The process is ours. Collecting would go over the libraries' objects again and again.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    from bnpost.cli.commands import app

    app(arguments, prog_name="bnpost")
