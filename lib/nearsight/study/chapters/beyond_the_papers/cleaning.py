"""Spoiling a corpus on purpose, and measuring what `corpus clean` mends."""

import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle, product

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from nearsight.captioning import Captioner, Corpus
from nearsight.datasets import Item
from nearsight.encoders.stored import reads_pictures
from nearsight.media import load_picture
from nearsight.study.chapters.beyond_the_papers.captions import Task, texts
from nearsight.study.report.claims import Ratio, gain_text

WRONG = 0.3
REMEDIES = {"removed": False, "moved": True}
EDITS: dict[str, tuple[Callable[[Image.Image], Image.Image], int]] = {  # and its JPEG quality
    "saved at quality 40": (lambda image: image, 40),
    "two thirds the size": (
        lambda image: image.resize((image.width * 2 // 3, image.height * 2 // 3)),
        90,
    ),
    "cropped by a tenth": (lambda image: ImageOps.crop(image, min(image.size) // 20), 90),
    "a quarter brighter": (lambda image: ImageEnhance.Brightness(image).enhance(1.25), 90),
}


@dataclass(frozen=True)
class Cleaning:
    """`cider[method][state]` has each test item's score. `found` compares flags with the truth."""

    name: str
    cider: dict[str, dict[str, np.ndarray]]
    found: pd.DataFrame


def spoil(items: list[Item], seed: int) -> tuple[list[Item], Counter[tuple[str, str]]]:
    """Deal 30% of the captions out again. Returns the items, and the (id, caption) that strayed."""
    rng, captions = np.random.default_rng(seed), [text for item in items for text in item.captions]
    positions = rng.permutation(len(captions))[: round(WRONG * len(captions))]
    source = np.arange(len(captions))
    source[positions] = np.roll(positions, 1)
    dealt = (captions[position] for position in source)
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
    folders = {"intact": task.corpus, "spoilt": spoilt}
    for remedy, move in REMEDIES.items():
        folders[remedy] = shutil.copytree(spoilt, spoilt.with_name(remedy), dirs_exist_ok=True)
        misfits = Corpus(folders[remedy]).clean(remove=True, move=move).misfits
    flagged = Counter((misfit.id, misfit.caption) for misfit in misfits)

    features, cider = task.features(task.test), dict[str, dict[str, np.ndarray]]()
    for state, folder in folders.items():
        for method in ("paper", "best"):
            captions = texts(Captioner(folder, method=method, encoder=task.encoder), features)
            cider.setdefault(method, {})[state] = task.scorers["test"].score(captions).cider

    hits = (flagged & strays).total()
    row = {"planted": strays.total(), "found": hits, "others flagged": flagged.total() - hits}
    true = {(item.id, caption) for item in task.items for caption in item.captions}
    back = sum(
        (misfit.home, misfit.caption) in true for misfit in misfits if misfit.home != misfit.id
    )
    rows = [
        {"fault": "stray caption"} | row,
        {"fault": "stray caption, and its own picture", "planted": strays.total(), "found": back},
    ]
    copies = _copies(task) if reads_pictures(task.encoder) else []
    return Cleaning(task.name, cider, pd.DataFrame([*rows, *copies]))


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
    found = Counter(edits.get((copy.id, copy.original)) for copy in findings.duplicates)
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


def cider_table(result: Cleaning) -> pd.DataFrame:
    rows = []
    for (method, scores), remedy in product(result.cider.items(), REMEDIES):
        won, lost = scores[remedy] - scores["spoilt"], scores["intact"] - scores["spoilt"]
        rows.append(
            {"method": method, "misfits are": remedy}
            | {state: scores[state].mean() for state in ("intact", "spoilt")}
            | {"cleaned": scores[remedy].mean()}
            | {"lost": gain_text(lost), "won back": gain_text(won)}
            | {"share won back": won.mean() / lost.mean() if lost.mean() > 0 else np.nan}
        )
    return pd.DataFrame(rows)


def won_back(result: Cleaning, method: str, remedy: str, share: float) -> Ratio:
    """Above 1 if this share of the lost CIDEr is won back. No mean near 0 is divided by."""
    scores = result.cider[method]
    measure = f"CIDEr, cleaned ÷ ({share:g} intact + {1 - share:.1f} spoilt)"
    needed = share * scores["intact"] + (1 - share) * scores["spoilt"]
    return Ratio(result.name, measure, scores[remedy], needed)
