"""What the commands share."""

from typing import Annotated, Any

import typer

from nearsight._parallel.cluster import VARIABLE

OTHER_ENCODERS = "vgg16, timm/NAME, MODULE:FUNCTION or FILE.npz."

AsJson = Annotated[bool, typer.Option("--json", help="One JSON object a line.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[
    str | None, typer.Option(help="exact (the default), or fast: 8-bit integers or half precision.")
]
SamePrecision = Annotated[str | None, typer.Option(help="exact or fast. Default: as built.")]
Method = Annotated[str, typer.Option(help="paper or best.")]
Network = Annotated[
    str,
    typer.Option(
        "--encoder", help=f"For best: siglip, siglip2, dinov2, resnet50, resnet18, {OTHER_ENCODERS}"
    ),
]
SameEncoder = Annotated[
    str | None,
    typer.Option(
        help="The function that it was built with, or a features file. Another is refused."
    ),
]
AsXmp = Annotated[bool, typer.Option("--xmp", help="Also write a sidecar beside each file.")]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", envvar=VARIABLE, help="A Dask scheduler, whose workers share the work."
    ),
]
Split = Annotated[str, typer.Option(help="train, tune, test or all.")]


def printable(text: str) -> str:
    """A terminal would obey control characters."""
    return "".join("\ufffd" if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)


def write_xmp(file: str, skipped: list[str], **results: Any) -> None:
    """A sidecar that cannot be written counts as a bad file."""
    from nearsight._core.errors import UnreadableFile
    from nearsight._core.progress import SkipReport
    from nearsight.media import write_sidecar

    try:
        write_sidecar(file, **results)
    except UnreadableFile as error:
        SkipReport(skipped.append)(str(error))
