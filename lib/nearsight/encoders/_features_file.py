"""Features that were computed elsewhere: an .npz file with the arrays `files` and `features`."""

import os
import posixpath
import unicodedata
import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nearsight._core.arrays import unit_length
from nearsight._core.errors import NearsightError, UnreadableFile
from nearsight._core.threads import spans
from nearsight._storage.fingerprint import digest

N_SAMPLES = 16
HOW_TO_SAVE = "Write it with numpy.savez(path, files=numpy.array(names, dtype=str), features=X)."


class FeaturesFile:
    """A path gets the row of the longest name that it ends with. No picture is opened."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path.absolute(), path.name
        files, features = _read_arrays(path)
        self.n_features: int = features.shape[1]
        self.features = np.empty(features.shape, np.float32)
        for rows in spans(len(features), 4096):
            self.features[rows] = unit_length(features[rows].astype(np.float64))
        self._names = [_normal_name(file) for file in files]
        self._row_by_name: dict[str, int] = {}
        for row, name in enumerate(self._names):
            first = self._row_by_name.setdefault(name, row)
            if first != row and not np.allclose(self.features[first], self.features[row], 0, 1e-4):
                raise NearsightError(f"{path} lists {name} twice, with different features.")
        self.fingerprint = digest("features file", self._names, self.features)

    def rows(self, files: Sequence[Path]) -> list[int | UnreadableFile]:
        """Return the row of each file, or an error that says why it has none.

        If `a.jpg` is listed and `old/a.jpg` is not, both paths end with the listed name. Then only
        the path with the fewest folders gets the row.
        """
        paths = [_normal_name(os.path.abspath(file)) for file in files]  # noqa: PTH100 (drops "..")
        row_by_path = {path: self._longest_match(path) for path in paths}
        paths_by_row: dict[int | None, list[str]] = {}
        for path in sorted(row_by_path, key=lambda path: path.count("/")):
            paths_by_row.setdefault(row_by_path[path], []).append(path)

        def row_or_error(file: Path, path: str) -> int | UnreadableFile:
            if (row := row_by_path[path]) is None:
                cause = f"it is not in {self.name}, whose names are like {self._names[0]!r}"
                return UnreadableFile(file, cause)
            rival = next((other for other in paths_by_row[row] if other != path), None)
            if rival and rival.count("/") <= path.count("/"):
                cause = f"{self._names[row]!r} in {self.name} may also mean {rival}"
                return UnreadableFile(file, cause)
            return row

        return list(map(row_or_error, files, paths))

    def content_id(self, row: int) -> str:
        """Identify an item in a store, in place of the hash of its file."""
        return digest(self._names[row], self.features[row])

    def samples(self, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Return the rows of those names that are listed, or else some evenly spread rows."""
        if names is None:
            names = self._names[:: -(-len(self._names) // N_SAMPLES)]
        rows = self._row_by_name
        return {name: self.features[rows[name]] for name in names if name in rows}

    def _longest_match(self, path: str) -> int | None:
        parts = path.split("/")
        for start in range(len(parts)):
            name = "/".join(parts[start:])
            for spelling in (name, posixpath.splitext(name)[0]):  # A table may omit the suffix.
                if spelling in self._row_by_name:
                    return self._row_by_name[spelling]
        return None


def _normal_name(name: str) -> str:
    """Spell a name as the end of the path that a table's reader makes of it."""
    name = posixpath.normpath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/"))
    while name.startswith("../"):
        name = name.removeprefix("../")
    return name


def _read_arrays(path: Path) -> tuple[list[str], np.ndarray]:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            names = archive.files
            arrays = [np.asarray(archive[name]) for name in ("files", "features") if name in names]
    except OSError as error:
        raise UnreadableFile(path, error) from error
    except (ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise NearsightError(
            f"{path} is not an .npz file of plain arrays ({error}). {HOW_TO_SAVE}"
        ) from error
    if len(arrays) < 2:
        raise NearsightError(
            f"{path} needs the arrays 'files' and 'features', but has {names}. {HOW_TO_SAVE}"
        )
    files, features = arrays
    if files.ndim != 1 or files.dtype.kind not in "USiu":
        raise NearsightError(f"In {path}, 'files' must be a list of names. {HOW_TO_SAVE}")
    if features.ndim != 2 or len(features) != len(files) or not features.size:
        raise NearsightError(
            f"In {path}, 'features' must have a row for each of the {len(files):,} files, but its "
            f"shape is {features.shape}."
        )
    if features.dtype.kind not in "fiub":
        raise NearsightError(f"In {path}, 'features' must hold real numbers, not {features.dtype}.")
    texts = [os.fsdecode(name) if isinstance(name, bytes) else str(name) for name in files.tolist()]
    if not (is_finite := np.isfinite(features).all(axis=1)).all():
        raise NearsightError(
            f"In {path}, the features of {texts[is_finite.argmin()]} hold NaN or infinity."
        )
    return texts, features
