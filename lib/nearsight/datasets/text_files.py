"""Find and read a dataset's text files."""

import json
from pathlib import Path
from typing import Any

from nearsight._core.errors import NearsightError

MAX_BYTES = 10**9  # This allows about two million items with five captions each.


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise NearsightError(
                f"{file} is too large to read; the limit is {MAX_BYTES / 1e9:g} GB. Split it, and "
                "add the parts one at a time."
            )
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise NearsightError(
            f"{file} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error
    except OSError as error:
        raise NearsightError(f"{file}: {error.strerror}.") from error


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
