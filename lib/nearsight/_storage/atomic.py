"""Files that are either complete or absent, even if the process is killed while it writes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


@contextmanager
def atomic_write(file: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. It is renamed to `file` once it is on disk."""
    draft = file.with_name(f".{os.getpid()}.{file.name}")
    try:
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def checkpoint(file: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """The array in `file`, as a memory map. It is computed first, unless an earlier run did."""
    if not file.exists():
        array = compute()
        with atomic_write(file) as draft:
            np.save(draft, array, allow_pickle=False)
    return map_array(file)


def map_array(file: Path) -> np.ndarray:
    return np.asarray(np.load(file, mmap_mode="r"))
