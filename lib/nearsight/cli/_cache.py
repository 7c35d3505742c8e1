"""`cache`."""

from typing import Annotated

import typer
from tqdm import tqdm

from nearsight._core.errors import choose


def cache(
    kinds: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KIND]...", help="As listed. Default: all.", show_default=False),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Delete them.")] = False,
) -> None:
    """Show what is cached, or clear it. Corpora, models, datasets and network weights stay."""
    from nearsight._storage.cache import cache_folder, entries, remove, size_of

    cached = entries()
    chosen = {kind: choose(cached, kind, "cached") for kind in kinds or cached} if cached else {}
    sizes = {kind: sum(map(size_of, paths)) for kind, paths in chosen.items()}
    for kind, paths in chosen.items():
        if clear:
            remove(paths)
        print(f"{tqdm.format_sizeof(sizes[kind], 'B'):>7}  {kind}")
    total = tqdm.format_sizeof(sum(sizes.values()), "B") if sizes else "Nothing"
    print(f"{total:>7}  {'removed from' if clear else 'in'} {cache_folder()}")
