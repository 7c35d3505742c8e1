"""Choose which columns of a table hold the files, captions, labels, tags, ids and splits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nearsight._core.errors import NearsightError, choose
from nearsight._core.progress import log
from nearsight.datasets._rows import column_name

LANGUAGES = ("en", "de", "fr")

# What the caller needs from a source. Only a search collection needs "documents".
Need = Literal["captions", "labels", "either", "documents"]
Columns = dict[str, list[str]]  # The columns that have each role.

STANDARD_NAMES = {
    "file": "file",
    "caption": r"captions?[ _-]?\d*",
    "labels": "labels?",
    "tags": "tags?",
    "id": "id",
    "split": "split",
}
_MEDIA = "(image|img|photo|picture|video|clip|media)"
# Other usual names, without spaces and punctuation. The second pattern of a role is weaker
# evidence, and counts only if no column matches the first.
USUAL_NAMES = {
    "file": (
        rf"{_MEDIA}s?|{_MEDIA}?(file|(file)?path|filename)s?|{_MEDIA}names?",
        rf"{_MEDIA}id",
    ),
    "caption": (
        rf"{_MEDIA}?(text|comment|description|sentence|caption|captiontext|alttext)s?\d*",
        "title|prompt|raw|desc|cap",
    ),
}


class NoFileColumn(NearsightError):
    """A table names no files. It can still hold references to score with."""


@dataclass(frozen=True)
class TableSource:
    """A path, and the column that the user has named for each role."""

    path: Path
    columns: Mapping[str, str]

    def __post_init__(self) -> None:
        if not isinstance(self.columns, Mapping):
            raise NearsightError(f"columns must map roles to column names, not {self.columns!r}.")
        for role, name in self.columns.items():
            choose(STANDARD_NAMES, role, "column role")
            if not isinstance(name, str) or not name.strip():
                raise NearsightError(f"The {role} column must have a name, not {name!r}.")

    def __str__(self) -> str:
        return str(self.path)


def header_score(names: list[str], named: Mapping[str, str], need: Need) -> int:
    """Say whether a row is the header. A usual name alone, such as "Photos", may be a title."""
    if "file" in named:
        return 2 * (column_name(named["file"]) in names)
    id_column = column_name(named.get("id", "id"))
    if "file" in names or (need == "documents" and id_column in names):
        return 2
    if not _usual(names, "file"):
        return 0
    return 2 if has_text(names, named) else 1


def has_text(names: list[str], named: Mapping[str, str]) -> bool:
    """Return whether any of the columns holds captions, labels, tags or text to search."""
    return bool(
        any(standard_columns(names, role) for role in ("caption", "labels", "tags"))
        or _usual(names, "caption")
        or set(names) & {*LANGUAGES, *map(column_name, named.values())}
    )


def choose_columns(table: Path, names: list[str], named: Mapping[str, str], need: Need) -> Columns:
    """Take the column that the user named, or else a standard name, or else a usual name."""
    listing = "Its columns are " + (", ".join(repr(name[:40]) for name in names[:20]) or "none")
    for role, name in named.items():
        if column_name(name) not in names:
            raise NearsightError(f"{table} has no column {name!r} for the {role}. {listing}.")
    free = [name for name in names if name not in map(column_name, named.values())]
    columns = {
        role: [column_name(named[role])] if role in named else standard_columns(free, role)
        for role in STANDARD_NAMES
    }
    has_languages = bool(set(names) & set(LANGUAGES))
    has_standard_file = "file" in names
    if not columns["file"]:
        candidates = _usual(free, "file")
        if is_karpathy(names):
            candidates = ["filename"]
        is_optional = need == "documents" and bool(columns["id"])
        columns["file"] = _unambiguous(table, "file", candidates, is_optional)
        if not columns["file"] and not is_optional:
            keys = "'file' or 'id'" if need == "documents" else "'file'"
            raise NoFileColumn(
                f"{table} has no header with a column named {keys}. Add a header, or name the "
                f"column of the files with --file-column. {listing}."
            )
    if not columns["caption"] and need != "labels" and not (need == "documents" and has_languages):
        has_other_text = bool(columns["labels"] or columns["tags"] or has_languages)
        candidates = _usual(free, "caption", weak=not (has_standard_file and has_other_text))
        is_optional = has_other_text and need != "captions" and has_standard_file
        columns["caption"] = _unambiguous(table, "caption", candidates, is_optional)
        unused = set(names) - {"", *(name for taken in columns.values() for name in taken)}
        if unused and not candidates and (need == "captions" or not has_other_text):
            log.warning(f"{table} has no caption column. {listing}: choose with --caption-column.")
    return columns


def is_karpathy(names: list[str]) -> bool:
    """In Karpathy's files, `filepath` is only the folder, and `restval` is part of `train`."""
    return "filename" in names and "sentences" in names and "file" not in names


def unusual_columns(columns: Columns) -> list[str]:
    """Describe the columns that were taken, if any of them does not have its standard name."""
    if all(standard_columns(names, role) == names for role, names in columns.items()):
        return []
    return [
        f"{role} from {', '.join(map(repr, names))}" for role, names in columns.items() if names
    ]


def standard_columns(names: list[str], role: str) -> list[str]:
    matches = [name for name in names if re.fullmatch(STANDARD_NAMES[role], name)]
    return matches if role == "caption" else sorted(matches, reverse=True)  # labels, then label


def _usual(names: list[str], role: str, weak: bool = True) -> list[str]:
    for pattern in USUAL_NAMES[role][: 2 if weak else 1]:
        if matches := [
            name for name in names if re.fullmatch(pattern, re.sub(r"[ _.-]", "", name))
        ]:
            return matches
    return []


def _unambiguous(table: Path, role: str, candidates: list[str], is_optional: bool) -> list[str]:
    """Return the candidates if they are one column, or one numbered series such as text1, text2.

    If the table is useful without this role, an ambiguous choice is only a warning.
    """
    if len({name.rstrip("0123456789 _.-") for name in candidates}) <= 1:
        return candidates
    message = (
        f"{table} has several columns that may hold the {role}s: "
        f"{', '.join(map(repr, candidates))}. Choose one with --{role}-column."
    )
    if not is_optional:
        raise NearsightError(message)
    log.warning(f"{message} None of them is read.")
    return []
