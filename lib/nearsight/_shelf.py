"""A model or an index on disk: a folder that changes all at once or not at all.

    nearsight.json        the kind, the format, facts, and the name and file sizes of…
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
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from nearsight._errors import NearsightError
from nearsight._paths import expanded

MANIFEST, LOCK = "nearsight.json", ".lock"
_OURS = re.compile("nearsight-(data-[0-9a-f]{12}|partial-[0-9a-f]{16,})")


@contextmanager
def whole(file: Path) -> Iterator[Path]:
    """A name to write under. The file gets its own name only once it is on disk."""
    draft = file.with_name(f".{os.getpid()}.{file.name}")
    try:
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def kept_array(file: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Mapped from `file`, which is written first unless an earlier run did."""
    if not file.exists():
        array = compute()
        with whole(file) as draft:
            np.save(draft, array, allow_pickle=False)
    return np.asarray(np.load(file, mmap_mode="r"))


@dataclass(frozen=True)
class Shelf:
    folder: Path
    kind: str
    version: int
    command: str  # that makes one

    def read(self) -> tuple[Path, dict[str, Any]]:
        """The folder of files, and the facts."""
        manifest = self._manifest()
        with self.checked():
            data = self.folder.absolute() / Path(manifest["data"]).name
            for name, size in manifest["sizes"].items():
                if (data / name).stat().st_size != size:
                    raise ValueError(f"{name} should have {size:,} bytes")
            return data, manifest["facts"]

    @contextmanager
    def checked(self) -> Iterator[None]:
        """For reading its files."""
        try:
            yield
        except NearsightError:
            raise
        except Exception as error:
            raise NearsightError(
                f"The {self.kind} in {self.folder} is truncated or damaged, or was replaced while "
                f"in use ({error}). Restore it, or delete it and make it again."
            ) from error

    @contextmanager
    def writing(
        self, key: str, based_on: Path | None = None
    ) -> Iterator[tuple[Path, dict[str, Any]]]:
        """A folder and facts to fill. They replace what was there; a run with this key resumes.

        `based_on` is the folder of files that was read, if this is a change to it.
        """
        self.check_writable()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise NearsightError(f"Another process is writing to {self.folder}.") from None
        with lock:
            if based_on and self.read()[0] != based_on:
                raise NearsightError(f"Another process has just changed {self.folder}. Try again.")
            work, facts = self.folder / f"nearsight-partial-{key}", dict[str, Any]()
            self._remove("nearsight-partial-*", but=work)
            work.mkdir(exist_ok=True)
            yield work, facts

            for draft in work.glob(".*"):  # of a run that was killed
                draft.unlink()
            data = work.rename(self.folder / f"nearsight-data-{os.urandom(6).hex()}")
            files = sorted(file for file in data.rglob("*") if file.is_file())
            sizes = {file.relative_to(data).as_posix(): file.stat().st_size for file in files}
            manifest = {"kind": self.kind, "format": self.version, "data": data.name}
            with whole(self.folder / MANIFEST) as draft:
                draft.write_text(json.dumps(manifest | {"sizes": sizes, "facts": facts}))
            self._remove("nearsight-data-*", but=data)

    def check_writable(self) -> None:
        """Only our own files are ever replaced."""
        if (self.folder / MANIFEST).exists():
            self._manifest()
        elif self.folder.is_file() or any(
            not own.name.startswith((".", "nearsight-")) for own in self.folder.glob("*")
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

    def _remove(self, pattern: str, but: Path) -> None:
        for folder in self.folder.glob(pattern):
            if folder != but and _OURS.fullmatch(folder.name):
                shutil.rmtree(folder, ignore_errors=True)


def model_shelf(folder: str | Path) -> Shelf:
    return Shelf(expanded(folder), "annotation model", 2, "annotate train")


def index_shelf(folder: str | Path) -> Shelf:
    return Shelf(expanded(folder), "search index", 2, "search build")
