"""`annotate train` and `predict`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nearsight import cluster
from nearsight.cli._options import (
    AsJson,
    AsXmp,
    Device,
    Method,
    Network,
    Scheduler,
    Split,
    printable,
    write_xmp,
)

app = typer.Typer(
    help="Learn concepts from labelled photos, and give them to others.", no_args_is_help=True
)

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="The model's folder.")]


@app.command()
def train(
    model: Model,
    source: Annotated[
        Path,
        typer.Argument(
            help="A table with 'file' and 'labels', a dataset, or photos with keywords."
        ),
    ],
    split: Split = "train",
    method: Method = "best",
    encoder: Network = "siglip",
    components: Annotated[
        int, typer.Option(help="For paper: Gaussians. The model's size and time grow with them.")
    ] = 256,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Make a model, or replace one. An interrupted run resumes."""
    from nearsight.annotation import train_annotator

    with cluster(scheduler):
        trained = train_annotator(
            model,
            source,
            split=split,
            method=method,
            n_components=components,
            encoder=encoder,
            device=device,
        )
    print(
        f"{model} has learned {len(trained.concepts):,} concepts from {trained.photos:,} photos; "
        f"{len(trained.skipped):,} skipped."
    )
    raise typer.Exit(1 if trained.skipped else 0)


@app.command()
def predict(
    model: Model,
    source: Annotated[
        Path, typer.Argument(help="A photo, a folder of photos, a table or a dataset's folder.")
    ],
    split: Annotated[
        str | None, typer.Option(help="Default: test if there is one, else all.")
    ] = None,
    threshold: Annotated[
        str, typer.Option(help="f (the best F-measure) or frequency (as often as in training).")
    ] = "f",
    tags: Annotated[
        bool, typer.Option(help="--no-tags suits photos that nobody has tagged yet.")
    ] = True,
    as_json: AsJson = False,
    xmp: AsXmp = False,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Give photos their concepts."""
    from nearsight.annotation import Annotator

    annotator = Annotator(model, threshold=threshold, tags=tags, device=device)
    skipped: list[str] = []
    with cluster(scheduler):
        for each in annotator.annotate_all(source, split=split, on_skip=skipped.append):
            if xmp and each.labels:
                write_xmp(each.file, skipped, keywords=each.labels)
            labels = ", ".join(f"{label} ({each.scores[label]:.2f})" for label in each.labels)
            text = printable(f"{each.file}: {labels or 'no concept'}")
            print(json.dumps(asdict(each)) if as_json else text, flush=True)
    raise typer.Exit(1 if skipped else 0)
