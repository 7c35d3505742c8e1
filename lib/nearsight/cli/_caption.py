"""`caption`."""

from pathlib import Path
from typing import Annotated

import typer

from nearsight._errors import NearsightError
from nearsight.cli._corpus import Folder, OwnEncoder, OwnFrame, Weights, named_encoder
from nearsight.cli._options import AsJson, Method


def caption(
    folder: Folder,
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Pictures, clips or folders of them.", readable=False
        ),
    ],
    method: Method = "paper",
    k: Annotated[int | None, typer.Option("-k", help="Neighbours. Default: what suits.")] = None,
    m: Annotated[
        int | None,
        typer.Option("-m", help="Fellows a caption must agree with. Default: what suits."),
    ] = None,
    frame: OwnFrame = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="A table.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="A contact sheet in one page.")] = False,
    encoder: OwnEncoder = None,
    weights: Weights = None,
) -> None:
    """Caption pictures and clips, with the evidence for each caption."""
    if as_json + as_csv + as_html > 1:
        raise NearsightError("Choose one of --json, --csv and --html.")
    from nearsight.captioning import Captioner
    from nearsight.cli import _output

    network = named_encoder(encoder, weights)
    captioner = Captioner(folder, method=method, k=k, m=m, frame=frame, encoder=network)
    skipped: list[str] = []
    captions = captioner.caption_all(paths, skipped.append)
    if as_html:
        _output.write_html(captions, captioner._frame)
    else:
        (_output.write_json if as_json else _output.write_csv if as_csv else _output.write_text)(
            captions
        )
    raise typer.Exit(1 if skipped else 0)
