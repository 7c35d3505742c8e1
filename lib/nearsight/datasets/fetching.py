"""Putting a release into its folder. A file has its own name there only once it is whole.

.partial/NAME.part    a download, which the next fetch carries on
.partial/unpacked/    the archive that is being unpacked
"""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from nearsight._core.errors import NearsightError
from nearsight.datasets._download import download
from nearsight.datasets.releases import Download, Release

PARTIAL = ".partial"
_BAD_ARCHIVE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError)


def check_obtainable(release: Release, downloads: Sequence[Download], folder: Path) -> None:
    absent = [own.name for own in downloads if not (folder / own.name).is_file()]
    if release.form and absent:
        raise NearsightError(
            f"Request {' and '.join(absent)} at {release.form}, put what you receive in {folder}, "
            "and run this again to unpack it."
        )
    if any(".tar" in own.name for own in downloads) and not hasattr(tarfile, "data_filter"):
        raise NearsightError("Unpacking a tar archive safely needs Python 3.11.4 or later.")


def fetch(downloads: Sequence[Download], folder: Path) -> None:
    """An archive that lies in the folder is used in place of its download, and is kept."""
    work = folder / PARTIAL
    work.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(work / "lock").acquire(blocking=False)
    except Timeout:
        raise NearsightError(f"Another process is fetching into {folder}.") from None
    with lock:
        for own in downloads:
            given, part = folder / own.name, work / f"{own.name}.part"
            if own.name.endswith(".txt"):
                download(own.address, part, own.checksum)
                part.replace(given)
                continue
            if not given.is_file():
                download(own.address, part, own.checksum)
            _install(given if given.is_file() else part, own, folder)
            part.unlink(missing_ok=True)
    shutil.rmtree(work)


def _install(archive: Path, own: Download, folder: Path) -> None:
    draft = folder / PARTIAL / "unpacked"
    shutil.rmtree(draft, ignore_errors=True)  # of a fetch that was killed
    try:
        _unpack(archive, own.name, draft / own.into)
        if not any(draft.rglob(own.marks[0])):
            raise zipfile.BadZipFile(f"it holds no {own.marks[0]}")
        shutil.rmtree(draft / own.into / "__MACOSX", ignore_errors=True)
        _move(draft, folder, last=own.marks[0])
    except _BAD_ARCHIVE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        if archive.parent == folder:
            raise NearsightError(f"{archive} cannot be unpacked ({cause}). Replace it.") from error
        archive.unlink()
        raise NearsightError(
            f"What came from {own.address} cannot be unpacked ({cause}), and was deleted. "
            "Try again."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _unpack(archive: Path, name: str, target: Path) -> None:
    """zipfile drops the parts of a name that would lead outside; tarfile's filter refuses them."""
    bar = {"desc": f"Unpacking {name}", "unit": " files", "delay": 2, "leave": False}
    if name.endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped, tqdm(zipped.namelist(), **bar) as names:
            zipped.extractall(target, names)
    else:
        with tarfile.open(archive) as tarred, tqdm(iter(tarred), **bar) as members:
            tarred.extractall(target, members, filter="data")


def _move(draft: Path, target: Path, last: str) -> None:
    """Into a folder that exists, file by file, so that whatever else it holds stays."""
    if draft.is_dir() and target.is_dir():
        for own in sorted(draft.iterdir(), key=lambda path: path.name == last):
            _move(own, target / own.name, last)
    else:
        draft.replace(target)
