"""Results that are slow to compute, kept on disk under a key for all that they depend on.

The cache only saves time. If it is full, read-only or damaged, the work goes on without it.
"""

import io
import os
import re
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec

import numpy as np
import platformdirs

from nearsight._core.progress import log
from nearsight._storage.fingerprint import digest, fingerprint

P = ParamSpec("P")
Arrays = dict[str, np.ndarray]

FORMAT_VERSION = 1
SCRATCH = "nearsight-scratch-"  # the prefix of a folder that is being made or deleted

# The cache may share its folder with other files, so these patterns are exact.
_OUR_NAMES = (
    r"(experiments|caption-scores|corpora|files|(?:features|texts)-\w+)-[0-9a-f]{12}\.sqlite(?:-journal)?",
    r"(demo|demo-clips)-[0-9a-f]{12}",
    r"(annotation|fisher|search)-[0-9a-f]{32}",
    r"nearsight-(scratch)-\w+",
)
_UNVERSIONED_FILES = ("experiments.sqlite", "caption-scores.sqlite")  # of earlier releases
_VALUES_TABLE = "cache (key PRIMARY KEY, value)"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def cache_folder() -> Path:
    """NEARSIGHT_CACHE, or the user's cache folder."""
    root = os.environ.get("NEARSIGHT_CACHE") or platformdirs.user_cache_dir("nearsight")
    return Path(root) / f"v{FORMAT_VERSION}"


def entries() -> dict[str, list[Path]]:
    """What is cached, by its name without the digest. Files that are not ours are passed over."""
    found: dict[str, list[Path]] = {}
    for path in sorted(cache_folder().glob("*")):
        if kind := _kind_of(path):
            found.setdefault(kind, []).append(path)
    return found


def _kind_of(path: Path) -> str | None:
    for pattern in _OUR_NAMES:
        if match := re.fullmatch(pattern, path.name):
            return match[1]
    if path.name in _UNVERSIONED_FILES:  # Anyone may use such a name, so the tables decide.
        address = f"{path.absolute().as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
            tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
            if tables.fetchall() == [(f"CREATE TABLE {_VALUES_TABLE}",)]:
                return path.stem
    return None


def size_of(entry: Path) -> int:
    return sum(file.stat().st_size for file in [entry, *entry.rglob("*")] if file.is_file())


def remove(paths: Iterable[Path]) -> None:
    """A folder is renamed first, so that a half-deleted one cannot pass for a complete one."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path.rename(path.with_name(SCRATCH + os.urandom(4).hex())))
        else:
            path.unlink(missing_ok=True)


class Cache:
    """Byte strings by key, in one SQLite file. What `put` has returned from survives a kill.

    `version` is a digest of whatever all the values depend on, such as a network.
    """

    def __init__(self, kind: str, version: str = digest(FORMAT_VERSION)) -> None:
        self.file = cache_folder() / f"{kind}-{version[:12]}.sqlite"

    def get(
        self, keys: Iterable[str], is_plausible: Callable[[bytes], bool] = lambda value: False
    ) -> Iterator[tuple[str, bytes]]:
        """The (key, value) pairs that are stored and undamaged.

        Earlier releases stored no checksum. Their values are used if they are plausible.
        """
        with self._carrying_on():
            if not self.file.exists():
                return
            with closing(sqlite3.connect(self.file, timeout=60)) as database:
                database.execute("BEGIN")
                tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
                if "cache" not in tables:
                    return
                source = "checksums" if "checksums" in tables else "(SELECT NULL key, NULL crc)"
                query = f"SELECT value, crc FROM cache LEFT JOIN {source} USING (key) WHERE key = ?"
                for key in keys:
                    value, crc = database.execute(query, (key,)).fetchone() or (None, None)
                    if isinstance(value, bytes) and (
                        is_plausible(value) if crc is None else crc == _checksum(key, value)
                    ):
                        yield key, value

    def put(self, values: Mapping[str, bytes]) -> None:
        checksums = [(key, _checksum(key, value)) for key, value in values.items()]
        with self._carrying_on():
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.file, timeout=60)) as database, database:
                database.execute(f"CREATE TABLE IF NOT EXISTS {_VALUES_TABLE}")
                database.execute("CREATE TABLE IF NOT EXISTS checksums (key PRIMARY KEY, crc)")
                database.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?)", values.items())
                database.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", checksums)

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError, UnicodeDecodeError) as error:
            # SQLite's message quotes a damaged schema, which may not decode.
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or isinstance(error, UnicodeDecodeError):
                _warn_once(f"The cache {self.file} is damaged. Its contents are computed again.")
                with suppress(OSError):
                    self.file.unlink()
            else:
                _warn_once(
                    f"The cache in {self.file.parent} cannot be used ({error}), so nothing more is "
                    "cached. NEARSIGHT_CACHE names another folder for it."
                )


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def cached(function: Callable[P, Arrays]) -> Callable[P, Arrays]:
    """Keep a function's arrays, by the fingerprint of its code and of its arguments."""

    @wraps(function)
    def lookup(*arguments: P.args, **keywords: P.kwargs) -> Arrays:
        store, key = Cache("experiments"), fingerprint(function, arguments, keywords)
        if stored := dict(store.get([key])):
            return dict(np.load(io.BytesIO(stored[key])))
        arrays, buffer = function(*arguments, **keywords), io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        store.put({key: buffer.getvalue()})
        return arrays

    return lookup


@contextmanager
def kept_arrays(corpus: str, version: str) -> Iterator[Arrays]:
    """Yield the arrays that were kept for this version of a corpus, and keep any that are added.

    They replace those of any other version, so a corpus that often changes does not fill the cache.
    """
    store, prefix = Cache("corpora"), version.encode()
    stored = dict(store.get([corpus])).get(corpus, b"")
    arrays = dict(np.load(io.BytesIO(stored[len(prefix) :]))) if stored.startswith(prefix) else {}
    n_before = len(arrays)
    yield arrays
    if len(arrays) > n_before:
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
        store.put({corpus: prefix + buffer.getvalue()})
