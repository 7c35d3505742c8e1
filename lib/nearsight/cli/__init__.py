"""The `nearsight` command. Each command imports what it needs, so `--help` is quick."""

import logging
import sys
from collections.abc import Sequence

import typer

from nearsight import NearsightError
from nearsight.cli import _study

__all__ = ["main"]

app = typer.Typer(
    help="Caption photos by their nearest neighbours, and run the study behind the method.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"ignore_unknown_options": True})(_study.study)
app.command()(_study.bench)
app.command()(_study.report)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Mistakes in the input end in one line on standard error."""
    logging.basicConfig(format="%(message)s")
    try:
        app(arguments, prog_name="nearsight")
    except (NearsightError, OSError) as error:
        sys.exit(f"Error: {error}")
