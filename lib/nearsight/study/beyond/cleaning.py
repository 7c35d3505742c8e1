"""Spoiling a corpus on purpose, and measuring what `corpus clean` mends."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from nearsight.captioning import Corpus
from nearsight.captioning._best import BestRetriever
from nearsight.captioning._retriever import Retriever
from nearsight.captioning._store import Store
from nearsight.datasets import Item
from nearsight.media import load_picture
from nearsight.study.beyond.captions import Task, by
from nearsight.study.claims import Claim, judge, mean_interval

WRONG, WON_BACK = 0.3, 0.8
STATES = ("intact", "spoilt", "cleaned")
EDITS: dict[str, tuple[Callable[[Image.Image], Image.Image], int]] = {  # and its JPEG quality
    "saved at quality 40": (lambda own: own, 40),
    "two thirds the size": (lambda own: own.resize((own.width * 2 // 3, own.height * 2 // 3)), 90),
    "cropped by a tenth": (lambda own: ImageOps.crop(own, min(own.size) // 20), 90),
    "a quarter brighter": (lambda own: ImageEnhance.Brightness(own).enhance(1.25), 90),
}


@dataclass(frozen=True)
class Cleaning:
    """`cider[method][state]` has each test item's score. `found` compares flags with the truth."""

    name: str
    cider: dict[str, dict[str, np.ndarray]]
    found: pd.DataFrame


def spoil(items: list[Item], seed: int) -> tuple[list[Item], Counter[tuple[str, str]]]:
    """Deal 30% of the captions out again. Returns the items, and the (id, caption) that strayed."""
    rng, captions = np.random.default_rng(seed), [own for item in items for own in item.captions]
    places = rng.permutation(len(captions))[: round(WRONG * len(captions))]
    source = np.arange(len(captions))
    source[places] = np.roll(places, 1)
    dealt = (captions[place] for place in source)
    spoilt = [replace(item, captions=tuple(next(dealt) for _ in item.captions)) for item in items]
    strays = Counter(
        (item.id, caption)
        for item, intact in zip(spoilt, items, strict=True)
        for caption in item.captions
        if caption not in intact.captions
    )
    return spoilt, strays


def measure(task: Task, seed: int) -> Cleaning:
    items, strays = spoil(task.items, seed)
    spoilt = task.build(f"spoilt {seed}", items, task.encoder, task.frame)
    cleaned = shutil.copytree(spoilt, spoilt.with_name("cleaned"), dirs_exist_ok=True)
    flagged = Counter((own.id, own.caption) for own in Corpus(cleaned).clean(remove=True).misfits)

    features, cider = task.features(task.test), dict[str, dict[str, np.ndarray]]()
    for state, folder in zip(STATES, (task.corpus, spoilt, cleaned), strict=True):
        store = Store(folder)
        for method, own in (
            ("paper", Retriever(store)),
            ("best", BestRetriever(store, task.encoder)),
        ):
            cider.setdefault(method, {})[state] = (
                task.scorers["test"].score(by(own)(features)).cider
            )

    hits = (flagged & strays).total()
    row = {"planted": strays.total(), "found": hits, "others flagged": flagged.total() - hits}
    return Cleaning(
        task.name, cider, pd.DataFrame([{"fault": "stray caption"} | row, *_copies(task)])
    )


def _copies(task: Task) -> list[dict[str, object]]:
    """Edited copies are added to the intact corpus. What else is flagged was there before."""
    folder = shutil.copytree(task.corpus, task.corpus.with_name("copies"), dirs_exist_ok=True)
    originals = task.items[:: max(15, len(task.items) // 100)]
    copies, edits = list[Item](), {}
    for item, name in zip(originals, cycle(EDITS)):
        (edit, quality), file = EDITS[name], folder / f"{len(copies)}.jpg"
        edit(load_picture(item.file)).save(file, quality=quality)
        copies.append(replace(item, id=f"copy of {item.id}", file=file))
        edits[copies[-1].id, item.id] = name
    Corpus(folder).add(copies, encoder=task.encoder)
    findings = Corpus(folder).clean()
    found = Counter(edits.get((own.id, own.original)) for own in findings.duplicates)
    rows: list[dict[str, object]] = [
        {"fault": f"copy, {name}", "planted": planted, "found": found[name]}
        for name, planted in Counter(edits.values()).items()
    ]
    others = {"duplicates": found[None], "captions": len(findings.misfits)}
    return rows + [
        {"fault": f"none: {kind} of the intact corpus", "others flagged": count}
        for kind, count in others.items()
    ]


def found_table(result: Cleaning) -> pd.DataFrame:
    return result.found.astype(dict.fromkeys(result.found.columns[1:], "Int64"))


def _changes(scores: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """What cleaning won, and what spoiling lost."""
    return scores["cleaned"] - scores["spoilt"], scores["intact"] - scores["spoilt"]


def cider_table(result: Cleaning) -> pd.DataFrame:
    rows = []
    for method, scores in result.cider.items():
        won, lost = _changes(scores)
        rows.append(
            {"method": method}
            | {state: own.mean() for state, own in scores.items()}
            | {
                name: "{:+.3f} ({:+.3f} to {:+.3f})".format(own.mean(), *mean_interval(own))
                for name, own in (("lost", lost), ("won back", won))
            }
            | {"share won back": won.mean() / lost.mean() if lost.mean() > 0 else np.nan}
        )
    return pd.DataFrame(rows)


def claims(result: Cleaning) -> list[Claim]:
    """Won ≥ 80% of lost, rearranged so that no mean that may be near 0 is divided by."""
    return [
        judge(
            f"Cleaning wins back {WON_BACK:.0%} of the CIDEr that {method} loses to stray captions",
            result.name,
            f"CIDEr, cleaned ÷ ({WON_BACK:g} intact + {1 - WON_BACK:.1f} spoilt)",
            scores["cleaned"],
            WON_BACK * scores["intact"] + (1 - WON_BACK) * scores["spoilt"],
            above=1,
        )
        for method, scores in result.cider.items()
    ]
