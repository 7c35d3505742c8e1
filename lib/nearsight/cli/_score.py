"""`score`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearsight.cli._columns import with_column_flags
from nearsight.cli._options import printable

if TYPE_CHECKING:
    import pandas as pd

SCORE = ["value", "low", "high"]
DIFFERENCE = ["difference", "difference_low", "difference_high"]


@with_column_flags
def score(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="A COCO result file: a caption for each id.")
    ],
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="A dataset or a table of references. No picture is needed."
        ),
    ],
    split: Annotated[
        str | None,
        typer.Option(help="train, tune, test or all. Default: test if there is one, or else all."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="RESULTS", help="Another result file, for a paired difference."),
    ] = None,
    as_json: Annotated[
        bool,
        typer.Option(
            "--json", help="Each metric's value, low and high. With --against, the difference's."
        ),
    ] = False,
) -> None:
    """Score captions, with 95% intervals. The status is 1 if an id is missing or unknown."""
    from nearsight.captioning import score_results

    files = {"results": results} | ({"against": against} if against else {})
    table = score_results(files, source, split=split, against="against" if against else None)
    runs = {name: rows.set_index("metric") for name, rows in table.groupby("run")}
    if as_json:
        _write_json(runs["results"][DIFFERENCE if against else SCORE])
    else:
        _write_text(runs, files)
    is_complete = not any([*table.attrs["missing"].values(), *table.attrs["unknown"].values()])
    raise typer.Exit(0 if is_complete else 1)


def _write_json(rows: "pd.DataFrame") -> None:
    """JSON has no NaN, so METEOR is null without Java."""
    scores = {
        metric: {
            key: None if math.isnan(number) else number
            for key, number in zip(SCORE, numbers, strict=True)
        }
        for metric, *numbers in rows.itertuples()
    }
    print(json.dumps(scores))


def _write_text(runs: "dict[str, pd.DataFrame]", files: dict[str, Path]) -> None:
    rows = runs["results"]
    columns = {name: _cells(runs[name][SCORE], ".3f") for name in files}
    if "against" in files:
        columns["difference"] = _cells(rows[DIFFERENCE], "+.3f")
    for name, file in files.items():
        print(printable(f"{name}: {file}"))
    print(f"{rows['n_items'].iloc[0]:,} items, with 95% bootstrap intervals\n")
    for metric, *cells in [("", *columns), *zip(rows.index, *columns.values(), strict=True)]:
        print(f"{metric:<9}{''.join(f'{cell:<26}' for cell in cells)}".rstrip())


def _cells(rows: "pd.DataFrame", spec: str) -> list[str]:
    return [
        "needs Java" if math.isnan(value) else f"{value:{spec}} ({low:{spec}} to {high:{spec}})"
        for value, low, high in rows.to_numpy()
    ]
