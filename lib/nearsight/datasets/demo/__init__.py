"""The generated demo: drawn scenes and clips with varied, imperfect captions."""

import json
import random
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nearsight._storage.cache import SCRATCH, cache_folder
from nearsight._storage.fingerprint import fingerprint
from nearsight.datasets._items import Dataset
from nearsight.datasets.demo.describing import describe, tags
from nearsight.datasets.demo.drawing import draw
from nearsight.datasets.demo.languages import texts
from nearsight.datasets.demo.scenes import MOTIONS, invent, moved
from nearsight.datasets.sources import load_dataset

CAPTIONS_PER_ITEM = 5
FRAMES_PER_CLIP, FRAMES_PER_SECOND = 6, 3


def _make_picture(name: str, folder: Path, rng: random.Random) -> dict[str, object]:
    scene = invent(rng)
    draw(scene).save(folder / f"{name}.jpg", quality=88)
    captions = [describe(scene, rng) for _ in range(CAPTIONS_PER_ITEM)]
    row: dict[str, object] = {"file": f"{name}.jpg", "caption": captions, "labels": scene.concepts}
    return row | {"tags": tags(scene, rng)} | texts(scene, rng)


def _make_clip(name: str, folder: Path, rng: random.Random) -> dict[str, object]:
    import av

    scene, motion = invent(rng), rng.choice(list(MOTIONS))
    pictures = [
        draw(moved(scene, motion, step / FRAMES_PER_CLIP)) for step in range(FRAMES_PER_CLIP)
    ]
    with av.open(str(folder / f"{name}.mp4"), "w") as container:
        stream = container.add_stream(
            "mpeg4", rate=FRAMES_PER_SECOND, options={"qmax": "4", "threads": "1"}
        )
        stream.width, stream.height = pictures[0].size
        for frame in [*map(av.VideoFrame.from_image, pictures), None]:
            container.mux(stream.encode(frame))
    captions = [describe(scene, rng, motion) for _ in range(CAPTIONS_PER_ITEM)]
    return {"file": f"{name}.mp4", "caption": captions, "labels": scene.concepts}


ItemMaker = Callable[[str, Path, random.Random], dict[str, object]]

DEMOS: dict[str, tuple[str, ItemMaker, dict[str, int]]] = {
    "demo": ("Generated scenes", _make_picture, {"train": 320, "tune": 40, "test": 80}),
    "demo-clips": ("Generated clips", _make_clip, {"train": 48, "test": 24}),
}


def demo_dataset(name: str) -> Dataset:
    """Return one of `DEMOS`. It is generated once from fixed seeds, and kept in the cache."""
    return Dataset(DEMOS[name][0], load_dataset(demo_table(name)).splits)


def demo_table(name: str) -> Path:
    _, make, sizes = DEMOS[name]
    folder = cache_folder() / f"{name}-{fingerprint(_generate, make, sizes)[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder.parent) as scratch:
            draft = Path(scratch) / name
            _generate(draft, name, make, sizes)
            with suppress(OSError):  # Another process may have just made the same folder.
                draft.rename(folder)
    return folder / "items.jsonl"


def _generate(folder: Path, name: str, make: ItemMaker, sizes: dict[str, int]) -> None:
    folder.mkdir()
    ids = [(split, f"{split}-{i:03}") for split, size in sizes.items() for i in range(size)]
    rows = [
        make(item, folder, random.Random(f"{name} {item}"))
        | {"id": f"{name}-{item}", "split": split}
        for split, item in ids
    ]
    (folder / "items.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
