"""`corpus build`, `add`, `remove`, `clean`, `undo`, `refit` and `info`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearsight import cluster
from nearsight._core.errors import NearsightError
from nearsight.cli._columns import with_column_flags
from nearsight.cli._options import (
    OTHER_ENCODERS,
    AsJson,
    Device,
    Precision,
    SameEncoder,
    SamePrecision,
    Scheduler,
    Split,
    printable,
)
from nearsight.cli._stores import IDS_MAY_START_WITH_A_DASH, Ids, OneJson, print_info, remove_ids

if TYPE_CHECKING:
    from nearsight.captioning import Added
    from nearsight.encoders import Encoder

app = typer.Typer(
    help="Build and change a corpus of captioned photos and clips.", no_args_is_help=True
)

Folder = Annotated[Path, typer.Argument(metavar="CORPUS", help="The corpus's folder.")]
Source = Annotated[
    Path,
    typer.Argument(help="A table with 'file' and 'caption', a dataset, or described photos."),
]
Hasher = Annotated[
    str | None, typer.Option(help="lsh, itq or sdh. Default: what suits the corpus.")
]
Weights = Annotated[Path | None, typer.Option(help="A file of VGG16 weights.")]
FRAME_HELP = "Of a clip: first, middle, key (three that are not blank), or a number of frames."
FrameOverride = Annotated[
    str | None, typer.Option(help=f"{FRAME_HELP} Default: as the corpus was built.")
]


def named_encoder(
    name: str | None, weights: Path | None, device: str, precision: str | None
) -> "Encoder | str | None":
    from nearsight.encoders import Encoder

    if not weights:
        return name
    return Encoder(name or "vgg16", weights=weights, device=device, precision=precision or "exact")


def _report(folder: Path, added: "Added") -> None:
    from nearsight.captioning import Corpus

    print(
        f"{added.new:,} new, {added.updated:,} updated, {added.unchanged:,} unchanged, "
        f"{len(added.skipped):,} skipped. {folder} holds {len(Corpus(folder)):,} items."
    )
    raise typer.Exit(1 if added.skipped else 0)


@app.command()
@with_column_flags
def build(
    folder: Folder,
    source: Source,
    split: Split = "train",
    encoder: Annotated[
        str | None,
        typer.Option(
            help="siglip2 (the best), siglip, resnet50 (the default), resnet18, dinov2, "
            + OTHER_ENCODERS
        ),
    ] = None,
    hasher: Hasher = None,
    bits: Annotated[int, typer.Option(help="The length of a code, a multiple of 8.")] = 512,
    frame: Annotated[str, typer.Option(help=FRAME_HELP)] = "middle",
    weights: Weights = None,
    device: Device = "auto",
    precision: Precision = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a new corpus."""
    from nearsight.captioning import build_corpus

    network = named_encoder(encoder, weights, device, precision) or "resnet50"
    with cluster(scheduler):
        added = build_corpus(
            folder,
            source,
            split=split,
            encoder=network,
            hasher=hasher,
            bits=bits,
            frame=frame,
            device=device,
            precision=precision,
        )
    _report(folder, added)


@app.command()
@with_column_flags
def add(
    folder: Folder,
    source: Source,
    split: Split = "train",
    frame: FrameOverride = None,
    encoder: SameEncoder = None,
    weights: Weights = None,
    device: Device = "auto",
    precision: SamePrecision = None,
    scheduler: Scheduler = None,
) -> None:
    """Add the files that are new, and new captions to those that are not."""
    from nearsight.captioning import Corpus

    network = named_encoder(encoder, weights, device, precision)
    with cluster(scheduler):
        added = Corpus(folder).add(
            source, split=split, encoder=network, frame=frame, device=device, precision=precision
        )
    _report(folder, added)


@app.command(context_settings=IDS_MAY_START_WITH_A_DASH)
def remove(folder: Folder, ids: Ids) -> None:
    """Remove items, by the ids that 'caption' shows."""
    from nearsight.captioning import Corpus

    unknown = remove_ids(corpus := Corpus(folder), ids)
    print(f"{len(set(ids)) - len(unknown):,} removed. {folder} holds {len(corpus):,} items.")
    raise typer.Exit(1 if unknown else 0)


@app.command()
def clean(
    folder: Folder,
    remove: Annotated[
        bool, typer.Option("--remove", help="Remove what is found. Without this, only report.")
    ] = False,
    move: Annotated[
        bool,
        typer.Option("--move", help="Find each misfit its picture; --remove then puts it there."),
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not ask before removing more than a tenth.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Report near-duplicates, and captions that do not fit their picture."""
    from nearsight.captioning import Corpus

    found = Corpus(folder).clean(remove=remove, move=move, confirm=None if yes else _ask)
    for copy in found.duplicates:
        text = f"duplicate {copy.id}: like {copy.original} ({copy.similarity:.2f})"
        print(json.dumps({"kind": "duplicate"} | asdict(copy)) if as_json else printable(text))
    for misfit in found.misfits:
        text = f"misfit {misfit.id}: {misfit.caption} (doubt {misfit.doubt:.2f})"
        text += "" if misfit.home is None else f" -> {misfit.home}"
        print(json.dumps({"kind": "misfit"} | asdict(misfit)) if as_json else printable(text))
    counts = f"{len(found.duplicates):,} duplicates and {len(found.misfits):,} misfit captions"
    if move:
        counts += f" ({sum(misfit.home is not None for misfit in found.misfits):,} with a new home)"
    if found.emptied:
        counts += f", and with those {len(found.emptied):,} items that have no other caption"
    hint = " 'corpus undo' brings them back." if remove else " --remove removes them."
    hint *= bool(found.duplicates or found.misfits)
    print(f"{'Removed' if remove else 'Found'} {counts}.{hint}", file=sys.stderr)


def _ask(loss: str) -> bool:
    if not sys.stdin.isatty():
        raise NearsightError(
            f"{loss} Nothing was removed. Read the report, and confirm with --yes."
        )
    return typer.confirm(f"{loss} Go on?", err=True)


@app.command()
def undo(folder: Folder) -> None:
    """Bring back what the last 'remove' or 'clean --remove' took."""
    from nearsight.captioning import Corpus

    restored = (corpus := Corpus(folder)).undo()
    print(
        f"Restored {restored.items:,} items and {restored.captions:,} captions. {folder} holds "
        f"{len(corpus):,} items."
    )


@app.command()
def refit(
    folder: Folder,
    hasher: Annotated[str | None, typer.Option(help="lsh, itq or sdh. Default: as built.")] = None,
    bits: Annotated[int | None, typer.Option(help="Default: as built.")] = None,
) -> None:
    """Fit the hash functions again, without encoding anything."""
    from nearsight.captioning import Corpus

    corpus = Corpus(folder)
    corpus.refit(hasher=hasher, bits=bits)
    print("Fitted {hasher} with {bits} bits to {items:,} items.".format(**corpus.info()))


@app.command()
def info(folder: Folder, as_json: OneJson = False) -> None:
    """Show a corpus's format, counts and settings."""
    from nearsight.captioning import Corpus

    print_info(Corpus(folder), as_json)
