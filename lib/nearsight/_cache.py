"""Arrays that are slow to compute, kept on disk under a digest of what they depend on."""

import hashlib
import io
import json
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

from nearsight._errors import NearsightError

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
    """A folder first loses its name, since half of one would pass for a whole one."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path.rename(path.with_name(f"tmp{os.urandom(4).hex()}")))
        else:
            path.unlink(missing_ok=True)


def digest(*parts: object) -> str:
    """A name for the contents of arrays, bytes and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
            state.update(b"%d:" % len(data) + data)
    return state.hexdigest()[:32]


@cache
def source_digest(*names: str) -> str:
    """A name for these modules or folders of the package, so that an edit outdates its results."""
    paths = [Path(__file__).parent / name for name in names]
    files = [file for path in paths for file in sorted(path.rglob("*.py")) or [path]]
    return digest(*(file.read_bytes() for file in files))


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

    def array(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The array stored under `key`, computed first if need be."""
        if stored := dict(self.get([key])):
            return np.load(io.BytesIO(stored[key]))
        array, buffer = compute(), io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        self.put({key: buffer.getvalue()})
        return array
