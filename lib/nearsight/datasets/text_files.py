"""Find and read a dataset's text files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError

MAX_BYTES = 10**9  # For published annotations. A user's table has lower limits.


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn the errors of reading this file into messages."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise NearsightError(
            f"{file} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error
    except OSError as error:
        raise NearsightError(f"{file}: {error.strerror}.") from error


def read_text(file: Path) -> str:
    with reading(file):
        _check_size(file)
        return file.read_text(encoding="utf-8-sig")


def read_bytes(file: Path) -> bytes:
    with reading(file):
        _check_size(file)
        return file.read_bytes()


def _check_size(file: Path) -> None:
    if file.stat().st_size > MAX_BYTES:
        raise NearsightError(f"{file} is too large to read; the limit is {MAX_BYTES / 1e9:g} GB.")


def stream_lines(file: Path) -> Iterator[str]:
    """Yield the lines one at a time, with their line ends."""
    with reading(file), file.open(encoding="utf-8-sig") as stream:
        yield from stream


def read_lines(file: Path) -> list[tuple[int, str]]:
    """Return the number and the trimmed text of each line that is not blank."""
    lines = enumerate(read_text(file).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def read_json(file: Path, keys: set[str]) -> Any:
    """Read a JSON file and keep only these keys, to save memory on large annotation files."""
    try:
        return json.loads(
            read_text(file), object_pairs_hook=lambda pairs: {k: v for k, v in pairs if k in keys}
        )
    except json.JSONDecodeError as error:
        raise NearsightError(f"{file} is damaged or incomplete: {error}.") from error


def all_nearby(folder: Path, *names: str) -> list[Path]:
    """Return the matches of `names` in `folder` or one level down, where unzipping may put them."""
    patterns = [prefix + name for name in names for prefix in ("", "*/")]
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [path for path in found if not path.name.startswith(".")]


def nearby(folder: Path, *names: str) -> Path | None:
    return next(iter(all_nearby(folder, *names)), None)
