"""Writing an index into its folder, from new documents and from those of an earlier index."""

import os
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from nearsight._core.checks import is_large_loss
from nearsight._core.errors import NearsightError
from nearsight._core.progress import SkipReport
from nearsight._storage.artifacts import ArtifactStore
from nearsight._storage.fingerprint import digest, fingerprint
from nearsight.encoders import Encoder
from nearsight.encoders.stored import is_without_pictures, survey_for
from nearsight.fisher import FisherEncoder
from nearsight.fisher.state import dump_encoder, load_encoder
from nearsight.media.files import located
from nearsight.search._appending import KEYS, SUMMARY, Base, write_summary
from nearsight.search._files import (
    RECENT,
    TEXT_FILES,
    Entry,
    read_text,
    write_entries,
    write_recent,
)
from nearsight.search._pictures import (
    MIXTURE,
    fit_mixture,
    write_features,
    write_light_vectors,
    write_mixture,
)


@dataclass
class Indexed:
    """What an index holds, after building it or changing it.

    Attributes
    ----------
    documents : int
        The number of documents.
    texts : int
        How many of them have text.
    pictures : int
        How many of them have a picture.
    skipped : list of str
        For each picture that was left out, its name and what is wrong with it. Its text is still
        indexed. After a removal, the ids that were not there.
    missing : list of str
        After adding: the ids of the documents whose file is gone. With `prune`, they were dropped.
    """

    documents: int
    texts: int
    pictures: int
    skipped: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def write_index(
    store: ArtifactStore,
    entries: list[Entry],
    metadata: dict[str, Any],
    skip: SkipReport,
    device: str,
    network: Encoder | None,
    earlier: Path | None = None,
    mixture: FisherEncoder | None = None,
    keep_pictures: bool = False,
    base: Base | None = None,
) -> Indexed:
    """`earlier` is the folder of files that is being changed. Its vectors are kept.

    `base` is its part that stays, if the entries only follow that.
    With `keep_pictures`, an index is not replaced while many of its pictures are out of reach.
    An index from a features file has no mixture and no light vectors, since those need pixels.
    """
    has_picture, pixels = _readable(entries, skip, network) if metadata["pictures"] else ([], 0.0)
    pictures = list(compress(entries, has_picture))
    has_pixels = not is_without_pictures(metadata)
    if network and not has_pixels and skip.messages and not pictures and not base:
        raise NearsightError(f"None of the files is in {network.name}. {skip.messages[0]}.")
    if keep_pictures and has_pixels:
        _check_pictures_are_kept(store, entries, pictures)
    n_texts = sum(any(entry.document.texts.values()) for entry in entries)
    if not n_texts and not pictures and not base:
        raise NearsightError("There is nothing to index: no picture, and no text in en, de or fr.")
    if earlier and (earlier / MIXTURE).exists():
        mixture = load_encoder(earlier / MIXTURE)

    code = fingerprint(fit_mixture, write_light_vectors) if pictures else ""
    contents = [(entry.content, entry.row) for entry in pictures]
    n_before = base.n_pictures if base else 0
    key = digest(n_before, contents, metadata, dump_encoder(mixture) if mixture else 0, code)
    with store.writing(key, earlier) as (work, stored_metadata):
        sources: list[Path | int] = list(range(n_before))
        sources += [e.row if e.row >= 0 else Path(e.document.file or "") for e in pictures]
        rows = np.full(len(entries), -1)
        if sources and has_pixels and not (work / MIXTURE).exists():
            files = [source for source in sources if isinstance(source, Path)]
            if mixture := mixture or fit_mixture(files, pixels, metadata["components"], device):
                write_mixture(work, mixture)
        if (work / MIXTURE).exists() or (sources and not has_pixels):
            rows[has_picture] = range(n_before, len(sources))
            if "encoder" in metadata:
                write_features(work, sources, earlier, network)
        if (work / MIXTURE).exists():
            write_light_vectors(work, sources, earlier, device)
        n_pictures = max(n_before, int(rows.max(initial=-1)) + 1)
        for name in (*TEXT_FILES, RECENT, KEYS, SUMMARY):  # They may be links to the stored files.
            (work / name).unlink(missing_ok=True)
        if base:
            base.link_into(work)
            write_recent(work, entries, rows)
        else:
            write_entries(work, entries, rows)
            write_summary(work, entries, n_pictures)
        stored_metadata |= metadata
    if base:
        return Indexed(
            base.n_documents + len(entries), base.n_texts + n_texts, n_pictures, skip.messages
        )
    return Indexed(len(entries), n_texts, n_pictures, skip.messages)


def _readable(
    entries: list[Entry], skip: SkipReport, encoder: Encoder | None
) -> tuple[list[bool], float]:
    """Which entries have a stored or a readable picture, and the median size of the new ones."""
    new = [n for n, entry in enumerate(entries) if entry.document.file and entry.is_new]
    has_picture, sizes = [entry.row >= 0 for entry in entries], []
    files = [Path(entries[n].document.file or "") for n in new]
    for n, _, pixels in survey_for(encoder, files, skip):
        has_picture[new[n]] = True
        sizes.append(pixels)
    return has_picture, float(np.median(sizes or [0]))


def _check_pictures_are_kept(
    store: ArtifactStore, entries: list[Entry], pictures: list[Entry]
) -> None:
    """A drive that is away takes whole folders with it. Deleting some photos does not."""
    try:
        with store.checked():
            stored = read_text(store.read()[0])
    except NearsightError:  # There is no index, or it is damaged.
        return
    old_files = [
        Path(located(file, relative, store.folder.absolute()))
        for _, file, relative, _ in compress(stored.documents, stored.picture_rows >= 0)
    ]
    listed = {entry.document.file for entry in entries}
    readable_folders = {Path(entry.document.file or "").parent for entry in pictures}
    lost = [
        file
        for file in old_files
        if file.parent not in readable_folders and (file in listed or not os.access(file, os.F_OK))
    ]
    if is_large_loss(min(len(lost), len(old_files) - len(pictures)), len(old_files)):
        raise NearsightError(
            f"{len(lost):,} of the {len(old_files):,} pictures in {store.folder} cannot be read "
            f"now, such as {lost[0]}. Is their drive away? The index is unchanged; --force "
            "replaces it all the same."
        )
