"""Read the metadata of many photos. An unchanged photo is not opened a second time."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from nearsight._core.errors import UnreadableFile
from nearsight._core.progress import progress
from nearsight._core.threads import spans
from nearsight._storage.fingerprint import fingerprint
from nearsight._storage.stamps import remembered
from nearsight.media._metadata import (
    TXT_SUFFIXES,
    Metadata,
    as_metadata,
    metadata_fields,
    sibling_suffixes,
    sidecars_of,
)
from nearsight.media._text_files import takeout_files


def metadata_of(files: Sequence[Path]) -> Iterator[Metadata | UnreadableFile]:
    version = fingerprint(metadata_fields)
    with progress(len(files), "Reading metadata", "files") as bar:
        for span in spans(len(files), 256):
            for fields in remembered(metadata_fields, files[span], version, _companions):
                yield fields if isinstance(fields, UnreadableFile) else as_metadata(*fields)
            bar.update(span.stop - span.start)


def _companions(file: Path) -> list[Path]:
    """The files that may describe a photo, and the photos that one of its sidecars may be for."""
    sidecars = sidecars_of(file)
    suffixes = sorted(sibling_suffixes(file)) if sidecars else []
    siblings = [file.with_suffix(case) for suffix in suffixes for case in (suffix, suffix.upper())]
    others = [*sidecars_of(file, TXT_SUFFIXES), *takeout_files(file), *siblings]
    return [*sidecars, *filter(os.path.lexists, others)]
