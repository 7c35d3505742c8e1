"""The generated demo: drawn scenes with varied, imperfect captions, written once to the cache."""

import json
import random
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nearsight._cache import cache_folder, source_digest
from nearsight.datasets._demo.describing import describe
from nearsight.datasets._demo.drawing import draw
from nearsight.datasets._demo.scenes import invent
from nearsight.datasets._items import Dataset
from nearsight.datasets._table import read_table

CAPTIONS_AN_ITEM = 5


def _picture(name: str, folder: Path, rng: random.Random) -> dict[str, object]:
    scene = invent(rng)
    draw(scene).save(folder / f"{name}.jpg", quality=88)
    captions = [describe(scene, rng) for _ in range(CAPTIONS_AN_ITEM)]
    return {"file": f"{name}.jpg", "caption": captions, "labels": scene.concepts}


Maker = Callable[[str, Path, random.Random], dict[str, object]]

DEMOS: dict[str, tuple[str, Maker, dict[str, int]]] = {
    "demo": ("Generated scenes", _picture, {"train": 480, "tune": 80, "test": 120}),
}


def demo_dataset(name: str) -> Dataset:
    """One of `DEMOS`. It is the same on every machine."""
    title, make, sizes = DEMOS[name]
    folder = cache_folder() / f"{name}-{source_digest('datasets/_demo')[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            ids = [(split, f"{split}-{i:03}") for split, size in sizes.items() for i in range(size)]
            rows = [
                make(item, draft, random.Random(f"{name} {item}"))
                | {"id": f"{name}-{item}", "split": split}
                for split, item in ids
            ]
            (draft / "items.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            with suppress(OSError):  # another process has just made the same folder
                draft.rename(folder)
    return Dataset(title, read_table(folder / "items.jsonl").splits)
