"""A model or an index on disk: a folder that changes all at once or not at all.

    nearsight.json        the kind, the format, the metadata, and the name and file sizes of…
    nearsight-data-…/     …the finished files
    nearsight-partial-…/  an unfinished run, which the same run resumes from

Replacing `nearsight.json` is the one step that makes a run count.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock, Timeout

from nearsight._core.errors import NearsightError, NotWritten
from nearsight._core.paths import expanded
from nearsight._storage.atomic import atomic_write, map_array

T = TypeVar("T")

MANIFEST, LOCK = "nearsight.json", ".lock"
_OURS = re.compile("nearsight-(data-[0-9a-f]{12}|partial-[0-9a-f]{16,})")


@dataclass(frozen=True)
class ArtifactStore:
    """The folder of one model or index. `version` is the format that is written."""

    folder: Path
    kind: str
    version: int
    command: str  # the command that builds one, for error messages

    def read(self) -> tuple[Path, dict[str, Any]]:
        """The folder of the finished files, and the metadata."""
        return self.open(lambda folder, metadata: (folder, metadata))

    def open(self, read: Callable[[Path, dict[str, Any]], T]) -> T:
        """Call `read` with those two. If a writer replaces the files meanwhile, call it again."""
        while True:
            manifest, data = self._manifest(), None
            try:
                with self.checked():
                    data = self.folder.absolute() / Path(manifest["data"]).name
                    for name, size in manifest["sizes"].items():
                        if (data / name).stat().st_size != size:
                            raise ValueError(f"{name} should have {size:,} bytes")
                    return read(data, manifest["facts"])
            except NearsightError:
                if data is None or not self.has_replaced(data):
                    raise

    def has_replaced(self, data: Path) -> bool:
        """Whether the folder that `read` gave is no longer the current one."""
        return Path(self._manifest()["data"]).name != data.name

    def stored_version(self) -> int:
        return int(self._manifest()["format"])

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Read the files within this. Any failure is then reported as damage."""
        try:
            yield
        except NearsightError:
            raise
        except Exception as error:
            raise NearsightError(
                f"The {self.kind} in {self.folder} is truncated or damaged, or was replaced while "
                f"in use ({error}). Restore it, or delete it and make it again."
            ) from error

    def map_array(self, folder: Path, name: str) -> np.ndarray:
        """An array in the folder that `read` gave, which may be read long after it."""
        with self.checked():
            return map_array(folder / f"{name}.npy")

    @contextmanager
    def writing(
        self, key: str, based_on: Path | None = None
    ) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yield a folder and metadata to fill. At the end they replace what was stored.

        An interrupted run with the same `key` gets the same folder, so it can resume. For a change
        to stored files, `based_on` is the folder that `read` gave.
        """
        self.check_writable()
        try:
            with self._writing(key, based_on) as folder_and_metadata:
                yield folder_and_metadata
        except OSError as error:
            raise NotWritten(
                f"The {self.kind} in {self.folder} could not be written, and is as it was: {error}."
            ) from error

    @contextmanager
    def _writing(self, key: str, based_on: Path | None) -> Iterator[tuple[Path, dict[str, Any]]]:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise NearsightError(f"Another process is writing to {self.folder}.") from None
        with lock:
            if based_on and self.read()[0] != based_on:
                raise NearsightError(f"Another process has just changed {self.folder}. Try again.")
            work, metadata = self.folder / f"nearsight-partial-{key}", dict[str, Any]()
            self._remove("nearsight-partial-*", keep=work)
            work.mkdir(exist_ok=True)
            yield work, metadata

            for draft in work.glob(".*"):  # of a run that was killed
                draft.unlink()
            data = work.rename(self.folder / f"nearsight-data-{os.urandom(6).hex()}")
            files = sorted(file for file in data.rglob("*") if file.is_file())
            sizes = {file.relative_to(data).as_posix(): file.stat().st_size for file in files}
            manifest = {"kind": self.kind, "format": self.version, "data": data.name}
            with atomic_write(self.folder / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest | {"sizes": sizes, "facts": metadata}))
            self._remove("nearsight-data-*", keep=data)

    def check_writable(self) -> None:
        """Only our own files are ever replaced."""
        if (self.folder / MANIFEST).exists():
            self._manifest()
        elif self.folder.is_file() or any(
            not entry.name.startswith((".", "nearsight-")) for entry in self.folder.glob("*")
        ):
            raise NearsightError(
                f"{self.folder} exists and is no {self.kind}. Name a new or empty folder."
            )

    def _manifest(self) -> dict[str, Any]:
        if not (self.folder / MANIFEST).is_file():
            raise NearsightError(
                f"There is no finished {self.kind} in {self.folder}. Make one with "
                f"'nearsight {self.command}'."
            )
        with self.checked():
            manifest = dict(json.loads((self.folder / MANIFEST).read_bytes()))
            if manifest["kind"] != self.kind:
                raise NearsightError(
                    f"{self.folder} is no {self.kind}: its kind is {manifest['kind']}."
                )
            if manifest["format"] > self.version:
                raise NearsightError(
                    f"{self.folder} has format {manifest['format']}, from a newer Nearsight; this "
                    f"one reads format {self.version}. Upgrade to open it."
                )
            return manifest

    def _remove(self, pattern: str, keep: Path) -> None:
        for folder in self.folder.glob(pattern):
            if folder != keep and _OURS.fullmatch(folder.name):
                shutil.rmtree(folder, ignore_errors=True)


def model_store(folder: str | Path) -> ArtifactStore:
    return ArtifactStore(expanded(folder), "annotation model", 3, "annotate build")


def index_store(folder: str | Path) -> ArtifactStore:
    return ArtifactStore(expanded(folder), "search index", 3, "search build")
