"""The `nearsight` command. Each command imports what it needs, so `--help` is quick."""

import io
import logging
import sys
from collections.abc import Sequence

import typer

from nearsight import NearsightError
from nearsight.cli import _annotate, _caption, _corpus, _search, _study
from nearsight.cli._options import printable

__all__ = ["main"]

app = typer.Typer(
    help="Caption, tag and find photos and clips by their nearest neighbours.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(_corpus.app, name="corpus")
app.command()(_caption.caption)
app.add_typer(_annotate.app, name="annotate")
app.add_typer(_search.app, name="search")
app.command(context_settings={"ignore_unknown_options": True})(_study.study)
app.command()(_study.bench)
app.command()(_study.report)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class _Printable(logging.Formatter):
    """Warnings quote users' text."""

    def format(self, record: logging.LogRecord) -> str:
        return _printable_lines(super().format(record))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Mistakes in the input end in one line on standard error."""
    warnings = logging.StreamHandler()
    warnings.setFormatter(_Printable())
    logging.basicConfig(handlers=[warnings])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(arguments, prog_name="nearsight")
    except (NearsightError, OSError) as error:
        sys.exit(_printable_lines(f"Error: {error}"))
