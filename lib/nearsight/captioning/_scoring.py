"""Score result files against the captions of a dataset, joined by id."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nearsight._core.checks import as_list
from nearsight._core.errors import NearsightError
from nearsight._core.paths import expanded
from nearsight._core.progress import log
from nearsight._storage.ids import some_ids
from nearsight.datasets import Dataset, Item
from nearsight.datasets.caption_results import read_references, read_results
from nearsight.datasets.sources import Source, TableSource, items_of, named_source

if TYPE_CHECKING:
    import pandas as pd


def _coco_number(item: Item) -> str:
    """COCO's file names end in the id, with 12 digits. Karpathy's split has only the names."""
    digits = re.fullmatch(r"(?:COCO_\w+_)?(\d{12})", item.file.stem)
    return str(int(digits[1])) if digits else ""


# How a result file may name an item. The first way that matches anything is used for all its ids.
ITEM_KEYS: dict[str, Callable[[Item], str]] = {
    "id": lambda item: item.id,
    "id, written as a decimal": lambda item: f"{item.id}.0",  # pandas may write 42.0 for 42.
    "file name": lambda item: item.file.name,
    "file name without its suffix": lambda item: item.file.stem,
    "number in COCO's file name": _coco_number,
    "path": lambda item: os.path.realpath(item.file),
}


def score_results(
    results: str | Path | Iterable[str | Path] | Mapping[str, str | Path],
    source: Source,
    *,
    split: str | None = None,
    against: str | Path | None = None,
) -> "pd.DataFrame":
    """Score result files with COCO's caption metrics, as `nearsight score` does.

    Captions and references are joined by id. Only the items that every file has are scored, and
    the other ids are named in a warning. For captions that are in memory, use
    `nearsight.metrics.CaptionScorer.compare`.

    Parameters
    ----------
    results : str, Path, list of them, or mapping of str to str or Path
        One result file, several, or several by the name of their run. A file has COCO's form,
        `[{"image_id": 42, "caption": "A dog runs"}, ...]`. JSON Lines, a JSON object by id and a
        table work too.
    source : str, Path, Dataset or iterable of Item
        The reference captions: anything that `load_dataset` reads. The pictures need not exist.
    split : str, optional
        The split to score. The default is `"test"` if the source has it, and otherwise `"all"`.
    against : str or Path, optional
        The baseline for paired differences: the name of one of the runs, or a result file.

    Returns
    -------
    DataFrame
        A row for each run and metric, as from `CaptionScorer.compare`. A run without a name is
        named after its file. `attrs["missing"]` has, for each run, the ids of the items that it
        has no caption for. `attrs["unknown"]` has its ids that have no references.

    Raises
    ------
    NearsightError
        If a file is malformed or has two captions for an id, or fewer than two items can be scored.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("references.json").write_text('{"1": ["A dog runs"], "2": ["Two cats sleep"]}')
    >>> _ = Path("mine.json").write_text('{"2": "Two cats", "1": "A dog"}')
    >>> score_results("mine.json", "references.json").shape  # doctest: +SKIP
    (7, 6)
    """
    from nearsight.metrics import CaptionScorer  # Captioning alone should not wait for this import.

    files, baseline = _named_files(results, against)
    captions_by_run = {name: read_results(file) for name, file in files.items()}
    dataset, items = _reference_items(source, split)
    # A result file that was made from this copy of a dataset cannot have the clips that it lacks.
    absent = {item.id for item in dataset.absent}
    runs, missing, unknown = {}, {}, {}
    for name, captions in captions_by_run.items():
        way, ids = _item_ids(captions, items)
        runs[name] = _joined(files[name], captions, ids)
        unknown[name] = [key for key in captions if key not in ids]
        missing[name] = [
            item.id for item in items if item.id not in runs[name] and item.id not in absent
        ]
        hint = _other_split_hint(unknown[name], dataset)
        if not ids:
            raise NearsightError(
                f"No id in {files[name]} has references. It has {some_ids(unknown[name], 3)}, and "
                f"the references have {some_ids([item.id for item in items], 3)}.{hint}"
            )
        if way != "id":
            log.warning(f"{files[name]}: matching its ids with each item's {way}.")
        if missing[name]:
            log.warning(f"{files[name]}: missing ids, with no caption: {some_ids(missing[name])}.")
        if unknown[name]:
            log.warning(
                f"{files[name]}: unknown ids, with no references: {some_ids(unknown[name])}.{hint}"
            )

    references = {
        item.id: item.captions for item in items if all(item.id in run for run in runs.values())
    }
    if len(references) < 2:
        raise NearsightError(
            "Scoring needs at least two ids that have references and are in every result file, "
            f"but found {len(references)}."
        )
    table = CaptionScorer(references).compare(
        {name: [run[key] for key in references] for name, run in runs.items()}, against=baseline
    )
    table.attrs = {"missing": missing, "unknown": unknown}
    return table


def _named_files(results: object, against: str | Path | None) -> tuple[dict[str, Path], str | None]:
    """Return the file of each run, with the baseline's among them, and the baseline's name."""
    if isinstance(results, Mapping):
        files = {str(name): _path(file) for name, file in results.items()}
    else:
        given = [results] if isinstance(results, str | Path) else as_list(results, "results")
        paths = list(dict.fromkeys(map(_path, given)))
        stems_differ = len({path.stem for path in paths}) == len(paths)
        files = {path.stem if stems_differ else str(path): path for path in paths}
    if not files:
        raise NearsightError("results must name at least one file.")
    if against is None or against in files:
        return files, None if against is None else str(against)
    path = _path(against)
    baseline = next((name for name, file in files.items() if file == path), None)
    baseline = baseline or (str(path) if path.stem in files else path.stem)
    return files | {baseline: path}, baseline


def _path(file: object) -> Path:
    if not isinstance(file, str | Path) or not os.path.exists(expanded(file)):  # noqa: PTH110
        raise NearsightError(f"There is no result file {str(file)[:200]!r}.")
    return expanded(file)


def _reference_items(source: Source, split: str | None) -> tuple[Dataset, list[Item]]:
    if isinstance(source, str | Path | TableSource):
        source = read_references(named_source(source))
    dataset, items = items_of(source, split, "captions")
    if not (captioned := [item for item in items if item.captions]):
        raise NearsightError(f"{dataset.name} has no reference captions to score with.")
    if repeated := [key for key, count in Counter(item.id for item in items).items() if count > 1]:
        raise NearsightError(f"Several items of the source have the id {repeated[0]}.")
    return dataset, captioned


def _item_ids(keys: Collection[str], items: Sequence[Item]) -> tuple[str, dict[str, str]]:
    """Return the way in which a result file names items, and the item id of each key that fits."""
    for way, key_of in ITEM_KEYS.items():
        item_keys = list(map(key_of, items))
        counts = Counter(item_keys)  # A name that two files share says nothing.
        known = {
            key: item.id for key, item in zip(item_keys, items, strict=True) if counts[key] == 1
        }
        spellings = {
            key: os.path.realpath(key) if way == "path" and key.isprintable() else key
            for key in keys
        }
        if ids := {key: known[text] for key, text in spellings.items() if text in known}:
            return way, ids
    return "id", {}


def _joined(file: Path, captions: Mapping[str, str], ids: Mapping[str, str]) -> dict[str, str]:
    """Return the captions by item id. Two paths may lead to the same file."""
    if repeated := [item_id for item_id, count in Counter(ids.values()).items() if count > 1]:
        raise NearsightError(f"{file}: the id {repeated[0]} has more than one caption.")
    return {item_id: captions[key] for key, item_id in ids.items()}


def _other_split_hint(unknown: Collection[str], dataset: Dataset) -> str:
    if not unknown:
        return ""
    counts = {
        name: len(_item_ids(unknown, [item for item in items if item.captions])[1])
        for name, items in dataset.splits.items()
    }
    places = [f"{count:,} in the split {name}" for name, count in counts.items() if count]
    return f" Found {' and '.join(places)}. Choose that split, or all." if places else ""
