"""Read a description from a text file or a Google Takeout JSON file beside a photo."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from nearsight.media.xmp import MAX_BYTES, clean_text

TAKEOUT_ENDING = ".supplemental-metadata"
TAKEOUT_NAME_LENGTH = 46  # Takeout cuts a longer name here, and then adds "(1)" and ".json".
MAX_SAME_NAMES = 20
# Takeout adds one of these words, in the user's language, to the name of an edited copy.
EDITED_WORDS = (
    *("edited", "effects", "smile", "mix", "bearbeitet", "bewerkt", "edytowane", "editat"),
    *("editado", "ha editado", "modificato", "modifié", "redigerad", "redigeret", "redigert"),
    *("muokattu", "upraveno", "измененный", "編集済み", "已修改", "已編輯", "수정됨"),
)


def read_limited(file: Path) -> bytes:
    """Read a metadata file. One that cannot be read raises `OSError` or `ValueError`."""
    if not file.is_file():
        raise ValueError("not a file")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 2**20} MiB")
    return file.read_bytes()


def txt_description(file: Path) -> str:
    """Return the text on one line, or "" if it is a list of boxes for object detection."""
    try:
        text = clean_text(read_limited(file).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError("the text is not UTF-8") from error
    is_boxes = text.count(" ") >= 4 and re.fullmatch(r"[-+\d.e ]+", text)
    return "" if is_boxes else text


def takeout_files(photo: Path) -> Iterator[Path]:
    """Yield the existing JSON files that may describe a photo, the most likely first."""
    prefix = f"{photo.parent}{os.sep}"
    for stem, number in _takeout_originals(photo.stem):
        name = stem + photo.suffix
        full_name, shortest = name + TAKEOUT_ENDING, min(len(name), TAKEOUT_NAME_LENGTH)
        bases = [full_name[:length] for length in range(len(full_name), shortest - 1, -1)]
        names = [f"{base}{number}.json" for base in dict.fromkeys([*bases, stem])]
        if len(name) > TAKEOUT_NAME_LENGTH and not number:
            # Different long names become equal when they are cut, and are then numbered.
            names += [f"{bases[-1]}({count}).json" for count in range(1, MAX_SAME_NAMES)]
        yield from (Path(prefix + name) for name in names if os.path.lexists(prefix + name))


def takeout_description(file: Path, photo: Path) -> str | None:
    """Return the description in a JSON file, or None if it is not Takeout's file for this photo."""
    fields = json.loads(read_limited(file))
    if not isinstance(fields, dict):
        return None
    title, description = fields.get("title"), fields.get("description", "")
    if not isinstance(title, str) or not isinstance(description, str):
        return None
    if len(photo.name) > TAKEOUT_NAME_LENGTH and not file.name.startswith(photo.stem):
        # The name of the JSON file was cut, but the title is the photo's complete name.
        stems = (stem for stem, _ in _takeout_originals(photo.stem))
        if not any(_letters(title).startswith(_letters(stem)) for stem in stems):
            return None
    return clean_text(description)


def _takeout_originals(stem: str) -> Iterator[tuple[str, str]]:
    """Yield the stems that the photo may have had in Google Photos, each with a number or "".

    Takeout calls the second `a.jpg` in a folder `a(1).jpg`, and its JSON file `a.jpg(1).json`.
    """
    yield stem, ""
    stem, number = _split_number(stem)
    if number:
        yield stem, number
    original, _, ending = stem.rpartition("-")
    ending = unicodedata.normalize("NFC", ending).lower()
    may_be_cut = len(stem) >= TAKEOUT_NAME_LENGTH
    if original and any(
        word.startswith(ending) if may_be_cut else word == ending for word in EDITED_WORDS
    ):
        yield from _takeout_originals(original + number)


def _split_number(stem: str) -> tuple[str, str]:
    found = re.fullmatch(r"(.+)(\(\d+\))", stem)
    return (found[1], found[2]) if found else (stem, "")


def _letters(name: str) -> str:
    """Keep only letters and digits, because Takeout replaces some signs in file names."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name)))
