"""`search build`, `add`, `remove`, `info`, `query` and `run`."""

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
    AsJson,
    Device,
    Method,
    Network,
    Precision,
    SameEncoder,
    SamePrecision,
    Scheduler,
    Split,
    printable,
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
    from nearsight.search import Indexed

app = typer.Typer(help="Find pictures by words in English, German or French.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="INDEX", help="The index's folder.")]
Source = Annotated[
    Path, typer.Argument(help="A folder of pictures, or a table with 'file' and any text.")
]
MethodOverride = Annotated[str | None, typer.Option(help="paper or best. Default: as built.")]


def _report(index: Path, held: "Indexed", pruned: bool = False) -> None:
    print(
        f"{index} holds {held.documents:,} documents: {held.texts:,} with text and "
        f"{held.pictures:,} with a picture; {len(held.skipped):,} skipped."
    )
    if held.missing:
        outcome = "They were dropped." if pruned else "--prune drops them."
        print(printable(f"{len(held.missing):,} missing, such as {held.missing[0]}. {outcome}"))
    raise typer.Exit(1 if held.skipped else 0)


@app.command()
@with_column_flags
def build(
    index: Folder,
    source: Source,
    split: Split = "train",
    method: Method = "best",
    encoder: Network = "siglip",
    pictures: Annotated[bool, typer.Option(help="Whether to look at the pictures too.")] = True,
    model: Annotated[
        Path | None, typer.Option(help="An annotation model whose colour mixture to use.")
    ] = None,
    force: Force = False,
    device: Device = "auto",
    precision: Precision = None,
    scheduler: Scheduler = None,
) -> None:
    """Make an index, or replace one. An interrupted run resumes."""
    from nearsight.search import build_index

    with cluster(scheduler):
        built = build_index(
            index,
            source,
            split=split,
            method=method,
            pictures=pictures,
            model=model,
            encoder=encoder,
            device=device,
            precision=precision,
            force=force,
        )
    _report(index, built)


@app.command()
@with_column_flags
def add(
    index: Folder,
    source: Source,
    split: Split = "train",
    prune: Annotated[bool, typer.Option("--prune", help="Drop those whose file is gone.")] = False,
    encoder: SameEncoder = None,
    device: Device = "auto",
    precision: SamePrecision = None,
    scheduler: Scheduler = None,
) -> None:
    """Add the documents that are new, and new text to those that are not."""
    from nearsight.search import Index

    with cluster(scheduler):
        built = Index(index).add(
            source, split=split, encoder=encoder, device=device, precision=precision, prune=prune
        )
    _report(index, built, prune)


@app.command(context_settings=IDS_MAY_START_WITH_A_DASH)
def remove(index: Folder, ids: Ids) -> None:
    """Remove documents, by the ids that 'query --json' shows."""
    from nearsight.search import Index, Indexed

    unknown, counts = remove_ids(stored := Index(index), ids), stored.info()
    _report(index, Indexed(counts["documents"], counts["texts"], counts["pictures"], unknown))


@app.command()
def info(index: Folder, as_json: OneJson = False) -> None:
    """Show an index's format, counts and settings."""
    from nearsight.search import Index

    print_info(Index(index), as_json)


@app.command()
def query(
    index: Folder,
    text: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="Words in any of the languages.")
    ] = None,
    en: Annotated[str, typer.Option(help="The query in English, in place of TEXT.")] = "",
    de: Annotated[str, typer.Option(help="The query in German.")] = "",
    fr: Annotated[str, typer.Option(help="The query in French.")] = "",
    like: Annotated[
        Path | None, typer.Option(help="An example picture, in place of words.")
    ] = None,
    top: Annotated[int, typer.Option(help="How many hits.")] = 20,
    method: MethodOverride = None,
    encoder: SameEncoder = None,
    as_json: AsJson = False,
    as_html: Annotated[bool, typer.Option("--html", help="A page of thumbnails.")] = False,
    device: Device = "auto",
    precision: SamePrecision = None,
) -> None:
    """Show the best hits, and what each stage gave them."""
    by_language = {key: value for key, value in {"en": en, "de": de, "fr": fr}.items() if value}
    if bool(text) + bool(by_language) + bool(like) > 1:
        raise NearsightError("Give TEXT, or --en, --de and --fr, or --like.")
    if as_json and as_html:
        raise NearsightError("Choose one of --json and --html.")
    from nearsight.media.views import page_html
    from nearsight.search import Searcher

    searcher = Searcher(index, method=method, encoder=encoder, device=device, precision=precision)
    words = " ".join(text or [])
    hits = searcher.like(like, top) if like else searcher.search(by_language or words, top)
    if not hits:
        print("Nothing matches.", file=sys.stderr)
    elif not hits[0].fits:
        print("Nothing seems to fit this query. These are only the nearest.", file=sys.stderr)
    if as_html:
        title = f"Like {like}" if like else words or " · ".join(by_language.values())
        sys.stdout.writelines(page_html("hits", hits, title, example=like))
        return
    for rank, hit in enumerate(hits, start=1):
        snippet = next(iter(hit.texts.values()), "")[:80]
        line = f"{rank:3} {hit.score:.3f} {hit.file or hit.id}  {snippet}"
        print(json.dumps(asdict(hit)) if as_json else printable(line.rstrip()))


@app.command()
def run(
    index: Folder,
    topics: Annotated[Path, typer.Argument(help="A table with 'id' and any of 'en', 'de', 'fr'.")],
    method: MethodOverride = None,
    device: Device = "auto",
    precision: SamePrecision = None,
) -> None:
    """Write each topic's best 1,000 in TREC format."""
    from nearsight.datasets.search_collections import load_topics
    from nearsight.search import Searcher
    from nearsight.search.trec import trec_lines

    queries, failed = load_topics(topics), False
    searcher = Searcher(index, method=method, device=device, precision=precision)
    for topic, texts in queries.items():
        try:
            ids = [hit.id for hit in searcher.search(texts, 1000)]
            sys.stdout.writelines(trec_lines(topic, ids, f"nearsight-{searcher.method}"))
        except NearsightError as error:
            print(printable(f"Skipped topic {topic}: {error}"), file=sys.stderr)
            failed = True
    raise typer.Exit(1 if failed else 0)
