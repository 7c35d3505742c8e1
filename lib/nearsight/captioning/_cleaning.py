"""Finding a corpus's near-duplicates and misplaced captions, and removing them when asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from nearsight._core.arrays import unit_length
from nearsight._core.checks import is_large_loss
from nearsight._core.errors import UnreadableFile
from nearsight._core.progress import log, progress
from nearsight._core.threads import spans
from nearsight.captioning._homes import find_homes
from nearsight.captioning._index import MAX_FIT_ITEMS
from nearsight.captioning._misfits import CaptionJudge, doubt_threshold
from nearsight.captioning._removals import undoable
from nearsight.captioning._tables import Tables
from nearsight.media.files import is_clip
from nearsight.media.likeness import look_the_same

N_NEAREST = 8  # by code, which are then compared by their features
MIN_COSINE = 0.8  # the cosine of centred features, from which two items have their pixels compared
MIN_COSINE_WITHOUT_FILES = 0.95  # from which two pictures are duplicates if their files are gone
MIN_ITEMS_TO_JUDGE = 100  # items
MAX_SMALL_LOSS = 10  # items or captions, whatever the size of the corpus


@dataclass(frozen=True)
class Duplicate:
    """An item that shows nearly the same as an earlier one.

    Attributes
    ----------
    id : str
        The id of the later item.
    file : str
        Its file.
    original : str
        The id of the earlier item.
    original_file : str
        The file of the earlier item.
    similarity : float
        The cosine between their centred features.
    """

    id: str
    file: str
    original: str
    original_file: str
    similarity: float


@dataclass(frozen=True)
class Misfit:
    """A caption that does not fit its picture.

    Attributes
    ----------
    id : str
        The id of the item that has the caption.
    file : str
        The file of that item.
    caption : str
        The caption.
    doubt : float
        The share of other pictures that the caption fits better.
    home : str or None
        The id of the item that it moves to, if moving was asked for and one fits.
    """

    id: str
    file: str
    caption: str
    doubt: float
    home: str | None = None


@dataclass(frozen=True)
class Findings:
    """What `Corpus.clean` found.

    Attributes
    ----------
    duplicates : list of Duplicate
        The near-duplicates.
    misfits : list of Misfit
        The captions that do not fit, the most doubtful first.
    emptied : list of str
        The ids of the items that are left without a caption, and so are removed too.
    """

    duplicates: list[Duplicate]
    misfits: list[Misfit]
    emptied: list[str]


def inspect(tables: Tables, move: bool) -> Findings:
    if not tables.metadata["items"]:
        return Findings([], [], [])
    misfits = sorted(_misfits(tables), key=lambda misfit: -misfit.doubt)
    if move and misfits:
        homes = find_homes(
            tables, _captions_after(tables, misfits), [misfit.caption for misfit in misfits]
        )
        misfits = [
            replace(misfit, home=tables.entry(slot).id) if slot >= 0 else misfit
            for misfit, slot in zip(misfits, homes, strict=True)
        ]
    emptied = [slot for slot, captions in _captions_after(tables, misfits).items() if not captions]
    duplicates = list(_duplicates(tables, set(emptied)))
    return Findings(duplicates, misfits, [tables.entry(slot).id for slot in emptied])


def _captions_after(tables: Tables, misfits: list[Misfit]) -> dict[int, list[str]]:
    """By slot, the captions that the misfits' items would have afterwards."""
    slots = {
        misfit.id: slot
        for misfit in misfits
        if (slot := tables.slot_of("id", misfit.id)) is not None
    }
    captions = {slot: tables.entry(slot).captions for slot in slots.values()}
    for misfit in misfits:
        captions[slots[misfit.id]].remove(misfit.caption)
        if misfit.home is not None:
            captions[slots[misfit.home]].append(misfit.caption)
    return captions


def large_loss(tables: Tables, findings: Findings) -> str:
    """What removing would cost, or "" if that is little."""
    n_items = len(findings.emptied) + len(findings.duplicates)
    n_captions = sum(misfit.home is None for misfit in findings.misfits)
    all_items, all_captions = tables.size
    losses = (n_items, all_items), (n_captions, all_captions)
    if not any(lost > MAX_SMALL_LOSS and is_large_loss(lost, total) for lost, total in losses):
        return ""
    return (
        f"This would remove {n_items:,} of {all_items:,} items and {n_captions:,} of "
        f"{all_captions:,} captions."
    )


def remove(tables: Tables, findings: Findings) -> None:
    """A duplicate's captions go to its original. An item with no caption left goes too."""
    changed = _captions_after(tables, findings.misfits)
    pairs = [
        (slot, original)
        for pair in findings.duplicates
        if (slot := tables.slot_of("id", pair.id)) is not None
        and (original := tables.slot_of("id", pair.original)) is not None
    ]
    with undoable(tables, {*changed, *chain(*pairs)}, refits=True):
        for slot, captions in changed.items():
            tables.set_captions(slot, captions)
        for slot, original in pairs:
            tables.merge(original, tables.item(slot))
            tables.delete(slot)


def _duplicates(tables: Tables, removed: set[int]) -> Iterator[Duplicate]:
    index = tables.index()
    slots = index.slots
    sample = tables.features(tables.sample(2000))
    mean = sample.sum(axis=0) / (len(sample) + 1)  # shrunk, so that no item equals it
    with progress(len(slots), "Duplicates", "items") as bar:
        for span in spans(len(slots), 1024):
            features = tables.features(slots[span].tolist())
            nearest = index.search(features, N_NEAREST)[1].tolist()
            for slot, feature, others in zip(slots[span].tolist(), features, nearest, strict=True):
                earlier = [other for other in others if other < slot and other not in removed]
                if slot in removed or not earlier:
                    continue
                cosines = unit_length(tables.features(earlier) - mean) @ unit_length(feature - mean)
                if cosines.max() < MIN_COSINE:
                    continue
                copy, original = map(tables.entry, (slot, earlier[cosines.argmax()]))
                if _is_duplicate(Path(copy.file), Path(original.file), cosines.max()):
                    removed.add(slot)
                    cosine = round(float(cosines.max()), 4)
                    yield Duplicate(copy.id, copy.file, original.id, original.file, cosine)
            bar.update(len(features))


def _is_duplicate(first: Path, second: Path, cosine: float) -> bool:
    try:
        return look_the_same(first, second)
    except UnreadableFile:
        return cosine >= MIN_COSINE_WITHOUT_FILES and not is_clip(first) and not is_clip(second)


def _misfits(tables: Tables) -> Iterator[Misfit]:
    slots, sample = tables.slots().tolist(), tables.sample(MAX_FIT_ITEMS)
    if len(slots) < MIN_ITEMS_TO_JUDGE:
        log.warning("Captions are not judged: that takes a corpus of %d items.", MIN_ITEMS_TO_JUDGE)
        return
    judge, doubts = CaptionJudge(tables.features(sample), tables.lines(sample)), []
    fitted = np.isin(slots, sample)
    with progress(len(slots), "Judging captions", "items") as bar:
        for span in spans(len(slots), 1024):
            lines = tables.lines(slots[span])
            found = judge.doubts(tables.features(slots[span]), lines, fitted[span])
            doubts += np.split(
                found, np.cumsum([item.count(b"\n") for item in lines[:-1]], dtype=int)
            )
            bar.update(len(lines))
    if (bound := doubt_threshold(np.concatenate(doubts))) is None:
        log.warning("Captions are not judged: too few of their words follow from the pictures.")
        return
    for slot, item_doubts in zip(slots, doubts, strict=True):
        for position in np.flatnonzero(item_doubts > bound):
            item = tables.entry(slot)
            yield Misfit(
                item.id, item.file, item.captions[position], round(float(item_doubts[position]), 3)
            )
