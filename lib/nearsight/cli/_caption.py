"""`caption`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from nearsight import cluster
from nearsight._core.errors import NearsightError
from nearsight.cli._corpus import Folder, FrameOverride, Weights, named_encoder
from nearsight.cli._options import (
    AsJson,
    AsXmp,
    Device,
    Method,
    SameEncoder,
    SamePrecision,
    Scheduler,
    write_xmp,
)


def caption(
    folder: Folder,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Pictures, clips or folders of them.", readable=False
        ),
    ],
    method: Method = "best",
    k: Annotated[int | None, typer.Option("-k", help="Neighbours. Default: by the method.")] = None,
    m: Annotated[
        int | None,
        typer.Option("-m", help="For paper: the other candidates that a caption is compared with."),
    ] = None,
    finalists: Annotated[
        int | None,
        typer.Option(help="For best: the top candidates to match with the picture. Also -m."),
    ] = None,
    compose: Annotated[
        bool, typer.Option("--compose", help="For best: join parts of several English captions.")
    ] = False,
    frame: FrameOverride = None,
    min_confidence: Annotated[
        float,
        typer.Option(
            "--min-confidence",
            "--threshold",
            help="The confidence under which the corpus has nothing like a picture.",
        ),
    ] = 0.01,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="A table.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="A contact sheet in one page.")] = False,
    as_vtt: Annotated[
        bool, typer.Option("--vtt", help="One video, shot by shot, as WebVTT.")
    ] = False,
    xmp: AsXmp = False,
    encoder: SameEncoder = None,
    weights: Weights = None,
    device: Device = "auto",
    precision: SamePrecision = None,
    scheduler: Scheduler = None,
) -> None:
    """Caption pictures and clips, with the evidence for each caption."""
    if as_json + as_csv + as_html + as_vtt > 1:
        raise NearsightError("Choose one of --json, --csv, --html and --vtt.")
    if as_vtt and (len(paths) > 1 or xmp or frame):
        raise NearsightError("--vtt takes one video, and neither --xmp nor --frame.")
    from nearsight.captioning import Caption, Captioner
    from nearsight.cli import _output

    network = named_encoder(encoder, weights, device, precision)
    captioner = Captioner(
        folder,
        method=method,
        k=k,
        m=m,
        n_finalists=finalists,
        frame=frame,
        encoder=network,
        min_confidence=min_confidence,
        device=device,
        precision=precision,
        compose=compose,
    )
    skipped: list[str] = []

    def captions() -> Iterator[Caption]:
        for result in captioner.caption_all(paths, skipped.append):
            if xmp and result.confident:
                write_xmp(result.file, skipped, description=result.caption)
            yield result

    with cluster(scheduler):
        if as_vtt:
            _output.write_vtt(captioner.caption_shots(paths[0]))
        elif as_html:
            _output.write_html(captions(), skipped)
        elif as_csv:
            _output.write_csv(captions(), with_confidence=method == "best", with_parts=compose)
        else:
            (_output.write_json if as_json else _output.write_text)(captions())
    raise typer.Exit(1 if skipped else 0)
