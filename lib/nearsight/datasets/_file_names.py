"""Find the files that a table names.

A name may lack its suffix, or be in another Unicode form than on the disk. The files may be in a
folder beside the table. No folder is listed more than once.
"""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from nearsight._core.errors import NearsightError
from nearsight.datasets._items import split_name
from nearsight.media.files import MEDIA_SUFFIXES

# If the table is in a folder with such a name, the pictures are usually beside that folder.
TABLE_FOLDERS = ("annotation", "annotations", "captions", "metadata")
SYSTEM_PREFIXES = (".", "@", "#", "$", "__")  # Hidden folders, bins and thumbnail stores.


def find_files(table: Path, names: Collection[str]) -> tuple[dict[str, Path], list[str]]:
    """Return the file for each name, and the other folders in which files were found.

    Other folders are tried only if no name leads to a file from the table's folder. Otherwise a
    thumbnail or a backup could silently take the place of one missing photo.
    """
    # Resolve links first, so that ".." means the parent of the real folder.
    folder, finder = str(table.parent.resolve()), _Finder(table)
    found = {name: file for name in names if (file := finder.find(folder, name))}
    other_folders: list[str] = []
    if names and not found:
        found, other_folders = _find_nearby(table, folder, names, finder)
    files = {name: Path(found.pop(name, "") or _joined(folder, name)) for name in names}
    return files, [os.path.relpath(other, folder) for other in other_folders]


def _joined(folder: str, name: str) -> str:
    """Join paths as strings, which is several times faster than pathlib on a long table."""
    return os.path.normpath(os.path.join(folder, name))  # noqa: PTH118


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


class _Finder:
    """Looks names up in the listings of folders, and keeps the listings."""

    def __init__(self, table: Path) -> None:
        self._table = table
        self._listings: dict[str, dict[str, list[str]]] = {}
        self._subfolders: dict[str, dict[str, str]] = {}

    def files(self, folder: str) -> dict[str, list[str]]:
        """Return the pictures and clips by their normalised names, with and without suffix."""
        self._list(folder)
        return self._listings[folder]

    def subfolders(self, folder: str) -> dict[str, str]:
        """Return the paths of the subfolders by their normalised names."""
        self._list(folder)
        return self._subfolders[folder]

    def find(self, folder: str, name: str) -> str:
        """Return the path of the file, or an empty string."""
        path = _joined(folder, name)
        if os.path.isfile(path):  # noqa: PTH113
            return path
        parent, file_name = os.path.split(path)
        parent = self._real_folder(parent)
        matches = self.files(parent).get(_normal(file_name), []) if parent else []
        if len(matches) > 1:
            raise NearsightError(
                f"{self._table}: {name!r} may be {' or '.join(sorted(matches))}. Write the whole "
                "name in the table."
            )
        return _joined(parent, matches[0]) if matches else ""

    def _real_folder(self, folder: str) -> str:
        """Return a folder's path as the disk spells it, or an empty string."""
        missing_parts = []
        while folder not in self._listings and not os.path.isdir(folder):  # noqa: PTH112
            folder, name = os.path.split(folder)
            if not name:
                return ""
            missing_parts.append(name)
        while folder and missing_parts:
            folder = self.subfolders(folder).get(_normal(missing_parts.pop()), "")
        return folder

    def _list(self, folder: str) -> None:
        if folder in self._listings:
            return
        # os.walk gives nothing for a folder that cannot be read. Its files count as missing.
        _, subfolders, names = next(os.walk(folder), ("", [], []))
        self._subfolders[folder] = {
            _normal(name): _joined(folder, name) for name in sorted(subfolders)
        }
        listing = self._listings[folder] = {}
        for name in names:
            stem, dot, suffix = name.rpartition(".")
            if dot + suffix.lower() in MEDIA_SUFFIXES:
                listing.setdefault(_normal(name), []).append(name)
                listing.setdefault(_normal(stem), []).append(name)


def _find_nearby(
    table: Path, folder: str, names: Collection[str], finder: _Finder
) -> tuple[dict[str, str], list[str]]:
    """Look in the folders up to two levels below the table's, as unzipping leaves them."""
    level = [str(Path(folder).parent) if Path(folder).name.lower() in TABLE_FOLDERS else folder]
    candidates = list(level)
    for _ in range(2):
        level = [
            path
            for parent in level
            for name, path in finder.subfolders(parent).items()
            if not name.startswith(SYSTEM_PREFIXES) and path != folder
        ]
        candidates += level
    # The index spares us from trying every name in every folder.
    folders_by_entry: dict[str, list[str]] = {}
    for candidate in candidates:
        for entry in {*finder.files(candidate), *finder.subfolders(candidate)}:
            folders_by_entry.setdefault(entry, []).append(candidate)
    matches: dict[str, dict[str, str]] = {}
    for name in names:
        for candidate in folders_by_entry.get(_normal(name.partition("/")[0]), []):
            if file := finder.find(candidate, name):
                matches.setdefault(candidate, {})[name] = file

    n_folders = Counter(name for files in matches.values() for name in files)
    if repeated := next((name for name, count in n_folders.items() if count > 1), None):
        complete = [path for path, files in matches.items() if len(files) == len(n_folders)]
        words = set(map(split_name, [table.stem, *re.split(r"[\W_]+", table.stem)]))
        named_alike = [path for path in matches if split_name(Path(path).name) in words]
        # train.csv belongs to train/. Failing that, only one folder may hold all of the files.
        best = named_alike or complete
        if len(best) != 1:
            places = [
                os.path.relpath(path, folder) for path in matches if repeated in matches[path]
            ]
            raise NearsightError(
                f"{table}: {repeated!r} is in both {places[0]} and {places[1]}. Write the folder "
                "before each name in the table, or move the table into the right folder."
            )
        matches = {best[0]: matches[best[0]]}
    return {name: file for files in matches.values() for name, file in files.items()}, list(matches)
