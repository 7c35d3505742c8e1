"""Recognising a file by its contents, whatever it is called and wherever it lies."""

import hashlib
from pathlib import Path

from nearsight._errors import UnreadableFile


def content_id(file: Path) -> str:
    """128 bits of the SHA-256 of the file's bytes, in hexadecimal."""
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except (OSError, ValueError) as error:
        raise UnreadableFile(file, error) from error
