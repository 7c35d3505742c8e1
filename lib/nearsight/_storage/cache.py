"""Results that are slow to compute, kept on disk under a key for all that they depend on."""

import io
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import ParamSpec

import numpy as np
import platformdirs

from nearsight._core.errors import NearsightError
from nearsight._storage.fingerprint import fingerprint

P = ParamSpec("P")
Arrays = dict[str, np.ndarray]

FORMAT_VERSION = 1
_ENTRY = re.compile(r"(.+?)(?:-[0-9a-f]{12,}(?:\.sqlite.*)?|\.sqlite.*)|(tmp)\w{8}")


def cache_folder() -> Path:
    """NEARSIGHT_CACHE, or the user's cache folder."""
    root = os.environ.get("NEARSIGHT_CACHE") or platformdirs.user_cache_dir("nearsight")
    return Path(root) / f"v{FORMAT_VERSION}"


def entries() -> dict[str, list[Path]]:
    """What is cached, by its name without the digest. Files that are not ours are passed over."""
    found: dict[str, list[Path]] = {}
    for path in sorted(cache_folder().glob("*")):
        if match := _ENTRY.fullmatch(path.name):
            found.setdefault(match[1] or match[2], []).append(path)
    return found


def size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in [entry, *entry.rglob("*")] if file.is_file())


def remove(paths: Iterable[Path]) -> None:
    """A folder is renamed first, so that a half-deleted one cannot pass for a complete one."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path.rename(path.with_name(f"tmp{os.urandom(4).hex()}")))
        else:
            path.unlink(missing_ok=True)


class Cache:
    """Byte strings by key, in one SQLite file. What `put` has returned from survives a kill."""

    def __init__(self, name: str) -> None:
        self.file = cache_folder() / f"{name}.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        try:
            database = sqlite3.connect(self.file, timeout=60)
            try:
                with database:
                    database.execute("CREATE TABLE IF NOT EXISTS cache (key PRIMARY KEY, value)")
                    yield database
            finally:
                database.close()
        except sqlite3.DatabaseError as error:
            raise NearsightError(
                f"The cache {self.file} failed: {error}. It is safe to delete, and "
                "NEARSIGHT_CACHE names another folder for it."
            ) from error

    def get(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The (key, value) pairs that are stored."""
        with self._transaction() as database:
            database.execute("BEGIN")
            for key in keys:
                yield from database.execute("SELECT key, value FROM cache WHERE key = ?", (key,))

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?)", values.items())


def cached(function: Callable[P, Arrays]) -> Callable[P, Arrays]:
    """Keep a function's arrays, by the fingerprint of its code and of its arguments."""

    @wraps(function)
    def lookup(*arguments: P.args, **keywords: P.kwargs) -> Arrays:
        cache, key = Cache("experiments"), fingerprint(function, arguments, keywords)
        if stored := dict(cache.get([key])):
            return dict(np.load(io.BytesIO(stored[key])))
        arrays, buffer = function(*arguments, **keywords), io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        cache.put({key: buffer.getvalue()})
        return arrays

    return lookup
