"""The command line. Nothing here imports NumPy or pandas until a command runs."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the one in `sys.argv`, and exit with its status."""
    from bnpost.cli.commands import app

    app(arguments, prog_name="bnpost")
