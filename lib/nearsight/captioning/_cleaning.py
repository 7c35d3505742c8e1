"""Finding a corpus's near-duplicates and stray captions, and removing them when asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nearsight._core.errors import UnreadableFile
from nearsight._core.progress import log, progress
from nearsight._core.threads import spans
from nearsight.captioning._homes import find_homes
from nearsight.captioning._misfits import Judge, threshold
from nearsight.captioning._projection import unit
from nearsight.captioning._tables import MOST_TO_FIT_ON, Tables
from nearsight.media.files import is_clip
from nearsight.media.likeness import look_the_same

NEAREST = 8  # by code, which are then compared by their features
ALIKE = 0.8  # the cosine of centred features, from which two items have their pixels compared
SURE = 0.95  # from which two pictures are duplicates if their files are gone
LEAST_TO_JUDGE = 100  # items


@dataclass(frozen=True)
class Duplicate:
    """An item that shows nearly the same as an earlier one, its `original`."""

    id: str
    file: str
    original: str
    original_file: str
    similarity: float


@dataclass(frozen=True)
class Misfit:
    """A caption of the item `id`. `doubt` is the share of other pictures that it fits better.

    `home` is the id of the item that it moves to, if moving was asked for and one fits.
    """

    id: str
    file: str
    caption: str
    doubt: float
    home: str | None = None


@dataclass(frozen=True)
class Findings:
    """What `Corpus.clean` found. The most doubtful of the `misfits` comes first.

    `emptied` has the ids of the items that are left without a caption, and so go too.
    """

    duplicates: list[Duplicate]
    misfits: list[Misfit]
    emptied: list[str]


def inspect(tables: Tables, move: bool) -> Findings:
    if not tables.facts["items"]:
        return Findings([], [], [])
    misfits = sorted(_misfits(tables), key=lambda own: -own.doubt)
    if move and misfits:
        homes = find_homes(tables, _after(tables, misfits), [own.caption for own in misfits])
        misfits = [
            replace(own, home=tables.stored(slot).id) if slot >= 0 else own
            for own, slot in zip(misfits, homes, strict=True)
        ]
    emptied = [slot for slot, captions in _after(tables, misfits).items() if not captions]
    duplicates = list(_duplicates(tables, set(emptied)))
    return Findings(duplicates, misfits, [tables.stored(slot).id for slot in emptied])


def _after(tables: Tables, misfits: list[Misfit]) -> dict[int, list[str]]:
    """By slot, the captions that the misfits' items would have afterwards."""
    slots = {own.id: slot for own in misfits if (slot := tables.slot_of("id", own.id)) is not None}
    captions = {slot: tables.stored(slot).captions for slot in slots.values()}
    for own in misfits:
        captions[slots[own.id]].remove(own.caption)
        if own.home is not None:
            captions[slots[own.home]].append(own.caption)
    return captions


def remove(tables: Tables, findings: Findings) -> None:
    """A duplicate's captions go to its original. An item with no caption left goes too."""
    for changed, captions in _after(tables, findings.misfits).items():
        tables.set_captions(changed, captions)
    for pair in findings.duplicates:
        slot, original = (tables.slot_of("id", name) for name in (pair.id, pair.original))
        if slot is not None and original is not None:
            tables.merge(original, tables.item(slot))
            tables.delete(slot)


def _duplicates(tables: Tables, gone: set[int]) -> Iterator[Duplicate]:
    (index, slots), hasher = tables.index(), tables.hasher()
    sample = tables.features(tables.sample(2000))
    mean = sample.sum(axis=0) / (len(sample) + 1)  # so that two equals differ from it
    with progress(len(slots), "Duplicates", "items") as bar:
        for span in spans(len(slots), 1024):
            features = tables.features(slots[span].tolist())
            nearest = slots[index.search(hasher.transform(features), NEAREST)[1]].tolist()
            for slot, own, others in zip(slots[span].tolist(), features, nearest, strict=True):
                earlier = [other for other in others if other < slot and other not in gone]
                if slot in gone or not earlier:
                    continue
                cosines = unit(tables.features(earlier) - mean) @ unit(own - mean)
                if cosines.max() < ALIKE:
                    continue
                copy, original = map(tables.stored, (slot, earlier[cosines.argmax()]))
                if _confirmed(Path(copy.file), Path(original.file), cosines.max()):
                    gone.add(slot)
                    cosine = round(float(cosines.max()), 4)
                    yield Duplicate(copy.id, copy.file, original.id, original.file, cosine)
            bar.update(len(features))


def _confirmed(first: Path, second: Path, cosine: float) -> bool:
    try:
        return look_the_same(first, second)
    except UnreadableFile:
        return cosine >= SURE and not is_clip(first) and not is_clip(second)


def _misfits(tables: Tables) -> Iterator[Misfit]:
    slots, sample = tables.slots().tolist(), tables.sample(MOST_TO_FIT_ON)
    if len(slots) < LEAST_TO_JUDGE:
        log.warning("Captions are not judged: that takes a corpus of %d items.", LEAST_TO_JUDGE)
        return
    judge, doubts = Judge(tables.features(sample), tables.lines(sample)), []
    fitted = np.isin(slots, sample)
    with progress(len(slots), "Judging captions", "items") as bar:
        for span in spans(len(slots), 1024):
            lines = tables.lines(slots[span])
            found = judge.doubts(tables.features(slots[span]), lines, fitted[span])
            doubts += np.split(
                found, np.cumsum([own.count(b"\n") for own in lines[:-1]], dtype=int)
            )
            bar.update(len(lines))
    if (bound := threshold(np.concatenate(doubts))) is None:
        log.warning("Captions are not judged: too few of their words follow from the pictures.")
        return
    for slot, own in zip(slots, doubts, strict=True):
        for place in np.flatnonzero(own > bound):
            item = tables.stored(slot)
            yield Misfit(item.id, item.file, item.captions[place], round(float(own[place]), 3))
