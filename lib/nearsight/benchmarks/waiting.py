"""What a person waits for: a whole command for one query, and adding to a store."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from PIL import Image

from nearsight._core.arrays import unit_length
from nearsight._storage.cache import Cache
from nearsight.benchmarks.baseline import PEER, Version
from nearsight.benchmarks.text import synthetic_collection, vocabulary
from nearsight.encoders import Encoder
from nearsight.media.files import content_id
from nearsight.search import Index, build_index
from nearsight.study.report.measurement import Measurement
from nearsight.study.timing import race


def commands(
    ours: Version,
    earlier: Version,
    encoder: str = "siglip",
    n_items: int = 6000,
    n_documents: int = 1000,
    rounds: int = 5,
) -> Iterator[Measurement]:
    """The stored features are random. The query and its finalists go through the real network."""
    rng = np.random.default_rng(0)
    words = vocabulary(rng)[:2000]
    files = _pictures(ours.folder / "photos", n_items + rounds + 1, rng)
    stored, new = files[:n_items], files[n_items:]
    rows = [(file, " ".join(rng.choice(words, 10))) for file in stored for _ in range(5)]
    table, documents = ours.folder / "captions.csv", ours.folder / "documents.csv"
    pd.DataFrame(rows, columns=["file", "caption"]).to_csv(table, index=False)
    pd.DataFrame(rows[::5][:n_documents], columns=["file", "en"]).to_csv(documents, index=False)
    network = Encoder(encoder)
    features = unit_length(rng.standard_normal((n_items, network.n_features), np.float32))
    for version in (ours, earlier):
        with patch.dict(os.environ, version.environment):
            cache = Cache(f"features-{encoder}", network.fingerprint)
            cache.put(dict(zip(map(content_id, stored), map(bytes, features), strict=True)))
        version.command("corpus", "build", "corpus", table, "--encoder", encoder, "--hasher", "itq")
        version.command("search", "build", "index", documents, "--encoder", encoder)

    cases: dict[str, Callable[[int], tuple[object, ...]]] = {
        f"`search query` with new text, {n_documents:,} pictures": (
            lambda turn: ("search", "query", "index", *words[2 * turn : 2 * turn + 2])
        ),
        f"`caption` of one new photo, {n_items:,} items": (
            lambda turn: ("caption", "corpus", new[turn])
        ),
    }
    for case, arguments in cases.items():

        def ask(version: Version, turns: Iterator[int], arguments: Callable = arguments) -> object:
            command = arguments(next(turns))
            for file in version.folder.glob("cache/*/texts-*") if "caption" in command[:1] else ():
                file.unlink()  # so that all the finalists are new
            return version.command(*command)

        functions = {"ours": partial(ask, ours, count()), PEER: partial(ask, earlier, count())}
        seconds = race(functions, rounds, least=0)
        yield Measurement.of(
            f"{case}, {encoder}, a whole process", PEER, "s", seconds["ours"], seconds[PEER]
        )


def adding_again(
    ours: Version, earlier: Version, n_pictures: int = 200, side: int = 2000, rounds: int = 3
) -> Iterator[Measurement]:
    """The pictures are in the system's file cache, which favours the version that reads them."""
    folder = ours.folder / "photos"
    _pictures(folder, n_pictures, np.random.default_rng(0), side)
    megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
    time.sleep(2)  # A file that has only just changed is not remembered.
    functions = {}
    for name, version in (("ours", ours), (PEER, earlier)):
        version.command("search", "build", "index", folder, "--method", "paper")
        functions[name] = partial(version.command, "search", "add", "index", folder)
    case = f"`search add` of an unchanged folder, {n_pictures} photos, {megabytes:,.0f} MB"
    seconds = race(functions, rounds, least=0)
    yield Measurement.of(case, PEER, "s", seconds["ours"], seconds[PEER])


def adding_one(n: int = 100_000, rounds: int = 7) -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    documents = synthetic_collection(n + rounds + 1, vocabulary(rng), rng)
    with TemporaryDirectory() as folder:
        functions = {}
        for size in (n, n // 10):
            build_index(index := Path(folder, str(size)), documents[:size], method="paper")
            functions[str(size)] = partial(
                lambda index, new: Index(index).add([next(new)]), index, iter(documents[n:])
            )
        large, small = race(functions, rounds, least=0).values()
    case = f"Adding one document to an index of {n:,}"
    yield Measurement.of(case, f"the same at {n // 10:,}", "ms", large, small)


def _pictures(folder: Path, n: int, rng: np.random.Generator, side: int = 32) -> list[Path]:
    folder.mkdir()
    files = [folder / f"{number}.jpg" for number in range(n)]
    for file in files:
        Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8)).save(file)
    return files
