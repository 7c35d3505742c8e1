"""`annotate build`, `add`, `remove`, `info` and `predict`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearsight import cluster
from nearsight._core.errors import NearsightError
from nearsight.cli._columns import with_column_flags
from nearsight.cli._options import (
    AsJson,
    AsXmp,
    Device,
    Method,
    Network,
    Precision,
    SameEncoder,
    SamePrecision,
    Scheduler,
    Split,
    printable,
    write_xmp,
)
from nearsight.cli._stores import (
    IDS_MAY_START_WITH_A_DASH,
    Force,
    Ids,
    OneJson,
    print_info,
    remove_ids,
)

if TYPE_CHECKING:
    from nearsight.annotation import Annotation, Trained

app = typer.Typer(
    help="Learn concepts from labelled photos, and give them to others.", no_args_is_help=True
)

Folder = Annotated[Path, typer.Argument(metavar="MODEL", help="The model's folder.")]
Source = Annotated[
    Path,
    typer.Argument(help="A table with 'file' and 'labels', a dataset, or photos with keywords."),
]


def _report(model: Path, trained: "Trained") -> None:
    teachers = f"{trained.photos:,} photos" if trained.photos else "their names"
    print(
        f"{model} has learned {len(trained.concepts):,} concepts from {teachers}; "
        f"{len(trained.skipped):,} skipped."
    )
    raise typer.Exit(1 if trained.skipped else 0)


def _line(result: "Annotation") -> str:
    labels = ", ".join(f"{label} ({result.scores[label]:.2f})" for label in result.labels)
    return printable(f"{result.file}: {labels or 'no concept'}")


@app.command("train", help="Another name for 'build'.")
@app.command()
@with_column_flags
def build(
    model: Folder,
    source: Annotated[
        Path | None, typer.Argument(help="Labelled photos, as for 'add'. Optional with --concepts.")
    ] = None,
    concepts: Annotated[
        str, typer.Option(help="Names to tag by, such as 'dog|beach'. They need no labelled photo.")
    ] = "",
    split: Split = "train",
    method: Method = "best",
    encoder: Network = "siglip",
    components: Annotated[
        int, typer.Option(help="For paper: Gaussians. The model's size and time grow with them.")
    ] = 256,
    force: Force = False,
    device: Device = "auto",
    precision: Precision = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a model, or replace one. An interrupted run resumes."""
    from nearsight.annotation import build_model

    with cluster(scheduler):
        trained = build_model(
            model,
            source,
            split=split,
            method=method,
            n_components=components,
            encoder=encoder,
            device=device,
            precision=precision,
            force=force,
            concepts=concepts,
        )
    _report(model, trained)


@app.command()
@with_column_flags
def add(
    model: Folder,
    source: Source,
    split: Split = "train",
    encoder: SameEncoder = None,
    device: Device = "auto",
    precision: SamePrecision = None,
    scheduler: Scheduler = None,
) -> None:
    """Add the photos that are new, and new labels to those that are not, and train again."""
    from nearsight.annotation import Model

    with cluster(scheduler):
        trained = Model(model).add(
            source, split=split, encoder=encoder, device=device, precision=precision
        )
    _report(model, trained)


@app.command(context_settings=IDS_MAY_START_WITH_A_DASH)
def remove(model: Folder, ids: Ids) -> None:
    """Remove training photos, by the ids that their source gave them, and train again."""
    from nearsight.annotation import Model

    unknown = remove_ids(stored := Model(model), ids)
    print(f"{len(set(ids)) - len(unknown):,} removed. {model} holds {len(stored):,} photos.")
    raise typer.Exit(1 if unknown else 0)


@app.command()
def info(model: Folder, as_json: OneJson = False) -> None:
    """Show a model's format, counts and settings."""
    from nearsight.annotation import Model

    print_info(Model(model), as_json)


@app.command()
@with_column_flags
def predict(
    model: Folder,
    source: Annotated[
        Path, typer.Argument(help="A photo, a folder of photos, a table or a dataset's folder.")
    ],
    split: Annotated[
        str | None, typer.Option(help="Default: test if there is one, else all.")
    ] = None,
    threshold_rule: Annotated[
        str,
        typer.Option(
            "--threshold-rule",
            "--threshold",
            help="f (the best F-measure) or frequency (as often as in training).",
        ),
    ] = "f",
    tags: Annotated[
        bool, typer.Option(help="--no-tags suits photos that nobody has tagged yet.")
    ] = True,
    as_json: AsJson = False,
    as_html: Annotated[bool, typer.Option("--html", help="A contact sheet in one page.")] = False,
    xmp: AsXmp = False,
    encoder: SameEncoder = None,
    device: Device = "auto",
    precision: SamePrecision = None,
    scheduler: Scheduler = None,
) -> None:
    """Give photos their concepts."""
    if as_json and as_html:
        raise NearsightError("Choose one of --json and --html.")
    from nearsight.annotation import Annotation, Annotator
    from nearsight.media.views import page_html

    annotator = Annotator(
        model,
        threshold_rule=threshold_rule,
        tags=tags,
        device=device,
        precision=precision,
        encoder=encoder,
    )
    skipped: list[str] = []

    def annotations() -> Iterator[Annotation]:
        for result in annotator.annotate_all(source, split=split, on_skip=skipped.append):
            if xmp and result.labels:
                write_xmp(result.file, skipped, keywords=result.labels)
            yield result

    with cluster(scheduler):
        if as_html:
            page = page_html("annotations", annotations(), "Concepts", skipped=skipped)
            sys.stdout.writelines(page)
        else:
            for result in annotations():
                print(json.dumps(asdict(result)) if as_json else _line(result), flush=True)
    raise typer.Exit(1 if skipped else 0)
