"""The `nearsight` command. Each command imports what it needs, so `--help` is quick."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence

import typer

from nearsight import NearsightError
from nearsight.cli import _annotate, _cache, _caption, _corpus, _data, _score, _search, _study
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
app.command()(_score.score)
app.add_typer(_annotate.app, name="annotate")
app.add_typer(_search.app, name="search")
app.add_typer(_data.app, name="data")
app.command(context_settings={"ignore_unknown_options": True})(_study.study)
app.command()(_study.bench)
app.command()(_study.report)
app.command()(_cache.cache)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class _Printable(logging.Formatter):
    """Warnings quote users' text."""

    def format(self, record: logging.LogRecord) -> str:
        return _printable_lines(super().format(record))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status.

    A mistake in the input ends in one line on standard error.

    Parameters
    ----------
    arguments : sequence of str or None, default=None
        The words after `nearsight`. None takes those of the command line.
    """
    # Arrow's usual allocator reserves 1 GB of address space as soon as pandas is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    logging.basicConfig(handlers=[handler])
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # our own refusal follows
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(arguments, prog_name="nearsight")
    except (NearsightError, OSError) as error:
        sys.exit(_printable_lines(f"Error: {error}"))
    except MemoryError as error:
        sys.exit(f"Error: There is not enough memory for this. {error}".strip())
