"""Remember what was read from a file, for as long as the file system says that it is unchanged.

A file's stamp is its size, its inode, and the times of its last change. On Linux and macOS, one of
those times cannot be set back, so even an edit that keeps the size and the date is noticed.
"""

import json
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from nearsight._core.errors import UnreadableFile
from nearsight._core.threads import spans, thread_map
from nearsight._storage.cache import Cache
from nearsight._storage.fingerprint import digest

T = TypeVar("T")

FILES_PER_COMMIT = 1024
# A second edit within one tick of the file system's clock leaves the stamp as it was. So a file
# that has only just changed is not remembered. FAT and some network drives count whole seconds.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000


def remembered(
    read: Callable[[Path], T],
    files: Sequence[Path],
    version: str,
    companions: Callable[[Path], Iterable[Path]] = lambda file: (),
) -> list[T | UnreadableFile]:
    """Return `read(file)` for each file, or its error. The values must be plain JSON.

    `version` names what `read` computes. `companions` gives the other files that it depends on.
    """
    cache, results = Cache("files", version), list[T | UnreadableFile]()

    def attempt(file: Path) -> T | UnreadableFile:
        try:
            return read(file)
        except UnreadableFile as error:
            return error

    for span in spans(len(files), FILES_PER_COMMIT):
        batch = files[span]
        keys = [digest(os.fsencode(file.absolute())) for file in batch]
        stamps = [_stamp([file, *companions(file)]) for file in batch]
        stored = {key: json.loads(value) for key, value in cache.get(keys)}
        values = {
            n: stored[key][1]
            for n, key in enumerate(keys)
            if key in stored and stored[key][0] == stamps[n]
        }
        unknown = [n for n in range(len(batch)) if n not in values]
        values |= zip(unknown, thread_map(attempt, [batch[n] for n in unknown]), strict=True)
        if new := {
            keys[n]: json.dumps([stamps[n], values[n]]).encode()
            for n in unknown
            if stamps[n] and not isinstance(values[n], Exception)
        }:
            cache.put(new)
        results += (values[n] for n in range(len(batch)))
    return results


def _stamp(files: Iterable[Path]) -> str | None:
    """None if a file is missing, or has changed too recently for its stamp to be trusted."""
    parts = []
    for file in files:
        try:
            status = file.stat()
        except (OSError, ValueError):
            return None
        for changed in (status.st_mtime_ns, status.st_ctime_ns):
            if abs(time.time_ns() - changed) < (TICK_NS if changed % 10**7 else COARSE_TICK_NS):
                return None
        parts.append((status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
    return str(parts)
