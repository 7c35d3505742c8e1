"""Labelled photos, as training takes them: each photo once, and its labels as a matrix."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nearsight._core.errors import NearsightError
from nearsight._core.progress import OnSkip, log
from nearsight.annotation._tags import folded
from nearsight.datasets import Item
from nearsight.encoders import Encoder
from nearsight.encoders.stored import survey_for

MAX_CONCEPTS = 5000

Photos = dict[str, Item]  # by content id


def readable_photos(
    items: Sequence[Item], skip: OnSkip, encoder: Encoder | None = None
) -> tuple[Photos, float]:
    """The photos that can be read or are in a features file, and their median number of pixels."""
    found = list(survey_for(encoder, [item.file for item in items], skip))
    photos = merged((content, items[position]) for position, content, _ in found)
    return photos, float(np.median([pixels for _, _, pixels in found] or [0]))


def merged(photos: Iterable[tuple[str, Item]]) -> Photos:
    """Copies of a photo count once, with the labels and tags of all.

    Another photo whose id is taken becomes `ID~xxxxxxxx`, as in a corpus.
    """
    distinct, ids = Photos(), set[str]()
    for content, item in photos:
        if first := distinct.get(content):
            labels = first.labels + tuple(name for name in item.labels if name not in first.labels)
            item = replace(first, labels=labels, tags=first.tags + item.tags)
        elif item.id in ids:
            item = replace(item, id=f"{item.id}~{content[:8]}")
        distinct[content] = item
        ids.add(item.id)
    return distinct


def concept_matrix(
    items: Sequence[Item], listed: Sequence[str] = ()
) -> tuple[list[str], np.ndarray]:
    """The concepts' names, and (photos, concepts) booleans.

    A concept is spelt as in `listed`, or else in its most common way.
    """
    names = {folded(name): name for name in listed}
    for name, _ in Counter(label for item in items for label in item.labels).most_common():
        names.setdefault(folded(name), name)
    if len(names) > MAX_CONCEPTS:
        raise NearsightError(f"There are {len(names):,} labels; the limit is {MAX_CONCEPTS:,}.")
    columns = {name: column for column, name in enumerate(sorted(names))}
    truth = np.zeros((len(items), len(names)), bool)
    for row, item in enumerate(items):
        truth[row, [columns[folded(label)] for label in item.labels]] = True
    return [names[name] for name in columns], truth


def warn_of_separators(names: Iterable[str], kind: str) -> None:
    """A comma may separate names or belong to one, as in "Paris, Texas". So it is only reported."""
    if found := next((name for name in names if "," in name or ";" in name), None):
        log.warning("%r is taken as one %s. To give several, separate them with |.", found, kind)
