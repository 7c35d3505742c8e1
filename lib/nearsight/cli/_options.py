"""What the commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]
Device = Annotated[str, typer.Option(help="cpu, cuda or auto.")]
Method = Annotated[str, typer.Option(help="paper.")]
Split = Annotated[str, typer.Option(help="train, tune, test or all.")]


def printable(text: str) -> str:
    """A terminal would obey control characters."""
    return "".join("\ufffd" if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)
